package conn_test

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"trestle/internal/conn"
	"trestle/internal/setting"
	"trestle/internal/testserver"
)

func load(t *testing.T, yaml string) (*conn.Set, error) {
	t.Helper()
	node, err := setting.Parse("trestle.yaml", []byte(yaml))
	testserver.Must(t, err)
	var entries setting.Named[conn.Settings]
	testserver.Must(t, entries.UnmarshalNode(node))
	return conn.NewSet("/app", entries)
}

func get(t *testing.T, yaml string) *conn.Connection {
	t.Helper()
	set, err := load(t, "c: "+yaml)
	testserver.Must(t, err)
	c, err := set.Get("c", "file", "sqlite", "https")
	testserver.Must(t, err)
	return c
}

func TestSecretsAreRedactedInEverySpelling(t *testing.T) {
	c := get(t, `{url: "https://me:in%20url@host/path?sig=signed&db=plain", password: "a key/too"}`)
	got := c.Redact("in url, in%20url, in+url, a key/too, a+key%2Ftoo, signed, plain") + " " + c.Address()
	if want := "***, ***, ***, ***, ***, ***, plain https://me@host/path"; got != want {
		t.Error(got)
	}
}

func TestAWrongURLIsRefusedWithoutBeingRepeated(t *testing.T) {
	for _, url := range []string{"ftp://me:s3c%ret@host", "ftp://me:s3c/ret@host", "ftp://me:12/s3c@host", "s3cret"} {
		if _, err := load(t, "\nc: "+url); err == nil || strings.Contains(err.Error(), "s3c") || !strings.HasPrefix(err.Error(), "trestle.yaml:2") {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestLocalPathsStartFromTheApplication(t *testing.T) {
	for url, want := range map[string]string{"file:drop": "/app/drop", "file:///var/in%20box": "/var/in box", "sqlite://a.db": "/app/a.db", "sqlite:../a b.db?x=1": "/a b.db"} {
		if got := filepath.ToSlash(get(t, url).LocalPath()); !strings.HasSuffix(got, want) {
			t.Errorf("%s: %s", url, got)
		}
	}
}

func TestAClientCertificateIsPresented(t *testing.T) {
	server, client := testserver.NewCertificate(t), testserver.NewCertificate(t)
	listener := tls.NewListener(testserver.Listen(t), &tls.Config{
		Certificates: []tls.Certificate{server.TLS}, ClientAuth: tls.RequireAnyClientCert,
	})
	seen := make(chan []*x509.Certificate, 1)
	go func() {
		socket, _ := listener.Accept()
		_, _ = io.ReadAll(socket)
		seen <- socket.(*tls.Conn).ConnectionState().PeerCertificates
	}()
	c := get(t, "{url: 'https://"+listener.Addr().String()+"', trust: '"+server.File+"', certificate: '"+client.File+"', key: '"+client.KeyFile+"'}")
	config, err := c.TLS()
	testserver.Must(t, err)
	socket, err := c.Dial(t.Context(), "tcp", c.HostPort("443"))
	testserver.Must(t, err)
	secure := tls.Client(c.Watch(socket), config)
	testserver.Must(t, secure.HandshakeContext(t.Context()))
	testserver.Must(t, secure.Close())
	if got := <-seen; len(got) != 1 || string(got[0].Raw) != string(client.TLS.Certificate[0]) {
		t.Errorf("the server saw %d certificates", len(got))
	}
}
