package vfs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"trestle/internal/conn"
	"trestle/internal/entra"
)

type azure struct {
	client    *container.Client
	transport *http.Transport
}

// azureAccount reads the account from the settings, or from a connection string given as the password.
func azureAccount(c *conn.Connection) (name, key, signature, endpoint string) {
	name, key = c.Login()
	signature, endpoint = c.Settings.Token, option(c, c.Settings.Endpoint, "endpoint")
	if query := c.URL.Query(); query.Has("sig") {
		query.Del("endpoint")
		signature = query.Encode()
	}
	parts := map[string]string{}
	if strings.Contains(key, ";") {
		for part := range strings.SplitSeq(key, ";") {
			label, value, _ := strings.Cut(part, "=")
			parts[label] = value
		}
		name, key = cmp.Or(parts["AccountName"], name), parts["AccountKey"]
		signature, endpoint = cmp.Or(signature, parts["SharedAccessSignature"]), cmp.Or(endpoint, parts["BlobEndpoint"])
	}
	if endpoint == "" && name != "" && c.Settings.Auth == "" { // with Entra ID the user is not the account
		endpoint = "https://" + name + ".blob." + cmp.Or(parts["EndpointSuffix"], "core.windows.net")
	}
	return name, key, strings.TrimPrefix(signature, "?"), endpoint
}

func openAzure(c *conn.Connection) (bucket, error) {
	name, key, signature, address := azureAccount(c)
	if address == "" {
		return nil, errors.New("name the storage account: as user, or as an endpoint such as https://ACCOUNT.blob.core.windows.net")
	}
	endpoint, err := parseEndpoint(address)
	if err != nil {
		return nil, err
	}
	a, options := new(azure), new(container.ClientOptions)
	if a.transport, err = c.Transport(endpoint.Hostname()); err != nil {
		return nil, err
	}
	options.Transport, options.Retry.MaxRetries = &http.Client{Transport: a.transport}, -1 // retries are the engine's
	endpoint = endpoint.JoinPath(url.PathEscape(c.URL.Host))
	switch {
	case c.Settings.Auth != "":
		var credential azcore.TokenCredential
		if credential, err = entra.Credential(c); err == nil {
			a.client, err = container.NewClient(endpoint.String(), credential, options)
		}
	case key != "":
		var credential *container.SharedKeyCredential
		if credential, err = container.NewSharedKeyCredential(name, key); err == nil {
			a.client, err = container.NewClientWithSharedKeyCredential(endpoint.String(), credential, options)
		}
	default:
		endpoint.RawQuery = signature
		a.client, err = container.NewClientWithNoCredential(endpoint.String(), options)
	}
	return a, err
}

func (a *azure) Close() error {
	a.transport.CloseIdleConnections()
	return nil
}

func (a *azure) status(err error) (int, string) {
	if failure, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return failure.StatusCode, failure.ErrorCode
	}
	return 0, ""
}

func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

func azureEntry(size *int64, modified *time.Time, etag *azcore.ETag, metadata map[string]*string) Entry {
	entry := Entry{Size: valueOf(size), Modified: valueOf(modified), Version: strings.Trim(string(valueOf(etag)), `"`)}
	for key, value := range metadata {
		if strings.EqualFold(key, tagKey) {
			entry.Tag = valueOf(value)
		} else if strings.EqualFold(key, "hdi_isfolder") {
			entry.Kind = Folder
		}
	}
	return entry
}

func (a *azure) list(ctx context.Context, prefix string) (entries []Entry, err error) {
	options := &container.ListBlobsHierarchyOptions{Prefix: &prefix, Include: container.ListBlobsInclude{Metadata: true, Copy: true}}
	for pager := a.client.NewListBlobsHierarchyPager("/", options); pager.More(); {
		page, err := pager.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, folder := range page.Segment.BlobPrefixes {
			entries = append(entries, Entry{Name: valueOf(folder.Name)})
		}
		for _, item := range page.Segment.BlobItems {
			entry := azureEntry(item.Properties.ContentLength, item.Properties.LastModified, item.Properties.ETag, item.Metadata)
			// A blob that the service is still copying into is there, but is not whole.
			if entry.Name = valueOf(item.Name); valueOf(item.Properties.CopyStatus) == blob.CopyStatusTypePending {
				entry.Kind = Special
			}
			if entry.Kind != Folder {
				entries = append(entries, entry)
			}
		}
	}
	return entries, nil
}

func (a *azure) stat(ctx context.Context, key string) (Entry, error) {
	found, err := a.client.NewBlobClient(key).GetProperties(ctx, nil)
	return azureEntry(found.ContentLength, found.LastModified, found.ETag, found.Metadata), err
}

func azureCondition(condition string) *blob.AccessConditions {
	conditions := new(blob.ModifiedAccessConditions)
	if condition == absent {
		conditions.IfNoneMatch = new(azcore.ETagAny)
	} else if condition != "" {
		conditions.IfMatch = new(azcore.ETag(condition))
	}
	return &blob.AccessConditions{ModifiedAccessConditions: conditions}
}

func (a *azure) open(ctx context.Context, key string, offset int64, condition string) (io.ReadCloser, error) {
	response, err := a.client.NewBlobClient(key).DownloadStream(ctx,
		&blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: offset}, AccessConditions: azureCondition(condition)})
	return response.Body, err
}

func (a *azure) put(ctx context.Context, key string, content io.Reader, how Put, condition string) error {
	client, headers, metadata := a.client.NewBlockBlobClient(key), new(blob.HTTPHeaders), map[string]*string{}
	if how.Tag != "" {
		headers.BlobContentType, metadata[tagKey] = &how.ContentType, &how.Tag
	}
	start, whole, err := head(content)
	switch {
	case err != nil:
	case whole:
		_, err = client.Upload(ctx, streaming.NopCloser(bytes.NewReader(start)),
			&blockblob.UploadOptions{HTTPHeaders: headers, Metadata: metadata, AccessConditions: azureCondition(condition)})
	default:
		_, err = client.UploadStream(ctx, io.MultiReader(bytes.NewReader(start), content), &blockblob.UploadStreamOptions{
			BlockSize: partSize, Concurrency: 2, HTTPHeaders: headers, Metadata: metadata, AccessConditions: azureCondition(condition),
		})
	}
	return err
}

func (a *azure) remove(ctx context.Context, key, condition string) error {
	_, err := a.client.NewBlobClient(key).Delete(ctx, &blob.DeleteOptions{AccessConditions: azureCondition(condition)})
	return err
}
