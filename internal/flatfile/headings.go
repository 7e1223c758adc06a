package flatfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// maxTitleRows is how many lines may come before a header row.
const maxTitleRows = 100

// row returns the one record that a header row can name the fields of, or nil.
func (g *Grammar) row() *node {
	n := g.root
	for len(n.members) == 1 && n.members[0].kind != field {
		n = n.members[0]
	}
	if !n.isRecord() || n.tag != "" || len(n.members) == 0 || n.delimiter.isLineEnd() && len(n.members) > 1 ||
		slices.ContainsFunc(n.members, func(m *node) bool { return m.kind != field || m.max > 1 }) {
		return nil
	}
	return n
}

// CheckNames returns an error if the grammar's text cannot have a header row.
func (g *Grammar) CheckNames() error {
	if g.row() == nil {
		return errors.New("a header row of names needs a schema with one untagged kind of record, which holds only fields")
	}
	return nil
}

// fold reduces a heading to its letters and digits, in one case.
func fold(heading string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, heading)
}

// readHeadings passes the titles and the header row, and adapts the grammar to the order of the columns.
// A first row that names every field is taken for a header row even if none was announced.
func (r *Reader) readHeadings() error {
	p, g := &r.p, r.p.body
	row, announced := g.row(), r.options.Names || g.headerNames
	if announced && row == nil {
		return g.CheckNames()
	}
	if !announced && (row == nil || len(row.members) < 2 || p.lenient) {
		return r.skipTitles()
	}
	var nearest headings
	first := p.skipBlanks(r.start, g.filler)
	for pos, count := first, 0; pos < p.end && count <= maxTitleRows; count++ {
		h := r.headingsAt(row, pos)
		if h.matched > 0 && len(h.lacking) == 0 && (announced || h.matched == len(row.members)) {
			return r.adopt(row, h)
		}
		if !announced {
			return r.skipTitles()
		}
		if h.matched > nearest.matched || count == 0 {
			nearest = h
		}
		pos = p.skipBlanks(p.nextLine(pos), g.filler)
	}
	if first >= p.end {
		return nil
	}
	return r.noHeaderRow(row, nearest)
}

// skipTitles passes as many lines at the top as the schema allows, unless they are records.
func (r *Reader) skipTitles() error {
	for range r.p.body.titleRows {
		if err := r.skipBlanks(r.p.filler()); err != nil {
			return err
		}
		var isRecord bool
		var end int
		err := r.settle(func() {
			p := &r.p
			end = p.nextLine(r.start)
			isRecord = p.message(p.body, r.start) || p.longestMark(p.body.root.marks, r.start) > 0 || p.failure.pos >= end && end < p.end ||
				p.delimitedValues() > 1
		})
		if isRecord || err != nil {
			return err
		}
		r.consume(end)
	}
	return nil
}

// delimitedValues counts the delimited fields matched so far that are not empty.
func (p *parser) delimitedValues() (count int) {
	for _, t := range p.tokens {
		if t.node.kind == field && t.node.width == 0 && t.to > t.from {
			count++
		}
	}
	return count
}

// headings is a line read as a header row.
type headings struct {
	from, to int
	columns  []*node // a field for each column; one without a name if the schema has none
	matched  int
	lacking  []string
}

func (r *Reader) headingsAt(row *node, pos int) headings {
	h := headings{from: pos, to: pos + len(restOfLine(r.p.text[pos:]))}
	left := slices.Clone(row.members)
	if row.kind == positional {
		// Headings need not keep to the widths, so they only have to come in order.
		rest := fold(r.p.text[pos:h.to])
		for ; len(left) > 0; left, h.matched = left[1:], h.matched+1 {
			var ok bool
			if rest, ok = strings.CutPrefix(rest, fold(left[0].positionalTitle())); !ok {
				break
			}
		}
		if rest != "" {
			h.matched = 0
		}
	} else {
		var cells []string
		cells, h.to = r.cells(row, pos)
		keys := make([][2]string, len(left))
		for i, m := range left {
			keys[i] = [2]string{fold(m.title), fold(m.name.Local)}
		}
		for _, cell := range cells {
			column := &node{max: 1, record: row, place: len(row.members), fieldFormat: fieldFormat{title: excerpt(cell), pad: " "}}
			if i := matchHeading(cell, left, keys); i >= 0 {
				column, h.matched = left[i], h.matched+1
				left, keys = slices.Delete(left, i, i+1), slices.Delete(keys, i, i+1)
			}
			h.columns = append(h.columns, column)
		}
	}
	for _, m := range left {
		if required(m) || row.kind == positional {
			h.lacking = append(h.lacking, m.title)
		}
	}
	return h
}

// matchHeading returns the field that a heading names, preferring its very spelling, or -1.
func matchHeading(heading string, fields []*node, keys [][2]string) int {
	if i := slices.IndexFunc(fields, func(m *node) bool { return m.title == heading }); i >= 0 {
		return i
	}
	key := fold(heading)
	return slices.IndexFunc(keys, func(k [2]string) bool { return key != "" && (k[0] == key || k[1] == key) })
}

