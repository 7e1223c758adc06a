package setting

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

type sample struct {
	Name  string        `key:"name" required:"true"`
	Masks []string      `key:"mask" default:"*"`
	Every time.Duration `key:"every" default:"1s"`
	Size  Size          `key:"size"`
	Mode  string        `key:"mode" oneof:"create append"`
	On    bool          `key:"on"`
}

func TestReadingSettings(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "secret"), []byte("from a file\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TRICKY", "a: [b # ${c}")
	bomb := "a0: &a0 [x, x]\n"
	for n := 1; n < 40; n++ {
		bomb += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", n, n, n-1, n-1)
	}
	for text, want := range map[string]string{
		"name: 007\nmask: a\nevery: 2d\nsize: 1KiB\non: Yes": "{007 [a] 48h0m0s 1.0 KiB  true}",
		"lone value":                           "{lone value [*] 1s 0 B  false}",
		"<<: {name: merged, on: true}\non: no": "{merged [*] 1s 0 B  false}",
		"name: ${TRICKY} $${TRICKY}":           "{a: [b # ${c} ${TRICKY} [*]",
		"name: ${file:secret}${NONE:-!}":       "{from a file! [*]",
		"\nname: ${NONE}":                      "t.yaml:2: the variable NONE is not set",
		"name: a\nmode: apend":                 `t.yaml:2: mode: "apend" is not allowed; did you mean "append"?`,
		"name: a\nevery: 5":                    `t.yaml:2: every: "5" is not a length of time`,
		"mask: a":                              `t.yaml:1: "name" needs a value`,
		"name: {{ a }}":                        "needs quotes",
		"name: &a [*a]":                        `no anchor is named "a"`,
		bomb:                                   "more than 1000000 values",
	} {
		var read sample
		node, err := Parse("t.yaml", []byte(text))
		if err == nil {
			node, err = Variables{Dir: dir}.Expand(node)
		}
		if err == nil {
			err = Decode(node, &read)
		}
		if got := fmt.Sprint(read, err); !strings.Contains(got, want) {
			t.Errorf("%.60q: %s, want %s", text, got, want)
		}
	}
}
