package dom

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

func TestAPathFindsTheSameElementsAfterAnyChanges(t *testing.T) {
	path, err := xpath.Compile("descendant-or-self::*", xpath.Options{})
	if err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		doc := New(tree.Document, nil, "")
		all := []*Node{doc}
		for range 30 {
			n := rapid.SampledFrom(all).Draw(t, "node")
			switch rapid.IntRange(0, 5).Draw(t, "change") {
			case 0:
				all = append(all, New(tree.Text, nil, rapid.SampledFrom([]string{"", "x"}).Draw(t, "text")))
			case 1:
				all = append(all, New(tree.Element, tree.NewName("urn:a", "e", ""), ""))
			case 2:
				n.Remove()
			default:
				_ = n.Insert(rapid.SampledFrom(all).Draw(t, "child"), nil) // a refusal changes nothing
			}
			var want []*Node
			n.Walk(func(inner *Node) {
				if inner.Kind == tree.Element {
					want = append(want, inner)
				}
			})
			if n.Kind == tree.Text {
				continue
			}
			got, err := n.Select(path)
			if err != nil || !slices.Equal(got, want) {
				t.Fatalf("found %d elements in %s, not %d: %v", len(got), n.XML(), len(want), err)
			}
		}
	})
}
