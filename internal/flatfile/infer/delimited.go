package infer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"trestle/internal/flatfile"
)

func (r *Result) readDelimited(s *split) error {
	r.Layout, r.Delimiter, r.Quote = Delimited, s.delimiter, s.quote
	if s.badQuote > 0 {
		// One stray quote among proper ones is a bad record, and turning quoting off would damage the others.
		if r.options.Quote != "" || s.wrappedCells() {
			return fmt.Errorf("line %d has a quote that is not closed at the end of its field; if quotes are ordinary text here, give --quote none", s.badQuote)
		}
		r.doubt("line %d has a quote that wraps no field, so quotes are read as ordinary text", s.badQuote)
	}
	if r.TitleRows = s.first; r.options.TitleRows != nil {
		r.TitleRows = *r.options.TitleRows
	}
	if r.TitleRows >= len(s.rows) {
		return errors.New("the sample has no records")
	}
	if or(r.options.Tags, s.tagged) && s.delimiter != "" {
		return r.readTagged(s.rows[r.TitleRows:])
	}
	if r.options.TitleRows == nil {
		r.TitleRows = s.titles()
	}
	rows := s.rows[r.TitleRows:]
	record := &Record{}
	r.Records = []*Record{record}
	if r.Header = r.decideHeader(rows); r.Header {
		for _, c := range rows[0].cells {
			record.Fields = append(record.Fields, &Field{Title: strings.TrimSpace(c.text)})
		}
		if rows = r.underHeader(record, rows[0], rows[1:]); looksLikeUnits(rows) {
			r.doubt("line %d has no digit where all the others have one; if it gives units and is no record, take it out of the sample", rows[0].line)
		}
	}
	if !r.Header && r.options.TitleRows == nil && r.TitleRows >= len(rows) {
		return fmt.Errorf("the lines have no one layout: only those from %d on hold %q; if those above are titles, give --title-rows %d", rows[0].line, s.delimiter, r.TitleRows)
	}
	if err := s.checkWidths(rows, len(record.Fields)); err != nil {
		return err
	}
	r.addColumns(record, rows)
	return nil
}

// checkWidths refuses rows that a schema for the others would misread.
func (s *split) checkWidths(rows []row, headings int) error {
	if i := slices.IndexFunc(rows, func(one row) bool { return len(one.cells) > cmp.Or(headings, s.width) }); i >= 0 && (headings > 0 || s.share >= 0.8) {
		return fmt.Errorf("line %d has %d fields, and the others %d: a value there may hold the delimiter %q without quotes",
			rows[i].line, len(rows[i].cells), cmp.Or(headings, s.width), s.delimiter)
	}
	if i := slices.IndexFunc(rows, func(one row) bool { return len(one.cells) == 1 }); i >= 0 && s.width > 1 {
		return fmt.Errorf("line %d has no %q, and the others have %d fields: if it is no record, take it out of the sample", rows[i].line, s.delimiter, s.width)
	}
	return nil
}

// underHeader leaves out what the reader does not take for data: the header row again, totals, and an empty last column without a heading.
func (r *Result) underHeader(record *Record, header row, rows []row) []row {
	rows = slices.DeleteFunc(slices.Clone(rows), func(other row) bool { return slices.Equal(other.cells, header.cells) })
	if last := len(rows) - 1; last > 0 && !r.options.OneMessage && flatfile.IsTotals(rows[last].texts()) {
		r.doubt("line %d holds totals, and will be reported as a bad record", rows[last].line)
		r.totalsLine, rows = rows[last].line, rows[:last]
	}
	for last := len(record.Fields) - 1; last > 0 && record.Fields[last].Title == ""; last-- {
		if slices.ContainsFunc(rows, func(one row) bool { return len(one.cells) != last+1 || one.cells[last].text != "" }) {
			break
		}
		record.Fields = record.Fields[:last]
		for i := range rows {
			rows[i].cells = rows[i].cells[:last]
		}
	}
	return rows
}

// looksLikeUnits reports whether the first row has no digit at all, but has text in a column where every other row has one.
func looksLikeUnits(rows []row) bool {
	if len(rows) < 3 || slices.ContainsFunc(rows[0].texts(), hasDigit) {
		return false
	}
	for i, c := range rows[0].cells {
		if c.text != "" && !slices.ContainsFunc(rows[1:], func(r row) bool { return i >= len(r.cells) || !hasDigit(r.cells[i].text) }) {
			return true
		}
	}
	return false
}

// wrappedCells reports whether, with quoting off, the text has a value that two quotes wrap.
func (s *split) wrappedCells() bool {
	return slices.ContainsFunc(s.rows, func(r row) bool {
		opened := false
		return slices.ContainsFunc(r.cells, func(c cell) bool {
			opened = opened || strings.HasPrefix(c.text, `"`)
			return opened && len(c.text) > 1 && strings.HasSuffix(c.text, `"`)
		})
	})
}

// titles counts the rows above the table. A spreadsheet pads them to its width, so then only a header row shows where they end.
func (s *split) titles() int {
	for i, r := range s.rows[:min(len(s.rows), maxTitleRows)] {
		if len(r.cells) < s.width || 2*r.filled() <= s.width && s.width > 1 {
			continue
		}
		if i > s.first && !looksLikeLabels(r.texts()) {
			break
		}
		return i
	}
	return s.first
}

// addColumns gives a record the values of its rows, and makes optional the fields that some rows stop before.
func (r *Result) addColumns(record *Record, rows []row) {
	for _, one := range rows {
		for i, c := range one.cells {
			if i == len(record.Fields) {
				record.Fields = append(record.Fields, &Field{})
			}
			f := record.Fields[i]
			f.alwaysQuote = c.quoted && (f.alwaysQuote || len(f.values) == 0)
			f.values = append(f.values, c.text)
		}
	}
	for _, f := range record.Fields {
		f.optional = len(f.values) < len(rows)
	}
	if i := slices.IndexFunc(rows, func(one row) bool { return len(one.cells) < len(record.Fields) }); i >= 0 {
		r.doubt("line %d has only %d of %d fields, so the last ones are optional; if that line is no record, take it out of the sample",
			rows[i].line, len(rows[i].cells), len(record.Fields))
	}
}

func (r *Result) readTagged(rows []row) error {
	tags, byTag := make([]string, len(rows)), map[string][]row{}
	for i, one := range rows {
		if tags[i] = one.cells[0].text; tags[i] == "" {
			return fmt.Errorf("line %d has no tag", one.line)
		}
		byTag[tags[i]] = append(byTag[tags[i]], row{one.line, one.cells[1:]})
	}
	if err := r.addTaggedRecords(tags); err != nil {
		return err
	}
	if rows[0].cells[0].quoted {
		r.tagQuote = r.Quote
	}
	for _, record := range r.Records {
		r.addColumns(record, byTag[record.Tag])
	}
	return nil
}

// or returns what the user chose, or else what was found.
func or(chosen *bool, found bool) bool {
	if chosen != nil {
		return *chosen
	}
	return found
}
