package files

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/fsnotify/fsnotify"

	"trestle/internal/adapter/files/vfs"
	"trestle/internal/conn"
)

// watch is one location's subscription to its folder. Failing to watch is no fault: it only means polling more often.
type watch struct {
	wanted  atomic.Bool
	trusted bool // every change is expected to be announced
	folder  string
	by      *notifier
}

// renew is called at every poll, since a folder that was removed and made again is no longer watched.
func (w *watch) renew(c *conn.Connection, folder string, changed chan struct{}) {
	if !w.wanted.Load() {
		return
	}
	by, err := conn.Shared(c, nil, newNotifier)
	if err != nil {
		return
	}
	if by != w.by {
		w.by, w.folder = by, folder
		by.subscribe(folder, changed)
	}
	w.trusted = by.watcher.Add(folder) == nil && (w.trusted || vfs.OnDisk(folder))
}

func (w *watch) stop(changed chan struct{}) {
	if w.by != nil {
		w.by.unsubscribe(w.folder, changed)
	}
	w.by, w.trusted = nil, false
}

// notifier passes the system's announcements to all the locations of an application.
type notifier struct {
	watcher *fsnotify.Watcher
	mu      sync.Mutex
	folders map[string][]chan struct{}
}

func newNotifier() (*notifier, error) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	n := &notifier{watcher: watcher, folders: map[string][]chan struct{}{}}
	go n.run()
	return n, nil
}

func (n *notifier) Close() error { return n.watcher.Close() }

func (n *notifier) subscribe(folder string, changed chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.folders[folder] = append(n.folders[folder], changed)
}

func (n *notifier) unsubscribe(folder string, changed chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.folders[folder] = slices.DeleteFunc(n.folders[folder], func(c chan struct{}) bool { return c == changed })
	if len(n.folders[folder]) == 0 {
		delete(n.folders, folder)
		_ = n.watcher.Remove(folder) // it may never have been watched
	}
}

func (n *notifier) run() {
	for {
		select {
		case event, open := <-n.watcher.Events:
			if !open {
				return
			}
			n.mu.Lock()
			if event.Has(fsnotify.Create) && !strings.HasSuffix(event.Name, claimEnding) {
				wake(n.folders[filepath.Dir(event.Name)])
			}
			if event.Has(fsnotify.Remove | fsnotify.Rename) { // perhaps of a watched folder
				wake(n.folders[event.Name])
			}
			n.mu.Unlock()
		case err := <-n.watcher.Errors:
			if !errors.Is(err, fsnotify.ErrEventOverflow) {
				continue
			}
			n.mu.Lock()
			for _, all := range n.folders {
				wake(all)
			}
			n.mu.Unlock()
		}
	}
}

func wake(all []chan struct{}) {
	for _, changed := range all {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}
