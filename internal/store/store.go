// Package store is the message box. All changes go through one fenced write, Commit.
package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the driver
)

//go:embed migrations/*.sql
var migrations embed.FS

// Folder is where an application keeps its store and generated tokens.
const Folder = ".trestle"

// Store is an open message box. It is safe for concurrent use, and for use by several processes.
type Store struct {
	// Identity is random, and differs between stores.
	Identity string

	dir        string
	db         *sql.DB
	statements sync.Map // by their text
	writer     *writer
	lastID     atomic.Int64
	lock       *flock.Flock
}

// Open opens the store in a folder, creating or migrating it as needed.
func Open(ctx context.Context, dir string) (*Store, error) {
	s, err := open(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("opening the store in %s: %w", dir, err)
	}
	return s, nil
}

func open(ctx context.Context, dir string) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	options := url.Values{"_txlock": {"immediate"}, "_pragma": {
		"busy_timeout(30000)", "synchronous(full)", "fullfsync(on)", "journal_size_limit(67108864)", "wal_autocheckpoint(4000)",
	}}
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(filepath.Join(dir, "store.db"))+"?"+options.Encode())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(6)
	db.SetMaxIdleConns(6)
	s := &Store{dir: dir, db: db}
	if err = s.migrate(ctx); err == nil {
		s.writer, err = startWriter(ctx, db)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

func (s *Store) migrate(ctx context.Context) error {
	// Two commands may meet a new store at the same moment.
	lock := flock.New(filepath.Join(s.dir, "migrate.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()

	scripts, _ := fs.Sub(migrations, "migrations")
	provider, err := goose.NewProvider(goose.DialectSQLite3, s.db, scripts)
	if err != nil {
		return err
	}
	if _, err = s.db.ExecContext(ctx, "pragma page_size = 8192; pragma journal_mode = wal"); err != nil {
		return err
	}
	current, newest, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if current > newest {
		return fmt.Errorf("it has format %d, but this version of Trestle knows only up to %d: use a newer one", current, newest)
	}
	if _, err = provider.Up(ctx); err != nil {
		return err
	}
	return s.identify(ctx)
}

func (s *Store) identify(ctx context.Context) error {
	var lastID int64
	const query = `select value, (select coalesce(max(id), 0) from (
		select max(id) as id from batches union all select max(id) from originals union all select max(last) from segments) as ids)
		from meta where name = 'identity'`
	err := s.db.QueryRowContext(ctx, query).Scan(&s.Identity, &lastID)
	if errors.Is(err, sql.ErrNoRows) {
		s.Identity = rand.Text()[:16]
		_, err = s.db.ExecContext(ctx, "insert into meta values ('identity', ?), ('nudge', '')", s.Identity)
	}
	s.lastID.Store(lastID)
	return err
}

// Acquire makes this process the one that runs the application, and fences any earlier one.
func (s *Store) Acquire(ctx context.Context) error {
	s.lock = flock.New(filepath.Join(s.dir, "run.lock"))
	// A command that only asks whether a server runs holds the lock for an instant.
	patience, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
	defer cancel()
	if _, err := s.lock.TryLockContext(patience, 10*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("another `trestle run` is using the store in %s", s.dir)
	} else if err != nil {
		return err
	}
	var epoch int64
	err := s.transact(ctx, func(tx *transaction) (err error) {
		epoch, err = one(ctx, tx, single[int64],
			"insert into leases values ('run', 1) on conflict (name) do update set epoch = leases.epoch + 1 returning epoch")
		return err
	})
	if err != nil {
		return err
	}
	s.writer.epoch.Store(epoch)
	unit := s.NewUnit()
	unit.exec("delete from health")
	// Originals that were never sealed were never acknowledged either.
	unit.exec("update originals set state = 'void' where state = 'open'")
	return s.Commit(ctx, unit)
}

// Running reports whether some process has acquired the store.
func (s *Store) Running() bool {
	probe := flock.New(filepath.Join(s.dir, "run.lock"))
	defer probe.Close()
	free, err := probe.TryRLock()
	return err == nil && !free
}

// Dir is the folder of the store.
func (s *Store) Dir() string { return s.dir }

// idsPerMicrosecond leaves room below the time in an id for a number that tells writers apart.
const idsPerMicrosecond = 1024

// NewID returns an id above all that this store has given. Ids tell the time, but do not commit in order.
func (s *Store) NewID() int64 {
	var writer int64
	if s.lock == nil {
		writer = 1 + int64(os.Getpid())%(idsPerMicrosecond-1)
	}
	for {
		last := s.lastID.Load()
		next := max(time.Now().UnixMicro(), last/idsPerMicrosecond+1)*idsPerMicrosecond + writer
		if s.lastID.CompareAndSwap(last, next) {
			return next
		}
	}
}

func idAt(at time.Time) int64 { return max(at.UnixMicro(), 0) * idsPerMicrosecond }

// Close waits for commits under way, and releases the store.
func (s *Store) Close() error {
	err := errors.Join(s.writer.stop(), s.db.Close())
	if s.lock != nil {
		err = errors.Join(err, s.lock.Close())
	}
	return err
}
