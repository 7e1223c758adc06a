// Package ftpd is a small FTP server for the demo. It serves one folder to one account, in passive mode, on loopback only.
package ftpd

import (
	"context"
	"errors"
	"net"
	"net/url"
	"os"
	"sync"
)

// Server is a running FTP server.
type Server struct {
	root           *os.Root
	user, password string
	listener       net.Listener
	stop           context.CancelFunc
	running        sync.WaitGroup
}

// Start serves a folder on a free port of 127.0.0.1.
func Start(ctx context.Context, folder, user, password string) (*Server, error) {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	listener, err := listen(ctx)
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	s := &Server{root: root, user: user, password: password, listener: listener}
	ctx, s.stop = context.WithCancel(ctx)
	s.running.Go(func() {
		for {
			control, err := listener.Accept()
			if err != nil {
				return
			}
			s.running.Go(func() { serve(ctx, s, control) })
		}
	})
	return s, nil
}

func listen(ctx context.Context) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
}

// URL leads to the folder, and holds the account's password.
func (s *Server) URL() string {
	return (&url.URL{Scheme: "ftp", User: url.UserPassword(s.user, s.password), Host: s.listener.Addr().String()}).String()
}

// Close ends all sessions and waits for them.
func (s *Server) Close() error {
	s.stop()
	err := s.listener.Close()
	s.running.Wait()
	return errors.Join(err, s.root.Close())
}
