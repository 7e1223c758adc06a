package schema

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/fstest"

	"trestle/internal/message"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xsd"
)

func notes(text string) string { return `<annotation><appinfo>` + text + `</appinfo></annotation>` }

func schemaText(space, info, body string) string {
	return `<schema xmlns="` + xsd.Namespace + `" xmlns:b="` + BizTalk + `" xmlns:p="urn:props" xmlns:bts="` + BizTalk +
		`/system-properties" targetNamespace="` + space + `">` + notes(info) + body + `</schema>`
}

// pathTo spells a path as BizTalk's editor does.
func pathTo(space, root string, steps ...string) string {
	path := fmt.Sprintf("/*[local-name()='%s' and namespace-uri()='%s']", root, space)
	for _, step := range steps {
		local, attribute := strings.CutPrefix(step, "@")
		path += fmt.Sprintf("/%s*[local-name()='%s' and namespace-uri()='']", map[bool]string{true: "@"}[attribute], local)
	}
	return path
}

func promoted(name, path string) string {
	return `<b:property name="` + name + `" xpath="` + path + `"/>`
}

const anything = `<complexType><sequence><any processContents="lax" minOccurs="0" maxOccurs="unbounded"/></sequence></complexType>`

var application = map[string]string{
	"app.btproj": `<Project><Schema Include="props.xsd"><TypeName>Props</TypeName><Namespace>Acme</Namespace></Schema></Project>`,
	"props.xsd": schemaText("urn:props", `<b:schemaInfo schema_type="property"/>`, `<element name="Id" type="int"/>
		<element name="Batch" type="string"/><element name="Count" type="int"/><element name="At" type="dateTime"/>
		<element name="Pin" type="string">`+notes(`<b:fieldInfo isSensitive="true"/>`)+`</element>`),
	"order.xsd": schemaText("urn:o", `<b:imports><b:namespace prefix="p" uri="urn:props" location=".\PROPS.xsd"/></b:imports>`,
		`<element name="Order">`+notes(`<b:properties>`+
			promoted("p:Id", pathTo("urn:o", "Order", "@id"))+promoted("p:At", pathTo("urn:o", "Order", "At"))+
			promoted("p:Pin", pathTo("urn:o", "Order", "Pin"))+promoted("p:Batch", pathTo("urn:o", "Order", "Batch"))+
			`<b:property distinguished="true" xpath="`+pathTo("urn:o", "Order", "Paid")+`"/></b:properties>`)+
			`<complexType><all><element name="At"/><element name="Pin"/><element name="Batch"/><element name="Paid" type="boolean"/></all>
			<attribute name="id"/></complexType></element>`),
	"batch.xsd": schemaText("urn:e", `<b:schemaInfo is_envelope="yes"/>`, `<element name="Batch">`+
		notes(`<b:recordInfo body_xpath="`+pathTo("urn:e", "Batch", "Items")+`"/><b:properties>`+
			promoted("p:Batch", pathTo("urn:e", "Batch", "Head", "Name"))+promoted("p:Count", pathTo("urn:e", "Batch", "Count"))+`</b:properties>`)+
		`<complexType><sequence><element name="Head"><complexType><sequence><element name="Name" type="string" minOccurs="0"/></sequence>
			<attribute name="version" fixed="2"/></complexType></element>
		<element name="Items" minOccurs="0">`+anything+`</element><element name="Count" type="int"/></sequence></complexType></element>`),
	"outer.xsd": schemaText("urn:e", `<b:schemaInfo is_envelope="yes"/>`, `<element name="Outer">`+
		notes(`<b:recordInfo body_xpath="`+pathTo("urn:e", "Outer")+`"/><b:properties>`+
			promoted("bts:SourceParty", pathTo("urn:e", "Outer", "@from"))+`</b:properties>`)+
		`<complexType><sequence><any processContents="lax"/></sequence><attribute name="from" default="anyone"/></complexType></element>`),
}

func load(files map[string]string) (*Catalog, error) {
	fsys := fstest.MapFS{}
	for path, text := range files {
		fsys[path] = &fstest.MapFile{Data: []byte(text)}
	}
	paths, _ := fsys.Glob("*.xsd")
	return Load(fsys, paths)
}

