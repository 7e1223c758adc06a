package flatfile

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"trestle/internal/charset"
	"trestle/internal/dotnet/datefmt"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xsd"
)

type compiler struct {
	g      *Grammar
	schema notes
	depth  int
	// numbers holds each node's sequence_number, which places attributes among elements.
	numbers map[*node]int
	err     error
}

// Describes reports whether a schema is marked as describing flat text.
func Describes(schema *xsd.Schema) bool {
	return strings.EqualFold(schema.Info.Find(BizTalkNamespace, "schemaInfo").Get("standard"), "Flat File")
}

// Compile makes the grammar of the messages whose root is the given element of the schema.
func Compile(schema *xsd.Schema, root *xsd.Element) (*Grammar, error) {
	c := &compiler{g: &Grammar{}, numbers: map[*node]int{}}
	c.readSchemaInfo(schema)
	c.g.root = c.element(root, nil, nil)
	if c.err != nil {
		return nil, fmt.Errorf("%s: %w", schema.Path, c.err)
	}
	c.g.link()
	return c.g, nil
}

func (c *compiler) readSchemaInfo(schema *xsd.Schema) {
	g, info := c.g, c.notes("the schema", BizTalkNamespace, "schemaInfo", schema.Info)
	c.schema = info
	if g.charset = strings.TrimSpace(info.get("codepage")); g.charset == "0" {
		g.charset = ""
	}
	if err := charset.Check(g.charset); err != nil {
		info.fail("%w", err)
	}
	g.byBytes = info.flag("count_positions_by_byte", info.flag("count_positions_by_bytes", false))
	g.suppressEmpty = info.flag("suppress_empty_nodes", false)
	g.breakUp = info.flag("allow_message_breakup_of_infix_root", false)
	g.holdBack = info.word("parser_optimization", "speed", "complexity") == "complexity"
	g.earlyEnd = info.flag("allow_early_termination", false)
	g.earlyOmit = g.earlyEnd && info.flag("early_terminate_optional_fields", false)
	switch strings.TrimSuffix(strings.ToLower(info.get("case")), "case") {
	case "upper":
		g.foldCase = strings.ToUpper
	case "lower":
		g.foldCase = strings.ToLower
	}
	ranges := schema.Info.Find(BizTalkNamespace, "schemaInfo").Children().Find(BizTalkNamespace, "restrictedCharacterRanges")
	for _, interval := range ranges.Children() {
		g.restricted = append(g.restricted, [2]rune{c.bound(interval.Get("start")), c.bound(interval.Get("end"))})
	}
	own := c.notes("the schema", Namespace, "file", schema.Info)
	g.headerNames = own.word("header", "names") != ""
	g.bom = own.flag("byte_order_mark", false)
	g.titleRows = own.number("title_rows")
}

// bound reads an end of a restricted range: a character, or its code.
func (c *compiler) bound(text string) rune {
	if r, size := utf8.DecodeRuneInString(text); size > 0 && size == len(text) {
		return r
	}
	code, err := strconv.ParseInt(text, 0, 32)
	if err != nil {
		c.schema.fail("a restricted range ends at %q, which is neither a character nor a code such as 0x1F", text)
	}
	return rune(code)
}

// enter counts a new node, and reports whether compiling may go on below it.
func (c *compiler) enter(label string) bool {
	c.g.nodes++
	c.depth++
	switch {
	case c.err != nil:
	case c.depth > maxDepth:
		c.err = fmt.Errorf("%s is nested deeper than the limit of %d levels: a flat-file record cannot contain itself", label, maxDepth)
	case c.g.nodes > maxNodes:
		c.err = fmt.Errorf("the schema has more than the limit of %d fields and records", maxNodes)
	}
	return c.err == nil
}

func (c *compiler) element(e *xsd.Element, near xsd.AppInfo, record *node) *node {
	n := &node{name: e.Name, min: 1, max: 1, record: record, preset: e.Preset}
	defer func() { c.depth-- }()
	if !c.enter(e.Name.Local) {
		return n
	}
	if t := e.Type; t.Base == nil || t.Simple != nil && len(t.Attributes) == 0 {
		n.nillable = e.Nillable
		c.readField(n, t.Simple, near, e.Info, t.Info)
		return n
	}
	c.readRecord(n, c.notes("the record "+e.Name.Local, BizTalkNamespace, "recordInfo", near, e.Info, e.Type.Info))
	if e.Type.Content != nil {
		n.members = c.particle(e.Type.Content, n)
	}
	c.addAttributes(n, e.Type.Attributes)
	n.numberMembers()
	return n
}

func (n *node) numberMembers() {
	places, distinct := map[tree.Key]int{}, true
	for i, m := range n.members {
		if m.place = i; m.isGroup() {
			distinct = false
		} else if !m.attribute {
			distinct = distinct && places[m.name.LocalKey] == 0
			places[m.name.LocalKey] = i + 1
		}
	}
	if distinct {
		n.places = places
	}
}

