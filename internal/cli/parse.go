package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"

	"trestle/internal/expr"
	"trestle/internal/message"
	"trestle/internal/project"
	"trestle/internal/schema"
	"trestle/internal/step"
	"trestle/internal/step/codec"
	"trestle/internal/xml/tree"
)

// flatFlags are the flags that parse and format share.
type flatFlags struct {
	File    string   `arg:"" help:"The file to read, or - for standard input."`
	Schema  []string `required:"" sep:"none" placeholder:"X.xsd" help:"The schema. Repeat it for an envelope and its bodies."`
	Root    string   `placeholder:"NAME" help:"The schema's root element, if not the one that it names itself."`
	Header  string   `placeholder:"H.xsd|names" help:"The schema of the header, or names for a row that names the columns."`
	Trailer string   `placeholder:"T.xsd" help:"The schema of the trailer."`
	Charset string   `placeholder:"NAME" help:"The flat text's character set, if not the schema's."`
	Lenient bool     `help:"Do as BizTalk does where that damages data, and note each such value."`
}

// load reads the schemas, and returns the settings of a step that the flags stand for.
func (f *flatFlags) load() (*step.Env, *codec.Decode, error) {
	flat := codec.Flat{Root: f.Root, Header: f.Header, Trailer: f.Trailer, Charset: f.Charset, Lenient: f.Lenient}
	files := slices.Clone(f.Schema)
	var frame []*string
	for _, part := range []*string{&flat.Header, &flat.Trailer} {
		if *part != "" && *part != "names" {
			files, frame = append(files, *part), append(frame, part)
		}
	}
	p, paths, err := project.OnDisk(files...)
	if err != nil {
		return nil, nil, err
	}
	for i, part := range frame {
		*part = paths[len(f.Schema)+i]
	}
	catalog, err := schema.LoadProject(p, paths)
	if err != nil {
		return nil, nil, err
	}
	format, err := expr.ParseTemplate(paths[0])
	return &step.Env{Files: p, Schemas: catalog}, &codec.Decode{Format: format, Also: paths[1:len(f.Schema)], Flat: flat}, err
}

// fileBody is a file that steps read as a stream, as they read a large body from the store.
type fileBody struct {
	file *os.File
	size int64
}

func (fileBody) Original() int64   { return 0 }
func (b fileBody) Size() int64     { return b.size }
func (b fileBody) Open() io.Reader { return io.NewSectionReader(b.file, 0, b.size) }

// withMessage passes a file, or standard input, as a message.
func (s *session) withMessage(name string, use func(*message.Message) error) error {
	input, source := s.in, &message.Source{Name: name}
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }() // it was only read
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			source.Body = message.StoredBody(fileBody{file, info.Size()})
			return use(message.New(source))
		}
		input = file
	}
	data, err := io.ReadAll(io.LimitReader(input, message.MaxLoaded+1))
	if err != nil {
		return err
	}
	if len(data) > message.MaxLoaded {
		return fmt.Errorf("a pipe may bring at most %d bytes: save the text as a file", message.MaxLoaded)
	}
	source.Body = message.BytesBody(data)
	return use(message.New(source))
}

// Parse holds the first messages against their schema, and describes the first that break it.
const (
	maxChecked  = 10_000
	maxWarnings = 10
)

type parseCommand struct {
	flatFlags
	Out string `placeholder:"DIR" help:"Write the messages to 1.xml, 2.xml and so on in this folder, instead of one a line."`

	good, bad int
	shown     atomic.Int64 // good, for another goroutine
	invalid   int
	catalog   *schema.Catalog
	text      []byte
}

func (c *parseCommand) Run(s *session) error {
	env, settings, err := c.load()
	if err != nil {
		return err
	}
	decoder, err := settings.Build(env)
	if err != nil {
		return err
	}
	if c.catalog = env.Schemas; c.Out != "" {
		if err := os.MkdirAll(c.Out, 0o750); err != nil {
			return err
		}
	}
	stop := s.showProgress("messages", c.shown.Load)
	err = s.withMessage(c.File, func(whole *message.Message) error { return c.split(s, decoder.(step.Splitter), whole) })
	stop()
	if c.invalid > maxWarnings {
		s.say("%d of the first %d messages would fail a validate step", c.invalid, min(c.good, maxChecked))
	}
	switch {
	case err != nil:
		return err
	case c.bad > 0 && c.good == 0:
		return fmt.Errorf("%s: no record could be read", c.File)
	case c.bad > 0:
		s.say("%s read, %s left out", counted(c.good, "message"), counted(c.bad, "bad record"))
		return errNeedsPerson
	case c.Out != "":
		s.say("%s in %s", counted(c.good, "message"), c.Out)
	}
	return nil
}

func (c *parseCommand) split(s *session, decoder step.Splitter, whole *message.Message) error {
	records, err := decoder.Split(whole)
	if reusing, ok := records.(interface{ Reuse() }); ok {
		reusing.Reuse()
	}
	for m := new(message.Message); err == nil; {
		*m = message.Message{Source: whole.Source}
		if err = records.Next(m); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			break
		}
		for _, note := range m.Notes {
			s.say("%s: note: %s", c.File, note)
		}
		if m.Err != nil {
			c.bad++
			s.say("%s: %v", c.File, m.Err)
			continue
		}
		c.good++
		c.shown.Store(int64(c.good))
		if err := cmp.Or(c.write(s, m), s.ctx.Err()); err != nil {
			return err
		}
	}
	return fmt.Errorf("%s: %w", c.File, err)
}

// warn tells of a message that was read, but breaks its schema: a date spelled another way, say, or a row of units.
func (c *parseCommand) warn(s *session, m *message.Message, doc *tree.Doc) {
	t, _ := c.catalog.Of(m, doc) // an ambiguous type has failed the message already
	if t == nil {
		return
	}
	if err := t.File.Validate(doc); err != nil {
		if c.invalid++; c.invalid <= maxWarnings {
			s.say("%s: warning: a validate step would suspend this message: %v", placeOf(m), err)
		}
	}
}

func (c *parseCommand) write(s *session, m *message.Message) error {
	doc, err := m.Body.Tree()
	if err != nil {
		return err
	}
	if c.good <= maxChecked {
		c.warn(s, m, doc)
	}
	c.text = doc.AppendXML(c.text[:0], doc.RootElement())
	switch {
	case c.Out != "":
		return os.WriteFile(filepath.Join(c.Out, strconv.Itoa(c.good)+".xml"), c.text, 0o600)
	case s.json:
		properties := map[string]any{}
		for _, p := range m.Own {
			if p.Value.Kind != message.Secret {
				properties[p.Name] = p.Value.Native()
			}
		}
		return s.emit(map[string]any{"line": m.Record.Line, "type": m.Type, "properties": properties, "body": string(c.text)})
	case bytes.IndexByte(c.text, '\n') >= 0:
		c.text = bytes.ReplaceAll(c.text, []byte("\n"), []byte("&#xA;"))
	}
	c.text = append(c.text, '\n')
	_, err = s.out.Write(c.text)
	return err
}
