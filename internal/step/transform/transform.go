// Package transform is the map step.
package transform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"trestle/internal/conn"
	"trestle/internal/database"
	"trestle/internal/fault"
	"trestle/internal/mapping"
	"trestle/internal/message"
	"trestle/internal/project"
	"trestle/internal/schema"
	"trestle/internal/setting"
	"trestle/internal/step"
	"trestle/internal/xml/tree"
)

// Settings declares the map step.
type Settings struct {
	Map        []string `key:"map" required:"true" help:"Replaces the message with what a map makes of it. Give a .yaml, .btm or .xsl file, a pattern such as maps/*.yaml, or a list. Of several maps, the one whose source is the message's type runs."`
	Connection string   `key:"connection" help:"The database for the Database Lookup functoids of .btm maps. The connection strings in the maps are never used."`
	Unmatched  string   `key:"unmatched" default:"suspend" oneof:"suspend pass" help:"What becomes of a message that no map takes. With pass it goes on unchanged, as on a BizTalk port."`
	Recognize  bool     `key:"recognize" help:"Gives the result the properties that its schema promotes, as on a BizTalk receive port."`
}

// Build loads the maps.
func (s *Settings) Build(env *step.Env) (step.Step, error) {
	files := project.New(env.Files)
	paths, err := expand(files, s.Map)
	problems, c := []error{err}, &chooser{bySource: map[tree.Key]*mapping.Map{}, passes: s.Unmatched == "pass"}
	if s.Recognize {
		c.promoting = env.Schemas
	}
	options := mapping.Options{Schemas: env.Schemas}
	if s.Connection != "" {
		if c.connection, err = env.Connections.Get(s.Connection, database.Schemes...); err != nil {
			return nil, setting.Wrong("connection", err)
		}
		options.Database = Database(c.connection)
	}
	for _, file := range paths {
		m, err := mapping.Load(files, file, options)
		if err == nil {
			err = c.add(m)
		}
		problems = append(problems, err)
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	return c, nil
}

func expand(files *project.Project, patterns []string) (paths []string, err error) {
	if len(patterns) == 0 {
		return nil, errors.New("the list of maps is empty")
	}
	for _, pattern := range patterns {
		matches, _ := fs.Glob(files, path.Clean(strings.ReplaceAll(pattern, `\`, "/"))) // a bad pattern may yet be a name
		if matches == nil {
			file, _, missing := files.Resolve("trestle.yaml", pattern)
			if missing != nil {
				err = errors.Join(err, fmt.Errorf("no map matches %s", pattern))
				continue
			}
			matches = []string{file}
		}
		paths = append(paths, matches...)
	}
	slices.Sort(paths)
	return slices.Compact(paths), err
}

// chooser picks a message's map by its type.
type chooser struct {
	all       []*mapping.Map
	bySource  map[tree.Key]*mapping.Map
	general   *mapping.Map // it does not say what it takes, so it gets what no other does
	passes    bool
	promoting *schema.Catalog // nil unless results are recognised

	connection *conn.Connection // nil unless the maps may look things up
}

var _ step.MapUser = (*chooser)(nil)

// Maps returns the paths of the maps.
func (c *chooser) Maps() (paths []string) {
	for _, m := range c.all {
		paths = append(paths, m.Path)
	}
	return paths
}

// Reads lists the properties that the maps read, so that a misspelt one can be found before it leaves a field out.
func (c *chooser) Reads() (names []string) {
	for _, m := range c.all {
		names = append(names, m.Reads()...)
	}
	return names
}

func (c *chooser) add(m *mapping.Map) error {
	c.all = append(c.all, m)
	if len(m.Sources) == 0 {
		if c.general != nil {
			return fmt.Errorf("neither %s nor %s says which type of message it takes", c.general.Path, m.Path)
		}
		c.general = m
	}
	for i, source := range m.Sources {
		key := tree.KeyOf(source.Space, source.Local)
		if other := c.bySource[key]; other != nil && other != m {
			return fmt.Errorf("%s and %s both take %s", other.Path, m.Path, m.SourceTypes()[i])
		}
		c.bySource[key] = m
	}
	return nil
}

// Run maps each message. A stop interrupts it, and is no fault of the message at hand.
func (c *chooser) Run(ctx context.Context, messages []*message.Message) error {
	if c.connection != nil {
		return c.runAllOrNone(ctx, messages)
	}
	for _, m := range messages {
		err := step.Safely(func() error { return c.apply(ctx, m) })
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		m.Err = err
	}
	return nil
}

// runAllOrNone changes no message if the database is away, since it will then be given them all again.
func (c *chooser) runAllOrNone(ctx context.Context, messages []*message.Message) error {
	mapped := make([]message.Message, len(messages))
	for i, m := range messages {
		mapped[i] = m.Clone()
		err := step.Safely(func() error { return c.apply(ctx, &mapped[i]) })
		if err != nil && (ctx.Err() != nil || fault.Of(err).Waits()) {
			return cmp.Or(ctx.Err(), err)
		}
		mapped[i].Err = err
	}
	for i, m := range messages {
		*m = mapped[i]
	}
	return nil
}

// Check tries the connection, if there is one, for `check --connect`.
func (c *chooser) Check(ctx context.Context) error {
	if c.connection == nil {
		return nil
	}
	return database.Check(ctx, c.connection)
}

func (c *chooser) apply(ctx context.Context, m *message.Message) error {
	doc, err := m.Body.Tree()
	if _, notXML := errors.AsType[*tree.SyntaxError](err); notXML && c.passes && m.Type == "" {
		return nil
	} else if err != nil {
		return err
	}
	chosen := c.all[0]
	if len(c.all) > 1 || c.passes {
		if chosen, err = c.choose(doc.Name(doc.RootElement())); err != nil || chosen == nil {
			return err
		}
	}
	if err := chosen.Apply(ctx, m, doc); err != nil || c.promoting == nil || !m.Body.HasTree() {
		return err
	}
	return c.recognize(m)
}

func (c *chooser) recognize(m *message.Message) error {
	result, err := m.Body.Tree()
	if err != nil {
		return err
	}
	t, err := c.promoting.Of(m, result)
	if t == nil {
		return err
	}
	return t.Recognize(m, result)
}

// choose returns nil for a message that is to pass unchanged.
func (c *chooser) choose(root *tree.Name) (*mapping.Map, error) {
	if m := c.bySource[root.Key]; m != nil {
		return m, nil
	}
	if m := c.bySource[root.LocalKey]; m != nil && m.Takes(root) {
		return m, nil
	}
	if c.general != nil || c.passes {
		return c.general, nil
	}
	const listed = 10
	var types []string
	for _, m := range c.all {
		types = append(types, m.SourceTypes()...)
	}
	if len(types) > listed {
		types = append(types[:listed], fmt.Sprintf("%d more", len(types)-listed))
	}
	return nil, fmt.Errorf("no map takes %s; there are maps for %s", root.MessageType(), strings.Join(types, ", "))
}
