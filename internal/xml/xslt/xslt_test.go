package xslt_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"testing"
	"time"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
	"trestle/internal/xml/xslt"
)

const source = `<shop xmlns:p="urn:p"><item kind="tea" price="10">b</item> <item kind="cup" price="9">A</item> ` +
	`<item kind="tea" price="2.5">a</item><!--note--><p:end/></shop>`

func stylesheet(declarations string) string {
	return `<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:my="urn:my"` +
		` xmlns:ms="urn:schemas-microsoft-com:xslt" exclude-result-prefixes="my ms">` +
		`<xsl:output omit-xml-declaration="yes"/>` + declarations + `</xsl:stylesheet>`
}

func inShop(body string) string { return `<xsl:template match="/shop">` + body + `</xsl:template>` }

func parse(t testing.TB, text string) *tree.Doc {
	t.Helper()
	doc, err := tree.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func compile(t testing.TB, declarations string, options xslt.Options) *xslt.Stylesheet {
	t.Helper()
	options.Path = "m.xsl"
	sheet, err := xslt.CompileText([]byte(stylesheet(declarations)), options)
	if err != nil {
		t.Fatal(err)
	}
	return sheet
}

func files(texts map[string]string) xslt.Options {
	return xslt.Options{Open: func(_, reference string) (string, []byte, error) {
		if text, ok := texts[reference]; ok {
			return reference, []byte(text), nil
		}
		return "", nil, fmt.Errorf("%s: %w", reference, fs.ErrNotExist)
	}}
}

func TestStylesheetsGiveTheirResults(t *testing.T) {
	library := files(map[string]string{
		"base.xsl":  stylesheet(`<xsl:variable name="v" select="'base'"/><xsl:template match="item" priority="9">(<xsl:value-of select="$v"/>)</xsl:template>`),
		"codes.xml": `<codes><code for="tea">T</code></codes>`,
	})
	each := func(sorts, body string) string {
		return inShop(`<xsl:for-each select="item">` + sorts + body + `</xsl:for-each>`)
	}
	const dot = `<xsl:value-of select="."/>`
	for name, c := range map[string]struct{ declarations, want string }{
		"built-in rules": {"", "b A a"},
		"priorities": {
			`<xsl:template match="item[2]">2</xsl:template><xsl:template match="item">i</xsl:template>` +
				`<xsl:template match="shop/text()"/><xsl:template match="*" mode="m">no</xsl:template>`, "i2i",
		},
		"identity": {
			`<xsl:template match="@*|node()"><xsl:copy><xsl:apply-templates select="@*|node()"/></xsl:copy></xsl:template>`, source,
		},
		"imports": {
			`<xsl:import href="base.xsl"/><xsl:variable name="v" select="'own'"/><xsl:strip-space elements="shop"/>` +
				`<xsl:template match="item[1]">[<xsl:apply-imports/>]</xsl:template>`, "[(own)](own)(own)",
		},
		"document":       {each("", `<xsl:value-of select="document('codes.xml')/*/code[@for = current()/@kind]"/>.`), "T..T."},
		"text order":     {each(`<xsl:sort/>`, dot), "aAb"},
		"upper first":    {each(`<xsl:sort case-order="upper-first"/>`, dot), "Aab"},
		"two sort keys":  {each(`<xsl:sort select="@kind" order="descending"/><xsl:sort select="@price" data-type="number"/>`, dot), "abA"},
		"numbering":      {each("", `<xsl:number format="(i)"/><xsl:number level="multiple" count="*" format="A.01 "/>`), "(i)A.01 (ii)A.02 (iii)A.03 "},
		"numbering back": {each(`<xsl:sort select="-position()" data-type="number"/>`, `<xsl:number level="any" count="*"/>`), "432"},
		"grouping by key": {
			`<xsl:key name="k" match="item" use="@kind"/>` + inShop(`<xsl:for-each select="item[generate-id() = generate-id(key('k', @kind))]">`+
				`<g kind="{@kind}" sum="{sum(key('k', @kind)/@price)}"/></xsl:for-each>`),
			`<g kind="tea" sum="12.5"/><g kind="cup" sum="9"/>`,
		},
		"recursion": {
			inShop(`<xsl:call-template name="add"><xsl:with-param name="n" select="20000"/></xsl:call-template>`) +
				`<xsl:template name="add"><xsl:param name="n"/><xsl:param name="sum" select="0"/><xsl:choose>` +
				`<xsl:when test="$n = 0"><xsl:value-of select="$sum"/></xsl:when><xsl:otherwise><xsl:call-template name="add">` +
				`<xsl:with-param name="n" select="$n - 1"/><xsl:with-param name="sum" select="$sum + $n"/>` +
				`</xsl:call-template></xsl:otherwise></xsl:choose></xsl:template>`, "200010000",
		},
		"node-set": {
			inShop(`<xsl:variable name="f"><a>1</a><a>2</a></xsl:variable><xsl:variable name="e"><xsl:if test="0">x</xsl:if></xsl:variable>` +
				`<xsl:value-of select="concat(count(ms:node-set($f)/a), $f, boolean($e))"/>`), "212true",
		},
		"namespaces": {
			inShop(`<r xmlns="urn:r" xmlns:t="urn:t" a="1"><xsl:attribute name="a">2</xsl:attribute>` +
				`<xsl:element name="e" namespace=""><xsl:attribute name="t:b" namespace="urn:other">3</xsl:attribute></xsl:element><c/></r>`),
			`<r xmlns="urn:r" xmlns:t="urn:t" a="2"><e xmlns="" xmlns:ns0="urn:other" ns0:b="3"/><c/></r>`,
		},
		"attribute sets": {
			`<xsl:attribute-set name="s"><xsl:attribute name="a">1</xsl:attribute><xsl:attribute name="b">1</xsl:attribute></xsl:attribute-set>` +
				inShop(`<r b="{{2}}" xsl:use-attribute-sets="s"/>`), `<r a="1" b="{2}"/>`,
		},
		"format-number": {
			`<xsl:decimal-format name="de" decimal-separator="," grouping-separator="."/>` + inShop(`<xsl:value-of select="concat(`+
				`format-number(1.005, '0.00'), ' ', format-number(-9999.999, '#.##0,00;(#)', 'de'), ' ', format-number(0.256, '#.#%'), ' ', `+
				`format-number(0.004, '#.##'), ' ', format-number(7, '000'), ' ', format-number('x', '0'))"/>`),
			"1.01 (10.000,00) 25.6% 0 007 NaN",
		},
		"unescaped text": {
			inShop(`<xsl:variable name="v"><xsl:text disable-output-escaping="yes">&lt;b/></xsl:text></xsl:variable>` +
				`<r a="{$v}"><xsl:copy-of select="$v"/>&lt;</r>`), `<r a="&lt;b/&gt;"><b/>&lt;</r>`,
		},
		"indentation and CDATA": {
			`<xsl:output indent="yes" cdata-section-elements="c"/>` + inShop(`<r><a><c>]]&gt;</c></a><m>x<b/></m></r>`),
			"<r>\n  <a>\n    <c><![CDATA[]]]]><![CDATA[>]]></c>\n  </a>\n  <m>x<b/></m>\n</r>",
		},
		"legacy encoding": {`<xsl:output encoding="iso-8859-1"/>` + inShop(`<r>é€</r>`), "<r>\xE9&#8364;</r>"},
		"text method":     {`<xsl:output method="text"/>` + inShop(`<r>1 &lt; 2</r>`), "1 < 2"},
		"html by default": {
			inShop(`<html>a<br/><input checked="checked" src="é"/><script>1 &lt; 2</script></html>`),
			`<html>a<br><input checked src="%C3%A9"><script>1 < 2</script></html>`,
		},
		"guarded extension": {
			inShop(`<xsl:if test="function-available('my:f')"><xsl:value-of select="my:f()"/></xsl:if>` +
				`<my:do xsl:extension-element-prefixes="my"><xsl:fallback>instead</xsl:fallback></my:do>`), "instead",
		},
	} {
		t.Run(name, func(t *testing.T) {
			sheet := compile(t, c.declarations, library)
			for range 2 { // the second run reuses the first one's state
				if got, err := sheet.Append(nil, xslt.Input{Doc: parse(t, source)}); string(got) != c.want || err != nil {
					t.Fatalf("got %s, %v\nwant %s", got, err, c.want)
				}
			}
			if !sheet.IsStyled() && name != "html by default" {
				if doc, err := sheet.Transform(xslt.Input{Doc: parse(t, source)}); err != nil || doc.String() != c.want {
					t.Errorf("as a tree got %v, %v", doc, err)
				}
			}
		})
	}
}

func TestLoadingListsEverythingThatCannotRun(t *testing.T) {
	options := files(map[string]string{"loop.xsl": stylesheet(`<xsl:include href="loop.xsl"/>`)})
	options.Path = "m.xsl"
	_, err := xslt.CompileText([]byte(stylesheet(`<xsl:include href="gone.xsl"/><xsl:include href="loop.xsl"/>`+inShop(`
		<xsl:value-of select="concat(my:one(), my:two())"/>
		<xsl:value-of selct="."/>
		<xsl:for-each-group select="item"/>
		<xsl:call-template name="nobody"/>
		<r a="{$unset}" b="{key('k', 1)}" c="{document('lost.xml')}"/>`))), options)
	const want = `loop.xsl:1: loop.xsl imports or includes itself
m.xsl:1: gone.xsl: file does not exist
m.xsl:2: there is no function my:one() in urn:my
m.xsl:2: there is no function my:two() in urn:my
m.xsl:3: xsl:value-of needs the attribute select
m.xsl:3: xsl:value-of has no attribute selct
m.xsl:4: <xsl:for-each-group> is not an instruction of XSLT 1.0 here
m.xsl:5: there is no template named nobody
m.xsl:6: in XPath "$unset": there is no variable $unset
m.xsl:6: there is no key named k
m.xsl:6: lost.xml: file does not exist`
	if err == nil || err.Error() != want {
		t.Errorf("got\n%v", err)
	}
}

type parameters map[string]string

func (p parameters) Parameter(name string) (xpath.Value, bool) {
	text, ok := p[name]
	return xpath.Value{Str: text}, ok
}

func TestAFailureEndsOneTransformAndNamesItsLine(t *testing.T) {
	recursion := func(body string) string {
		return inShop(`<xsl:call-template name="f"/>`) + `<xsl:template name="f"><xsl:param name="p" select="$big"/>` + "\n" + body + `</xsl:template>`
	}
	const again = `<xsl:call-template name="f"/>`
	for want, declarations := range map[string]string{
		"is a recursion endless?":            recursion(again),
		"nested deeper than the limit of 10": recursion(`<a>` + again + `</a>`),
		"larger than the limit of 32 MiB":    recursion(`<xsl:value-of select="$p"/>` + again),
		"more than the limit of 64 MiB": recursion(
			`<xsl:call-template name="f"><xsl:with-param name="p" select="concat($p, $p)"/></xsl:call-template>`),
		"the map stopped: no b":   inShop("\n" + `<xsl:message terminate="yes">no <xsl:value-of select="item"/></xsl:message>`),
		`"10" is not a valid nam`: inShop("\n" + `<xsl:element name="{item/@price}"/>`),
		"comes after its element": inShop("\n" + `<r>x<xsl:attribute name="a"/></r>`),
		"U+0007 is not allowed":   inShop("\n" + `<r><xsl:value-of select="$bell"/></r>`),
		"a node-set is needed":    inShop("\n" + `<xsl:for-each select="$big"/>`),
	} {
		sheet := compile(t, `<xsl:param name="big"/><xsl:param name="bell"/><xsl:template match="/ok">fine</xsl:template>`+declarations, xslt.Options{})
		in := xslt.Input{Doc: parse(t, source), Parameters: parameters{"big": strings.Repeat("x", 1<<20), "bell": "\a"}}
		if _, err := sheet.Transform(in); err == nil || !strings.HasPrefix(err.Error(), "m.xsl:2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if got, err := sheet.Append(nil, xslt.Input{Doc: parse(t, "<ok/>")}); string(got) != "fine" {
			t.Errorf("after %q the next transform gave %q, %v", want, got, err)
		}
	}
}

func TestWorkThatWritesNothingEndsAtTheTimeLimitOrWhenCancelled(t *testing.T) {
	const twice = `<xsl:call-template name="f"><xsl:with-param name="n" select="$n - 1"/></xsl:call-template>`
	sheet := compile(t, `<xsl:template match="/" name="f"><xsl:param name="n" select="99"/><xsl:if test="$n">`+
		twice+twice+`</xsl:if></xsl:template>`, xslt.Options{})
	if _, err := sheet.Transform(xslt.Input{Doc: parse(t, source), TimeLimit: time.Millisecond}); err == nil ||
		!strings.Contains(err.Error(), "longer than the limit of 1ms") {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := sheet.Transform(xslt.Input{Doc: parse(t, source), Context: ctx}); !errors.Is(err, context.Canceled) {
		t.Errorf("when cancelled got %v", err)
	}
}

func TestHostsSupplyScriptsWithStateForEachTransform(t *testing.T) {
	var scripts []xslt.Script
	counter := &xslt.State[*int]{New: func(*xpath.Context) *int { return new(int) }}
	next := xpath.OfString(func(c *xpath.Context, _ xpath.Node) string {
		count := counter.Get(c)
		*count++
		return fmt.Sprint(xslt.Now(c).Year()+*count, " ")
	})
	sheet := compile(t, inShop(`<xsl:for-each select="item"><xsl:value-of select="my:next()"/></xsl:for-each>`)+
		"\n"+`<ms:script language="C#" implements-prefix="my"><ms:using namespace="System.IO"/><![CDATA[code]]></ms:script>`,
		xslt.Options{
			Script: func(s xslt.Script) error { scripts = append(scripts, s); return nil },
			Function: func(name *tree.Name) (f xpath.Function) {
				if name.Space == "urn:my" {
					f.Build = func([]*xpath.Code) *xpath.Code { return next }
				}
				return f
			},
		})
	if got := fmt.Sprint(scripts); got != "[{urn:my C# code [System.IO] [] m.xsl 2 }]" {
		t.Errorf("the scripts are %s", got)
	}
	in := xslt.Input{Doc: parse(t, source), Now: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)}
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			for range 50 {
				if got, err := sheet.Append(nil, in); string(got) != "2001 2002 2003 " {
					t.Errorf("got %s, %v", got, err)
				}
			}
		})
	}
	all.Wait()
}

