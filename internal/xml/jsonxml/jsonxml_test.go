package jsonxml

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"pgregory.net/rapid"

	"trestle/internal/project"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xsd"
)

const orderSchema = `<schema xmlns="http://www.w3.org/2001/XMLSchema" targetNamespace="urn:o" elementFormDefault="qualified">
	<element name="Order"><complexType><sequence>
		<element name="Total" type="decimal" minOccurs="0"/>
		<element name="Paid" type="boolean" minOccurs="0" nillable="true"/>
		<element name="Code" type="string" minOccurs="0"/>
		<element name="Ratio" type="double" minOccurs="0"/>
		<element name="Extra" minOccurs="0"/>
		<element name="Line" minOccurs="0" maxOccurs="unbounded"><complexType><sequence>
			<element name="Weight" minOccurs="0"><complexType><simpleContent><extension base="int">
				<attribute name="unit"/></extension></simpleContent></complexType></element>
		</sequence></complexType></element>
	</sequence><attribute name="id" type="long"/></complexType></element></schema>`

func order(t testing.TB) *xsd.Schema {
	t.Helper()
	s, err := xsd.NewLoader(project.New(fstest.MapFS{"o.xsd": {Data: []byte(orderSchema)}})).Load("o.xsd")
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func outcome(text string, err error) string {
	if err != nil {
		return err.Error()
	}
	return text
}

func checkEncoding(t *testing.T, schema *xsd.Schema, cases map[string]string) {
	t.Helper()
	var e Encoder
	for inner, want := range cases {
		doc, err := tree.Parse([]byte(`<Order xmlns="urn:o" xmlns:xs="` + xsd.Namespace + `" xmlns:xsi="` + tree.InstanceNamespace + `"` + inner + `</Order>`))
		if err != nil {
			t.Fatal(err)
		}
		if text, err := e.Append(nil, doc, schema); outcome(string(text), err) != want {
			t.Errorf("%s\n got: %s\nwant: %s", inner, outcome(string(text), err), want)
		}
	}
}

func TestNumbersAndArraysFollowTheSchema(t *testing.T) {
	checkEncoding(t, order(t), map[string]string{
		` id="007"><Total> +12345678901234567890.10 </Total><Paid>1</Paid><Code>007</Code>`: `{"@id":7,"Total":12345678901234567890.10,"Paid":true,"Code":"007"}`,

		`><Total/><Paid xsi:nil="true"/><Code/><Ratio>INF</Ratio>`: `{"Total":null,"Paid":null,"Code":"","Ratio":"INF"}`,
		`><Line/>`: `{"Line":[{}]}`,
		`><Line><Weight>5</Weight></Line> <Line><Weight unit="kg">6</Weight></Line>`: `{"Line":[{"Weight":{"#text":5}},{"Weight":{"@unit":"kg","#text":6}}]}`,

		`><Extra xsi:type="xs:int">5</Extra><New>5</New>`: `{"Extra":5,"New":"5"}`,
		`><Extra>5</Extra>`:   `{"Extra":"5"}`,
		`><Total>1,5</Total>`: `/Order/Total: found "1,5", expected a decimal number such as 1234.56`,
		`>`:                   `{}`,
	})
}

func TestWithoutASchemaValuesAreTextAndRepeatedNamesAreArrays(t *testing.T) {
	checkEncoding(t, nil, map[string]string{
		`><a>1</a><b/><a>2</a><c><a>3</a></c>`:        `{"a":["1","2"],"b":"","c":{"a":"3"}}`,
		` a="1"><a>2</a><x:a xmlns:x="urn:x">3</x:a>`: `{"@a":"1","a":["2","3"]}`,
		`>one<a/>two`: `{"a":"","#text":"onetwo"}`,
		`><Unit_x0020_Price>"\&#10;é</Unit_x0020_Price>`: `{"Unit Price":"\"\\\né"}`,
		`><a>x<!-- -->y</a>`:                             `{"a":"xy"}`,
	})
}

func checkDecoding(t *testing.T, d *Decoder, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		doc, err := d.Decode([]byte(text))
		got := fmt.Sprint(err)
		if err == nil {
			got = strings.ReplaceAll(doc.String(), ` xmlns:xsi="`+tree.InstanceNamespace+`"`, "")
		}
		if got != want {
			t.Errorf("%.60s\n got: %.200s\nwant: %s", text, got, want)
		}
	}
}

