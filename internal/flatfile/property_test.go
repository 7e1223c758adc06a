package flatfile

import (
	"bytes"
	"fmt"
	"html"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"trestle/internal/xml/tree"
)

// design draws a schema that can be read in only one way, together with a way to draw its instances.
type design struct {
	t     *rapid.T
	names int
}

type instance func() string

func (d *design) name(kind string) string {
	d.names++
	return fmt.Sprintf("%s%02d", kind, d.names)
}

func (d *design) pick(label string, among ...string) string {
	return rapid.SampledFrom(among).Draw(d.t, label)
}

func (d *design) leaf(name string, value func() string) instance {
	return func() string { return "<" + name + ">" + html.EscapeString(value()) + "</" + name + ">" }
}

// text draws a value that neither begins nor ends with padding.
func (d *design) text(alphabet string, most int) string {
	return strings.TrimSpace(rapid.StringOfN(rapid.RuneFrom([]rune(alphabet)), 0, most, -1).Draw(d.t, "value"))
}

func (d *design) field(positional, escapes bool) (string, instance) {
	const plain, special = "abé€😀 <&0", ",;|~^\"'\\\n\t"
	name := d.name("f")
	justify := `justification="` + d.pick("side", "left", "right") + `"`
	switch kind := d.pick("kind", "plain", "wrapped", "date"); {
	case kind == "date":
		format := `datetime_format="` + d.pick("format", "yyyyMMdd", "dd/MM/yyyy", "d MMM yyyy") + `"`
		return fld(name+":date", format, width(11)), d.leaf(name, func() string {
			return fmt.Sprintf("%04d-%02d-%02d", rapid.IntRange(1, 9999).Draw(d.t, "year"), rapid.IntRange(1, 12).Draw(d.t, "month"), rapid.IntRange(1, 28).Draw(d.t, "day"))
		})
	case positional:
		offset := `pos_offset="` + d.pick("offset", "0", "2") + `"`
		return fld(name, justify, offset, width(16)), d.leaf(name, func() string { return d.text(plain+`,"`, 4) })
	case kind == "wrapped":
		return fld(name, justify, quoted), d.leaf(name, func() string { return d.text(plain+special, 6) })
	case escapes:
		return fld(name, justify, `min_length_with_pad="3"`), d.leaf(name, func() string { return d.text(plain+strings.ReplaceAll(special, `"`, ""), 6) })
	}
	return fld(name, justify), d.leaf(name, func() string { return d.text(plain, 6) })
}

// record draws a tagged record, whose records use the delimiters that it leaves.
func (d *design) record(delimiters []string) (declaration func(occurs string) string, one instance) {
	name := d.name("R")
	positional := len(delimiters) == 0 || d.pick("structure", "delimited", "delimited", "positional") == "positional"
	info, escapes := fixed, false
	var members []string
	var draws []instance
	if positional {
		members, draws = []string{fld("tag", width(3))}, []instance{func() string { return "<tag>" + name[:3] + "</tag>" }}
	} else if info, escapes = by(delimiters[0], d.pick("order", "prefix", "infix", "postfix")), rapid.Bool().Draw(d.t, "escapes"); escapes {
		info += ` escape_char_type="char" escape_char="\"`
	}
	for range rapid.IntRange(1, 3).Draw(d.t, "fields") {
		member, draw := d.field(positional, escapes)
		members, draws = append(members, member), append(draws, draw)
	}
	if !positional && d.names < 60 {
		for range rapid.IntRange(0, 2).Draw(d.t, "records") {
			member, draw := d.member(delimiters[1:])
			members, draws = append(members, member), append(draws, draw)
		}
	}
	return func(occurs string) string { return rec(name+occurs, `tag_name="`+name+`" `+info, members...) }, element(name, draws)
}

func element(name string, draws []instance) instance {
	return func() string {
		var content strings.Builder
		for _, draw := range draws {
			content.WriteString(draw())
		}
		return "<" + name + ">" + content.String() + "</" + name + ">"
	}
}

// member draws a record that may be optional or repeat, or a repeating choice of two.
func (d *design) member(delimiters []string) (string, instance) {
	declaration, one := d.record(delimiters)
	occurs := d.pick("occurs", "", "?", "*", "+", "choice")
	bounds := map[string][2]int{"": {1, 1}, "?": {0, 1}, "*": {0, 3}, "+": {1, 3}, "choice": {1, 3}}[occurs]
	var member string
	branches := []instance{one}
	if occurs == "choice" {
		otherDeclaration, other := d.record(delimiters)
		member, branches = anyOf(declaration(""), otherDeclaration("")), append(branches, other)
	} else {
		member = declaration(occurs)
	}
	return member, func() (all string) {
		for range rapid.IntRange(bounds[0], bounds[1]).Draw(d.t, "count") {
			all += branches[rapid.IntRange(0, len(branches)-1).Draw(d.t, "branch")]()
		}
		return all
	}
}

