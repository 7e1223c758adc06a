package files_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"trestle/internal/fault"
	"trestle/internal/testserver"
)

func pollOnce(t *testing.T, connection string) error {
	_, err := (&place{t: t, folder: ".", connection: connection}).location("mask: none").Poll()
	return err
}

func TestOnlyThePinnedHostKeyIsAccepted(t *testing.T) {
	t.Parallel()
	server := openSSH(t) // which signs with RSA only by SHA-2
	with := func(options string) error {
		return pollOnce(t, fmt.Sprintf("{url: '%s', key: '%s', %s}", server.URL, server.KeyFile, options))
	}
	own, other := ssh.FingerprintSHA256(server.HostKey), "SHA256:"+strings.Repeat("A", 43)
	for _, pin := range []string{other + ", " + own, "host " + string(ssh.MarshalAuthorizedKey(server.HostKey)), "ssh-rsa 2048 " + ssh.FingerprintLegacyMD5(server.HostKey)} {
		must(t, with(fmt.Sprintf("hostkey: %q", pin)))
	}
	must(t, with("insecure: true"))
	expectFault(t, with(""), fault.Halted, "hostkey is not set")
	changed := with("hostkey: " + other)
	expectFault(t, changed, fault.Halted, own)
	expectFault(t, changed, fault.Halted, other)
}

func TestOutdatedAlgorithmsMustBeAllowed(t *testing.T) {
	t.Parallel()
	server := testserver.SFTP(t, "KexAlgorithms diffie-hellman-group14-sha1", "HostKeyAlgorithms ssh-rsa")
	err := pollOnce(t, server.Connection)
	for _, words := range []string{"diffie-hellman-group14-sha1", "curve25519-sha256", "`algorithms`"} {
		expectFault(t, err, fault.Unreachable, words)
	}
	must(t, pollOnce(t, strings.Replace(server.Connection, "}", ", algorithms: 'diffie-hellman-group14-sha1, ssh-rsa'}", 1)))
}

func TestAKeyMayHaveAPassphraseAndStandInTheSetting(t *testing.T) {
	t.Parallel()
	server := openSSH(t)
	text, err := os.ReadFile(server.KeyFile)
	must(t, err)
	key, err := ssh.ParseRawPrivateKey(text)
	must(t, err)
	locked, err := ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte("open sesame"))
	must(t, err)
	connection := strings.Replace(server.Connection, "'"+server.KeyFile+"'", fmt.Sprintf("%q", pem.EncodeToMemory(locked)), 1)
	expectFault(t, pollOnce(t, connection), fault.Unreachable, "passphrase")
	must(t, pollOnce(t, strings.Replace(connection, "}", ", passphrase: open sesame}", 1)))
}

func TestLargeFilesPassThroughEveryBackEnd(t *testing.T) {
	t.Parallel()
	var text strings.Builder
	for i := 0; text.Len() < 9<<20; i++ {
		fmt.Fprint(&text, i, strings.Repeat("-", 1000))
	}
	onEveryBackEnd(t, func(t *testing.T, connection string) {
		p := newPlace(t, connection)
		port := p.port("a", "")
		port.MustSend(named("", text.String()))
		expectFault(t, port.Send(named("", text.String()))[0], fault.Passing, "exists already")
		l := p.location("")
		l.Drain()
		equal(t, "taken", l.Bodies(), text.String())
	})
}

func TestAFrozenSFTPServerCostsOneTimeout(t *testing.T) {
	t.Parallel()
	server := openSSH(t)
	direct, proxy := newPlace(t, server.Connection), testserver.NewProxy(t, server.Port)
	connection := strings.Replace(strings.Replace(server.Connection, ":"+server.Port, ":"+proxy.Port, 1), "}", ", timeout: 2s}", 1)
	l := (&place{t: t, folder: direct.folder, connection: connection}).location("")
	text := strings.Repeat("x", 1<<20)
	direct.put("a", text)
	var passed atomic.Int64
	proxy.Set(func(_ bool, data []byte) ([]byte, bool) {
		if passed.Add(int64(len(data))) > 1<<19 {
			return nil, true
		}
		return data, true
	})
	_, err := l.Poll()
	expectFault(t, err, fault.Unreachable, "read")
	proxy.Set(nil)
	l.Drain()
	equal(t, "taken", l.Bodies(), text)
}

// oddServer is an SFTP server of the kind that OpenSSH is not. It takes a password, and keeps its files in memory.
type oddServer struct {
	sftp.Handlers
	url    string
	logins atomic.Int64
}

