package files

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/adapter/files/vfs"
	"trestle/internal/fault"
	"trestle/internal/message"
)

// batchSize says how many of the files share a commit. A large one goes alone.
func (r *round) batchSize(files []*file) int {
	most, room := 1000, int64(4<<20)
	if r.c.Settings.Mailbox {
		return 1 // what was read cannot be read again
	} else if r.local == nil {
		most = 50
	}
	for i, f := range files {
		if room -= f.Size; i == most || room < 0 || f.Size > adapter.SmallArrival {
			return max(i, 1)
		}
	}
	return len(files)
}

// take claims files, stores them with their receipts, removes them, and ends the receipts. Each step is durable before the next.
func (r *round) take(ctx context.Context, batch []*file) error {
	batch, err := r.claim(ctx, batch)
	if err != nil {
		return err
	}
	var arrivals []*adapter.Arrival
	var read []*file
	var renewed adapter.Change
	for _, f := range batch {
		arrival, err := r.fetch(ctx, f, &renewed)
		if err != nil {
			if err := r.passOver(ctx, f.path, err); err != nil {
				return err
			}
		} else if arrival != nil {
			arrivals, read = append(arrivals, arrival), append(read, f)
		}
	}
	if err := r.store(ctx, read, arrivals); err != nil {
		return err
	}
	if err := r.update(ctx, renewed); err != nil {
		return err
	}
	return r.dispose(ctx, slices.DeleteFunc(batch, func(f *file) bool { return !f.stored }))
}

// claim renames what it can, and returns the files to go on with.
func (r *round) claim(ctx context.Context, batch []*file) (kept []*file, err error) {
	renamer, can := r.fs.(vfs.Renamer)
	can = can && r.settings.Claim && !r.leaves() && !r.c.Settings.Mailbox
	if can && r.receipts[ownerKey] == "" {
		if err := r.update(ctx, adapter.Change{Put: []adapter.Receipt{{Key: ownerKey, Value: newID()}}}); err != nil {
			return nil, err
		}
	}
	ending := "." + r.receipts[ownerKey] + newID() + claimEnding
	var claims []string
	for _, f := range batch {
		var err error
		if _, receipted := r.receipts[receiptKey(f.path)]; !f.stored && r.local != nil && r.local.Busy(f.path) {
			err = vfs.ErrBusy
		} else if can && !f.claimed() && !receipted {
			if err = renamer.Rename(ctx, f.path, f.path+ending, vfs.Overwrite); err == nil {
				f.path += ending
			} else if !errors.Is(err, fs.ErrNotExist) && !fault.Of(err).Waits() {
				err = nil // the receipt's hash guards a file that may not be renamed
			}
		}
		if err == nil {
			kept = append(kept, f)
		} else if err := r.passOver(ctx, f.path, err); err != nil {
			return nil, err
		}
		if f.claimed() {
			claims = append(claims, f.path)
		}
	}
	return kept, flush(r.fs, nil, claims)
}

// fetch returns the arrival for a file, or nil if it is stored already.
func (r *round) fetch(ctx context.Context, f *file, renewed *adapter.Change) (*adapter.Arrival, error) {
	if err := r.refine(ctx, f); err != nil || f.stored {
		return nil, err
	}
	if known := parseReceipt(r.receipts[receiptKey(f.path)]); known.version == f.version() {
		if err := r.compare(ctx, f, known, renewed); err != nil || f.stored {
			return nil, err
		}
	}
	content, err := r.open(ctx, f)
	if err != nil {
		return nil, err
	}
	arrival := &adapter.Arrival{
		Name: strings.ToValidUTF8(strings.TrimPrefix(f.original, r.folder+"/"), "\uFFFD"), Properties: r.properties(f),
		Receipts: content.receipts,
	}
	if f.Size > adapter.SmallArrival || r.c.Settings.Mailbox {
		arrival.Stream = content
		return arrival, nil
	}
	defer content.close()
	data := bytes.NewBuffer(make([]byte, 0, f.Size+bytes.MinRead))
	_, err = data.ReadFrom(content)
	arrival.Data = data.Bytes()
	return arrival, err
}

// refine gets the exact version of a file whose receipt will have to tell it from a later one of the same name.
func (r *round) refine(ctx context.Context, f *file) error {
	if !f.Rough || f.claimed() || r.c.Settings.Mailbox {
		return nil
	}
	exact, err := r.fs.Stat(ctx, f.path)
	if err == nil && exact.Size != f.Size {
		return vfs.ErrChanged
	}
	f.Entry = exact
	return err
}

