package xsd

import (
	"fmt"
	"strings"
	"testing"

	"trestle/internal/charset"
)

func TestSchemasLoadAsVisualStudioSavesThem(t *testing.T) {
	main, _ := charset.Encode([]byte("\uFEFF"+`<?xml version="1.0" encoding="utf-16"?>`+schemaText(`xmlns:c="urn:c" xmlns:t="urn:t"`, `
		<xs:import namespace="urn:c" schemaLocation="..\COMMON\codes.XSD"/>
		<xs:import namespace="urn:t" schemaLocation="Acme.Types.Money"/>
		<xs:import namespace="urn:system" schemaLocation="BTS.bts_system_properties"/>`+
		record(`<xs:attribute name="code" type="c:Code"/><xs:attribute name="sum" type="t:Sum"/>`))), "utf-16le")
	s, err := loadFiles("Orders/Order.xsd", string(main),
		"Common/Codes.xsd", `<?xml version="1.0" encoding="utf-16"?>`+
			schemaText(`targetNamespace="urn:c"`, `<xs:simpleType name="Code"><xs:restriction base="xs:int"/></xs:simpleType>`),
		"Types/Types.btproj", `<Project><Schema Include="cash.xsd"><TypeName>Money</TypeName><Namespace>Acme.Types</Namespace></Schema></Project>`,
		"Types/cash.xsd", schemaText(`targetNamespace="urn:t"`, `<xs:simpleType name="Sum"><xs:restriction base="xs:decimal"/></xs:simpleType>`))
	if err != nil {
		t.Fatal(err)
	}
	verdicts{`<r code="1" sum="1.5"/>`: "", `<r code="1.5"/>`: `/r/@code: found "1.5", expected a whole number`}.check(t, s)
}

func TestAnImportFromAWebServiceIsFoundBesideTheFile(t *testing.T) {
	s, err := loadFiles("Service.xsd", schemaText(`xmlns:d="urn:data"`,
		`<xs:import namespace="urn:data" schemaLocation="http://example.invalid/Service.svc?xsd=xsd2"/><xs:element name="r" type="d:Count"/>`),
		"Service1.xsd", schemaText(`targetNamespace="urn:other"`, `<xs:simpleType name="Count"><xs:restriction base="xs:string"/></xs:simpleType>`),
		"Service2.xsd", schemaText(`targetNamespace="urn:data"`, `<xs:simpleType name="Count"><xs:restriction base="xs:int"/></xs:simpleType>`))
	if err != nil {
		t.Fatal(err)
	}
	verdicts{`<r>1</r>`: "", `<r>x</r>`: `/r: found "x", expected a whole number`}.check(t, s)
}

func TestRedefineExtendsAnIncludedSchemaThatTakesTheIncludersNamespace(t *testing.T) {
	s, err := loadFiles("a.xsd", schemaText(`targetNamespace="urn:a" xmlns="urn:a"`, `<xs:redefine schemaLocation="b.xsd">
			<xs:complexType name="T"><xs:complexContent><xs:extension base="T"><xs:sequence><xs:element name="new"/></xs:sequence>
			</xs:extension></xs:complexContent></xs:complexType></xs:redefine>`),
		"b.xsd", schemaText("", `<xs:include schemaLocation="b.xsd"/><xs:element name="x" type="T"/>
			<xs:complexType name="T"><xs:sequence><xs:element name="old"/></xs:sequence></xs:complexType>`))
	if err != nil {
		t.Fatal(err)
	}
	verdicts{
		`<a:x xmlns:a="urn:a"><old/><new/></a:x>`: "",
		`<a:x xmlns:a="urn:a"><old/></a:x>`:       "/x: the element ends too early, expected new",
	}.check(t, s)
}

func TestAnnotationsOfAReferenceComeBeforeThoseOfItsTarget(t *testing.T) {
	note := func(from string) string {
		return `<xs:annotation><xs:appinfo><note xmlns="urn:n" from="` + from + `"/></xs:appinfo></xs:annotation>`
	}
	s := mustLoad(t, record(`<xs:sequence><xs:element ref="a">`+note("reference")+`</xs:element></xs:sequence>`)+
		`<xs:element name="a">`+note("target")+`</xs:element>`)
	info := s.Elements[0].Type.Content.Group.Particles[0].Info
	if len(info) != 2 || info.Find("urn:n", "note").Get("from") != "reference" || info.Find("urn:other", "note").Get("from") != "" {
		t.Errorf("got %v", info)
	}
}

func TestABrokenSchemaIsRefusedWithItsLine(t *testing.T) {
	var doubling, chain strings.Builder
	for i := range 600 {
		fmt.Fprintf(&chain, `<xs:simpleType name="t%d"><xs:restriction base="t%d"/></xs:simpleType>`, i, i+1)
	}
	for i := range 40 {
		fmt.Fprintf(&doubling, `<xs:group name="g%d"><xs:choice><xs:group ref="g%d"/><xs:group ref="g%[2]d"/></xs:choice></xs:group>`, i, i+1)
	}
	doubling.WriteString(`<xs:group name="g40"><xs:choice/></xs:group>` + record(`<xs:group ref="g0"/>`))
	for body, want := range map[string]string{
		`<xs:include schemaLocation="http://example.invalid/gone.xsd"/><xs:element name="r" type="T"/>`: "no type T is defined in no namespace; " +
			"these files were not found: http://example.invalid/gone.xsd",
		`<xs:element name="r" type="p:T"/>`:                                                                        "the prefix of p:T is not declared",
		`<xs:element name="r"/><xs:element name="r"/>`:                                                             "the element r is defined twice",
		`<xs:element name="r" substitutionGroup="r"/>`:                                                             "the element r is in its own substitution group",
		`<xs:element name="r" type="xs:int" fixed="x"/>`:                                                           `the fixed value "x" does not fit its type: expected a whole number`,
		`<xs:simpleType name="T"><xs:restriction base="T"/></xs:simpleType>`:                                       "this type is derived from itself",
		record(`<xs:sequence maxOccurs="many"/>`):                                                                  `maxOccurs is "many": expected a whole number`,
		record(`<xs:group ref="g"/>`) + `<xs:group name="g"><xs:choice><xs:group ref="g"/></xs:choice></xs:group>`: "this group contains itself",
		chain.String():    "definitions depend on each other more deeply than the limit of 500",
		doubling.String(): "the content models have more than the limit of 1000000 particles",
	} {
		if _, err := loadFiles("a.xsd", schemaText("", "\n"+body)); fmt.Sprint(err) != "a.xsd:2: "+want {
			t.Errorf("%.80s\n got: %v\nwant: %s", body, err, want)
		}
	}
}
