package infer

import (
	"cmp"
	"slices"
	"strings"
)

// delimiters are those looked for. Of two that fit equally the earlier wins, since commas also occur inside values.
const delimiters = "\t|;,^~*¦¤"

type cell struct {
	text   string
	quoted bool
}

type row struct {
	line  int
	cells []cell
}

func (r row) texts() []string {
	texts := make([]string, len(r.cells))
	for i, c := range r.cells {
		texts[i] = c.text
	}
	return texts
}

// filled counts the cells that hold something.
func (r row) filled() (count int) {
	for _, c := range r.cells {
		if c.text != "" {
			count++
		}
	}
	return count
}

// split is the sample as one delimiter and quote would cut it.
type split struct {
	delimiter, quote string
	rows             []row
	badQuote         int // the line of a quote that made quoting impossible, or 0

	width  int     // the usual number of cells
	first  int     // the first row that has several
	share  float64 // of the rows from there on that have the usual number, or the one usual for their tag
	tagged bool
}

func bestSplit(text string, o Options) *split {
	// Excel's hint names the delimiter. It is a title, so it must not look like a row.
	if hint, rest, _ := strings.Cut(text, "\n"); len(hint) == len("sep=;") && strings.EqualFold(hint[:4], "sep=") {
		text, o.Delimiter = "sep\n"+rest, cmp.Or(o.Delimiter, hint[4:])
	}
	if o.Delimiter != "" {
		return splitAll(text, o.Delimiter, o.Quote)
	}
	var best *split
	for delimiter := range strings.SplitSeq(delimiters, "") {
		if strings.Contains(text, delimiter) {
			if s := splitAll(text, delimiter, o.Quote); best == nil || s.score() > best.score() {
				best = s
			}
		}
	}
	if best == nil {
		return splitAll(text, "", o.Quote)
	}
	return best
}

// score prefers a delimiter that parts all rows alike, from the top, and leaves the quotes in order.
func (s *split) score() float64 {
	score := s.share - 0.3*float64(s.first)/float64(max(len(s.rows), 1))
	if s.badQuote > 0 {
		score -= 0.2
	}
	if s.width > 2 {
		score += 0.01
	}
	return score
}

func (s *split) convincing() bool {
	rows := len(s.rows) - s.first
	return s.share >= 0.8 && (rows > s.first || rows > 1 && looksLikeLabels(s.rows[s.first].texts()))
}

// alignedByChance reports whether the lines are padded to columns, and only their values hold the delimiter.
func (s *split) alignedByChance(lines []line) bool {
	padded := 0
	for _, r := range s.rows {
		if slices.ContainsFunc(r.cells, func(c cell) bool { return !c.quoted && strings.Contains(strings.TrimSpace(c.text), "  ") }) {
			padded++
		}
	}
	return 2*padded > len(s.rows) && len(columnStarts(lines[len(lines)/2:], nil)) > s.width
}

func splitAll(text, delimiter, quote string) *split {
	s := &split{delimiter: delimiter, quote: cmp.Or(quote, `"`)}
	if quote == "none" {
		s.quote = ""
	} else if quote == "" && delimiter != "" && strings.Contains(text, "'"+delimiter+"'") {
		s.quote = "'"
	}
	if s.badQuote = s.cut(text); s.badQuote > 0 {
		s.quote = ""
		s.cut(text)
	}
	s.measure()
	return s
}

// cut fills the rows, and returns the line of a quote that is out of order, or 0.
func (s *split) cut(text string) int {
	s.rows = nil
	for number := 1; text != ""; number++ {
		r := row{line: number}
		for more := true; more; {
			c, rest, ok := s.cutCell(text)
			if !ok {
				return number
			}
			number += strings.Count(c.text, "\n")
			r.cells = append(r.cells, c)
			if text, more = strings.CutPrefix(rest, s.delimiter); s.delimiter == "" {
				more = false
			}
		}
		if text = strings.TrimPrefix(text, "\n"); r.filled() > 0 {
			s.rows = append(s.rows, r)
		}
	}
	return 0
}

func (s *split) cutCell(text string) (c cell, rest string, ok bool) {
	atEnd := func(rest string) bool {
		return rest == "" || rest[0] == '\n' || s.delimiter != "" && strings.HasPrefix(rest, s.delimiter)
	}
	skipSpaces := func(rest string) string {
		if s.delimiter == " " {
			return rest
		}
		return strings.TrimLeft(rest, " ")
	}
	inner, quoted := strings.CutPrefix(skipSpaces(text), s.quote)
	if !quoted || s.quote == "" {
		end := 0
		for !atEnd(text[end:]) {
			end++
		}
		return cell{text: strings.TrimRight(text[:end], " ")}, text[end:], true
	}
	for rest = inner; ; rest = rest[len(s.quote):] {
		if _, rest, ok = strings.Cut(rest, s.quote); !ok {
			return c, "", false
		}
		if !strings.HasPrefix(rest, s.quote) {
			value := strings.ReplaceAll(inner[:len(inner)-len(rest)-len(s.quote)], s.quote+s.quote, s.quote)
			return cell{value, true}, skipSpaces(rest), atEnd(skipSpaces(rest))
		}
	}
}

func (s *split) measure() {
	if s.first = slices.IndexFunc(s.rows, func(r row) bool { return len(r.cells) > 1 }); s.first < 0 {
		s.first, s.width = 0, 1
		return
	}
	counts := map[int]int{}
	for _, r := range s.rows[s.first:] {
		n := len(r.cells)
		if counts[n]++; n > 1 && (counts[n] > counts[s.width] || counts[n] == counts[s.width] && n > s.width) {
			s.width = n
		}
	}
	s.share = float64(counts[s.width]) / float64(len(s.rows)-s.first)
	if s.tagged = hasTags(s.rows[s.first:]); s.tagged {
		s.share = 1
	}
}

// hasTags reports whether the first cell of a row says what kind of record it is.
func hasTags(rows []row) bool {
	tags, sizes := make([]string, len(rows)), make([]int, len(rows))
	for i, r := range rows {
		if tags[i], sizes[i] = r.cells[0].text, len(r.cells); r.cells[0].quoted && sizes[i] == 1 {
			return false
		}
	}
	several := slices.DeleteFunc(slices.Clone(sizes), func(size int) bool { return size == 1 })
	return 2*len(several) > len(rows) && areTags(tags, sizes)
}
