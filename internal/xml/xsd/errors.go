package xsd

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"trestle/internal/xml/tree"
)

const (
	maxProblems  = 20
	maxListed    = 12
	maxQuoteSize = 80
)

// Problem is one way in which a document breaks its schema.
type Problem struct {
	Path  string // such as /Order/Line[2]/@sku
	Line  int    // 0 if the document has no lines
	Cause string // what was found, and what was expected
}

func (p Problem) String() string {
	if p.Line == 0 {
		return p.Path + ": " + p.Cause
	}
	return fmt.Sprintf("%s (line %d): %s", p.Path, p.Line, p.Cause)
}

// Problems is the error for an invalid document: its first problems, at most 20.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "; ")
}

// PathOf spells the place of a node for a person: /Order/Line[2]/@sku.
func PathOf(doc *tree.Doc, n tree.Node) string {
	var steps []string
	for ; n > tree.Root; n = doc.Parent(n) {
		steps = append(steps, "/"+stepTo(doc, n))
	}
	slices.Reverse(steps)
	return strings.Join(steps, "")
}

func stepTo(doc *tree.Doc, n tree.Node) string {
	name := doc.Name(n)
	if doc.Kind(n) == tree.Attribute {
		return "@" + name.Local
	}
	position, namesakes := 0, 0
	for sibling := range doc.Elements(doc.Parent(n)) {
		if doc.Name(sibling).Key == name.Key {
			namesakes++
		}
		if sibling == n {
			position = namesakes
		}
	}
	if namesakes == 1 {
		return name.Local
	}
	return fmt.Sprintf("%s[%d]", name.Local, position)
}

func quote(text string) string {
	if len(text) <= maxQuoteSize {
		return strconv.Quote(text)
	}
	return strconv.Quote(strings.ToValidUTF8(text[:maxQuoteSize], "")) + "..."
}

func mismatch(text, expected string) string { return "found " + quote(text) + ", expected " + expected }

// list joins alternatives: "a, b or c".
func list(items []string) string {
	switch last := len(items) - 1; {
	case last < 0:
		return "nothing"
	case last == 0:
		return items[0]
	case last >= maxListed:
		return fmt.Sprintf("%s or one of %d others", strings.Join(items[:maxListed-2], ", "), len(items)-maxListed+2)
	default:
		return strings.Join(items[:last], ", ") + " or " + items[last]
	}
}

func describeSpace(space string) string {
	if space == "" {
		return "no namespace"
	}
	return "namespace " + space
}

// unexpected explains why an element is none of some that would do. A wrong namespace is the usual slip.
func unexpected(found *tree.Name, wanted []*Element, others ...string) string {
	var names []string
	for _, e := range wanted {
		if e.Name.Local == found.Local && e.Name.Space != found.Space {
			return fmt.Sprintf("this element is in %s, expected %s", describeSpace(found.Space), describeSpace(e.Name.Space))
		}
		names = append(names, e.Name.Local)
	}
	return fmt.Sprintf("found %s, expected %s", found.Local, list(append(names, others...)))
}

// choicesAt returns the elements that may stand at some leaves, and descriptions of the wildcards among them.
func choicesAt(leaves []*place) (elements []*Element, wildcards []string) {
	for _, leaf := range leaves {
		if leaf.Element == nil {
			wildcards = append(wildcards, leaf.Wildcard.describe())
			continue
		}
		if !leaf.Element.Abstract {
			elements = append(elements, leaf.Element)
		}
		elements = append(elements, leaf.Element.Substitutes...)
	}
	return elements, wildcards
}
