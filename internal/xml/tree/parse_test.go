package tree_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/iotest"

	"trestle/internal/xml/tree"
)

func parse(t testing.TB, text string) *tree.Doc {
	t.Helper()
	doc, err := tree.Parse([]byte(text))
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return doc
}

// streamed takes the root element from a stream that delivers one byte at a time.
func streamed(text string) (doc *tree.Doc, err error) {
	s := tree.NewStream(iotest.OneByteReader(strings.NewReader(text)))
	for s.Next() {
		if doc, err = s.Take(); err != nil {
			return nil, err
		}
	}
	return doc, s.Err()
}

func TestDocumentsAreReadAndWrittenBack(t *testing.T) {
	for text, want := range map[string]string{
		`<p:a xmlns="u" xmlns:p="v" p:x="1" y="2"><b xmlns="">t</b><p:c xmlns:p="v"/></p:a>`: "",
		`<?go now?><a xml:lang="en"><!-- <note> -->é𝄞<?p <?></a>`:                            "",
		"<?xml version='1.0'?>\r\n<a x = 'a\r\n\"b' >1\r\n2\r3&#13;</a >\n":                  "<a x=\"a &quot;b\">1\n2\n3&#xD;</a>",
		"\n<?xml version='1.0' encoding='UTF-16'?><a>é</a>":                                  "<a>é</a>",
		"\xEF\xBB\xBF<?xml version='1.0' encoding='windows-1252'?><a>é</a>":                  "<a>é</a>",
		"<?xml version='1.0' encoding='windows-1252'?><a>\x80</a>":                           "<a>€</a>",
		"\xFF\xFE<\x00a\x00/\x00>\x00":                                                       "<a/>",
		"\x00<\x00a\x00/\x00>":                                                               "<a/>",
		`<a>&lt;&#x41;<![CDATA[<&]]]]>&apos;</a>`:                                            `<a>&lt;A&lt;&amp;]]'</a>`,
		`<!DOCTYPE a SYSTEM "missing.dtd"><a/>`:                                              `<a/>`,
		`<!DOCTYPE a [<!ENTITY e "<b x='&f;'/>"><!ENTITY f "F"><!--]>-->]><a>&e;&f;</a>`:     `<a><b x="F"/>F</a>`,
		`<!DOCTYPE a [<!ATTLIST a x CDATA "1" y ID #IMPLIED>]><a y=" k "/>`:                  `<a y="k" x="1"/>`,
	} {
		if want == "" {
			want = text
		}
		if got := parse(t, text).String(); got != want {
			t.Errorf("%q gave %s, want %s", text, got, want)
		}
		if doc, err := streamed(text); err != nil || doc.String() != want {
			t.Errorf("streaming %q gave %v, %v", text, doc, err)
		}
	}
}

func TestFaultsNameTheirPlaceAndCause(t *testing.T) {
	laughs := `<!DOCTYPE a [<!ENTITY e0 "ha">`
	for i := range 12 {
		laughs += fmt.Sprintf(`<!ENTITY e%d "%s">`, i+1, strings.Repeat(fmt.Sprintf("&e%d;", i), 10))
	}
	for text, want := range map[string]string{
		"":                     "no root element",
		"<a>\n é<b></a>":       "line 2, column 6: found </a> where </b> belongs",
		"<a>":                  "ends before <a> is closed",
		"<a":                   "not closed",
		"<a/><b/>":             "second root",
		"<a/>x":                "outside the root",
		"<a>AT&T</a>":          "column 6: in a: '&' begins no reference",
		"<a>1 < 2</a>":         "write &lt;",
		"<a>&nbsp;</a>":        "&nbsp; is not declared",
		"<a>\x01</a>":          "U+0001 is not allowed",
		"<a>&#0;</a>":          "not a character",
		"<a>\xE9</a>":          "0xE9 is not UTF-8",
		"<a>]]></a>":           "may not appear",
		"<p:a/>":               "prefix of <p:a> is not declared",
		"<a p:x='1'/>":         "prefix of attribute p:x",
		"<a x='1' x='2'/>":     "given twice",
		"<a x='1'y='2'/>":      "a space must come",
		"<a x=1/>":             "in quotes",
		"<a x='<'/>":           "closing quote",
		"<1a/>":                "not a valid name",
		"<a xmlns:p=''/>":      "may not be empty",
		"<a xmlns:xml='u'/>":   "reserves",
		"<a><!-- -- --></a>":   `holds "--"`,
		"<a><![CDATA[</a>":     "never closed",
		"<a/><?xml v?>":        "must come first",
		laughs + "]><a>&e12;":  "limit of 4 MiB",
		"<?xml version?><a/>":  "must read like",
		"<!DOCTYPE a [<!X>]>x": "DOCTYPE is malformed",

		"<a xmlns:p='u' xmlns:q='u' p:x='' q:x=''/>":               "given twice",
		`<!DOCTYPE a [<!ENTITY e SYSTEM "secret.txt">]><a>&e;</a>`: "is external",
		`<!DOCTYPE a [<!ENTITY e "&e;">]><a>&e;</a>`:               "refers to itself",
		`<!DOCTYPE a [<!ENTITY e "</a>">]><a>&e;`:                  "closes nothing",
		strings.Repeat("<a>", tree.MaxDepth+1):                     "deeper than the limit",
	} {
		_, err := tree.Parse([]byte(text))
		_, streamErr := streamed(text)
		for _, err := range []error{err, streamErr} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%.80q gave %v, want %q", text, err, want)
			}
		}
	}
}

