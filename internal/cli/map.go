package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"trestle/internal/conn"
	"trestle/internal/database"
	"trestle/internal/dotnet/datefmt"
	"trestle/internal/mapping"
	"trestle/internal/message"
	"trestle/internal/project"
	"trestle/internal/schema"
	"trestle/internal/step/transform"
	"trestle/internal/xml/tree"
)

type mapCommand struct {
	Map    string   `arg:"" help:"The map: a .yaml, .btm or .xsl file."`
	Inputs []string `arg:"" optional:"" name:"input" help:"XML files to map, one after another, or one for each part of a multi-part map. - is standard input."`

	Project  string            `placeholder:"DIR" help:"The folder in which schemas are found, and outside which the map reads nothing. By default the application's."`
	Property map[string]string `short:"p" mapsep:"none" placeholder:"NAME=VALUE" help:"A message property for the map to read."`
	Now      string            `placeholder:"TIME" help:"Fix the clock, as in 2030-01-31T12:00:00Z."`
	Database string            `placeholder:"URL" env:"TRESTLE_MAP_DATABASE" help:"The database for the Database Lookup functoids of a .btm map."`
	EmitXSLT bool              `name:"emit-xslt" help:"Print the stylesheet that runs, and map nothing."`
}

func (c *mapCommand) Run(s *session) error {
	in, err := c.input()
	if err != nil {
		return usageError{err}
	}
	options := mapping.Options{ReadsWhileRunning: true}
	if c.Database != "" {
		connections, _ := conn.NewSet(".", nil) // only an entry can be at fault
		defer connections.Close()
		if _, err := connections.Add("database", conn.Settings{URL: c.Database}); err != nil {
			return usageError{err}
		}
		db, err := connections.Get("database", database.Schemes...)
		if err != nil {
			return usageError{err}
		}
		options.Database = transform.Database(db)
	}
	dir, holdsSchemas, err := c.folder()
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	m, err := c.load(s, dir, project.New(root.FS()), holdsSchemas, options)
	switch incomplete, ok := errors.AsType[*mapping.IncompleteError](err); {
	case c.EmitXSLT && ok:
		return errors.Join(printStylesheet(s, incomplete.XSLT), err)
	case err != nil:
		return err
	case c.EmitXSLT:
		return printStylesheet(s, m.XSLT)
	}
	in.Context, in.Message = s.ctx, func(text string) { s.say("%s", text) }
	if len(m.Parts) > 0 {
		return c.mapParts(s, m, in)
	}
	return c.mapEach(s, m, in)
}

func printStylesheet(s *session, doc *tree.Doc) error {
	_, err := s.out.Write(append(doc.AppendXML(nil, tree.Root), '\n'))
	return err
}

// mapParts maps one input for each part, or one that has them wrapped already.
func (c *mapCommand) mapParts(s *session, m *mapping.Map, in mapping.Input) (err error) {
	docs := make([]*tree.Doc, len(c.Inputs))
	for i, file := range c.Inputs {
		if docs[i], err = readDocument(s, file); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	if in.Doc = docs[0]; len(docs) > 1 || !m.Takes(in.Doc.Name(in.Doc.RootElement())) {
		if in.Doc, err = m.Join(docs); err != nil {
			return err
		}
	}
	result, err := m.Append(nil, in)
	if err != nil {
		return err
	}
	return printResult(s, c.Inputs[0], result)
}

func (c *mapCommand) mapEach(s *session, m *mapping.Map, in mapping.Input) (err error) {
	var failures error
	var result []byte
	for _, file := range c.Inputs {
		if in.Doc, err = readDocument(s, file); err == nil {
			result, err = m.Append(result[:0], in)
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", file, err))
		} else if err := printResult(s, file, result); err != nil {
			return err
		}
	}
	return failures
}

func (c *mapCommand) input() (in mapping.Input, err error) {
	if len(c.Inputs) == 0 && !c.EmitXSLT {
		return in, errors.New("name a file to map, or - for standard input")
	}
	holder := message.New(&message.Source{})
	for name, value := range c.Property {
		holder.Set(name, message.TextValue(value))
	}
	in.Parameters = mapping.Properties(holder)
	if c.Now != "" {
		now, err := datefmt.ParseISO(c.Now)
		if err != nil {
			return in, fmt.Errorf("--now: %w", err)
		}
		if in.Now = now.Time; !now.Zoned {
			in.Now = time.Date(now.Year(), now.Month(), now.Day(), now.Hour(), now.Minute(), now.Second(), now.Nanosecond(), time.Local)
		}
	}
	return in, nil
}

// folder returns the folder that bounds the map, and whether it is a project or application, whose schemas count.
func (c *mapCommand) folder() (string, bool, error) {
	if c.Project != "" {
		dir, err := filepath.Abs(c.Project)
		return dir, true, err
	}
	beside, err := filepath.Abs(filepath.Dir(c.Map))
	if err != nil {
		return "", false, err
	}
	for dir := beside; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "trestle.yaml")); err == nil {
			return dir, true, nil
		}
	}
	if filepath.IsLocal(c.Map) {
		here, err := os.Getwd()
		return here, false, err
	}
	return beside, false, nil
}

func (c *mapCommand) load(s *session, dir string, files *project.Project, holdsSchemas bool, options mapping.Options) (*mapping.Map, error) {
	if !holdsSchemas && strings.EqualFold(filepath.Ext(c.Map), ".btm") { // its schemas are often in the next project
		solution, paths, err := project.OnDisk(c.Map)
		if err != nil {
			return nil, err
		}
		options.ReadsWhileRunning = false
		return mapping.Load(solution, paths[0], options)
	}
	file, err := filepath.Abs(c.Map)
	if err != nil {
		return nil, err
	}
	if file, err = filepath.Rel(dir, file); err != nil || !filepath.IsLocal(file) {
		return nil, usageError{fmt.Errorf("%s is not inside %s", c.Map, dir)}
	}
	if holdsSchemas && slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(file))) {
		if options.Schemas, err = schema.LoadProject(files, schema.Find(files, nil)); err != nil {
			s.say("%v", err) // the map may need none of the schemas that failed
		}
	}
	return mapping.Load(files, filepath.ToSlash(file), options)
}

func readDocument(s *session, file string) (*tree.Doc, error) {
	var data bytes.Buffer
	from := s.in
	if file != "-" {
		f, err := os.Open(file)
		if err != nil {
			return nil, errors.Unwrap(err) // the caller names the file
		}
		defer f.Close()
		if info, err := f.Stat(); err == nil {
			data.Grow(int(min(info.Size(), tree.MaxSize)) + bytes.MinRead)
		}
		from = f
	}
	if _, err := data.ReadFrom(io.LimitReader(from, tree.MaxSize+1)); err != nil {
		return nil, err
	}
	return tree.Parse(data.Bytes())
}

// printResult writes a result as it is, but for a line break after markup.
func printResult(s *session, file string, result []byte) error {
	if s.json {
		return s.emit(map[string]string{"input": file, "result": string(result)})
	}
	if bytes.HasSuffix(result, []byte(">")) && !bytes.HasSuffix(result, []byte("\x00>")) {
		result = append(result, '\n')
	}
	_, err := s.out.Write(result)
	return err
}
