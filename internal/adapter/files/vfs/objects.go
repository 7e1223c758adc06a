package vfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"

	"trestle/internal/conn"
	"trestle/internal/fault"
)

// bucket is a container of an object store. A condition is an ETag that the object must have, absent, or empty for none.
type bucket interface {
	io.Closer
	// list gives all the pages of what lies directly under a prefix. An entry's Name is its whole key.
	list(ctx context.Context, prefix string) ([]Entry, error)
	stat(ctx context.Context, key string) (Entry, error)
	open(ctx context.Context, key string, offset int64, condition string) (io.ReadCloser, error)
	put(ctx context.Context, key string, content io.Reader, how Put, condition string) error
	remove(ctx context.Context, key, condition string) error
	// status gives the HTTP status and the store's own code in an error, or zero.
	status(err error) (int, string)
}

const (
	absent = "*"
	tagKey = "trestleid"
)

// objects shows a bucket as folders and files. An object appears whole or not at all, and cannot be renamed.
type objects struct {
	c    *conn.Connection
	root string
	dial func(*conn.Connection) (bucket, error)
}

var _ VersionRemover = (*objects)(nil)

func newObjects(c *conn.Connection, dial func(*conn.Connection) (bucket, error)) *objects {
	return &objects{c, c.URL.Path, dial}
}

// option is a setting that may also stand in the URL's query.
func option(c *conn.Connection, setting, name string) string {
	return cmp.Or(setting, c.URL.Query().Get(name))
}

func parseEndpoint(text string) (*url.URL, error) {
	endpoint, err := url.Parse(text)
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "https" && endpoint.Scheme != "http" {
		return nil, errors.New("the endpoint must be a URL that starts with https:// or http://")
	}
	return endpoint, nil
}

func (o *objects) do(verb, name string, work func(b bucket, key string) error) error {
	b, err := conn.Shared(o.c, o.c.Server(), func() (bucket, error) { return o.dial(o.c) })
	if err != nil {
		err = fault.Unreachable.Wrap(err)
	} else if err = work(b, path.Join("/", o.root, name)[1:]); err == nil {
		return nil
	} else {
		err = objectError(b, err)
	}
	return fault.Of(err).Wrap(&redacted{o.c.Redact(fmt.Sprintf("%s %s on %s: %v", verb, name, o.c.Address(), err)), err})
}

// redacted hides a signature that the SDK repeats with the URL.
type redacted struct {
	text  string
	cause error
}

func (r *redacted) Error() string { return r.text }

func (r *redacted) Is(target error) bool { return target != io.EOF && errors.Is(r.cause, target) }

func objectError(b bucket, err error) error {
	status, code := b.status(err)
	said := fmt.Errorf("%d %s", status, cmp.Or(code, http.StatusText(status)))
	switch {
	case status == 0 && (fault.Of(err) != fault.Passing || errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist)):
		return err
	case status == 0:
		return fault.Unreachable.Wrap(err)
	case code == "ContainerNotFound" || code == "NoSuchBucket":
	case status == http.StatusNotFound:
		return fs.ErrNotExist
	case code == "BlobAlreadyExists":
		return fs.ErrExist
	case status == http.StatusPreconditionFailed && !strings.HasPrefix(code, "Lease"):
		return ErrChanged
	case code == "AuthenticationFailed" || code == "InvalidAccessKeyId" || code == "SignatureDoesNotMatch" || status == http.StatusUnauthorized:
		return fault.Refused.Wrap(said)
	case status >= 400 && status < 500 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests:
		return said
	}
	return fault.Unreachable.Wrap(said)
}

func (o *objects) List(ctx context.Context, folder string) (entries []Entry, err error) {
	err = o.do("list", folder, func(b bucket, key string) (err error) {
		prefix := strings.TrimPrefix(key+"/", "/")
		entries, err = b.list(ctx, prefix)
		entries = asFolder(entries, prefix)
		return err
	})
	return entries, err
}

// asFolder names entries within their folder. It drops the empty objects with which tools mark a folder, with or without the slash.
func asFolder(listed []Entry, prefix string) (entries []Entry) {
	folders := map[string]bool{}
	for _, entry := range listed {
		if name, slashed := strings.CutSuffix(strings.TrimPrefix(entry.Name, prefix), "/"); slashed && !folders[name] {
			entries, folders[name] = append(entries, Entry{Name: name, Kind: Folder}), true
		}
	}
	for _, entry := range listed {
		entry.Name = strings.TrimPrefix(entry.Name, prefix)
		if entry.Name != "" && !strings.HasSuffix(entry.Name, "/") && (entry.Size > 0 || !folders[entry.Name]) {
			entries = append(entries, entry)
		}
	}
	return entries
}

func (o *objects) Stat(ctx context.Context, name string) (entry Entry, err error) {
	err = o.do("look for", name, func(b bucket, key string) (err error) {
		entry, err = b.stat(ctx, key)
		entry.Name = path.Base(key)
		return err
	})
	return entry, err
}

func (o *objects) Open(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	var body io.ReadCloser
	if err := o.do("read", name, func(b bucket, key string) (err error) {
		body, err = b.open(ctx, key, offset, "")
		return err
	}); err != nil {
		return nil, err
	}
	return &download{file: body, finish: func(err error) error {
		if _ = body.Close(); errors.Is(err, io.EOF) { // net/http has checked the length
			return io.EOF
		}
		return o.do("read", name, func(bucket, string) error { return err })
	}}, nil
}

func (o *objects) Write(ctx context.Context, name string, content io.Reader, how Put) error {
	return o.do("write", name, func(b bucket, key string) error {
		switch how.Mode {
		case Overwrite:
			return b.put(ctx, key, content, how, "")
		case Append:
			return appendObject(ctx, b, key, content, how)
		}
		err := b.put(ctx, key, content, how, absent)
		if status, _ := b.status(err); status == http.StatusPreconditionFailed {
			return fs.ErrExist
		}
		return err
	})
}

// appendObject writes the object anew, provided that nobody else has meanwhile.
func appendObject(ctx context.Context, b bucket, key string, content io.Reader, how Put) error {
	old, err := b.stat(ctx, key)
	if status, _ := b.status(err); status == http.StatusNotFound {
		return b.put(ctx, key, content, how, absent)
	} else if err != nil {
		return err
	}
	start, err := b.open(ctx, key, 0, etagOf(old.Version))
	if err != nil {
		return err
	}
	defer start.Close() // only read
	return b.put(ctx, key, io.MultiReader(start, content), how, etagOf(old.Version))
}

// etagOf gives the ETag in a Version, which is that and perhaps a space and more.
func etagOf(version string) string {
	etag, _, _ := strings.Cut(version, " ")
	return `"` + etag + `"`
}

func (o *objects) Remove(ctx context.Context, name string) error {
	return o.do("remove", name, func(b bucket, key string) error { return b.remove(ctx, key, "") })
}

func (o *objects) RemoveVersion(ctx context.Context, name, version string) error {
	return o.do("remove", name, func(b bucket, key string) error { return b.remove(ctx, key, etagOf(version)) })
}

// partSize is how much of an upload is held in memory. A smaller object goes in one request.
const partSize = 8 << 20

// head reads the start of some content, and tells whether that was all.
func head(content io.Reader) (start []byte, whole bool, err error) {
	start, err = io.ReadAll(io.LimitReader(content, partSize))
	return start, len(start) < partSize, err
}
