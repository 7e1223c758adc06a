package database

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cockroachdb/apd/v3"

	"trestle/internal/charset"
	"trestle/internal/fault"
	"trestle/internal/xml/tree"
)

// Kind is what a column holds.
type Kind uint8

// The kinds of column. Their numbers are stored with the position of a poll. The database alone judges values of kind Other.
const (
	Text Kind = iota
	Other
	Integer
	Decimal
	Double
	Single
	Bits
	Bool
	Date
	Time
	DateTime
	Zoned
	Binary
	GUID
	XML
)

// IsNumber reports whether values of the kind are numbers.
func (k Kind) IsNumber() bool { return k >= Integer && k <= Bits }

func kindsOf(names map[Kind]string) func(string) Kind {
	kinds := map[string]Kind{}
	for kind, list := range names {
		for name := range strings.FieldsSeq(list) {
			kinds[name] = kind
		}
	}
	return func(name string) Kind {
		if kind, known := kinds[strings.TrimPrefix(name, "unsigned ")]; known {
			return kind
		}
		return Other
	}
}

// Column is a column of a table.
type Column struct {
	Name, Type string
	Kind       Kind
	// HasDefault says that the database fills it when an insert leaves it out.
	HasDefault bool
	identity   bool   // the database numbers it
	scale      int    // of a decimal; -1 for any
	codePage   string // of text that SQL Server does not keep as Unicode
}

// Table is a table or view, as the database describes it.
type Table struct {
	Name    string // quoted
	Columns []Column
}

var namePart = regexp.MustCompile("^(?:\"((?:[^\"]|\"\")+)\"|\\[((?:[^\\]]|\\]\\])+)\\]|`([^`]+)`|([\\pL_#][\\pL\\pN_$#@]*))(?:\\.|$)")

// SplitName parts a table's name such as dbo.[Order Lines], without the quotes. quoted tells which parts had them.
func SplitName(written string) (parts []string, quoted []bool, err error) {
	for rest := written; rest != "" || parts == nil; {
		found := namePart.FindStringSubmatch(rest)
		if found == nil || strings.HasSuffix(written, ".") {
			return nil, nil, fmt.Errorf("%q is not the name of a table; put a name with spaces in double quotes", written)
		}
		parts = append(parts, strings.ReplaceAll(found[1], `""`, `"`)+strings.ReplaceAll(found[2], "]]", "]")+found[3]+found[4])
		quoted, rest = append(quoted, found[4] == ""), rest[len(found[0]):]
	}
	return parts, quoted, nil
}

func (d *dialect) quote(name string) string {
	return d.quotes[:1] + strings.ReplaceAll(name, d.quotes[1:], d.quotes[1:]+d.quotes[1:]) + d.quotes[1:]
}

// Table describes a table.
func (s *Session) Table(ctx context.Context, written string) (*Table, error) {
	parts, quoted, err := SplitName(written)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(parts))
	for i, part := range parts {
		if !quoted[i] && s.foldsNames {
			part = strings.ToLower(part)
		}
		names[i] = s.quote(part)
	}
	table, found := &Table{Name: strings.Join(names, ".")}, new(Result)
	statement, args := s.columns(parts, table.Name)
	if err := s.Query(ctx, found, statement, args...); err != nil {
		return nil, fault.Unreachable.Wrap(fmt.Errorf("describing %s: %w", written, err))
	} else if len(found.Rows) == 0 {
		return nil, fault.Unreachable.Wrap(fmt.Errorf("%s has no table %s %w", s.c.Name, written, errNoObject))
	}
	for _, row := range found.Rows {
		column := Column{Name: row[0].Text, Type: strings.ToLower(row[1].Text), HasDefault: row[2].Text != "0", identity: row[2].Text == "2", scale: -1}
		if len(row) > 4 && charset.Check(row[4].Text) == nil {
			column.codePage = row[4].Text
		}
		if column.Kind = s.kind(column.Type); !row[3].Null {
			column.scale, _ = strconv.Atoi(row[3].Text)
		}
		table.Columns = append(table.Columns, column)
	}
	return table, nil
}

// Find returns the place of a column, in any letter case if no name matches exactly, or -1.
func (t *Table) Find(name string) int {
	place := -1
	for i := range t.Columns {
		// An element spells a character that XML forbids in names as SQL Server does: Order_x0020_Id.
		if own := t.Columns[i].Name; own == name {
			return i
		} else if strings.EqualFold(own, name) || strings.EqualFold(tree.EscapeName(own), name) {
			place = i
		}
	}
	return place
}

