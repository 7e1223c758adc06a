package flatfile

import (
	"strings"
	"testing"

	"trestle/internal/xml/tree"
)

func write(t failer, g *Grammar, options Options, xml string) string {
	t.Helper()
	doc, err := tree.Parse([]byte(xml))
	if err != nil {
		t.Fatalf("%v", err)
	}
	var header, trailer *tree.Doc
	if options.Header != nil {
		header = options.Header.Blank()
	}
	if options.Trailer != nil {
		trailer = options.Trailer.Blank()
	}
	text, err := NewWriter(g, options, false).Write(header, doc, trailer)
	if err != nil {
		return "!" + err.Error()
	}
	return strings.Join(append([]string{string(text.Data)}, text.Notes...), " #")
}

func TestWriting(t *testing.T) {
	const escape = ` escape_char_type="char" escape_char="\"`
	five := func(preserve, suppress string) string {
		return rec("R", tagged("R")+` preserve_delimiter_for_empty_data="`+preserve+`" suppress_trailing_delimiters="`+suppress+`"`, "a", "b", "c", "d", "e")
	}
	const third = "<R><a/><b/><c>V</c><d/><e/></R>"
	widths := rec("R", fixed, fld("a", width(3)), fld("b", width(3), `pos_offset="2" justification="right" pad_char_type="char" pad_char="0"`))
	preset := func(name, value string) string {
		return rec(name, lines, `<xs:element name="v" type="xs:string" default="`+value+`"/>`)
	}
	for _, c := range []reading{
		{name: "empty fields kept", root: five("true", "false"), text: third, want: "R,,,V,,"},
		{name: "trailing delimiters dropped", root: five("true", "true"), text: third, want: "R,,,V"},
		{name: "all empty fields dropped", root: five("false", "true"), text: third, want: "R,V"},
		{name: "inner empty fields dropped", root: five("false", "false"), text: third, want: "R,V,,"},
		{name: "missing values keep their places", root: rec("R", commas, "a?", "b", "c?", "d", "e?"), text: "<R><b>2</b></R>", want: ",2,,"},
		{name: "a missing line before a tag", root: rec("R", lines, "a?", rec("T", tagged("T"), "x")), text: "<R><T><x>1</x></T></R>", want: "T,1\r\n"},
		{name: "elements in any order and namespace", root: rec("R", commas, "@k", "a", "b"), text: `<R xmlns="urn:x" k="0"><b>2</b> <a>1</a></R>`, want: "0,1,2"},
		{name: "wrapping", root: csvRoot, text: `<R><L><a>1</a><b>x,"y"</b><c>"</c></L></R>`, want: "1,\"x,\"\"y\"\"\",\"\r\n"},
		{name: "escapes only where needed", root: rec("R", commas+escape, "a", fld("b", quoted)), text: `<R><a>R;x,\</a><b>,"</b></R>`, want: `R;x\,\\,",\""`},
		{name: "a delimiter that cannot be written", root: csvRoot, text: "<R><L><a>x,y</a></L></R>", want: `!field a, value "x,y": the value holds a delimiter…`},
		{name: "a line break that cannot be written", root: csvRoot, text: "<R><L><c>x\ny</c></L></R>", want: `!field c…`},
		{name: "a delimiter, leniently", root: csvRoot, options: lenient, text: "<R><L><a>x,y</a></L></R>", want: "x,y,,\r\n #field a…"},
		{name: "an element without a place", root: csvRoot, text: "<R><L><z>1</z></L></R>", want: "!record L: the schema has no place for this z"},
		{name: "a record too many", root: csvRoot, text: "<R><L/><L/></R>", want: "!record R: the schema has no place for this L"},
		{name: "elements inside a field", root: csvRoot, text: "<R><L><a><x>1</x><y>2</y></a></L></R>", want: "!field a…holds elements…"},
		{name: "an attribute without a place", root: csvRoot, text: `<R><L z="1"/></R>`, want: "!record L…attribute z"},
		{name: "a missing record", root: invoiceRoot, text: "<R><H/></R>", want: "!record D: the message lacks this required record"},
		{name: "another type", root: csvRoot, text: "<Q/>", want: "!the message is a Q, but the schema describes a R"},
		{name: "widths", root: widths, text: "<R><a>é</a><b>7</b></R>", want: "é    007"},
		{name: "widths in bytes", info: `count_positions_by_byte="true"`, root: widths, text: "<R><a>é</a></R>", want: "é   000"},
		{name: "too wide", root: widths, text: "<R><a>abcd</a></R>", want: `!field a, value "abcd": the value needs a width of 4, and the field has 3`},
		{name: "too wide, leniently", root: widths, options: lenient, text: "<R><a>abcd</a><b>1234</b></R>", want: "abc  234 #field a…cut #field b…cut"},
		{name: "a tag in a gap", root: rec("R", fixed+` tag_name="T" tag_offset="1"`, fld("a", width(1)), fld("b", width(1), `pos_offset="1"`)), text: "<R><a>é</a><b>2</b></R>", want: "éT2"},
		{name: "a tag that a field contradicts", root: rec("R", fixed+` tag_name="T"`, fld("a", width(2))), text: "<R><a>X</a></R>", want: `!…must hold the tag "T"`},
		{name: "least width, case and dates", info: `case="upper"`, root: rec("R", commas, fld("a", `min_length_with_pad="3"`), fld("b:date", `datetime_format="dMMMyy"`)), text: "<R><a>x</a><b>2026-03-04</b></R>", want: "X  ,4MAR26"},
		{name: "no date", root: rec("R", commas, fld("b:date", `datetime_format="yyyyMMdd"`)), text: "<R><b>soon</b></R>", want: `!field b, value "soon": expected an ISO…`},
		{name: "a character that the code page lacks", info: `codepage="1252"`, root: personRoot, text: "<R><a>Ł</a></R>", want: "!windows-1252 has no character…"},
		{name: "a header row", root: rec("R", lines, rec("L+", commas, "a", "b?")), options: Options{Names: true}, text: "<R><L><a>1</a></L></R>", want: "a,b\r\n1,\r\n"},
		{
			name: "header and trailer", root: personRoot, options: Options{Header: compile(t, "", preset("H", "top")), Trailer: compile(t, "", preset("T", "end"))},
			text: "<R><a>1</a><b>2</b><c>3</c></R>", want: "top\r\n1\r\n2\r\n3\r\nend\r\n",
		},
	} {
		if got := write(t, compile(t, c.info, c.root), c.options, c.text); !fits(got, c.want) {
			t.Errorf("%s:\n got %q\nwant %q", c.name, got, c.want)
		}
	}
}

