package tree

import (
	"regexp"
	"slices"
	"strings"
)

// doctype is what the internal subset of a DOCTYPE declares. Nothing outside the document is read.
type doctype struct {
	entities map[string]entity
	types    map[[2]string]string   // by element and attribute
	defaults map[string][][2]string // attributes and their values, by element

	expanding []string
	added     int
}

type entity struct {
	text     string
	external bool // then text is its system identifier
}

const (
	literal    = `(?:"[^"]*"|'[^']*')`
	dtdName    = `[^\s"'<>\[\]()%&;]+`
	externalID = `(?:SYSTEM|PUBLIC\s+` + literal + `)\s+(` + literal + `)`
)

var (
	doctypeHead = regexp.MustCompile(`^\s+` + dtdName + `(?:\s+` + externalID + `)?\s*`)
	entityDecl  = regexp.MustCompile(`^<!ENTITY\s+(%\s+)?(` + dtdName + `)\s+` +
		`(?:(` + literal + `)|` + externalID + `(?:\s+NDATA\s+` + dtdName + `)?)\s*>`)
	attlistHead  = regexp.MustCompile(`^<!ATTLIST\s+(` + dtdName + `)`)
	attributeDef = regexp.MustCompile(`^\s+(` + dtdName + `)\s+((?:NOTATION\s+)?\([^)]*\)|[A-Z]+)\s+` +
		`(?:(#REQUIRED|#IMPLIED)|(?:#FIXED\s+)?)`)
	ignoredDecl = regexp.MustCompile(`^(?:<!(?:ELEMENT|NOTATION)\s(?:[^"'<>]|` + literal + `)*>|%` + dtdName + `;|(?s:<\?.*?\?>))`)
	charRef     = regexp.MustCompile(`&#[^;]*;`)
)

func (p *Parser) match(pattern *regexp.Regexp) []string {
	groups := pattern.FindStringSubmatch(p.src[p.pos:])
	if groups != nil {
		p.pos += len(groups[0])
	}
	return groups
}

func (p *Parser) readDoctype() error {
	for more := true; more && len(p.src)-p.pos < maxDoctype; {
		var err error
		if more, err = p.refill(); err != nil {
			return err
		}
	}
	p.doctype = &doctype{entities: map[string]entity{}, types: map[[2]string]string{}, defaults: map[string][][2]string{}}
	p.takesLeaves = false
	src, window, from := p.src, p.window, p.pos
	p.src, p.window = src[:min(len(src), from+maxDoctype)], nil
	defer func() { p.src, p.window = src, window }()

	if p.match(doctypeHead) == nil {
		return p.badDoctype()
	}
	if p.accept("[") {
		for p.skipSpace(); !p.accept("]"); p.skipSpace() {
			if err := p.markupDeclaration(); err != nil {
				return err
			}
		}
		p.skipSpace()
	}
	if !p.accept(">") || IndexIllegal(src[from:p.pos]) >= 0 {
		return p.badDoctype()
	}
	return nil
}

func (p *Parser) badDoctype() error {
	return p.fail("the DOCTYPE is malformed, or larger than the limit of %d MiB", maxDoctype>>20)
}

func (p *Parser) markupDeclaration() error {
	if p.accept("<!--") {
		_, err := p.comment()
		return err
	}
	if groups := p.match(entityDecl); groups != nil {
		if _, known := p.doctype.entities[groups[2]]; known || groups[1] != "" {
			return nil
		}
		if location := groups[4]; location != "" {
			p.doctype.entities[strings.Clone(groups[2])] = entity{strings.Clone(location[1 : len(location)-1]), true}
			return nil
		}
		return p.declareEntity(strings.Clone(groups[2]), groups[3])
	}
	if groups := p.match(attlistHead); groups != nil {
		return p.declareAttributes(strings.Clone(groups[1]))
	}
	if p.match(ignoredDecl) == nil {
		return p.badDoctype()
	}
	return nil
}

