package database

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	mssql "github.com/microsoft/go-mssqldb"

	"trestle/internal/conn"
	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/setting"
)

// Statement is SQL whose :Name parameters have been replaced by the database's own.
type Statement struct {
	Text string
	// Parameters are the names in the order of the placeholders. A name may come more than once.
	Parameters []string

	scheme string
	types  map[string]*Column
}

// token matches what may hide a colon, and then a parameter. SQL Server's brackets are added for it alone.
const token = `(?s)--[^\n]*|/\*.*?\*/|"[^"]*"|` + "`[^`]*`" + `|::+\w*|\w:\w+|:[\pL_][\pL\pN_]*(?:\.[\pL_][\pL\pN_]*)*|\$\w*\$`

// Compile finds the parameters of a statement, outside its strings, quoted names and comments.
func Compile(c *conn.Connection, text string) (*Statement, error) {
	d, statement := dialectOf(c), new(Statement)
	pattern := token + `|\b[eE]'(?:[^'\\]|\\.)*'|'[^']*'`
	if d.backslashes {
		pattern = token + `|'(?:[^'\\]|\\.)*'|#[^\n]*`
	} else if !d.foldsNames {
		pattern = token + `|'[^']*'|\[[^\]]*\]`
	}
	if c.URL != nil {
		statement.scheme = c.URL.Scheme
	}
	tokens := regexp.MustCompile(pattern)
	var out strings.Builder
	for at := tokens.FindStringIndex(text); at != nil; at = tokens.FindStringIndex(text) {
		found := text[at[0]:at[1]]
		if found[0] == '$' && d.foldsNames {
			inside, _, closed := strings.Cut(text[at[1]:], found)
			if !closed {
				return nil, fmt.Errorf("%s is not closed", found)
			}
			at[1] += len(inside) + len(found)
		}
		if found[0] == ':' && found[1] != ':' {
			statement.Parameters = append(statement.Parameters, found[1:])
			out.WriteString(text[:at[0]] + d.placeholder(len(statement.Parameters)))
		} else {
			out.WriteString(text[:at[1]])
		}
		text = text[at[1]:]
	}
	statement.Text = out.String() + text
	if strings.TrimSpace(statement.Text) == "" {
		return nil, errors.New("the statement is empty")
	}
	return statement, nil
}

// ParameterTypes declares the types of parameters.
type ParameterTypes struct {
	Types setting.Named[string] `key:"types" help:"A type for some parameters: text, varchar, integer, decimal, float, boolean, date, datetime, datetimeoffset or binary. Such a parameter is checked as a column is, and is NULL when absent or, unless it is text, empty. With varchar, SQL Server can use an index on a varchar column."`
}

// Declare gives the parameters of some statements their types.
func (t ParameterTypes) Declare(statements ...*Statement) error {
	kind := kindsOf(map[Kind]string{
		Text: "text varchar", Integer: "integer", Decimal: "decimal", Double: "float", Bool: "boolean", Date: "date",
		DateTime: "datetime", Zoned: "datetimeoffset", Binary: "binary",
	})
	types := map[string]*Column{}
	for _, entry := range t.Types {
		column := &Column{Name: ":" + entry.Name, Type: entry.Value, Kind: kind(entry.Value), scale: -1}
		if types[entry.Name] = column; column.Kind == Other {
			return entry.Node.Place.Errorf("%q is not a type that a parameter can have", entry.Value)
		} else if !slices.ContainsFunc(statements, func(s *Statement) bool { return slices.Contains(s.Parameters, entry.Name) }) {
			return entry.Node.Place.Errorf("there is no parameter :%s", entry.Name)
		}
	}
	for _, statement := range statements {
		statement.types = types
	}
	return nil
}

// Presence says whether a message has a value.
type Presence uint8

// The ways in which a value can be there or not.
const (
	Absent Presence = iota
	Nil
	Present
)

// Argument returns a value as the driver should get it for a parameter. Its errors are permanent.
func (s *Statement) Argument(name string, value message.Value, presence Presence) (any, error) {
	column := s.types[name]
	switch {
	case column == nil && presence == Absent:
		return nil, fault.Permanent.Wrap(fmt.Errorf("the message has no value for :%s; if that should mean NULL, declare it under `types`", name))
	case column == nil && presence == Nil:
		return nil, nil
	case column == nil:
		return s.untyped(value), nil
	}
	cell, err := Cell{Null: true}, error(nil)
	if presence == Present {
		cell, err = column.Cell(value.Text)
	}
	switch {
	case err != nil:
		return nil, err
	case cell.Null && column.Kind == Binary && s.scheme == "sqlserver":
		return []byte(nil), nil
	case cell.Null:
		return nil, nil
	case column.Type == "varchar" && s.scheme == "sqlserver" && utf8.RuneCountInString(cell.Text) == len(cell.Text):
		return mssql.VarChar(cell.Text), nil // other text would need the column's code page, so it stays Unicode
	case column.Kind == Integer || column.Kind == Bool:
		if number, err := strconv.ParseInt(cell.Text, 10, 64); err == nil {
			return number, nil
		}
	}
	return standardBind(column, cell)
}

func (s *Statement) untyped(value message.Value) any {
	switch {
	case value.Kind == message.Bool && value.Text == "true":
		return int64(1)
	case value.Kind == message.Bool:
		return int64(0)
	case value.Kind == message.Number && s.scheme == "sqlite": // the others convert text to the type that they need
		if number, err := strconv.ParseInt(value.Text, 10, 64); err == nil && strconv.FormatInt(number, 10) == value.Text {
			return number
		}
	}
	return value.Text
}