func TestJSONBecomesElements(t *testing.T) {
	checkDecoding(t, NewDecoder(tree.NewName("", "r", ""), nil), map[string]string{
		`{"a":1.50,"b":[true,"<\u00e9"],"c":null,"d":[],"e":{}}`: `<r><a>1.50</a><b>true</b><b>&lt;é</b><c xsi:nil="true"/><e/></r>`,
		`{"a b":{"#text":"x","@k":1},"m":[[1,2],[3]]}`:           `<r><a_x0020_b k="1">x</a_x0020_b><m><m>1</m><m>2</m></m><m><m>3</m></m></r>`,

		`"text"`:               `<r>text</r>`,
		`{"@xmlns":"urn:x"}`:   `<r><_x0040_xmlns>urn:x</_x0040_xmlns></r>`,
		`{"a":{"b":"\u0001"}}`: `/a/b: character U+0001 is not allowed in XML`,
		`{"a":1,"a":2}`:        `this is not JSON at /a: duplicate object member name`,
		`{"@a":[1]}`:           `/@a: found an object or array, expected a single value`,
		`{"a":`:                `the JSON ends too early`,
		`{} {}`:                `more follows the JSON value`,
	})
}

func TestASchemaGivesNamespacesOrderAndAttributes(t *testing.T) {
	root := order(t).Elements[0]
	checkDecoding(t, NewDecoder(root.Name, root), map[string]string{
		`{"Line":{"Weight":1},"Code":null,"Paid":null,"Total":5,"id":7}`: `<Order xmlns="urn:o" id="7"><Total>5</Total><Paid xsi:nil="true"/>` +
			`<Line><Weight>1</Weight></Line></Order>`,
		`{"id":2.0,"Total":1.23450E+03,"Ratio":1e3}`: `<Order xmlns="urn:o" id="2"><Total>1234.50</Total><Ratio>1e3</Ratio></Order>`,
		`{"id":2.5,"Total":1e9999}`:                  `<Order xmlns="urn:o" id="2.5"><Total>1e9999</Total></Order>`,
		`{"id":1,"@id":2}`:                           `/@id: this attribute is given twice, or is past the limit of 1000`,
	})
}

func TestDeepNestingIsRefused(t *testing.T) {
	_, err := NewDecoder(tree.NewName("", "r", ""), nil).Decode([]byte(strings.Repeat(`{"a":`, 100_000)))
	if err == nil || err.Error() != "values nest deeper than the limit of 1000" {
		t.Errorf("got %.200v", err)
	}
}

func TestRecordsComeFromArraysLinesAndSingleValues(t *testing.T) {
	long := `{"a":"` + strings.Repeat("x", 3*headSize) + `"}`
	for text, want := range map[string]string{
		"[\n {\"a\":\n1},\n [2], 3\n]\n":   "2@3:{\"a\":\n1}|4@14:[2]|4@19:3|EOF",
		"{\"a\":1}\r\n\r\n{bad\n {}\n\x1a": `1@0:{"a":1}|3@11:{bad|4@17:{}|EOF`,
		"{bad\n{}\n{}":                     `1@0:{bad|2@5:{}|3@8:{}|EOF`,
		"{\n\"a\": [\n{}\n]}":              "1@0:{\n\"a\": [\n{}\n]}|EOF",
		"{}\n" + long + "\n{}":             fmt.Sprintf("1@0:{}|2@3:%.20s|3@%d:{}|EOF", long, len(long)+4),
		"[1,\n2,\n{\"a\":x}]":              "1@1:1|2@4:2|line 3: this is not JSON at /2/a: invalid character 'x' at start of value",
		"[1,\n2":                           "1@1:1|2@4:2|line 2: the JSON ends too early",
		" \n":                              "there is no JSON, only blank text",
		"[]":                               "EOF",
	} {
		s, got := NewScanner(iotest.HalfReader(strings.NewReader(text)), 0), ""
		record, err := s.Next()
		for ; err == nil; record, err = s.Next() {
			got += fmt.Sprintf("%d@%d:%.20s|", record.Line, record.Offset, record.Text)
		}
		if got += err.Error(); got != want {
			t.Errorf("%.40q\n got: %q\nwant: %q", text, got, want)
		}
	}
}

