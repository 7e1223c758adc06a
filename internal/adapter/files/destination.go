package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"

	"trestle/internal/adapter"
	"trestle/internal/adapter/files/vfs"
	"trestle/internal/conn"
	"trestle/internal/expr"
	"trestle/internal/fault"
	"trestle/internal/setting"
)

// Destination declares a `file` destination.
type Destination struct {
	File       expr.Template `key:"file" required:"true" help:"Writes each message to the file of this name, which may hold {{ }} and BizTalk's macros such as %MessageID% and %SourceFileName%. Missing folders are made."`
	Connection string        `key:"connection" help:"The connection that holds the file."`
	Mode       string        `key:"mode" default:"create" oneof:"create append overwrite" help:"What to do if the file exists: fail, add to it, or replace it."`
	Rename     bool          `key:"rename" default:"true" help:"Write under a temporary name and then rename. Turn it off for a server that forbids that: a file may then be seen unfinished, or be delivered twice."`
}

// Build implements adapter.DestinationSettings.
func (d *Destination) Build(env *adapter.Env) (adapter.Destination, error) {
	c, err := Connection(env.Connections, d.Connection)
	if err != nil {
		return nil, setting.Wrong("connection", err)
	}
	t := target{c: c, log: env.Log, template: d.File.String()}
	t.fs, t.unusable = vfs.Open(c)
	_, t.local = t.fs.(*vfs.Local)
	if t.namer, err = newNamer(d.File, t.local); err != nil {
		return nil, setting.Wrong("file", err)
	}
	t.mode = map[string]vfs.Mode{"create": vfs.Create, "overwrite": vfs.Overwrite, "append": vfs.Append}[d.Mode]
	switch renamer, can := t.fs.(vfs.Renamer); {
	case t.unusable != nil:
	case t.mode == vfs.Append:
		return &appender{target: t}, nil
	case can && d.Rename:
		return &publisher{t, renamer}, nil
	}
	return &putter{t}, nil
}

// target is what the three ways of writing share.
type target struct {
	c        *conn.Connection
	log      *slog.Logger
	template string
	namer    *namer
	mode     vfs.Mode
	fs       vfs.FS
	unusable error // why there is no fs
	local    bool
}

func (t *target) Address() string { return address(t.c, t.template) }
func (t *target) Close() error    { return nil }

func (t *target) Check(ctx context.Context) error { return checkFolder(ctx, t.c, t.namer.folder, true) }

// Folder implements adapter.Local.
func (t *target) Folder() string { return localFolder(t.c, t.namer.folder) }

// Limit implements adapter.Limiter.
func (t *target) Limit() int {
	if t.local {
		return 1000
	}
	return 50
}

// fail gives one message its error. It returns an error that concerns them all, and whether to go on.
func (t *target) fail(ctx context.Context, attempt *adapter.Attempt, i int, name string, err error) (bool, error) {
	if fault.Of(err).Waits() || ctx.Err() != nil {
		return false, err
	}
	if errors.Is(err, fs.ErrExist) {
		err = fmt.Errorf("%s exists already, and is not overwritten; remove it, or set `mode`, or put %%MessageID%% in the name", address(t.c, name))
	}
	return attempt.Fail(i, err), nil
}

// confirm checks that a server holds all that was sent to it.
func (t *target) confirm(ctx context.Context, name string, size int64) error {
	if t.local {
		return nil
	}
	entry, err := t.fs.Stat(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s was written but cannot be seen; if the server hides or collects new files, set `rename: false`", address(t.c, name))
	} else if err == nil && entry.Size != size {
		return fmt.Errorf("%s should have %d bytes, but the server has %d", address(t.c, name), size, entry.Size)
	}
	return err
}
