// Package mapping loads maps of every kind, and applies them to documents and messages.
package mapping

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"trestle/internal/mapping/btm/functoid"
	"trestle/internal/mapping/yamlmap"
	"trestle/internal/project"
	"trestle/internal/schema"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
	"trestle/internal/xml/xslt"
)

// Options say what a map may use.
type Options struct {
	// Schemas, if set, are what a YAML map is checked against, and give its result's namespaces and order.
	Schemas *schema.Catalog
	// ReadsWhileRunning lets document() read a file whose name is computed.
	// Otherwise a map reads only the files that it names outright, and only while it loads.
	ReadsWhileRunning bool
	// Database answers the database functoids of a .btm map. Without it they cannot run.
	Database functoid.Database
}

// Map is a compiled map, safe to share between goroutines.
type Map struct {
	Path string
	// Sources are the root elements that it takes. There are none if the map does not say.
	Sources []xpath.Test
	// Parts are the root elements of the messages that a multi-part map takes, through Join. Nil stands for any.
	Parts []*tree.Name
	// Target is the message type that it makes, if the map says.
	Target string
	// XSLT is the stylesheet that runs.
	XSLT *tree.Doc

	sheet *xslt.Stylesheet
}

// loader is what a front end works with.
type loader struct {
	Options
	files *project.Project
	path  string
	data  []byte
	done  atomic.Bool
}

// Load compiles the map in a file, whose extension gives its kind. The error lists all that cannot run.
// The map reads nothing outside fsys, which may be a *project.Project.
func Load(fsys fs.FS, file string, options Options) (*Map, error) {
	files, ok := fsys.(*project.Project)
	if !ok {
		files = project.New(fsys)
	}
	l := &loader{Options: options, files: files, path: file}
	defer l.done.Store(true)

	var compile func() (*Map, error)
	switch strings.ToLower(path.Ext(file)) {
	case ".yaml", ".yml":
		compile = l.yaml
	case ".xsl", ".xslt":
		compile = l.stylesheet
	case ".btm":
		compile = l.btm
	default:
		return nil, fmt.Errorf("%s is not a map: its name must end in .yaml, .btm or .xsl", files.Show(file))
	}
	var err error
	if l.data, err = fs.ReadFile(files, file); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", files.Show(file), fs.ErrNotExist)
	} else if err != nil {
		return nil, err
	}
	return compile()
}

func (l *loader) yaml() (*Map, error) {
	parsed, err := yamlmap.Parse(l.path, l.data, l.Schemas)
	if err != nil {
		return nil, err
	}
	options := yamlmap.Options()
	options.Path = l.path
	m := &Map{Path: l.path, Sources: parsed.Sources, Target: parsed.Target, XSLT: parsed.XSLT}
	if m.sheet, err = xslt.Compile(m.XSLT, options); err != nil {
		return nil, err
	}
	return m, nil
}

func (l *loader) stylesheet() (*Map, error) {
	doc, err := (&tree.Parser{KeepLines: true}).Parse(l.data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", l.path, err)
	}
	sheet, err := l.compile(doc, l.path, nil, nil)
	if err != nil {
		return nil, err
	}
	return &Map{Path: l.path, Sources: sheet.Roots(), XSLT: doc, sheet: sheet}, nil
}

func (l *loader) open(from, reference string) (string, []byte, error) {
	if l.done.Load() && !l.ReadsWhileRunning {
		return "", nil, fmt.Errorf("cannot read %.200q while running: name the file outright in a call of document()", reference)
	}
	file, _, err := l.files.Resolve(from, reference)
	if err != nil {
		return "", nil, err
	}
	data, err := fs.ReadFile(l.files, file)
	return file, data, err
}

// Takes reports whether the map is for documents with this root element.
func (m *Map) Takes(root *tree.Name) bool {
	return len(m.Sources) == 0 || slices.ContainsFunc(m.Sources, func(t xpath.Test) bool { return t.Accepts(root) })
}

// Reads lists the properties that the map reads and has no default for.
func (m *Map) Reads() []string { return m.sheet.ImplicitParameters() }

// SourceTypes spells the message types that the map takes.
func (m *Map) SourceTypes() (types []string) {
	for _, source := range m.Sources {
		types = append(types, tree.NewName(source.Space, source.Local, "").MessageType())
	}
	return types
}
