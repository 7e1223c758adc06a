package btm

import (
	"slices"
	"strconv"
	"strings"
)

// tableScope returns the source node for each occurrence of which a table's rows are written, or nil for once.
func (f *box) tableScope() *node {
	if n := f.inputs[0].node; n != nil {
		return n
	}
	for _, in := range f.inputs {
		if feeds := in.feeds(); len(feeds) > 0 {
			return feeds[0].node
		}
	}
	return nil
}

// writeTable writes a node once for each row of one of the tables that are linked to it.
func (c *compiler) writeTable(n *node, f *box, tables []*box, at cursor) {
	at = c.loop(at, f.tableScope(), true)
	data := f.child("TableLoopingData")
	for _, row := range data.all("Row") {
		inner := enter(at.out, at.at, at.scope)
		inner.table, inner.tables = f, tables
		for _, column := range row.all("Column") {
			inner.row = append(inner.row, f.cells[strings.ToLower(column.get("Value"))])
		}
		if isYes(data.get("Gated")) && len(inner.row) > 0 {
			inner = c.gate(inner.row[0], inner)
		}
		c.writeOnce(n, inner)
	}
}

func (c *compiler) gate(cell input, at cursor) cursor {
	switch {
	case cell.node != nil:
		return at.when(c.read(at.scope, cell.node, "").source)
	case cell.box != nil:
		if test := c.evaluate(cell, &at); test.isBoolean {
			return at.when(test.source)
		}
	}
	return at
}

// isOfOtherTable reports whether a link brings a cell of another of the tables that write the same node.
func (s *scope) isOfOtherTable(in input) bool {
	return in.box != nil && !slices.Contains(in.box.tables, s.table) &&
		slices.ContainsFunc(in.box.tables, func(table *box) bool { return slices.Contains(s.tables, table) })
}

// cell gives the value of a Table Extractor.
func (e *evaluation) cell(f *box) expr {
	s := e.at.scope
	for s != nil && (s.table == nil || s.table != f.inputs[0].box) {
		s = s.outer
	}
	column, err := strconv.Atoi(strings.TrimSpace(f.inputs[1].constant))
	switch {
	case s == nil:
		e.problemf("%s is not inside a record that its Table Looping functoid is linked to", f)
		return literal("")
	case err != nil || column < 1 || column > len(s.row):
		e.problemf("%s takes column %q of a table that has %d", f, f.inputs[1].constant, len(s.row))
		return literal("")
	}
	in := s.row[column-1]
	if in.box != nil && in.box.traits&ordered != 0 {
		return e.value(in)
	}
	in.deep = true
	row := cursor{s, s.head}
	return e.bind(s.head, e.evaluate(in, &row), nil)
}
