package inspect

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"

	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/schema"
	"trestle/internal/setting"
	"trestle/internal/step"
)

func application() fstest.MapFS {
	return fstest.MapFS{
		"claim.xsd": {Data: []byte(`<schema xmlns="http://www.w3.org/2001/XMLSchema" targetNamespace="urn:c">
			<element name="Claim"><complexType><sequence><element name="Id" type="long"/><element name="Code" type="string"/></sequence>
			<attribute name="open" type="boolean"/></complexType></element></schema>`)},
		"json/note.json": {Data: []byte("\uFEFF" + `{"required": ["id"], "properties": {"on": {"format": "date"}, "sum": {"$ref": "../money.json"}}}`)},
		"money.json":     {Data: []byte(`{"type": "number", "multipleOf": 0.01}`)},
	}
}

func build(t *testing.T, files fstest.MapFS, yaml string) (step.Step, error) {
	t.Helper()
	catalog, err := schema.Load(files, []string{"claim.xsd"})
	if err != nil {
		t.Fatal(err)
	}
	entry, err := setting.Parse("step", []byte(yaml))
	if err != nil {
		t.Fatal(err)
	}
	settings, err := setting.Kinds[step.Settings]{&Validate{}, &Promote{}}.Decode(entry, "step")
	if err != nil {
		t.Fatal(err)
	}
	return settings.Build(&step.Env{Files: files, Schemas: catalog})
}

// check runs a step on some bodies together, and compares each one's error, or else its properties.
func check(t *testing.T, yaml string, cases map[string]string) {
	t.Helper()
	s, err := build(t, application(), yaml)
	if err != nil {
		t.Fatal(err)
	}
	var messages []*message.Message
	for body := range cases {
		messages = append(messages, message.New(&message.Source{Name: body, Body: message.BytesBody([]byte(body))}))
	}
	if err := s.Run(t.Context(), messages); err != nil {
		t.Fatal(err)
	}
	for _, m := range messages {
		got := m.Type
		for _, p := range m.Own {
			got += fmt.Sprintf("%s=%#v ", p.Name, p.Value.Native())
		}
		if fault.Of(m.Err) == fault.Permanent {
			got = m.Err.Error()
		}
		if want := cases[m.Source.Name]; got != want {
			t.Errorf("%s on %s\n got: %s (%v)\nwant: %s", yaml, m.Source.Name, got, m.Err, want)
		}
	}
}

func claim(inner string) string { return `<c:Claim xmlns:c="urn:c"` + inner + `</c:Claim>` }

func TestValidateUsesTheSchemaOfTheMessageOrTheOneNamed(t *testing.T) {
	good, bad := claim(`><Id>1</Id><Code/>`), claim(`><Id>x</Id><Code/>`)
	check(t, "validate", map[string]string{
		good: "urn:c#Claim", bad: `/Claim/Id: found "x", expected a whole number`,
		"<claim/>": "no schema defines claim; the nearest is urn:c#Claim, in claim.xsd",
	})
	check(t, "validate: claim.xsd", map[string]string{good: "urn:c#Claim", "<Other/>": "the root element is Other, expected urn:c#Claim"})
	if _, err := build(t, application(), "validate: gone.xsd"); fmt.Sprint(err) != "there is no schema gone.xsd" {
		t.Errorf("got %v", err)
	}
}

func TestValidateUsesAJSONSchemaAndThoseItRefersTo(t *testing.T) {
	check(t, "validate: json/note.json", map[string]string{
		`{"id": 1, "on": "2024-02-29", "sum": 19.99}`: "",
		`{"sum": 1e999999999}`:                        "the body is not JSON: the number at /sum is past the limit of 1000 digits",
		`{"id": 1`:                                    "the body is not JSON: unexpected EOF after offset 8",
		`{"sum": "5"}`:                                `/: missing property 'id'; /sum: got string, want number`,
		`{"id": 1, "on": "x"}`:                        `/on: 'x' is not valid date: parsing time "x" as "2006-01-02": cannot parse "x" as "2006"`,
		`{"id": 1, "id": 2}`:                          `the body is not JSON: duplicate object member name "id"`,
	})
}

func TestAJSONSchemaReachesNothingOutsideTheApplication(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was fetched", r.URL) }))
	defer server.Close()
	for _, target := range []string{server.URL + "/x.json", "file:///" + t.TempDir() + "/x.json", "../../x.json"} {
		files := application()
		files["a.json"] = &fstest.MapFile{Data: fmt.Appendf(nil, `{"$ref": %q}`, target)}
		if _, err := build(t, files, "validate: a.json"); !strings.Contains(fmt.Sprint(err), "there is no such file") {
			t.Errorf("%s: got %v", target, err)
		}
	}
}

const promotions = `promote: {Id: /Claim/Id, Code: /*/Code, Open: /*/@open, Twice: "2 * /*/Id", Rest: /*/Other}`

func TestPromotedFieldsHaveTheTypesOfTheirSchema(t *testing.T) {
	check(t, promotions, map[string]string{
		claim(` open="1"><Id>007</Id><Code>007</Code>`): `Id=7 Code="007" Open=true Twice=14 `,
		claim(`><Id/><Code/>`):                          `Code="" `,
		claim(`><Id>7x</Id>`):                           `Id, from /Claim/Id: found "7x", expected a whole number`,
		`<Claim><Id>007</Id></Claim>`:                   `Id="007" Twice=14 `,
	})
}

func TestPromoteDeclaresItsPropertiesForChecking(t *testing.T) {
	s, err := build(t, application(), promotions)
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]message.Kind{"Id": message.Number, "Code": message.Text, "Open": message.Bool, "Twice": message.Number, "Rest": message.Text}
	if got := s.(step.Declarer).Declares(); !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
