package xsd

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// drawParticle returns a content model both as XML Schema and as a regular expression over letters.
func drawParticle(t *rapid.T, depth int) (schema, pattern string) {
	least := rapid.IntRange(0, 2).Draw(t, "min")
	most := rapid.IntRange(max(least, 1), 4).Draw(t, "max")
	bounds, count := fmt.Sprintf(` minOccurs="%d" maxOccurs="%d"`, least, most), fmt.Sprintf("{%d,%d}", least, most)
	if most == 4 {
		bounds, count = fmt.Sprintf(` minOccurs="%d" maxOccurs="unbounded"`, least), fmt.Sprintf("{%d,}", least)
	}
	if depth == 3 || depth > 0 && rapid.Bool().Draw(t, "leaf") {
		name := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "name")
		return `<xs:element name="` + name + `"` + bounds + `/>`, name + count
	}
	kind, separator := "sequence", ""
	if rapid.Bool().Draw(t, "choice") {
		kind, separator = "choice", "|"
	}
	var patterns []string
	for range rapid.IntRange(1, 3).Draw(t, "size") {
		inner, innerPattern := drawParticle(t, depth+1)
		schema, patterns = schema+inner, append(patterns, innerPattern)
	}
	return "<xs:" + kind + bounds + ">" + schema + "</xs:" + kind + ">", "(?:" + strings.Join(patterns, separator) + ")" + count
}

func TestContentModelsAgreeWithRegularExpressions(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		content, pattern := drawParticle(r, 0)
		s, oracle := mustLoad(t, record(content)), regexp.MustCompile("^"+pattern+"$")
		for range 20 {
			word := rapid.OneOf(rapid.StringMatching("[abc]{0,6}"), rapid.StringMatching(pattern)).Draw(r, "word")
			word = word[:min(len(word), 12)]
			err := s.Validate(parse(t, "<r>"+regexp.MustCompile(".").ReplaceAllString(word, "<$0/>")+"</r>"))
			if (err == nil) != oracle.MatchString(word) && !strings.Contains(fmt.Sprint(err), "limit") {
				r.Fatalf("%q against %s: %v", word, pattern, err)
			}
		}
	})
}

func TestLargeBoundsAreCountedExactly(t *testing.T) {
	s := mustLoad(t, record(`<xs:sequence maxOccurs="100"><xs:element name="a" maxOccurs="200"/>
		<xs:element name="b" minOccurs="0" maxOccurs="999999999999"/></xs:sequence>`))
	if err := s.Validate(parse(t, "<r>"+strings.Repeat("<a/>", 20_000)+"</r>")); err != nil {
		t.Error(err)
	}
	err := s.Validate(parse(t, "<r>"+strings.Repeat("<a/>", 20_001)+"</r>"))
	if want := "/r/a[20001]: found a, expected b or the end of r"; fmt.Sprint(err) != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestChildrenSayWhichMayRepeat(t *testing.T) {
	s := mustLoad(t, record(`<xs:sequence><xs:element name="twice"/>
		<xs:choice><xs:element name="either"/><xs:sequence><xs:element name="once"/><xs:element name="either"/></xs:sequence></xs:choice>
		<xs:sequence maxOccurs="2"><xs:element name="grouped"/></xs:sequence><xs:element name="twice"/></xs:sequence>`))
	got := ""
	for _, child := range s.Elements[0].Type.Children() {
		got += fmt.Sprintln(child.Name.Local, child.Repeats)
	}
	if want := "twice true\neither false\nonce false\ngrouped true\n"; got != want {
		t.Errorf("got %s", got)
	}
}
