package files

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"io"

	"trestle/internal/adapter"
	"trestle/internal/adapter/files/vfs"
)

// checkedFile ends with io.EOF, and fills in its receipt, only if the file is whole and did not change.
type checkedFile struct {
	from     io.ReadCloser
	hash     hash.Hash
	size     int64
	limit    int64
	finish   func(size int64) error
	receipts []adapter.Receipt
	ended    bool
	err      error
}

func (r *round) open(ctx context.Context, f *file) (*checkedFile, error) {
	from, err := r.fs.Open(ctx, f.path, 0)
	if err != nil {
		return nil, err
	}
	content := &checkedFile{from: from, hash: sha256.New(), limit: f.Size, receipts: []adapter.Receipt{{Key: receiptKey(f.path)}}}
	if r.c.Settings.Mailbox {
		content.limit = -1
	}
	content.finish = func(size int64) error {
		sum := base64.RawStdEncoding.EncodeToString(content.hash.Sum(nil)[:18])
		content.receipts[0].Value = receipt{sum, f.Touched, f.version()}.String()
		switch {
		case r.c.Settings.Mailbox:
			return nil
		case size != f.Size:
			return fmt.Errorf("%w: it was listed with %d bytes and gave %d", vfs.ErrChanged, f.Size, size)
		case size > adapter.SmallArrival && r.local != nil && errors.Is(r.local.Idle(f.path), vfs.ErrBusy):
			return vfs.ErrBusy
		}
		return r.unchanged(ctx, f)
	}
	return content, nil
}

func (r *round) unchanged(ctx context.Context, f *file) error {
	now, err := r.fs.Stat(ctx, f.path)
	if err == nil && (now.Size != f.Size || !f.Rough && now.Version != f.Version || !f.claimed() && now.Touched != f.Touched) {
		return vfs.ErrChanged
	}
	return err
}

func (c *checkedFile) Read(p []byte) (int, error) {
	if c.ended {
		return 0, cmp.Or(c.err, io.EOF)
	}
	n, err := c.from.Read(p)
	c.hash.Write(p[:n])
	if c.size += int64(n); errors.Is(err, io.EOF) || c.limit >= 0 && c.size > c.limit {
		c.close()
		err = cmp.Or(c.finish(c.size), io.EOF)
	}
	if c.ended = err != nil; !errors.Is(err, io.EOF) {
		c.err = err
	}
	return n, err
}

func (c *checkedFile) close() {
	if c.from != nil {
		_ = c.from.Close() // only read
		c.from = nil
	}
}
