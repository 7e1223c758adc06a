// Package ops holds every operation on an application once, for the command line and whatever else people touch.
// They work on the store, so it makes no difference whether the server runs.
package ops

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"

	"trestle/internal/app"
	"trestle/internal/engine"
	"trestle/internal/store"
)

// Site is an application's folder with its store open.
type Site struct {
	dir     string
	options app.Options
	store   *store.Store
	engine  atomic.Pointer[engine.Engine] // while this process runs the application
}

// Open opens the store of the application in a folder.
func Open(ctx context.Context, dir string, options app.Options) (*Site, error) {
	if _, err := os.Stat(filepath.Join(dir, app.File)); err != nil {
		return nil, fmt.Errorf("there is no %s here: start an application with `trestle init`, or name its folder with -C", app.File)
	}
	box, err := store.Open(ctx, filepath.Join(dir, store.Folder))
	if err != nil {
		return nil, err
	}
	return &Site{dir: dir, options: options, store: box}, nil
}

// Close closes the store.
func (s *Site) Close() error { return s.store.Close() }

// inspect loads an application that is only to be looked at.
func inspect(dir string, options app.Options) (*app.App, error) {
	options.WithoutSecrets = true
	return app.Load(dir, options)
}
