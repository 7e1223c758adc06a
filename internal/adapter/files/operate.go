package files

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"trestle/internal/adapter/files/vfs"
	"trestle/internal/conn"
	"trestle/internal/expr"
	"trestle/internal/message"
)

// Pattern is the name of a file or folder that a workflow works on. One goroutine uses it.
type Pattern struct {
	c     *conn.Connection
	namer *namer
}

// NewPattern checks a name under a connection. What a message supplies stays inside the name's fixed folder.
func NewPattern(connections *conn.Set, connection string, name expr.Template) (*Pattern, error) {
	c, err := Connection(connections, connection)
	if err != nil {
		return nil, err
	}
	if text, constant := name.Constant(); constant && !macroPattern.MatchString(text) {
		return &Pattern{c, &namer{constant: cleanName(text)}}, nil
	}
	n, err := newNamer(name, c.URL != nil && c.URL.Scheme == "file")
	return &Pattern{c, n}, err
}

// File is a file or folder under a connection. Everything that can be done to it is safe to repeat.
type File struct {
	c    *conn.Connection
	fs   vfs.FS
	Path string
}

// For fills in the name.
func (p *Pattern) For(m *message.Message, now func() time.Time) (File, error) {
	var at time.Time
	if p.namer.macros {
		at = now()
	}
	name, err := p.namer.name(m, at)
	if err != nil {
		return File{}, err
	}
	system, err := vfs.Open(p.c)
	return File{p.c, system, name}, err
}

func (f File) String() string { return address(f.c, f.Path) }

// List returns the files in a folder by name, but for Trestle's own temporary ones. Their names start from the folder.
func (f File) List(ctx context.Context, mask []string, subfolders bool) ([]vfs.Entry, error) {
	const deepest = 64
	masks, err := compileMasks(mask)
	if err != nil {
		return nil, err
	}
	var files []vfs.Entry
	for folders := []string{"."}; len(folders) > 0; folders = folders[1:] {
		entries, err := f.fs.List(ctx, path.Join(f.Path, folders[0]))
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", f, err)
		}
		for _, entry := range entries {
			own := strings.HasPrefix(entry.Name, temporaryStart)
			matched, _ := masks.match(entry.Name)
			switch entry.Name = path.Join(folders[0], entry.Name); {
			case own:
			case entry.Kind == vfs.File && matched:
				files = append(files, entry)
			case entry.Kind == vfs.Folder && subfolders && strings.Count(entry.Name, "/") >= deepest:
				return nil, fmt.Errorf("%s has folders more than %d deep", f, deepest)
			case entry.Kind == vfs.Folder && subfolders:
				folders = append(folders, entry.Name)
			}
		}
	}
	slices.SortFunc(files, func(a, b vfs.Entry) int { return strings.Compare(a.Name, b.Name) })
	return files, nil
}

// Delete removes the file, if it is there.
func (f File) Delete(ctx context.Context) error {
	if err := f.fs.Remove(ctx, f.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("deleting %s: %w", f, err)
	}
	return f.flush(nil)
}

func (f File) flush(files []string) error {
	if flusher, ok := f.fs.(vfs.Flusher); ok {
		return flusher.Flush(files, []string{path.Dir(f.Path)})
	}
	return nil
}

// CopyTo streams the file to another, which appears only when it is whole, and returns the bytes written.
// Without overwrite, a file that is there already is an error unless it has the same content.
// key tells this copy from any other under way, and is the same when it is repeated.
func (f File) CopyTo(ctx context.Context, to File, overwrite bool, key string) (int64, error) {
	content, err := f.fs.Open(ctx, f.Path, 0)
	if err != nil {
		return 0, fmt.Errorf("reading %s: %w", f, err)
	}
	counted := &countingReader{from: content}
	mode := vfs.Create
	if overwrite {
		mode = vfs.Overwrite
	}
	err = to.writeWhole(ctx, counted, mode, key)
	_ = content.Close() // its reads have told whether the transfer was whole
	if errors.Is(err, fs.ErrExist) {
		return f.confirmCopy(ctx, to)
	} else if err != nil {
		return 0, fmt.Errorf("copying %s to %s: %w", f, to, err)
	}
	return counted.count, nil
}