func mustLoad(t testing.TB, files map[string]string) *Catalog {
	t.Helper()
	c, err := load(files)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func newMessage(text string) *message.Message {
	return message.New(&message.Source{Body: message.BytesBody([]byte(text))})
}

// split describes each message of a document on a line: its type, its properties and its error.
func split(c *Catalog, text string, named ...*File) (lines string, messages []*message.Message) {
	whole := newMessage(text)
	for records := c.Split(whole, named...); ; {
		m := &message.Message{Source: whole.Source}
		if err := records.Next(m); errors.Is(err, io.EOF) {
			return lines, messages
		} else if err != nil {
			return lines + err.Error(), messages
		}
		lines += m.Type
		for _, p := range m.Own.Current() {
			lines += fmt.Sprintf(" %s=%s", p.Name, p.Value.Text)
		}
		if m.Err != nil {
			lines += " " + m.Err.Error()
		}
		lines, messages = lines+"\n", append(messages, m)
	}
}

const spaces = ` xmlns:e="urn:e" xmlns:o="urn:o"`

func TestEnvelopesGiveTheirBodiesWithThePromotionsOfAll(t *testing.T) {
	c := mustLoad(t, application)
	for text, want := range map[string]string{
		`<e:Outer` + spaces + ` from="acme">
			<e:Batch><Head><Name>A</Name></Head><Items><o:Order id="1"/><o:Order id="2"><Batch>own</Batch></o:Order></Items><Count>2</Count></e:Batch>
			<Unknown/>
			<e:Batch><Head><Items><o:Order id="0"/></Items></Head><Items/><Items><o:Order id="3"/></Items></e:Batch>
		</e:Outer>`: "urn:o#Order BTS.SourceParty=acme Acme.Batch=A Acme.Count=2 Acme.Id=1\n" +
			"urn:o#Order BTS.SourceParty=acme Acme.Count=2 Acme.Id=2 Acme.Batch=own\n" +
			"Unknown BTS.SourceParty=acme\n" +
			"urn:o#Order BTS.SourceParty=acme Acme.Id=3\n",
		`<e:Outer` + spaces + `><o:Order id="x"/><o:Order id=""/></e:Outer>`: "urn:o#Order BTS.SourceParty=anyone " +
			`cannot promote Acme.Id from /Order/id: found "x", expected a whole number` + "\nurn:o#Order BTS.SourceParty=anyone\n",
		`<e:Outer` + spaces + `/>`: "",
		`<e:Batch` + spaces + ">\n<Items><A>\x01</A><B/></Items><Count>2</Count></e:Batch>": "A Acme.Count=2 " +
			"line 2, column 11: in A: character U+0001 is not allowed in XML\nB Acme.Count=2\n",
		`<e:Batch` + spaces + `><e:Items><o:Order/></e:Items></e:Batch>`: "the envelope Batch at line 1 lacks the element Items, " +
			"which its schema says holds the messages",
		strings.Repeat(`<e:Outer`+spaces+`>`, 17) + strings.Repeat(`</e:Outer>`, 17): "line 1: envelopes nest deeper than the limit of 16",
	} {
		if got, _ := split(c, text); got != want {
			t.Errorf("%.90s\n got: %s\nwant: %s", text, got, want)
		}
	}
}

func TestABodyKnowsItsPlaceAndKeepsItsPrefixes(t *testing.T) {
	text := `<e:Outer` + spaces + ">\n<o:Order id=\"1\"/>\n<o:Order\nid=\"2\"><At/></o:Order></e:Outer>"
	_, messages := split(mustLoad(t, application), text)
	m := messages[1]
	body, _ := m.Body.Bytes()
	if raw := text[m.Record.Offset:][:m.Record.Length]; raw != "<o:Order\nid=\"2\"><At/></o:Order>" || m.Record.Line != 3 {
		t.Errorf("got %q at line %d", raw, m.Record.Line)
	}
	if want := `<o:Order` + spaces + ` id="2"><At/></o:Order>`; string(body) != want {
		t.Errorf("got %s, want %s", body, want)
	}
}

func TestAFlawedBodyIsKeptAsItArrived(t *testing.T) {
	_, messages := split(mustLoad(t, application), "\uFEFF<e:Outer"+spaces+"><A>x & y</A><B/><C>\x01</C></e:Outer>")
	for i, want := range map[int]string{0: "<A>x & y</A>", 2: "<C>\x01</C>"} {
		if body, _ := messages[i].Body.Bytes(); string(body) != want || messages[i].Err == nil {
			t.Errorf("got %q, %v; want %q", body, messages[i].Err, want)
		}
	}
}

func TestPromotedValuesTakeTheirTypes(t *testing.T) {
	_, messages := split(mustLoad(t, application),
		`<o:Order`+spaces+` id=" +007"><At>2024-06-01T00:30:00.50+02:00</At><Pin>1234</Pin><Paid>1</Paid></o:Order>`)
	for name, want := range map[string]message.Value{
		"Acme.Id": {Kind: message.Number, Text: "7"}, "Acme.At": {Kind: message.Time, Text: "2024-05-31T22:30:00.5Z"},
		"Acme.Pin": {Kind: message.Secret, Text: "1234"}, "Order.Paid": {Kind: message.Bool, Text: "true"},
	} {
		if got, _ := messages[0].Get(name); got != want {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}
}

func TestATypeDefinedTwiceIsAProblemOnlyWithoutAPath(t *testing.T) {
	twin := schemaText("urn:t", "", `<element name="T"/>`)
	c := mustLoad(t, map[string]string{"a.xsd": twin, "b.xsd": twin})
	if got, _ := split(c, `<T xmlns="urn:t"/>`); got != "both a.xsd and b.xsd define urn:t#T: name the schema by its path" {
		t.Errorf("got %s", got)
	}
	b, err := c.File(`.\B.XSD`)
	if err != nil {
		t.Fatal(err)
	}
	_, messages := split(c, `<T xmlns="urn:t"/>`, b)
	doc, _ := messages[0].Body.Tree()
	if chosen, err := c.Of(messages[0], doc); err != nil || chosen.File != b {
		t.Errorf("a later step gets %v, %v", chosen, err)
	}
	if got, _ := split(c, `<T/>`, b); got != "the root element is T, expected urn:t#T" {
		t.Errorf("got %s", got)
	}
}

func TestABrokenFileLeavesTheRestAndAnIncludedPartIsNotBroken(t *testing.T) {
	c, err := load(map[string]string{
		"main.xsd": schemaText("urn:m", `<b:schemaInfo root_reference="B"/>`,
			`<include schemaLocation="part.xsd"/><element name="A"/><element name="B"/><complexType name="T"/>`),
		"part.xsd":   schemaText("urn:m", "", `<element name="P" xmlns:m="urn:m" type="m:T"/>`),
		"broken.xsd": "<html/>",
	})
	if fmt.Sprint(err) != "broken.xsd:1: this is not an XML Schema: its root is html" {
		t.Errorf("got %v", err)
	}
	if part, err := c.Type(KeyOf("urn:m#P")); err != nil || part.File.Root.MessageType != "urn:m#B" {
		t.Errorf("got %v, %v", part, err)
	}
}

func TestAnEnvelopeIsAssembledFromPropertiesAndSplitsBack(t *testing.T) {
	c := mustLoad(t, application)
	order, _ := c.Type(KeyOf("urn:o#Order"))
	batch, _ := c.Type(KeyOf("urn:e#Batch"))
	m := newMessage(`<o:Order xmlns:o="urn:o" id=""><!--c--><At/><Batch>kept</Batch></o:Order>`)
	m.Set("Acme.Id", message.Value{Kind: message.Number, Text: "7"})
	m.Set("Acme.At", message.Value{Kind: message.Time, Text: "2024-06-01T00:30:00+02:00"})
	m.Set("Acme.Batch", message.TextValue("A&B"))
	doc, _ := m.Body.Tree()
	doc, err := order.Demote(m, doc)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := batch.Wrap(m, doc, false); !strings.Contains(fmt.Sprint(err), "/Batch/Count, which a promoted property or a default must fill") {
		t.Errorf("without a count, got %v", err)
	}
	m.Set("Acme.Count", message.TextValue("1"))
	if doc, err = batch.Wrap(m, doc, false); err != nil {
		t.Fatal(err)
	}
	want := `<Batch xmlns="urn:e"><Head xmlns="" version="2"><Name>A&amp;B</Name></Head><Items xmlns="">` +
		`<o:Order xmlns:o="urn:o" id="7"><!--c--><At>2024-05-31T22:30:00.0000000Z</At><Batch>kept</Batch></o:Order>` +
		`</Items><Count xmlns="">1</Count></Batch>`
	if err := batch.File.Validate(doc); err != nil || doc.String() != want {
		t.Errorf("got %s, %v", doc, err)
	}
	if got, _ := split(c, want); got != "urn:o#Order Acme.Count=1 Acme.Id=7 Acme.At=2024-05-31T22:30:00Z Acme.Batch=kept\n" {
		t.Errorf("it splits into %s", got)
	}
}

func BenchmarkSplitSmallRecords(b *testing.B) {
	c := mustLoad(b, application)
	whole := newMessage(`<e:Outer` + spaces + ` from="a">` +
		strings.Repeat("<Employee><Name>Ada Lovelace</Name><ID>12345</ID><Salary>123456.50</Salary></Employee>\n", 100_000) + `</e:Outer>`)
	records := c.Split(whole)
	b.ReportAllocs()
	for b.Loop() {
		if m := (message.Message{Source: whole.Source}); records.Next(&m) != nil {
			records = c.Split(whole)
		}
	}
}

func BenchmarkLoadTwoHundredSchemas(b *testing.B) {
	files := map[string]string{}
	for i := range 200 {
		fields := ""
		for j := range 50 {
			fields += fmt.Sprintf(`<element name="Field%d" type="string" minOccurs="0">%s</element>`, j, notes(`<b:fieldInfo justification="left"/>`))
		}
		files[fmt.Sprint(i, ".xsd")] = schemaText(fmt.Sprint("urn:", i), "", `<element name="R"><complexType><sequence>`+fields+`</sequence></complexType></element>`)
	}
	for b.Loop() {
		if found, _ := mustLoad(b, files).Type(tree.KeyOf("urn:199", "R")); found == nil {
			b.Fatal("the last schema is missing")
		}
	}
}
