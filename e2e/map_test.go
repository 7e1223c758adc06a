package e2e

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func stylesheet(declarations string) string {
	return `<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:cs="urn:cs" exclude-result-prefixes="cs">` +
		`<xsl:output omit-xml-declaration="yes"/>` + declarations + `</xsl:stylesheet>`
}

const mappingApplication = `
name: mapping
receive:
  orders:
    from:
      - files: in
    steps:
      - map: maps/*
send:
  out:
    filter: BTS.ReceivePortName == "orders"
    to:
      file: out/{{ BTS.MessageID }}.xml
`

func TestTheMapCommandMapsEachInputAndReportsTheBadOnes(t *testing.T) {
	s := newSite(t, "")
	s.write("m.yaml", "from: Order\nto: Row\nfields:\n  total: Price * 2\n  by: $Partner\n  on: today()\n")
	s.write("good.xml", "<Order><Price>1.10</Price></Order>")
	s.write("bad.xml", "<Order><Price>free</Price></Order>")
	s.write("other.xml", "<Invoice/>")
	out, errs := s.run(1, "map", "m.yaml", "bad.xml", "good.xml", "other.xml", "--property", "Partner=a;b", "--now", "2030-01-31T12:00:00")
	if want := "<Row><total>2.20</total><by>a;b</by><on>2030-01-31</on></Row>\n"; out != want {
		t.Errorf("printed %q", out)
	}
	contains(t, errs, `bad.xml: m.yaml:4: total: "free" is not a number`)
	contains(t, errs, "other.xml: m.yaml takes Order, but the message is Invoice")

	out, _ = s.run(0, "map", "m.yaml", "--emit-xslt")
	contains(t, out, "<xsl:stylesheet")
	s.run(2, "map", "m.yaml")
}

func TestAStylesheetReadsNothingOutsideItsProject(t *testing.T) {
	s := newSite(t, "")
	s.write("private.xml", "<private/>")
	s.write("project/maps/m.xsl", stylesheet(`<xsl:template match="/"><xsl:copy-of select="document(.)"/></xsl:template>`))
	s.write("project/codes.xml", "<codes/>")
	s.write("inside.xml", "<file>../codes.xml</file>")
	s.write("outside.xml", "<file>../../private.xml</file>")
	out, errs := s.run(1, "map", "project/maps/m.xsl", "inside.xml", "outside.xml", "--project", "project")
	if out != "<codes/>\n" {
		t.Errorf("printed %q", out)
	}
	contains(t, errs, "outside.xml: maps/m.xsl:1: ")
}

func TestARunawayMapSuspendsOnlyItsMessage(t *testing.T) {
	s := newSite(t, mappingApplication)
	s.write("maps/order.yaml", "from: Order\nto: Row\nfields: {id: '@id'}")
	s.write("maps/loop.xsl", stylesheet(`<xsl:template match="/Loop" name="again"><xsl:call-template name="again"/></xsl:template>`))
	s.write("in/1.xml", "<Loop/>")
	s.write("in/2.xml", "<Order id='2'/>")
	s.run(3, "run", "--once")
	if got := slices.Collect(maps.Values(s.files("out"))); len(got) != 1 || got[0] != "<Row><id>2</id></Row>" {
		t.Errorf("delivered %v", got)
	}
	if held := s.suspended(); len(held) != 1 || !strings.Contains(held[0].Error, "maps/loop.xsl:1: templates and their instructions are nested") {
		t.Errorf("suspended %+v", held)
	}
}

func TestCheckFindsWhatAMapCannotDo(t *testing.T) {
	s := newSite(t, mappingApplication)
	s.write("order.xsd", `<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="Order"><complexType><sequence>`+
		`<element name="Price" type="decimal"/></sequence></complexType></element></schema>`)
	s.write("maps/order.yaml", "from: Order\nto: Row\nfields:\n  price: Prize\n")
	s.write("maps/script.xsl", stylesheet("<xsl:template match='/A'>\n<r a='{cs:One()}'/>\n<r a='{cs:Two()}'/></xsl:template>"))
	_, errs := s.run(1, "check")
	contains(t, errs, `maps/order.yaml:4: price: in the source schema, Order has no element Prize; did you mean "Price"?`)
	contains(t, errs, "maps/script.xsl:2: there is no function cs:One()")
	contains(t, errs, "maps/script.xsl:3: there is no function cs:Two()")
}