func (f File) writeWhole(ctx context.Context, content io.Reader, mode vfs.Mode, key string) error {
	renamer, renames := f.fs.(vfs.Renamer)
	if !renames {
		return f.fs.Write(ctx, f.Path, content, vfs.Put{Mode: mode})
	}
	draft := path.Join(path.Dir(f.Path), temporaryStart+"-copy-"+key)
	err := f.fs.Write(ctx, draft, content, vfs.Put{Mode: vfs.Overwrite})
	if err == nil {
		err = f.flush([]string{draft})
	}
	if err == nil {
		err = renamer.Rename(ctx, draft, f.Path, mode)
	}
	if err != nil {
		_ = f.fs.Remove(ctx, draft) // a repeat writes over it
		return err
	}
	return f.flush(nil)
}

func (f File) confirmCopy(ctx context.Context, to File) (int64, error) {
	ours, size, err := f.digest(ctx)
	if err != nil {
		return 0, err
	}
	theirs, _, err := to.digest(ctx)
	if err == nil && !bytes.Equal(ours, theirs) {
		err = fmt.Errorf("%s exists already with other content, and is not overwritten; remove it, or set `mode: overwrite`", to)
	}
	return size, err
}

func (f File) digest(ctx context.Context) (sum []byte, size int64, err error) {
	content, err := f.fs.Open(ctx, f.Path, 0)
	if err != nil {
		return nil, 0, fmt.Errorf("reading %s: %w", f, err)
	}
	defer content.Close()
	hash := sha256.New()
	size, err = io.Copy(hash, content)
	return hash.Sum(nil), size, err
}

type countingReader struct {
	from  io.Reader
	count int64
}

func (r *countingReader) Read(into []byte) (int, error) {
	n, err := r.from.Read(into)
	r.count += int64(n)
	return n, err
}

// At returns a file or folder by a name that the caller has checked.
func At(c *conn.Connection, name string) (File, error) {
	system, err := vfs.Open(c)
	return File{c, system, cleanName(name)}, err
}

// Join returns what a folder holds under a name.
func (f File) Join(name string) File {
	f.Path = path.Join(f.Path, name)
	return f
}

// Stat describes the file.
func (f File) Stat(ctx context.Context) (vfs.Entry, error) { return f.fs.Stat(ctx, f.Path) }

// Children returns the files and folders directly in a folder, by name.
func (f File) Children(ctx context.Context) ([]vfs.Entry, error) {
	entries, err := f.fs.List(ctx, f.Path)
	slices.SortFunc(entries, func(a, b vfs.Entry) int { return strings.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(entries, func(entry vfs.Entry) bool { return strings.HasPrefix(entry.Name, temporaryStart) }), err
}

// Read passes the file's content to use.
func (f File) Read(ctx context.Context, use func(io.Reader) error) error {
	content, err := f.fs.Open(ctx, f.Path, 0)
	if err == nil {
		defer content.Close()
		err = use(content)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", f, err)
	}
	return nil
}

// Write makes the file, by the rules of CopyTo.
func (f File) Write(ctx context.Context, data []byte, overwrite bool, key string) error {
	err := f.writeWhole(ctx, bytes.NewReader(data), map[bool]vfs.Mode{false: vfs.Create, true: vfs.Overwrite}[overwrite], key)
	if ours := sha256.Sum256(data); errors.Is(err, fs.ErrExist) {
		if theirs, _, _ := f.digest(ctx); bytes.Equal(ours[:], theirs) {
			return nil
		}
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", f, err)
	}
	return nil
}
