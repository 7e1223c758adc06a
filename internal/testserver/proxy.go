package testserver

import (
	"context"
	"net"
	"strconv"
	"sync/atomic"
	"testing"
)

// Proxy stands before a server on loopback, so that a test can watch, alter and break its traffic.
type Proxy struct {
	Port string
	// Accepted counts the connections made so far.
	Accepted atomic.Int64

	filter atomic.Pointer[Filter]
}

// Filter sees each piece of traffic and returns what to pass on: nothing swallows it. Returning false cuts the connection.
type Filter func(fromClient bool, data []byte) (passOn []byte, keep bool)

// NewProxy forwards to a port of 127.0.0.1.
func NewProxy(t testing.TB, port string) *Proxy {
	t.Helper()
	listener := Listen(t)
	p := &Proxy{Port: strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.Accepted.Add(1)
			go p.connect(t.Context(), client, port)
		}
	}()
	return p
}

// Set changes the filter of all connections. Nil passes everything on.
func (p *Proxy) Set(filter Filter) { p.filter.Store(&filter) }

func (p *Proxy) connect(ctx context.Context, client net.Conn, port string) {
	ctx, cut := context.WithCancel(ctx)
	defer cut()
	context.AfterFunc(ctx, func() { _ = client.Close() })
	server, err := new(net.Dialer).DialContext(ctx, "tcp", "127.0.0.1:"+port)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { p.pump(server, client, false); cut() }()
	p.pump(client, server, true)
}

func (p *Proxy) pump(from, to net.Conn, fromClient bool) {
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		data, keep := buffer[:n], err == nil
		if filter := p.filter.Load(); keep && filter != nil && *filter != nil {
			data, keep = (*filter)(fromClient, data)
		}
		if _, err := to.Write(data); err != nil || !keep {
			return
		}
	}
}
