package schema

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"trestle/internal/message"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xsd"
)

// maxEnvelopeNodes stops a schema whose required elements never end.
const maxEnvelopeNodes = 5000

// demoted returns the text that the promoted property has on a message.
func (p *Promotion) demoted(m *message.Message) (string, bool) {
	value, ok := m.Get(p.Name)
	if at, isTime := value.Native().(time.Time); isTime {
		value.Text = at.UTC().Format("2006-01-02T15:04:05.0000000Z")
	}
	return value.Text, ok && value.Text != "" && !p.Distinguished
}

// Demote returns doc with its empty promoted fields filled from the properties of m, or doc itself if there are none.
func (t *Type) Demote(m *message.Message, doc *tree.Doc) (*tree.Doc, error) {
	var values map[tree.Node]string
	for _, p := range t.Promotions {
		text, ok := p.demoted(m)
		if !ok {
			continue
		}
		found, err := p.path.Evaluate(doc, tree.Root)
		if err != nil {
			return nil, err
		}
		if len(found.Nodes) == 0 || !isEmpty(doc, found.Nodes[0].At) {
			continue
		}
		if err := tree.CheckText(text); err != nil {
			return nil, fmt.Errorf("the property %s: %w", p.Name, err)
		}
		if values == nil {
			values = map[tree.Node]string{}
		}
		values[found.Nodes[0].At] = text
	}
	if values == nil {
		return doc, nil
	}
	var b tree.Builder
	b.Begin()
	copyFilled(&b, doc, values)
	return b.Finish(), nil
}

func isEmpty(doc *tree.Doc, n tree.Node) bool {
	if doc.Kind(n) == tree.Attribute {
		return doc.Value(n) == ""
	}
	return doc.Kind(n) == tree.Element && doc.Content(n) == doc.End(n) && !doc.IsNil(n)
}

func copyFilled(b *tree.Builder, doc *tree.Doc, values map[tree.Node]string) {
	open := tree.Root
	for n := tree.Root + 1; n < doc.End(tree.Root); {
		if doc.Kind(n) == tree.Element {
			startCopy(b, doc, n, values)
			b.Text(values[n])
			open = n
		} else {
			b.Copy(doc, n)
		}
		for n = doc.Content(n); open != tree.Root && n == doc.End(open); open = doc.Parent(open) {
			b.End()
		}
	}
}

// assembler builds one envelope from its schema.
type assembler struct {
	*Type
	out     tree.Builder
	body    *tree.Doc
	lenient bool
	values  []demotion
	path    []*tree.Name // of the element being written
	nodes   int
	placed  bool
	err     error
}

type demotion struct {
	path []*tree.Name
	text string
}

// Wrap returns an envelope of this type around body. It has the elements that its schema requires, and those that
// the properties of m fill by demotion. A required field that is left without a value is an error, unless lenient.
func (t *Type) Wrap(m *message.Message, body *tree.Doc, lenient bool) (*tree.Doc, error) {
	a := &assembler{Type: t, body: body, lenient: lenient}
	for _, p := range t.Promotions {
		if text, ok := p.demoted(m); ok {
			a.values = append(a.values, demotion{p.field.names, text})
		}
	}
	a.out.Begin()
	a.element(t.Element)
	if a.err == nil && !a.placed {
		a.err = errors.New("its body_xpath leads to no element that it declares")
	}
	if a.err != nil {
		return nil, fmt.Errorf("the envelope %s: %w", t.Element.Name.Local, a.err)
	}
	return a.out.Finish(), nil
}

func (a *assembler) element(e *xsd.Element) {
	if a.nodes++; a.nodes > maxEnvelopeNodes {
		a.err = fmt.Errorf("its schema requires more than the limit of %d elements", maxEnvelopeNodes)
	}
	if a.err != nil {
		return
	}
	a.path = append(a.path, e.Name)
	a.out.Start(e.Name)
	for _, use := range e.Type.Attributes {
		if use.Required || use.HasDefault || a.leadsToValue(use.Name) {
			a.out.Attribute(use.Name, a.value(append(a.path, use.Name), use.Type, use.Preset))
		}
	}
	switch {
	case !a.placed && slices.EqualFunc(a.bodyPath, a.path, passes):
		a.placed = true
		a.out.Copy(a.body, tree.Root)
	case e.Type.Simple != nil:
		a.out.Text(a.value(a.path, e.Type.Simple, e.Preset))
	case e.Type.Content != nil:
		a.particle(e.Type.Content)
	}
	a.out.End()
	a.path = a.path[:len(a.path)-1]
}

func (a *assembler) value(path []*tree.Name, t *xsd.Simple, preset xsd.Preset) string {
	text := preset.Default
	if i := slices.IndexFunc(a.values, func(d demotion) bool { return slices.EqualFunc(d.path, path, sameName) }); i >= 0 {
		text = a.values[i].text
	}
	err := tree.CheckText(text)
	if err == nil && !a.lenient {
		err = t.Check(text)
	}
	if err != nil && a.err == nil {
		a.err = fmt.Errorf("%s, which a promoted property or a default must fill: %w", slashed(path), err)
	}
	return text
}

func sameName(a, b *tree.Name) bool { return a.Key == b.Key }

func (a *assembler) particle(p *xsd.Particle) {
	rounds := p.Min
	if a.wanted(p) {
		rounds = max(rounds, 1)
	}
	for range min(rounds, maxEnvelopeNodes+1) {
		switch {
		case a.err != nil || p.Wildcard != nil:
			return
		case p.Element != nil:
			a.element(p.Element)
		case p.Group.Compositor != xsd.Choice:
			for _, inner := range p.Group.Particles {
				a.particle(inner)
			}
		case len(p.Group.Particles) > 0:
			a.particle(p.Group.Particles[max(slices.IndexFunc(p.Group.Particles, a.wanted), 0)])
		}
	}
}

// wanted reports whether the body or a demoted value lies under a particle.
func (a *assembler) wanted(p *xsd.Particle) bool {
	if p.Element == nil {
		return p.Group != nil && slices.ContainsFunc(p.Group.Particles, a.wanted)
	}
	depth := len(a.path) + 1
	return a.leadsToValue(p.Element.Name) ||
		depth <= len(a.bodyPath) && slices.EqualFunc(a.bodyPath[:depth], append(a.path, p.Element.Name), passes)
}

func (a *assembler) leadsToValue(child *tree.Name) bool {
	path := append(slices.Clip(a.path), child)
	return slices.ContainsFunc(a.values, func(d demotion) bool {
		return len(d.path) >= len(path) && slices.EqualFunc(d.path[:len(path)], path, sameName)
	})
}
