package flatfile

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

const (
	noBreakSpace  = "\u00A0"
	byteOrderMark = "\uFEFF"
)

// isReordered reports whether two lines of one length have the same words.
func isReordered(line, other string) bool {
	difference := 0
	for i := range len(line) {
		difference += int(line[i]) - int(other[i])
	}
	words := func(text string) []string {
		return slices.Sorted(strings.FieldsFuncSeq(text, func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) }))
	}
	return difference == 0 && slices.Equal(words(line), words(other))
}

// checkQuotedLines refuses a wrapped value that is more likely two or more records, joined by a stray
// quote: each of its outer lines completes a row exactly, and no delimiter in it is prose, with a space after it.
func (b *builder) checkQuotedLines(t *token, value string) {
	n := t.node
	record := n.record
	first, last := strings.IndexAny(value, "\r\n"), strings.LastIndexAny(value, "\r\n")
	if first < 1 || last == len(value)-1 || record == nil || !record.isRow() || record.delimiter.text == "" || record.delimiter.isLineEnd() {
		return
	}
	delimiter, before := record.delimiter.text, 0
	for before < len(record.members) && record.members[before] != n {
		before++
	}
	after := len(record.members) - 1 - before
	switch record.order {
	case prefix:
		before++
	case postfix:
		after++
	case infix:
	}
	if strings.Count(value[:first], delimiter) == after && strings.Count(value[last:], delimiter) == before &&
		!strings.HasSuffix(value, delimiter) && strings.Count(value, delimiter+" ") < strings.Count(value, delimiter) {
		b.refuse(t, value, fmt.Sprintf("the %s that opens here closes on a later line, and both lines look like whole records", n.quote), "they were read as one value")
	}
}

// hasLooseAccent reports whether text has an accent as a character of its own, which a sender may or may not have counted.
func hasLooseAccent(text string) bool {
	return !norm.NFC.IsNormalString(text) && utf8.RuneCountInString(norm.NFC.String(text)) < utf8.RuneCountInString(text)
}

const looseAccent = "an accent is a character of its own here (Unicode NFD), and may have shifted the fields after it: save the file as NFC"

// checkAccents refuses a loose accent before the last field of a line whose length cannot show that it shifted the others.
func (b *builder) checkAccents(index, end int) {
	if from, last := b.tokens[index].from, &b.tokens[end-1]; last.node.kind == field && hasLooseAccent(b.text[from:last.from]) {
		b.refuse(&b.tokens[index], b.text[from:last.to], looseAccent, "it was counted")
	}
}

// trimNoBreak takes no-break spaces for padding too, as text that was copied from a page has them.
func (b *builder) trimNoBreak(n *node, value string) string {
	switch {
	case b.lenient || n.pad != " " || n.width == 0:
		return value
	case n.typed:
		return strings.Trim(value, " "+noBreakSpace)
	case n.right:
		return strings.TrimLeft(value, " "+noBreakSpace)
	}
	return strings.TrimRight(value, " "+noBreakSpace)
}
