package e2e

import "testing"

const multiPartMap = `<mapsource Version="2"><SrcTree>
<schema xmlns="http://www.w3.org/2001/XMLSchema" targetNamespace="http://schemas.microsoft.com/BizTalk/2003/aggschema">
<import schemaLocation="..\Schemas\all.xsd"/><element name="Root"><complexType><sequence>
<element name="InputMessagePart_0"><complexType><sequence><x:element xmlns:x="http://www.w3.org/2001/XMLSchema" xmlns="" ref="A"/></sequence></complexType></element>
<element name="InputMessagePart_1"><complexType><sequence><x:element xmlns:x="http://www.w3.org/2001/XMLSchema" xmlns="" ref="B"/></sequence></complexType></element>
</sequence></complexType></element></schema></SrcTree>
<TrgTree RootNode_Name="B"><Reference Location="..\Schemas\all.xsd"/></TrgTree><Pages><Page><Links>
<Link LinkID="1" LinkFrom="/*[local-name()='Root']/*[local-name()='InputMessagePart_0']/*[local-name()='A']" LinkTo="1"/>
<Link LinkID="2" LinkFrom="/*[local-name()='Root']/*[local-name()='InputMessagePart_1']/*[local-name()='B']" LinkTo="1"/>
<Link LinkID="3" LinkFrom="1" LinkTo="/*[local-name()='B']"/></Links><Functoids><Functoid FunctoidID="1" Functoid-FID="118">
<Input-Parameters><Parameter Type="link" Value="1"/><Parameter Type="link" Value="2"/></Input-Parameters></Functoid></Functoids></Page></Pages></mapsource>`

func TestTheMapCommandGivesABizTalkMapOneFileForEachPart(t *testing.T) {
	s := newSite(t, "")
	s.write("Schemas/all.xsd", `<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="A" type="string"/><element name="B" type="string"/></schema>`)
	s.write("Maps/sum.btm", multiPartMap)
	s.write("a.xml", "<A>0.1</A>")
	s.write("b.xml", "<B>0.2</B>")
	out, _ := s.run(0, "map", "Maps/sum.btm", "a.xml", "b.xml")
	equal(t, out, "<B>0.3</B>\n")
	_, errs := s.run(1, "map", "Maps/sum.btm", "a.xml")
	contains(t, errs, "takes 2 messages, not 1")

	s.edit("Maps/sum.btm", `FID="118"`, `FID="118" Functoid-CLSID="x"`)
	out, errs = s.run(1, "map", "Maps/sum.btm", "--emit-xslt")
	contains(t, out, "<xsl:stylesheet")
	contains(t, errs, "functoid 1 (FID 118): it is a third-party functoid")
}
