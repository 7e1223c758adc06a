package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/windows"
)

func openFile(path string, flag int) (*os.File, error) { return os.OpenFile(path, flag, 0o666) }

// openIdle opens a file without sharing it with writers, which fails while there is one.
func openIdle(path string) (io.Closer, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	handle, err := windows.CreateFile(name, windows.GENERIC_READ, windows.FILE_SHARE_READ, nil, windows.OPEN_EXISTING, 0, 0)
	if errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
		return nil, ErrBusy
	} else if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(handle), path), nil
}

func renameFile(from, to string, replace bool) error {
	source, err := windows.UTF16PtrFromString(from)
	if err != nil {
		return err
	}
	target, err := windows.UTF16PtrFromString(to)
	if err != nil {
		return err
	}
	flags := uint32(windows.MOVEFILE_WRITE_THROUGH)
	if replace {
		flags |= windows.MOVEFILE_REPLACE_EXISTING
	}
	return windows.MoveFileEx(source, target, flags)
}

// flushFolder has nothing to do: renames are written through.
func flushFolder(string) error { return nil }

func flushVolumes([]string) (bool, error) { return false, nil }

// OnDisk reports whether a path is known to be on a file system that only this machine changes.
func OnDisk(string) bool { return false }

func listFolder(path string) ([]Entry, error) {
	found, err := os.ReadDir(path)
	var entries []Entry
	for _, item := range found {
		// The size and time in a folder's own index lag behind the file's.
		if entry, err := statFile(path + `\` + item.Name()); err == nil {
			entries = append(entries, entry)
		} else if !errors.Is(err, fs.ErrNotExist) {
			entries = append(entries, Entry{Name: item.Name(), Kind: Special})
		}
	}
	return entries, err
}

func statFile(path string) (Entry, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return Entry{}, err
	}
	entry := Entry{Name: info.Name(), Kind: Special, Size: info.Size(), Modified: info.ModTime()}
	entry.Version = strconv.FormatInt(info.ModTime().UnixNano(), 36)
	if info.Mode().IsRegular() {
		entry.Kind = File
	} else if info.IsDir() {
		entry.Kind = Folder
	}
	return entry, nil
}
