package btm_test

import (
	"fmt"
	"strings"
	"testing"

	"trestle/internal/adapter/adaptertest"
	"trestle/internal/fault"
	"trestle/internal/mapping"
	"trestle/internal/mapping/btm"
	"trestle/internal/message"
	"trestle/internal/step"
	"trestle/internal/step/transform"
	"trestle/internal/testserver"
	"trestle/internal/xml/tree"
)

func loadError(d *drawing) string {
	_, err := mapping.Load(d.save(), "M.btm", mapping.Options{})
	return fmt.Sprint(err)
}

func TestLoadingListsAllThatCannotRun(t *testing.T) {
	d := draw("a", "x")
	for _, f := range []box{
		d.script("VbNet", "Function F()"), d.script("JScript", "function f() {}"), d.functoid(`Functoid-FID="107" Functoid-CLSID="abc"`, ""),
		d.f(5002), d.f(121, "a"), d.f(107, box(6)), d.script("Xslt", "<open>"), d.f(524, "a", text("password=hush"), text("t"), text("c")),
		d.functoid(`Functoid-FID="260"`, `<ScripterCode><Script Language="ExternalAssembly" Class="Acme.Help" Function="Pad"/></ScripterCode>`),
	} {
		d.link(f, "x")
	}
	d.script("VbNet", "unlinked")
	got := loadError(d.link("gone", "x"))
	contains(t, got, "M.btm: functoid 1 (Scripting): it is written in Visual Basic", "functoid 2 (Scripting): it is written in JScript",
		"functoid 3 (FID 107): it is a third-party", "functoid 4 (FID 5002): cross-referencing", "functoid 5 (Division) has 1 inputs, but takes 2",
		"functoid 6 (String Concatenate): it feeds itself", "functoid 7 (Scripting): line", "functoid 8 (Database Lookup): it needs a database",
		"functoid 9 (Scripting)", "Pad", "the source schema has no gone in /S")
	if strings.Contains(got, "functoid 10") || strings.Contains(got, "hush") {
		t.Errorf("it tells too much: %s", got)
	}
	delete(d.files, "S.xsd")
	contains(t, loadError(d), `the source schema: .\s.xsd: file does not exist`, "Visual Basic")
}

func TestAFailureNamesTheMapTheFunctoidAndTheValue(t *testing.T) {
	d := draw("a", "x")
	m := d.link(d.f(122, "a", text("1")), "x").load(t)
	contains(t, run(m, parse(t, "<S><a>9999-12-31</a></S>")), `M.btm: functoid 1 (Add Days): "9999-12-31"`)
	d = draw("a", "x")
	d.link(d.script("CSharp", "public int F(string s) { return int.Parse(s); }", "a"), "x")
	contains(t, run(d.load(t), parse(t, "<S><a>many</a></S>")), "M.btm: functoid 1 (Scripting)", "many")
	contains(t, run(m, parse(t, "<Other/>")), "M.btm takes S, but the message is Other")
}

func TestCustomXSLTIsTheWholeMapAndNeedsNoSchema(t *testing.T) {
	d := draw("a", "x").link("stale", "x")
	d.extra = `<CustomXSLT XsltPath=".\OWN.xsl" ExtObjXmlPath="objects.xml"/>`
	d.file("objects.xml", `<ExtensionObjects><ExtensionObject Namespace="urn:f" ClassName="Microsoft.BizTalk.BaseFunctoids.FunctoidScripts"/></ExtensionObjects>`)
	d.file("own.xsl", `<T xsl:version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:f="urn:f"><xsl:value-of select="concat(S/a, f:DBLookupShutdown())"/></T>`)
	delete(d.files, "T.xsd")
	contains(t, run(d.load(t), parse(t, "<S><a>1</a></S>")), "<T>1</T>")
}

func TestAMultiPartMapTakesOneMessageForEachPart(t *testing.T) {
	d := draw("", "x y").link("InputMessagePart_0/A/v", "x", "InputMessagePart_1/B/v", "y")
	d.file("S.xsd", strings.Replace(schemaOf("Root(InputMessagePart_0(A(v)) InputMessagePart_1(B(v)))", btm.MultiPartNamespace), `"qualified"`, `"unqualified"`, 1))
	for i, link := range d.links {
		d.links[i] = strings.Replace(link, "S&#39;", "Root&#39;", 1)
	}
	m, a, b := d.load(t), parse(t, "<A><v>1</v></A>"), parse(t, "<B><v>2</v></B>")
	joined, err := m.Join([]*tree.Doc{a, b})
	testserver.Must(t, err)
	contains(t, run(m, joined), "<T><x>1</x><y>2</y></T>")
	_, err = m.Join([]*tree.Doc{b, a})
	contains(t, fmt.Sprint(err), "takes A as message 1, but that is B")
}

