package infer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"trestle/internal/xml/tree"
)

const (
	maxTitleRows = 20
	maxFields    = 5000
)

// labelWords often occur in the names of columns, and seldom as values.
var labelWords = strings.Fields(`id name code date type amount city country email address description number
	status phone title price quantity total zip state first last surname key value category comment note reference`)

// noValue is what people type for a value that they lack, and so no name of a column.
var noValue = strings.Fields("n/a #n/a na nan null none nil unknown tbd")

func hasDigit(text string) bool { return strings.ContainsFunc(text, unicode.IsDigit) }

// outline reduces text to its runs of digits, letters and other characters: C-1001 becomes a-9.
func outline(text string) string {
	var runs []rune
	for _, c := range text {
		if unicode.IsDigit(c) {
			c = '9'
		} else if unicode.IsLetter(c) {
			c = 'a'
		}
		if len(runs) == 0 || runs[len(runs)-1] != c {
			runs = append(runs, c)
		}
	}
	return string(runs)
}

// words splits a name at other characters than letters and digits, and where lower case turns to upper.
func words(name string) []string {
	var spaced []rune
	for _, c := range name {
		if unicode.IsUpper(c) && len(spaced) > 0 && unicode.IsLower(spaced[len(spaced)-1]) {
			spaced = append(spaced, ' ')
		}
		spaced = append(spaced, c)
	}
	return strings.FieldsFunc(string(spaced), func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) })
}

func mentions(name string, vocabulary []string) bool {
	return slices.ContainsFunc(words(name), func(word string) bool { return slices.Contains(vocabulary, strings.ToLower(word)) })
}

// isLabel reports whether text has more letters than digits, as the name of a column does.
func isLabel(text string) bool {
	balance := 0
	for _, c := range text {
		if unicode.IsLetter(c) {
			balance++
		} else if unicode.IsDigit(c) {
			balance--
		}
	}
	return balance > 0 && !strings.ContainsAny(text, "@\n")
}

// looksLikeLabels reports whether most cells could name columns.
func looksLikeLabels(cells []string) bool {
	balance := 0
	for _, text := range cells {
		if isLabel(text) {
			balance++
		} else if text != "" {
			balance -= 3
		}
	}
	return balance > 0
}

// headerEvidence is positive if the first row differs from the rest as a header row does, and negative if it is one of them.
func headerEvidence(rows []row) int {
	evidence := 0
	for i, top := range rows[0].cells {
		var below, withDigits, figures, alike, same int
		for _, r := range rows[1:min(len(rows), 1000)] {
			if i >= len(r.cells) || r.cells[i].text == "" || slices.Equal(r.cells, rows[0].cells) {
				continue
			}
			text := r.cells[i].text
			below++
			withDigits += count(hasDigit(text))
			figures += count(!isLabel(text))
			alike += count(outline(text) == outline(top.text) || isLabel(text) && hasDigit(text))
			same += count(text == top.text)
		}
		switch {
		case top.text == "" || slices.Contains(noValue, strings.ToLower(top.text)):
		case same > 0 || hasDigit(top.text) && (alike > 0 || !isLabel(top.text) && withDigits == below):
			evidence -= 2
		case (2*figures > below || withDigits == below && below > 2) && isLabel(top.text):
			evidence += 2 + count(mentions(top.text, labelWords))
		case mentions(top.text, labelWords):
			evidence++
		}
	}
	return evidence
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

func (r *Result) decideHeader(rows []row) bool {
	if r.options.Header != nil {
		return *r.options.Header
	}
	evidence := headerEvidence(rows)
	if evidence == 0 && looksLikeLabels(rows[0].texts()) {
		r.doubt("line %d could name the columns, and is taken for a record; if it is a header row, give --header", rows[0].line)
	}
	return evidence > 0
}

// xmlName makes a name of a heading, or returns "" if nothing of it can be used.
func xmlName(heading string) string {
	if tree.IsName(heading) {
		return heading
	}
	var name []rune
	for _, word := range words(heading) {
		letters := []rune(word)
		letters[0] = unicode.ToUpper(letters[0])
		name = append(name, slices.DeleteFunc(letters, func(c rune) bool { return !tree.IsNameChar(c) })...)
	}
	if len(name) > 0 && !tree.IsNameStart(name[0]) {
		return "_" + string(name)
	}
	return string(name)
}

// unique numbers a name that is taken, and takes it.
func unique(name string, taken map[string]bool) string {
	free := name
	for n := 2; taken[free]; n++ {
		free = fmt.Sprintf("%s_%d", name, n)
	}
	taken[free] = true
	return free
}

func (r *Result) nameFields() error {
	o := &r.options
	o.Root, o.Record = cmp.Or(o.Root, "File"), cmp.Or(o.Record, "Record")
	for _, name := range append([]string{o.Root, o.Record}, o.Names...) {
		if name != "" && !tree.IsName(name) {
			return fmt.Errorf("%q cannot be the name of an element; %q can", name, xmlName(name))
		}
	}
	given, total, recordNames := o.Names, 0, map[string]bool{}
	for _, record := range r.Records {
		if record.Name = record.Tag; !tree.IsName(record.Name) {
			record.Name = o.Record + strings.TrimPrefix(xmlName(record.Tag), "_")
		}
		record.Name = unique(record.Name, recordNames)
		if len(record.Fields) > maxFields {
			return fmt.Errorf("a record has %d fields, and at most %d are inferred", len(record.Fields), maxFields)
		}
		taken := map[string]bool{}
		for i, f := range record.Fields {
			if total++; len(given) > 0 {
				f.Name, given = cmp.Or(given[0], f.Name), given[1:]
			}
			f.Name = unique(cmp.Or(f.Name, xmlName(f.Title), fmt.Sprintf("Field%d", i+1)), taken)
		}
	}
	if len(given) > 0 {
		return fmt.Errorf("%d names were given for %d fields", len(o.Names), total)
	}
	return nil
}
