package vfs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strconv"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"trestle/internal/conn"
)

type s3 struct {
	client    *minio.Client
	bucket    string
	transport *http.Transport
}

func openS3(c *conn.Connection) (bucket, error) {
	endpoint, err := parseEndpoint(cmp.Or(option(c, c.Settings.Endpoint, "endpoint"), "https://s3.amazonaws.com"))
	if err != nil {
		return nil, err
	}
	s := &s3{bucket: c.URL.Host}
	if s.transport, err = c.Transport(endpoint.Hostname()); err != nil {
		return nil, err
	}
	if c.Settings.Trust == "" {
		s.transport.TLSClientConfig.ServerName = "" // the client puts the bucket and its region into the host's name
	}
	id, secret := c.Login()
	s.client, err = minio.New(endpoint.Host, &minio.Options{
		Creds: credentials.NewStaticV4(id, secret, c.Settings.Token), Secure: endpoint.Scheme == "https",
		Region: option(c, c.Settings.Region, "region"), Transport: s, MaxRetries: 1, // retries are the engine's
	})
	return s, err
}

func (s *s3) Close() error {
	s.transport.CloseIdleConnections()
	return nil
}

type conditionKey struct{}

// RoundTrip puts a condition on the one request that makes or removes an object. The client offers none for a removal.
func (s *s3) RoundTrip(request *http.Request) (*http.Response, error) {
	condition, _ := request.Context().Value(conditionKey{}).(string)
	completes := request.Method == http.MethodPost && request.URL.Query().Has("uploadId")
	if condition != "" && (completes || request.URL.RawQuery == "") {
		if request = request.Clone(request.Context()); condition == absent {
			request.Header.Set("If-None-Match", absent)
		} else {
			request.Header.Set("If-Match", condition)
		}
	}
	return s.transport.RoundTrip(request)
}

func (s *s3) status(err error) (int, string) {
	failure, _ := errors.AsType[minio.ErrorResponse](err)
	return failure.StatusCode, failure.Code
}

// s3Entry adds the time to the version, because an ETag depends only on the content.
func s3Entry(info minio.ObjectInfo) Entry {
	return Entry{
		Name: info.Key, Size: info.Size, Modified: info.LastModified, Tag: info.Metadata.Get("X-Amz-Meta-" + tagKey),
		Version: strings.Trim(info.ETag, `"`) + " " + strconv.FormatInt(info.LastModified.Unix(), 36),
	}
}

func (s *s3) list(ctx context.Context, prefix string) (entries []Entry, err error) {
	for info := range s.client.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: prefix}) {
		if info.Err != nil {
			return nil, info.Err
		}
		entry := s3Entry(info)
		entry.Rough = true // not every store gives the same time here as for the object itself
		entries = append(entries, entry)
	}
	return entries, ctx.Err() // the listing ends quietly when it is cancelled
}

func (s *s3) stat(ctx context.Context, key string) (Entry, error) {
	info, err := s.client.StatObject(ctx, s.bucket, key, minio.StatObjectOptions{})
	return s3Entry(info), err
}

func (s *s3) open(ctx context.Context, key string, offset int64, condition string) (io.ReadCloser, error) {
	var options minio.GetObjectOptions
	if offset > 0 {
		options.Set("Range", "bytes="+strconv.FormatInt(offset, 10)+"-")
	}
	body, _, _, err := minio.Core{Client: s.client}.GetObject(context.WithValue(ctx, conditionKey{}, condition), s.bucket, key, options)
	return body, err
}

func (s *s3) put(ctx context.Context, key string, content io.Reader, how Put, condition string) error {
	if condition == absent { // some stores that speak S3 ignore conditions
		if _, err := s.stat(ctx, key); err == nil {
			return fs.ErrExist
		}
	}
	start, whole, err := head(content)
	if err != nil {
		return err
	}
	options := minio.PutObjectOptions{ContentType: how.ContentType, PartSize: 2 * partSize, SendContentMd5: true, DisableContentSha256: true}
	if how.Tag != "" {
		options.UserMetadata = map[string]string{tagKey: how.Tag}
	}
	size := int64(len(start))
	if content = io.MultiReader(bytes.NewReader(start), content); whole {
		content = bytes.NewReader(start)
	} else {
		size = -1
	}
	_, err = s.client.PutObject(context.WithValue(ctx, conditionKey{}, condition), s.bucket, key, content, size, options)
	return err
}

func (s *s3) remove(ctx context.Context, key, condition string) error {
	return s.client.RemoveObject(context.WithValue(ctx, conditionKey{}, condition), s.bucket, key, minio.RemoveObjectOptions{})
}
