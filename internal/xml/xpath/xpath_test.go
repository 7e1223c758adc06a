package xpath_test

import (
	"strings"
	"testing"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

const sample = `<r xmlns:p="urn:p" xml:lang="en-GB"><a id="1" p:k="x"><b>1</b><b>2</b><a id="2"><b>3</b></a><b>4</b></a>` +
	`<!--c--><p:a xml:id="k"> x  é </p:a><?go now?><div>6</div></r>`

var bound = xpath.Options{Namespace: func(prefix string) (string, bool) { return "urn:p", prefix == "q" }}

func parse(t testing.TB, text string) *tree.Doc {
	t.Helper()
	doc, err := tree.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func compile(t testing.TB, source string, options xpath.Options) *xpath.Expr {
	t.Helper()
	e, err := xpath.Compile(source, options)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestExpressionsGiveTheirValues(t *testing.T) {
	doc := parse(t, sample)
	for source, want := range map[string]string{
		"//b":                             "1,2,3,4",
		"//a/b":                           "1,2,3,4",
		"//b[1]":                          "1,3",
		"(//b)[last()]":                   "4",
		"//b[. > 1][2]":                   "4",
		"//b[position() mod 2 = 0]":       "2",
		"//b[.=3]/ancestor::*[1]/@id":     "2",
		"//b[.=4]/preceding::b":           "1,2,3",
		"//b[.=4]/preceding-sibling::b":   "1,2",
		"//b[.=3]/following::*[last()]":   "6",
		"//@id/following::b[1]":           "1,3",
		"//b/../@id | /r/a/@q:k":          "1,x,2",
		"/r/a/namespace::*":               "urn:p," + tree.XMLNamespace,
		"/r/a/namespace::p/../@id":        "1",
		"/r/a/@node()":                    "1,x",
		"//comment() | /r/node()[4]":      "c,now",
		"//processing-instruction('go')":  "now",
		"name(id('z k'))":                 "p:a",
		"/r/div div 4 * -2":               "-3",
		"sum(//b) + count(//a)":           "12",
		"//b = 3 and //b != 3":            "true",
		"//b = //@id":                     "true",
		"4 < //b or //none = //none":      "false",
		"//none = false()":                "true",
		"'1.0' = 1 and '1.0' != '1'":      "true",
		"normalize-space(/r/q:a)":         "x é",
		"substring('aébcd', 1.5, 2.6)":    "ébc",
		"substring('abc', -1 div 0)":      "abc",
		"substring('abc', 0 div 0, 3)":    "",
		"translate('aébc', 'éab', 'EÄ')":  "ÄEc",
		"concat(1 div 0, 0 div 0, -0)":    "InfinityNaN0",
		"concat(round(-1.5), round(2.5))": "-13",
		"0.1 + 0.2":                       "0.30000000000000004",
		"1000000 * 1000000 * 1000000000":  "1000000000000000000000",
		"concat(number('1e3'), -5 mod 2)": "NaN-1",
		"count(//b[lang('EN')])":          "4",

		"/*/*[local-name()='a' and namespace-uri()='urn:p']/@*[local-name()='id']": "k",
	} {
		e := compile(t, source, bound)
		v, err := e.Evaluate(doc, tree.Root)
		var all []string
		for text := range v.Strings() {
			all = append(all, text)
		}
		if got := strings.Join(all, ","); got != want || err != nil {
			t.Errorf("%s gave %q, %v; want %q", source, got, err, want)
		} else if first, found, _ := e.Text(doc, tree.Root); first != all[0] || !found {
			t.Errorf("%s as text gave %q, want %q", source, first, all[0])
		}
	}
}

func TestRepeatedStepsFromAWideElementKeepTheirAnswers(t *testing.T) {
	doc := parse(t, "<r>"+strings.Repeat("<a>1</a><a>2</a>", 1000)+"<end>2</end><end>3</end></r>")
	const source = "concat(count(//a[. = ../end]), count(//a[../none]), ' ', sum(//a[string(../end) = 2]))"
	if got, _, err := compile(t, source, bound).Text(doc, tree.Root); got != "10000 3000" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestUnprefixedNamesCanMatchInAnyNamespace(t *testing.T) {
	doc := parse(t, `<r xmlns="urn:x"><a>1</a></r>`)
	for _, anywhere := range []bool{false, true} {
		_, found, err := compile(t, "/r/a", xpath.Options{AnyNamespace: anywhere}).Text(doc, tree.Root)
		if found != anywhere || err != nil {
			t.Errorf("with AnyNamespace %v, found is %v, %v", anywhere, found, err)
		}
	}
}

func TestBadExpressionsAreRefusedWithTheCause(t *testing.T) {
	for source, want := range map[string]string{
		"":                       "expected a path or a value at the end",
		"a[1":                    "expected ']'",
		"a b":                    `expected an operator at "b"`,
		"'x":                     "never closed",
		"z:a":                    `prefix "z" is not declared`,
		"up::a":                  `no axis "up"`,
		"$v":                     "no variable $v",
		"lenght(a)":              "no function lenght()",
		"substring(a)":           "takes 2 to 3 argument(s), not 1",
		"count(1)":               "needs a node-set, not a number",
		strings.Repeat("(", 999): "deeper than the limit",
	} {
		if _, err := xpath.Compile(source, bound); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %v, want %q", source, err, want)
		}
	}
}

func BenchmarkPromotion(b *testing.B) {
	doc := parse(b, `<c:Claims xmlns:c="urn:c"><Claim><Type>A</Type><ClaimId>17</ClaimId></Claim></c:Claims>`)
	for name, source := range map[string]string{
		"names": "/*/Claim/ClaimId",
		"biztalk": "/*[local-name()='Claims' and namespace-uri()='urn:c']/*[local-name()='Claim' and namespace-uri()='']" +
			"/*[local-name()='ClaimId' and namespace-uri()='']",
	} {
		b.Run(name, func(b *testing.B) {
			e := compile(b, source, xpath.Options{})
			for b.Loop() {
				if text, _, _ := e.Text(doc, tree.Root); text != "17" {
					b.Fatal(text)
				}
			}
		})
	}
}
