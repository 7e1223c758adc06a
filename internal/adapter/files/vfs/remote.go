package vfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"sync"
	"time"

	"trestle/internal/conn"
	"trestle/internal/fault"
)

// session is one login to a file server. It does one thing at a time; only drop may be called meanwhile.
// After an error marked fault.Unreachable it is dropped.
type session interface {
	list(folder string) ([]Entry, error)
	stat(name string) (Entry, error)
	// open's reader confirms the transfer when it is closed.
	open(name string, offset int64) (io.ReadCloser, error)
	// write and rename need not refuse a clash or make folders. Once write has read any content, its errors are fault.Unreachable.
	write(name string, content io.Reader, how Mode) error
	makeFolder(name string) error
	remove(name string) error
	rename(from, to string, how Mode) error
	alive() bool
	drop()
}

// errAgain marks a failure that changed nothing and that a fresh session may not meet.
var errAgain = errors.New("no data connection")

// remote is a folder on a file server.
type remote struct {
	c     *conn.Connection
	root  string
	login func(context.Context, *pool) (session, error)
}

// pool is the sessions of one account on one server, which all ports share.
type pool struct {
	places  chan struct{}
	readers chan struct{} // one fewer, so that downloads held up by the engine cannot starve the uploads that it waits for

	mu   sync.Mutex
	idle []idleSession
	// plain records that extended passive mode did not get through.
	plain bool
}

type idleSession struct {
	session
	since  time.Time
	expiry *time.Timer
}

func (p *pool) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.idle {
		s.expiry.Stop()
		s.drop()
	}
	p.idle = nil
	return nil
}

// keep holds a session for a minute, so that a quiet flow does not occupy a partner's server.
func (p *pool) keep(s session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, idleSession{s, time.Now(), time.AfterFunc(time.Minute, s.drop)})
}

func (p *pool) takeIdle() (idleSession, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return idleSession{}, false
	}
	last := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	last.expiry.Stop()
	return last, true
}

func (r *remote) pool() *pool {
	p, _ := conn.Shared(r.c, r.c.Server(), func() (*pool, error) {
		limit := r.c.Settings.Limit
		return &pool{places: make(chan struct{}, limit), readers: make(chan struct{}, max(1, limit-1))}, nil
	})
	return p
}

func enter(ctx context.Context, places chan struct{}) error {
	select {
	case places <- struct{}{}:
		return nil
	case <-ctx.Done():
		return fault.Unreachable.Wrap(ctx.Err())
	}
}

// borrow returns a session, and a function that takes it back along with how its work ended.
func (r *remote) borrow(ctx context.Context) (session, func(error), error) {
	p := r.pool()
	if err := enter(ctx, p.places); err != nil {
		return nil, nil, err
	}
	s, err := r.session(ctx, p)
	if err != nil {
		<-p.places
		return nil, nil, err
	}
	stop := context.AfterFunc(ctx, s.drop)
	return s, func(err error) {
		if stop() && fault.Of(err) != fault.Unreachable {
			p.keep(s)
		} else {
			s.drop()
			_ = p.Close() // the idle ones have most likely gone the same way
		}
		<-p.places
	}, nil
}

func (r *remote) session(ctx context.Context, p *pool) (s session, err error) {
	if idle, ok := p.takeIdle(); ok {
		if time.Since(idle.since) < time.Second || idle.alive() {
			return idle.session, nil
		}
		idle.drop()
		_ = p.Close()
	}
	err = r.c.SignIn(func() (err error) {
		s, err = r.login(ctx, p)
		return err
	})
	return s, err
}

// start runs work on a session, which the caller must give back unless there is an error.
func (r *remote) start(ctx context.Context, work func(session) error) (func(error), error) {
	for tries := 0; ; tries++ {
		s, giveBack, err := r.borrow(ctx)
		if err != nil {
			return nil, err
		}
		if err = work(s); err == nil {
			return giveBack, nil
		}
		giveBack(err)
		if tries > 0 || !errors.Is(err, errAgain) {
			return nil, err
		}
	}
}

func (r *remote) do(ctx context.Context, verb, name string, work func(s session, name string) error) error {
	giveBack, err := r.start(ctx, func(s session) error { return work(s, path.Join(r.root, name)) })
	if err != nil {
		return r.explain(verb, name, err)
	}
	giveBack(nil)
	return nil
}