// compare finds out whether a file of a receipt's name and version also has its content.
func (r *round) compare(ctx context.Context, f *file, known receipt, renewed *adapter.Change) error {
	// Versions are trusted where a second read is forbidden or, for all the files left in place, too dear.
	if r.c.Settings.Mailbox || r.leaves() && known.touched == f.Touched {
		f.stored = true
		return nil
	}
	content, err := r.open(ctx, f)
	if err != nil {
		return err
	}
	defer content.close()
	if _, err := io.Copy(io.Discard, content); err != nil {
		return err
	}
	if f.stored = parseReceipt(content.receipts[0].Value).hash == known.hash; f.stored && r.leaves() {
		renewed.Put = append(renewed.Put, content.receipts...)
	}
	return nil
}

func (r *round) properties(f *file) message.Properties {
	name := address(r.c, f.original)
	if r.local != nil {
		name = r.local.Path(f.original)
	}
	properties := message.Properties{{Name: message.ReceivedFileName, Value: message.TextValue(strings.ToValidUTF8(name, "\uFFFD"))}}
	if !f.Modified.IsZero() {
		modified := message.Value{Kind: message.Time, Text: f.Modified.UTC().Format(time.RFC3339)}
		properties = append(properties, message.Property{Name: "FILE.FileCreationTime", Value: modified})
	}
	return properties
}

func (r *round) store(ctx context.Context, read []*file, arrivals []*adapter.Arrival) error {
	if len(arrivals) == 0 {
		return nil
	}
	err := r.in.Take(ctx, arrivals...)
	if content, streamed := arrivals[0].Stream.(*checkedFile); streamed {
		if content.close(); content.err != nil {
			return r.passOver(ctx, read[0].path, content.err)
		}
	}
	if err != nil {
		return err
	}
	for i, f := range read {
		f.stored, r.receipts[arrivals[i].Receipts[0].Key] = true, arrivals[i].Receipts[0].Value
	}
	return nil
}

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
		case size > adapter.SmallArrival && r.local != nil && r.local.Busy(f.path):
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

// dispose deletes or archives stored files. Where that fails, the receipt stays and only this is tried again.
func (r *round) dispose(ctx context.Context, stored []*file) error {
	var gone, archived []string
	for _, f := range stored {
		if seen, ok := r.seen[f.path]; ok {
			seen.stored = true
			r.seen[f.path] = seen
		}
		if r.leaves() && !f.claimed() {
			continue
		}
		err := r.removeMarker(ctx, f)
		if err == nil {
			err = r.remove(ctx, f, &archived)
		}
		// A file that changed is a new one under the old name.
		if err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, vfs.ErrChanged) && !f.claimed() {
			gone = append(gone, f.path)
			delete(r.seen, f.path)
		} else if err := r.passOver(ctx, f.path, fmt.Errorf("it is stored, but could not be removed: %w", err)); err != nil {
			return err
		}
	}
	if err := flush(r.fs, nil, archived); err != nil {
		return err
	}
	return r.end(ctx, gone)
}

// removeMarker goes first, since a marker that outlived its file would vouch for the next one of that name.
func (r *round) removeMarker(ctx context.Context, f *file) error {
	if f.marker == nil {
		return nil
	}
	if f.marker.waiting--; f.marker.waiting > 0 {
		return nil
	}
	return unlessMissing(r.fs.Remove(ctx, f.marker.path))
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (r *round) remove(ctx context.Context, f *file, archived *[]string) error {
	if !f.claimed() && !r.c.Settings.Mailbox { // a store that takes conditions may yet ignore them
		if err := r.unchanged(ctx, f); err != nil {
			return err
		}
	}
	if r.archive != "" {
		name := path.Join(r.archive, strings.TrimPrefix(f.original, r.folder+"/"))
		moved, err := r.archiveAs(ctx, f, name)
		if errors.Is(err, fs.ErrExist) {
			name = strings.TrimSuffix(name, path.Ext(name)) + time.Now().UTC().Format(".20060102T150405.000000000") + path.Ext(name)
			moved, err = r.archiveAs(ctx, f, name)
		}
		if *archived = append(*archived, name); moved || err != nil {
			return err
		}
	}
	if remover, ok := r.fs.(vfs.VersionRemover); ok {
		return remover.RemoveVersion(ctx, f.path, f.Version)
	}
	return r.fs.Remove(ctx, f.path)
}

// archiveAs moves a file or, where it cannot be renamed to there, copies it.
func (r *round) archiveAs(ctx context.Context, f *file, name string) (moved bool, err error) {
	if renamer, ok := r.fs.(vfs.Renamer); ok {
		if err := renamer.Rename(ctx, f.path, name, vfs.Create); !errors.Is(err, syscall.EXDEV) {
			return true, err
		}
	}
	content, err := r.fs.Open(ctx, f.path, 0)
	if err != nil {
		return false, err
	}
	defer content.Close() //nolint:errcheck // only read
	if err := r.fs.Write(ctx, name, content, vfs.Put{}); err != nil {
		return false, err
	}
	return false, flush(r.fs, []string{name}, []string{name})
}
