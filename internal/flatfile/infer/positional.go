package infer

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

func (l line) at(i int) rune {
	if i < 0 || i >= len(l.text) {
		return ' '
	}
	return l.text[i]
}

func (l line) slice(from, to int) string {
	return string(l.text[min(from, len(l.text)):min(to, len(l.text))])
}

func (l line) isRule() bool {
	return strings.Contains(string(l.text), "---") && strings.Trim(string(l.text), "-+ ") == ""
}

func share(lines []line, holds func(line) bool) float64 {
	n := 0
	for _, l := range lines {
		n += count(holds(l))
	}
	return float64(n) / float64(len(lines))
}

func longest(lines []line) (most int) {
	for _, l := range lines {
		most = max(most, len(l.text))
	}
	return most
}

func (r *Result) looksPositional(lines []line) bool {
	if r.tagWidth(lines) > 0 {
		return true
	}
	body := lines[len(lines)/2:]
	if len(lines) < 4 {
		body = lines
	}
	padded := share(body, func(l line) bool { return strings.Contains(strings.TrimSpace(string(l.text)), "  ") })
	even := len(body) > 1 && share(body, func(l line) bool { return len(l.text) == len(body[0].text) }) == 1
	return len(columnStarts(body, nil)) > 1 && (padded >= 0.5 || even) || even && len(body[0].text) >= 20 && !isOneColumn(lines)
}

// columnStarts returns the positions at which the lines, and their header row if they have one, all begin a value.
func columnStarts(lines []line, header *line) []int {
	starts, width := []int{0}, longest(lines)
	if header != nil {
		width = max(width, len(header.text))
	}
	blank := func(i int) bool {
		return (header == nil || header.at(i) == ' ') && !slices.ContainsFunc(lines, func(l line) bool { return l.at(i) != ' ' })
	}
	for i, seen := 1, !blank(0); i < width; i++ {
		if blank(i) {
			continue
		}
		var starting bool
		switch {
		case !seen:
			seen = true
		case header != nil:
			starting = startsUnderHeading(lines, *header, i, blank)
		case blank(i - 1):
			starting = !partsWords(lines, i)
		default:
			starting = touches(lines, i)
		}
		if starting {
			starts = append(starts, i)
		}
	}
	return starts
}

// startsUnderHeading reports whether a column with a heading of its own begins at i.
func startsUnderHeading(lines []line, header line, i int, blank func(int) bool) bool {
	if !blank(i - 1) {
		return header.at(i) != ' ' && header.at(i-1) == ' ' && (touches(lines, i) || header.at(i-2) == ' ' && share(lines, func(l line) bool { return l.at(i) != ' ' }) == 1)
	}
	end := i
	for !blank(end) {
		end++
	}
	hasValues := slices.ContainsFunc(lines, func(l line) bool { return strings.TrimSpace(l.slice(i, end)) != "" })
	return strings.TrimSpace(header.slice(i, end)) != "" && (hasValues || header.at(i-2) == ' ')
}

// partsWords reports whether the space before i lies between two words of a value in every line that has text there.
func partsWords(lines []line, i int) bool {
	return share(lines, func(l line) bool { return l.at(i) == ' ' || unicode.IsLower(l.at(i-2)) && unicode.IsLetter(l.at(i)) }) == 1
}

// touches reports whether a value begins at i with no gap before it: where words follow a number, or padding ends in most lines.
func touches(lines []line, i int) bool {
	digit, letter := unicode.IsDigit, unicode.IsLetter
	insideNumber := func(l line) bool { return digit(l.at(i)) && (digit(l.at(i-1)) || l.at(i-1) == '-') }
	if share(lines, func(l line) bool { return digit(l.at(i-2)) && digit(l.at(i-1)) && letter(l.at(i)) && letter(l.at(i+1)) }) == 1 {
		return true
	}
	return share(lines, func(l line) bool { return l.at(i) != ' ' && !insideNumber(l) }) == 1 &&
		share(lines, func(l line) bool { return l.at(i-1) == ' ' && l.at(i-2) == ' ' }) >= 0.5
}

