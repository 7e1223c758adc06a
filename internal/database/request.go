package database

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	mssql "github.com/microsoft/go-mssqldb"

	"trestle/internal/fault"
)

// This file serves messages that name their own table or procedure on SQL Server.

// Values holds a cell, from Column.Cell, for each of some columns.
type Values struct {
	Columns []*Column
	Cells   []Cell
}

// Bracketed quotes the parts of a name.
func Bracketed(parts ...string) string {
	quoted := make([]string, len(parts))
	for i, part := range parts {
		quoted[i] = "[" + strings.ReplaceAll(part, "]", "]]") + "]"
	}
	return strings.Join(quoted, ".")
}

// Identity returns the column that the database numbers, or nil.
func (t *Table) Identity() *Column {
	if i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.identity }); i >= 0 {
		return &t.Columns[i]
	}
	return nil
}

// errNoObject says that a table or procedure is not there.
var errNoObject = errors.New("that this login may see")

// statementFaults are SQL Server's numbers for bad syntax, and for missing objects, columns and parameters.
var statementFaults = []int32{102, 105, 137, 156, 201, 207, 208, 213, 2812, 8144, 8145}

// BlameStatement makes a fault of the statement permanent. A port waits for such a fault to be mended,
// but where a message chose the statement, that would let one message hold up the rest.
func BlameStatement(err error) error {
	if failure, ok := errors.AsType[mssql.Error](err); ok && slices.Contains(statementFaults, failure.Number) || errors.Is(err, errNoObject) {
		return fault.Permanent.Wrap(errors.New(err.Error()))
	}
	return err
}

// binder gathers the arguments of a statement.
type binder struct {
	*Tx
	args []any
	err  error
}

func (b *binder) argument(column *Column, cell Cell) string {
	value, err := b.bind(column, cell)
	b.args, b.err = append(b.args, value), errors.Join(b.err, err)
	return b.placeholder(len(b.args))
}

// Change updates the rows that have some values or, with nothing to set, deletes them. It returns their number.
func (tx *Tx) Change(ctx context.Context, table *Table, set *Values, where Values) (int64, error) {
	b, statement := &binder{Tx: tx}, "delete from "+table.Name
	equate := func(column *Column, cell Cell) string {
		value := b.argument(column, cell)
		if column.Kind == DateTime && !cell.Null { // as datetime2, a datetime's thirds of a millisecond would equal nothing
			value = "cast(" + tx.valueOf(column, value) + " as " + column.Type + ")"
		}
		return tx.quote(column.Name) + " = " + value
	}
	var assignments, conditions []string
	if set != nil {
		for i, column := range set.Columns {
			assignments = append(assignments, equate(column, set.Cells[i]))
		}
		statement = "update " + table.Name + " set " + strings.Join(assignments, ", ")
	}
	for i, column := range where.Columns {
		if where.Cells[i].Null {
			conditions = append(conditions, tx.quote(column.Name)+" is null")
		} else {
			conditions = append(conditions, equate(column, where.Cells[i]))
		}
	}
	if b.err != nil {
		return 0, b.err
	}
	// The driver's own count would include the rows that triggers change.
	count := new(Result)
	err := tx.Query(ctx, &lastResult{rest: &Result{Limit: 1}, last: count}, statement+" where "+strings.Join(conditions, " and ")+"; select @@rowcount as "+closingColumn, b.args...)
	if err != nil {
		return 0, err
	} else if len(count.Rows) == 0 {
		return 0, errCutShort
	}
	return strconv.ParseInt(count.Rows[0][0].Text, 10, 64)
}

// Procedure is a stored procedure. Its parameters, without their @, are the columns of its table.
type Procedure struct {
	Table
	outputs map[string]string // the declared types of its output parameters
}

// Procedure describes a procedure, whose name is quoted.
func (s *Session) Procedure(ctx context.Context, name string) (*Procedure, error) {
	found := new(Result)
	err := s.Query(ctx, found, `select name, type_name(system_type_id), is_output, precision, scale from sys.parameters
		where object_id = object_id(@p1) and parameter_id > 0 order by parameter_id`, name)
	if err != nil {
		return nil, err
	}
	p := &Procedure{Table: Table{Name: name}, outputs: map[string]string{}}
	for _, row := range found.Rows {
		column := Column{Name: strings.TrimPrefix(row[0].Text, "@"), Type: row[1].Text, Kind: s.kind(row[1].Text), scale: -1}
		declared := column.Type
		switch {
		case column.Kind == Text:
			declared = "nvarchar(max)"
		case column.Kind == Binary:
			declared = "varbinary(max)"
		case column.Type == "decimal" || column.Type == "numeric":
			column.scale, _ = strconv.Atoi(row[4].Text) // a number, from the catalog
			declared = fmt.Sprintf("decimal(%s, %s)", row[3].Text, row[4].Text)
		}
		if p.Columns = append(p.Columns, column); row[2].Text == "true" || row[2].Text == "1" {
			p.outputs[column.Name] = declared
		}
	}
	return p, nil
}

// closingColumn starts the result that Trestle adds after those of a statement.
const closingColumn = "trestle_outcome"

var errCutShort = fault.Permanent.Wrap(errors.New("the statement ended without its outcome"))

// Call runs a procedure and gives its results to a sink. It returns one row: ReturnValue, and the output parameters.
func (tx *Tx) Call(ctx context.Context, p *Procedure, arguments Values, to Sink) (*Result, error) {
	b := &binder{Tx: tx}
	declared, selected := []string{"@r int"}, []string{"@r as " + closingColumn}
	var passed []string
	for i := range p.Columns {
		column, value := &p.Columns[i], ""
		if at := slices.Index(arguments.Columns, column); at >= 0 {
			value = b.argument(column, arguments.Cells[at])
		}
		variable, isOutput := fmt.Sprint("@v", i), p.outputs[column.Name] != ""
		switch {
		case isOutput:
			if value != "" {
				value = " = " + tx.valueOf(column, value)
			}
			declared, selected = append(declared, variable+" "+p.outputs[column.Name]+value), append(selected, variable+" as "+tx.quote(column.Name))
			value = variable + " output"
		case value == "":
			continue
		case column.Kind == DateTime: // an argument cannot be an expression
			declared, value = append(declared, variable+" datetime2 = "+value), variable
		}
		passed = append(passed, "@"+column.Name+" = "+value)
	}
	if b.err != nil {
		return nil, b.err
	}
	outputs := new(Result)
	statement := "declare " + strings.Join(declared, ", ") + "; exec @r = " + p.Name + " " + strings.Join(passed, ", ") + "; select " + strings.Join(selected, ", ")
	if err := tx.Query(ctx, &lastResult{rest: to, last: outputs}, statement, b.args...); err != nil {
		return nil, err
	} else if len(outputs.Rows) == 0 {
		return nil, errCutShort
	}
	outputs.Fields[0].Name = "ReturnValue"
	return outputs, nil
}

// lastResult is a Sink that keeps the closing result apart from those before it.
type lastResult struct{ rest, last, current Sink }

func (l *lastResult) Start(fields []Field) error {
	if l.current = l.rest; fields[0].Name == closingColumn {
		l.current = l.last
	}
	return l.current.Start(fields)
}

func (l *lastResult) Row(cells []Cell) error { return l.current.Row(cells) }
