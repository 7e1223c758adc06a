package cli

import (
	"fmt"
	"io"
	"iter"
	"log/slog"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/lmittmann/tint"
)

func newLogger(to io.Writer, asJSON bool) *slog.Logger {
	if asJSON {
		return slog.New(slog.NewJSONHandler(to, nil))
	}
	return slog.New(tint.NewTextHandler(to, &tint.Options{NoColor: true, TimeFormat: time.DateTime, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.MessageKey {
			a.Value = slog.StringValue(oneLine(a.Value.String()))
		}
		return a
	}}))
}

// printable keeps partners' text from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

var lineBreaks = strings.NewReplacer("\r\n", " ", "\n", " ", "\t", " ")

func oneLine(text string) string { return printable(lineBreaks.Replace(text)) }

// table prints aligned columns. Its errors are those of the session's output, which Main reports.
type table struct{ writer *tabwriter.Writer }

func (s *session) table(headings ...any) table {
	t := table{tabwriter.NewWriter(s.out, 0, 0, 2, ' ', 0)}
	if len(headings) > 0 {
		t.row(headings...)
	}
	return t
}

func (t table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = oneLine(fmt.Sprint(cell))
	}
	fmt.Fprintln(t.writer, strings.Join(texts, "\t"))
}

func (t table) end() error { return t.writer.Flush() }

type limitFlag struct {
	Limit *int `placeholder:"N" help:"The most to list: 50 in a table, and all with --json. 0 lists all."`
}

// printList prints messages as JSON lines, or as a table.
func printList[T any](s *session, flag limitFlag, items iter.Seq2[T, error], headings []any, cells func(T) []any) error {
	limit, count := 0, 0
	if flag.Limit != nil {
		limit = *flag.Limit
	} else if !s.json {
		limit = 50
	}
	t := s.table()
	for item, err := range items {
		if count++; err == nil && limit > 0 && count > limit {
			defer s.say("There are more: see --limit.")
			break
		}
		switch {
		case err != nil:
		case s.json:
			err = s.emit(item)
		case count == 1:
			t.row(headings...)
			fallthrough
		default:
			t.row(cells(item)...)
		}
		if err != nil {
			return err
		}
	}
	if count == 0 && !s.json {
		s.say("There are no such messages.")
	}
	return t.end()
}

func counted(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
