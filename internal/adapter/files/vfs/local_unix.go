//go:build unix

package vfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// open spares the five system calls with which os.OpenFile offers each file to the poller.
func open(path string, flag int) (int, error) {
	for {
		fd, err := unix.Open(path, flag|unix.O_CLOEXEC, 0o666)
		if err == nil {
			return fd, nil
		}
		if !errors.Is(err, unix.EINTR) {
			return 0, &fs.PathError{Op: "open", Path: path, Err: err}
		}
	}
}

// openFile follows no link, so that whoever can write to a folder cannot lead us out of it.
func openFile(path string, flag int) (*os.File, error) {
	fd, err := open(path, flag|unix.O_NOFOLLOW)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

func flushFolder(path string) error {
	err := flushFile(path+"/.", os.O_RDONLY)
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOTSUP) || errors.Is(err, unix.EACCES) {
		return nil // some shares cannot, nor can a drop folder that we may not read
	}
	return err
}

var listBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

func listFolder(path string) ([]Entry, error) {
	fd, err := open(path, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd) // nothing was written
	buffer := listBuffers.Get().(*[32 << 10]byte)
	defer listBuffers.Put(buffer)
	var names []string
	for n := 1; n > 0; {
		if n, err = unix.ReadDirent(fd, buffer[:]); err != nil {
			return nil, &fs.PathError{Op: "list", Path: path, Err: err}
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
	}
	entries := make([]Entry, 0, len(names))
	for _, name := range names {
		entry, err := statAt(fd, name)
		if err == nil {
			entries = append(entries, entry)
		} else if !errors.Is(err, fs.ErrNotExist) {
			entries = append(entries, Entry{Name: name, Kind: Special})
		}
	}
	return entries, nil
}

func statFile(path string) (Entry, error) { return statAt(unix.AT_FDCWD, path) }

func statAt(folder int, path string) (Entry, error) {
	var stat unix.Stat_t
	if err := unix.Fstatat(folder, path, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return Entry{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	entry := Entry{
		Name: filepath.Base(path), Kind: Special, Size: stat.Size, Modified: time.Unix(stat.Mtim.Unix()),
		Version: strconv.FormatInt(stat.Mtim.Nano(), 36), Touched: stat.Ctim.Nano(),
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		entry.Kind = File
	case unix.S_IFDIR:
		entry.Kind = Folder
	}
	return entry, nil
}
