package flatfile

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"trestle/internal/charset"
)

var (
	csvRoot     = rec("R", lines, rec("L", commas, "a", fld("b", quoted), "c"))
	fixedRoot   = rec("R", lines, rec("L", fixed, fld("a", width(3)), fld("b", width(4))))
	invoiceRoot = rec("R", lines, rec("H", tagged("H"), "id"), rec("D+", tagged("D"), "n", "q"))
	personRoot  = rec("R", between, "a", "b", "c")
	lenient     = Options{Lenient: true}
)

type reading struct {
	name, info, root string
	options          Options
	text, want       string
}

func check(t *testing.T, cases []reading) {
	t.Helper()
	for _, c := range cases {
		if got := summary(compile(t, c.info, c.root), c.options, c.text); !fits(got, c.want) {
			t.Errorf("%s: %q\n got %s\nwant %s", c.name, c.text, got, c.want)
		}
	}
}

func TestAnnotations(t *testing.T) {
	const escape = ` escape_char_type="char" escape_char="\"`
	optionals := rec("R", by(",", "prefix"), "a?", "b?", "c?", rec("P", commas, "x", "y"))
	check(t, []reading{
		{name: "conditional order", root: rec("R", `tag_name="T" child_delimiter_type="char" child_delimiter=";"`, "a", "b"), text: "T;1;2", want: "(a=1 b=2)"},
		{name: "tag holding the delimiter", root: rec("R", `tag_name="T," `+commas, "a", "b"), text: "T,1,2", want: "(a=1 b=2)"},
		{name: "postfix fields", root: rec("R", lines, rec("L", by(";", "postfix"), "a", "b")), text: "1;2;\n3;4\n", want: `(L(a=1 b=2)) !"3;4\n" …";" must follow it`},
		{
			name: "schema defaults", info: `child_delimiter_type="hex" default_child_delimiter="0x7C 0x7C" default_child_order="postfix" wrap_char_type="char" default_wrap_char="'"`,
			root: rec("R", `child_delimiter_type="default" child_order="default"`, "a", "b"), text: "1|2||'3||'||", want: "(a=1|2 b=3||)",
		},
		{
			name: "attributes by sequence number", root: rec("R", commas, fld("a", `sequence_number="1"`), fld("c", `sequence_number="3"`), fld("@b", `sequence_number="2"`)),
			text: "1,2,3", want: "(@b=2 a=1 c=3)",
		},
		{name: "optional last field", root: rec("R", lines, rec("L", commas, "a", "b?")), text: "1\n2,\n,3", want: "(L(a=1)) (L(a=2 b=)) (L(a= b=3))"},
		{name: "empty optional first field", root: rec("R", commas, "a?", "b"), text: ",2", want: "(a= b=2)"},
		{name: "escape", root: rec("R", commas+escape, "a", fld("b", quoted), "c"), text: `x\,\\\y,"\",",z\`, want: `(a=x,\y b=", c=z)`},
		{
			name: "repeating delimiter", root: rec("R", by("|", "infix")+` repeating_delimiter_type="char" repeating_delimiter="~"`, "a", "b+", "c"),
			text: "1|2~3~|4", want: "(a=1 b=2 b=3 b= c=4)",
		},
		{
			name: "padding", root: rec("R", commas, "a", fld("b", `justification="right" pad_char_type="char" pad_char="0"`), fld("c", `pad_char_type="none"`)),
			text: " 1 ,000,3 ", want: "(a= 1 b=0 c=3 )",
		},
		{name: "codes keep their zeros", root: rec("R", commas, "a", "b:int"), text: "0001234,007", want: "(a=0001234 b=007)"},
		{
			name: "dates", root: rec("R", commas, fld("a:date", `datetime_format="yyyyMMdd"`), fld("b:dateTime", `datetime_format="dd/MM/yyyy HH:mm"`), fld("c", `datetime_format="yyyyMMdd"`)),
			text: "20261231,01/02/2026 03:04,20261231", want: "(a=2026-12-31 b=2026-02-01T03:04:00 c=20261231)",
		},
		{name: "empty typed fields", root: rec("R", commas, "a", "b?:int", "c~:int"), text: "1,,", want: "(a=1 c(@nil=true))"},
		{name: "empty typed fields as BizTalk has them", root: rec("R", commas, "a", "b?:int", "c~:int"), options: lenient, text: "1,,", want: "(a=1 b= c=)"},
		{name: "suppressed empty nodes", info: `suppress_empty_nodes="true"`, root: rec("R", commas, "a", "b", rec("P", by("|", "infix"), "x", "y")), text: "1,,|", want: "(a=1)"},
		{
			name: "loops that share the delimiter", root: rec("R", lines, rec("G+", between, rec("H", tagged("H"), "id"), rec("D*", commas, "n", "q"))),
			text: "H,1\nx,2\nH,3\nH,4\ny,5\n", want: "(G(H(id=1) D(n=x q=2)) G(H(id=3)) G(H(id=4) D(n=y q=5)))",
		},
		{
			name: "the longer tag wins", root: rec("R", lines, anyOf(rec("A", `tag_name="A" `+commas, "x"), rec("AB", `tag_name="AB" `+commas, "x"))),
			text: "AB1\nA2\n", want: "(AB(x=1) A(x=2))",
		},
		{
			name: "untagged branches by their shape", root: rec("R", lines, anyOf(rec("A", commas, "x", "y"), rec("B", commas, "x", "y", "z"))),
			text: "1,2,3\n4,5", want: "(B(x=1 y=2 z=3) A(x=4 y=5))",
		},
		{
			name: "all", root: `<xs:element name="R">` + note("recordInfo", lines) + `<xs:complexType><xs:all>` + rec("A", tagged("A"), "x") + rec("B", tagged("B"), "x") + `</xs:all></xs:complexType></xs:element>`,
			text: "B,1\nA,2\n", want: "(B(x=1) A(x=2))",
		},
		{name: "data held back", info: `parser_optimization="complexity"`, root: optionals, text: ",1,2,3", want: "(a=1 P(x=2 y=3))"},
		{name: "data not held back", root: optionals, text: ",1,2,3", want: "!…the record P is missing"},
		{name: "a record dropped as BizTalk does", root: optionals, options: lenient, text: ",1,2,3", want: "(a=1 b=2 c=3) #…required record is missing"},
		{name: "a last line like the others", root: rec("R", lines, rec("L+", commas, "a", "b"), rec("T", commas, "x", "y")), text: "1,2\n3,4\n5,6\n", want: "(L(a=1 b=2) L(a=3 b=4) T(x=5 y=6))"},
		{
			name: "groups parted by an empty line", root: rec("R", lines, rec("G+", lines, rec("L+", commas, "a", "b"))),
			text: "1,2\n3,4\n\n5,6\n", want: "(G(L(a=1 b=2) L(a=3 b=4)) G(L(a=5 b=6)))",
		},
		{
			name: "line ends with different jobs", root: rec("R", lines, rec("L", `child_delimiter_type="hex" child_delimiter="0xD" child_order="infix"`, "a", "b")),
			text: "1\r2\r\n3\r4\r\n", want: "(L(a=1 b=2)) (L(a=3 b=4))",
		},
		{name: "a delimiter that ends in a line end", root: rec("R", `child_delimiter_type="hex" child_delimiter="0x7E 0xD 0xA" child_order="postfix"`, rec("L", commas, "a", "b")), text: "1,2~\n3,4~", want: "(L(a=1 b=2)) (L(a=3 b=4))"},
		{name: "a root without delimiter takes the whole text", root: rec("R", "", "a"), text: "1\r\n2\r\n", want: "(a=1\n2)"},
		{name: "a field on each line", root: personRoot, text: "\r\n2\r\n", want: "(a= b=2 c=)"},
		{name: "a root that is one row", root: rec("R", commas, "a", "b"), text: "1,2\n3,4\n", want: "(a=1 b=2) (a=3 b=4)"},
		{name: "an infix root broken up", info: `allow_message_breakup_of_infix_root="true"`, root: personRoot, text: "1\n2\n3\n4\n5\n6", want: "(a=1 b=2 c=3) (a=4 b=5 c=6)"},
		{name: "a code page", info: `codepage="1252"`, root: csvRoot, text: "\xE9,\x80,3", want: "(L(a=é b=€ c=3))"},
	})
}

func TestPositionalRecords(t *testing.T) {
	trailing := rec("R", lines, rec("L", fixed, fld("a", width(2)), fld("b?", width(2)), fld("c?", width(2))))
	check(t, []reading{
		{name: "characters", root: fixedRoot, text: "é  ñandú\n", want: `!…more text after its last field, b`},
		{name: "spaces after the last field", root: fixedRoot, text: "é  ñand  \n", want: "(L(a=é b=ñand))"},
		{name: "lines padded alike", root: fixedRoot, text: "x  y      \nc  d      ", want: "(L(a=x b=y)) (L(a=c b=d))"},
		{name: "a value that overruns its width", root: fixedRoot, text: "x  y   \nlongb   \nc  d   ", want: `(L(a=x b=y)) !"longb   \n" line 2, value " "… (L(a=c b=d))`},
		{name: "bytes", info: `count_positions_by_byte="true"`, root: fixedRoot, text: "é ñan\nabéxyz\n", want: "(L(a=é b=ñan)) (L(a=ab b=éxyz))"},
		{name: "bytes of a code page", info: `count_positions_by_byte="true" codepage="932"`, root: fixedRoot, text: "\x82\xA0a\x82\xA0bc", want: "(L(a=あa b=あbc))"},
		{name: "a short line", root: fixedRoot, text: "abcde\nabcdefg\n", want: `!"abcde\n" line 1, field b, value "abcde": the line ends after 5 characters…(L(a=abc b=defg))`},
		{name: "a short line allowed", info: `allow_early_termination="true"`, root: fixedRoot, text: "abcde\nab\n", want: `(L(a=abc b=de)) !"ab\n" line 2, field a…`},
		{name: "optional fields are not left out unasked", root: trailing, text: "aabb\n", want: "!…field c…"},
		{name: "optional fields left out", info: `allow_early_termination="true" early_terminate_optional_fields="true"`, root: trailing, text: "aab\naa\n", want: "(L(a=aa b=b)) (L(a=aa))"},
		{
			name: "a tag deep in the record", root: rec("R", lines, anyOf(
				rec("A", fixed+` tag_name="X" tag_offset="2"`, fld("a", width(2)), fld("b", width(1), `pos_offset="1"`)), rec("B", fixed+` tag_name="Y" tag_offset="2"`, fld("a", width(2))))),
			text: "é1Y\né2X3\n", want: "(B(a=é1) A(a=é2 b=3))",
		},
		{name: "no line ends", root: rec("R", fixed, fld("a", width(2)), fld("b", width(1))), text: "aa1bb2c", want: `(a=aa b=1) (a=bb b=2) !"c"…`},
		{name: "a long line under a positional root", root: rec("R", fixed, fld("a", width(2))), text: "aab\ncc\n", want: `!"aab\n"… (a=cc)`},
	})
}

func TestOrdinaryFilesReadAlike(t *testing.T) {
	g := compile(t, "", csvRoot)
	const clean = "1,\"é, \"\"x\"\"\ny\",3\r\n4,5,6\r\n"
	utf16, _ := charset.Encode([]byte("\uFEFF"+clean), "1200")
	for name, text := range map[string]string{
		"clean": clean, "LF": strings.ReplaceAll(clean, "\r", ""), "CRLF in quotes": strings.Replace(clean, "\ny", "\r\ny", 1),
		"CR": strings.ReplaceAll(clean, "\r\n", "\r"), "mixed": strings.Replace(clean, "\r", "", 1), "BOM": "\uFEFF" + clean, "UTF-16": string(utf16),
		"no last line end": strings.TrimSpace(clean), "end-of-file mark": clean + "\x1A", "blank lines": "\n" + strings.ReplaceAll(clean, "\r\n", "\r\n\r\n  \n"),
		"empty rows": clean + ",,\r\n,,", "all quoted": strings.Replace(clean, "4,5,6", `"4","5","6"`, 1), "a header row": "A,b,C\n" + clean,
		"spaces after the delimiters": "1,\"é, \"\"x\"\"\ny\", 3\n4, 5, 6",
	} {
		if got, want := summary(g, Options{}, text), "(L(a=1 b=é, \"x\"\ny c=3)) (L(a=4 b=5 c=6))"; got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
	check(t, []reading{
		{name: "blank lines inside a message", root: invoiceRoot, text: "H,1\n\nD,x,2\n \nD,y,3\n\nH,2\nD,z,4", want: "(H(id=1) D(n=x q=2) D(n=y q=3)) (H(id=2) D(n=z q=4))"},
		{name: "an infix root with a last line end", root: personRoot, text: "1\n2\n3\n\n", want: "(a=1 b=2 c=3)"},
		{name: "an empty file", root: csvRoot, text: "\r\n", want: ""},
	})
}

func TestABadRecordSparesItsNeighbours(t *testing.T) {
	const before, after = "(L(a=1 b=2 c=3)) ", " (L(a=4 b=5 c=6))"
	around := func(line string) string { return "1,2,3\n" + line + "\n4,5,6\n" }
	dated := rec("R", lines, rec("L", commas, fld("a:date", `datetime_format="yyyyMMdd"`), fld("b", quoted)))
	check(t, []reading{
		{name: "too few", root: csvRoot, text: around("x,y"), want: before + `!"x,y\n" line 2, field c, value "x,y": the record ends before this field` + after},
		{name: "too many", root: csvRoot, text: around("x,y,z,w"), want: before + `!"x,y,z,w\n" line 2, value ",w": the record L has more text after its last field, c` + after},
		{name: "too many, leniently", root: csvRoot, options: lenient, text: around("x,y,z,w"), want: before + `(L(a=x b=y c=z,w)) #line 2, field c, value "z,w": the value holds a surplus delimiter` + after},
		{name: "an unclosed quote", root: csvRoot, text: around(`x,"y,z`), want: before + `!"x,\"y,z\n" line 2, field b…not closed within the field limit of 16 MiB` + after},
		{name: "a quote closed by a later line", root: csvRoot, text: "x,\"y,z\n4,\"5\",6", want: `!"x,\"y,z\n" line 1, field b…text follows the closing "…` + after},
		{name: "inch marks", root: csvRoot, text: `5" pipe,6" nail,"7`, want: `(L(a=5" pipe b=6" nail c="7))`},
		{name: "no wrap character", root: rec("R", lines, rec("L", commas, "a", "b")), text: "\"5,6\"\n", want: `(L(a="5 b=6"))`},
		{name: "a control character", root: csvRoot, text: around("x,y\x01,z"), want: before + `!…line 2, field b, value "y\x01": XML cannot hold the character U+0001` + after},
		{name: "a control character, leniently", root: csvRoot, options: lenient, text: "x,y\x01,z", want: `(L(a=x b=y c=z)) #…it was removed`},
		{name: "a bad date before a line break", root: dated, text: "20260230,\"x\ny\"\n20260101,z", want: `!"20260230,\"x\ny\"\n" line 1, field a, value "20260230": expected a date of the form yyyyMMdd (L(a=2026-01-01 b=z))`},
		{
			name: "a bad line spoils its whole message", root: invoiceRoot, text: "H,1\nD,a,1\nD,b\nD,c,3\nH,2\nD,d,4\nX\nH,3\nD,e,5\n",
			want: `!"H,1\nD,a,1\nD,b\nD,c,3\n" line 3, field q… !"H,2\nD,d,4\nX\n" line 7, value "X": expected a record with the tag "D"… (H(id=3) D(n=e q=5))`,
		},
		{name: "one message is never cut in two", root: rec("R", lines, rec("L+", commas, "a", "b")), text: "1,2\n3\n4,5\n", want: `!"1,2\n3\n4,5\n" line 2, field b, value "3": the record ends before this field`},
		{
			name: "messages that end with a tag", root: rec("R", lines, rec("L+", commas, "a", "b"), rec("E", tagged("END"), "n")), text: "1,2\n3\n4,5\nEND,3\n6,7\nEND,1\n",
			want: `!"1,2\n3\n4,5\nEND,3\n" line 2… (L(a=6 b=7) E(n=1))`,
		},
		{
			name: "messages of two untagged lines", root: rec("R", lines, rec("A", commas, "a", "b"), rec("B", commas, "c", "d")), text: "1\n2,3\n4,5\n6,7\n",
			want: `!"1\n2,3\n" line 1… (A(a=4 b=5) B(c=6 d=7))`,
		},
		{name: "a line too many", root: personRoot, text: "1\n2\nx\n3", want: `!"1\n2\nx\n3" line 4, value "3": the record R has more text after its last field, c`},
		{name: "a line too few", root: rec("R", lines, "a", "b"), text: "1\n", want: `!"1\n" line 2, field b: the record ends before this field`},
	})
}

func TestACauseOfTheWholeFileIsOneFault(t *testing.T) {
	check(t, []reading{
		{name: "semicolons", root: csvRoot, text: "1;a, b;3\n4;5;6\n7;8;9\n", want: `!!line 1: the fields are separated by ";", but the schema's delimiter is ","`},
		{name: "quoted semicolons", root: csvRoot, text: "\"1\";\"2\";\"3\"\n", want: `!!line 1: the fields are separated by ";"…`},
		{name: "tabs in a header row", root: csvRoot, options: Options{Names: true}, text: "Title\na\tb\tc\n1\t2\t3\n", want: `!!line 2: the fields are separated by "\t"…`},
		{name: "one odd first line", root: csvRoot, text: "1;2;3\n4,5,6\n7,8,9\n", want: `!"1;2;3\n"… (L(a=4 b=5 c=6)) (L(a=7 b=8 c=9))`},
		{name: "a code page", root: csvRoot, text: "1,2,3\n4,\xE9,6\n", want: "!!line 2: the byte 0xE9 at offset 8 is not valid UTF-8…"},
		{name: "UTF-8", info: `codepage="1252"`, root: csvRoot, text: "1,2,3\n4,é,6\n", want: "!!line 1: the text is UTF-8, but is to be read as code page 1252…"},
		{name: "UTF-8 for UTF-16", info: `codepage="1200"`, root: csvRoot, text: "1,2,3\n", want: "!!line 1: the text is UTF-8…"},
		{name: "UTF-8 with its mark", info: `codepage="1252"`, root: csvRoot, text: "\uFEFF4,é,6\n", want: "(L(a=4 b=é c=6))"},
		{name: "UTF-16 without a mark", root: csvRoot, text: "1\x00,\x002\x00,\x003\x00", want: "!!line 1: the text looks like UTF-16…"},
	})
}

func TestHeaderRow(t *testing.T) {
	root, names := rec("R", lines, rec("L", commas, "ClaimId", fld("Name", quoted), "Note?")), Options{Names: true}
	check(t, []reading{
		{name: "any order and case, under titles", root: root, options: names, text: "Claims, March\n,,\nnote,\"NAME\", claim id\nn,\"x,y\",1\n", want: "(L(ClaimId=1 Name=x,y Note=n))"},
		{name: "an optional column left out", root: root, options: names, text: "Name,ClaimId\nx,1\nName,ClaimId\ny,2", want: "(L(ClaimId=1 Name=x)) (L(ClaimId=2 Name=y))"},
		{name: "a short row", root: root, options: names, text: "Note,Name,ClaimId\nx,1\n", want: "!…line 2, field ClaimId…"},
		{name: "an empty last column", root: root, options: names, text: "ClaimId,Name,\n1,x,\n2,y,z", want: `(L(ClaimId=1 Name=x)) !…no field for this column`},
		{name: "a missing column", root: root, options: names, text: "Title\nClaimId,Note\n1,n\n", want: "!!line 2: the header row lacks the columns Name"},
		{name: "an unknown column", root: root, options: names, text: "ClaimId,Age,Name\n1,2,x\n", want: `!!line 1: …"Age"; add them…`},
		{name: "an unknown column, leniently", root: root, options: Options{Names: true, Lenient: true}, text: "ClaimId,Age,Name\n1,2,x\n", want: `(L(ClaimId=1 Name=x)) #line 2, field Age…left out`},
		{name: "none", root: root, options: names, text: "1,x\n", want: "!!line 1: no header row…"},
		{name: "a row of totals", root: root, options: names, text: "ClaimId,Name,Note\nTotal,,1\nTotal:,,9\n", want: `(L(ClaimId=Total Name= Note=1)) !"Total:,,9\n" line 3…totals, and is no record`},
		{name: "only the header row", root: root, options: names, text: "ClaimId,Name", want: ""},
		{name: "positional", root: fixedRoot, options: names, text: "Report\nA  B\n-- ----\n1  2345\n", want: "(L(a=1 b=2345))"},
	})
}

func TestHeaderAndTrailer(t *testing.T) {
	header := compile(t, "", rec("H", lines, "from"))
	plain := Options{Header: header, Trailer: compile(t, "", rec("T", between, "count"))}
	withTag := Options{Header: header, Trailer: compile(t, "", rec("T", lines, rec("E", tagged("END"), "n", "sum")))}
	check(t, []reading{
		{name: "untagged lines, untagged trailer", root: csvRoot, options: plain, text: "Acme\n1,2,3\n4,5,6\n2\n", want: "(L(a=1 b=2 c=3)) (L(a=4 b=5 c=6))"},
		{name: "a trailer shaped like a line", root: csvRoot, options: withTag, text: "Acme\nEND,2,3\nx\nEND,2,9", want: `(L(a=END b=2 c=3)) !"x\n" line 3…this field`},
		{name: "one message", root: rec("R", lines, rec("L+", commas, "a", "b", "c")), options: withTag, text: "Acme\n1,2,3\n4,5,6\nEND,2,9\n\n", want: "(L(a=1 b=2 c=3) L(a=4 b=5 c=6))"},
		{name: "no body", root: csvRoot, options: withTag, text: "Acme\nEND,0,0", want: ""},
		{name: "no trailer", root: csvRoot, options: withTag, text: "Acme\n1,2,3\n", want: "(L(a=1 b=2 c=3)) !!line 3: the text ends without its trailer…"},
		{name: "a bad last message", root: invoiceRoot, options: withTag, text: "Acme\nH,1\nD,x\nEND,1,1", want: `!"H,1\nD,x\n" line 3, field q…this field`},
		{name: "a bad header", root: csvRoot, options: Options{Header: withTag.Trailer}, text: "1,2,3\n", want: `!!line 1, value "1,2,3": in the header, expected…"END"`},
	})
}

func TestRecordsKeepTheirPlacesAcrossWindows(t *testing.T) {
	var text strings.Builder
	var want []Record
	for i, line := 0, 1; text.Len() < 4*usualWindow; i++ {
		message := fmt.Sprintf("H,%d\r\n", i) + strings.Repeat("D,é,1\r\n", 1+i%7) + strings.Repeat("D\r\n", i%5/4)
		want = append(want, Record{Line: line, Offset: int64(text.Len()), Length: int64(len(message))})
		line += strings.Count(message, "\n")
		text.WriteString(message)
	}
	got, err := readAll(compile(t, "", invoiceRoot), Options{}, iotest.HalfReader(strings.NewReader(text.String())))
	if err != nil || len(got) != len(want) {
		t.Fatalf("got %d records, %v; want %d", len(got), err, len(want))
	}
	for i, r := range got {
		if r.Line != want[i].Line || r.Offset != want[i].Offset || r.Length != want[i].Length || (r.Fault != nil) != (i%5 == 4) {
			t.Fatalf("record %d is %+v, want %+v", i, r, want[i])
		}
	}
}

func TestReusedMemoryHoldsEachMessageInTurn(t *testing.T) {
	r := NewReader(strings.NewReader("1,2,3\n4,5,6"), compile(t, "", csvRoot), Options{})
	r.Reuse()
	for _, want := range []string{"R(L(a=1 b=2 c=3))", "R(L(a=4 b=5 c=6))"} {
		if record, err := r.Next(); err != nil || outline(record.Doc, record.Doc.RootElement()) != want {
			t.Errorf("got %v, %v; want %s", record.Doc, err, want)
		}
	}
}

// endless repeats its text, and counts what was read.
type endless struct {
	text string
	read int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.read%len(e.text):])
	e.read += n
	return n, nil
}

func TestLimitsEndTheReading(t *testing.T) {
	if testing.Short() {
		t.Skip("reads 100 MiB")
	}
	rows := &endless{text: strings.Repeat(strings.Repeat("x", 500)+",2,3\n", 10)}
	r := NewReader(io.MultiReader(strings.NewReader("1,\"open,3\n"), rows), compile(t, "", csvRoot), Options{})
	if record, err := r.Next(); err != nil || !fits(record.Fault.Error(), "line 1, field b…limit of 16 MiB") || rows.read > 3*maxField {
		t.Errorf("an unclosed quote gave %v, %v after %d bytes", record.Fault, err, rows.read)
	}
	if record, err := r.Next(); err != nil || record.Line != 2 || record.Doc == nil {
		t.Errorf("after an unclosed quote came %+v, %v", record, err)
	}
	_, err := readAll(compile(t, "", rec("R", lines, rec("L+", commas, "a", "b", "c"))), Options{}, rows)
	if err == nil || !fits(err.Error(), "line 1: …limit of 64 MiB…") {
		t.Errorf("an endless message gave %v", err)
	}
}

func TestWorkStaysLinear(t *testing.T) {
	var optionals []string
	for i := range 60 {
		optionals = append(optionals, fmt.Sprintf("f%d?", i))
	}
	for name, c := range map[string]struct{ root, line string }{
		"bad lines":       {csvRoot, "x,\"y\n"},
		"bad messages":    {invoiceRoot, "H,1\nD\n"},
		"many ways to go": {rec("R", lines, rec("L", commas, append(optionals, rec("P", by("|", "infix"), "x", "y"))...)), strings.Repeat("1,", 30) + "1\n"},
	} {
		work := func(count int) int {
			g, text := compile(t, `parser_optimization="complexity"`, c.root), strings.Repeat(c.line, count)
			r := NewReader(strings.NewReader(text), g, Options{})
			for range count {
				if record, err := r.Next(); err != nil || record.Fault == nil {
					t.Fatalf("%s: got %+v, %v", name, record, err)
				}
			}
			return firstBudget + len(text)*(workPerByte+g.nodes) - r.p.budget
		}
		if small, large := work(100), work(1000); large > 11*small {
			t.Errorf("%s: ten times the text took %d steps, from %d", name, large, small)
		}
	}
}

func TestAFailingInputIsNoFaultOfTheText(t *testing.T) {
	away := errors.New("away")
	_, err := readAll(compile(t, "", csvRoot), Options{}, io.MultiReader(strings.NewReader("1,2,3\n4,5"), iotest.ErrReader(away)))
	if !errors.Is(err, away) {
		t.Errorf("got %v", err)
	}
}

func TestWrongSchemasAreRefused(t *testing.T) {
	for root, want := range map[string]string{
		rec("R", `child_delimiter_type="hex" child_delimiter="CRLF"`, "a"): `s.xsd: the record R: child_delimiter is "CRLF"…`,
		rec("R", `child_delimiter_type="default"`, "a"):                    "…no default_child_delimiter",
		rec("R", fixed, fld("a", `pos_length="-1"`)):                       "s.xsd: the field a: pos_length…",
		rec("R", commas, "a", `<xs:element ref="R" minOccurs="0"/>`):       "…limit of 100 levels…",
	} {
		if _, err := tryCompile("", root); err == nil || !fits(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func BenchmarkRead(b *testing.B) {
	for name, c := range map[string]struct{ root, line string }{
		"delimited": {
			rec("L", commas, "a", "b", fld("c", quoted), "d", "e", fld("f:date", `datetime_format="yyyyMMdd"`), "g", "h"),
			"123456,M00123456,\"Müller, Ada\",Cedar Bay Clinic,T07,20260314,1234.50,K21.9\r\n",
		},
		"positional": {
			rec("L", fixed, fld("a", width(7)), fld("b", width(10)), fld("c", width(14)), fld("d", width(18)), fld("e", width(4)), fld("f", width(8)), fld("g", width(9)), fld("h", width(5))),
			"123456 M00123456 Müller, Ada   Cedar Bay Clinic  T07 202603141234.50  K21.9\r\n",
		},
	} {
		b.Run(name, func(b *testing.B) {
			r := NewReader(&endless{text: strings.Repeat(c.line, 1000)}, compile(b, "", rec("R", lines, c.root)), Options{})
			r.Reuse()
			b.ReportAllocs()
			for b.Loop() {
				if record, err := r.Next(); record.Doc == nil {
					b.Fatal(record.Fault, err)
				}
			}
		})
	}
}

func TestDoubtfulRecordsAreNotMisread(t *testing.T) {
	const early = ` allow_early_termination="true"`
	check(t, []reading{
		{"a stray quote that a later line closes", "", csvRoot, Options{}, "1,\"a,x\n2,b,y\n3,c\",z\n4,d,w\n", "!…line 1, field b…both lines look like whole records (L(a=4 b=d c=w))"},
		{"joined files with marks", "", csvRoot, Options{Names: true}, "\uFEFFa,b,c\n1,2,3\n\uFEFFa,b,c\n4,5,6\n", "(L(a=1 b=2 c=3)) (L(a=4 b=5 c=6))"},
		{"joined files in two orders", "", csvRoot, Options{Names: true}, "a,b,c\n1,2,3\nb,a,c\n5,4,6\n", "(L(a=1 b=2 c=3)) !!line 3…another order…"},
		{"prose over two lines", "", csvRoot, Options{}, "1,\"a, x\nb, y\",z\n", "(L(a=1 b=a, x\nb, y c=z))"},
		{"no-break spaces as padding", "", fixedRoot, Options{}, "a\u00A0\u00A0b\u00A0c\u00A0\n", "(L(a=a b=b\u00A0c))"},
		{"a loose accent makes a line too long", "", fixedRoot, Options{}, "e\u0301abcdef\nabcdefg\n", "!…(Unicode NFD)… (L(a=abc b=defg))"},
		{"a loose accent in a short line", early, fixedRoot, Options{}, "e\u0301abc\nabcd\n", "!…(Unicode NFD)… (L(a=abc b=d))"},
	})
}
