package xpath_test

import (
	"math"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"trestle/internal/xml/xpath"
)

func TestAnyNumberSurvivesBeingWrittenAndRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		number := rapid.Float64().Draw(t, "number")
		if got := xpath.ParseNumber(xpath.FormatNumber(number)); got != number && !math.IsInf(number, 0) {
			t.Fatalf("%v came back as %v", number, got)
		}
		text := rapid.StringMatching(`-?\d{1,12}\.\d{0,8}`).Draw(t, "text")
		if want, _ := strconv.ParseFloat(text, 64); xpath.ParseNumber(text) != want {
			t.Fatalf("%s was read as %v", text, xpath.ParseNumber(text))
		}
	})
}

// FuzzCompile checks that no expression crashes, and that every closure of one tells the same story.
func FuzzCompile(f *testing.F) {
	for _, seed := range []string{
		"//b[. > 1][2] | /r/a/@q:k", "substring(name(id('k')/..), -1 div 0, count(//namespace::*))", "(//a)[last()]/preceding::node()[1]",
		"translate(normalize-space(), 'aé', 1.5) != //*[local-name()='b'] or -.5 mod 2 <= sum(//@*/following::text())",
	} {
		f.Add(seed)
	}
	root := xpath.Node{Doc: parse(f, sample)}
	f.Fuzz(func(t *testing.T, source string) {
		e, err := xpath.Compile(source, bound)
		if err != nil {
			return
		}
		c := &xpath.Context{TimeLimit: 100 * time.Millisecond}
		_ = xpath.Try(func() { // only the time limit can fail it
			text, truth := e.String(c, root), e.Bool(c, root)
			if len(c.Stack) > 0 {
				t.Fatal("nodes were left on the stack")
			}
			v := e.Value(c, root)
			if v.String() != text || v.Bool() != truth {
				t.Fatalf("its value is %q, but as text it is %q and as a boolean %v", v.String(), text, truth)
			}
			for i := 1; i < len(v.Nodes); i++ {
				if v.Nodes[i-1] == v.Nodes[i] || v.Nodes[i-1].At > v.Nodes[i].At {
					t.Fatalf("its nodes are out of order: %v", v.Nodes)
				}
			}
			patterns, _ := xpath.CompilePattern(source, bound)
			for _, n := range v.Nodes {
				if len(patterns) == 1 && !patterns[0].Matches(c, n) {
					t.Fatalf("it selects %v, but does not match it", n)
				}
			}
		})
	})
}