func TestAFailedReadIsNotTheEnd(t *testing.T) {
	broken := errors.New("the store is away")
	for _, record := range []string{"{}\n", "[{}]"} {
		s := NewScanner(io.MultiReader(strings.NewReader(strings.Repeat(record, headSize)), iotest.ErrReader(broken)), 0)
		var err error
		for err == nil {
			_, err = s.Next()
		}
		if !errors.Is(err, broken) {
			t.Errorf("%q: got %v", record, err)
		}
	}
}

func drawValue(t *rapid.T, depth int) any {
	if depth == 3 || depth > 0 && rapid.Bool().Draw(t, "scalar") {
		return rapid.SampledFrom([]any{nil, "", " ", "a\"\\\r\n<&é", "007"}).Draw(t, "value")
	}
	object := map[string]any{}
	for range rapid.IntRange(1, 3).Draw(t, "members") {
		key := rapid.SampledFrom([]string{"a", "b", "c d", "1", "é:", "$ref"}).Draw(t, "key")
		if object[key] = drawValue(t, depth+1); rapid.Bool().Draw(t, "array") {
			object[key] = []any{object[key], drawValue(t, depth+1)}
		}
	}
	return object
}

func TestJSONSurvivesARoundTripThroughXMLText(t *testing.T) {
	d, e := NewDecoder(tree.NewName("urn:x", "r", "ns0"), nil), new(Encoder)
	rapid.Check(t, func(t *rapid.T) {
		want := drawValue(t, 0)
		text, _ := json.Marshal(want)
		doc, err := d.Decode(text)
		if err == nil {
			doc, err = tree.Parse([]byte(doc.String()))
		}
		if err == nil {
			text, err = e.Append(nil, doc, nil)
		}
		var got any
		if err != nil || json.Unmarshal(text, &got) != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %s, %v; want %v", text, err, want)
		}
	})
}

func FuzzDecodedJSONIsWellFormed(f *testing.F) {
	f.Add(`{"id":1,"Total":"1.5","Line":[{"Weight":{"@unit":"kg","#text":6}},null],"x y":[[1]]}` + "\n{}")
	s := order(f)
	d, e := NewDecoder(s.Elements[0].Name, s.Elements[0]), new(Encoder)
	f.Fuzz(func(t *testing.T, text string) {
		records := NewScanner(strings.NewReader(text), len(text))
		for record, err := records.Next(); err == nil; record, err = records.Next() {
			doc, err := d.Decode(record.Text)
			if err != nil {
				continue
			}
			if _, err := tree.Parse([]byte(doc.String())); err != nil {
				t.Fatalf("%s: %v", doc, err)
			}
			if out, err := e.Append(nil, doc, s); err == nil && !json.Valid(out) {
				t.Fatalf("%s is not JSON", out)
			}
		}
	})
}

const nineFields = `{"id":"1234567","member":"M000123","name":"Lovelace, Ada","provider":"P17","type":"DEN",` +
	`"description":"Dental care","date":"2024-05-17","amount":"1234.50","diagnosis":"K02.9"}`

func BenchmarkEncodeNineFields(b *testing.B) {
	doc, _ := NewDecoder(tree.NewName("", "r", ""), nil).Decode([]byte(nineFields))
	var e Encoder
	var out []byte
	b.ReportAllocs()
	for b.Loop() {
		out, _ = e.Append(out[:0], doc, nil)
	}
}

func BenchmarkDecodeNineFields(b *testing.B) {
	d, text := NewDecoder(tree.NewName("", "r", ""), nil), []byte(nineFields)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := d.Decode(text); err != nil {
			b.Fatal(err)
		}
	}
}
