package mapping_test

import (
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"trestle/internal/mapping"
	"trestle/internal/message"
	"trestle/internal/schema"
	"trestle/internal/xml/tree"
)

const order = `<Order xmlns="urn:in" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" id="7">` +
	`<Date>20240131</Date><Note> two  words </Note><Blank/><Nil xsi:nil="true"/>` +
	`<Line sku="b"><Price>0.10</Price><Count>3</Count></Line>` +
	`<Line sku="a"><Price>19.99</Price><Count>10</Count></Line>` +
	`<Line sku="b"><Price>0.20</Price><Count>9</Count></Line></Order>`

const orderSchema = `<schema xmlns="http://www.w3.org/2001/XMLSchema" targetNamespace="urn:in" elementFormDefault="qualified">
<element name="Order"><complexType><sequence>
  <element name="Date" type="string"/><element name="Note" type="string"/>
  <element name="Line" maxOccurs="unbounded"><complexType>
    <sequence><element name="Price" type="decimal"/><element name="Count" type="int"/></sequence>
    <attribute name="sku"/></complexType></element>
</sequence><attribute name="id"/></complexType></element></schema>`

func folder(files map[string]string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for name, text := range files {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return fsys
}

func newMessage(t testing.TB, text string) (*message.Message, *tree.Doc) {
	t.Helper()
	doc, err := tree.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	m := message.New(&message.Source{})
	m.Set("Partner", message.TextValue("acme"))
	m.Set("FILE.Rate", message.Value{Kind: message.Number, Text: "1.10"})
	m.Set("Password", message.Value{Kind: message.Secret, Text: "hush"})
	return m, doc
}

// mapped returns what a YAML map makes of the order, or else its error.
func mapped(t *testing.T, yaml string, options mapping.Options) string {
	t.Helper()
	m, err := mapping.Load(folder(map[string]string{"m.yaml": yaml}), "m.yaml", options)
	if err != nil {
		return err.Error()
	}
	from, doc := newMessage(t, order)
	result, err := m.Transform(mapping.Input{Doc: doc, Parameters: mapping.Properties(from), Now: time.Date(2030, 5, 6, 7, 8, 9, 0, time.UTC)})
	if err != nil {
		return err.Error()
	}
	return result.String()
}

func TestYAMLMapsBuildTheirStructure(t *testing.T) {
	for fields, want := range map[string]string{
		`{a: Missing, b: Blank, c: $Unset, '@d': Missing, '@id': '@id'}`: `<R id="7"><b/></R>`,
		`{a: Nil}`: `<R><a xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:nil="true"/></R>`,
		`{a: {b: {c: $Partner}}, d: {text: "x < y"}, e: true, f: 007}`:              `<R><a><b><c>acme</c></b></a><d>x &lt; y</d><e>true</e><f>007</f></R>`,
		`{a: {value: Blank, default: "it's"}, b: {value: Date, default: none}}`:     `<R><a>it's</a><b>20240131</b></R>`,
		`{a: [{if: Missing, text: x}, {if: Line, text: y}]}`:                        `<R><a>y</a></R>`,
		`{a: {value: Line/Price, fields: {'@unit': {text: EUR}}}}`:                  `<R><a unit="EUR">0.10</a></R>`,
		`{a: {fields: {value: Date, if: '@id'}}}`:                                   `<R><a><value>20240131</value><if>7</if></a></R>`,
		`{a: {each: Line/Count, sort: . descending}}`:                               `<R><a>10</a><a>9</a><a>3</a></R>`,
		`{a: {each: Line, let: {v: Price * Count}, if: $v > 1, value: $v}}`:         `<R><a>199.90</a><a>1.80</a></R>`,
		`{a: {each: Line, fields: {'@n': position(), '@of': ../@id}, if: Count>5}}`: `<R><a n="2" of="7"/><a n="3" of="7"/></R>`,

		`{a: {each: Line, group: '@sku', sort: count($group), fields: {'@k': '@sku'}, value: 'sum($group, Price * Count)'}}`: `<R><a k="a">199.90</a><a k="b">2.10</a></R>`,
	} {
		if got := mapped(t, "from: urn:in#Order\nto: R\nfields: "+fields, mapping.Options{}); got != want {
			t.Errorf("%s\n gave %s\n want %s", fields, got, want)
		}
	}
}

func TestAMapsOwnPrefixesKeepTheirMeaning(t *testing.T) {
	const want = `<ns1:R xmlns:ns1="urn:out" xmlns:ns0="urn:in"><ns0:a>20240131</ns0:a></ns1:R>`
	if got := mapped(t, "to: urn:out#R\nnamespaces: {ns0: 'urn:in'}\nfields: {'ns0:a': 'ns0:Date'}", mapping.Options{}); got != want {
		t.Errorf("got %s", got)
	}
}

func TestATestThatXPathWouldMisjudgeFailsTheMessage(t *testing.T) {
	for test, want := range map[string]string{`Note > 1`: "have no order", `string('false')`: `found the text "false"`} {
		if got := mapped(t, "to: R\nfields:\n  a:\n    text: x\n    if: "+test, mapping.Options{}); !strings.Contains(got, want) {
			t.Errorf("%s gave %s", test, got)
		}
	}
}

func TestYAMLFunctionsGiveTheirValues(t *testing.T) {
	for expression, want := range map[string]string{
		`0.1 + 0.2`:                             "0.3",
		`12345678901234567890.12 + 0.01`:        "12345678901234567890.13",
		`-Line/Price * $FILE.Rate`:              "-0.1100",
		`concat(1 div 3, ' ', 1000 div 10)`:     "0.3333333333333333333333333333 100",
		`7.5 mod 2`:                             "1.5",
		`concat(round(2.675, 2), round(-2.5))`:  "2.68-3",
		`concat(round(3, 2), round(-0.001, 2))`: "3.000.00",
		`concat(sum(Line/Price), ' ', sum(No))`: "20.29 0",

		`concat(min(Line/Count), max(Line, Price), ' ', avg(Line[@sku='b']/Price), abs(-1.50))`: "319.99 0.151.50",
		`concat(parse-decimal('1.234,50', ','), parse-decimal("1'000-", '.'))`:                  "1234.50-1000",
		`format-number(12345678901234567.895, '#,##0.00')`:                                      "12,345,678,901,234,567.90",

		`concat('2030-01-31' < today(), '2030-05-06T08:00:00+02:00' >= now())`:           "truefalse",
		`concat('+5.00' > 1, '12345678901234567.2' > '12345678901234567.1', 2 <= '2.0')`: "truetruetrue",
		`concat(Blank > 1, Missing < 1, number(Note) > 1, Line/Price > 19)`:              "falsefalsefalsetrue",

		`reformat-date(Date, 'yyyyMMdd', 'dd MMM yyyy')`:          "31 Jan 2024",
		`count(reformat-date(Blank, 'yyyyMMdd', 'yyyy'))`:         "0",
		`format-date('2024-02-03T04:05:06+01:00', 'HH:mm zzz')`:   "04:05 +01:00",
		`concat(add-months('2024-01-31', 1), ' ', now())`:         "2024-02-29 2030-05-06T07:08:09Z",
		`add-days('2024-12-31T23:00:00', 1)`:                      "2025-01-01T23:00:00",
		`days-between('2030-05-01', today())`:                     "5",
		`concat(upper-case(trim(Note)), lower-case('É'))`:         "TWO  WORDSé",
		`concat(pad-left(@id, 3, '0'), pad-right('é', 2), '|')`:   "007é |",
		`string-join(Line/@sku, ', ')`:                            "b, a, b",
		`replace(Date, '^(\d{4})(\d\d).*', '$2x$1')`:              "01x2024",
		`if(matches(Date, '^\d+$') and ends-with(Date, 1), 1, 2)`: "1",
		`coalesce(Missing, Blank, @id)`:                           "7",
		`string-length(uuid())`:                                   "36",
	} {
		if got := mapped(t, "to: R\nfields:\n  a: |-\n    "+expression, mapping.Options{}); got != "<R><a>"+want+"</a></R>" {
			t.Errorf("%s gave %s, want %s", expression, got, want)
		}
	}
}

func TestYAMLFaultsNameTheLineFieldAndValue(t *testing.T) {
	for field, want := range map[string]string{
		`a: Note * 2`:                            `a: "two  words" is not a number`,
		`a: Missing + 1`:                         "absent or empty",
		`a: 1 div 0`:                             "cannot compute 1 div 0",
		`a: parse-decimal('1,5', '.')`:           `"1,5" is not a number with the decimal mark`,
		`a: reformat-date(Date, 'ddMMyyyy', '')`: "20240131",
		`a: error(concat('bad ', @id))`:          "a: bad 7",
		`a: $Password`:                           "is secret",
		`a: uppercase(Note)`:                     "there is no function uppercase()",
		`a: matches(Note, '(')`:                  "missing closing )",
		`a: Line[`:                               "expected a path or a value",
		`a:`:                                     "give it an expression",
		`a: {eech: Line, value: Price}`:          `did you mean "each"?`,
		`a: {sort: Price, value: Price}`:         "need each",
		`a b: Note`:                              "not a valid name",
		`p:a: Note`:                              "not under namespaces",
	} {
		got := mapped(t, "to: R\nfields:\n  "+field, mapping.Options{})
		if !strings.HasPrefix(got, "m.yaml:3: ") || !strings.Contains(got, want) {
			t.Errorf("%s gave %s, want %s", field, got, want)
		}
	}
	const want = "m.yaml takes urn:other#Order, but the message is urn:in#Order"
	if got := mapped(t, "from: urn:other#Order\nto: R\nfields: {a: Note}", mapping.Options{}); got != want {
		t.Errorf("a message of the wrong type gave %s", got)
	}
}

func TestYAMLMapsAreHeldAgainstTheirSchemas(t *testing.T) {
	catalog, err := schema.Load(folder(map[string]string{"o.xsd": orderSchema}), []string{"o.xsd"})
	if err != nil {
		t.Fatal(err)
	}
	for fields, want := range map[string]string{
		`{Note: '/Order//Count[../@sku="a"]', Date: '@id'}`: `<ns0:Order xmlns:ns0="urn:in"><ns0:Date>7</ns0:Date><ns0:Note>10</ns0:Note></ns0:Order>`,

		`{Note: Line/Prize}`:                                  `m.yaml:3: Note: in the source schema, Line has no element Prize; did you mean "Price"?`,
		`{Note: 'Line[@sky = 1]'}`:                            `Line has no attribute sky; did you mean "sku"?`,
		`{Note: 'sum(Line, Price * Cont)'}`:                   `did you mean "Count"?`,
		`{Note: //Prices}`:                                    `did you mean "Price"?`,
		`{Line: {each: Line, fields: {Price: Date}}}`:         `Line has no element Date`,
		`{Note: {let: {l: Line}, value: $l/Prce}}`:            `did you mean "Price"?`,
		`{Line: {each: Line, group: Count, value: $group/x}}`: `Line has no element x`,
		`{Nots: Note}`:                                        `in the target schema, Order has no element Nots; did you mean "Note"?`,
		`{Line: {'@skuu': Note}}`:                             `in the target schema, Line has no attribute skuu`,
	} {
		got := mapped(t, "from: urn:in#Order\nto: urn:in#Order\nfields: "+fields, mapping.Options{Schemas: catalog})
		if !strings.Contains(got, want) {
			t.Errorf("%s\n gave %s\n want %s", fields, got, want)
		}
	}
}

func TestPathsMayReachWhatOnlyADerivedTypeHas(t *testing.T) {
	catalog, err := schema.Load(folder(map[string]string{"o.xsd": `<schema xmlns="http://www.w3.org/2001/XMLSchema" xmlns:i="urn:in" targetNamespace="urn:in">
<element name="Order" type="i:Base"/><complexType name="Base"/>
<complexType name="Dated"><complexContent><extension base="i:Base">
  <sequence><element name="Date" type="string"/></sequence><attribute name="id"/>
</extension></complexContent></complexType></schema>`}), []string{"o.xsd"})
	if err != nil {
		t.Fatal(err)
	}
	const want = `<ns0:Order xmlns:ns0="urn:in" id="7"><Date>20240131</Date></ns0:Order>`
	if got := mapped(t, "from: urn:in#Order\nto: urn:in#Order\nfields: {Date: Date, '@id': '@id'}", mapping.Options{Schemas: catalog}); got != want {
		t.Errorf("got %s", got)
	}
}

func stylesheet(body string) string {
	return `<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">` + body + `</xsl:stylesheet>`
}

func TestAStylesheetReplacesTheBodyOfAMessage(t *testing.T) {
	root := func(body string) string { return `<xsl:template match="/*">` + body + `</xsl:template>` }
	for body, want := range map[string]string{
		`<xsl:param name="Partner"/>` + root(`<r p="{$Partner}"/>`):                   `r <r p="acme"/>`,
		`<xsl:output indent="yes" omit-xml-declaration="yes"/>` + root(`<r><a/></r>`): "r <r>\n  <a/>\n</r>",
		`<xsl:output method="text"/>` + root(`<xsl:value-of select="@id"/>`):          " 7",
		`<xsl:include href="..\Lib\part.xsl"/>`:                                       "part <part/>",
		root(`<xsl:copy-of select="document('../lib/7.xml')"/>`):                      "seven <seven/>",
		root(`<xsl:copy-of select="document(concat('../lib/', @id, '.xml'))"/>`):      "name the file outright",
		root(`<xsl:copy-of select="document('../../outside.xml')"/>`):                 "outside.xml",
		``:               "is not an XML document: it has text outside a root element",
		root(`<a/><b/>`): "it has 2 root elements",
	} {
		fsys := folder(map[string]string{"maps/m.xsl": stylesheet(body), "lib/part.xsl": stylesheet(root("<part/>")), "lib/7.xml": "<seven/>"})
		to, doc := newMessage(t, order)
		m, err := mapping.Load(fsys, "maps/m.xsl", mapping.Options{})
		if err == nil {
			err = m.Apply(t.Context(), to, doc)
		}
		text, _ := to.Body.Bytes()
		if got := to.Type + " " + string(text); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %s, %v; want %s", body, got, err, want)
		}
	}
}

func BenchmarkFlatYAMLMap(b *testing.B) {
	m, err := mapping.Load(folder(map[string]string{"m.yaml": `
from: urn:c#Claims
to: urn:w#Row
fields:
  id: Claim/Id
  name: normalize-space(Claim/Name)
  type: Claim/Type
  partner: $Partner
  date: reformat-date(Claim/Date, 'yyyyMMdd', 'yyyy-MM-dd')
  amount: Claim/Amount
  provider: Claim/Provider
  code: Claim/Code
  state: Claim/State
`}), "m.yaml", mapping.Options{})
	if err != nil {
		b.Fatal(err)
	}
	to, doc := newMessage(b, `<c:Claims xmlns:c="urn:c"><Claim><Id>C000123</Id><Name>Ada Lovelace</Name><Type>DEN</Type><Date>20260314</Date>`+
		`<Amount>120.50</Amount><Provider>P77</Provider><Code>D0120</Code><State>NY</State></Claim></c:Claims>`)
	ctx := b.Context()
	for b.Loop() {
		if err := m.Apply(ctx, to, doc); err != nil {
			b.Fatal(err)
		}
	}
}
