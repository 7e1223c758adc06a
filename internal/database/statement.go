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
	"trestle/internal/message"
)

// Statement is SQL whose :Name parameters have been replaced by the database's own.
type Statement struct {
	Text string
	// Parameters are the names in the order of the placeholders. A name may come more than once.
	Parameters []string

	scheme  string
	varchar []bool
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
	statement.Text, statement.varchar = out.String()+text, make([]bool, len(statement.Parameters))
	if strings.TrimSpace(statement.Text) == "" {
		return nil, errors.New("the statement is empty")
	}
	return statement, nil
}

// Varchar makes SQL Server get a parameter as varchar, so that it can seek in an index on a varchar column.
// It reports whether the statement has the parameter.
func (s *Statement) Varchar(name string) bool {
	for i, own := range s.Parameters {
		s.varchar[i] = s.varchar[i] || own == name
	}
	return slices.Contains(s.Parameters, name)
}

// Argument returns a value as the driver should get it for the parameter at a place.
func (s *Statement) Argument(place int, value message.Value) any {
	switch {
	case s.scheme == "sqlserver" && s.varchar[place] && utf8.RuneCountInString(value.Text) == len(value.Text):
		return mssql.VarChar(value.Text) // other text would need the column's code page, so it stays Unicode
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