// particle returns the nodes for a particle: none for a wildcard, and its members for a plain sequence.
func (c *compiler) particle(p *xsd.Particle, record *node) []*node {
	if p.Max == 0 || p.Wildcard != nil {
		return nil
	}
	if p.Element != nil {
		n := c.element(p.Element, p.Info, record)
		n.min, n.max = p.Min, p.Max
		return []*node{n}
	}
	kinds := map[xsd.Compositor]kind{xsd.Sequence: sequence, xsd.Choice: choice, xsd.All: all}
	n := &node{kind: kinds[p.Group.Compositor], min: p.Min, max: p.Max, record: record}
	defer func() { c.depth-- }()
	if !c.enter(record.label()) {
		return nil
	}
	for _, member := range p.Group.Particles {
		inner := c.particle(member, record)
		if n.kind == choice && len(inner) > 1 {
			inner = []*node{{kind: sequence, min: 1, max: 1, record: record, members: inner}}
		}
		n.members = append(n.members, inner...)
	}
	if len(n.members) == 0 || n.kind == sequence && n.min == 1 && n.max == 1 {
		return n.members
	}
	c.numbers[n] = c.numbers[n.members[0]]
	return []*node{n}
}

// addAttributes puts attributes among the members by sequence_number, and first if they have none.
func (c *compiler) addAttributes(record *node, attributes []*xsd.Attribute) {
	var added []*node
	for _, a := range attributes {
		n := &node{name: a.Name, attribute: true, max: 1, record: record, preset: a.Preset}
		if a.Required {
			n.min = 1
		}
		c.readField(n, a.Type, a.Info)
		added = append(added, n)
	}
	c.g.nodes += len(added)
	record.hasAttributes = len(added) > 0
	slices.SortStableFunc(added, func(a, b *node) int { return c.numbers[a] - c.numbers[b] })
	for _, n := range added {
		at := slices.IndexFunc(record.members, func(m *node) bool {
			return !m.attribute && cmp.Or(c.numbers[m], math.MaxInt) >= c.numbers[n]
		})
		if at < 0 {
			at = len(record.members)
		}
		record.members = slices.Insert(record.members, at, n)
	}
}

func (c *compiler) readRecord(n *node, info notes) {
	c.numbers[n] = info.number("sequence_number")
	n.tag = info.get("tag_name")
	if info.word("structure", "delimited", "positional") == "positional" || n.record != nil && n.record.kind == positional {
		n.kind, n.tagOffset = positional, info.number("tag_offset")
		return
	}
	n.kind = delimited
	var notation string
	if n.delimiter.text, notation = info.own("child_delimiter", c.schema); notation == "default" && n.delimiter.text == "" {
		info.fail("child_delimiter_type is default, but the schema has no default_child_delimiter")
	}
	n.repeat.text, _ = info.own("repeating_delimiter", c.schema)
	n.escape, _ = info.own("escape_char", c.schema)
	n.keepEmpty = info.flag("preserve_delimiter_for_empty_data", true)
	n.dropTrailing = info.flag("suppress_trailing_delimiters", false)
	order := info.word("child_order", "prefix", "infix", "postfix", "default", "conditional")
	if order == "default" {
		order = c.schema.word("default_child_order", "prefix", "infix", "postfix", "default", "conditional")
	}
	switch {
	case n.delimiter.text == "":
	case order == "postfix":
		n.order = postfix
	case order == "prefix" || order != "infix" && n.tag != "":
		n.order = prefix
	}
}

func (c *compiler) readField(n *node, simple *xsd.Simple, infos ...xsd.AppInfo) {
	owner := "the field " + n.name.Local
	info, own := c.notes(owner, BizTalkNamespace, "fieldInfo", infos...), c.notes(owner, Namespace, "field", infos...)
	c.numbers[n] = info.number("sequence_number")
	n.right = info.word("justification", "left", "right") == "right"
	n.pad = c.inherited(info, "pad_char", " ")
	if n.title = own.get("title"); n.title == "" && !own.flag("untitled", false) {
		n.title = n.name.Local
	}
	if n.record != nil && n.record.kind == positional {
		n.offset, n.width = info.number("pos_offset"), info.number("pos_length")
	} else {
		n.wrap, n.minWidth = c.inherited(info, "wrap_char", ""), info.number("min_length_with_pad")
		n.wrapIfNeeded = own.word("wrap", "always", "needed") == "needed"
	}
	if simple == nil {
		return
	}
	n.typed = !slices.Contains([]xsd.Primitive{xsd.AnySimple, xsd.String, xsd.AnyURI, xsd.HexBinary, xsd.Base64Binary}, simple.Primitive)
	n.iso = map[xsd.Primitive]*datefmt.Pattern{xsd.Date: datefmt.ISODate, xsd.DateTime: datefmt.ISODateTime, xsd.Time: datefmt.ISOTime}[simple.Primitive]
	if format := info.get("datetime_format"); format != "" && n.iso != nil {
		var err error
		if n.date, err = datefmt.Compile(format, nil); err != nil {
			info.fail("%w", err)
		}
	}
}

// inherited reads a character that a field takes from the schema unless it has its own.
func (c *compiler) inherited(info notes, name, absent string) string {
	text, notation := info.characters(name, name)
	if text == "" && notation != "none" {
		text, notation = c.schema.characters(name, "default_"+name)
	}
	if text == "" && notation != "none" {
		return absent
	}
	_, size := utf8.DecodeRuneInString(text)
	return text[:size]
}
