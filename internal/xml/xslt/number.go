package xslt

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

// counter finds the numbers of an xsl:number that has no value.
type counter struct {
	level       string
	count, from func(*xpath.Context, node) bool // either may be nil
	repeatable  bool                            // the patterns use no variables
	place       int
}

// lastCount lets numbering resume where it last stopped, so that numbering a whole list is not quadratic.
type lastCount struct {
	like node
	upTo map[node]tally // by parent, or by root for level any
}

type tally struct {
	next  tree.Node
	count int
}

func (k *compiler) number(e element) op {
	option := func(name string) func(*run, node) string { return k.valueTemplate(e, e.get(name)).text }
	format, separator, size := option("format"), option("grouping-separator"), option("grouping-size")
	write := func(r *run, n node, numbers []int) string {
		return formatList(numbers, format(r, n), grouping{separator(r, n), int(xpath.ParseNumber(cmp.Or(size(r, n), "0")))})
	}
	var text func(*run, node) string
	if e.has("value") {
		x := k.expr(e, e.get("value"))
		text = func(r *run, n node) string {
			value := x.Number(r.at(x.place), n)
			if value >= 0.5 && value < math.MaxInt64 {
				return write(r, n, []int{int(xpath.Round(value))})
			}
			return xpath.FormatNumber(value)
		}
	} else {
		c := k.counter(e)
		text = func(r *run, n node) string { return write(r, n, c.numbers(r, n)) }
	}
	return op{run: func(r *run, n node) { r.out.Text(text(r, n)) }, text: text}
}

func (k *compiler) counter(e element) *counter {
	c := &counter{level: cmp.Or(e.get("level"), "single"), place: k.place(e)}
	if c.level != "single" && c.level != "multiple" && c.level != "any" {
		k.problemf(e, "level must be single, multiple or any, not %q", c.level)
	}
	if e.has("count") {
		c.count = k.matcher(e, e.get("count"))
	}
	if e.has("from") {
		c.from = k.matcher(e, e.get("from"))
	}
	patterns := e.get("count") + e.get("from")
	c.repeatable = !strings.Contains(patterns, "$") && !strings.Contains(patterns, "current")
	return c
}

func alike(a, b node) bool { return a.Kind() == b.Kind() && a.Name().Key == b.Name().Key }

func (c *counter) counts(r *run, candidate, numbered node) bool {
	if c.count == nil {
		return alike(candidate, numbered)
	}
	return c.count(r.at(c.place), candidate)
}

func (c *counter) restarts(r *run, n node) bool { return c.from != nil && c.from(r.at(c.place), n) }

func (c *counter) numbers(r *run, n node) (numbers []int) {
	last := r.counts[c]
	if last == nil || !c.repeatable || c.count == nil && !alike(last.like, n) {
		if r.counts == nil {
			r.counts = map[*counter]*lastCount{}
		}
		last = &lastCount{n, map[node]tally{}}
		r.counts[c] = last
	}
	if c.level == "any" {
		return []int{c.countAny(r, n, last)}
	}
	for at := n; at.Doc != nil && (at == n || !c.restarts(r, at)); at = at.Parent() {
		if c.counts(r, at, n) {
			if numbers = append(numbers, c.countSiblings(r, at, n, last)); c.level == "single" {
				break
			}
		}
	}
	slices.Reverse(numbers)
	return numbers
}

func (c *counter) countSiblings(r *run, at, numbered node, last *lastCount) int {
	parent, d := at.Parent(), at.Doc
	if parent.Doc == nil || at.At < d.Content(parent.At) {
		return 1
	}
	t, ok := last.upTo[parent]
	if !ok || t.next > at.At {
		t = tally{next: d.Content(parent.At)}
	}
	for ; t.next < at.At; t.next = d.End(t.next) {
		if c.counts(r, node{Doc: d, At: t.next}, numbered) {
			t.count++
		}
	}
	last.upTo[parent] = t
	return t.count + 1
}

