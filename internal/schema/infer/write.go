package infer

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"

	"trestle/internal/xml/xsd"
)

type writer struct {
	out    bytes.Buffer
	depth  int
	space  string
	types  map[string]string
	used   map[string]bool // the keys of types that named a field
	fields []Field
}

func (w *writer) line(format string, args ...any) {
	fmt.Fprintf(&w.out, strings.Repeat("  ", w.depth)+format+"\n", args...)
}

// tag writes an element of XML Schema around whatever inside writes.
func (w *writer) tag(name, attributes string, inside func()) {
	if inside == nil {
		w.line("<xs:%s%s/>", name, attributes)
		return
	}
	w.line("<xs:%s%s>", name, attributes)
	w.depth++
	inside()
	w.depth--
	w.line("</xs:%s>", name)
}

// attribute spells an attribute, if it is wanted.
func attribute(name, value string, wanted bool) string {
	if !wanted {
		return ""
	}
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(value)) // a Builder cannot fail
	return " " + name + `="` + escaped.String() + `"`
}

func (w *writer) schema(root *node) {
	w.line(`<?xml version="1.0" encoding="utf-8"?>`)
	w.tag("schema", attribute("xmlns:xs", xsd.Namespace, true)+attribute("targetNamespace", w.space, w.space != ""), func() {
		w.element(root, Field{}, "")
	})
}

// element declares n. at has the path of its parent, and its own bounds.
func (w *writer) element(n *node, at Field, more string) {
	at.Path += "/" + n.name.Local
	name := attribute("name", n.name.Local, true)
	more += attribute("nillable", "true", n.nils > 0)
	if len(n.children) == 0 && len(n.attributes) == 0 && !n.anyAttribute {
		w.tag("element", name+attribute("type", w.typeOf(n, at), true)+more, nil)
		return
	}
	w.tag("element", name+more, func() {
		w.tag("complexType", attribute("mixed", "true", n.hasText && len(n.children) > 0), func() {
			if len(n.children) > 0 {
				w.children(n, at.Path)
				w.attributes(n, at.Path)
				return
			}
			w.tag("simpleContent", "", func() {
				w.tag("extension", attribute("base", w.typeOf(n, at), true), func() { w.attributes(n, at.Path) })
			})
		})
	})
}

func (w *writer) children(n *node, path string) {
	// Elements of another namespace cannot be declared in this file, so a wildcard lets them in.
	foreign := func(child *node) bool { return child.name.Space != w.space && child.name.Space != "" }
	group := "sequence"
	switch {
	case !n.unordered:
	case slices.ContainsFunc(n.children, func(child *node) bool { return child.repeats || foreign(child) }):
		group = "choice"
	default:
		group = "all"
	}
	w.tag(group, bounds(group == "choice", group == "choice"), func() {
		for _, child := range n.children {
			at := Field{Path: path, Repeats: child.repeats, Optional: child.parents < n.count-n.nils}
			if foreign(child) {
				w.tag("any", attribute("namespace", child.name.Space, true)+` processContents="lax"`+bounds(at.Optional, at.Repeats), nil)
			} else {
				w.element(child, at, attribute("form", "qualified", child.name.Space != "")+bounds(at.Optional, at.Repeats))
			}
		}
	})
}

func bounds(optional, repeats bool) string {
	return attribute("minOccurs", "0", optional) + attribute("maxOccurs", "unbounded", repeats)
}

func (w *writer) attributes(n *node, path string) {
	for _, a := range n.attributes {
		at := Field{Path: path + "/@" + a.name.Local, Optional: a.parents < n.count}
		w.tag("attribute", attribute("name", a.name.Local, true)+attribute("type", w.typeOf(a, at), true)+
			attribute("use", "required", !at.Optional), nil)
	}
	if n.anyAttribute {
		w.tag("anyAttribute", ` processContents="lax"`, nil)
	}
}

// typeOf lists a field, and returns its type as the schema spells it.
func (w *writer) typeOf(n *node, field Field) string {
	field.Type, field.Example = n.textType(), n.example
	for _, key := range []string{n.name.Local, field.Path} {
		if chosen, ok := w.types[key]; ok {
			field.Type, w.used[key] = chosen, true
		}
	}
	w.fields = append(w.fields, field)
	return "xs:" + field.Type
}