func (r *remote) explain(verb, name string, err error) error {
	if errors.Is(err, io.EOF) { // which no reader may take for the end of a file
		err = fault.Unreachable.Wrap(errors.New("the server closed the connection"))
	}
	return fmt.Errorf("%s %s on %s: %w", verb, name, r.c.Address(), err)
}

func (r *remote) List(ctx context.Context, folder string) (entries []Entry, err error) {
	err = r.do(ctx, "list", folder, func(s session, name string) (err error) {
		entries, err = s.list(name)
		return err
	})
	return entries, err
}

func (r *remote) Stat(ctx context.Context, name string) (entry Entry, err error) {
	err = r.do(ctx, "look for", name, func(s session, name string) (err error) {
		entry, err = s.stat(name)
		return err
	})
	return entry, err
}

func (r *remote) Write(ctx context.Context, name string, content io.Reader, how Put) error {
	return r.do(ctx, "write", name, func(s session, name string) error {
		return placing(s, name, how.Mode, func() error { return s.write(name, content, how.Mode) })
	})
}

func (r *remote) Remove(ctx context.Context, name string) error {
	return r.do(ctx, "remove", name, session.remove)
}

func (r *remote) Rename(ctx context.Context, from, to string, how Mode) error {
	return r.do(ctx, "rename a file to", to, func(s session, to string) error {
		from := path.Join(r.root, from)
		if path.Dir(from) == path.Dir(to) && how == Overwrite {
			return replace(s, from, to)
		}
		return placing(s, to, how, func() error { return s.rename(from, to, how) })
	})
}

// replace also serves servers that rename nothing onto an existing file. The old one is kept until the new is in place.
func replace(s session, from, to string) error {
	refusal, aside := s.rename(from, to, Overwrite), from+".old"
	if refusal == nil || fault.Of(refusal) != fault.Passing || errors.Is(refusal, fs.ErrNotExist) || s.rename(to, aside, Create) != nil {
		return refusal
	}
	if err := s.rename(from, to, Create); err != nil {
		return errors.Join(err, s.rename(aside, to, Create))
	}
	_ = s.remove(aside) // the new file is in place either way
	return nil
}

func (r *remote) Open(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	readers := r.pool().readers
	if err := enter(ctx, readers); err != nil {
		return nil, err
	}
	var file io.ReadCloser
	giveBack, err := r.start(ctx, func(s session) (err error) {
		file, err = s.open(path.Join(r.root, name), offset)
		return err
	})
	if err != nil {
		<-readers
		return nil, r.explain("read", name, err)
	}
	return &download{file: file, finish: func(err error) error {
		if errors.Is(err, io.EOF) {
			err = file.Close()
		} else {
			err = fault.Unreachable.Wrap(err)
		}
		giveBack(err)
		<-readers
		if err != nil {
			return r.explain("read", name, err)
		}
		return io.EOF
	}}, nil
}

// download gives its session back as soon as the transfer ends.
type download struct {
	file   io.Reader
	finish func(error) error
	err    error
}

func (d *download) Read(p []byte) (n int, err error) {
	if d.err == nil {
		if n, err = d.file.Read(p); err != nil {
			d.err = d.finish(err)
		}
	}
	return n, d.err
}

func (d *download) Close() error {
	if d.err == nil {
		d.err = d.finish(io.ErrClosedPipe)
	}
	return nil
}

// placing puts a file at a name. It looks for a clash first, since servers differ on that, and makes the folder if that turns out to be missing.
func placing(s session, name string, how Mode, try func() error) error {
	if how == Create {
		if _, err := s.stat(name); !errors.Is(err, fs.ErrNotExist) {
			return cmp.Or(err, fs.ErrExist)
		}
	}
	err := try()
	if err == nil || fault.Of(err) == fault.Unreachable {
		return err
	}
	makeFolders(path.Dir(name), s.makeFolder)
	return try()
}

func makeFolders(folder string, makeFolder func(string) error) {
	for end := 1; end <= len(folder) && folder != "." && folder != "/"; end++ {
		if end == len(folder) || folder[end] == '/' {
			_ = makeFolder(folder[:end]) // most exist already
		}
	}
}
