package transform_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"trestle/internal/message"
	"trestle/internal/step"
	"trestle/internal/step/transform"
)

var env = &step.Env{Files: fstest.MapFS{
	"maps/a.yaml":  {Data: []byte("from: urn:x#A\nto: FromA\nfields: {v: .}")},
	"maps/b.yaml":  {Data: []byte("from: B\nto: FromB\nlet: {own: .}\nfields: {v: $own, w: $Partner}")},
	"other/b.yaml": {Data: []byte("from: B\nto: Again\nfields: {v: .}")},
}}

func TestTheMapIsPickedByTheTypeOfEachMessage(t *testing.T) {
	built, err := (&transform.Settings{Map: []string{"maps/*.yaml"}}).Build(env)
	if err != nil {
		t.Fatal(err)
	}
	if got := built.(interface{ Reads() []string }).Reads(); len(got) != 1 || got[0] != "Partner" {
		t.Errorf("the maps read %v", got)
	}
	var messages []*message.Message
	for _, body := range []string{"<B>1</B>", "<A>2</A>", "<A xmlns='urn:x'>3</A>", "not XML"} {
		messages = append(messages, message.New(&message.Source{Body: message.BytesBody([]byte(body))}))
	}
	if err := built.Run(t.Context(), messages); err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{"<FromB><v>1</v></FromB>", "no map takes A; there are maps for urn:x#A, B", "<FromA><v>3</v></FromA>", "outside the root"} {
		got, _ := messages[i].Body.Bytes()
		if messages[i].Err != nil {
			got = []byte(messages[i].Err.Error())
		}
		if !strings.Contains(string(got), want) {
			t.Errorf("message %d gave %s, want %s", i, got, want)
		}
	}
}

func TestAMissingOrAmbiguousMapIsRefused(t *testing.T) {
	for maps, want := range map[string]string{
		"maps/*.btm":               "no map matches maps/*.btm",
		"maps/b.yaml other/b.yaml": "maps/b.yaml and other/b.yaml both take B",
	} {
		if _, err := (&transform.Settings{Map: strings.Fields(maps)}).Build(env); err == nil || err.Error() != want {
			t.Errorf("%s gave %v", maps, err)
		}
	}
}
