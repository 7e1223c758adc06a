package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/hashicorp/yamux"

	"trestle/internal/conn"
)

// Offer is a host with a range of ports that an agent will connect to.
type Offer struct {
	host        string
	first, last uint64
}

// UnmarshalText reads host:port or host:first-last.
func (o *Offer) UnmarshalText(text []byte) error {
	host, ports, err := net.SplitHostPort(string(text))
	first, last, isRange := strings.Cut(ports, "-")
	if !isRange {
		last = first
	}
	var badFirst, badLast error
	o.host = host
	o.first, badFirst = strconv.ParseUint(first, 10, 16)
	o.last, badLast = strconv.ParseUint(last, 10, 16)
	if errors.Join(err, badFirst, badLast) != nil || host == "" || o.first == 0 || o.first > o.last {
		return fmt.Errorf("%q is not an address such as db01:1433, or ftp01:50000-50100", text)
	}
	return nil
}

// Agent is the end of a relay inside the private network.
type Agent struct {
	Name, Token string
	Offers      []Offer
	Log         *slog.Logger
}

// offers compares names as written, and resolves none, so that the server cannot reach an offered host's neighbours.
func (a *Agent) offers(target string) bool {
	host, text, _ := net.SplitHostPort(target)
	port, err := strconv.ParseUint(text, 10, 16)
	for _, offer := range a.Offers {
		if err == nil && strings.EqualFold(host, offer.host) && offer.first <= port && port <= offer.last {
			return true
		}
	}
	return false
}

// Serve stays connected to a server until ctx ends. It fails only if the server's settings are unusable.
func (a *Agent) Serve(ctx context.Context, server *conn.Connection) error {
	const shortestPause, longestPause = 200 * time.Millisecond, 15 * time.Second
	transport, err := server.Transport(server.URL.Hostname())
	if err != nil {
		return err
	}
	client := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	for pause := shortestPause; ; pause = min(2*pause, longestPause) {
		began := time.Now()
		err := a.attend(ctx, client, server)
		if ctx.Err() != nil {
			return nil
		}
		if a.Log.Warn(fmt.Sprintf("%s: %v; will dial again", server.Address(), err)); time.Since(began) > longestPause {
			pause = shortestPause
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2)):
		case <-ctx.Done():
			return nil
		}
	}
}

func (a *Agent) attend(ctx context.Context, client *http.Client, server *conn.Connection) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	//nolint:bodyclose // the library closes it
	socket, response, err := websocket.Dial(ctx, server.URL.JoinPath(Path(a.Name)).String(), &websocket.DialOptions{
		HTTPClient: client, Subprotocols: []string{protocol}, HTTPHeader: http.Header{"Authorization": {"Bearer " + a.Token}},
	})
	switch {
	case err != nil && response != nil && response.StatusCode == http.StatusUnauthorized:
		return errors.New("the token was refused")
	case err != nil && response != nil && response.StatusCode == http.StatusNotFound:
		return fmt.Errorf("the server has no relay named %q", a.Name)
	case err != nil:
		return err
	}
	defer func() { _ = socket.CloseNow() }()
	session, err := yamux.Server(websocket.NetConn(ctx, socket, websocket.MessageBinary), multiplexing())
	if err != nil {
		return err
	}
	a.Log.Info("connected to " + server.Address() + " as " + a.Name)
	for {
		stream, err := session.AcceptStream()
		if err != nil {
			return fmt.Errorf("the connection was lost: %w", err)
		}
		go a.connect(ctx, &channel{Stream: stream})
	}
}

func (a *Agent) connect(ctx context.Context, c *channel) {
	defer c.Stream.Close()
	_ = c.SetReadDeadline(time.Now().Add(patience))
	target, err := c.readLine()
	if err != nil {
		return
	}
	_ = c.SetReadDeadline(time.Time{})
	var socket net.Conn
	if err = fmt.Errorf("the agent does not offer %q", target); a.offers(target) {
		socket, err = (&net.Dialer{Timeout: patience}).DialContext(ctx, "tcp", target)
	}
	if err != nil {
		a.Log.Warn(err.Error())
		fmt.Fprintln(c, strings.ReplaceAll(err.Error(), "\n", " "))
		return
	}
	defer socket.Close()
	if _, err := fmt.Fprintln(c); err == nil {
		carry(ctx, c, socket.(*net.TCPConn))
	}
}

// carry copies both ways. An end is passed on as an end, and a failure as a failure.
func carry(ctx context.Context, c *channel, socket *net.TCPConn) {
	reset := func() {
		_ = socket.SetLinger(0)
		_ = socket.Close()
	}
	defer context.AfterFunc(ctx, reset)()
	go func() {
		if _, err := io.Copy(c, socket); err != nil || c.CloseWrite() != nil {
			_ = c.Stream.Close()
		}
	}()
	if _, err := io.Copy(socket, c); err != nil || socket.CloseWrite() != nil {
		reset()
		return
	}
	_, _ = io.Copy(io.Discard, c.Stream) // until the server has also read all that it wants
}
