// Package entra signs connections in with Microsoft Entra ID. It uses only what a connection names, never a chain of defaults.
package entra

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"trestle/internal/conn"
	"trestle/internal/fault"
)

// Credential returns the credential of a connection that sets `auth`. It renews its tokens, and marks a refusal fault.Refused.
func Credential(c *conn.Connection) (azcore.TokenCredential, error) {
	credential, err := build(c)
	if err != nil {
		return nil, fmt.Errorf("connection %s: auth: %w", c.Name, err)
	}
	return classing{credential}, nil
}

func build(c *conn.Connection) (azcore.TokenCredential, error) {
	client, secret := c.Login()
	if c.Settings.Auth == "managed-identity" {
		options := new(azidentity.ManagedIdentityCredentialOptions)
		if client != "" {
			options.ID = azidentity.ClientID(client)
		}
		return azidentity.NewManagedIdentityCredential(options)
	}
	if client == "" || c.Settings.Tenant == "" || secret == "" && c.Settings.Certificate == "" {
		return nil, errors.New("entra needs a tenant, the application's id as user, and its password or certificate")
	}
	options, err := clientOptions(c)
	if err != nil {
		return nil, err
	}
	private := c.Settings.Authority != "" // the public cloud is not asked about it
	if secret != "" {
		return azidentity.NewClientSecretCredential(c.Settings.Tenant, client, secret,
			&azidentity.ClientSecretCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: private})
	}
	text, err := c.PEM(c.Settings.Certificate)
	if err == nil && c.Settings.Key != "" {
		var key []byte
		key, err = c.PEM(c.Settings.Key)
		text = append(append(text, '\n'), key...)
	}
	if err != nil {
		return nil, err
	}
	certificates, key, err := azidentity.ParseCertificates(text, nil)
	if err != nil {
		return nil, err
	}
	return azidentity.NewClientCertificateCredential(c.Settings.Tenant, client, certificates, key,
		&azidentity.ClientCertificateCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: private})
}

// clientOptions applies the connection's trust only to an authority that the connection names.
func clientOptions(c *conn.Connection) (options azcore.ClientOptions, err error) {
	client := &http.Client{Timeout: c.Settings.Timeout}
	options.Transport, options.Retry.MaxRetries = client, -1
	options.Cloud.ActiveDirectoryAuthorityHost = "https://login.microsoftonline.com/"
	if c.Settings.Authority == "" {
		return options, nil
	}
	authority, err := url.Parse(c.Settings.Authority)
	if err == nil {
		options.Cloud.ActiveDirectoryAuthorityHost = c.Settings.Authority
		client.Transport, err = c.Transport(authority.Hostname())
	}
	return options, err
}

type classing struct{ azcore.TokenCredential }

func (c classing) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	token, err := c.TokenCredential.GetToken(ctx, options)
	if failure, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok && failure.RawResponse != nil {
		if status := failure.RawResponse.StatusCode; status == http.StatusBadRequest || status == http.StatusUnauthorized {
			return token, fault.Refused.Wrap(err)
		}
	}
	return token, fault.Unreachable.Wrap(err)
}
