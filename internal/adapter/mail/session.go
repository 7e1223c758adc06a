// Package mail is the mail location, over IMAP or POP3, and the mail destination, over SMTP.
package mail

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"

	"trestle/internal/adapter/bearer"
	"trestle/internal/conn"
	"trestle/internal/fault"
)

var defaultPorts = map[string]string{"smtp": "587", "smtps": "465", "imap": "143", "imaps": "993", "pop3": "110", "pop3s": "995"}

// line is a socket to a mail server. It ends with the context that it was dialled under.
type line struct {
	net.Conn
	// upgrade is set while the protocol has yet to start TLS.
	upgrade *tls.Config
	hangUp  func()
}

type slots chan struct{}

func (slots) Close() error { return nil }

func dial(ctx context.Context, c *conn.Connection) (*line, error) {
	config, err := c.TLS()
	if err != nil {
		return nil, fault.Unreachable.Wrap(err)
	}
	free, _ := conn.Shared(c, c.Server(), func() (slots, error) { return make(slots, c.Settings.Limit), nil })
	select {
	case free <- struct{}{}:
	case <-ctx.Done():
		return nil, fault.Unreachable.Wrap(ctx.Err())
	}
	socket, err := c.Dial(ctx, "tcp", c.HostPort(defaultPorts[c.URL.Scheme]))
	if err != nil {
		<-free
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	l := &line{Conn: c.Watch(socket), hangUp: sync.OnceFunc(func() { stop(); _ = socket.Close(); <-free })}
	if strings.HasSuffix(c.URL.Scheme, "s") {
		l.Conn = tls.Client(l.Conn, config)
	} else if !c.Settings.Cleartext {
		l.upgrade = config
	}
	return l, nil
}

func noTLS(err error) error {
	return fault.Unreachable.Wrap(fmt.Errorf("starting TLS: %w (`cleartext: true` does without it)", err))
}

// xoauth2 is the SASL mechanism that Microsoft 365 and Gmail take tokens by. It is a sasl.Client.
type xoauth2 struct {
	account string
	token   bearer.Token
}

// tokenFor returns nil for a connection that signs in by password.
func tokenFor(ctx context.Context, c *conn.Connection) (*xoauth2, error) {
	if !bearer.Used(c) {
		return nil, nil
	}
	token, err := bearer.Get(ctx, c, "https://outlook.office365.com/.default")
	return &xoauth2{c.Settings.Account, token}, err
}

func (x *xoauth2) Start() (mechanism string, response []byte, err error) {
	return "XOAUTH2", []byte("user=" + x.account + "\x01auth=Bearer " + x.token.Text + "\x01\x01"), nil
}

// Next answers a server's description of a failure, after which the server states the failure itself.
func (*xoauth2) Next([]byte) ([]byte, error) { return []byte{}, nil }

// refusal marks a login that the server turned down.
func refusal(x *xoauth2, err error) error {
	if err = fmt.Errorf("the login was refused: %w", err); x != nil {
		return x.token.Rejected(err)
	}
	return fault.Refused.Wrap(err)
}

func connection(set *conn.Set, name string, schemes ...string) (*conn.Connection, error) {
	c, err := set.Get(name, schemes...)
	if err == nil && c.URL != nil && bearer.Used(c) && c.Settings.Account == "" {
		err = errors.New("signing in with a token needs the mailbox's address as `account` on the connection")
	}
	return c, err
}
