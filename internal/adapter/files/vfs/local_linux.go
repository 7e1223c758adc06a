package vfs

import (
	"errors"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

type descriptor int

func (d descriptor) Close() error { return unix.Close(int(d)) }

// openIdle opens a file unless it is open for writing, in which case the kernel grants no read lease. It also grants
// none on another user's file without CAP_LEASE, or on a share; settling must then do alone.
func openIdle(path string) (io.Closer, error) {
	fd, err := open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW)
	if err != nil {
		return nil, err
	}
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK); errors.Is(err, unix.EAGAIN) && OnDisk(path) {
		return nil, errors.Join(ErrBusy, unix.Close(fd))
	}
	return descriptor(fd), nil
}

func renameFile(from, to string, replace bool) error {
	if replace {
		return syscall.Rename(from, to)
	}
	err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOSYS) {
		return renameIfFree(from, to)
	}
	return err
}

// OnDisk reports whether a path is known to be on a file system that only this machine changes.
func OnDisk(path string) bool {
	const zfs = 0x2fc12fc1
	var stat unix.Statfs_t
	if unix.Statfs(path, &stat) != nil {
		return false
	}
	switch uint32(stat.Type) { // the magic numbers have 32 bits
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfs:
		return true
	}
	return false
}

// flushVolumes flushes the whole of each file system that holds one of the folders, which is several times
// quicker than flushing many files. It declines on shares, where the server need not honour that.
func flushVolumes(folders []string) (bool, error) {
	flushed := map[uint64]bool{}
	for _, folder := range folders {
		var stat unix.Stat_t
		if unix.Stat(folder, &stat) != nil || !OnDisk(folder) {
			return false, nil
		}
		if flushed[stat.Dev] {
			continue
		}
		fd, err := open(folder, unix.O_RDONLY)
		if err != nil {
			return false, err
		}
		if err := errors.Join(os.NewSyscallError("syncfs", unix.Syncfs(fd)), unix.Close(fd)); err != nil {
			return false, err
		}
		flushed[stat.Dev] = true
	}
	return true, nil
}