func TestAGeneratedStylesheetNamesItsOwnPlaces(t *testing.T) {
	sheet := compile(t, inShop(`<r xmlns:t="urn:trestle:xslt" t:place="m.btm: functoid 7"><xsl:message terminate="yes"/></r>`), xslt.Options{})
	_, err := sheet.Transform(xslt.Input{Doc: parse(t, source)})
	if failure, ok := errors.AsType[*xslt.Error](err); !ok || failure.Place != "m.btm: functoid 7" {
		t.Errorf("got %v", err)
	}
}

func TestTheRootsThatAStylesheetTakesAreWorkedOut(t *testing.T) {
	for declarations, want := range map[string]string{
		`<xsl:template match="/my:A"/><xsl:template match="/B/c"/>`:                                             "A B",
		`<xsl:template match="/"><xsl:apply-templates select="/my:A"/></xsl:template><xsl:template match="*"/>`: "A",
		`<xsl:template match="/"><xsl:for-each select="A/b"><r c="{d}"/></xsl:for-each></xsl:template>`:         "A",
		`<xsl:template match="/"><xsl:apply-templates/></xsl:template><xsl:template match="/A"/>`:               "A",
		`<xsl:template match="/"><r a="{A/b}" c="{//d}"/></xsl:template>`:                                       "",
		`<xsl:template match="/"><r><xsl:if test="Fault">failed</xsl:if></r></xsl:template>`:                    "",
		`<xsl:template match="line"/>`: "",
	} {
		var roots []string
		for _, root := range compile(t, declarations, xslt.Options{}).Roots() {
			roots = append(roots, root.Local)
		}
		if got := strings.Join(roots, " "); got != want {
			t.Errorf("%s takes %q, want %q", declarations, got, want)
		}
	}
}
