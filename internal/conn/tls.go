package conn

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
)

// TLS returns a new configuration that verifies the URL's host as the settings say. It reads the files that they name.
func (c *Connection) TLS() (*tls.Config, error) { return c.tlsFor(c.URL.Hostname()) }

// Transport returns a new HTTP transport for one host, which dials, verifies and times out as the settings say.
func (c *Connection) Transport(host string) (*http.Transport, error) {
	config, err := c.tlsFor(host)
	proxy := http.ProxyFromEnvironment
	if c.Settings.Via != "" {
		proxy = nil
	}
	return &http.Transport{
		TLSClientConfig: config, Proxy: proxy, DisableCompression: true,
		MaxIdleConnsPerHost: c.Settings.Limit, IdleConnTimeout: c.Settings.Timeout / 2,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			socket, err := c.Dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return c.Watch(socket), nil
		},
	}, err
}

func (c *Connection) tlsFor(host string) (*tls.Config, error) {
	config := &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12, InsecureSkipVerify: c.Settings.Insecure} // only on request
	if c.Settings.Trust != "" && !c.Settings.Insecure {
		trusted, err := c.trusted()
		if err != nil {
			return nil, fmt.Errorf("connection %s: trust: %w", c.Name, err)
		}
		// The built-in check gives way to one that also accepts a server's own certificate, whatever names it holds.
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			return verify(state.PeerCertificates, trusted, config.ServerName)
		}
	}
	if c.Settings.Certificate != "" {
		pair, err := c.keyPair()
		if err != nil {
			return nil, fmt.Errorf("connection %s: client certificate: %w", c.Name, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// PEM returns the value of a setting that holds either PEM text or the name of a file of it.
func (c *Connection) PEM(value string) ([]byte, error) {
	if strings.Contains(value, "-----BEGIN ") {
		return []byte(value), nil
	}
	return os.ReadFile(c.resolve(value))
}

func (c *Connection) keyPair() (tls.Certificate, error) {
	certificate, err := c.PEM(c.Settings.Certificate)
	key := certificate
	if err == nil && c.Settings.Key != "" {
		key, err = c.PEM(c.Settings.Key)
	}
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certificate, key)
}

func (c *Connection) trusted() ([]*x509.Certificate, error) {
	text, err := c.PEM(c.Settings.Trust)
	if err != nil {
		return nil, err
	}
	var trusted []*x509.Certificate
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		trusted = append(trusted, certificate)
	}
	if trusted == nil {
		return nil, errors.New("it holds no PEM certificate")
	}
	return trusted, nil
}

func verify(chain, trusted []*x509.Certificate, host string) error {
	if slices.ContainsFunc(trusted, chain[0].Equal) {
		return nil
	}
	options := x509.VerifyOptions{DNSName: host, Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	for _, certificate := range trusted {
		options.Roots.AddCert(certificate)
	}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}
