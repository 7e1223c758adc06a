package xsd

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"trestle/internal/xml/tree"
)

// restrict derives a type from base by the facets under at.
func (b *builder) restrict(base *Simple, at site) *Simple {
	s := new(*base)
	s.bounds, s.sizes, s.patterns = slices.Clip(s.bounds), slices.Clip(s.sizes), slices.Clip(s.patterns)
	var patterns []string
	var choices []site
	for facet := range at.children {
		switch text, _ := facet.lookup("value"); facet.kind() {
		case "pattern":
			patterns = append(patterns, text)
		case "enumeration":
			choices = append(choices, facet)
		case "whiteSpace":
			s.whitespace = max(s.whitespace, map[string]whitespace{"replace": replace, "collapse": collapse}[tree.TrimSpace(text)])
		case "minInclusive", "minExclusive", "maxInclusive", "maxExclusive":
			b.addBound(s, facet)
		case "length", "minLength", "maxLength", "totalDigits", "fractionDigits":
			b.addSize(s, facet)
		case "simpleType", "attribute", "attributeGroup", "anyAttribute":
		default:
			b.fail(facet, "xs:%s is not a facet of XML Schema 1.0", facet.kind())
		}
	}
	if patterns != nil {
		b.addPattern(s, at, patterns)
	}
	if choices != nil {
		b.enumerate(s, base, choices)
	}
	return s
}

func (b *builder) addBound(s *Simple, facet site) {
	text, limit := facet.get("value"), value{kind: s.Primitive}
	if s.Primitive < Decimal || s.Primitive > GMonth {
		b.fail(facet, "xs:%s applies only to numbers, dates, times and durations", facet.kind())
	} else if !s.parseAtom(text, nil, &limit) {
		b.fail(facet, "xs:%s is %q: expected %s", facet.kind(), text, s.expected)
	}
	s.bounds = append(s.bounds, newBound(facet.kind(), limit, text))
}

func newBound(facet string, limit value, text string) bound {
	switch facet {
	case "minInclusive":
		return bound{limit, 1, true, "at least " + text}
	case "minExclusive":
		return bound{limit, 1, false, "more than " + text}
	case "maxInclusive":
		return bound{limit, -1, true, "at most " + text}
	default:
		return bound{limit, -1, false, "less than " + text}
	}
}

func (b *builder) addSize(s *Simple, facet site) {
	n, unit := b.count(facet, facet.kind(), facet.get("value")), "character"
	switch {
	case s.Item != nil:
		unit = "item"
	case s.Primitive == HexBinary || s.Primitive == Base64Binary:
		unit = "byte"
	case s.Primitive == QName || s.Primitive == Notation:
		return // the standard says that these meet any length
	}
	if n != 1 {
		unit += "s"
	}
	s.sizes = append(s.sizes, map[string]size{
		"length":         {length, n, n, fmt.Sprintf("exactly %d %s", n, unit)},
		"minLength":      {length, n, math.MaxInt64, fmt.Sprintf("at least %d %s", n, unit)},
		"maxLength":      {length, 0, n, fmt.Sprintf("at most %d %s", n, unit)},
		"totalDigits":    {totalDigits, 0, n, fmt.Sprintf("at most %d digits", n)},
		"fractionDigits": {fractionDigits, 0, n, fmt.Sprintf("at most %d digits after the point", n)},
	}[facet.kind()])
}

func (b *builder) addPattern(s *Simple, at site, sources []string) {
	id := strings.Join(sources, "\x00")
	if b.patterns[id] == nil {
		compiled, err := compilePatterns(sources)
		if err != nil {
			b.fail(at, "%v", err)
			return
		}
		b.patterns[id] = compiled
	}
	s.patterns = append(s.patterns, pattern{b.patterns[id], "text that matches " + list(sources)})
}

// enumerate leaves out a choice that the base type refuses, since no document could use it.
func (b *builder) enumerate(s, base *Simple, choices []site) {
	s.enumeration = make(map[value]bool, len(choices))
	quoted := make([]string, len(choices))
	for i, facet := range choices {
		text, _ := facet.lookup("value")
		var v value
		if base.parse(text, &scope{doc: facet.doc, node: facet.node, exact: true}, &v) == "" {
			s.enumeration[v] = true
		}
		quoted[i] = strconv.Quote(text)
	}
	s.oneOf = list(quoted)
}

// describe says briefly what the type wants.
func (s *Simple) describe() string {
	switch {
	case s.oneOf != "":
		return s.oneOf
	case len(s.patterns) > 0:
		return s.patterns[len(s.patterns)-1].expected
	case s.Item != nil:
		return "a list, each item " + s.Item.describe()
	case len(s.bounds) > 0:
		return s.expected + " that is " + s.bounds[len(s.bounds)-1].expected
	case len(s.sizes) > 0:
		return s.expected + " of " + s.sizes[len(s.sizes)-1].expected
	default:
		return s.expected
	}
}
