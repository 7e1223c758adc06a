package vfs

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"trestle/internal/conn"
	"trestle/internal/fault"
)

// sftpServer is a remote that can also shorten files.
type sftpServer struct{ *remote }

// newSFTP reads the URL's path as curl does: it starts from the root, or from the login folder after /~/ or when there is none.
func newSFTP(c *conn.Connection) sftpServer {
	root := c.URL.Path
	if inHome, ok := strings.CutPrefix(root+"/", "/~/"); ok {
		root = inHome
	}
	return sftpServer{&remote{c: c, root: path.Clean(root), login: func(ctx context.Context, _ *pool) (session, error) {
		secure, err := dialSSH(ctx, c)
		if err != nil {
			return nil, err
		}
		s := &sftpSession{secure: secure, mailbox: c.Settings.Mailbox}
		defer context.AfterFunc(ctx, s.drop)()
		if s.client, err = sftp.NewClient(secure, sftp.UseConcurrentReads(!s.mailbox)); err != nil {
			s.drop()
			return nil, fault.Unreachable.Wrap(err)
		}
		return s, nil
	}}}
}

func (r sftpServer) Truncate(ctx context.Context, name string, size int64) error {
	return r.do(ctx, "shorten", name, func(s session, name string) error { return sftpError(s.(*sftpSession).client.Truncate(name, size)) })
}

type sftpSession struct {
	secure  *ssh.Client
	client  *sftp.Client
	mailbox bool
}

func (s *sftpSession) drop() { _ = s.secure.Close() }

func (s *sftpSession) alive() bool {
	_, err := s.client.Getwd()
	return fault.Of(sftpError(err)) != fault.Unreachable
}

// sftpError leaves the server's verdict on one file unmarked. Anything else means that the connection is gone.
func sftpError(err error) error {
	if _, verdict := errors.AsType[*sftp.StatusError](err); verdict || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return err
	}
	return fault.Unreachable.Wrap(err)
}

func sftpEntry(info fs.FileInfo) Entry {
	entry := Entry{Name: info.Name(), Kind: Special, Size: info.Size(), Modified: info.ModTime(), Version: strconv.FormatInt(info.ModTime().Unix(), 36)}
	if info.IsDir() {
		entry.Kind = Folder
	} else if info.Mode().IsRegular() {
		entry.Kind = File
	}
	return entry
}

func (s *sftpSession) list(folder string) ([]Entry, error) {
	found, err := s.client.ReadDir(folder)
	entries := make([]Entry, len(found))
	for i, info := range found {
		entries[i] = sftpEntry(info)
	}
	return entries, sftpError(err)
}

func (s *sftpSession) stat(name string) (Entry, error) {
	info, err := s.client.Stat(name)
	if err != nil {
		return Entry{}, sftpError(err)
	}
	return sftpEntry(info), nil
}

func (s *sftpSession) open(name string, offset int64) (io.ReadCloser, error) {
	file, err := s.client.Open(name)
	if err == nil {
		_, err = file.Seek(offset, io.SeekStart) // which asks the server nothing
	}
	if err != nil {
		return nil, sftpError(err)
	}
	return &sftpDownload{file: file}, nil
}

// sftpDownload reads ever further ahead, since the client splits a large read into requests that travel together.
type sftpDownload struct {
	file  *sftp.File
	ahead *bufio.Reader
	read  int
}

func (d *sftpDownload) Read(p []byte) (int, error) {
	const packet, window = 32 << 10, 2 << 20
	if d.ahead == nil && d.read < 2*packet {
		n, err := d.file.Read(p[:min(len(p), packet)])
		d.read += n
		return n, err
	} else if d.ahead == nil {
		d.ahead = bufio.NewReaderSize(d.file, window)
	}
	return d.ahead.Read(p)
}

func (d *sftpDownload) Close() error { return sftpError(d.file.Close()) }

func (s *sftpSession) write(name string, content io.Reader, how Mode) error {
	flag := os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	if how == Append {
		flag = os.O_WRONLY | os.O_CREATE | os.O_APPEND
	}
	file, err := s.client.OpenFile(name, flag)
	if err != nil {
		return sftpError(err)
	}
	if how == Append { // not every server heeds the flag, and writes must then land in order
		if _, err = file.Seek(0, io.SeekEnd); err == nil {
			_, err = io.Copy(struct{ io.Writer }{file}, content)
		}
	} else if s.mailbox {
		_, err = io.Copy(struct{ io.Writer }{file}, content)
	} else {
		_, err = file.ReadFromWithConcurrency(content, 16)
	}
	if _, can := s.client.HasExtension("fsync@openssh.com"); can && err == nil {
		err = file.Sync()
	}
	return fault.Unreachable.Wrap(errors.Join(err, file.Close()))
}

func (s *sftpSession) makeFolder(name string) error { return s.client.Mkdir(name) }
func (s *sftpSession) remove(name string) error     { return sftpError(s.client.Remove(name)) }

func (s *sftpSession) rename(from, to string, how Mode) error {
	if _, can := s.client.HasExtension("posix-rename@openssh.com"); can && how == Overwrite {
		return sftpError(s.client.PosixRename(from, to))
	}
	return sftpError(s.client.Rename(from, to))
}
