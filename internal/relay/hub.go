package relay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/hashicorp/yamux"
)

// Settings declares a relay.
type Settings struct {
	Token *string `key:"token" secret:"true" help:"The token with which its agent signs in. Without one Trestle generates it, and token --relay prints it."`
}

// Hub is the server's end of one relay. Its zero value is ready.
type Hub struct {
	mu      sync.Mutex
	serving bool
	agents  []*yamux.Session // the newest last
	arrived chan struct{}    // made by whoever waits
}

// Path is where on the listener the agent of a relay connects.
func Path(name string) string { return "/relays/" + name }

// Handler accepts agents, whose token the caller has checked.
func (h *Hub) Handler(log *slog.Logger) http.Handler {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.serving = true
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{protocol}})
		if err != nil { // Accept has answered
			return
		}
		defer func() { _ = socket.CloseNow() }()
		agent, err := yamux.Client(websocket.NetConn(r.Context(), socket, websocket.MessageBinary), multiplexing())
		if err != nil || socket.Subprotocol() != protocol || !h.add(agent) {
			return
		}
		log.Info("an agent has connected from " + r.RemoteAddr)
		<-agent.CloseChan()
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.agents = slices.DeleteFunc(h.agents, (*yamux.Session).IsClosed); h.serving {
			log.Warn("the agent at " + r.RemoteAddr + " has gone")
		}
	})
}

func (h *Hub) add(agent *yamux.Session) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.agents = append(h.agents, agent); h.arrived != nil {
		close(h.arrived)
		h.arrived = nil
	}
	return h.serving
}

// Close drops the agents, which dial again by themselves.
func (h *Hub) Close() {
	h.mu.Lock()
	agents := h.agents
	h.agents, h.serving = nil, false
	h.mu.Unlock()
	for _, agent := range agents {
		_ = agent.Close()
	}
}

// agent returns the newest agent, since an older one may be the same whose line has died unnoticed. It waits for one until ctx ends.
func (h *Hub) agent(ctx context.Context) (*yamux.Session, error) {
	for {
		h.mu.Lock()
		h.agents = slices.DeleteFunc(h.agents, (*yamux.Session).IsClosed)
		if h.arrived == nil {
			h.arrived = make(chan struct{})
		}
		agents, serving, arrived := slices.Clone(h.agents), h.serving, h.arrived
		h.mu.Unlock()
		if len(agents) > 0 {
			return agents[len(agents)-1], nil
		} else if !serving {
			return nil, errors.New("its agent can connect only while `trestle run` serves")
		}
		select {
		case <-arrived:
		case <-ctx.Done():
			return nil, errors.New("no agent is connected")
		}
	}
}

// Dial has the agent connect to a host and port.
func (h *Hub) Dial(ctx context.Context, target string) (net.Conn, error) {
	agent, err := h.agent(ctx)
	if err != nil {
		return nil, err
	}
	stream, err := agent.OpenStream()
	if err != nil {
		return nil, err
	}
	c := &channel{Stream: stream, remote: address(target)}
	keep := context.AfterFunc(ctx, func() { _ = c.SetDeadline(time.Now()) })
	var refusal string
	if _, err = fmt.Fprintln(c, strings.ReplaceAll(target, "\n", " ")); err == nil {
		refusal, err = c.readLine()
	}
	if !keep() {
		err = fmt.Errorf("connecting to %s: %w", target, context.Cause(ctx))
	} else if refusal != "" {
		err = errors.New(refusal)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}