func TestLinesAreKeptOnRequest(t *testing.T) {
	doc, err := (&tree.Parser{KeepLines: true}).Parse([]byte("\n<a>\r\n\r\n<b\n/><c/></a>"))
	if err != nil {
		t.Fatal(err)
	}
	lines := []int{doc.Line(doc.RootElement())}
	for n := range doc.Elements(doc.RootElement()) {
		lines = append(lines, doc.Line(n))
	}
	if fmt.Sprint(lines) != "[2 4 5]" {
		t.Errorf("lines are %v", lines)
	}
}

func TestAStreamCutsRecordsFromNestedEnvelopes(t *testing.T) {
	const text = "<e xmlns='u' xmlns:p='v'>\n<in id='7'>x<?keep it?> <!--c--><r p:a='1'><f>1</f></r>\n<r/></in><?no?><in id='8'/><r xmlns=''>2</r></e>"
	var got []string
	s := tree.NewStream(strings.NewReader(text))
	for s.Next() {
		if s.Name().Local != "r" {
			continue
		}
		path, at := s.Path()
		id, _ := path.Attribute(path.Parent(at), "", "id")
		place := fmt.Sprintf("%s depth %d line %d", id, s.Depth(), s.Line())
		doc, err := s.Take()
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, fmt.Sprintf("%s %s from %s", place, doc, text[s.Offset():][:s.Length()]))
	}
	want := `7 depth 2 line 2 <?keep it?><r xmlns="u" xmlns:p="v" p:a="1"><f>1</f></r> from <r p:a='1'><f>1</f></r>
7 depth 2 line 3 <r xmlns="u" xmlns:p="v"/> from <r/>
 depth 1 line 3 <r xmlns="" xmlns:p="v">2</r> from <r xmlns=''>2</r>`
	if all := strings.Join(got, "\n"); all != want || s.Err() != nil {
		t.Errorf("got %v and\n%s", s.Err(), all)
	}
}

func TestAFlawedValueFailsOnlyItsOwnRecord(t *testing.T) {
	s := tree.NewStream(strings.NewReader("<e><r><n>AT&T\x01</n></r><r id='&#2;'/><r>fine</r><r><![CDATA[\xFF]]>&nbsp;]]></r><in a='&'><r/></in></e>"))
	var got []string
	for s.Next() {
		if s.Name().Local == "r" {
			doc, err := s.Take()
			got = append(got, strings.ReplaceAll(fmt.Sprint(doc, " ", err), "\uFFFD", "?"))
		}
	}
	const want = `<r><n>AT&amp;T?</n></r> line 1, column 12: in n: '&' begins no reference; write &amp; for the character
<r id="?"/> line 1, column 30: in r/@id: &#2; is not a character that XML allows
<r>fine</r> <nil>
<r>??]]&gt;</r> line 1, column 60: in r: byte 0xFF is not UTF-8
line 1, column 84: in in/@a: '&' begins no reference; write &amp; for the character`
	if all := strings.Join(append(got, fmt.Sprint(s.Err())), "\n"); all != want {
		t.Errorf("got\n%s", all)
	}
}

func TestBuiltTreesAreWrittenWellFormed(t *testing.T) {
	var b tree.Builder
	b.Begin()
	b.Start(tree.NewName("u", "a", ""))
	b.Attribute(tree.NewName("v", "x", ""), "old")
	b.Attribute(tree.NewName("v", "x", ""), "\n")
	b.Leaf(tree.NewName("", "Unit Price", ""), "\x00")
	b.Comment("a---")
	b.End()
	const want = `<a xmlns="u" xmlns:ns0="v" ns0:x="&#xA;"><Unit_x0020_Price xmlns="">` + "\uFFFD" + `</Unit_x0020_Price><!--a- - - --></a>`
	if got := b.Finish().String(); got != want {
		t.Errorf("got %s", got)
	}
}

const order = `<o:Order xmlns:o="urn:example:orders" id="100017"><Customer>C-4711</Customer><Name>Ada Lovelace</Name>` +
	`<Street>12 Analytical Row</Street><City>London</City><Zip>N1 9GU</Zip><Country>GB</Country><Item>Gear wheel</Item>` +
	`<Quantity>12</Quantity><Price>19.99</Price><Currency>GBP</Currency><Date>2026-03-14</Date><Note>Handle with care</Note></o:Order>`

func BenchmarkParse(b *testing.B) {
	for name, text := range map[string]string{"small": order, "large": "<all>" + strings.Repeat(order, 89000) + "</all>"} {
		b.Run(name, func(b *testing.B) {
			data := []byte(text)
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				if _, err := tree.Parse(data); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkStream(b *testing.B) {
	s := tree.NewStream(strings.NewReader("<all xmlns:x='urn:x'>" + strings.Repeat(order, b.N) + "</all>"))
	s.Next()
	b.ResetTimer()
	for s.Next() {
		if _, err := s.Take(); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkAppendXML(b *testing.B) {
	doc := parse(b, order)
	var out []byte
	for b.Loop() {
		out = doc.AppendXML(out[:0], tree.Root)
	}
}
