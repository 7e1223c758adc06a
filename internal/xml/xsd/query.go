package xsd

import (
	"cmp"
	"errors"
	"slices"
	"strings"
)

// Derived lists, by name, the types that extend or restrict a complex type at any remove.
// An element of that type may take one of them with xsi:type.
func (s *Schema) Derived(t *Type) (derived []*Type) {
	if t.Name == nil || !t.Complex {
		return nil
	}
	for _, other := range s.types {
		if other != t && other.derivesFrom(t, 0) {
			derived = append(derived, other)
		}
	}
	slices.SortFunc(derived, func(a, b *Type) int { return strings.Compare(a.Name.MessageType(), b.Name.MessageType()) })
	return derived
}

// Child is an element that a type allows inside it.
type Child struct {
	*Element
	Repeats bool // a valid document may have it more than once
}

// Children lists the elements that the type allows, each name once, in source order.
func (t *Type) Children() []Child {
	if t.model == nil {
		return nil
	}
	var children []Child
	for _, leaf := range t.model.leaves {
		if leaf.Element == nil {
			continue
		}
		for _, e := range append([]*Element{leaf.Element}, leaf.Element.Substitutes...) {
			if places := t.model.named[e.Name.Key]; places[0].at == leaf {
				children = append(children, Child{e, repeats(places)})
			}
		}
	}
	return children
}

func repeats(places []candidate) bool {
	for i, c := range places {
		shared := i == 0
		for p := c.at; p != nil; p = p.parent {
			if p.Max > 1 {
				return true
			}
			if !shared && p.holds(places[i-1].at) {
				if shared = true; p.Group == nil || p.Group.Compositor != Choice {
					return true
				}
			}
		}
	}
	return false
}

// Check returns an error that says what was expected, unless text is a value of the type.
func (s *Simple) Check(text string) error {
	var v value
	if expected := s.parse(text, &scope{}, &v); expected != "" {
		return errors.New(mismatch(text, expected))
	}
	return nil
}

// Accepts reports whether text is a value of the type.
func (s *Simple) Accepts(text string) bool {
	var v value
	return s.parse(text, &scope{}, &v) == ""
}

// Builtin returns the built-in simple type of a local name, such as "date", or nil.
func Builtin(name string) *Simple {
	if t := builtins[name]; t != nil {
		return t.Simple
	}
	return nil
}

// IsNumber reports whether the type's values are numbers.
func (s *Simple) IsNumber() bool {
	return s.Primitive == Decimal || s.Primitive == Float || s.Primitive == Double
}

// PlainNumber writes a valid decimal, float or double as JSON would: with no plus sign, no leading
// zeros and digits on both sides of any point. It keeps every digit of the fraction.
func PlainNumber(text string) string {
	unsigned := strings.TrimLeft(text, "+-")
	whole, rest := digits(unsigned)
	fraction, exponent := digits(strings.TrimPrefix(rest, "."))
	isWord := whole == "" && fraction == "" // INF or NaN
	barePoint := fraction == "" && exponent != rest
	if isWord || text[0] != '+' && !barePoint && (len(whole) == 1 || whole != "" && whole[0] != '0') {
		return text
	}
	plain := cmp.Or(strings.TrimLeft(whole, "0"), "0")
	if text[0] == '-' {
		plain = "-" + plain
	}
	if fraction != "" {
		plain += "." + fraction
	}
	return plain + exponent
}
