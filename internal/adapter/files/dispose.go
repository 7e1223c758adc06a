package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"syscall"
	"time"

	"trestle/internal/adapter/files/vfs"
)

// dispose deletes or archives stored files. Where that fails, the receipt stays and only this is tried again.
func (r *round) dispose(ctx context.Context, stored []*file) error {
	var due []*file
	for _, f := range stored {
		if seen, ok := r.seen[f.path]; ok {
			seen.stored = true
			r.seen[f.path] = seen
		}
		if r.leaves() && !f.claimed() {
			continue
		}
		if err := r.removeMarker(ctx, f); err == nil {
			due = append(due, f)
		} else if err := r.passOver(ctx, f.path, fmt.Errorf("it is stored, but its marker could not be removed: %w", err)); err != nil {
			return err
		}
	}
	var gone, archived []string
	for i, err := range r.each(due, func(f *file) error { return r.remove(ctx, f) }) {
		f := due[i]
		if f.archived != "" {
			archived = append(archived, f.archived)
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

func (r *round) remove(ctx context.Context, f *file) error {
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
		if f.archived = name; moved || err != nil {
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
	defer content.Close() // only read
	if err := r.fs.Write(ctx, name, content, vfs.Put{}); err != nil {
		return false, err
	}
	return false, flush(r.fs, []string{name}, []string{name})
}
