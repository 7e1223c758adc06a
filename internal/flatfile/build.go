package flatfile

import (
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"trestle/internal/xml/tree"
)

var (
	instancePrefix = tree.NewName("", "xsi", "")
	nilAttribute   = tree.NewName(tree.InstanceNamespace, "nil", "xsi")
)

const (
	maxNotes   = 100    // on one message
	manyTokens = 10_000 // from here on, room is made ahead
)

// builder turns the tokens of a message into its tree.
type builder struct {
	tree    tree.Builder
	lenient bool
	scratch []byte
	lent    *tree.Doc // if set, each body message is built in its place

	g      *Grammar
	text   string
	tokens []token
	// The line that the text has at the position counted, which moves as lines are asked for.
	line, counted int

	notes []string
	fault *Fault
}

func (b *builder) build(p *parser, g *Grammar, start, line int) *tree.Doc {
	b.g, b.text, b.tokens, b.counted, b.line = g, p.text, p.tokens, start, line
	b.notes, b.fault = nil, nil
	b.tree.Begin()
	if len(p.tokens) > manyTokens {
		b.tree.Reserve(2*len(p.tokens), p.pos-start)
	}
	if root := &b.tokens[0]; root.node.kind == field {
		b.tree.Leaf(root.node.name, b.value(root))
	} else {
		b.record(0)
	}
	if b.fault != nil {
		return nil
	}
	if b.lent != nil && g == p.body {
		b.tree.Lend(b.lent)
		return b.lent
	}
	return b.tree.Finish()
}

// after returns the index of the token that follows token i and all that it contains.
func (b *builder) after(i int) int {
	if t := &b.tokens[i]; t.node.kind != field {
		return int(t.to)
	}
	return i + 1
}

func (b *builder) record(index int) {
	n, end := b.tokens[index].node, b.after(index)
	if end-index > 3 && !b.lenient && len(n.delimiter.text) == 1 && n.delimiter.loose == "" {
		b.dropSpaces(n, b.tokens[index+2:end])
	}
	if n.kind == positional && (b.g.earlyEnd || b.g.earlyOmit) && !b.g.byBytes {
		b.checkAccents(index, end)
	}
	if n.shuffled {
		slices.SortFunc(b.tokens[index+1:end], func(x, y token) int { return x.node.place - y.node.place })
	}
	b.tree.Start(n.name)
	for i := index + 1; n.hasAttributes && i < end; i = b.after(i) {
		if t := &b.tokens[i]; t.node.attribute {
			if value := b.value(t); value != "" || b.keepsEmpty(t.node) {
				b.tree.Attribute(t.node.name, value)
			}
		}
	}
	for i := index + 1; i < end; i++ {
		t := &b.tokens[i]
		if t.node.kind == field {
			b.field(t)
			continue
		}
		if t.flags&dropped != 0 {
			b.note(t, "", "the required record is missing")
		} else if !b.g.suppressEmpty || b.holdsText(i) {
			b.record(i)
		}
		i = int(t.to) - 1
	}
	b.tree.End()
}

// dropSpaces counts a space as part of the delimiter if each unwrapped value after the first begins with one, as in "1, Ada, Paris".
func (b *builder) dropSpaces(record *node, later []token) {
	for i := range later {
		t := &later[i]
		if t.node.kind != field || t.node.record != record || t.node.pad != " " || t.flags&wrapped == 0 && (t.from == t.to || b.text[t.from] != ' ') {
			return
		}
	}
	for i := range later {
		if t := &later[i]; t.flags&wrapped == 0 {
			t.from++
		}
	}
}

func (b *builder) holdsText(index int) bool {
	return slices.ContainsFunc(b.tokens[index:b.after(index)], func(t token) bool {
		return t.node.kind == field && b.trim(&t, b.text[t.from:t.to]) != ""
	})
}

// keepsEmpty reports whether an empty field appears in the tree. An optional number or date does not, since it would be invalid.
func (b *builder) keepsEmpty(n *node) bool {
	return !b.g.suppressEmpty && (b.lenient || !n.typed || required(n))
}

func (b *builder) field(t *token) {
	n := t.node
	if n.attribute {
		return
	}
	switch value := b.value(t); {
	case n.name == nil:
		if value != "" {
			b.refuse(t, value, "the schema has no field for this column", "the value was left out")
		}
	case value != "":
		b.tree.Leaf(n.name, value)
	case n.nillable && n.typed && !b.lenient && !b.g.suppressEmpty:
		b.tree.Start(n.name)
		b.tree.Declare(instancePrefix, tree.InstanceNamespace)
		b.tree.Attribute(nilAttribute, "true")
		b.tree.End()
	case b.keepsEmpty(n):
		b.tree.Leaf(n.name, "")
	}
}

