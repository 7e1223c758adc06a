package codec

import (
	"context"
	"errors"
	"fmt"

	"trestle/internal/expr"
	"trestle/internal/fault"
	"trestle/internal/flatfile"
	"trestle/internal/message"
	"trestle/internal/schema"
	"trestle/internal/setting"
	"trestle/internal/step"
	"trestle/internal/xml/tree"
)

// Encode declares the encode step.
type Encode struct {
	Format expr.Template `key:"encode" required:"true" help:"Turns a message into the bytes that are sent. Give the path of a flat-file schema; xml; or json, for one line without the root element. A path with {{ }} must come to name one of the application's schemas."`
	Flat
	BOM              bool     `key:"bom" help:"Begins the text with a byte order mark."`
	Envelopes        []string `key:"envelope" help:"For xml: the schemas of the envelopes to put each message in, outermost first. A path may end in #Root."`
	Declaration      bool     `key:"declaration" help:"For xml: begins with an XML declaration. Any character set but UTF-8 always has one."`
	Instructions     string   `key:"instructions" help:"For xml: processing instructions to put before the document, as they are written there."`
	DropInstructions bool     `key:"drop_instructions" help:"For xml: leaves out the processing instructions and comments around the message's root element."`
	KeepRoot         bool     `key:"keep_root" help:"For json: puts the object in another, under the root element's name."`
}

// Build compiles the schemas that the step names.
func (s *Encode) Build(env *step.Env) (step.Step, error) {
	format, _ := s.Format.Constant()
	if format != "xml" && (len(s.Envelopes) > 0 || s.Declaration || s.Instructions != "" || s.DropInstructions) {
		return nil, errors.New("envelope, declaration, instructions and drop_instructions go only with encode: xml")
	}
	if format != "json" && s.KeepRoot {
		return nil, errors.New("keep_root goes only with encode: json")
	}
	switch format {
	case "xml":
		return s.buildXML(env.Schemas)
	case "json":
		return s.buildJSON(env.Schemas)
	default:
		return s.buildFlat(env)
	}
}

func (s *Encode) buildFlat(env *step.Env) (step.Step, error) {
	layouts, err := s.layouts(env.Schemas, "encode", s.Format)
	if path, ok := s.Format.Constant(); ok && err == nil {
		if l, _ := layouts.named(path); l.grammar == nil {
			err = setting.Wrong("encode", notFlat(l.root.File))
		}
	}
	return flatEncoder{layouts, s.BOM}, err
}

type flatEncoder struct {
	*layouts
	bom bool
}

// Run writes each message as flat text.
func (e flatEncoder) Run(ctx context.Context, messages []*message.Message) error {
	writers := map[*layout]*flatfile.Writer{}
	return step.Each(func(m *message.Message) error {
		l, err := e.of(m)
		if err != nil {
			return err
		}
		if l.grammar == nil {
			return fault.Permanent.Wrap(notFlat(l.root.File))
		}
		if writers[l] == nil {
			writers[l] = flatfile.NewWriter(l.grammar, e.options, e.bom)
		}
		return permanent(e.encode(m, l.root, writers[l]))
	}).Run(ctx, messages)
}

func (e flatEncoder) encode(m *message.Message, root *schema.Type, writer *flatfile.Writer) error {
	body, err := m.Body.Tree()
	if err == nil && len(root.Promotions) > 0 {
		body, err = root.Demote(m, body)
	}
	if err != nil {
		return err
	}
	header, err := e.headerOf(m)
	if err != nil {
		return fmt.Errorf("in the header, %w", err)
	}
	trailer, err := filledIn(e.trailer, e.options.Trailer, m)
	if err != nil {
		return fmt.Errorf("in the trailer, %w", err)
	}
	text, err := writer.Write(header, body, trailer)
	if err != nil {
		return err
	}
	m.SetBytes(text.Data, "text/plain")
	m.Preamble, m.Separator, m.Notes = text.Preamble, text.Separator, append(m.Notes, text.Notes...)
	return nil
}

func (e flatEncoder) headerOf(m *message.Message) (*tree.Doc, error) {
	if kept, ok := m.Get(headerDocument); ok && e.header != nil {
		return tree.Parse([]byte(kept.Text))
	}
	return filledIn(e.header, e.options.Header, m)
}

// filledIn makes a header or trailer from its schema's default values and the properties that it promotes.
func filledIn(part *schema.Type, grammar *flatfile.Grammar, m *message.Message) (*tree.Doc, error) {
	if part == nil {
		return nil, nil
	}
	return part.Demote(m, grammar.Blank())
}
