package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"trestle/internal/testserver"
)

// layers lists the packages under internal from the top down. A package may import those in later rows,
// and others inside its own entry. Packages in one row know nothing of each other.
var layers = [][]string{
	{"cli"},
	{"demo", "console", "api"},
	{"ops"},
	{"importer"},
	{"app"},
	{"engine", "reference"},
	{"workflow"},
	{"schedule"},
	{"step", "adapter"},
	{"queue"},
	{"store", "database"},
	{"relay", "entra"},
	{"expr", "conn"},
	{"mapping"},
	{"flatfile"},
	{"schema"},
	{"message", "setting"},
	{"csharp"},
	{"xml"},
	{"project", "dotnet"},
	{"xml/tree"},
	{"charset", "fault"},
}

func TestImportsRunDownward(t *testing.T) {
	t.Parallel()
	output, err := exec.Command("go", "list", "-f", "{{.ImportPath}} {{join .Imports \" \"}}", "../internal/...").Output()
	testserver.Must(t, err)
	place := func(path string) (folder string, row int) {
		for folder = strings.TrimPrefix(path, "trestle/internal/"); ; folder = folder[:strings.LastIndex(folder, "/")] {
			row = slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, folder) })
			if row >= 0 || !strings.Contains(folder, "/") {
				return folder, row
			}
		}
	}
	for line := range strings.Lines(string(output)) {
		paths := strings.Fields(line)
		folder, row := place(paths[0])
		if folder == "testserver" || strings.HasSuffix(paths[0], "test") {
			continue
		}
		if row < 0 {
			t.Errorf("%s is in no layer", paths[0])
		}
		for _, imported := range paths[1:] {
			if other, below := place(imported); strings.HasPrefix(imported, "trestle/internal/") && other != folder && below <= row {
				t.Errorf("%s imports %s, which is not below it", paths[0], imported)
			}
		}
	}
}
