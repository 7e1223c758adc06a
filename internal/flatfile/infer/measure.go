package infer

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// filler stands for each byte of a character after its first. It is a letter, and is never seen.
const filler = "\u3164"

// remeasure returns the lines as convert spells them, if more of their values line up that way. Otherwise it returns nil.
func remeasure(lines []line, convert func(string) string) []line {
	other, changed := slices.Clone(lines), false
	for i, l := range lines {
		other[i].text = []rune(convert(string(l.text)))
		changed = changed || len(other[i].text) != len(l.text)
	}
	if !changed || alignment(other) <= alignment(lines) {
		return nil
	}
	return other
}

// alignment counts how often a value begins or ends where one does in the line above.
func alignment(lines []line) (matches int) {
	for i := 1; i < len(lines); i++ {
		a, b := lines[i-1], lines[i]
		for at := 1; at <= min(len(a.text), len(b.text)); at++ {
			gap := func(l line, at int) bool { return l.at(at) == ' ' && l.at(at+1) == ' ' }
			begins := func(l line) bool { return gap(l, at-2) && l.at(at) != ' ' }
			ends := func(l line) bool { return gap(l, at) && l.at(at-1) != ' ' }
			matches += count(begins(a) && begins(b)) + count(ends(a) && ends(b))
		}
	}
	return matches
}

func byBytes(text string) string {
	var out strings.Builder
	for _, c := range text {
		out.WriteString(string(c) + strings.Repeat(filler, utf8.RuneLen(c)-1))
	}
	return out.String()
}

// measured returns the lines with one rune for each position, in the unit that their writer counted.
func (r *Result) measured(lines []line) ([]line, error) {
	if r.Charset == "65001" {
		if other := remeasure(lines, byBytes); other != nil {
			r.ByBytes = true
			return other, nil
		}
	}
	other := remeasure(lines, norm.NFC.String)
	for i := range other {
		if len(other[i].text) != len(lines[i].text) {
			return nil, fmt.Errorf("line %d has an accent as a character of its own (Unicode NFD), which puts its columns out of line: save the sample as NFC", lines[i].number)
		}
	}
	return lines, nil
}

// value returns what a field holds in the line.
func (l line) value(from, to int) string {
	return strings.TrimSpace(strings.ReplaceAll(l.slice(from, to), filler, ""))
}
