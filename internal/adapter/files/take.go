package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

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
	var read []*file
	var renewed adapter.Change
	for i, err := range r.each(batch, func(f *file) error { return r.fetch(ctx, f) }) {
		if f := batch[i]; err != nil {
			if err := r.passOver(ctx, f.path, err); err != nil {
				return err
			}
		} else if renewed.Put = append(renewed.Put, f.renewed...); f.arrival != nil {
			read = append(read, f)
		}
	}
	if err := r.store(ctx, read); err != nil {
		return err
	}
	if err := r.update(ctx, renewed); err != nil {
		return err
	}
	return r.dispose(ctx, slices.DeleteFunc(batch, func(f *file) bool { return !f.stored }))
}

// each works on files, and returns an error for each. It works on several at once in an object store, but not on a
// partner's server, which may allow few logins. There it gives up on the rest once the server is away.
func (r *round) each(files []*file, work func(*file) error) []error {
	errs := make([]error, len(files))
	if _, objects := r.fs.(vfs.VersionRemover); objects {
		var group errgroup.Group
		group.SetLimit(r.c.Settings.Limit)
		for i, f := range files {
			group.Go(func() error { errs[i] = work(f); return nil })
		}
		_ = group.Wait() // the errors are in errs
		return errs
	}
	for i, f := range files {
		if i > 0 && fault.Of(errs[i-1]).Waits() {
			errs[i] = errs[i-1]
		} else {
			errs[i] = work(f)
		}
	}
	return errs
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
		if !f.stored && r.local != nil {
			err = r.local.Idle(f.path)
		}
		if _, receipted := r.receipts[receiptKey(f.path)]; err == nil && can && !f.claimed() && !receipted {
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

// fetch gives a file its arrival, unless it is stored already.
func (r *round) fetch(ctx context.Context, f *file) error {
	if err := r.refine(ctx, f); err != nil || f.stored {
		return err
	}
	if known := parseReceipt(r.receipts[receiptKey(f.path)]); known.version == f.version() {
		if err := r.compare(ctx, f, known); err != nil || f.stored {
			return err
		}
	}
	content, err := r.open(ctx, f)
	if err != nil {
		return err
	}
	f.arrival = &adapter.Arrival{
		Name: strings.ToValidUTF8(strings.TrimPrefix(f.original, r.folder+"/"), "\uFFFD"), Properties: r.properties(f),
		Receipts: content.receipts,
	}
	if f.Size > adapter.SmallArrival || r.c.Settings.Mailbox {
		f.arrival.Stream = content
		return nil
	}
	defer content.close()
	f.arrival.Data = make([]byte, f.Size+1) // the byte to spare lets the read reach the end
	n, err := fill(content, f.arrival.Data)
	if f.arrival.Data = f.arrival.Data[:n]; errors.Is(err, io.EOF) {
		return nil
	}
	return err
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
func (r *round) compare(ctx context.Context, f *file, known receipt) error {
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
		f.renewed = content.receipts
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

func (r *round) store(ctx context.Context, read []*file) error {
	if len(read) == 0 {
		return nil
	}
	arrivals := make([]*adapter.Arrival, len(read))
	for i, f := range read {
		arrivals[i], f.arrival = f.arrival, nil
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
