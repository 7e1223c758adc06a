package files

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"trestle/internal/adapter"
	"trestle/internal/adapter/files/vfs"
	"trestle/internal/fault"
	"trestle/internal/message"
)

// putter writes straight to the final name, where there is no renaming. A retry uses the same name, and knows its
// own file; it writes a second one only if the first has been collected meanwhile.
type putter struct{ target }

func (p *putter) Deliver(ctx context.Context, attempt *adapter.Attempt) error {
	if p.unusable != nil {
		return p.unusable
	}
	var written []string
	for i, m := range attempt.Messages {
		name, err := p.namer.name(m, m.Source.ReceivedAt)
		if err == nil {
			err = p.put(ctx, name, m)
		}
		if err == nil {
			written = append(written, name)
			continue
		}
		goOn, err := p.fail(ctx, attempt, i, name, err)
		if err != nil && len(written) == 0 {
			return err
		} else if err != nil { // what is written must not be sent again
			attempt.Errors[i] = err
			for later := i + 1; later < attempt.Count; later++ {
				attempt.Errors[later] = adapter.ErrNotTried
			}
		}
		if !goOn {
			break
		}
	}
	return fault.Unknown.Wrap(flush(p.fs, written, written))
}

func (p *putter) put(ctx context.Context, name string, m *message.Message) error {
	how := vfs.Put{Mode: p.mode, Tag: m.ID.String(), ContentType: m.MediaType()}
	content := &counted{Reader: m.Body.Open()}
	err := p.fs.Write(ctx, name, content, how)
	if errors.Is(err, fs.ErrExist) {
		found, statErr := p.fs.Stat(ctx, name)
		switch {
		case statErr != nil:
			return statErr
		case found.Tag == how.Tag, p.namer.unique && found.Size == sizeOf(m):
			return nil
		case p.namer.unique: // an earlier attempt broke off
			how.Mode = vfs.Overwrite
			return p.fs.Write(ctx, name, m.Body.Open(), how)
		}
		return err
	}
	if _, atomic := p.fs.(vfs.VersionRemover); err != nil && content.size > 0 {
		if !atomic {
			_ = p.fs.Remove(ctx, name) // if this fails too, the retry reports the clash
		}
		return fault.Unknown.Wrap(err)
	}
	return err
}

type counted struct {
	io.Reader
	size int64
}

func (c *counted) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.size += int64(n)
	return n, err
}

// WriteTo spares a body in memory the copy through a buffer.
func (c *counted) WriteTo(w io.Writer) (n int64, err error) {
	c.size, err = io.Copy(w, c.Reader)
	return c.size, err
}

func sizeOf(m *message.Message) int64 {
	if stored := m.Body.Stored(); stored != nil {
		return stored.Size()
	}
	data, _ := m.Body.Bytes() // only a stored body can fail
	return int64(len(data))
}
