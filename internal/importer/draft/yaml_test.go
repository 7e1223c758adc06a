package draft_test

import (
	"testing"

	"pgregory.net/rapid"

	"trestle/internal/importer/draft"
	"trestle/internal/setting"
)

func TestAnyTextIsReadBackAsItWasGiven(t *testing.T) {
	awkward := rapid.StringOf(rapid.RuneFrom([]rune("a1 ${}:-#'\"\\\n\t*&!|>%@`[],?~é\u0085\u2028")))
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(awkward, rapid.String(), rapid.SampledFrom([]string{"null", "~", "No", "${HOME}", "a: b"})).Draw(t, "text")
		var d draft.Draft
		entry := d.Add(draft.Send, text, setting.Place{})
		entry.Body = draft.Of("steps", draft.List{draft.Of("set", text)})
		written, owners := d.YAML("A heading.")
		root, err := setting.Parse("trestle.yaml", []byte(written))
		if err == nil {
			root, err = setting.Variables{}.Expand(root)
		}
		if err != nil {
			t.Fatal(err, "\n", written)
		}
		value := root.Get("send").Get(entry.Name).Get("steps").Items[0].Get("set")
		if value.Text != text || owners[value.Place.Line] != entry {
			t.Fatalf("got %q at line %d of\n%s", value.Text, value.Place.Line, written)
		}
	})
}

func TestSecretsOfWhatIsDisabledAreNotNeededToStart(t *testing.T) {
	var d draft.Draft
	connection, port := d.Add(draft.Connections, "c", setting.Place{}), d.Add(draft.Send, "p", setting.Place{})
	connection.Body, port.Uses = draft.Of("password", d.Variable("trestle test secret", "", "")), []*draft.Entry{connection}
	port.Body = draft.Of("to", "x")
	for _, open := range []bool{false, true} {
		port.Open = open
		written, _ := d.YAML("")
		root, err := setting.Parse("trestle.yaml", []byte(written))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := (setting.Variables{}).Expand(root); (err == nil) != open {
			t.Errorf("open is %v, and expanding gave %v", open, err)
		}
	}
}
