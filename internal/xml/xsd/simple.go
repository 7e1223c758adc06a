package xsd

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"trestle/internal/xml/tree"
)

type whitespace uint8

const (
	preserve whitespace = iota
	replace
	collapse
)

// form is the extra rule of a built-in type derived from xs:string.
type form uint8

const (
	anyForm form = iota
	languageForm
	tokenForm
	nameForm
	ncNameForm
	idForm
	idRefForm
)

// facets are those of a type and all its bases. Each has its complaint ready, because
// a valid value of a union fails the members before its own.
type facets struct {
	expected    string // what the built-in type wants
	patterns    []pattern
	enumeration map[value]bool
	oneOf       string
	bounds      []bound
	sizes       []size
}

type pattern struct {
	regexp   *regexp.Regexp
	expected string
}

// bound is a minInclusive, minExclusive, maxInclusive or maxExclusive facet.
type bound struct {
	limit     value
	side      int // of the limit on which values lie: -1 or 1
	inclusive bool
	expected  string
}

type measure uint8

const (
	length measure = iota
	totalDigits
	fractionDigits
)

// size is a facet that counts characters, bytes, items or digits.
type size struct {
	of          measure
	least, most int64
	expected    string
}

// scope is where a text stands.
type scope struct {
	doc   *tree.Doc // resolves the prefix of a QName; nil for text outside any document
	node  tree.Node
	ids   *idTable // collects IDs and references to them, unless nil
	exact bool     // the value of a list is wanted, and not only its validity
}

// parse reads text into v. It returns "", or what was expected instead.
func (s *Simple) parse(text string, in *scope, v *value) (expected string) {
	text = s.whitespace.apply(text)
	*v = value{kind: s.Primitive}
	switch {
	case s.Item != nil:
		expected = s.parseList(text, in, v)
	case s.Members != nil:
		text, expected = s.parseUnion(text, in, v)
	case !s.parseAtom(text, in, v):
		expected = s.expected
	}
	if expected != "" {
		return expected
	}
	if expected = s.checkFacets(text, v); expected == "" && s.form >= idForm && in.ids != nil {
		return in.ids.add(s.form, text, in.node)
	}
	return expected
}

func (s *Simple) parseAtom(text string, in *scope, v *value) bool {
	switch s.Primitive {
	case AnySimple, String:
		v.kind, v.text = String, text
		return s.form == anyForm || s.form.fits(text)
	case Boolean:
		return v.parseBoolean(text)
	case Decimal:
		return v.parseDecimal(text, s.Integer)
	case Float:
		return v.parseFloat(text, 32)
	case Double:
		return v.parseFloat(text, 64)
	case Duration:
		return v.parseDuration(text)
	case HexBinary:
		return v.parseHex(text)
	case Base64Binary:
		return v.parseBase64(text)
	case AnyURI:
		v.text = text
		return isURI(text)
	case QName, Notation:
		prefix, local, ok := tree.SplitName(text)
		if v.text = local; ok && in.doc != nil {
			v.rest, ok = in.doc.Resolve(in.node, prefix)
		}
		return ok
	default:
		return v.parseMoment(text)
	}
}

func (f form) fits(text string) bool {
	switch f {
	case languageForm:
		return isLanguage(text)
	case tokenForm:
		return isNameToken(text)
	case nameForm:
		return isName(text)
	default:
		return tree.IsName(text)
	}
}

// parseList keeps the number of items in v.number.
func (s *Simple) parseList(text string, in *scope, v *value) (expected string) {
	var key []byte
	count := int64(0)
	for ; text != ""; count++ {
		var item string
		item, text, _ = strings.Cut(text, " ")
		if expected := s.Item.parse(item, in, v); expected != "" {
			return expected
		}
		if in.exact || s.enumeration != nil {
			key = v.appendTo(key)
		}
	}
	*v = value{text: string(key), number: count}
	return ""
}

func (s *Simple) parseUnion(text string, in *scope, v *value) (normalized, expected string) {
	inner := *in
	inner.exact = in.exact || s.enumeration != nil
	for _, member := range s.Members {
		if member.parse(text, &inner, v) == "" {
			return member.whitespace.apply(text), ""
		}
	}
	return "", s.expected
}

func (f *facets) checkFacets(text string, v *value) (expected string) {
	for i := range f.bounds {
		b := &f.bounds[i]
		if order := v.compare(&b.limit); order != b.side && (order != 0 || !b.inclusive) {
			return b.expected
		}
	}
	for i := range f.sizes {
		s := &f.sizes[i]
		if n := v.count(s.of); n < s.least || n > s.most {
			return s.expected
		}
	}
	for _, p := range f.patterns {
		if !p.regexp.MatchString(text) {
			return p.expected
		}
	}
	if f.enumeration != nil && !f.enumeration[*v] {
		return f.oneOf
	}
	return ""
}

func (v *value) count(of measure) int64 {
	switch {
	case of == totalDigits:
		return int64(len(v.text) + len(v.rest))
	case of == fractionDigits:
		return int64(len(v.rest))
	case v.kind == String || v.kind == AnyURI:
		return int64(utf8.RuneCountInString(v.text))
	default:
		return v.number
	}
}

func (w whitespace) apply(text string) string {
	if w != preserve {
		for i := range len(text) {
			if text[i] <= ' ' {
				return w.normalize(text)
			}
		}
	}
	return text
}

var toSpaces = strings.NewReplacer("\t", " ", "\n", " ", "\r", " ")

func (w whitespace) normalize(text string) string {
	if w == replace {
		return toSpaces.Replace(text)
	}
	text = toSpaces.Replace(tree.TrimSpace(text))
	if !strings.Contains(text, "  ") {
		return text
	}
	return strings.Join(tree.Fields(text), " ")
}