func (c *counter) countAny(r *run, n node, last *lastCount) int {
	root := node{Doc: n.Doc}
	t := last.upTo[root]
	if t.next > n.At {
		t = tally{}
	}
	for ; t.next < n.At; t.next++ {
		switch earlier := (node{Doc: n.Doc, At: t.next}); {
		case earlier.Kind() == tree.Attribute || earlier.Kind() == tree.Namespace:
		case c.restarts(r, earlier):
			t.count = 0
		case c.counts(r, earlier, n):
			t.count++
		}
	}
	if last.upTo[root] = t; c.counts(r, n, n) {
		t.count++
	}
	return t.count
}

type grouping struct {
	separator string
	size      int
}

// append appends ASCII digits as those that begin at zero, in groups.
func (g grouping) append(dst []byte, digits string, zero rune) []byte {
	for i := range len(digits) {
		if i > 0 && g.size > 0 && (len(digits)-i)%g.size == 0 {
			dst = append(dst, g.separator...)
		}
		dst = utf8.AppendRune(dst, zero+rune(digits[i]-'0'))
	}
	return dst
}

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }

// cutWhile parts the leading characters that are, or are not, alphanumeric from the rest.
func cutWhile(text string, alphanumeric bool) (run, rest string) {
	rest = strings.TrimLeftFunc(text, func(r rune) bool { return isAlphanumeric(r) == alphanumeric })
	return text[:len(text)-len(rest)], rest
}

func formatList(numbers []int, format string, g grouping) string {
	if len(numbers) == 0 {
		return ""
	}
	prefix, rest := cutWhile(format, false)
	suffix := format[len(strings.TrimRightFunc(format, func(r rune) bool { return !isAlphanumeric(r) })):]
	rest = strings.TrimSuffix(rest, suffix)
	out, token, separator := []byte(prefix), "1", "."
	for i, number := range numbers {
		if rest != "" {
			if i > 0 {
				separator, rest = cutWhile(rest, false)
			}
			token, rest = cutWhile(rest, true)
		}
		if i > 0 {
			out = append(out, separator...)
		}
		out = appendNumeral(out, number, token, g)
	}
	return string(append(out, suffix...))
}

var alphabets = map[string]string{
	"a": "abcdefghijklmnopqrstuvwxyz", "A": "ABCDEFGHIJKLMNOPQRSTUVWXYZ",
	"α": "αβγδεζηθικλμνξοπρςστυφχψω", "Α": "ΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩ",
}

func appendNumeral(dst []byte, number int, token string, g grouping) []byte {
	const largestRoman = 3999
	switch {
	case number == 0:
	case alphabets[token] != "":
		return appendLetters(dst, number, []rune(alphabets[token]))
	case token == "I" && number <= largestRoman:
		return append(dst, roman(number)...)
	case token == "i" && number <= largestRoman:
		return append(dst, strings.ToLower(roman(number))...)
	}
	digits, zero := strconv.Itoa(number), '0'
	if one, width := utf8.DecodeLastRuneInString(token); unicode.IsDigit(one) && unicode.IsDigit(one-1) &&
		!unicode.IsDigit(one-2) && strings.Trim(token[:len(token)-width], string(one-1)) == "" {
		digits, zero = strings.Repeat("0", max(0, utf8.RuneCountInString(token)-len(digits)))+digits, one-1
	}
	return g.append(dst, digits, zero)
}

func appendLetters(dst []byte, number int, alphabet []rune) []byte {
	if number > len(alphabet) {
		dst = appendLetters(dst, (number-1)/len(alphabet), alphabet)
	}
	return utf8.AppendRune(dst, alphabet[(number-1)%len(alphabet)])
}

func roman(number int) string {
	numerals := strings.Fields("M CM D CD C XC L XL X IX V IV I")
	var text strings.Builder
	for i, value := range []int{1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1} {
		text.WriteString(strings.Repeat(numerals[i], number/value))
		number %= value
	}
	return text.String()
}
