package btm_test

import (
	"strings"
	"testing"
)

const (
	orders     = "id O*(n L*(k v))"
	someOrders = "<id>7</id><O><n>a</n><L><k>x</k><v>1</v></L><L><k>y</k><v>2</v></L></O><O><n>b</n><L><k>x</k><v>4</v></L></O>"
)

func TestTheRulesOfBizTalksCompiler(t *testing.T) {
	for title, c := range map[string]struct {
		source, target string
		draw           func(d *drawing)
		in, want       string
	}{
		"an optional source guards its target, unless a functoid lies between": {"a? b", "x y z", func(d *drawing) {
			d.link("a", "x", "b", "y", d.f(110, "a"), "z")
		}, "", "<y/><z/>"},
		"each link writes the element, and the last writes the attribute": {"a b", "R(x @y)", func(d *drawing) {
			d.link("a", "R/x", "b", "R/x", "a", "R/x", "a", "R/@y", "b", "R/y")
		}, "<a>1</a><b>2</b>", `<R y="2"><x>1</x><x>2</x></R>`},
		"nil is carried between nillable fields": {"a~ b~", "x~ y z~ w~", func(d *drawing) {
			d.link("a", "x", "a", "y", d.f(376, d.f(706, "a")), "z", d.f(376, d.f(706, "b")), "w")
		}, `<a xsi:nil="true"/><b xsi:nil="1"/>`, `<x xsi:nil="true"/><y/><z xsi:nil="true"/>`},
		"nested loops go round one record": {orders, "R(i n v) first", func(d *drawing) {
			d.link("id", "R/i", "O/n", "R/n", "O/L/v", "R/v", "O/n", "first")
		}, someOrders, "<R><i>7</i><n>a</n><v>1</v></R><R><i>7</i><n>a</n><v>2</v></R><R><i>7</i><n>b</n><v>4</v></R><first>a</first>"},
		"an optional record is a condition": {"A?(a) b", "R(x) Q(x y)", func(d *drawing) {
			d.link("A/a", "R/x", "A/a", "Q/x", "b", "Q/y")
		}, "<b>1</b>", "<Q><x/><y>1</y></Q>"},
		"a logical functoid filters, and Iteration counts what it drops": {orders, "R*(i) none", func(d *drawing) {
			d.link(d.f(315, "O/L/k", text("y")), "R", d.f(474, "O/L"), "R/i", d.f(701, "id"), "none")
		}, someOrders, "<R><i>2</i></R>"},
		"value mapping takes only the word true": {"a b", "x y", func(d *drawing) {
			d.link(d.f(110, d.f(375, "a", text("v"))), "x", d.f(375, "b", text("v")), "y")
		}, "<a>true</a><b>True</b>", "<x>V</x>"},
		"flattening keeps its innermost loop to the field": {orders, "R(x y)", func(d *drawing) {
			d.link(d.f(374, d.f(315, "O/L/k", text("x")), "O/L/v"), "R/x", d.f(374, d.f(315, "O/L/k", text("y")), "O/L/v"), "R/y")
		}, someOrders, "<R><x>1</x><y>2</y></R><R><x>4</x></R>"},
		"constants and defaults yield to links": {"a?", "x y R?(z=9) w=8", func(d *drawing) {
			d.link("a", "x", "a", "w").constant("x", "1")
			d.constant("y", "<empty>")
		}, "", "<y/><R><z>9</z></R>"},
		"only required defaults": {"a", "x=1 y?=2 R?(z=3)", func(d *drawing) { d.options = `GenerateDefaultFixedNodes="RequiredDefaults"` }, "", "<x>1</x>"},
		"no defaults":            {"a", "x=1 y", func(d *drawing) { d.link("a", "y").options = `GenerateDefaultFixedNodes="False"` }, "", "<y/>"},
		"Looping groups by input": {"id a? b? c?", "R*(k i)", func(d *drawing) {
			d.link(d.f(424, "c", "b", "a"), "R", name("a"), "R/k", name("b"), "R/k", name("c"), "R/k", "id", "R/i")
		}, "<id>7</id><a/><c/>", "<R><k>c</k><i>7</i></R><R><k>a</k><i>7</i></R>"},
		"Looping stands in for a repeating group": {"A([a])", "R([x])", func(d *drawing) {
			d.link(d.f(424, "A"), "R", "A/a", "R/x")
		}, "<A><a>1</a><a>2</a></A>", "<R><x>1</x></R>"},
		"a gated table skips rows": {"L*(a? b)", "R*(v)", func(d *drawing) {
			table := d.table("Yes", "L", "L/a", "L/a", d.f(311, "L/b", text("2")), text("big"))
			d.link(table, "R", d.f(704, table, text("2")), "R/v")
		}, "<L><a>x</a><b>1</b></L><L><b>3</b></L>", "<R><v>x</v></R><R><v>big</v></R>"},
		"two tables write one record": {"a", "R*(v)", func(d *drawing) {
			one, two := d.table("No", text("1"), text("p"), text("q")), d.table("No", text("1"), "a", "a")
			d.link(one, "R", two, "R", d.f(704, one, text("2")), "R/v", d.f(704, two, text("1")), "R/v")
		}, "<a>1</a>", "<R><v>q</v></R><R><v>1</v></R>"},
		"totals and counts take the whole document unless scoped": {orders, "R*(n all own xs count)", func(d *drawing) {
			d.link("O/n", "R/n", d.f(324, "O/L/v"), "R/all", d.f(324, "O/L/v", text("2")), "R/own", d.f(322, "O/L"), "R/count")
			d.link(d.f(324, d.f(375, d.f(315, "O/L/k", text("x")), "O/L/v")), "R/xs")
		}, someOrders, "<R><n>a</n><all>7</all><own>3</own><xs>5</xs><count>3</count></R><R><n>b</n><all>7</all><own>4</own><xs>5</xs><count>3</count></R>"},
		"indexes go upward and may be links": {orders, "x R(y)", func(d *drawing) {
			d.link(d.f(323, "O/L/v", text("1"), d.f(119, "id", text("5"))), "x", d.f(323, "O/L/v", text("2")), "R/y")
		}, someOrders, "<x>4</x><R><y>2</y></R><R><y/></R>"},
		"Mass Copy leaves out text and defaults": {"A(b)", "R(z=1)", func(d *drawing) { d.link(d.f(802, "A"), "R") }, `<A k="1">t<b>2</b></A>`, `<R k="1"><b>2</b></R>`},
		"elements as records": {orders, "R(n)", func(d *drawing) {
			d.link("O/n", "R/n").options = `TreatElementsAsRecords="Yes"`
		}, someOrders, "<R><n>a</n><n>b</n></R>"},
		"a sequence keeps its order on request": {"[a b]", "[x y]", func(d *drawing) {
			d.link("<Sequence>/a", "<Sequence>/x", "<Sequence>/b", "<Sequence>/y").options = `PreserveSequenceOrder="Yes"`
		}, "<a>1</a><b>2</b><a>3</a><b>4</b>", "<x>1</x><y>2</y><x>3</x><y>4</y>"},
		"namesakes are told apart": {"a b a", "x y x", func(d *drawing) { d.link("a#2", "x#1", "b", "y", "a#1", "x#2") }, "<a>1</a><b/><a>2</a>", "<x>2</x><y/><x>1</x>"},
		"C# shares one class, and runs again for each link": {"a", "x y z", func(d *drawing) {
			next := d.script("CSharp", "// public int Sample(int a)\nSystem.Text.StringBuilder b = new StringBuilder();\nint Next(string s) { return ++count; }", "a")
			d.link(next, "x", next, "y", d.script("CSharp", "private int Next(string other)", "a"), "z")
			d.script("CSharp", "int count = 10;")
		}, "", "<x>11</x><y>12</y><z>13</z>"},
		"the language that comes first wins, and a class comes from its source": {"a", "x", func(d *drawing) {
			d.file("Help.cs", `namespace Acme { public class Help { public string Pad(string s) { return s + "!"; } } }`)
			d.link(d.functoid(`Functoid-FID="260"`, `<ScripterCode><Script Language="VbNet">old</Script><Script Language="CSharp"/>
				<Script Language="ExternalAssembly" Class="Acme.Help" Function="Pad"/></ScripterCode>`, "a"), "x")
		}, "<a>1</a>", "<x>1!</x>"},
		"a condition on an optional record is no loop": {"A?(a)", "R(x)", func(d *drawing) {
			d.link(d.f(705, d.f(701, "A")), "R").constant("R/x", "none")
		}, "", "<R><x>none</x></R>"},
		"XSLT replaces its target": {orders, "x(never=1) R(y)", func(d *drawing) {
			d.link(d.script("Xslt", `<xsl:variable name="v" select="id"/><p><xsl:value-of select="userCSharp:MathAdd($v, 1)"/></p>`), "x")
			d.link(d.script("XsltCallTemplate", `<xsl:template name="t"><xsl:param name="p"/><q a="{$p}{count(key('k', 'x'))}"/></xsl:template>`, "O/n"), "R/y")
			d.script("XsltCallTemplate", `<xsl:key name="k" match="L" use="k"/>`)
		}, someOrders, `<p>8</p><R><q a="a2"/></R><R><q a="b2"/></R>`},
	} {
		t.Run(title, func(t *testing.T) {
			d := draw(c.source, c.target)
			c.draw(d)
			d.expect(t, c.in, c.want)
		})
	}
}

