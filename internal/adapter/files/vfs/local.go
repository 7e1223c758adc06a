package vfs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"

	"trestle/internal/fault"
)

// Local is a folder of this machine, or a share mounted on it. It also takes absolute names.
type Local struct{ root string }

var _ interface {
	FS
	Renamer
	Truncater
	Flusher
} = (*Local)(nil)

// Path returns a name as the operating system knows it.
func (l *Local) Path(name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(l.root, name)
}

// List implements FS.
func (l *Local) List(_ context.Context, folder string) ([]Entry, error) {
	entries, err := listFolder(l.Path(folder))
	return entries, classify(err)
}

// Stat implements FS.
func (l *Local) Stat(_ context.Context, name string) (Entry, error) {
	entry, err := statFile(l.Path(name))
	return entry, classify(err)
}

// Idle returns nil if a file can be read and, as far as the system tells, is not open for writing.
func (l *Local) Idle(name string) error {
	file, err := openIdle(l.Path(name))
	if err != nil {
		return classify(err)
	}
	return file.Close()
}

// Open implements FS.
func (l *Local) Open(_ context.Context, name string, offset int64) (io.ReadCloser, error) {
	file, err := openFile(l.Path(name), os.O_RDONLY)
	if err != nil {
		return nil, classify(err)
	}
	if offset > 0 {
		if _, err := file.Seek(offset, io.SeekStart); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	return file, nil
}

// Write implements FS.
func (l *Local) Write(_ context.Context, name string, content io.Reader, how Put) error {
	flag := os.O_WRONLY | os.O_CREATE | [...]int{Create: os.O_EXCL, Overwrite: os.O_TRUNC, Append: os.O_APPEND}[how.Mode]
	var file *os.File
	path := l.Path(name)
	err := l.withFolder(path, func() (err error) {
		file, err = openFile(path, flag)
		return err
	})
	if err != nil {
		return classify(err)
	}
	_, err = io.Copy(file, content)
	return classify(errors.Join(err, file.Close()))
}

// Remove implements FS.
func (l *Local) Remove(_ context.Context, name string) error {
	return classify(os.Remove(l.Path(name)))
}

// Rename implements Renamer.
func (l *Local) Rename(_ context.Context, from, to string, how Mode) error {
	from, to = l.Path(from), l.Path(to)
	rename := func() error {
		if err := renameFile(from, to, how == Overwrite); err != nil {
			return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
		}
		return nil
	}
	if filepath.Dir(from) == filepath.Dir(to) {
		return classify(rename())
	}
	return classify(l.withFolder(to, rename))
}

// Truncate implements Truncater.
func (l *Local) Truncate(_ context.Context, name string, size int64) error {
	return classify(os.Truncate(l.Path(name), size))
}

// makingFolder keeps anyone from relying on a folder that another has made and not yet flushed.
// It also spares a thread for each of the thousands that a table may bring at once.
var makingFolder sync.Mutex

// MakeFolder makes a folder and its parents, durably.
func (l *Local) MakeFolder(name string) error {
	makingFolder.Lock()
	defer makingFolder.Unlock()
	path := l.Path(name)
	existing := path
	for _, err := os.Stat(existing); errors.Is(err, fs.ErrNotExist) && filepath.Dir(existing) != existing; _, err = os.Stat(existing) {
		existing = filepath.Dir(existing)
	}
	err := os.MkdirAll(path, 0o777) // other programs share these folders; the umask decides
	for err == nil && path != existing {
		path = filepath.Dir(path)
		err = flushFolder(path)
	}
	return classify(err)
}

func (l *Local) withFolder(path string, try func() error) error {
	err := try()
	if errors.Is(err, fs.ErrNotExist) {
		if err = l.MakeFolder(filepath.Dir(path)); err == nil {
			err = try()
		}
	}
	return err
}

// Flush implements Flusher. What has been removed meanwhile needs no flush.
func (l *Local) Flush(files, folders []string) error {
	const many, parallel = 16, 8
	if len(files)+len(folders) >= many && len(folders) > 0 {
		paths := make([]string, len(folders))
		for i, folder := range folders {
			paths[i] = l.Path(folder)
		}
		if done, err := flushVolumes(paths); done || err != nil {
			return classify(err)
		}
	}
	var group errgroup.Group
	group.SetLimit(parallel)
	for _, name := range files {
		group.Go(func() error { return unlessMissing(flushFile(l.Path(name), os.O_WRONLY)) })
	}
	for _, name := range folders {
		group.Go(func() error { return unlessMissing(flushFolder(l.Path(name))) })
	}
	return classify(group.Wait())
}

func flushFile(path string, flag int) error {
	file, err := openFile(path, flag)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// renameIfFree is for file systems that cannot refuse a clash by themselves.
func renameIfFree(from, to string) error {
	if _, err := os.Lstat(to); err == nil {
		return syscall.EEXIST
	}
	return syscall.Rename(from, to)
}

func classify(err error) error {
	errno, _ := errors.AsType[syscall.Errno](err)
	switch errno {
	case syscall.ENAMETOOLONG, syscall.EILSEQ:
		return fault.Permanent.Wrap(err)
	case syscall.ENOSPC, syscall.EDQUOT, syscall.EROFS, syscall.EIO, syscall.ESTALE, syscall.EHOSTDOWN, syscall.ENOTCONN, syscall.EMFILE:
		return fault.Unreachable.Wrap(err)
	}
	return err
}
