package xsd

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"trestle/internal/project"
	"trestle/internal/xml/tree"
)

func schemaText(attributes, body string) string {
	return `<xs:schema xmlns:xs="` + Namespace + `" ` + attributes + `>` + body + `</xs:schema>`
}

// loadFiles takes pairs of a path and its text, and loads the first.
func loadFiles(files ...string) (*Schema, error) {
	fsys := fstest.MapFS{}
	for i := 0; i < len(files); i += 2 {
		fsys[files[i]] = &fstest.MapFile{Data: []byte(files[i+1])}
	}
	return NewLoader(project.New(fsys)).Load(files[0])
}

func mustLoad(t testing.TB, body string) *Schema {
	t.Helper()
	s, err := loadFiles("a.xsd", schemaText("", body))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func parse(t testing.TB, text string) *tree.Doc {
	t.Helper()
	doc, err := tree.Parse([]byte(strings.Replace(text, "<r", `<r xmlns:xs="`+Namespace+`" xmlns:xsi="`+tree.InstanceNamespace+`"`, 1)))
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

// verdicts maps documents to the whole error that each must give, or to "".
type verdicts map[string]string

func (cases verdicts) check(t *testing.T, s *Schema) {
	t.Helper()
	for document, want := range cases {
		got := ""
		if err := s.Validate(parse(t, document)); err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s\n got: %s\nwant: %s", document, got, want)
		}
	}
}

func record(content string) string {
	return `<xs:element name="r"><xs:complexType>` + content + `</xs:complexType></xs:element>`
}

var validations = map[string]struct {
	schema string
	cases  verdicts
}{
	"a sequence": {record(`<xs:sequence><xs:element name="a" type="xs:int" maxOccurs="3"/>
		<xs:element name="b" minOccurs="0"/><xs:element name="c" type="xs:date"/></xs:sequence>`), verdicts{
		`<r> <a>1</a><!-- --><a> 2 </a> <c>2024-02-29</c></r>`: "",
		`<r><a>1</a><a>x</a><c>2023-02-29</c></r>`: `/r/a[2]: found "x", expected a whole number; ` +
			`/r/c: found "2023-02-29", expected a date such as 2024-12-31`,
		`<r><a>1</a><a>1</a><a>1</a><a>1</a></r>`: "/r/a[4]: found a, expected b or c",
		`<r><a>1</a></r>`:                         "/r: the element ends too early, expected a or c",
		`<r><a>1</a><c>2024-01-01</c><d/></r>`:    "/r/d: found d, expected the end of r",
		`<r><a xmlns="urn:x">1</a></r>`:           "/r/a: this element is in namespace urn:x, expected no namespace",
		`<r>hello</r>`:                            `/r: found the text "hello", expected only elements`,
		`<r><a><b/></a><c>2024-01-01</c></r>`:     "/r/a/b: found an element, expected a whole number that is at most 2147483647",
		`<x/>`:                                    "/x: found x, expected r",
	}},
	"xs:all": {record(`<xs:all><xs:element name="a"/><xs:element name="b"/><xs:element name="c" minOccurs="0"/></xs:all>`), verdicts{
		`<r><b/><a/></r>`: "",
		`<r><b/></r>`:     "/r: the element ends too early, expected a",
		`<r><b/><b/></r>`: "/r/b[2]: found b, expected a or c",
	}},
	"attributes": {record(`<xs:attribute name="id" type="xs:byte" use="required"/><xs:attribute name="v" type="xs:decimal" fixed="1"/>
		<xs:attribute ref="xml:lang"/>`), verdicts{
		`<r id="1" v="01.0" xml:lang="en-GB" xsi:noNamespaceSchemaLocation="other.xsd"/>`: "",
		`<r/>`:              "/r: the required attribute id is missing",
		`<r id="128"/>`:     `/r/@id: found "128", expected at most 127`,
		`<r id="1" v="2"/>`: `/r/@v: found "2", expected the fixed value "1"`,
		`<r id="1" x=""/>`:  "/r/@x: the schema allows no such attribute in no namespace here",
		`<r id="1"> </r>`:   `/r: found the text " ", expected an empty element`,
	}},
	"nil and defaults": {record(`<xs:choice><xs:element name="n" type="xs:int" nillable="true"/>
		<xs:element name="d" type="xs:int" default="5"/></xs:choice>`), verdicts{
		`<r><n xsi:nil="true"/></r>`:  "",
		`<r><d/></r>`:                 "",
		`<r><n/></r>`:                 `/r/n: found "", expected a whole number`,
		`<r><n xsi:nil="1">1</n></r>`: "/r/n: found content, expected none since xsi:nil is true",
		`<r><d xsi:nil="true"/></r>`:  "/r/d: found xsi:nil, but the element is not nillable",
	}},
	"derived types": {`<xs:element name="r" type="Base" block="restriction"/>
		<xs:complexType name="Base" abstract="true"><xs:sequence><xs:element name="a" type="More" minOccurs="0"/></xs:sequence></xs:complexType>
		<xs:complexType name="More"><xs:complexContent><xs:extension base="Base">
			<xs:sequence><xs:element name="b"/></xs:sequence></xs:extension></xs:complexContent></xs:complexType>
		<xs:complexType name="Less"><xs:complexContent><xs:restriction base="Base"/></xs:complexContent></xs:complexType>`, verdicts{
		`<r xsi:type="More"><a><b/></a><b/></r>`: "",
		`<r/>`:                                   "/r: the type of this element is abstract: expected an xsi:type that is derived from it",
		`<r xsi:type="Less"/>`:                   `/r: xsi:type is "Less", expected a type that may stand for this element's own`,
		`<r xsi:type="None"/>`:                   `/r: xsi:type is "None", expected a type that the schema defines`,
	}},
	"substitution groups": {record(`<xs:sequence><xs:element ref="shape"/></xs:sequence>`) +
		`<xs:element name="shape" type="xs:decimal" abstract="true"/><xs:element name="circle" substitutionGroup="shape"/>
		<xs:element name="dot" type="xs:int" substitutionGroup="circle"/>`, verdicts{
		`<r><circle>1.5</circle></r>`: "",
		`<r><dot>1.5</dot></r>`:       `/r/dot: found "1.5", expected a whole number`,
		`<r><shape>1</shape></r>`:     "/r/shape: this element is abstract: expected one of its substitution group",
		`<r/>`:                        "/r: the element ends too early, expected circle or dot",
	}},
	"wildcards": {record(`<xs:sequence><xs:any namespace="##local"/><xs:any namespace="##other" processContents="lax" minOccurs="0"/></xs:sequence>`) +
		`<xs:element name="n" type="xs:int"/>`, verdicts{
		`<r><n>1</n><o:x xmlns:o="urn:o"><y/></o:x></r>`:     "",
		`<r><n>1</n><o:x xmlns:o="urn:o"><n>z</n></o:x></r>`: `/r/x/n: found "z", expected a whole number`,
		`<r><m/></r>`:             "/r/m: the schema does not declare this element in no namespace",
		`<r><n>1</n><n>1</n></r>`: "/r/n[2]: found n, expected an element not in no namespace or the end of r",
	}},
	"keys": {`<xs:element name="r"><xs:complexType><xs:choice maxOccurs="unbounded">
			<xs:element name="item"><xs:complexType><xs:attribute name="id" type="xs:decimal"/></xs:complexType></xs:element>
			<xs:element name="use" type="xs:int"/></xs:choice></xs:complexType>
		<xs:key name="items"><xs:selector xpath="item"/><xs:field xpath="@id"/></xs:key>
		<xs:keyref name="uses" refer="items"><xs:selector xpath=".//use"/><xs:field xpath="."/></xs:keyref></xs:element>`, verdicts{
		`<r><use>1</use><item id="1.0"/></r>`:  "",
		`<r><item id="1"/><item id="01"/></r>`: `/r/item[2]: found "01" again, which items allows once; it is first at /r/item[1]`,
		`<r><item/></r>`:                       "/r/item: field 1 of the key items has no value",
		`<r><use>2</use></r>`:                  `/r/use: found "2", expected a value of the key items`,
	}},
	"IDs": {record(`<xs:choice maxOccurs="9"><xs:element name="id" type="xs:ID"/><xs:element name="to" type="xs:IDREFS"/></xs:choice>`), verdicts{
		`<r><to>a b</to><id>a</id><id>b</id></r>`: "",
		`<r><id>a</id><id>a</id></r>`:             `/r/id[2]: found "a", expected an ID that nothing else in the document has`,
		`<r><to>a</to></r>`:                       `/r/to: found "a", expected an ID that the document has`,
	}},
}

func TestProblemsGiveThePathTheValueAndWhatWasExpected(t *testing.T) {
	for name, v := range validations {
		t.Run(name, func(t *testing.T) { v.cases.check(t, mustLoad(t, v.schema)) })
	}
}

func TestProblemsHaveLinesAndAreFew(t *testing.T) {
	s := mustLoad(t, record(`<xs:sequence><xs:element name="a" type="xs:int" maxOccurs="unbounded"/></xs:sequence>`))
	doc, err := (&tree.Parser{KeepLines: true}).Parse([]byte("<r>" + strings.Repeat("\n<a>x</a>", 100) + "</r>"))
	if err != nil {
		t.Fatal(err)
	}
	problems, _ := errors.AsType[Problems](s.Validate(doc))
	if len(problems) != maxProblems || problems[2].String() != `/r/a[3] (line 4): found "x", expected a whole number` {
		t.Errorf("got %d problems: %v", len(problems), problems)
	}
}

func TestBuiltInTypesAcceptExactlyTheirOwnText(t *testing.T) {
	for name, c := range map[string]struct{ good, bad string }{
		"boolean":      {"true|0| false ", "True|yes|"},
		"decimal":      {"1|-0.50|+.5|5.|123456789012345678901234567890.1", "1,5|1e3|.|-||1 000|٣"},
		"long":         {"9223372036854775807|-9223372036854775808|007", "9223372036854775808|1.0"},
		"unsignedByte": {"0|255|-0", "256|-1"},
		"double":       {"1e3|-INF|NaN|.5E-2|1e999", "+INF|inf|0x10|1e|1_0"},
		"date":         {"2024-02-29|2000-02-29Z|-0044-03-15|12024-01-01+14:00", "1900-02-29|2024-1-1|0000-01-01|2024-01-01+14:01|20240101"},
		"dateTime":     {"2024-01-01T24:00:00|2024-01-01T10:00:00.1234567-05:00", "2024-01-01 10:00:00|2024-01-01T24:00:01|2024-01-01T10:00"},
		"time":         {"23:59:59.5Z", "23:60:00|1:00:00|10:00:00."},
		"gMonthDay":    {"--02-29", "--02-30"},
		"duration":     {"P1Y|-P1DT0.5S|PT1M", "P|PT|P1DT|P1S|P1M1Y|P1.5D|1Y"},
		"hexBinary":    {"|0aFF", "0|0g"},
		"base64Binary": {"|QQ==|QU JD\nRA==|" + strings.Repeat("QUJD", 500), "QQ=|QR==|Q!==|" + strings.Repeat("QUJD", 127) + "QQ==QUJD"},
		"anyURI":       {"|http://a/b c|../x#y", "a#b#c|%zz|1a:b"},
		"language":     {"en|en-GB-1996", "en_GB|1a|toolongone"},
		"NCName":       {"a.b|é", "a:b|1a|"},
		"NMTOKENS":     {"1 a:b", "|a,b"},
	} {
		for want, texts := range map[bool]string{true: c.good, false: c.bad} {
			for text := range strings.SplitSeq(texts, "|") {
				if Builtin(name).Accepts(text) != want {
					t.Errorf("xs:%s accepts %q: want %t", name, text, want)
				}
			}
		}
	}
}

func TestFacetsCompareValuesAndNotText(t *testing.T) {
	for _, c := range []struct{ base, facet, limit, good, bad, expected string }{
		{"string", "maxLength", "2", "éé", "abc", "at most 2 characters"},
		{"hexBinary", "length", "1", "ff", "ffff", "exactly 1 byte"},
		{"NMTOKENS", "minLength", "2", "a  b", "a", "at least 2 items"},
		{"decimal", "totalDigits", "3", "012.500", "12.55", "at most 3 digits"},
		{"decimal", "fractionDigits", "2", "1.250", "1.255", "at most 2 digits after the point"},
		{"decimal", "minExclusive", "-1.5", "-1.49", "-1.50", "more than -1.5"},
		{"decimal", "enumeration", "1.0", "+1", "1.1", `"1.0"`},
		{"token", "enumeration", "a b", " a \n b ", "ab", `"a b"`},
		{"double", "maxInclusive", "10", "1e1", "NaN", "at most 10"},
		{"dateTime", "maxExclusive", "2024-01-01T00:00:00Z", "2024-01-01T00:30:00+01:00", "2023-12-31T20:00:00", "less than 2024-01-01T00:00:00Z"},
		{"duration", "maxInclusive", "P1M", "P27D", "P30D", "at most P1M"},
		{"string", "pattern", `\d{3}`, "123", "1234", `text that matches \d{3}`},
	} {
		verdicts{
			"<r>" + c.good + "</r>": "",
			"<r>" + c.bad + "</r>":  fmt.Sprintf("/r: found %q, expected %s", c.bad, c.expected),
		}.check(t, mustLoad(t, fmt.Sprintf(`<xs:element name="r"><xs:simpleType><xs:restriction base="xs:%s"><xs:%s value="%s"/>
			</xs:restriction></xs:simpleType></xs:element>`, c.base, c.facet, c.limit)))
	}
}

func TestPatternsMeanWhatXMLSchemaSays(t *testing.T) {
	for _, c := range [][3]string{
		{`a|b`, "b", "ab"},
		{`^a$`, "^a$", "a"},
		{`[a-z-[aeiou]]+`, "xyz", "xaz"},
		{`[^a-c-[d]]`, "e", "d"},
		{`[+-]\i\c*`, "-a1", "-1a"},
		{`\p{IsGreek}\P{Lu}`, "λa", "λA"},
		{`\w\d.`, "é٣x", "é٣\r"},
		{`.{1500,4000}`, strings.Repeat("x", 4000), strings.Repeat("x", 4001)},
		{`.{1500,4000}`, strings.Repeat("x", 2499), strings.Repeat("x", 1499)},
		{`(a{40}b){50,}`, strings.Repeat(strings.Repeat("a", 40)+"b", 51), strings.Repeat(strings.Repeat("a", 40)+"b", 49)},
	} {
		compiled, err := compilePatterns(c[:1])
		if err != nil || !compiled.MatchString(c[1]) || compiled.MatchString(c[2]) {
			t.Errorf("%s must match %.20q and not %.20q (%v)", c[0], c[1], c[2], err)
		}
	}
	for _, bad := range []string{`(a`, `a)`, `[a`, `[b-a]`, `*`, `a{2,1}`, `\q`, `\p{Nope}`, `(a{999}){999}`, `a{99999999999999999999}`} {
		if _, err := compilePatterns([]string{bad}); err == nil {
			t.Errorf("%s compiled", bad)
		}
	}
}

func TestNumbersAreWrittenPlainly(t *testing.T) {
	for text, want := range map[string]string{
		"0": "0", "+5": "5", "007": "7", "-.50": "-0.50", "5.": "5", "00": "0", "1.E3": "1E3", "12.30": "12.30", "-INF": "-INF",
	} {
		if got := PlainNumber(text); got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}

func claim(t testing.TB) (*Schema, *tree.Doc) {
	var fields, values string
	for i, f := range [][2]string{
		{"long", "1234567"}, {"string", "M000123"}, {"string", "Lovelace, Ada"}, {"string", "P17"},
		{"string", "DEN"}, {"date", "2024-05-17"}, {"decimal", "1234.50"}, {"string", "K02.9"},
	} {
		fields += fmt.Sprintf(`<xs:element name="f%d" type="xs:%s"/>`, i, f[0])
		values += fmt.Sprintf(`<f%d>%s</f%[1]d>`, i, f[1])
	}
	doc, _ := tree.Parse([]byte("<r>" + values + "</r>"))
	return mustLoad(t, record(`<xs:sequence>`+fields+`</xs:sequence>`)), doc
}

func BenchmarkValidateEightFields(b *testing.B) {
	s, doc := claim(b)
	b.ReportAllocs()
	for b.Loop() {
		if err := s.Validate(doc); err != nil {
			b.Fatal(err)
		}
	}
}

func FuzzLoadAndValidate(f *testing.F) {
	for _, v := range validations {
		for document := range v.cases {
			f.Add(schemaText("", v.schema), parse(f, document).String())
		}
	}
	f.Add(schemaText("", `<xs:redefine schemaLocation="a.xsd"><xs:group name="g"><xs:all/></xs:group></xs:redefine>
		<xs:attributeGroup name="a"><xs:anyAttribute/></xs:attributeGroup><xs:simpleType name="l"><xs:list itemType="xs:duration"/></xs:simpleType>
		<xs:element name="r"><xs:simpleType><xs:restriction><xs:simpleType><xs:union memberTypes="l xs:QName xs:float"/></xs:simpleType>
		<xs:pattern value="[\w-[a]]{1,9}|(P.+)*"/><xs:enumeration value="P1D"/></xs:restriction></xs:simpleType></xs:element>`), "<r>P1D</r>")
	f.Fuzz(func(t *testing.T, schema, document string) {
		s, err := loadFiles("a.xsd", schema)
		doc, parseErr := tree.Parse([]byte(document))
		if err != nil || parseErr != nil {
			return
		}
		for _, e := range s.Elements {
			e.Type.Children()
		}
		if first, second := fmt.Sprint(s.Validate(doc)), fmt.Sprint(s.Validate(doc)); first != second {
			t.Errorf("one document gave %s and then %s", first, second)
		}
	})
}