// positionalTitle is the title as a header row has room for it.
func (n *node) positionalTitle() string {
	title := []rune(n.title)
	return string(title[:min(len(title), n.width)])
}

// cells splits the line at pos as the row's fields would be split, and returns where it ends.
func (r *Reader) cells(row *node, pos int) (cells []string, end int) {
	p := &r.p
	cell := &node{record: row, fieldFormat: fieldFormat{wrap: `"`}}
	if quote := row.members[0].quote; quote != "" {
		cell.wrap = quote
	}
	cell.stops = []stop{{lineEnd, row, true}, {p.g.separator, row, true}}
	if row.delimiter.text != "" {
		cell.stops = append(cell.stops, stop{row.delimiter, row, true})
	}
	p.g.classify(cell)
	p.reset()
	if p.pos = pos; row.order == prefix {
		p.pos += row.delimiter.match(p.text[pos:])
	}
	for len(cells) < maxNodes && p.delimitedField(cell) {
		t := &p.tokens[len(cells)]
		cells = append(cells, strings.TrimSpace(unescape(p.text[t.from:t.to], t)))
		size := row.delimiter.match(p.text[p.pos:])
		if size == 0 || row.delimiter.isLineEnd() {
			break
		}
		if p.pos += size; row.order == postfix && (p.pos >= p.end || lineEndAt(p.text[p.pos:]) > 0) {
			break
		}
	}
	return cells, p.pos
}

// adopt consumes a header row, and reads on with its columns.
func (r *Reader) adopt(row *node, h headings) error {
	p := &r.p
	r.consume(h.from)
	var unknown []string
	for _, column := range h.columns {
		if column.name == nil && column.title != "" {
			unknown = append(unknown, fmt.Sprintf("%q", column.title))
		}
	}
	if len(unknown) > 0 && !p.lenient {
		return r.faultHere("the header row has columns that the schema has no field for: " + excerpt(strings.Join(unknown, ", ")) + "; add them to it, or read leniently to leave them out")
	}
	r.headerRow = strings.Clone(p.text[h.from:h.to])
	r.lookahead += len(r.headerRow)
	r.consume(p.nextLine(h.to))
	if line := restOfLine(p.text[r.start:]); strings.Contains(line, "---") && strings.Trim(line, "-+ "+row.delimiter.text) == "" {
		r.consume(p.nextLine(r.start))
	}
	if row.kind == delimited && !slices.Equal(h.columns, row.members) {
		p.body = p.body.withColumns(row, h.columns)
		p.g = p.body
	}
	return nil
}

// withColumns returns a grammar whose row has the given fields.
func (g *Grammar) withColumns(row *node, columns []*node) *Grammar {
	var duplicate func(n, record *node) *node
	duplicate = func(n, record *node) *node {
		own, members := *n, n.members
		if own.record, own.members = record, nil; n.isRecord() {
			record = &own
		}
		if n == row {
			members, own.shuffled = columns, true
		}
		for _, m := range members {
			own.members = append(own.members, duplicate(m, record))
		}
		return &own
	}
	adapted := *g
	adapted.root = duplicate(g.root, nil)
	adapted.link()
	return &adapted
}

func (r *Reader) noHeaderRow(row *node, nearest headings) error {
	for pos, count := r.start, 0; row.kind == delimited && pos < r.p.end && count <= maxTitleRows; pos, count = r.p.nextLine(pos), count+1 {
		line := restOfLine(r.p.text[pos:])
		cause := blameSeparator([]string{line}, row.delimiter.text, max(len(nearest.lacking)+nearest.matched-1, 1))
		if cause != "" && strings.Contains(fold(line), fold(row.members[0].title)) {
			r.consume(pos)
			return r.faultHere(cause)
		}
	}
	r.consume(nearest.from)
	if nearest.matched == 0 {
		return r.faultHere(fmt.Sprintf("no header row names the columns, such as %s, in the first %d lines", row.members[0].title, maxTitleRows))
	}
	return r.faultHere("the header row lacks the columns " + strings.Join(nearest.lacking, ", "))
}

// IsTotals reports whether the cells of a table's last row are the sums that people add under it in a spreadsheet.
func IsTotals(cells []string) bool {
	first := slices.IndexFunc(cells, func(cell string) bool { return cell != "" })
	return first >= 0 && len(cells) > 2 && slices.Contains(cells, "") && slices.Contains([]string{"total", "totals", "grandtotal", "sum"}, fold(cells[first]))
}

func (p *parser) isTotals() bool {
	var cells []string
	for _, t := range p.tokens {
		if t.node.kind == field {
			cells = append(cells, strings.TrimSpace(p.text[t.from:t.to]))
		}
	}
	return IsTotals(cells)
}
