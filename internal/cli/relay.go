package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sync/errgroup"

	"trestle/internal/conn"
	"trestle/internal/relay"
	"trestle/internal/setting"
)

type relayCommand struct {
	Name      string        `arg:"" help:"The relay's name in the server's application."`
	Server    []string      `required:"" env:"TRESTLE_RELAY_SERVER" placeholder:"URL" help:"The https address of the server's listener. Give one for each node of a cluster."`
	Allow     []relay.Offer `required:"" env:"TRESTLE_RELAY_ALLOW" placeholder:"HOST:PORT" help:"An address that the server may reach, spelt as its connection spells it. The port may be a range, as in 50000-50100."`
	TokenFile string        `placeholder:"FILE" help:"A file that holds the relay's token. Without it the token is TRESTLE_RELAY_TOKEN."`
	Trust     string        `placeholder:"FILE" help:"PEM certificates to trust in place of the system's: an authority, or the server's own."`
}

func (c *relayCommand) Run(s *session) error {
	token := os.Getenv("TRESTLE_RELAY_TOKEN")
	if c.TokenFile != "" {
		data, err := os.ReadFile(c.TokenFile)
		if err != nil {
			return err
		}
		token = string(data)
	}
	if token = strings.TrimSpace(token); token == "" {
		return usageError{errors.New("give the relay's token by --token-file or TRESTLE_RELAY_TOKEN; `trestle token --relay` prints it on the server")}
	}
	servers, err := c.servers()
	if err != nil {
		return usageError{err}
	}
	ctx, stop := s.untilSignal()
	defer stop()
	agent := &relay.Agent{Name: c.Name, Token: token, Offers: c.Allow, Log: newLogger(s.err, s.json)}
	group, ctx := errgroup.WithContext(ctx)
	for _, server := range servers {
		group.Go(func() error { return agent.Serve(ctx, server) })
	}
	return group.Wait()
}

func (c *relayCommand) servers() (servers []*conn.Connection, _ error) {
	set, _ := conn.NewSet(".", nil) // it has no entries to be wrong
	for _, address := range c.Server {
		settings := setting.Defaults[conn.Settings]()
		settings.URL, settings.Trust = address, c.Trust
		server, err := set.Add("to the server", *settings)
		if err != nil || server.URL.Scheme != "https" {
			return nil, fmt.Errorf("--server: %q must be a URL that starts with https://", address)
		}
		servers = append(servers, server)
	}
	return servers, nil
}
