package inspect

import (
	"context"
	"fmt"
	"slices"

	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/schema"
	"trestle/internal/setting"
	"trestle/internal/step"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

// Promote declares the promote step.
type Promote struct {
	Properties setting.Named[string] `key:"promote" required:"true" help:"Sets properties from the body: each name is followed by an XPath. A field has the type that its schema gives it, and a path that finds nothing sets nothing."`
}

type promotion struct {
	name string
	path *xpath.Expr
}

type promoter struct {
	catalog    *schema.Catalog
	promotions []promotion
	// converters has one for each promotion, by type. The key nil serves messages that have no schema.
	converters map[*schema.Type][]schema.Converter
	kinds      map[string]message.Kind
}

// Build compiles the paths, and finds what each means in every type of message.
func (s *Promote) Build(env *step.Env) (step.Step, error) {
	p := &promoter{catalog: env.Schemas, converters: map[*schema.Type][]schema.Converter{}, kinds: map[string]message.Kind{}}
	for _, entry := range s.Properties {
		path, err := xpath.Compile(entry.Value, xpath.Options{AnyNamespace: true})
		if err != nil {
			return nil, entry.Node.Blame(fmt.Errorf("%s: %w", entry.Name, err))
		}
		p.promotions = append(p.promotions, promotion{entry.Name, path})
		p.converters[nil] = append(p.converters[nil], schema.Converter{Kind: resultKinds[path.Type]})
	}
	for _, f := range env.Schemas.Files() {
		for _, t := range f.Types {
			p.learn(t)
		}
	}
	for i, promotion := range p.promotions {
		if _, typed := p.kinds[promotion.name]; !typed {
			p.kinds[promotion.name] = p.converters[nil][i].Kind
		}
	}
	return p, nil
}

var resultKinds = map[xpath.Type]message.Kind{xpath.Number: message.Number, xpath.Boolean: message.Bool}

func (p *promoter) learn(t *schema.Type) {
	for i, promotion := range p.promotions {
		field, ok := t.Field(promotion.path.Syntax)
		if !ok {
			continue
		}
		if p.converters[t] == nil {
			p.converters[t] = slices.Clone(p.converters[nil])
		}
		converter := schema.ConverterFor(field.Type)
		p.converters[t][i] = converter
		if kind, known := p.kinds[promotion.name]; known && kind != converter.Kind {
			p.kinds[promotion.name] = step.Unknown
		} else {
			p.kinds[promotion.name] = converter.Kind
		}
	}
}

// Declares returns the properties that the step sets.
func (p *promoter) Declares() map[string]message.Kind { return p.kinds }

// Run gives all the messages room for their properties in one allocation.
func (p *promoter) Run(_ context.Context, messages []*message.Message) error {
	size := 0
	for _, m := range messages {
		if needed := len(m.Own) + len(p.promotions) + spareProperties; needed > cap(m.Own) {
			size += needed
		}
	}
	room := make(message.Properties, size)
	for _, m := range messages {
		if needed := len(m.Own) + len(p.promotions) + spareProperties; needed > cap(m.Own) {
			m.Own, room = append(room[:0:needed], m.Own...), room[needed:]
		}
		m.Err = p.promote(m)
	}
	return nil
}

// spareProperties is room for what a later step sets.
const spareProperties = 1

func (p *promoter) promote(m *message.Message) error {
	doc, err := m.Body.Tree()
	if err != nil {
		return err
	}
	t, err := p.catalog.Of(m, doc)
	if err != nil {
		return fault.Permanent.Wrap(err)
	}
	converters := p.converters[t]
	if converters == nil {
		converters = p.converters[nil]
	}
	for i := range p.promotions {
		promotion := &p.promotions[i]
		if err := promotion.set(m, doc, converters[i]); err != nil {
			return fault.Permanent.Wrap(fmt.Errorf("%s, from %s: %w", promotion.name, promotion.path.Source, err))
		}
	}
	return nil
}

func (p *promotion) set(m *message.Message, doc *tree.Doc, converter schema.Converter) error {
	text, found, err := p.path.Text(doc, tree.Root)
	if err != nil || !found || p.path.Type == xpath.Number && text == "NaN" {
		return err
	}
	value, present, err := converter.Convert(text)
	if present {
		m.Set(p.name, value)
	}
	return err
}
