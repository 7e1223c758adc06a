package mapping_test

import (
	"os"
	"regexp"
	"testing"

	"trestle/internal/mapping"
)

func TestTheManualsExampleGivesItsResult(t *testing.T) {
	manual, err := os.ReadFile("../../docs/maps.md")
	if err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile("(?s)```xml\n(.*?)```.*?```yaml\n(.*?)```.*?```xml\n(.*?)```").FindStringSubmatch(string(manual))
	m, err := mapping.Load(folder(map[string]string{"m.yaml": blocks[2]}), "m.yaml", mapping.Options{})
	if err != nil {
		t.Fatal(err)
	}
	_, doc := newMessage(t, blocks[1])
	got, err := m.Append(nil, mapping.Input{Doc: doc})
	if want := regexp.MustCompile(`\n *`).ReplaceAllString(blocks[3], ""); string(got) != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
}
