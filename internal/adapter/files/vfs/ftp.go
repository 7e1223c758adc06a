package vfs

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/textproto"
	"path"
	"strconv"
	"strings"
	"sync"

	"github.com/jlaffaye/ftp"

	"trestle/internal/conn"
	"trestle/internal/fault"
)

// newFTP reads the URL's path as curl does: it starts from the login folder, or from the root after a second slash.
func newFTP(c *conn.Connection) *remote {
	return &remote{c: c, root: path.Clean(strings.TrimPrefix(c.URL.Path, "/")), login: func(ctx context.Context, p *pool) (session, error) {
		s := &ftpSession{c: c, pool: p}
		s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
		defer context.AfterFunc(ctx, s.drop)()
		if err := s.login(); err != nil {
			s.drop()
			return nil, err
		}
		return s, nil
	}}
}

type ftpSession struct {
	c      *conn.Connection
	pool   *pool
	server *ftp.ServerConn
	tls    *tls.Config
	home   string
	host   string // where data connections go, whatever the server announces
	plain  bool
	data   *ftpSocket // the latest data connection

	ctx    context.Context // ends with the session, and closes its sockets
	cancel context.CancelFunc
}

func (s *ftpSession) implicit() bool {
	return s.c.URL.Scheme == "ftps" && (s.c.Settings.Implicit || s.c.URL.Port() == "990")
}

func (s *ftpSession) login() (err error) {
	s.pool.mu.Lock()
	s.plain = s.pool.plain || s.c.Settings.Passive == "plain"
	s.pool.mu.Unlock()
	options, port := []ftp.DialOption{ftp.DialWithDialFunc(s.dial), ftp.DialWithDisabledEPSV(s.plain)}, "21"
	if s.c.URL.Scheme == "ftps" {
		if s.tls, err = s.c.TLS(); err != nil {
			return fault.Unreachable.Wrap(err)
		}
		// Servers insist that data connections resume the session of their own control connection.
		s.tls.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		if s.implicit() {
			options, port = append(options, ftp.DialWithTLS(s.tls)), "990"
		} else {
			options = append(options, ftp.DialWithExplicitTLS(s.tls))
		}
	}
	if s.server, err = ftp.Dial(s.c.HostPort(port), options...); err != nil {
		return fault.Unreachable.Wrap(err)
	}
	user, password := s.c.Login()
	if err = s.server.Login(cmp.Or(user, "anonymous"), password); replyCode(err) == ftp.StatusNotLoggedIn {
		return fault.Refused.Wrap(fmt.Errorf("the login was refused: %w", err))
	} else if err == nil {
		s.home, err = s.server.CurrentDir()
	}
	return fault.Unreachable.Wrap(err)
}

// dial makes the control connection and then each data connection.
func (s *ftpSession) dial(network, address string) (net.Conn, error) {
	control := s.host == ""
	if _, port, _ := net.SplitHostPort(address); !control {
		address = net.JoinHostPort(s.host, port)
	}
	raw, err := s.c.Dial(s.ctx, network, address)
	if err != nil && !control {
		s.pool.mu.Lock()
		s.pool.plain = !s.plain
		s.pool.mu.Unlock()
		return nil, fmt.Errorf("%w: %w", errAgain, err)
	} else if err != nil {
		return nil, err
	}
	socket := &ftpSocket{Conn: s.c.Watch(raw), release: context.AfterFunc(s.ctx, func() { _ = raw.Close() })}
	if s.tls != nil && (!control || s.implicit()) {
		socket.Conn = tls.Client(socket.Conn, s.tls)
	}
	if !control {
		s.data = socket
	} else if tcp, direct := raw.(*net.TCPConn); direct {
		s.host, _, _ = net.SplitHostPort(tcp.RemoteAddr().String())
	} else {
		s.host = s.c.URL.Hostname()
	}
	return socket, nil
}

// ftpSocket counts the lines of a listing, since the client drops those it cannot parse without a word.
type ftpSocket struct {
	net.Conn
	release func() bool
	lines   int
	started bool
	closing sync.Once
	upload  bool
}

func (s *ftpSocket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if !s.started && bytes.HasPrefix(p[:n], []byte("total ")) {
		s.lines--
	}
	s.started = s.started || n > 0
	s.lines += bytes.Count(p[:n], []byte{'\n'})
	return n, err
}

// RemoteAddr has the type that the client expects even of a relayed connection. dial ignores it.
func (s *ftpSocket) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero} }

// Close ends an encrypted upload in good order. Closing with session tickets unread would reset the
// connection, and the server could lose the end of the file.
func (s *ftpSocket) Close() (err error) {
	s.closing.Do(func() {
		if secure, ok := s.Conn.(*tls.Conn); ok && s.upload {
			if err = secure.Handshake(); err == nil { // an empty upload has not begun it
				err = secure.CloseWrite()
			}
			if err == nil {
				halfClose(secure.NetConn())
				_, _ = io.Copy(io.Discard, secure) // the reply on the control connection is the verdict
			}
		}
		s.release()
		_ = s.Conn.Close()
	})
	return err
}

func halfClose(socket net.Conn) {
	if closer, ok := socket.(interface{ CloseWrite() error }); ok {
		_ = closer.CloseWrite()
	}
}

func (s *ftpSession) drop()       { s.cancel() }
func (s *ftpSession) alive() bool { return s.server.NoOp() == nil }

func replyCode(err error) int {
	if reply, ok := errors.AsType[*textproto.Error](err); ok {
		return reply.Code
	}
	return 0
}

