package codec

import (
	"errors"
	"fmt"
	"sync"

	"trestle/internal/charset"
	"trestle/internal/expr"
	"trestle/internal/fault"
	"trestle/internal/flatfile"
	"trestle/internal/message"
	"trestle/internal/schema"
	"trestle/internal/setting"
)

// headerDocument is the property in which BizTalk preserves a flat file's header.
const headerDocument = "XMLNORM.FlatFileHeaderDocument"

// Flat holds the settings for flat text, which decode and encode share.
type Flat struct {
	Root    string `key:"root" help:"The schema's root element, if not the one that it names itself. For json: the path of a schema, or a message type, to give the records; Root by default."`
	Header  string `key:"header" help:"The schema of what comes before the messages in flat text; or names, for a row that names the columns."`
	Trailer string `key:"trailer" help:"The schema of what comes after the messages in flat text."`
	Charset string `key:"charset" help:"The character set, as a name or a code page number, if not the schema's."`
	Lenient bool   `key:"lenient" help:"Does as BizTalk does where that damages data, such as folding surplus columns into the last field or cutting a value to its width, and notes each such value in the trail."`
}

// refuseFor returns an error if a setting is given that means nothing to a format without a schema.
func (f *Flat) refuseFor(format string) error {
	for _, given := range [][2]string{{"header", f.Header}, {"trailer", f.Trailer}} {
		if given[1] != "" {
			return setting.Wrong(given[0], fmt.Errorf("%s is for flat text, and does not go with %s", given[0], format))
		}
	}
	return nil
}

// layout is a type of message, with its grammar if its schema describes flat text.
type layout struct {
	root    *schema.Type
	grammar *flatfile.Grammar
}

// frame is what surrounds the messages of a flat file. Either part may be nil.
type frame struct{ header, trailer *schema.Type }

// layouts gives each message the layout that a step's path names for it.
type layouts struct {
	frame
	options flatfile.Options
	catalog *schema.Catalog
	path    expr.Template
	root    string
	known   sync.Map // *schema.File to *layout
}

func (f *Flat) layouts(catalog *schema.Catalog, key string, path expr.Template) (*layouts, error) {
	l := &layouts{catalog: catalog, path: path, root: f.Root}
	l.options = flatfile.Options{Names: f.Header == "names", Lenient: f.Lenient, Charset: f.Charset}
	err := setting.Wrong("charset", charset.Check(f.Charset))
	if err == nil && f.Header != "" && !l.options.Names {
		l.header, l.options.Header, err = framePart(catalog, "header", f.Header)
	}
	if err == nil && f.Trailer != "" {
		l.trailer, l.options.Trailer, err = framePart(catalog, "trailer", f.Trailer)
	}
	if constant, ok := path.Constant(); ok && err == nil {
		_, err = l.named(constant)
		err = setting.Wrong(key, err)
	}
	return l, err
}

// framePart compiles a header or trailer. Its path may end in #Root, to choose among the schema's elements.
func framePart(catalog *schema.Catalog, key, path string) (*schema.Type, *flatfile.Grammar, error) {
	t, err := catalog.Root(path)
	if err != nil {
		return nil, nil, setting.Wrong(key, err)
	}
	part, err := compile(t)
	if err == nil && part.grammar == nil {
		err = notFlat(t.File)
	}
	if err != nil {
		return nil, nil, setting.Wrong(key, err)
	}
	return part.root, part.grammar, nil
}

func notFlat(file *schema.File) error {
	return fmt.Errorf(`%s does not describe flat text: its schemaInfo lacks standard="Flat File"`, file.Path)
}

func compile(t *schema.Type) (l *layout, err error) {
	l = &layout{root: t}
	if flatfile.Describes(t.File.Schema) {
		l.grammar, err = flatfile.Compile(t.File.Schema, t.Element)
	}
	return l, err
}

func (l *layouts) of(m *message.Message) (*layout, error) {
	path, err := l.path.Text(m)
	if err != nil {
		return nil, fault.Permanent.Wrap(err)
	}
	found, err := l.named(path)
	return found, fault.Permanent.Wrap(err)
}

func (l *layouts) named(path string) (*layout, error) {
	file, err := l.catalog.File(path)
	if err != nil {
		return nil, err
	}
	if known, ok := l.known.Load(file); ok {
		return known.(*layout), nil
	}
	t, err := file.Named(l.root)
	if err != nil {
		return nil, err
	}
	made, err := compile(t)
	switch {
	case err != nil:
		return nil, err
	case made.grammar == nil && (l.options.Names || l.frame != frame{}):
		return nil, notFlat(file)
	case l.options.Names:
		if err := made.grammar.CheckNames(); err != nil {
			return nil, err
		}
	}
	l.known.Store(file, made)
	return made, nil
}

// flatRecords is the stream of messages in flat text.
type flatRecords struct {
	*layout
	frame
	keepHeader bool
	reader     *flatfile.Reader

	headerRead bool
	inherited  message.Properties // what the header gives every message
}

// Reuse is for a caller that keeps no message: each then lasts only until the next call of Next.
func (r *flatRecords) Reuse() { r.reader.Reuse() }

// Next fills in the next message.
func (r *flatRecords) Next(m *message.Message) error {
	record, err := r.reader.Next()
	if err == nil && r.header != nil && !r.headerRead {
		err = r.readHeader(m.Source)
	}
	if _, ok := errors.AsType[*flatfile.Fault](err); ok {
		return fault.Permanent.Wrap(err)
	} else if err != nil {
		return err
	}
	m.Record = message.Record{Offset: record.Offset, Length: record.Length, Line: record.Line}
	m.Own, m.Notes = append(m.Own, r.inherited...), append(m.Notes, record.Notes...)
	if record.Fault != nil {
		m.SetBytes(record.Raw, "text/plain; charset=utf-8")
		m.Err = fault.Permanent.Wrap(record.Fault)
		return nil
	}
	m.Body, m.ContentType = message.TreeBody(record.Doc), ""
	m.Err = fault.Permanent.Wrap(r.root.Recognize(m, record.Doc))
	return nil
}

func (r *flatRecords) readHeader(source *message.Source) error {
	r.headerRead = true
	doc, header := r.reader.Header(), message.Message{Source: source}
	if err := r.header.Recognize(&header, doc); err != nil {
		return fault.Permanent.Wrap(fmt.Errorf("in the header, %w", err))
	}
	for _, p := range r.header.Promotions {
		if value, ok := header.Own.Get(p.Name); ok {
			r.inherited = append(r.inherited, message.Property{Name: p.Name, Value: value})
		}
	}
	if r.keepHeader {
		r.inherited = r.inherited.With(headerDocument, doc.String())
	}
	return nil
}
