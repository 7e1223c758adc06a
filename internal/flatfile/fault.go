package flatfile

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Fault says what is wrong with a record, or with the whole text from some line on.
type Fault struct {
	Line         int
	Field, Value string // if the fault lies in one
	Cause        string
}

func (f *Fault) Error() string {
	where := fmt.Sprintf("line %d", f.Line)
	if f.Field != "" {
		where += ", field " + f.Field
	}
	if f.Value != "" {
		where += fmt.Sprintf(", value %q", f.Value)
	}
	return where + ": " + f.Cause
}

// problem is a reason for a match to fail. Of two at one position, the later in this list explains more.
type problem uint8

const (
	noProblem problem = iota
	unterminated
	surplus
	missing
	wrongTag
	tooShort
	afterQuote
	unclosed
	tooLong
)

// failure is the failed match that got farthest, which is the best guess at what is wrong.
type failure struct {
	pos     int
	problem problem
	node    *node
}

func (p *parser) fail(pos int, why problem, n *node) bool {
	p.reach = max(p.reach, pos, p.pos)
	if pos > p.failure.pos || pos == p.failure.pos && why > p.failure.problem {
		p.failure = failure{pos, why, n}
	}
	return false
}

// explain words the failure of the message that begins at start.
func (p *parser) explain(start int) *Fault {
	n, pos := p.failure.node, min(p.failure.pos, len(p.text))
	rest := restOfLine(p.text[pos:])
	line := p.text[start+strings.LastIndexAny(p.text[start:pos], "\r\n")+1 : pos+len(rest)]
	fault := &Fault{Line: countLines(p.text[start:pos]), Field: n.label(), Value: excerpt(rest)}
	switch p.failure.problem {
	case missing:
		fault.Value, fault.Cause = excerpt(line), "the record ends before this field"
		if n.kind != field {
			fault.Field, fault.Cause = "", "the record "+n.label()+" is missing"
		} else if rest != "" && stopAt(n.stops, rest) == nil {
			fault.Cause = fmt.Sprintf("%q must come before this field", n.record.delimiter.text)
		}
	case unterminated:
		fault.Value, fault.Cause = excerpt(line), fmt.Sprintf("%q must follow it", n.record.delimiter.text)
	case surplus:
		if p.explainSurplus(fault, n, pos); n.kind == positional && !p.g.byBytes && hasLooseAccent(line) {
			fault.Cause += "; " + looseAccent
		}
	case wrongTag:
		fault.Field, fault.Cause = "", "expected a record with the tag "+n.expectedTags()
	case tooShort:
		fault.Value = excerpt(line)
		fault.Cause = fmt.Sprintf("the line ends after %d characters, before this field of %d is complete (allow_early_termination permits short lines)", utf8.RuneCountInString(line), n.width)
		if line == "" {
			fault.Field, fault.Cause = "", "the record "+n.record.label()+" is missing"
		}
	case afterQuote:
		fault.Cause = fmt.Sprintf("text follows the closing %s: inside a wrapped value, write it twice", n.quote)
	case unclosed:
		fault.Cause = fmt.Sprintf("the %s that opens here is not closed within the field limit of %d MiB", n.quote, maxField>>20)
	default:
		fault.Cause = fmt.Sprintf("the value is longer than the field limit of %d MiB", maxField>>20)
	}
	return fault
}

func (p *parser) explainSurplus(fault *Fault, n *node, pos int) {
	last := n
	for len(last.members) > 0 {
		last = last.members[len(last.members)-1]
	}
	fault.Field = ""
	if size := lineEndAt(p.text[pos:]); size > 0 {
		fault.Line++
		fault.Value = excerpt(restOfLine(p.text[pos+size:]))
	}
	if last.kind == field {
		fault.Cause = fmt.Sprintf("the record %s has more text after its last field, %s", n.label(), last.label())
	} else {
		fault.Cause = "more text follows the record " + n.label()
	}
}

// expectedTags lists the tags of n and of the records beside it.
func (n *node) expectedTags() string {
	tags := []string{fmt.Sprintf("%q", n.tag)}
	if n.record != nil {
		n.record.walk(func(m *node) {
			if tag := fmt.Sprintf("%q", m.tag); m.tag != "" && m.record == n.record && !slices.Contains(tags, tag) && len(tags) < 12 {
				tags = append(tags, tag)
			}
		})
	}
	if len(tags) == 1 {
		return tags[0]
	}
	return tags[0] + " or, in its proper place, " + strings.Join(tags[1:], ", ")
}

func restOfLine(text string) string {
	if i := strings.IndexAny(text, "\r\n"); i >= 0 {
		return text[:i]
	}
	return text
}

// excerpt returns a copy of text, shortened to suit a message.
func excerpt(text string) string {
	const most = 120
	if len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "…"
	}
	return strings.Clone(text)
}