func newOddServer(t *testing.T, alter func(*sftp.Handlers)) *oddServer {
	s, listener := &oddServer{Handlers: sftp.InMemHandler()}, testserver.Listen(t)
	alter(&s.Handlers)
	check := func(password string) (*ssh.Permissions, error) {
		if s.logins.Add(1); password != "right" {
			return nil, errors.New("wrong")
		}
		return nil, nil
	}
	config := &ssh.ServerConfig{
		PasswordCallback: func(_ ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) { return check(string(password)) },
		KeyboardInteractiveCallback: func(_ ssh.ConnMetadata, ask ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
			answers, err := ask("", "", []string{"Password:"}, []bool{false})
			if err != nil {
				return nil, err
			}
			return check(answers[0])
		},
	}
	_, key, _ := ed25519.GenerateKey(nil)
	signer, err := ssh.NewSignerFromKey(key)
	must(t, err)
	config.AddHostKey(signer)
	s.url = fmt.Sprintf("url: 'sftp://me@%s/', hostkey: '%s'", listener.Addr(), ssh.FingerprintSHA256(signer.PublicKey()))
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			go s.serve(socket, config)
		}
	}()
	return s
}

func (s *oddServer) serve(socket net.Conn, config *ssh.ServerConfig) {
	_, channels, requests, err := ssh.NewServerConn(socket, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for asked := range channels {
		channel, requests, _ := asked.Accept()
		_ = (<-requests).Reply(true, nil)
		_ = sftp.NewRequestServer(channel, s.Handlers).Serve()
	}
}

func TestAWrongPasswordIsShownOnce(t *testing.T) {
	server := newOddServer(t, func(*sftp.Handlers) {})
	expectFault(t, pollOnce(t, "{"+server.url+", password: wrong}"), fault.Refused, "authenticate")
	if tries := server.logins.Load(); tries != 1 {
		t.Errorf("%d tries", tries)
	}
}

// mailbox removes a file when it is opened, and serves it only in sequence.
type mailbox struct{ sftp.Handlers }

func (m mailbox) Fileread(request *sftp.Request) (io.ReaderAt, error) {
	file, err := m.FileGet.Fileread(request)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.NewSectionReader(file, 0, 1<<30))
	return &inSequence{data: bytes.NewReader(data)}, errors.Join(err, m.FileCmd.Filecmd(sftp.NewRequest("Remove", request.Filepath)))
}

type inSequence struct {
	data *bytes.Reader
	next atomic.Int64
}

func (s *inSequence) ReadAt(p []byte, offset int64) (int, error) {
	if offset != s.next.Load() {
		return 0, errors.New("out of sequence")
	}
	n, err := s.data.ReadAt(p, offset)
	s.next.Add(int64(n))
	return n, err
}

func TestAMailboxThatAllowsOneReadLosesNothing(t *testing.T) {
	server := newOddServer(t, func(h *sftp.Handlers) { h.FileGet = mailbox{*h} })
	p, text := newPlace(t, "{"+server.url+", password: right, mailbox: true}"), strings.Repeat("0123456789", 50_000)
	p.put("a", text)
	l := p.location("")
	if round := l.Drain(); len(round.Left) > 0 {
		t.Error(round.Left)
	}
	equal(t, "taken", l.Bodies(), text)
}

// fullDisk fails every write that reaches past 100,000 bytes.
type fullDisk struct {
	sftp.FileWriter
	io.WriterAt
}

func (f fullDisk) Filewrite(request *sftp.Request) (_ io.WriterAt, err error) {
	f.WriterAt, err = f.FileWriter.Filewrite(request)
	return f, err
}

func (f fullDisk) WriteAt(p []byte, offset int64) (int, error) {
	if offset+int64(len(p)) > 100_000 {
		return 0, errors.New("disk full")
	}
	return f.WriterAt.WriteAt(p, offset)
}

func TestAnErrorOnTheLastChunkFailsTheDelivery(t *testing.T) {
	server := newOddServer(t, func(h *sftp.Handlers) { h.FilePut = fullDisk{FileWriter: h.FilePut} })
	p := newPlace(t, "{"+server.url+", password: right}")
	port := p.port("a", "")
	_, err := port.Try(named("", strings.Repeat("x", 100_001)))
	expectFault(t, err, fault.Unreachable, "disk full")
	equal(t, "settled", []string{fmt.Sprint(port.Settle())}, "[false]")
	equal(t, "files", p.names())
}
