//go:build unix && !linux

package vfs

import (
	"io"
	"os"
	"syscall"
)

// openIdle cannot tell here whether the file is open for writing.
func openIdle(path string) (io.Closer, error) { return openFile(path, os.O_RDONLY) }

func renameFile(from, to string, replace bool) error {
	if replace {
		return syscall.Rename(from, to)
	}
	return renameIfFree(from, to)
}

// OnDisk reports whether a path is known to be on a file system that only this machine changes.
func OnDisk(string) bool { return false }

func flushVolumes([]string) (bool, error) { return false, nil }