func TestInlineXSLTFindsTheSourcesPrefix(t *testing.T) {
	d := draw("", "x")
	d.file("S.xsd", schemaOf("S(a)", "urn:s"))
	d.link(d.script("Xslt", `<x><xsl:value-of select="s3:a"/></x>`), "x")
	contains(t, run(d.load(t), parse(t, `<S xmlns="urn:s"><a>1</a></S>`)), "<T><x>1</x></T>")
}

func TestALinkIntoADerivedTypeNamesThatType(t *testing.T) {
	d := draw("a", "")
	d.file("T.xsd", `<s:schema xmlns:s="http://www.w3.org/2001/XMLSchema"><s:element name="T" type="B"/>
		<s:complexType name="B"><s:sequence><s:element name="self" type="B" minOccurs="0"/></s:sequence><s:attribute name="d" default="1"/></s:complexType>
		<s:complexType name="D"><s:complexContent><s:extension base="B"><s:sequence><s:element name="x" type="s:string"/></s:sequence></s:extension></s:complexContent></s:complexType></s:schema>`)
	d.link("a", "<Equivalent>/<D>/<Sequence>/x")
	contains(t, run(d.load(t), parse(t, "<S><a>2</a></S>")), `<T xsi:type="D" d="1"><x>2</x></T>`)
}

func TestALinkFindsItsNodeUnderAnOldRootAndByItsNamespace(t *testing.T) {
	d := draw("", "x")
	d.file("S.xsd", `<schema xmlns="http://www.w3.org/2001/XMLSchema" targetNamespace="urn:s"><element name="S"><complexType><sequence>
		<element name="a" type="string"/><element name="a" type="string" form="qualified"/></sequence></complexType></element></schema>`)
	d.link("Body/S/a' and namespace-uri()='urn:s", "x")
	d.links[0] = strings.Replace(d.links[0], "S&#39;", "Envelope&#39;", 1)
	d.sourceRoot = `RootNode_Name="S"`
	contains(t, run(d.load(t), parse(t, `<s:S xmlns:s="urn:s"><a>1</a><s:a>2</s:a></s:S>`)), "<x>2</x>")
}

func TestOutputOptionsAreKept(t *testing.T) {
	d := draw("a", "x").link("a", "x")
	d.options = `OmitXmlDeclaration="No" CopyPIs="Yes" cdata-section-elements="x"`
	contains(t, run(d.load(t), parse(t, "<?p q?><S><a>1</a></S>")), "<?xml ", "<?p q?>", "<x><![CDATA[1]]></x>")
}
