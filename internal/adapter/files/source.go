// Package files takes files in and writes them out, with one logic for local folders, file servers and object stores.
package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path"
	"path/filepath"
	"strings"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/adapter/files/vfs"
	"trestle/internal/conn"
	"trestle/internal/setting"
)

// Source declares a `files` location.
type Source struct {
	Folder     string         `key:"files" required:"true" help:"Takes the files in a folder: a local one, or one under the connection's path. A missing local folder is made."`
	Connection string         `key:"connection" help:"The connection that holds the folder."`
	Mask       []string       `key:"mask" default:"*" help:"Which names to take. * and ? are wildcards; a mask matches the whole name, in any letter case. Hidden files and unfinished downloads (.part, .filepart, .crdownload, .tmp) match only a mask that spells that out."`
	Exclude    []string       `key:"exclude" help:"Masks of names to pass over."`
	Subfolders bool           `key:"subfolders" help:"Take files from subfolders too."`
	Settle     *time.Duration `key:"settle" help:"How long a file must stay unchanged before it is taken: 1s. On FTP and SFTP without a marker it is 10s, or a minute for a file that was seen to grow."`
	Marker     string         `key:"marker" help:"An ending such as .done. a.csv then waits for a.csv.done or a.done, which is removed with it."`
	Empty      string         `key:"empty" default:"take" oneof:"take leave" help:"Whether an empty file is taken and tracked like any other, or left until it has content."`
	After      string         `key:"after" default:"delete" oneof:"delete move leave" help:"What becomes of a file once it is stored. One that is left is taken again only when it changes."`
	Archive    string         `key:"archive" help:"The folder that files are moved to. Giving it implies after: move."`
	Claim      bool           `key:"claim" default:"true" help:"Rename a file before reading it, where that is allowed, so that no other poller takes it."`
	Every      *time.Duration `key:"every" help:"The time between looks: 1s for local folders and 10s for servers. A folder that announces new files is looked at every 10s, or every minute while it has none."`
	Notify     bool           `key:"notify" default:"true" help:"Look as soon as the system announces a new file in a local folder."`
}

// Build implements adapter.SourceSettings.
func (s *Source) Build(env *adapter.Env) (adapter.Source, error) {
	c, err := Connection(env.Connections, s.Connection)
	if err != nil {
		return nil, setting.Wrong("connection", err)
	}
	p := &poller{settings: *s, c: c, log: env.Log, folder: cleanName(s.Folder), changed: make(chan struct{}, 1)}
	if p.masks, err = compileMasks(s.Mask); err != nil {
		return nil, setting.Wrong("mask", err)
	}
	if p.excluded, err = compileMasks(s.Exclude); err != nil {
		return nil, setting.Wrong("exclude", err)
	}
	switch {
	case strings.ContainsAny(s.Folder, "*?"):
		return nil, setting.Wrong("files", errors.New("give the folder here, and the wildcards under mask"))
	case s.Every != nil && *s.Every == 0:
		return nil, setting.Wrong("every", errors.New("must be above zero"))
	case s.Archive == "" && s.After == "move":
		return nil, setting.Wrong("after", errors.New("move needs a folder under archive"))
	case s.Archive != "" && s.After == "leave":
		return nil, setting.Wrong("archive", errors.New("files that are left are not archived"))
	case s.Archive != "" && cleanName(s.Archive) == p.folder:
		return nil, setting.Wrong("archive", errors.New("must differ from the folder that files are taken from"))
	case p.wouldTake(filepath.Join(c.Dir, "trestle.yaml")):
		return nil, setting.Wrong("files", errors.New("this would take the application's own files; use another folder, or a mask"))
	case s.Archive != "":
		p.archive = cleanName(s.Archive)
	}
	return p, nil
}

func (p *poller) wouldTake(file string) bool {
	file, _ = filepath.Abs(file)
	within, err := filepath.Rel(p.Folder(), filepath.Dir(file))
	return err == nil && (within == "." || p.settings.Subfolders && filepath.IsLocal(within)) && p.unwanted(vfs.Entry{Name: filepath.Base(file)}) == ""
}

// Connection returns a connection that holds files, or the application's folder for an empty name. vfs.Open opens it.
func Connection(connections *conn.Set, name string) (*conn.Connection, error) {
	if name == "" {
		return connections.Local(), nil
	}
	return connections.Get(name, vfs.Schemes...)
}

func cleanName(name string) string { return path.Clean(filepath.ToSlash(name)) }