// widthsOf turns starts into widths. The gap between two columns goes to the one that can grow into it.
func widthsOf(lines []line, starts []int, width int) []int {
	ends := append(slices.Clone(starts[1:]), width)
	widths := make([]int, len(starts))
	for i := range starts {
		if i+1 < len(starts) && !isRagged(lines, starts[i], ends[i]) && isRightAligned(lines, starts[i+1], ends[i+1]) {
			starts[i+1] = min(starts[i+1], starts[i]+usedWidth(lines, starts[i], ends[i])+1)
			ends[i] = starts[i+1]
		}
		widths[i] = ends[i] - starts[i]
	}
	return widths
}

// usedWidth returns how far into a column its values reach.
func usedWidth(lines []line, from, to int) (used int) {
	for _, l := range lines {
		used = max(used, len([]rune(strings.TrimRight(l.slice(from, to), " "))))
	}
	return used
}

// isRagged reports whether the values of a column end at different places.
func isRagged(lines []line, from, to int) bool {
	ends := map[int]bool{}
	for _, l := range lines {
		if value := strings.TrimRight(l.slice(from, to), " "); value != "" {
			ends[len([]rune(value))] = true
		}
	}
	return len(ends) > 1
}

func isRightAligned(lines []line, from, to int) bool {
	return !isRagged(lines, from, to) && slices.ContainsFunc(lines, func(l line) bool { return l.at(from) == ' ' && strings.TrimSpace(l.slice(from, to)) != "" })
}

func (r *Result) readPositional(lines []line) error {
	r.Layout = Positional
	lines, err := r.measured(lines)
	if err != nil {
		return err
	}
	if r.options.TitleRows != nil {
		r.TitleRows = *r.options.TitleRows
	}
	if width := r.tagWidth(lines[r.TitleRows:]); width > 0 {
		return r.readTaggedLines(lines[r.TitleRows:], width)
	}
	var header *line
	if r.TitleRows, r.Header = r.findTop(lines); r.Header {
		header = &lines[r.TitleRows]
	}
	body := lines[r.TitleRows+count(r.Header):]
	if r.Header && len(body) > 0 && body[0].isRule() {
		body = body[1:]
	}
	if len(body) == 0 {
		return errors.New("the sample has no records")
	}
	r.Records = []*Record{{}}
	return r.addPositions(r.Records[0], body, header)
}

// findTop returns how many lines are titles, and whether a header row follows them.
func (r *Result) findTop(lines []line) (titles int, header bool) {
	body := lines[len(lines)/2:]
	starts := columnStarts(body, nil)
	digits := make([]bool, longest(body))
	for i := range digits {
		digits[i] = share(body, func(l line) bool { return unicode.IsDigit(l.at(i)) }) == 1
	}
	// isRecord holds a line against what all those in the lower half have in common.
	isRecord := func(l line) bool {
		agree, total := 0, 0
		for i, digit := range digits {
			agree, total = agree+count(digit && unicode.IsDigit(l.at(i))), total+count(digit)
		}
		return !l.isRule() && 2*agree >= total && (total > 0 || len(l.text) >= starts[len(starts)-1] && !mentions(string(l.text), labelWords))
	}
	top := 0
	for top < min(len(lines)-1, maxTitleRows) && !isRecord(lines[top]) {
		top++
	}
	if top > 1 && lines[top-1].isRule() {
		top--
	}
	header = top > 0 && looksLikeLabels(strings.Fields(string(lines[top-1].text))) && len(columnStarts(lines[top-1:top], &lines[top-1])) > 1 &&
		2*len(columnStarts(body, &lines[top-1])) > len(starts)
	if header = or(r.options.Header, header); r.options.TitleRows != nil {
		return *r.options.TitleRows, header
	}
	return max(top-count(header), 0), header
}

func (r *Result) readTaggedLines(lines []line, width int) error {
	tags, byTag := make([]string, len(lines)), map[string][]line{}
	for i, l := range lines {
		if tags[i] = strings.TrimRight(l.slice(0, width), " "); tags[i] == "" {
			return fmt.Errorf("line %d has no tag", l.number)
		}
		byTag[tags[i]] = append(byTag[tags[i]], line{l.number, l.text[len([]rune(tags[i])):]})
	}
	if err := r.addTaggedRecords(tags); err != nil {
		return err
	}
	for _, record := range r.Records {
		if err := r.addPositions(record, byTag[record.Tag], nil); err != nil {
			return err
		}
	}
	return nil
}

