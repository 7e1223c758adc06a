package biztalk

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"trestle/internal/setting"
	"trestle/internal/xml/tree"
)

// element is a place in one of BizTalk's XML files. The zero value is an element that is not there, and is empty.
type element struct {
	doc  *tree.Doc
	node tree.Node
	file string
	line int // of the element whose text held this document, if any did
	// tokens holds the values of the Deployment Framework's ${Name}.
	tokens map[string]string
}

// parseText ignores the declared encoding, which is often not the file's.
func parseText(file, text string) (element, error) {
	doc, err := (&tree.Parser{KeepLines: true}).ParseText(text)
	if err != nil {
		return element{}, err
	}
	return element{doc: doc, node: doc.RootElement(), file: file}, nil
}

func (e element) exists() bool { return e.doc != nil }

func (e element) name() string {
	if !e.exists() {
		return ""
	}
	return e.doc.Name(e.node).Local
}

func (e element) place() setting.Place {
	if e.exists() && e.line == 0 {
		return setting.Place{File: e.file, Line: e.doc.Line(e.node)}
	}
	return setting.Place{File: e.file, Line: e.line}
}

// all follows a path of names, in any letter case, with slashes between. * is any name.
func (e element) all(path string) (found []element) {
	if !e.exists() {
		return nil
	}
	name, rest, deeper := strings.Cut(path, "/")
	for node := range e.doc.Elements(e.node) {
		child := e
		if child.node = node; name != "*" && !strings.EqualFold(child.name(), name) || e.doc.IsNil(node) {
			continue
		}
		if deeper {
			found = append(found, child.all(rest)...)
		} else {
			found = append(found, child)
		}
	}
	return found
}

// descendants returns the element and all within it.
func (e element) descendants() (found []element) {
	if !e.exists() {
		return nil
	}
	for inner := e; inner.node < e.doc.End(e.node); inner.node++ {
		if e.doc.Kind(inner.node) == tree.Element {
			found = append(found, inner)
		}
	}
	return found
}

func (e element) child(path string) element {
	if found := e.all(path); len(found) > 0 {
		return found[0]
	}
	return element{file: e.file, line: e.place().Line}
}

var token = regexp.MustCompile(`\$\{[^{}]+\}`)

func (e element) filled(text string) string {
	if e.tokens != nil {
		text = token.ReplaceAllStringFunc(text, func(written string) string {
			if value, ok := e.tokens[strings.ToLower(written[2:len(written)-1])]; ok {
				return value
			}
			return written
		})
	}
	return text
}

func (e element) value() string {
	if !e.exists() {
		return ""
	}
	return strings.TrimSpace(e.filled(e.doc.Value(e.node)))
}

func (e element) attribute(name string) string {
	if !e.exists() {
		return ""
	}
	value, _ := e.doc.Attribute(e.node, "", name)
	return e.filled(value)
}

func (e element) text(path string) string { return e.child(path).value() }

func (e element) is(path string) bool { return isTrue(e.text(path)) }

func isTrue(text string) bool {
	return slices.Contains([]string{"true", "-1", "1"}, strings.ToLower(text))
}

func (e element) number(path string, otherwise int) int {
	if number, err := strconv.Atoi(e.text(path)); err == nil {
		return number
	}
	return otherwise
}

// nested returns the root of the document that the element holds as text, or unescaped as the Deployment Framework allows.
func (e element) nested() (element, error) {
	if inner := e.child("*"); inner.exists() || e.value() == "" {
		return inner, nil
	}
	text := strings.TrimSpace(e.doc.Value(e.node))
	if !strings.HasPrefix(text, "<") {
		text = e.value()
	}
	doc, err := new(tree.Parser).ParseText(text)
	if err != nil {
		return element{}, err
	}
	return element{doc, doc.RootElement(), e.file, e.place().Line, e.tokens}, nil
}
