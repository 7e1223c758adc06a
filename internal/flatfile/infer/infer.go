// Package infer works out a flat-file schema from one sample.
package infer

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"trestle/internal/charset"
	"trestle/internal/xml/tree"
)

// The layouts of a sample.
const (
	Delimited  = "delimited"
	Positional = "positional"
	Lines      = "lines" // one record, with a field on each line
)

// Options override findings. The zero value of each leaves it to the sample.
type Options struct {
	Charset   string
	Layout    string
	Delimiter string
	Quote     string // "none" turns quoting off
	Header    *bool
	TitleRows *int
	Tags      *bool
	TagWidth  int
	// Widths are by tag, or under "" for untagged records.
	Widths map[string][]int
	// Names replace the fields' names in order, through all records. An empty one keeps its name.
	Names []string
	// Types are by a field's name, or Record.Field: an XSD type, for dates with a pattern, as in date:dd/MM/yyyy.
	Types    map[string]string
	DayFirst *bool

	Root, Record, Namespace string
	// OneMessage makes the whole file one message, instead of each record or group of records.
	OneMessage bool
}

// Result is what a sample showed.
type Result struct {
	Layout, Charset, LineEnd string
	Delimiter, Quote         string
	Header, BOM              bool
	ByBytes                  bool // widths count bytes, not characters
	TitleRows                int
	Records                  []*Record
	// Nesting spells how tagged records follow each other, as in H (D N*)+ T.
	Nesting string
	// Doubts are what the sample could not settle, each with the option that does.
	Doubts []string

	Schema   []byte
	Messages int         // that the schema reads in the sample
	Preview  []*tree.Doc // the first of them

	options     Options
	shape       []*part
	shortLines  bool
	tagQuote    string
	lastLineEnd bool
	totalsLine  int
}

// Record is one kind of line.
type Record struct {
	Name, Tag string
	Fields    []*Field
}

// Field is one column of a record.
type Field struct {
	Name, Title  string
	Type, Format string
	Width        int
	Example      string

	offset             int
	values             []string
	optional, nillable bool
	right, alwaysQuote bool
}

// Schema infers a schema that reads the sample, and proves that by reading it.
func Schema(sample []byte, options Options) (*Result, error) {
	r := &Result{options: options}
	text, err := r.decode(sample)
	if err != nil {
		return nil, err
	}
	if err := r.findLayout(text); err != nil {
		return nil, err
	}
	if err := r.nameFields(); err != nil {
		return nil, err
	}
	if err := r.typeFields(); err != nil {
		return nil, err
	}
	if r.TitleRows > 0 && !r.Header && options.TitleRows == nil {
		r.doubt("the first %d lines are taken for titles, and skipped; if they are records, give --title-rows 0", r.TitleRows)
	}
	r.Schema = r.writeSchema()
	return r, r.prove(sample)
}

// decode returns the text with LF for every line end, and none at its end.
func (r *Result) decode(sample []byte) (string, error) {
	decoded, err := charset.Decode(sample, r.options.Charset)
	if err != nil {
		return "", fmt.Errorf("%w; name its character set, such as --charset 1252 for Western European Windows", err)
	}
	if bytes.IndexByte(decoded, 0) >= 0 {
		return "", errors.New("the sample holds NUL bytes, so it is no text, or is UTF-16 without a byte order mark (--charset utf-16)")
	}
	r.Charset = cmp.Or(r.options.Charset, "65001")
	for mark, page := range map[string]string{"\xEF\xBB\xBF": "65001", "\xFF\xFE": "1200", "\xFE\xFF": "1201"} {
		if bytes.HasPrefix(sample, []byte(mark)) {
			r.Charset, r.BOM = page, true
		}
	}
	r.Charset = charset.CodePage(r.Charset)
	text := strings.TrimRight(string(decoded), "\x1A")
	r.LineEnd = "\r\n"
	if at := strings.IndexAny(text, "\r\n"); at >= 0 && !strings.Contains(text, "\r\n") {
		r.LineEnd = text[at : at+1]
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	text = strings.ReplaceAll(text, "\n\uFEFF", "\n") // the marks of files that were joined
	r.lastLineEnd = strings.HasSuffix(text, "\n")
	if strings.TrimSpace(text) == "" {
		return "", errors.New("the sample is empty")
	}
	return strings.TrimRight(text, "\n"), nil
}

// maxLineFields is the most lines that are taken for the fields of one record.
const maxLineFields = 40

func (r *Result) findLayout(text string) error {
	o := r.options
	lines := filledLines(text)
	if o.TitleRows != nil && *o.TitleRows >= len(lines) {
		return fmt.Errorf("the sample has only %d lines, so %d cannot be titles", len(lines), *o.TitleRows)
	}
	layout := o.Layout
	if len(o.Widths) > 0 || o.TagWidth > 0 {
		layout = cmp.Or(layout, Positional)
	} else if o.Delimiter != "" {
		layout = cmp.Or(layout, Delimited)
	}
	best := bestSplit(text, o)
	switch {
	case layout == Lines:
		r.readLines(text)
	case layout == Positional:
		return r.readPositional(lines)
	case layout == Delimited || best.convincing() && !best.alignedByChance(lines):
		return r.readDelimited(best)
	case r.looksPositional(lines):
		return r.readPositional(lines)
	case best.share > 0.5 && len(lines) > 2 && len(best.rows) > 2*best.first:
		return r.readDelimited(best)
	case len(lines) > maxLineFields || isOneColumn(lines) || o.Header != nil && *o.Header:
		return r.readDelimited(splitAll(text, "", o.Quote))
	default:
		r.readLines(text)
	}
	return nil
}

// line is a line of the sample that is not blank.
type line struct {
	number int
	text   []rune
}

func filledLines(text string) []line {
	var lines []line
	for i, one := range strings.Split(text, "\n") {
		if strings.TrimSpace(one) != "" {
			lines = append(lines, line{i + 1, []rune(strings.ReplaceAll(one, "\u00A0", " "))})
		}
	}
	return lines
}

// isOneColumn reports whether the lines after the first are values of one kind.
func isOneColumn(lines []line) bool {
	return len(lines) > 2 && hasDigit(string(lines[1].text)) &&
		!slices.ContainsFunc(lines[2:], func(l line) bool { return outline(string(l.text)) != outline(string(lines[1].text)) })
}

func (r *Result) readLines(text string) {
	r.Layout = Lines
	record := &Record{}
	for value := range strings.SplitSeq(text, "\n") {
		record.Fields = append(record.Fields, &Field{values: []string{strings.TrimRight(value, " ")}})
	}
	r.Records = []*Record{record}
	if r.options.Layout == "" {
		r.doubt("the lines show no columns, so each is taken for a field of one record; if each is a record, give --delimiter or --widths")
	}
}

func (r *Result) doubt(format string, args ...any) {
	r.Doubts = append(r.Doubts, fmt.Sprintf(format, args...))
}