// ftpError leaves a refusal of this one file unmarked. After anything else the session cannot be trusted.
func ftpError(err error) error {
	switch code := replyCode(err); {
	case errors.Is(err, ftp.ErrInvalidCommand):
		return fault.Permanent.Wrap(err)
	case code == ftp.StatusFileActionIgnored, code >= 500 && code != ftp.StatusNotLoggedIn && code != ftp.StatusExceededStorage:
		return err
	}
	return fault.Unreachable.Wrap(err)
}

// missing tells whether a command failed for lack of the file, since FTP has one code for that and for a denial.
func (s *ftpSession) missing(name string, err error) error {
	if err = ftpError(err); err != nil && fault.Of(err) == fault.Passing {
		if _, statErr := s.stat(name); errors.Is(statErr, fs.ErrNotExist) || fault.Of(statErr) == fault.Unreachable {
			return statErr
		}
	}
	return err
}

// list enters the folder first, since servers read options and wildcards into the argument of LIST.
func (s *ftpSession) list(folder string) ([]Entry, error) {
	if folder == "." {
		return s.listHere()
	}
	if err := s.server.ChangeDir(folder); replyCode(err) == ftp.StatusFileUnavailable {
		return nil, fmt.Errorf("%w, or may not be entered: %w", fs.ErrNotExist, err)
	} else if err != nil {
		return nil, ftpError(err)
	}
	entries, err := s.listHere()
	if fault.Of(err) != fault.Unreachable {
		if err := s.server.ChangeDir(s.home); err != nil {
			return nil, fault.Unreachable.Wrap(err)
		}
	}
	return entries, err
}

func (s *ftpSession) listHere() ([]Entry, error) {
	found, err := s.server.List("")
	if err != nil {
		return nil, ftpError(err)
	}
	var entries []Entry
	for _, item := range found {
		kind := map[ftp.EntryType]Kind{ftp.EntryTypeFolder: Folder, ftp.EntryTypeLink: Special}[item.Type]
		entries = append(entries, Entry{
			Name: item.Name, Kind: kind, Size: int64(item.Size), Modified: item.Time, // no file is that large
			Version: strconv.FormatInt(item.Time.Unix(), 36), Rough: !s.server.IsTimePreciseInList(),
		})
	}
	if s.data.lines > len(found) {
		return s.addUnparsed(entries)
	}
	return entries, nil
}

// addUnparsed asks for plain names, and then about each that the listing did not yield.
func (s *ftpSession) addUnparsed(entries []Entry) ([]Entry, error) {
	names, err := s.server.NameList("")
	if code := replyCode(err); code == ftp.StatusFileUnavailable || code == ftp.StatusFileActionIgnored {
		return entries, nil // how some servers say that there are no files
	} else if err != nil {
		return nil, ftpError(err)
	}
	known := map[string]bool{"": true, ".": true, "..": true}
	for _, entry := range entries {
		known[entry.Name] = true
	}
	for _, name := range names {
		if name = path.Base(name); known[name] {
			continue
		}
		entry, err := s.describe(name)
		if fault.Of(ftpError(err)) == fault.Unreachable {
			return nil, ftpError(err)
		} else if err != nil {
			entry = Entry{Name: name, Kind: Special}
		}
		entry.Unparsed = true
		entries = append(entries, entry)
	}
	return entries, nil
}

func (s *ftpSession) describe(name string) (entry Entry, err error) {
	entry.Name = path.Base(name)
	if entry.Size, err = s.server.FileSize(name); err != nil || !s.server.IsGetTimeSupported() {
		return entry, err
	}
	if entry.Modified, err = s.server.GetTime(name); replyCode(err) >= 500 {
		err = nil
	}
	entry.Version = strconv.FormatInt(entry.Modified.Unix(), 36)
	return entry, err
}

func (s *ftpSession) stat(name string) (Entry, error) {
	entry, err := s.describe(name)
	switch code := replyCode(err); {
	case code == ftp.StatusFileUnavailable:
		return entry, fs.ErrNotExist
	case code < 500 || code == ftp.StatusNotLoggedIn:
		return entry, ftpError(err)
	}
	entries, err := s.list(path.Dir(name)) // the server has no SIZE
	for _, entry := range entries {
		if entry.Name == path.Base(name) {
			return entry, nil
		}
	}
	return entry, cmp.Or(err, fs.ErrNotExist)
}

func (s *ftpSession) open(name string, offset int64) (io.ReadCloser, error) {
	response, err := s.server.RetrFrom(name, uint64(offset)) // never negative
	if err != nil {
		return nil, s.missing(name, err)
	}
	return ftpDownload{response}, nil
}

type ftpDownload struct{ *ftp.Response }

func (d ftpDownload) Close() error { return ftpError(d.Response.Close()) }

// uploading marks the data connection once the server has agreed to take the file.
type uploading struct {
	io.Reader
	session *ftpSession
	begun   bool
}

func (u *uploading) Read(p []byte) (int, error) {
	u.begun, u.session.data.upload = true, true
	return u.Reader.Read(p)
}

func (s *ftpSession) write(name string, content io.Reader, how Mode) error {
	store, upload := s.server.Stor, &uploading{Reader: content, session: s}
	if how == Append {
		store = s.server.Append
	}
	err := store(name, upload)
	if upload.begun {
		return fault.Unreachable.Wrap(err)
	}
	return ftpError(err)
}

func (s *ftpSession) remove(name string) error { return s.missing(name, s.server.Delete(name)) }

func (s *ftpSession) rename(from, to string, _ Mode) error {
	return s.missing(from, s.server.Rename(from, to))
}

func (s *ftpSession) makeFolder(name string) error { return s.server.MakeDir(name) }
