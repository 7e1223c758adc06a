// Package codec holds the steps that change a body's form: decode and encode.
package codec

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"trestle/internal/expr"
	"trestle/internal/fault"
	"trestle/internal/flatfile"
	"trestle/internal/message"
	"trestle/internal/schema"
	"trestle/internal/setting"
	"trestle/internal/step"
)

// Decode declares the decode step.
type Decode struct {
	Format expr.Template `key:"decode" required:"true" help:"Splits a body into messages. Give the path of a schema, which reads flat text or XML, whichever arrived; xml, for XML of any type; or json, which splits an array or JSON lines into records. Envelopes are opened. A path with {{ }} must come to name one of the application's schemas."`
	Also   []string      `key:"also" help:"Further schemas whose types are accepted as XML."`
	Flat
	KeepHeader bool `key:"keep_header" help:"Keeps what the header schema read in the property XMLNORM.FlatFileHeaderDocument, for encode to write back."`
}

// Build compiles the schemas that the step names.
func (s *Decode) Build(env *step.Env) (step.Step, error) {
	d := decoder{catalog: env.Schemas}
	for _, path := range s.Also {
		file, err := env.Schemas.File(path)
		if err != nil {
			return nil, setting.Wrong("also", err)
		}
		d.also = append(d.also, file)
	}
	switch format, _ := s.Format.Constant(); format {
	case "xml":
		d.split = func(whole *message.Message) (step.Records, error) { return env.Schemas.Split(whole, d.also...), nil }
		return d, s.refuseFor(format)
	case "json":
		split, err := s.jsonSplitter(env.Schemas)
		d.split = split
		return d, cmp.Or(s.refuseFor(format), err)
	default:
		layouts, err := s.layouts(env.Schemas, "decode", s.Format)
		d.split = func(whole *message.Message) (step.Records, error) {
			return d.splitBySchema(whole, layouts, s.KeepHeader)
		}
		return d, err
	}
}

type decoder struct {
	catalog *schema.Catalog
	also    []*schema.File
	split   func(whole *message.Message) (step.Records, error)
}

var _ step.Splitter = decoder{}

// Split starts reading the messages in a body.
func (d decoder) Split(whole *message.Message) (step.Records, error) { return d.split(whole) }

// Declares returns the properties that the schemas promote.
func (d decoder) Declares() map[string]message.Kind { return d.catalog.Promoted(step.Unknown) }

// Run decodes bodies that each hold one message.
func (d decoder) Run(ctx context.Context, messages []*message.Message) error {
	return step.Each(d.decodeOne).Run(ctx, messages)
}

func (d decoder) decodeOne(m *message.Message) error {
	records, err := d.split(m)
	if err != nil {
		return err
	}
	first, second := message.Message{Source: m.Source}, message.Message{Source: m.Source}
	if err := records.Next(&first); errors.Is(err, io.EOF) {
		return fault.Permanent.Wrap(errors.New("the body holds no message"))
	} else if err != nil || first.Err != nil {
		return permanent(cmp.Or(err, first.Err))
	}
	if err := records.Next(&second); err == nil {
		return fault.Permanent.Wrap(errors.New("the body holds several messages, and only the first step of a receive port can split it"))
	} else if !errors.Is(err, io.EOF) {
		return permanent(err)
	}
	m.Body, m.Type, m.ContentType, m.Preamble, m.Separator = first.Body, first.Type, first.ContentType, 0, ""
	m.Own, m.Notes = append(m.Own, first.Own...), append(m.Notes, first.Notes...)
	return nil
}

// permanent marks a fault of the data, unless it is the store's and already has a class.
func permanent(err error) error {
	if fault.Of(err) != fault.Passing {
		return err
	}
	return fault.Permanent.Wrap(err)
}

func (d decoder) splitBySchema(whole *message.Message, layouts *layouts, keepHeader bool) (step.Records, error) {
	l, err := layouts.of(whole)
	if err != nil {
		return nil, err
	}
	if l.grammar != nil && !whole.Body.HasTree() {
		input := bufio.NewReaderSize(whole.Body.Open(), headSize)
		head, err := input.Peek(headSize)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("read the body: %w", err)
		}
		if !isXML(head, l.grammar) {
			return &flatRecords{layout: l, frame: layouts.frame, keepHeader: keepHeader, reader: flatfile.NewReader(input, l.grammar, layouts.options)}, nil
		}
	}
	return d.catalog.Split(whole, append([]*schema.File{l.root.File}, d.also...)...), nil
}

// headSize is how much of a body is looked at to tell XML from flat text.
const headSize = 1024

// isXML reports whether a body, in any Unicode encoding, begins as XML does. Flat text too may begin with a <.
func isXML(head []byte, grammar *flatfile.Grammar) bool {
	head = bytes.TrimLeft(head, "\x00 \t\r\n\uFEFF\xFE\xFF")
	if !bytes.HasPrefix(head, []byte("<")) {
		return false
	}
	text := string(bytes.ReplaceAll(head, []byte{0}, nil))
	signs := []string{"<?", "<!", "</", "/>", "xmlns", "<" + grammar.Name().Local + ">"}
	return !grammar.Opens(text) && slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(text, sign) })
}
