package xsd

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	goRepeatLimit   = 1000    // package regexp's bound on a count, times the counts around it
	maxPatternSize  = 200_000 // characters, once every count is written out
	maxPatternBytes = 4 << 20
	maxPatternDepth = 100
)

var errPatternSize = fmt.Errorf("its counts spell out more than the limit of %d characters", maxPatternSize)

// compilePatterns makes one regexp that matches what any of some XML Schema patterns matches.
func compilePatterns(sources []string) (*regexp.Regexp, error) {
	translated := make([]string, len(sources))
	for i, source := range sources {
		t := translator{rest: source}
		whole := t.branches(0)
		if t.rest != "" {
			t.fail(errors.New("a ) has no ("))
		}
		if t.err != nil {
			return nil, fmt.Errorf("pattern %s: %w", source, t.err)
		}
		translated[i] = whole.text
	}
	return regexp.Compile(`^(?:` + strings.Join(translated, "|") + `)$`)
}

// translator rewrites a pattern for package regexp, which has other escapes and no subtraction.
type translator struct {
	rest string
	err  error
}

type fragment struct {
	text    string
	size    int
	repeats int // the greatest product of nested counts
}

func (t *translator) fail(err error) {
	if t.err == nil {
		t.err = err
	}
	t.rest = ""
}

func (t *translator) take(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *translator) next() rune {
	if t.rest == "" {
		t.fail(errors.New("it ends too early"))
	}
	c, width := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[width:]
	return c
}

func (t *translator) branches(depth int) fragment {
	var text strings.Builder
	all := fragment{size: 1, repeats: 1}
	for t.rest != "" && t.rest[0] != ')' {
		if t.take("|") {
			text.WriteByte('|')
			continue
		}
		piece := t.quantify(t.atom(depth))
		text.WriteString(piece.text)
		all.size, all.repeats = all.size+piece.size, max(all.repeats, piece.repeats)
		if all.size > maxPatternSize || text.Len() > maxPatternBytes {
			t.fail(errPatternSize)
		}
	}
	all.text = text.String()
	return all
}

func (t *translator) atom(depth int) fragment {
	text := ""
	switch c := t.next(); c {
	case '(':
		return t.group(depth + 1)
	case '[':
		text = t.class(depth + 1).class()
	case '\\':
		set, _ := t.escape()
		text = set.class()
	case '.':
		text = `[^\n\r]`
	case '?', '*', '+':
		t.fail(fmt.Errorf("%c has nothing to repeat", c))
	default:
		text = regexp.QuoteMeta(string(c))
	}
	return fragment{text, 1, 1}
}

func (t *translator) nest(depth int) {
	if depth > maxPatternDepth {
		t.fail(fmt.Errorf("it nests deeper than the limit of %d", maxPatternDepth))
	}
}

func (t *translator) group(depth int) fragment {
	t.nest(depth)
	t.take("?:") // .NET allows it, so BizTalk's schemas may have it
	inner := t.branches(depth)
	if !t.take(")") {
		t.fail(errors.New("a ( has no )"))
	}
	inner.text = "(?:" + inner.text + ")"
	return inner
}

var countSyntax = regexp.MustCompile(`^\{(\d+)(,(\d*))?\}`)

func (t *translator) quantify(atom fragment) fragment {
	for _, mark := range []string{"?", "*", "+"} {
		if t.take(mark) {
			t.take("?") // .NET's lazy forms match the same texts
			atom.text += mark
			return atom
		}
	}
	count := countSyntax.FindStringSubmatch(t.rest)
	if count == nil {
		return atom
	}
	t.take(count[0])
	t.take("?")
	least, _ := strconv.Atoi(count[1]) // too many digits give the greatest int, which is refused below
	most := least
	if count[3] != "" {
		most, _ = strconv.Atoi(count[3])
	}
	if most < least {
		t.fail(fmt.Errorf("the count %s runs backwards", count[0]))
		return atom
	}
	if most > maxPatternSize/atom.size || most*atom.repeats/goRepeatLimit*len(atom.text) > maxPatternBytes {
		t.fail(errPatternSize)
		return atom
	}
	return repeat(atom, least, most, count[2] == ",")
}

// repeat writes a count as several where one would pass goRepeatLimit.
func repeat(atom fragment, least, most int, endless bool) fragment {
	step := goRepeatLimit / atom.repeats
	exactly := func(n int) string { return fmt.Sprintf("%s{%d}", atom.text, n) }
	optional := most - least
	text := strings.Repeat(exactly(step), least/step) + exactly(least%step) +
		strings.Repeat("(?:"+exactly(step), optional/step) +
		fmt.Sprintf("%s{0,%d}", atom.text, optional%step) +
		strings.Repeat(fmt.Sprintf("|%s{0,%d})", atom.text, step-1), optional/step)
	if endless {
		text += atom.text + "*"
	}
	return fragment{text, atom.size * max(most, 1), atom.repeats * max(min(most, step), 1)}
}

// class reads what follows a [.
func (t *translator) class(depth int) runeSet {
	t.nest(depth)
	negated := t.take("^")
	var set, subtracted runeSet
	for first := true; t.err == nil && (first || !t.take("]")); first = false {
		if !first && t.take("-[") {
			subtracted = t.class(depth + 1)
			continue
		}
		set = append(set, t.classRange()...)
	}
	if set = union(set); negated {
		set = set.complement()
	}
	return union(set.complement(), subtracted).complement()
}

func (t *translator) classRange() runeSet {
	from, single := t.classMember()
	if !single || strings.HasPrefix(t.rest, "-]") || strings.HasPrefix(t.rest, "-[") ||
		strings.HasPrefix(t.rest, "--[") || !t.take("-") {
		return from
	}
	to, single := t.classMember()
	if !single || to[0][0] < from[0][0] {
		t.fail(errors.New("a range of characters runs backwards or ends in a class"))
		return nil
	}
	return runeSet{{from[0][0], to[0][0]}}
}

func (t *translator) classMember() (set runeSet, single bool) {
	c := t.next()
	if c == '\\' {
		return t.escape()
	}
	return runeSet{{c, c}}, true
}

// escape reads what follows a backslash.
func (t *translator) escape() (set runeSet, single bool) {
	c := t.next()
	if i := strings.IndexRune("nrt", c); i >= 0 {
		c = rune("\n\r\t"[i])
	}
	if c >= utf8.RuneSelf || !isLetter(byte(c)) && !unicode.IsDigit(c) {
		return runeSet{{c, c}}, true
	}
	switch unicode.ToLower(c) {
	case 's':
		set = runeSet{{'\t', '\n'}, {'\r', '\r'}, {' ', ' '}}
	case 'i':
		set = nameStarts()
	case 'c':
		set = nameChars()
	case 'd':
		set = setOf(unicode.Nd)
	case 'w':
		set = union(setOf(unicode.P), setOf(unicode.Z), setOf(unicode.C)).complement()
	case 'p':
		set = t.property()
	default:
		t.fail(fmt.Errorf(`\%c is not an escape of XML Schema`, c))
	}
	if unicode.IsUpper(c) {
		set = set.complement()
	}
	return set, false
}

func (t *translator) property() runeSet {
	opened := t.take("{")
	name, rest, closed := strings.Cut(t.rest, "}")
	t.rest = rest
	if opened && closed {
		if table := unicode.Categories[name]; table != nil {
			return setOf(table)
		}
		if block, ok := strings.CutPrefix(name, "Is"); ok && blocks[block] != nil {
			return blocks[block]
		}
	}
	t.fail(fmt.Errorf(`\p{%s} names no Unicode category or block`, name))
	return nil
}