func TestLookupsUseTheStepsConnectionAndWaitForIt(t *testing.T) {
	for kind, db := range map[string]*testserver.Database{"sqlite": testserver.SQLite(t), "postgres": testserver.Postgres(t).Database(t)} {
		t.Run(kind, func(t *testing.T) {
			d := draw("code n", "name both failed")
			byCode, byNumber := d.f(524, "code", text("Provider=never"), text("[kinds]"), text("CODE")), d.f(524, "n", text(""), text("later"), text("n"))
			byBoth := d.f(524, d.f(107, "code", text("!")), text(""), text("kinds"), text("code || '!'"))
			d.link(d.f(574, byCode, text("Name")), "name", d.f(574, byBoth, text("name")), "both")
			d.link(d.f(375, d.f(317, "n"), d.f(107, d.f(317, d.f(575, byNumber)))), "failed")
			setup := adaptertest.Setup{Connections: "db: " + db.URL, Kind: &transform.Settings{}, Entry: "{map: M.btm, connection: db}"}
			db.Exec(t, "create table kinds (code varchar(9), name varchar(9))", "insert into kinds values ('a', 'Agent')")
			built, err := setup.Settings(t).(step.Settings).Build(&step.Env{Files: d.save(), Connections: setup.Env(t).Connections})
			testserver.Must(t, err)
			messages := []*message.Message{adaptertest.Message("<S><code>a</code></S>"), adaptertest.Message("<S><code>' or ''='</code><n>x</n></S>")}
			if err := built.Run(t.Context(), messages); !fault.Of(err).Waits() {
				t.Fatalf("a missing table gave %v", err)
			}
			db.Exec(t, "create table later (n int)")
			testserver.Must(t, built.Run(t.Context(), messages))
			for i, want := range []string{"<name>Agent</name><both>Agent</both></T>", "<name/><both/><failed>true</failed>"} {
				testserver.Must(t, messages[i].Err)
				got, _ := messages[i].Body.Bytes()
				contains(t, string(got), want)
			}
		})
	}
}

// BenchmarkBesideHandWrittenXSLT parses, maps and writes an order with a .btm map and with the stylesheet that a person would write.
func BenchmarkBesideHandWrittenXSLT(b *testing.B) {
	d := draw("id first last L*(sku kind count price)", "name I*(order n sku amount) total lines")
	d.link(d.f(107, "first", text(" "), d.f(110, "last")), "name", d.f(316, "L/kind", text("free")), "I", "id", "I/order", d.f(474, "L"), "I/n", "L/sku", "I/sku")
	d.link(d.f(120, "L/count", "L/price"), "I/amount", d.f(324, "L/price"), "total", d.f(322, "L"), "lines")
	d.file("hand.xsl", `<xsl:transform version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform"><xsl:output method="xml" omit-xml-declaration="yes"/>
		<xsl:template match="/S"><T><xsl:variable name="id" select="id"/>
		<name><xsl:value-of select="concat(first, ' ', translate(last, 'abcdefghijklmnopqrstuvwxyz', 'ABCDEFGHIJKLMNOPQRSTUVWXYZ'))"/></name>
		<xsl:for-each select="L"><xsl:if test="kind != 'free'"><I><order><xsl:value-of select="$id"/></order><n><xsl:value-of select="position()"/></n>
		<sku><xsl:value-of select="sku"/></sku><amount><xsl:value-of select="count * price"/></amount></I></xsl:if></xsl:for-each>
		<total><xsl:value-of select="sum(L/price)"/></total><lines><xsl:value-of select="count(L)"/></lines></T></xsl:template></xsl:transform>`)
	hand, err := mapping.Load(d.files, "hand.xsl", mapping.Options{})
	testserver.Must(b, err)
	for _, lines := range []int{5, 100_000} {
		order := "<S><id>7</id><first>Ann</first><last>Lee</last>" + strings.Repeat("<L><sku>tea</sku><kind>sold</kind><count>3</count><price>4.25</price></L>", lines) + "</S>"
		if run(hand, parse(b, order)) != run(d.load(b), parse(b, order)) {
			b.Fatal("the maps differ")
		}
		for kind, m := range map[string]*mapping.Map{"btm": d.load(b), "xslt": hand} {
			b.Run(fmt.Sprint(lines, "/", kind), func(b *testing.B) {
				var parser tree.Parser
				var result []byte
				for b.Loop() {
					doc, _ := parser.ParseText(order)
					if result, err = m.Append(result[:0], mapping.Input{Doc: doc}); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