// tagWidth returns how many characters at the start of each line say what kind of record it is, or 0.
func (r *Result) tagWidth(lines []line) int {
	if r.options.TagWidth > 0 || !or(r.options.Tags, true) {
		return r.options.TagWidth
	}
	found, kinds := count(r.options.Tags != nil), 0
	for width := 1; width <= 3; width++ {
		tags, sizes := make([]string, len(lines)), make([]int, len(lines))
		for i, l := range lines {
			tags[i], sizes[i] = l.slice(0, width), len(l.text)
		}
		// A wider tag must tell the same kinds apart, and not merely take in the first digits of a value.
		distinct, joined := len(slices.Compact(slices.Sorted(slices.Values(tags)))), outline(strings.Join(tags, ""))
		if (joined == "a" || joined == "9" && width < 3) && (kinds == 0 || distinct == kinds) && (areTags(tags, sizes) || isFramed(lines, tags)) && !isHeaded(lines, tags) {
			found, kinds = width, distinct
		}
	}
	return found
}

// isFramed reports whether lines of one length have a first and a last with tags and contents of their own.
func isFramed(lines []line, tags []string) bool {
	last := len(tags) - 1
	if last < 3 || slices.Contains(tags[1:], tags[0]) || slices.Contains(tags[:last], tags[last]) || len(slices.Compact(slices.Sorted(slices.Values(tags)))) > min(maxTags, last) {
		return false
	}
	differs := func(a, b line) bool {
		n := 0
		for i := range a.text {
			n += count(outline(string(a.at(i))) != outline(string(b.at(i))))
		}
		return 4*n > len(a.text)
	}
	return hasDigit(string(lines[0].text)) && len(lines[0].text) == len(lines[last].text) && differs(lines[0], lines[1]) && differs(lines[last], lines[last-1])
}

// isHeaded reports whether only titles and a header row make the lines differ.
func isHeaded(lines []line, tags []string) bool {
	top := 0
	for top < len(lines)-1 && !slices.Contains(tags[top+1:], tags[top]) && (lines[top].isRule() || isLabel(string(lines[top].text))) && !slices.Contains(headerTags, tags[top]) ||
		top < len(lines)-1 && !hasDigit(string(lines[top].text)) && mentions(string(lines[top].text), labelWords) {
		top++
	}
	return top > 0 && share(lines[top:], func(l line) bool { return len(l.text) == len(lines[top].text) }) == 1
}

func (r *Result) addPositions(record *Record, lines []line, header *line) error {
	widths, given := r.options.Widths[record.Tag]
	if !given && longest(lines) > 0 {
		width := longest(lines)
		if header != nil {
			width = max(width, len([]rune(strings.TrimRight(string(header.text), " "))))
		}
		widths = widthsOf(lines, columnStarts(lines, header), width)
		if len(r.Doubts) == 0 {
			r.doubt("the widths are read from where the values line up; hold them against the file's specification, and correct them with --widths")
		}
	}
	from, gap := 0, 0 // the gap after a right-aligned value belongs to no field
	for _, width := range widths {
		if width < 1 {
			return fmt.Errorf("a field cannot have the width %d", width)
		}
		f := &Field{Width: width, right: isRightAligned(lines, from, from+width)}
		if header != nil {
			f.Title = header.value(from, from+width)
		}
		for _, l := range lines {
			f.values = append(f.values, l.value(from, from+width))
			f.optional = f.optional || len(l.text) <= from
		}
		f.offset, gap = gap, 0
		if f.right && !given {
			gap = width - usedWidth(lines, from, from+width)
			f.Width -= gap
		}
		for _, l := range lines {
			r.shortLines = r.shortLines || len(l.text) < from+f.Width
		}
		record.Fields = append(record.Fields, f)
		from += width
	}
	return nil
}
