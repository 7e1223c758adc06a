package relay

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"trestle/internal/conn"
	"trestle/internal/setting"
	"trestle/internal/testserver"
)

// rig is a hub whose agent offers one listener, and reaches the hub through a proxy.
type rig struct {
	Hub
	target net.Listener
	proxy  *testserver.Proxy
}

func newRig(t testing.TB) *rig {
	r, log := &rig{target: testserver.Listen(t)}, slog.New(slog.DiscardHandler)
	server := httptest.NewTLSServer(r.Handler(log))
	t.Cleanup(server.Close)
	t.Cleanup(r.Close)
	_, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	r.proxy = testserver.NewProxy(t, port)
	set, _ := conn.NewSet(".", nil)
	settings := setting.Defaults[conn.Settings]()
	settings.URL, settings.Insecure = "https://127.0.0.1:"+r.proxy.Port, true
	c, err := set.Add("server", *settings)
	testserver.Must(t, err)
	agent := &Agent{Name: "plant", Offers: make([]Offer, 1), Log: log}
	testserver.Must(t, agent.Offers[0].UnmarshalText([]byte(r.target.Addr().String())))
	go func() { _ = agent.Serve(t.Context(), c) }()
	return r
}

func (r *rig) connect(t testing.TB) (near net.Conn, far *net.TCPConn) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	near, err := r.Dial(ctx, r.target.Addr().String())
	testserver.Must(t, err)
	accepted, err := r.target.Accept()
	testserver.Must(t, err)
	return near, accepted.(*net.TCPConn)
}

func TestBytesPassBothWaysAndEachEndIsPassedOn(t *testing.T) {
	near, far := newRig(t).connect(t)
	testserver.Must(t, near.SetReadDeadline(time.Now()))
	if _, err := near.Read(make([]byte, 1)); err == nil || !err.(net.Error).Timeout() { //nolint:errorlint // drivers assert it just so
		t.Fatalf("after the deadline: %v", err)
	}
	testserver.Must(t, near.SetReadDeadline(time.Time{}))
	sent := make([]byte, 5<<20)
	_, _ = rand.Read(sent)
	go func() {
		data, _ := io.ReadAll(far)
		_, _ = far.Write(data)
		_ = far.Close()
	}()
	_, err := near.Write(sent)
	testserver.Must(t, errors.Join(err, near.(*channel).CloseWrite()))
	if got, err := io.ReadAll(near); err != nil || !bytes.Equal(got, sent) {
		t.Fatalf("%d bytes, %v", len(got), err)
	}
}

func TestWhatWasWrittenBeforeCloseArrives(t *testing.T) {
	near, far := newRig(t).connect(t)
	_, err := near.Write(make([]byte, 200_000))
	testserver.Must(t, errors.Join(err, near.Close()))
	if got, err := io.ReadAll(far); err != nil || len(got) != 200_000 {
		t.Fatalf("%d bytes, %v", len(got), err)
	}
}

func TestACutNeverLooksLikeAnEndAndTheAgentComesBack(t *testing.T) {
	r := newRig(t)
	near, far := r.connect(t)
	r.proxy.Set(func(_ bool, data []byte) ([]byte, bool) { return data, r.proxy.Accepted.Load() > 1 })
	_, _ = far.Write([]byte("half a file"))
	_, nearErr := io.ReadAll(near)
	if _, farErr := io.ReadAll(far); nearErr == nil || farErr == nil {
		t.Fatalf("the server saw %v, and the target %v", nearErr, farErr)
	}
	near, far = r.connect(t)
	testserver.Must(t, errors.Join(far.SetLinger(0), far.Close()))
	if _, err := io.ReadAll(near); !errors.Is(err, errCut) {
		t.Fatalf("after the target's reset: %v", err)
	}
}

func TestOnlyListedAddressesAreOffered(t *testing.T) {
	if _, err := newRig(t).Dial(t.Context(), testserver.Listen(t).Addr().String()); err == nil || !strings.Contains(err.Error(), "does not offer") {
		t.Fatal(err)
	}
	agent := Agent{Offers: make([]Offer, 1)}
	testserver.Must(t, agent.Offers[0].UnmarshalText([]byte("ftp01:500-600")))
	for target, want := range map[string]bool{"FTP01:500": true, "ftp01:600": true, "ftp01:601": false, "ftp01.evil:500": false, "ftp01:66036": false, "ftp01": false} {
		if agent.offers(target) != want {
			t.Errorf("%s is offered: %v", target, !want)
		}
	}
}

func BenchmarkDownload(b *testing.B) {
	near, far := newRig(b).connect(b)
	block := make([]byte, 1<<20)
	go func() { _, _ = io.Copy(far, zeros{}) }()
	b.SetBytes(int64(len(block)))
	for b.Loop() {
		_, err := io.ReadFull(near, block)
		testserver.Must(b, err)
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { return len(p), nil }
