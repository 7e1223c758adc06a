package draft

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Map is a YAML mapping that keeps its order. Its values are strings, Expanded, bools, ints, durations, Maps and Lists.
type Map []Pair

// Pair is one key of a Map.
type Pair struct {
	Key   string
	Value any
}

// List is a YAML sequence.
type List []any

// Expanded is text whose ${ } are variables. In a string they are text.
type Expanded string

// Literal returns text in the form that can be joined to variables.
func Literal(text string) Expanded { return Expanded(likeVariable.ReplaceAllString(text, "$$$0")) }

var likeVariable = regexp.MustCompile(`\$\{[^}]*\}`)

// Of returns a map of one key.
func Of(key string, value any) Map { return Map{{key, value}} }

// With adds a key, unless its value is empty, zero or false.
func (m Map) With(key string, value any) Map {
	switch v := value.(type) {
	case Map:
		if len(v) == 0 {
			return m
		}
	case List:
		if len(v) == 0 {
			return m
		}
	default:
		if slices.Contains([]any{nil, "", Expanded(""), false, 0, time.Duration(0)}, value) {
			return m
		}
	}
	return append(slices.Clip(m), Pair{key, value})
}

// OneOrList returns nothing, a lone value, or a list of them.
func OneOrList(values []string) any {
	if len(values) == 1 {
		return values[0]
	}
	var list List
	for _, value := range values {
		list = append(list, value)
	}
	return list
}

var requiredVariable = regexp.MustCompile(`(^|[^$])\$\{(\w+)\}`)

// YAML returns trestle.yaml, and for each line of it, counted from 1, the entry that it belongs to.
func (d *Draft) YAML(heading string) (text string, owners []*Entry) {
	lines := []string{"# " + heading, "name: " + scalar(d.Name)}
	owners = make([]*Entry, len(lines)+1)
	for _, section := range []string{Connections, Queues, Receive, Send, Workflows} {
		gap := []string{"", section + ":"}
		for _, entry := range d.Entries {
			if entry.Section != section {
				continue
			}
			own := d.entryLines(entry)
			lines = slices.Concat(lines, gap, own)
			owners = slices.Concat(owners, make([]*Entry, len(gap)), slices.Repeat([]*Entry{entry}, len(own)))
			gap = []string{""}
		}
	}
	return strings.Join(lines, "\n") + "\n", owners
}

func (d *Draft) entryLines(entry *Entry) []string {
	body := entry.Body
	if entry.Open && entry.Section != Connections && entry.Section != Queues {
		body = slices.Concat(Of("enabled", false), body)
	}
	lines, margin, idle := Lines(Of(entry.Name, body)), "  ", !d.Runs(entry)
	if entry.Unreadable {
		margin = "  # "
	}
	for i, line := range lines {
		if idle { // its secrets must not keep the rest from starting
			line = requiredVariable.ReplaceAllString(line, "$1$${$2:-}")
		}
		lines[i] = margin + line
	}
	return lines
}

// Lines spells a value in YAML's block style.
func Lines(value any) (lines []string) {
	switch v := value.(type) {
	case Map:
		for _, pair := range v {
			inner, key := Lines(pair.Value), quoted(pair.Key)+":"
			switch pair.Value.(type) {
			case Map, List:
				if inner == nil {
					key += " []"
				}
				lines = append(append(lines, key), indented(inner, "  ")...)
			default:
				lines = append(lines, key+" "+inner[0])
			}
		}
	case List:
		for _, item := range v {
			lines = append(lines, indented(Lines(item), "- ")...)
		}
	default:
		lines = []string{scalar(v)}
	}
	return lines
}

func indented(lines []string, first string) []string {
	for i := range lines {
		lines[i], first = first+lines[i], "  "
	}
	return lines
}

func scalar(value any) string {
	switch v := value.(type) {
	case string:
		return quoted(string(Literal(v)))
	case Expanded:
		return quoted(string(v))
	case time.Duration:
		return strings.Replace(strings.Replace(v.String(), "m0s", "m", 1), "h0m", "h", 1)
	}
	return fmt.Sprint(value)
}

var (
	plainStart = regexp.MustCompile(`^[\pL_$/(]`)
	notPlain   = regexp.MustCompile(`(?i): | #|[: ]$|^(true|false|null|yes|no|on|off)$`)
)

func quoted(text string) string {
	switch {
	case strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }):
		return strconv.Quote(text)
	case plainStart.MatchString(text) && !notPlain.MatchString(text):
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}
