package app

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"

	"trestle/internal/adapter/httpin"
	"trestle/internal/relay"
	"trestle/internal/setting"
)

// relayed is a relay with the server's end of it.
type relayed struct {
	relay.Settings
	relay.Hub
}

func (b *builder) relays(document *Document) {
	a := b.app
	a.relays, a.log = map[string]*relayed{}, b.Log
	for _, entry := range document.Relays {
		b.checkName(entry.Node)
		b.addPart("relay", entry.Name, true)
		b.hideSecrets(entry.Value)
		if token := entry.Value.Token; token != nil && *token == "" {
			b.blame(entry.Node, setting.Wrong("token", errors.New("it is empty")))
		}
		a.relays[entry.Name] = &relayed{Settings: entry.Value}
	}
	for _, entry := range document.Connections {
		if via := entry.Value.Via; via != "" {
			_, err := a.relay(via)
			b.blame(entry.Node, setting.Wrong("via", err))
		}
	}
	a.connections.Relay = func(ctx context.Context, name, address string) (net.Conn, error) {
		r, err := a.relay(name)
		if err != nil {
			return nil, err
		}
		return r.Dial(ctx, address)
	}
}

func (a *App) relay(name string) (*relayed, error) {
	if r := a.relays[name]; r != nil {
		return r, nil
	}
	return nil, fmt.Errorf("no entry under `relays` is named %q%s", name, setting.Suggest(name, slices.Sorted(maps.Keys(a.relays))))
}

// RelayToken returns the generated token of a relay.
func (a *App) RelayToken(name string) (string, error) {
	r, err := a.relay(name)
	if err != nil {
		return "", err
	} else if r.Token != nil {
		return "", fmt.Errorf("the token of %s is given in the application, not generated", name)
	}
	return Token(a.Dir, name+"+relay")
}

// serveRelays lets agents connect until the application is closed.
func (a *App) serveRelays(mux *http.ServeMux) (err error) {
	for name, r := range a.relays {
		var token string
		if r.Token != nil {
			token = *r.Token
		} else if token, err = a.RelayToken(name); err != nil {
			return err
		}
		mux.Handle("GET "+relay.Path(url.PathEscape(name)), httpin.RequireToken(r.Handler(a.log.With("relay", name)), token))
	}
	return nil
}
