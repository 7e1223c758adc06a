package e2e

import (
	"strings"
	"testing"
)

// flatSchema makes a schema from the declaration of its root element.
func flatSchema(root string) string {
	return `<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema" xmlns:b="http://schemas.microsoft.com/BizTalk/2003" xmlns:p="urn:p">
		<xs:annotation><xs:appinfo><b:schemaInfo standard="Flat File"/></xs:appinfo></xs:annotation>` + root + `</xs:schema>`
}

// flatRecord declares a record of text fields, with further annotations.
func flatRecord(name, info, more string, fields ...string) string {
	return flatSchema(`<xs:element name="` + name + `"><xs:annotation><xs:appinfo><b:recordInfo ` + info + `/>` + more + `</xs:appinfo></xs:annotation>
		<xs:complexType><xs:sequence><xs:element type="xs:string" name="` + strings.Join(fields, `"/><xs:element type="xs:string" name="`) +
		`"/></xs:sequence></xs:complexType></xs:element>`)
}

const (
	flatCommas = `child_delimiter_type="char" child_delimiter=","`
	flatLines  = `child_delimiter_type="hex" child_delimiter="0xD 0xA" child_order="postfix"`
)

func flatCopy(decode, encode string) string {
	return `name: copy
receive:
  in:
    from: [{files: in}]
    steps: [` + decode + `]
send:
  out:
    filter: BTS.ReceivePortName == "in"
    steps: [` + encode + `]
    to: {file: out/all.txt, mode: append}
`
}

func TestAnInferredSchemaReadsItsSampleAndWritesItBack(t *testing.T) {
	t.Parallel()
	for sample, messages := range map[string]int{
		"Zoë\r\nSample\r\n34\r\nMalmö":                                     1,
		"\uFEFFCode;Full name;Born\n007;\"Lee;\nA\";31.01.1980\n008;Bo;\n": 2,
		"0001 Ada      12.50\n0002 Bob Ray 130.00\n":                       2,
	} {
		s := newSite(t, "")
		s.write("sample.txt", sample)
		findings, _ := s.run(0, "infer", "sample.txt", "-o", "schemas/s.xsd")
		contains(t, findings, "FIELD", "- decode: schemas/s.xsd")
		xml, warnings := s.run(0, "parse", "sample.txt", "--schema", "schemas/s.xsd")
		equal(t, []any{strings.Count(xml, "\n"), warnings}, []any{messages, ""})
		s.write("sample.xml", xml)
		text, _ := s.run(0, "format", "sample.xml", "--schema", "schemas/s.xsd")
		equal(t, text, sample)
	}
}

func TestInferTakesFlagsAndOtherFormats(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.write("a.csv", "1,01/02/2026\n")
	schema, findings := s.run(0, "infer", "a.csv")
	contains(t, schema, "<xs:schema")
	contains(t, findings, "day could be first or second", "--dates")
	s.run(0, "infer", "a.csv", "-o", "a.xsd", "--dates", "mdy", "--names", "Id,Day", "--type", "Id=int", "--root", "Visit", "--record", "Row")
	xml, _ := s.run(0, "parse", "a.csv", "--schema", "a.xsd")
	equal(t, xml, "<Visit><Row><Id>1</Id><Day>2026-01-02</Day></Row></Visit>\n")
	s.run(2, "infer", "a.csv", "-o", "a.csv")

	s.write("a.json", `{"id": 1}`)
	findings, _ = s.run(0, "infer", "a.json", "-o", "j.xsd")
	contains(t, findings, "- decode: json\n  root: j.xsd")
}

func TestParseSaysWhatItCouldNotRead(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.write("good.csv", "id,n\n1,2\n")
	s.run(0, "infer", "good.csv", "-o", "s.xsd")
	s.write("bad.csv", "N,ID\n2,1\n3\nfour,3\n")
	_, complaint := s.run(3, "parse", "bad.csv", "--schema", "s.xsd", "--out", "parsed")
	contains(t, complaint, "bad.csv: line 3, field id", "bad.csv:4: warning", "2 messages read, 1 bad record")
	equal(t, s.read("parsed/1.xml"), "<File><Record><id>1</id><n>2</n></Record></File>")
	s.write("other.csv", "id;n\n1;2\n3;4\n")
	_, complaint = s.run(1, "parse", "other.csv", "--schema", "s.xsd")
	equal(t, complaint, "trestle: other.csv: line 1: the fields are separated by \";\", but the schema's delimiter is \",\"\n")
}