func TestRestrictedCharactersAreNotWritten(t *testing.T) {
	ranges := `><b:restrictedCharacterRanges><b:interval start="0x41" end="C"/></b:restrictedCharacterRanges></b:schemaInfo><b:other`
	if got := write(t, compile(t, ranges, personRoot), Options{}, "<R><a>D</a><b>xB</b></R>"); !fits(got, "!field b…U+0042") {
		t.Errorf("got %s", got)
	}
}

func TestReadingAndThenWritingGivesTheSameBytes(t *testing.T) {
	for root, text := range map[string]string{
		csvRoot:     "0012,\"a, \"\"b\"\"\",\r\n",
		fixedRoot:   "é   x y\r\n",
		invoiceRoot: "H,\r\nD,,2\r\nD,x\\y,\r\n",
		personRoot:  "Zoë\r\n\r\n34",
	} {
		g := compile(t, "", root)
		records, err := readAll(g, Options{}, strings.NewReader(text))
		if err != nil || len(records) != 1 || records[0].Doc == nil {
			t.Fatalf("%q: %+v, %v", text, records, err)
		}
		if got := write(t, g, Options{}, records[0].Doc.String()); got != text {
			t.Errorf("%q came back as %q", text, got)
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	g := compile(b, "", rec("R", lines, rec("L", commas, "a", "b", fld("c", quoted), "d", "e", fld("f:date", `datetime_format="yyyyMMdd"`), "g", "h")))
	records, _ := readAll(g, Options{}, strings.NewReader("123456,M00123456,\"Müller, Ada\",Cedar Bay Clinic,T07,20260314,1234.50,K21.9\r\n"))
	w := NewWriter(g, Options{}, false)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := w.Write(nil, records[0].Doc, nil); err != nil {
			b.Fatal(err)
		}
	}
}
