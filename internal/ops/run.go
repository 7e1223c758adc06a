package ops

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"trestle/internal/app"
	"trestle/internal/engine"
)

// Unfinished is what a run of Once left for a person, or for later.
type Unfinished struct {
	Retrying, Suspended int
	Failing             int // parts that could not reach what they need
}

// RunOnce drains every open location, and returns what is left.
func (s *Site) RunOnce(ctx context.Context) (Unfinished, error) {
	var left Unfinished
	err := s.run(ctx, true, func(_ *app.App, e *engine.Engine) error {
		err := e.Run()
		left.Failing = e.Failing()
		return err
	})
	if err == nil && ctx.Err() != nil {
		err = errors.New("stopped before everything was drained; the next run goes on from here")
	}
	if err != nil {
		return left, err
	}
	backlogs, err := s.store.Backlogs(ctx)
	for _, backlog := range backlogs {
		left.Retrying, left.Suspended = left.Retrying+backlog.Retrying, left.Suspended+backlog.Suspended
	}
	return left, err
}

// Listeners say where a server listens.
type Listeners struct {
	Listen, Console string
	// Certificate and Key name PEM files. With them both listeners speak TLS.
	Certificate, Key string
}

// Serve runs the application until ctx ends.
func (s *Site) Serve(ctx context.Context, at Listeners) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	return s.run(ctx, false, func(application *app.App, e *engine.Engine) error {
		if err := application.ServeQueues(ctx, e.Routes()); err != nil {
			return err
		}
		locations, err := at.open(ctx, at.Listen)
		if err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
		defer locations.Close()
		console, err := at.open(ctx, at.Console)
		if err != nil {
			return fmt.Errorf("--console: %w", err)
		}
		defer console.Close()
		s.options.Log.Info(fmt.Sprintf("%s is running: http locations on %s, health on %s", application.Name, locations.Addr(), console.Addr()))

		var group errgroup.Group
		for _, part := range []func() error{
			e.Run,
			func() error { return s.serveHTTP(ctx, locations, e.Routes()) },
			func() error { return s.serveHTTP(ctx, console, healthHandler(e)) },
		} {
			group.Go(func() error {
				defer stop()
				return part()
			})
		}
		return group.Wait()
	})
}

func (s *Site) run(ctx context.Context, once bool, run func(*app.App, *engine.Engine) error) error {
	application, err := app.Load(s.dir, s.options)
	if err != nil {
		return err
	}
	defer application.Close()
	if err := s.store.Acquire(ctx); err != nil {
		return err
	}
	e, err := engine.New(ctx, application.Plan, s.store, engine.Options{Once: once, Log: s.options.Log})
	if err != nil {
		return err
	}
	s.engine.Store(e)
	return run(application, e)
}

// Delivered is the number of messages that this process has delivered.
func (s *Site) Delivered() int64 {
	if e := s.engine.Load(); e != nil {
		return e.Delivered()
	}
	return 0
}

func (s *Site) serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(s.options.Log.Handler(), slog.LevelDebug),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	// Requests that were stored still get their answers.
	patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if err := server.Shutdown(patience); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}

func healthHandler(e *engine.Engine) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"running":true,"failing":%d}`+"\n", e.Failing())
	})
	return mux
}

func (at Listeners) open(ctx context.Context, address string) (net.Listener, error) {
	if at.Certificate == "" && at.Key == "" {
		return new(net.ListenConfig).Listen(ctx, "tcp", address)
	}
	pair, err := tls.LoadX509KeyPair(at.Certificate, at.Key)
	if err != nil {
		return nil, err
	}
	return tls.Listen("tcp", address, &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12})
}