func TestAppendedRecordsStayApartUnderOneHeaderRow(t *testing.T) {
	t.Parallel()
	s := newSite(t, flatCopy("decode: row.xsd", "{encode: row.xsd, header: names, charset: 1252}"))
	s.write("row.xsd", flatRecord("Row", flatCommas, "", "Code", "Name"))
	s.write("in/a.txt", "007,Zoë\n008\n009,Bo")
	s.run(3, "run", "--once")
	s.write("in/b.xml", "\uFEFF<Row><Code>010</Code><Name>Cy</Name></Row>")
	s.write("in/c.txt", "1;a\n2;b\n3;c\n")
	s.run(3, "run", "--once")
	equal(t, s.read("out/all.txt"), "Code,Name\r\n007,Zo\xEB\r\n009,Bo\r\n010,Cy\r\n")
	held := s.suspended()
	equal(t, len(held), 2)
	contains(t, held[0].Error+held[1].Error, "line 2, field Name", `separated by ";"`)
}

func TestAHeaderGivesItsPropertiesToEachMessageAndGetsThemBack(t *testing.T) {
	t.Parallel()
	s := newSite(t, flatCopy("{decode: row.xsd, header: from.xsd, trailer: end.xsd}", "{encode: row.xsd, header: from.xsd}"))
	s.write("row.xsd", flatRecord("Row", flatCommas+` tag_name="&lt;r/>"`, "", "Code", "Name"))
	s.write("from.xsd", flatRecord("From", flatLines, `<b:properties><b:property name="p:Sender" xpath="/*/Name"/></b:properties>`, "Name"))
	s.write("end.xsd", flatRecord("End", flatLines, "", "Count"))
	s.write("in/a.txt", "Acme\n<r/>,1,a\n<r/>,2,b\n2\n")
	s.run(0, "run", "--once")
	equal(t, s.read("out/all.txt"), "Acme\r\n<r/>,1,a\r\n<r/>,2,b\r\n")
	equal(t, len(s.records("messages", "--where", `Sender == "Acme"`)), 2)

	s.write("tags.txt", "<r/>,1,a\n")
	xml, _ := s.run(0, "parse", "tags.txt", "--schema", "row.xsd")
	equal(t, xml, "<Row><Code>1</Code><Name>a</Name></Row>\n")
}

func TestAKeptHeaderIsWrittenBack(t *testing.T) {
	t.Parallel()
	s := newSite(t, flatCopy("{decode: row.xsd, header: from.xsd, keep_header: true}", "{encode: row.xsd, header: from.xsd}"))
	s.write("row.xsd", flatRecord("Row", flatCommas, "", "Code", "Name"))
	s.write("from.xsd", flatRecord("From", flatLines, "", "Name", "Day"))
	s.write("in/a.txt", "Acme\r\nMonday\r\n1,a\r\n")
	s.run(0, "run", "--once")
	equal(t, s.read("out/all.txt"), "Acme\r\nMonday\r\n1,a\r\n")
}

func TestATemplatedPathNamesOnlyLoadedSchemas(t *testing.T) {
	t.Parallel()
	s := newSite(t, flatCopy(`{set: {Kind: '{{ split(last(split(FILE.ReceivedFileName, "/")), ".")[0] }}'}}, {decode: "{{ Kind }}.xsd"}`, "encode: json"))
	s.write("row.xsd", flatRecord("Row", flatCommas, "", "Code", "Name"))
	s.write("in/row.txt", "1,a\n2,b\n")
	s.write("in/other.txt", "3,c\n")
	s.run(3, "run", "--once")
	equal(t, s.read("out/all.txt"), `{"Code":"1","Name":"a"}`+"\n"+`{"Code":"2","Name":"b"}`+"\n")
	contains(t, s.suspended()[0].Error, "there is no schema other.xsd")
}

func TestLenientReadingLeavesANoteInTheTrail(t *testing.T) {
	t.Parallel()
	s := newSite(t, flatCopy("{decode: row.xsd, lenient: true}", "encode: json"))
	s.write("row.xsd", flatRecord("Row", flatCommas, "", "Code", "Name"))
	s.write("in/a.txt", "1,Lee, A\n")
	s.run(0, "run", "--once")
	equal(t, s.read("out/all.txt"), `{"Code":"1","Name":"Lee, A"}`+"\n")
	trail, _ := s.run(0, "show", s.records("messages")[0].ID)
	contains(t, trail, "field Name", "surplus delimiter")
}
