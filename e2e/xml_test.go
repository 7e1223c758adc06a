package e2e

import "testing"

const stockSchema = `<schema xmlns="http://www.w3.org/2001/XMLSchema" xmlns:b="http://schemas.microsoft.com/BizTalk/2003" xmlns:p="urn:p">
<annotation><appinfo><b:schemaInfo is_envelope="yes"/></appinfo></annotation>
<element name="Item"><complexType><sequence><element name="Count" type="int"/></sequence></complexType></element>
<element name="Stock"><annotation><appinfo><b:recordInfo body_xpath="/Stock/Items"/>
  <b:properties><b:property name="p:Depot" xpath="/Stock/Depot"/></b:properties></appinfo></annotation>
  <complexType><sequence><element name="Items"/><element name="Depot" type="string"/></sequence></complexType></element>
</schema>`

func TestValidateGivesPlacesAndCauses(t *testing.T) {
	s := newSite(t, "")
	s.write("stock.xsd", stockSchema)
	s.write("good.xml", "<Item><Count>1</Count></Item>")
	s.write("bad.xml", "<Item>\n<Count>two</Count></Item>")
	s.run(0, "validate", "good.xml", "--schema", "stock.xsd")
	_, complaint := s.run(1, "validate", "good.xml", "bad.xml", "--schema", "stock.xsd")
	equal(t, complaint, "bad.xml:2: /Item/Count: found \"two\", expected a whole number\ntrestle: 1 file of 2 did not pass\n")

	s.write("item.json", `{"properties": {"count": {"type": "integer"}}}`)
	s.write("items.jsonl", "{\"count\": 1}\r\n\r\n{\"count\": \"two\"}\r\n")
	problems, _ := s.run(1, "validate", "items.jsonl", "--schema", "item.json", "--json")
	equal(t, problems, `{"file":"items.jsonl","line":3,"path":"/count","cause":"got string, want integer"}`+"\n")
}

func TestABadBodyOfAnEnvelopeIsSuspendedAndItsNeighboursGoOn(t *testing.T) {
	s := newSite(t, `
name: stock
receive:
  stock:
    from: [{files: in}]
    steps: [decode: xml, validate, promote: {Count: /Item/Count}]
send:
  low:
    filter: Count < 10
    steps: [encode: json]
    to: {file: "out/{{ Depot }}.jsonl", mode: append}
`)
	s.write("stock.xsd", stockSchema)
	s.write("in/a.xml", "<Stock><Items>\n<Item><Count>1</Count></Item>\n<Item><Count>\x01</Count></Item>\n"+
		"<Item><Count>9</Count></Item></Items><Depot>north</Depot></Stock>")
	s.run(3, "run", "--once")
	equal(t, s.files("out"), map[string]string{"north.jsonl": "{\"Count\":1}\n{\"Count\":9}\n"})
	suspended := s.suspended()
	equal(t, len(suspended), 1)
	contains(t, suspended[0].Error, "a.xml", "line 3", "Count", "U+0001")

	s.run(0, "resume", "--all")
	s.run(3, "run", "--once")
	equal(t, len(s.read("out/north.jsonl")), 24)
}