// value returns the value of a field, which lasts until the next call.
func (b *builder) value(t *token) string {
	n, value := t.node, b.text[t.from:t.to]
	if t.flags&escaped != 0 {
		value = unescape(value, t)
	}
	if n.pad != "" && value != "" && (n.right || value[len(value)-1] == n.pad[len(n.pad)-1]) {
		value = b.trim(t, value)
	}
	if n.typed && !b.lenient && value != "" && (value[0] == ' ' || value[len(value)-1] == ' ') {
		value = strings.Trim(value, " ")
	}
	if value != "" && (value[0] == noBreakSpace[0] || value[len(value)-1] == noBreakSpace[1]) {
		value = b.trimNoBreak(n, value)
	}
	if t.flags&wrapped != 0 && (t.flags&odd != 0 || strings.IndexByte(value, '\n') >= 0) {
		b.checkQuotedLines(t, value)
	}
	if t.flags&^(wrapped|escaped) != 0 {
		value = b.inspect(t, value)
	}
	if n.date == nil || value == "" {
		return value
	}
	return b.date(t, value)
}

func (b *builder) date(t *token, value string) string {
	n := t.node
	when, err := n.date.Parse(strings.TrimLeft(value, " "))
	if err != nil {
		b.fail(t, value, "expected a date of the form "+n.date.String())
		return value
	}
	b.scratch = n.iso.Append(b.scratch[:0], when)
	return unsafe.String(unsafe.SliceData(b.scratch), len(b.scratch))
}

func (b *builder) trim(t *token, value string) string {
	n := t.node
	if n.pad == "" || value == "" || t.flags&wrapped != 0 && n.minWidth == 0 {
		return value
	}
	if n.right {
		value = strings.TrimLeft(value, n.pad)
	} else {
		value = strings.TrimRight(value, n.pad)
	}
	if value == "" && n.pad == "0" && (n.typed || !b.lenient) {
		return "0"
	}
	return value
}

func unescape(text string, t *token) string {
	n, out := t.node, make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if n.escaper != "" && strings.HasPrefix(text[i:], n.escaper) {
			i += len(n.escaper)
		} else if t.flags&wrapped != 0 && strings.HasPrefix(text[i:], n.quote) {
			i += len(n.quote)
		}
		if i < len(text) {
			out = append(out, text[i])
		}
	}
	return string(out)
}

// inspect deals with what the scan found unusual in a value.
func (b *builder) inspect(t *token, value string) string {
	if t.flags&folded != 0 {
		b.note(t, value, "the value holds a surplus delimiter")
	}
	if t.flags&short != 0 {
		b.note(t, value, "the line ends before the field is complete")
	}
	value = strings.ReplaceAll(value, "\r\n", "\n")
	return strings.Map(func(r rune) rune {
		if r >= ' ' && r != 0xFFFE && r != 0xFFFF || r == '\t' || r == '\n' || r == '\r' {
			return r
		}
		b.refuse(t, value, fmt.Sprintf("XML cannot hold the character %U", r), "it was removed")
		return -1
	}, value)
}

// refuse fails the message, or in lenient mode notes the cause and what was done about it.
func (b *builder) refuse(t *token, value, cause, remedy string) {
	if b.lenient {
		b.note(t, value, cause+": "+remedy)
	} else {
		b.fail(t, value, cause)
	}
}

func (b *builder) fail(t *token, value, cause string) {
	if b.fault == nil {
		b.fault = b.locate(t, value, cause)
	}
}

func (b *builder) note(t *token, value, cause string) {
	if len(b.notes) < maxNotes {
		b.notes = append(b.notes, b.locate(t, value, cause).Error())
	} else if len(b.notes) == maxNotes {
		b.notes = append(b.notes, "further values were changed too")
	}
}

func (b *builder) locate(t *token, value, cause string) *Fault {
	if pos := int(t.from); pos >= b.counted {
		b.line += countLines(b.text[b.counted:pos])
	} else {
		b.line -= countLines(b.text[pos:b.counted])
	}
	b.counted = int(t.from)
	return &Fault{Line: b.line, Field: t.node.label(), Value: excerpt(value), Cause: cause}
}