func TestWritingAndThenReadingGivesTheSameData(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := &design{t: t}
		delimiters := rapid.Permutation([]string{",", ";", "||", "~^"}).Draw(t, "delimiters")[:2]
		first, draw := d.record(delimiters)
		members, draws := []string{first("")}, []instance{draw}
		for range rapid.IntRange(0, 3).Draw(t, "lines") {
			member, draw := d.member(delimiters)
			members, draws = append(members, member), append(draws, draw)
		}
		info := d.pick("info", "", `count_positions_by_byte="true"`, `codepage="1201"`, `parser_optimization="complexity"`)
		g := compile(t, info, rec("Root", d.pick("root", lines, between), members...))
		w := NewWriter(g, Options{}, false)
		var file []byte
		var want []string
		for range rapid.IntRange(1, 3).Draw(t, "messages") {
			doc, _ := tree.Parse([]byte(element("Root", draws)()))
			text, err := w.Write(nil, doc, nil)
			if err != nil {
				t.Fatalf("%s: %v", doc, err)
			}
			file, want = slices.Concat(file, text.Data, []byte(text.Separator)), append(want, doc.String())
		}
		records, err := readAll(g, Options{}, bytes.NewReader(file))
		if err != nil || len(records) != len(want) {
			t.Fatalf("%q gave %+v, %v", file, records, err)
		}
		for i, record := range records {
			if record.Fault != nil && strings.Contains(record.Fault.Cause, "look like whole records") {
				continue // such a value is ambiguous, and refused on purpose
			}
			if record.Fault != nil || record.Doc.String() != want[i] {
				t.Fatalf("%q\n got %v, %v\nwant %s", file, record.Doc, record.Fault, want[i])
			}
		}
	})
}

func TestRowsOfAnyTextSurvive(t *testing.T) {
	g := compile(t, `wrap_char_type="char" default_wrap_char="&quot;"`, rec("R", lines, rec("L", commas, "a", "b")))
	value := rapid.StringOf(rapid.RuneFrom([]rune("x ,\"\n\té")))
	rapid.Check(t, func(t *rapid.T) {
		xml := fmt.Sprintf("<R><L><a>%s</a><b>%s</b></L></R>", value.Draw(t, "a"), value.Draw(t, "b"))
		doc, _ := tree.Parse([]byte(xml))
		text := write(t, g, Options{}, xml)
		records, err := readAll(g, Options{}, strings.NewReader(text))
		if len(records) == 1 && strings.Contains(fmt.Sprint(records[0].Fault), "look like whole records") {
			records, err = readAll(g, lenient, strings.NewReader(text))
		}
		if err != nil || len(records) != 1 || records[0].Doc.String() != doc.String() {
			t.Fatalf("%q gave %+v, %v", text, records, err)
		}
	})
}

// FuzzRead checks that any text gives well-formed messages, in ranges that follow each other.
func FuzzRead(f *testing.F) {
	const escape = ` escape_char_type="char" escape_char="¬" repeating_delimiter_type="char" repeating_delimiter="~"`
	var grammars []*Grammar
	for _, root := range []string{
		csvRoot, fixedRoot, invoiceRoot, personRoot,
		rec("R", fixed, fld("a", width(2)), rec("P*", fixed+` tag_name="x" tag_offset="1"`, fld("b", width(3)))),
		rec("R", fixed, fld("a", width(2)), fld("b", width(1), `pos_offset="1"`)),
		rec("R", by(";", "postfix")+escape, fld("@k", quoted), "a*", rec("P?", by("||", "prefix"), "x?", fld("d:date", `datetime_format="yyMMdd"`)), "z"),
		rec("R", lines, rec("G+", between, rec("H", tagged("H"), "id"), anyOf(rec("A", commas, "x", "y"), rec("B", "", "t"))), rec("E", commas, "n")),
		rec("R", "", rec("A*", lines, "x"), fld("y", quoted), "z"),
		rec("R", by(",", "prefix"), "a?", "b?", rec("P", commas, "x", "y")),
		fld("R"),
	} {
		for _, info := range []string{"", `allow_early_termination="true" count_positions_by_byte="true" suppress_empty_nodes="true" codepage="1252" parser_optimization="complexity"`} {
			grammars = append(grammars, compile(f, info, root))
		}
	}
	frame := compile(f, "", rec("T", lines, rec("E", tagged("END"), "n")))
	for i, text := range []string{"1,\"2\"\"\",3\r\n4,5\n", "abcdefg\n", "H,1\nD,a,b\nEND,1", "a\nb\nc", "c,B,a\n1,2,3", "\"k\";1~2¬;;||x||260101;z;", ",1,2"} {
		for g := range grammars {
			f.Add(uint8(g), uint8(i*5), []byte(text))
		}
	}
	f.Fuzz(func(t *testing.T, which, flags uint8, text []byte) {
		options := Options{Lenient: flags&1 != 0, Names: flags&6 == 6}
		if flags&8 != 0 {
			options.Trailer = frame
		}
		if flags&48 == 48 {
			options.Header = frame
		}
		g := grammars[int(which)%len(grammars)]
		records, _ := readAll(g, options, bytes.NewReader(text))
		var end int64
		for _, r := range records {
			if r.Offset < end || r.Length <= 0 || (r.Doc == nil) == (r.Fault == nil) || r.Fault != nil && int64(len(r.Raw)) != r.Length {
				t.Fatalf("after offset %d came %+v", end, r)
			}
			if end = r.Offset + r.Length; r.Doc != nil {
				if _, err := tree.Parse([]byte(r.Doc.String())); err != nil {
					t.Fatalf("%s: %v", r.Doc, err)
				}
				_, _ = NewWriter(g, options, false).Write(frame.Blank(), r.Doc, frame.Blank())
			}
		}
	})
}
