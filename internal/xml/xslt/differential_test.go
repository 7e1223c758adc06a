package xslt_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"trestle/internal/xml/xslt"
)

func pick(t *rapid.T, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }

// anyPath draws a path that ends on elements, so that it can be continued.
func anyPath(t *rapid.T, depth int) string {
	path := pick(t, "", "/", "//", ".//")
	for i := range rapid.IntRange(1, 3).Draw(t, "steps") {
		if i > 0 {
			path += pick(t, "/", "/", "//")
		}
		path += pick(t, "", "", "", "descendant::", "descendant-or-self::", "parent::", "self::", "ancestor::", "ancestor-or-self::",
			"following::", "preceding::", "following-sibling::", "preceding-sibling::") + pick(t, "*", "*", "a", "b")
		for range rapid.IntRange(0, depth).Draw(t, "predicates") {
			path += "[" + anyPredicate(t, depth-1) + "]"
		}
	}
	if depth > 0 && rapid.Bool().Draw(t, "united") {
		return "(" + path + " | " + anyPath(t, 0) + ")" + pick(t, "", "[1]", "[$two]", "[last()]", "[@n > 4][2]", "/b", "/..")
	}
	return path
}

func anyPredicate(t *rapid.T, depth int) string {
	path := anyPath(t, depth)
	relation := pick(t, "=", "!=", "&lt;", ">=")
	return pick(t, "1", "2", "last()", "position() > 1", "$two", "position() = $two - 1", "number($two)", "position() = $two", "$two - 2", "@n mod 2 = 0", "local-name()='a'", path, "not("+path+")", "count("+path+")",
		path+"/@v "+relation+" "+pick(t, "@v", "2", "'2'", "$two", "true()", "../*/@v"), "@v "+relation+" "+path+"/@v")
}

func TestPathsAndPatternsAgreeWithXsltproc(t *testing.T) {
	if _, err := exec.LookPath("xsltproc"); err != nil {
		t.Skip("xsltproc is missing: apt-get install xsltproc")
	}
	const input = `<a n="1" v="1"><b n="2" v="2"><a n="3"><b n="4" v="x"/>t<b n="5" v="2.0"/></a><c n="6" v="3"/></b>` +
		`<a n="7" v="2"><a n="8" v="1"><b n="9"/></a></a><b n="10" v="3"><b n="11" v="1"/><a n="12" v=""/></b></a>`
	paths := rapid.Custom(func(t *rapid.T) string { return anyPath(t, 2) })
	patterns := rapid.Custom(func(t *rapid.T) string {
		return pick(t, "", "/a/", "a/", "b//", "*[2]/") + pick(t, "*", "a", "b") + "[" + strings.ReplaceAll(anyPredicate(t, 0), "$two", "2") + "]"
	})
	var sources []string
	var body, templates strings.Builder
	for seed := range 400 {
		path, pattern := paths.Example(seed), patterns.Example(seed)
		sources = append(sources, path, pattern)
		fmt.Fprintf(&body, `<xsl:for-each select="//*"><xsl:for-each select="%[1]s"><xsl:value-of select="@n"/>,</xsl:for-each>`+
			`<xsl:value-of select="%[1]s/@n"/>;</xsl:for-each>|<xsl:apply-templates select="//*" mode="m%d"/>|`, path, seed)
		fmt.Fprintf(&templates, `<xsl:template match="*" mode="m%[2]d"/>`+
			`<xsl:template match="%[1]s" mode="m%[2]d"><xsl:value-of select="@n"/>,</xsl:template>`, pattern, seed)
	}
	declarations := `<xsl:output method="text"/><xsl:param name="two" select="2"/><xsl:template match="/">` + body.String() + `</xsl:template>` + templates.String()

	file := filepath.Join(t.TempDir(), "m.xsl")
	if err := os.WriteFile(file, []byte(stylesheet(declarations)), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "xsltproc", "--nonet", file, "-")
	cmd.Stdin = strings.NewReader(input)
	theirs, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	ours, err := compile(t, declarations, xslt.Options{}).Append(nil, xslt.Input{Doc: parse(t, input)})
	if err != nil {
		t.Fatal(err)
	}
	got, want := strings.Split(string(ours), "|"), strings.Split(string(theirs), "|")
	for i, source := range sources {
		if got[i] != want[i] {
			t.Errorf("%s\n gave %s\n want %s", source, got[i], want[i])
		}
	}
}
