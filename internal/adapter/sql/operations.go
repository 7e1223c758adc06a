package sql

import (
	"cmp"
	"context"
	"fmt"
	"html"
	"slices"
	"strconv"
	"strings"
	"time"

	"trestle/internal/database"
	"trestle/internal/xml/tree"
)

const nilAttribute = ` xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:nil="true"`

func (r request) child(parent tree.Node, name string) (tree.Node, bool) {
	for child := range r.doc.Elements(parent) {
		if r.doc.Name(child).Local == name {
			return child, true
		}
	}
	return tree.None, false
}

func (r request) text(name string) string {
	if child, ok := r.child(r.node, name); ok {
		return strings.TrimSpace(r.doc.Value(child))
	}
	return ""
}

func (r request) rows() []tree.Node {
	if list, ok := r.child(r.node, "Rows"); ok {
		return slices.Collect(r.doc.Elements(list))
	}
	return nil
}

// values reads the children of an element as values for some of the columns.
func (r request) values(row tree.Node, of *database.Table) (values database.Values, err error) {
	for child := range r.doc.Elements(row) {
		name := r.doc.Name(child).Local
		at := of.Find(name)
		if at < 0 {
			return values, invalid("%s has no column or parameter %s", of.Name, name)
		}
		column, cell := &of.Columns[at], database.Cell{Null: true}
		if !r.doc.IsNil(child) {
			if _, nested := r.firstElement(child); nested {
				return values, invalid("%s holds elements, but only single values can be given", name)
			}
			if cell, err = column.Cell(asColumnReads(column.Kind, r.doc.Value(child))); err != nil {
				return values, err
			}
		}
		values.Columns, values.Cells = append(values.Columns, column), append(values.Cells, cell)
	}
	return values, nil
}

func (r request) firstElement(parent tree.Node) (tree.Node, bool) {
	for child := range r.doc.Elements(parent) {
		return child, true
	}
	return tree.None, false
}

// asColumnReads stores a moment that has an offset as UTC, and reads a time that is written as a duration.
func asColumnReads(kind database.Kind, text string) string {
	trimmed := tree.TrimSpace(text)
	switch kind {
	case database.DateTime:
		if moment, err := time.Parse(time.RFC3339Nano, trimmed); err == nil {
			return moment.UTC().Format("2006-01-02T15:04:05.999999999")
		}
	case database.Time:
		if span, err := time.ParseDuration(strings.ToLower(strings.TrimPrefix(trimmed, "PT"))); err == nil && span >= 0 && span < 24*time.Hour {
			return time.Time{}.Add(span).Format("15:04:05.9999999")
		}
	default:
	}
	return text
}

// onTable returns the content of the operation's response.
func (w *requestWriter) onTable(ctx context.Context, tx *database.Tx, r request) (content string, err error) {
	key := [2]string{r.schema, r.object}
	if w.tables[key] == nil {
		if w.tables[key], err = tx.Table(ctx, database.Bracketed(r.schema, r.object)); err != nil {
			return "", err
		}
	}
	table, operation := w.tables[key], r.name().Local
	switch operation {
	case "Insert":
		return r.insert(ctx, tx, table)
	case "Select":
		content, err = r.selectRows(ctx, tx, table)
	default:
		content, err = r.change(ctx, tx, table)
	}
	return enclosed("", operation+"Result", content), err
}

func (r request) insert(ctx context.Context, tx *database.Tx, table *database.Table) (string, error) {
	var identities strings.Builder
	identity := table.Identity()
	for _, row := range r.rows() {
		values, err := r.values(row, table)
		if err != nil {
			return "", err
		}
		insert := &database.Insert{Table: table, Columns: values.Columns}
		switch {
		case len(values.Columns) == 0:
			err = errNoValues
		case identity == nil:
			err = tx.InsertAll(ctx, insert, database.Rows{Cells: values.Cells, Count: 1})
		default:
			var given database.Cell
			given, err = tx.InsertReturning(ctx, insert, values.Cells, identity)
			identities.WriteString(enclosed("http://schemas.microsoft.com/2003/10/Serialization/Arrays", "long", given.Text))
		}
		if err != nil {
			return "", err
		}
	}
	if identity == nil {
		return "<InsertResult" + nilAttribute + "/>", nil
	}
	return enclosed("", "InsertResult", identities.String()), nil
}

// selectRows passes Columns and Query on as SQL, as the adapter does.
func (r request) selectRows(ctx context.Context, tx *database.Tx, table *database.Table) (string, error) {
	row := tree.NewName(adapterSpace+"Types/"+strings.TrimSuffix(r.family, "Op")+"s/"+r.schema, tree.EscapeName(r.object), "")
	unframed := func(int, []database.Field) (string, string, *tree.Name) { return "", "", row }
	found := &gatherer{renderer: renderer{shape: shape{named: true, frame: unframed}}}
	err := tx.Query(ctx, found, "select "+cmp.Or(r.text("Columns"), "*")+" from "+table.Name+" "+r.text("Query"))
	return string(found.out), err
}

// change updates or deletes, and returns the number of rows.
func (r request) change(ctx context.Context, tx *database.Tx, table *database.Table) (string, error) {
	var total int64
	for _, match := range r.rows() {
		var set *database.Values
		if r.name().Local == "Update" {
			after, hasAfter := r.child(match, "After")
			before, hasBefore := r.child(match, "Before")
			if !hasAfter || !hasBefore {
				return "", invalid("a RowPair needs After and Before")
			}
			values, err := r.values(after, table)
			if err != nil {
				return "", err
			}
			set, match = &values, before
		}
		where, err := r.values(match, table)
		if err != nil {
			return "", err
		} else if len(where.Columns) == 0 || set != nil && len(set.Columns) == 0 {
			return "", errNoValues
		}
		count, err := tx.Change(ctx, table, set, where)
		if total += count; err != nil {
			return "", err
		}
	}
	return strconv.FormatInt(total, 10), nil
}

// call returns the content of a procedure's response: its results, its return value and its output parameters.
func (w *requestWriter) call(ctx context.Context, tx *database.Tx, r request) (content string, err error) {
	key := [2]string{r.schema, r.object}
	if w.procedures[key] == nil {
		if w.procedures[key], err = tx.Procedure(ctx, database.Bracketed(r.schema, r.object)); err != nil {
			return "", err
		}
	}
	arguments, err := r.values(r.node, &w.procedures[key].Table)
	if err != nil {
		return "", err
	}
	results := &gatherer{renderer: renderer{shape: shape{named: true, frame: dataSetFrame}}}
	if r.family == "TypedProcedure" {
		results.frame = typedFrame("StoredProcedureResultSet", adapterSpace+"ProceduresResultSets/"+r.schema+"/"+r.object)
	}
	outputs, err := tx.Call(ctx, w.procedures[key], arguments, results)
	if err != nil {
		return "", err
	}
	if content = string(results.closeFrame(results.out)); r.family == "Procedure" {
		content = enclosed("", r.object+"Result", content)
	}
	results.fields = outputs.Fields
	for i, cell := range results.asAdapterWrites(outputs.Rows[0]) {
		if name := columnName(outputs.Fields[i], i); cell.Null {
			content += fmt.Sprintf("<%s%s/>", name, nilAttribute)
		} else {
			content += enclosed("", name, html.EscapeString(cell.Text))
		}
	}
	return content, nil
}