// Cell checks text for a column, and returns it in the one spelling that no database misreads.
// Empty text is NULL, except in a text column. Nothing is rounded.
func (c *Column) Cell(text string) (Cell, error) {
	if c.Kind == Text {
		if c.codePage != "" && utf8.RuneCountInString(text) != len(text) {
			if _, err := charset.Encode([]byte(text), c.codePage); err != nil { // the server would store a question mark
				return Cell{}, c.reject(text, fmt.Errorf("has a character that code page %s lacks", c.codePage))
			}
		}
		return Cell{Text: text}, nil
	}
	trimmed := text
	if text == "" || text[0] <= ' ' || text[len(text)-1] <= ' ' {
		if trimmed = tree.TrimSpace(text); trimmed == "" {
			return Cell{Null: true}, nil
		}
	}
	spelt, err := c.spell(trimmed)
	if err != nil {
		return Cell{}, c.reject(text, err)
	}
	return Cell{Text: spelt}, nil
}

func (c *Column) reject(text string, cause error) error {
	what := "column"
	if strings.HasPrefix(c.Name, ":") {
		what = "parameter"
	}
	return fault.Permanent.Wrap(fmt.Errorf("%s %s (%s): %.80q %w", what, c.Name, c.Type, text, cause))
}

func (c *Column) spell(text string) (string, error) {
	switch c.Kind {
	case Integer:
		return spellDecimal(text, 0, false)
	case Decimal:
		return spellDecimal(text, c.scale, true)
	case Double, Single:
		if _, err := strconv.ParseFloat(text, 64); err != nil {
			return "", errNotNumber
		}
	case Bool:
		truth, err := strconv.ParseBool(text)
		if err != nil {
			return "", errors.New("is neither true nor false")
		} else if truth {
			return "1", nil
		}
		return "0", nil
	case Date, DateTime, Zoned:
		return spellDate(text, c.Kind)
	case Binary:
		data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
		if err != nil {
			return "", errors.New("is not base64")
		}
		return string(data), nil
	}
	return text, nil
}

var errNotNumber = errors.New("is not a number")

func digits(text string) bool {
	for i := range len(text) {
		if text[i]-'0' > 9 {
			return false
		}
	}
	return true
}

func spellDecimal(text string, scale int, point bool) (string, error) {
	unsigned := text
	if text[0] == '-' || text[0] == '+' {
		unsigned = text[1:]
	}
	whole, fraction, pointed := strings.Cut(unsigned, ".")
	if !digits(whole) || !digits(fraction) || len(whole)+len(fraction) == 0 {
		return spellExponent(text, scale, point)
	}
	if scale >= 0 && len(fraction) > scale && len(strings.TrimRight(fraction, "0")) > scale {
		return "", fmt.Errorf("would be rounded to %d decimal places", scale)
	}
	if pointed && !point {
		return text[:len(text)-len(unsigned)] + "0" + whole, nil
	}
	return text, nil
}

var exponential = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d{1,3}$`)

func spellExponent(text string, scale int, point bool) (string, error) {
	if !exponential.MatchString(text) {
		return "", errNotNumber
	}
	number, _, err := apd.NewFromString(text)
	if err != nil {
		return "", errNotNumber
	}
	return spellDecimal(number.Text('f'), scale, point)
}

var (
	errNotDate = errors.New("is not a date written as 2027-12-31 or 2027-12-31T23:59:00")
	clockPart  = regexp.MustCompile(`^(?:[T ](\d\d:\d\d)(:\d\d(?:\.\d+)?)?)? ?(Z|[-+]\d\d(?::?\d\d)?)?$`)
)

// spellDate takes only ISO 8601, since a server reads any other order of day and month by its own settings.
// A column without a zone gets the clock reading.
func spellDate(text string, kind Kind) (string, error) {
	if len(text) == 8 && digits(text) {
		text = text[:4] + "-" + text[4:6] + "-" + text[6:]
	}
	if len(text) < 10 || !isDate(text[:10]) {
		return "", errNotDate
	} else if len(text) == 10 && kind == Date {
		return text, nil
	}
	found := clockPart.FindStringSubmatch(text[10:])
	if found == nil {
		return "", errNotDate
	}
	clock, zone := cmp.Or(found[1], "00:00")+cmp.Or(found[2], ":00"), found[3]
	switch {
	case kind == Date && strings.Trim(clock, "0:.") != "":
		return "", errors.New("has a time of day, which would be lost")
	case kind == Date:
		return text[:10], nil
	case kind == DateTime:
		zone = ""
	case len(zone) == 3 || len(zone) == 5:
		zone = zone[:3] + ":" + cmp.Or(zone[3:], "00")
	}
	return text[:10] + "T" + clock + zone, nil
}

func isDate(text string) bool {
	if text[4] != '-' || text[7] != '-' || !digits(text[:4]) || !digits(text[5:7]) || !digits(text[8:]) {
		return false
	}
	if month, day := text[5:7], text[8:]; month >= "01" && month <= "12" && day >= "01" && day <= "28" {
		return true
	}
	_, err := time.Parse(time.DateOnly, text)
	return err == nil
}
