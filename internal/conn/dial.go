package conn

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"sync"
	"time"

	"trestle/internal/fault"
)

// Dial opens a network connection. Every protocol dials through it. Its errors are marked fault.Unreachable.
func (c *Connection) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	if via := c.Settings.Via; via != "" {
		ctx, cancel := context.WithTimeout(ctx, c.Settings.Timeout)
		defer cancel()
		socket, err := c.set.Relay(ctx, via, address)
		if err != nil {
			return nil, fault.Unreachable.Wrap(fmt.Errorf("relay %s: %w", via, err))
		}
		return socket, nil
	}
	dialer := net.Dialer{Timeout: c.Settings.Timeout}
	socket, err := dialer.DialContext(ctx, network, address)
	return socket, fault.Unreachable.Wrap(err)
}

// HostPort is the URL's host and port, with a default for the port.
func (c *Connection) HostPort(port string) string {
	if c.URL.Port() != "" {
		return c.URL.Host
	}
	return net.JoinHostPort(c.URL.Hostname(), port)
}

// Watch makes reads and writes on a socket fail once nothing has moved for the connection's timeout.
func (c *Connection) Watch(socket net.Conn) net.Conn { return &watched{socket, c.Settings.Timeout} }

type watched struct {
	net.Conn
	timeout time.Duration
}

func (w *watched) Read(p []byte) (int, error) {
	_ = w.SetDeadline(time.Now().Add(w.timeout)) // on a closed socket the read says so
	return w.Conn.Read(p)
}

func (w *watched) Write(p []byte) (written int, err error) {
	const stride = 64 << 10 // so that a large write on a slow line counts as progress
	for written < len(p) && err == nil {
		_ = w.SetDeadline(time.Now().Add(w.timeout))
		var n int
		n, err = w.Conn.Write(p[written:min(written+stride, len(p))])
		written += n
	}
	return written, err
}

// CloseWrite ends the sending half, if the socket has halves.
func (w *watched) CloseWrite() error {
	if closer, ok := w.Conn.(interface{ CloseWrite() error }); ok {
		return closer.CloseWrite()
	}
	return nil
}

// Server identifies the server and the account, whatever the path. It is a key for Shared, and holds secrets.
func (c *Connection) Server() any {
	settings := c.Settings
	settings.URL = (&url.URL{Scheme: c.URL.Scheme, User: c.URL.User, Host: c.URL.Host, RawQuery: c.URL.RawQuery}).String()
	return settings
}

// refusalPause is how long a refused login is not repeated, so that the account is not locked.
const refusalPause = 10 * time.Minute

type gate struct {
	mu      sync.Mutex
	refusal error
	until   time.Time
}

func (*gate) Close() error { return nil }

// SignIn runs the logins of one account one at a time. Once one fails with fault.Refused,
// all get that error for ten minutes without the server being asked.
func (c *Connection) SignIn(login func() error) error {
	g, _ := Shared(c, c.Server(), func() (*gate, error) { return new(gate), nil })
	asked := time.Now()
	g.mu.Lock()
	defer g.mu.Unlock()
	if asked.Before(g.until) {
		return g.refusal
	}
	err := login()
	switch fault.Of(err) {
	case fault.Refused:
		g.refusal, g.until = err, time.Now().Add(refusalPause)
	case fault.Unreachable: // those who queued meanwhile need not each wait out the same silence
		g.refusal, g.until = err, time.Now()
	}
	return err
}