func (p *Parser) declareEntity(name, quoted string) (err error) {
	text := charRef.ReplaceAllStringFunc(lineEnds.Replace(quoted[1:len(quoted)-1]), func(ref string) string {
		char := numbered(ref[len("&#") : len(ref)-1])
		if char == "" {
			err = p.fail("%.20s is not a character that XML allows", ref)
		}
		return char
	})
	p.doctype.entities[name] = entity{text: strings.Clone(text)}
	return err
}

func (p *Parser) declareAttributes(element string) error {
	d := p.doctype
	for groups := p.match(attributeDef); groups != nil; groups = p.match(attributeDef) {
		name, hasDefault, from := strings.Clone(groups[1]), groups[3] == "", len(p.out.text)
		if hasDefault {
			if err := p.quotedValue(); err != nil {
				return err
			}
		}
		if key := [2]string{element, name}; d.types[key] == "" {
			d.types[key] = strings.Clone(groups[2])
			if hasDefault {
				d.defaults[element] = append(d.defaults[element], [2]string{name, string(p.out.text[from:])})
			}
		}
		p.out.text = p.out.text[:from]
	}
	p.skipSpace()
	if !p.accept(">") || len(d.defaults[element]) > maxAttributes {
		return p.badDoctype()
	}
	return nil
}

// applyDeclaredAttributes adds the defaults that a start tag left out, and tidies values that are not CDATA.
func (p *Parser) applyDeclaredAttributes(element *tag) error {
	for _, d := range p.doctype.defaults[element.raw] {
		if err := p.spend(len(d[0]) + len(d[1])); err != nil {
			return err
		}
		t := p.names.tag(d[0])
		if t != nil && !slices.ContainsFunc(p.pending, func(a pendingAttribute) bool { return a.tag == t }) {
			p.pending = append(p.pending, p.stored(t, d[1]))
		}
	}
	for i, a := range p.pending {
		if kind := p.doctype.types[[2]string{element.raw, a.tag.raw}]; kind != "" && kind != "CDATA" {
			p.pending[i] = p.stored(a.tag, strings.Join(Fields(string(p.out.text[a.from:a.to])), " "))
		}
	}
	return nil
}

func (p *Parser) stored(t *tag, value string) pendingAttribute {
	from := len(p.out.text)
	p.addValue(value)
	return pendingAttribute{t, from, len(p.out.text)}
}

func (p *Parser) spend(size int) error {
	if p.doctype.added += size; p.doctype.added > maxExpansion {
		return p.fail("the DOCTYPE adds more than the limit of %d MiB to the document", maxExpansion>>20)
	}
	return nil
}

// expand calls read with an entity's text in view.
func (p *Parser) expand(name string, found entity, read func() error) error {
	d := p.doctype
	switch {
	case found.external:
		return p.fail("entity &%s; is external, and nothing outside the document is ever read", name)
	case len(d.expanding) == maxEntityNest || slices.Contains(d.expanding, name):
		return p.fail("entity &%s; refers to itself, or is nested deeper than the limit of %d", name, maxEntityNest)
	}
	if err := p.spend(len(found.text) + 1); err != nil {
		return err
	}
	p.here()
	src, pos, window := p.src, p.pos, p.window
	p.src, p.pos, p.window, d.expanding = found.text, 0, nil, append(d.expanding, name)
	err := read()
	p.src, p.pos, p.window, d.expanding = src, pos, window, d.expanding[:len(d.expanding)-1]
	return err
}

// entityContent reads the text of an entity that was referred to in content.
func (p *Parser) entityContent() error {
	floor := p.floor
	p.floor = len(p.open)
	for p.pos < len(p.src) {
		if err := p.token(); err != nil {
			return err
		}
	}
	if len(p.open) > p.floor {
		return p.atEnd()
	}
	p.floor = floor
	return nil
}

// EntityLocation returns the system identifier of an external entity that the DOCTYPE declares, or "".
func (d *Doc) EntityLocation(name string) string {
	if d.source == nil || d.source.doctype == nil || !d.source.doctype.entities[name].external {
		return ""
	}
	return d.source.doctype.entities[name].text
}
