package xsd

import (
	"slices"
	"strings"
)

// The values of Wildcard.Process.
const (
	strict = "strict"
	lax    = "lax"
	skip   = "skip"
)

func (w *Wildcard) allows(space string) bool { return slices.Contains(w.Namespaces, space) != w.Except }

func newWildcard(at site) *Wildcard {
	w := &Wildcard{Process: strict}
	if process := at.get("processContents"); process == lax || process == skip {
		w.Process = process
	}
	spaces, given := at.lookup("namespace")
	w.Except = !given
	for _, space := range strings.Fields(spaces) {
		switch space {
		case "##any":
			w.Except = true
		case "##other":
			w.Except, w.Namespaces = true, []string{at.target, ""}
		case "##targetNamespace":
			w.Namespaces = append(w.Namespaces, at.target)
		case "##local":
			w.Namespaces = append(w.Namespaces, "")
		default:
			w.Namespaces = append(w.Namespaces, space)
		}
	}
	return w
}

// combine makes the union or intersection of two wildcards, either of which may be nil.
// The result processes contents as the first does.
func combine(a, b *Wildcard, op func(x, y bool) bool) *Wildcard {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	w := &Wildcard{Process: a.Process, Except: op(a.Except, b.Except)}
	for _, space := range slices.Concat(a.Namespaces, b.Namespaces) {
		if op(a.allows(space), b.allows(space)) != w.Except && !slices.Contains(w.Namespaces, space) {
			w.Namespaces = append(w.Namespaces, space)
		}
	}
	return w
}

func either(x, y bool) bool { return x || y }
func both(x, y bool) bool   { return x && y }

func (w *Wildcard) describe() string {
	spaces := make([]string, len(w.Namespaces))
	for i, space := range w.Namespaces {
		spaces[i] = describeSpace(space)
	}
	switch {
	case !w.Except:
		return "an element in " + list(spaces)
	case len(spaces) == 0:
		return "any element"
	default:
		return "an element not in " + list(slices.Compact(spaces))
	}
}
