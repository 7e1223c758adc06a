package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"trestle/internal/testserver"
)

func TestAWrongApplicationIsRefusedWithItsLine(t *testing.T) {
	for _, c := range []struct{ name, old, replacement, want string }{
		{"misspelt key", "mask:", "maks:", `unknown key "maks"; did you mean "mask"?`},
		{"misspelt step", "- validate", "- valdate", `unknown step "valdate"; did you mean "validate"?`},
		{"misspelt section", "\nsend:", "\nsned:", `did you mean "send"?`},
		{"wrong duration", "cache: 5m", "cache: five", `cache: "five" is not a length of time`},
		{"unknown connection", "connection: warehouse", "connection: warehous", "warehous"},
		{"missing map", "maps/claim-row.yaml", "maps/none.yaml", "maps/none.yaml"},
		{"broken filter", `== "claims"`, `== `, "filter"},
		{"unknown port", `== "claims"`, `== "claim"`, `no receive port is named "claim"`},
		{"misspelt property", `BTS.ReceivePortName ==`, `ClaimTpye ==`, `did you mean "ClaimType"?`},
		{"text against a number", `BTS.ReceivePortName == "claims"`, `ClaimId > 5`, "ClaimId is text, but is compared with a number"},
		{"unquoted mask", `["*.txt", "*.xml"]`, "*.txt", "needs quotes"},
		{"a key twice", "        cache: 5m", "        into: Again", "already defined"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := fromTemplate(t, "claims")
			before, _, _ := strings.Cut(s.read("trestle.yaml"), strings.TrimPrefix(c.old, "\n"))
			if c.old[0] == '\n' {
				before, _, _ = strings.Cut(s.read("trestle.yaml"), c.old)
				before += "\n"
			}
			s.edit("trestle.yaml", c.old, c.replacement)
			_, complaint := s.run(1, "check")
			contains(t, complaint, "trestle.yaml:"+strconv.Itoa(strings.Count(before, "\n")+1)+":", c.want)
		})
	}
}

func TestCheckNeedsNoSecretsButRunDoes(t *testing.T) {
	t.Parallel()
	s := fromTemplate(t, "claims")
	s.edit("trestle.yaml", "${WAREHOUSE:-sqlite:warehouse.db}", "${UNSET_WAREHOUSE}")
	var parts []string
	for _, part := range s.records("check") {
		parts = append(parts, part.Kind+" "+part.Name)
	}
	equal(t, parts, []string{"receive claims", "send warehouse", "schema schemas/Claim.xsd", "map maps/claim-row.yaml"})
	_, complaint := s.run(1, "run", "--once")
	contains(t, complaint, "trestle.yaml:", "UNSET_WAREHOUSE is not set")
}

func TestIncludedFilesAndWindowsLineEndsAreRead(t *testing.T) {
	t.Parallel()
	s := fromTemplate(t, "starter")
	receive, send, _ := strings.Cut(s.read("trestle.yaml"), "send:")
	s.write("trestle.yaml", "\ufeff"+strings.ReplaceAll(receive+"include: ports/*.yaml\n", "\n", "\r\n"))
	s.write("ports/send.yaml", "send:"+send)
	s.write("in/orders.csv", s.read("samples/orders.csv"))
	s.write("in/dropped-by-a-partner.xsd", "not a schema")
	s.run(0, "run", "--once")
	equal(t, s.read("out/orders.jsonl"), `{"order":"A-1","customer":"Hale, Greta","total":"59.97"}
{"order":"A-2","customer":"Omar Pryce","total":"3.50"}
`)
}

func TestInitReplacesNothingAndWrongUsageEndsWithTwo(t *testing.T) {
	t.Parallel()
	s := newSite(t, "name: mine\n")
	s.run(1, "init")
	equal(t, s.files("."), map[string]string{"trestle.yaml": "name: mine\n"})
	s.run(2, "resume")
	s.run(2, "messages", "--state", "lost")
	s.run(2, "launch")
}

func TestEveryExampleChecksAndFitsTheSchemaForEditors(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("../examples/*/trestle.yaml")
	testserver.Must(t, err)
	for _, file := range files {
		s := fromTemplate(t, filepath.Base(filepath.Dir(file)))
		s.run(0, "check")
		schema, err := jsonschema.NewCompiler().Compile(filepath.Join(s.dir, ".trestle/trestle.schema.json"))
		testserver.Must(t, err)
		validate := func(text string) error {
			data, err := yaml.YAMLToJSON([]byte(text))
			testserver.Must(t, err)
			value, err := jsonschema.UnmarshalJSON(strings.NewReader(string(data)))
			testserver.Must(t, err)
			return schema.Validate(value)
		}
		testserver.Must(t, validate(s.read("trestle.yaml")))
		if validate(strings.Replace(s.read("trestle.yaml"), "steps:", "stpes:", 1)) == nil {
			t.Errorf("%s: the schema accepts a misspelt key", file)
		}
	}
}

func TestTheReferencePagesAreCurrent(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.run(0, "reference", "pages")
	for name, want := range s.files("pages") {
		if got, _ := os.ReadFile(filepath.Join("../docs/reference", name)); string(got) != want {
			t.Errorf("%s is out of date: run `go run ./cmd/trestle reference docs/reference`", name)
		}
	}
}

func TestChangingAMaskDoesNotRepeatFilesThatWereLeftInPlace(t *testing.T) {
	t.Parallel()
	s := fromTemplate(t, "starter")
	s.edit("trestle.yaml", `mask: "*.csv"`, "after: leave\n        mask: \"*.csv\"")
	s.write("in/orders.csv", s.read("samples/orders.csv"))
	s.run(0, "run", "--once")
	s.edit("trestle.yaml", `"*.csv"`, `["*.csv", "*.txt"]`)
	s.run(0, "run", "--once")
	equal(t, strings.Count(s.read("out/orders.jsonl"), "\n"), 2)
}
