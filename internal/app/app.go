// Package app turns a folder with a trestle.yaml into a checked application that the engine can run.
package app

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"trestle/internal/adapter"
	"trestle/internal/conn"
	"trestle/internal/engine"
	"trestle/internal/schema"
	"trestle/internal/setting"
	"trestle/internal/step"
)

// Registry is the kinds of step, location and destination that a binary has.
type Registry struct {
	Steps        setting.Kinds[step.Settings]
	Sources      setting.Kinds[adapter.SourceSettings]
	Destinations setting.Kinds[adapter.DestinationSettings]
}

// Options say how to load an application.
type Options struct {
	Registry Registry
	// WithoutSecrets lets variables be missing. Such an application can be looked at, but not run.
	WithoutSecrets bool
	Log            *slog.Logger
}

// App is a loaded application. Loading connects to nothing.
type App struct {
	Name  string
	Dir   string
	Plan  *engine.Plan
	Parts []Part
	// Probes are what `check --connect` tries.
	Probes []Probe

	connections *conn.Set
	relays      map[string]*relayed
	log         *slog.Logger
}

// Part is a schema, map, port, workflow or queue.
type Part struct {
	Kind    string `json:"kind"`
	Name    string `json:"name"`
	Enabled bool   `json:"enabled"`
}

// Probe is something that connects to a server.
type Probe struct {
	Place setting.Place
	Name  string
	adapter.Checker
}

// Close closes the application's connections.
func (a *App) Close() error {
	err := a.connections.Close()
	for _, r := range a.relays {
		r.Close()
	}
	return err
}

// Load reads and checks the application in a folder. The error lists every mistake found, each with its place.
func Load(dir string, options Options) (*App, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	written, err := readDocument(os.DirFS(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no %s in %s: start an application with `trestle init`, or name its folder with -C", File, dir)
	} else if err != nil {
		return nil, err
	}
	files := newRecorder(os.DirFS(dir))
	b := &builder{Options: options, app: &App{Dir: dir, Plan: &engine.Plan{}}, files: files}
	document, err := b.decode(written)
	if err != nil {
		return nil, err
	}
	a := b.app
	a.Name, a.Plan.Retention = cmp.Or(document.Name, filepath.Base(dir)), document.Retention
	if a.connections, err = conn.NewSet(dir, document.Connections); err != nil {
		return nil, err
	}
	b.hideVariables()
	a.Plan.Redact, a.Plan.Restore = a.connections.Redact, b.restore
	b.relays(document)
	if a.Plan.Queues, err = b.queues(document.Queues); err != nil {
		return nil, err
	}
	b.buildPorts(document)
	if err := errors.Join(b.problems...); err != nil {
		return nil, errors.New(a.connections.Redact(err.Error()))
	}
	a.Plan.Snapshot, a.Plan.Version, err = files.snapshot(written)
	return a, err
}

// builder collects the mistakes in an application while it builds what it can.
type builder struct {
	Options
	app       *App
	files     fs.FS
	schemas   *schema.Catalog
	envs      []*adapter.Env
	folders   []string // that hold partners' files
	built     []any    // every step, source and destination
	checks    []nameCheck
	restoring bool // an earlier version, which was checked in its day
	problems  []error
	secrets   []string // that variables gave
}

func (b *builder) decode(written *setting.Node) (*Document, error) {
	hide := func(secret string) { b.secrets = append(b.secrets, secret) }
	expanded, err := setting.Variables{Dir: b.app.Dir, Lenient: b.WithoutSecrets, Hide: hide}.Expand(written)
	if err != nil {
		return nil, err
	}
	var document Document
	return &document, setting.Decode(expanded, &document)
}

func (b *builder) hideVariables() {
	for _, secret := range b.secrets {
		b.app.connections.Hide(secret)
	}
}

// blame notes a mistake at a node, and reports whether there was one.
func (b *builder) blame(node *setting.Node, err error) bool {
	if err != nil {
		b.problems = append(b.problems, node.Blame(err))
	}
	return err != nil
}

func (b *builder) addPart(kind, name string, enabled bool) {
	b.app.Parts = append(b.app.Parts, Part{kind, name, enabled})
}

// note records what matters about a step, source or destination whatever its kind.
func (b *builder) note(node *setting.Node, name string, built any) {
	b.built = append(b.built, built)
	if checker, ok := built.(adapter.Checker); ok {
		b.app.Probes = append(b.app.Probes, Probe{node.Place, name, checker})
	}
	if local, ok := built.(adapter.Local); ok {
		b.folders = append(b.folders, local.Folder())
	}
}

func (b *builder) hideSecrets(settings any) {
	for _, secret := range setting.Secrets(settings) {
		b.app.connections.Hide(secret)
	}
}
