// Package vfs gives local folders, file servers and object stores one small interface.
package vfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"trestle/internal/conn"
	"trestle/internal/fault"
)

// FS is the files under one connection. It is safe for concurrent use. Names are separated by slashes and start
// from the connection's path; they are not checked here. A missing file gives fs.ErrNotExist, a clash fs.ErrExist,
// and a server that is away fault.Unreachable.
type FS interface {
	// List returns all that a folder holds, in any order.
	List(ctx context.Context, folder string) ([]Entry, error)
	Stat(ctx context.Context, name string) (Entry, error)
	// Open reads from an offset. The reader gives io.EOF only when the other side has confirmed the transfer.
	Open(ctx context.Context, name string, offset int64) (io.ReadCloser, error)
	// Write makes a file and any folders that it needs. A Flusher has yet to flush it.
	Write(ctx context.Context, name string, content io.Reader, how Put) error
	Remove(ctx context.Context, name string) error
}

// Put says how to write a file.
type Put struct {
	Mode Mode
	// Tag and ContentType are kept by stores that have metadata.
	Tag, ContentType string
}

// Mode says what becomes of a file that exists.
type Mode uint8

// The ways to write. Each makes the file if it is missing.
const (
	Create Mode = iota // fails with fs.ErrExist
	Overwrite
	Append
)

// Kind is the kind of an Entry.
type Kind uint8

// The kinds of entry.
const (
	File Kind = iota
	Folder
	Special // a link, pipe or device
)

// Entry describes a file or folder.
type Entry struct {
	Name     string // within its folder
	Kind     Kind
	Size     int64
	Modified time.Time // by the other side's clock
	// Version differs after a write, and survives renaming.
	Version string
	// Touched, where known, also differs when a file was replaced by one of the same size and date.
	Touched int64
	// Rough says that Stat would give a finer Version than this listing did.
	Rough bool
	// Unparsed says that the server's listing had a line for this file that could not be read.
	Unparsed bool
	Tag      string // only from Stat
}

// Renamer is an FS that can rename in one step. It makes the folders that the new name needs.
type Renamer interface {
	Rename(ctx context.Context, from, to string, how Mode) error
}

// Truncater is an FS that can cut a file short.
type Truncater interface {
	Truncate(ctx context.Context, name string, size int64) error
}

// VersionRemover is an FS that can remove a file only if it still has a version. If not, it gives ErrChanged.
type VersionRemover interface {
	RemoveVersion(ctx context.Context, name, version string) error
}

// Flusher is an FS whose changes may be lost in a power cut until they are flushed.
type Flusher interface {
	// Flush makes the contents of the files and the names in the folders durable.
	Flush(files, folders []string) error
}

// Errors that make a source wait for a file.
var (
	ErrBusy    = errors.New("it is open for writing")
	ErrChanged = errors.New("it changed while it was read")
)

// Schemes are those of the connections that hold files.
var Schemes = []string{"file", "ftp", "ftps", "sftp", "azblob", "s3"}

// Open returns a connection's file system. It connects only when it is used, and holds nothing that needs closing.
func Open(c *conn.Connection) (FS, error) {
	if c.URL == nil {
		return nil, fault.Unreachable.Wrap(fmt.Errorf("connection %s has no URL", c.Name))
	}
	switch c.URL.Scheme {
	case "file":
		return &Local{root: c.LocalPath()}, nil
	case "ftp", "ftps":
		return newFTP(c), nil
	case "sftp":
		return newSFTP(c), nil
	case "azblob":
		return newObjects(c, openAzure), nil
	case "s3":
		return newObjects(c, openS3), nil
	}
	return nil, fmt.Errorf("%s connections hold no files", c.URL.Scheme)
}
