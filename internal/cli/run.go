package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"trestle/internal/ops"
)

type runCommand struct {
	Once bool `help:"Open no listener, drain every open location, and end: with 3 if anything is suspended or awaits a retry."`
	listenFlags
}

type listenFlags struct {
	Listen  string `default:"127.0.0.1:7420" env:"TRESTLE_LISTEN" placeholder:"ADDRESS" help:"Where http locations and queues are served (${default})."`
	Console string `default:"127.0.0.1:7421" env:"TRESTLE_CONSOLE" placeholder:"ADDRESS" help:"Where /healthz is served (${default})."`
	TLSCert string `name:"tls-cert" and:"tls" env:"TRESTLE_TLS_CERT" placeholder:"FILE" help:"A PEM certificate, with which both listeners speak TLS."`
	TLSKey  string `name:"tls-key" and:"tls" env:"TRESTLE_TLS_KEY" placeholder:"FILE" help:"Its private key."`
}

func (f listenFlags) listeners() ops.Listeners {
	return ops.Listeners{Listen: f.Listen, Console: f.Console, Certificate: f.TLSCert, Key: f.TLSKey}
}

// untilSignal returns a context that the first interrupt ends. A second ends the process.
func (s *session) untilSignal() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(s.ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

func (c *runCommand) Run(s *session) error {
	ctx, stop := s.untilSignal()
	defer stop()
	return s.onSite(func(site *ops.Site) error {
		if !c.Once {
			return site.Serve(ctx, c.listeners())
		}
		stop := s.showProgress("delivered", site.Delivered)
		left, err := site.RunOnce(ctx)
		stop()
		if err != nil || left == (ops.Unfinished{}) {
			return err
		}
		s.say("%d suspended, %d awaiting a retry, %s failing. See `trestle status` and `trestle messages --state suspended`.",
			left.Suspended, left.Retrying, counted(left.Failing, "part"))
		return errNeedsPerson
	})
}
