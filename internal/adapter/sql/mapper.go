package sql

import (
	"errors"
	"fmt"
	"slices"

	"trestle/internal/database"
	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/setting"
	"trestle/internal/xml/tree"
)

// mapper turns elements into rows of one table.
type mapper struct {
	table  *database.Table
	key    []*database.Column
	nested map[string]bool // elements that are rows of other tables

	guesses []guess // by position among the children, since messages are mostly alike
	row     []database.Cell
	given   []bool
	last    *database.Insert
	shape   []bool // the columns that last has
}

type guess struct {
	key   tree.Key
	place int
}

const (
	unknownColumn = -1
	nestedRows    = -2
)

func newMapper(table *database.Table, key []string) (*mapper, error) {
	width := len(table.Columns)
	m := &mapper{table: table, row: make([]database.Cell, width), given: make([]bool, width), shape: make([]bool, width)}
	for _, name := range key {
		place, err := m.find(name)
		if err != nil {
			return nil, fault.Unreachable.Wrap(err)
		}
		m.key = append(m.key, &table.Columns[place])
	}
	return m, nil
}

func (m *mapper) find(name string) (int, error) {
	if m.nested[name] {
		return nestedRows, nil
	} else if place := m.table.Find(name); place >= 0 {
		return place, nil
	}
	names := make([]string, len(m.table.Columns))
	for i, column := range m.table.Columns {
		names[i] = column.Name
	}
	return unknownColumn, fault.Permanent.Wrap(fmt.Errorf("%s has no column %s%s", m.table.Name, name, setting.Suggest(name, names)))
}

// documentOf returns a message's document and its root.
func documentOf(m *message.Message) (*tree.Doc, tree.Node, error) {
	doc, err := m.Body.Tree()
	if err != nil {
		return nil, tree.None, err
	} else if root := doc.RootElement(); root != tree.None {
		return doc, root, nil
	}
	return nil, tree.None, fault.Permanent.Wrap(errors.New("the message has no root element"))
}

// read fills row and given from an element's children, and from those of its attributes that name a column.
func (m *mapper) read(doc *tree.Doc, element tree.Node) error {
	clear(m.given)
	for a, end := element+1, doc.Content(element); a < end; a++ {
		if name := doc.Name(a); doc.Kind(a) == tree.Attribute && name.Space == "" {
			if place := m.table.Find(name.Local); place >= 0 {
				if err := m.set(place, doc.Value(a), false); err != nil {
					return err
				}
			}
		}
	}
	position := 0
	for child, end := doc.Content(element), doc.End(element); child < end; child = doc.End(child) {
		if doc.Kind(child) != tree.Element {
			continue
		}
		place, err := m.place(position, doc.Name(child))
		if position++; err == nil && place != nestedRows {
			err = m.readChild(doc, child, place)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *mapper) place(position int, name *tree.Name) (int, error) {
	if position < len(m.guesses) && m.guesses[position].key == name.LocalKey {
		return m.guesses[position].place, nil
	}
	place, err := m.find(name.Local)
	if err == nil && position < len(m.guesses) {
		m.guesses[position] = guess{name.LocalKey, place}
	} else if err == nil && position < len(m.row) {
		m.guesses = append(m.guesses, guess{name.LocalKey, place})
	}
	return place, err
}

func (m *mapper) readChild(doc *tree.Doc, child tree.Node, place int) error {
	content, end := doc.Content(child), doc.End(child)
	if end-content > 1 || end > content && doc.Kind(content) != tree.Text {
		var markup []byte
		for inner := range doc.Elements(child) {
			if column := &m.table.Columns[place]; column.Kind != database.XML {
				return fault.Permanent.Wrap(fmt.Errorf("column %s: the element holds further elements; map it flat, or name a table for it under `children`", column.Name))
			}
			markup = doc.AppendXML(markup, inner)
		}
		if markup != nil {
			return m.set(place, string(markup), false)
		}
	}
	return m.set(place, doc.Value(child), content > child+1 && doc.IsNil(child))
}

func (m *mapper) set(place int, text string, null bool) (err error) {
	column := &m.table.Columns[place]
	if m.given[place] {
		return fault.Permanent.Wrap(fmt.Errorf("column %s: the message has more than one value for it", column.Name))
	}
	if m.given[place] = true; null {
		m.row[place] = database.Cell{Null: true}
		return nil
	}
	m.row[place], err = column.Cell(text)
	return err
}

// emit appends the row that was read, and says which columns it fills. That is the same pointer as last time while they are the same.
// An absent column is left to its default or, in an upsert, to the value that it has; otherwise it is NULL.
func (m *mapper) emit(cells []database.Cell) ([]database.Cell, *database.Insert, error) {
	same, anyGiven, start := m.last != nil, false, len(cells)
	for place, given := range m.given {
		filled := given || m.key == nil && !m.table.Columns[place].HasDefault
		same, anyGiven, m.shape[place] = same && m.shape[place] == filled, anyGiven || given, filled
		if given {
			cells = append(cells, m.row[place])
		} else if filled {
			cells = append(cells, database.Cell{Null: true})
		}
	}
	if !same {
		m.last = &database.Insert{Table: m.table, Key: m.key}
		for place, filled := range m.shape {
			if filled {
				m.last.Columns = append(m.last.Columns, &m.table.Columns[place])
			}
		}
	}
	if !anyGiven {
		return cells[:start], nil, fault.Permanent.Wrap(fmt.Errorf("the message has no value for any column of %s", m.table.Name))
	}
	for _, column := range m.key {
		if at := slices.Index(m.last.Columns, column); at < 0 || cells[start+at].Null {
			return cells[:start], nil, fault.Permanent.Wrap(fmt.Errorf("column %s: it is part of the key, and has no value", column.Name))
		}
	}
	return cells, m.last, nil
}