// address says where a name under a connection is.
func address(c *conn.Connection, name string) string {
	switch {
	case c.Name == "":
		return name
	case name == ".":
		return c.Address()
	}
	return strings.TrimSuffix(c.Address(), "/") + "/" + strings.TrimPrefix(name, "/")
}

// poller is a `files` location at work.
type poller struct {
	settings        Source
	c               *conn.Connection
	log             *slog.Logger
	folder, archive string
	masks, excluded masks
	changed         chan struct{}
	watch           watch

	fs       vfs.FS
	local    *vfs.Local        // fs, if it is local
	receipts map[string]string // as stored; nil when they must be read again
	seen     map[string]sighting
	warned   bool
}

// sighting is how a file has looked, and since when by our own clock.
type sighting struct {
	version string
	since   time.Time
	stored  bool // its content was compared with its receipt
	waiting bool // it has yet to settle
	grew    bool // it changed while it waited
}

var _ interface {
	adapter.Poller
	adapter.Waker
	adapter.Checker
} = (*poller)(nil)

func (p *poller) Address() string {
	return address(p.c, path.Join(p.folder, strings.Join(p.settings.Mask, ",")))
}

// Place implements adapter.Placed: a change of mask must not make files that were left in place look new.
func (p *poller) Place() string { return address(p.c, p.folder) }

// Folder implements adapter.Local.
func (p *poller) Folder() string { return localFolder(p.c, p.folder) }

func localFolder(c *conn.Connection, folder string) string {
	files, _ := vfs.Open(c) // one that cannot be opened is not local
	if local, ok := files.(*vfs.Local); ok {
		return local.Path(folder)
	}
	return ""
}

func (p *poller) Close() error {
	p.watch.stop(p.changed)
	p.fs, p.receipts, p.seen = nil, nil, nil
	return nil
}

func (p *poller) Changed() <-chan struct{} {
	p.watch.wanted.Store(p.settings.Notify)
	return p.changed
}

func (p *poller) Check(ctx context.Context) error { return checkFolder(ctx, p.c, p.folder, false) }

func checkFolder(ctx context.Context, c *conn.Connection, folder string, madeOnDemand bool) error {
	files, err := vfs.Open(c)
	if err != nil {
		return err
	}
	_, local := files.(*vfs.Local)
	if _, err = files.List(ctx, folder); errors.Is(err, fs.ErrNotExist) && (local || madeOnDemand) {
		return nil
	}
	return err
}

func (p *poller) Poll(ctx context.Context, in adapter.Intake) (adapter.Round, error) {
	if err := p.prepare(ctx, in); err != nil {
		return adapter.Round{}, err
	}
	r := &round{poller: p, in: in}
	err := r.run(ctx)
	if err != nil {
		p.receipts = nil // a commit whose answer was lost may have changed them
	}
	return r.result, err
}

func (p *poller) prepare(ctx context.Context, in adapter.Intake) (err error) {
	if p.fs == nil {
		if p.fs, err = vfs.Open(p.c); err != nil {
			return err
		}
		p.local, _ = p.fs.(*vfs.Local)
	}
	if p.receipts != nil {
		return nil
	}
	stored, err := in.Receipts(ctx)
	if err != nil {
		return fmt.Errorf("reading the receipts: %w", err)
	}
	p.receipts = make(map[string]string, len(stored))
	for _, receipt := range stored {
		p.receipts[receipt.Key] = receipt.Value
	}
	return nil
}

// interval is the time until the next look. Only new files are announced, so it is longest for a folder that has none.
func (p *poller) interval(empty bool) time.Duration {
	switch announced := p.watch.trusted && !p.settings.Subfolders; {
	case p.settings.Every != nil:
		return *p.settings.Every
	case announced && empty:
		return time.Minute
	case announced || p.local == nil:
		return 10 * time.Second
	}
	return time.Second
}

// settling is how long a file must stay unchanged. A file server does not tell that an upload has only paused.
func (p *poller) settling(seen sighting) time.Duration {
	switch scheme := p.c.URL.Scheme; {
	case p.settings.Settle != nil:
		return *p.settings.Settle
	case p.settings.Marker != "" || scheme != "ftp" && scheme != "ftps" && scheme != "sftp":
		return time.Second
	case seen.grew:
		return time.Minute
	}
	return 10 * time.Second
}

func (p *poller) leaves() bool { return p.settings.After == "leave" }
