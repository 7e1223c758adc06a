package infer

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"trestle/internal/project"
	"trestle/internal/xml/jsonxml"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xsd"
)

// inferred returns the schema of a sample, loaded, and its fields on one line.
func inferred(t rapid.TB, sample string, options Options) (*xsd.Schema, string) {
	t.Helper()
	text, fields, err := Schema([]byte(sample), options)
	if err != nil {
		t.Fatal(err)
	}
	s, err := xsd.NewLoader(project.New(fstest.MapFS{"a.xsd": {Data: text}})).Load("a.xsd")
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	var found []string
	for _, f := range fields {
		found = append(found, f.Path+":"+f.Type+map[bool]string{true: "?"}[f.Optional]+map[bool]string{true: "+"}[f.Repeats])
	}
	return s, strings.Join(found, " ")
}

func TestFieldsOfXMLGetTheNarrowestSafeType(t *testing.T) {
	_, got := inferred(t, `<O xmlns="urn:o"><L n="1"><Zip>01234</Zip><Sum>1</Sum><On>2024-01-02</On><Tel>+4412</Tel><Tag>a</Tag><Tag>b</Tag></L>
		<L><Zip>91234</Zip><Ok>true</Ok><Sum>1.50</Sum><On>2024-01-03</On><Tel>4413</Tel></L><Day>01/02/2024</Day><Id>5</Id></O>`,
		Options{Types: map[string]string{"Id": "string"}})
	want := "/O/L/Zip:string /O/L/Ok:boolean? /O/L/Sum:decimal /O/L/On:date /O/L/Tel:string /O/L/Tag:string?+ /O/L/@n:long? /O/Day:string /O/Id:string"
	if got != want {
		t.Errorf(" got: %s\nwant: %s", got, want)
	}
}

func TestASchemaFromJSONWritesTheSameJSONBack(t *testing.T) {
	records := []string{
		`{"@k":1,"id":1,"code":"42","sum":1.50,"tags":["a"],"at":"2024-01-02T10:00:00Z","to":{"post code":"x"},"grid":[1e3,2]}`,
		`{"@k":2,"id":2,"code":"43","sum":null,"ok":true,"at":"2024-01-02T10:00:00Z","to":{"post code":""}}`,
	}
	s, _ := inferred(t, "["+strings.Join(records, ",")+"]", Options{Root: "Order", Namespace: "urn:o&o"})
	for _, record := range records {
		doc, err := jsonxml.NewDecoder(s.Elements[0].Name, s.Elements[0]).Decode([]byte(record))
		if err != nil {
			t.Fatal(err)
		}
		back, _ := new(jsonxml.Encoder).Append(nil, doc, s)
		if err := s.Validate(doc); err != nil || string(back) != record {
			t.Errorf(" got: %s, %v\nwant: %s", back, err, record)
		}
	}
}

func TestAnOverrideMustNameAFieldAndAType(t *testing.T) {
	for want, types := range map[string]map[string]string{
		"the sample has no field b": {"b": "int"}, "money is not a type of XML Schema": {"a": "money"},
	} {
		if _, _, err := Schema([]byte(`{"a":1}`), Options{Types: types}); fmt.Sprint(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func drawElement(t *rapid.T, depth int) string {
	name := rapid.SampledFrom([]string{"a", "b", "c", "o:a", "x:a"}).Draw(t, "name")
	text := "<" + name + rapid.SampledFrom([]string{"", "", ` k="1"`, ` k=""`, ` x:k="1"`}).Draw(t, "attribute") + ">"
	for range rapid.IntRange(0, 4-depth).Draw(t, "children") {
		text += drawElement(t, depth+1)
	}
	return text + rapid.SampledFrom([]string{"", " ", "1", "2.5", "x"}).Draw(t, "text") + "</" + name + ">"
}

func TestAnInferredSchemaAcceptsItsXMLSample(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sample := `<o:r xmlns:o="urn:o" xmlns:x="urn:x">` + drawElement(t, 0) + drawElement(t, 0) + `</o:r>`
		s, _ := inferred(t, sample, Options{})
		doc, _ := tree.Parse([]byte(sample))
		if err := s.Validate(doc); err != nil {
			t.Fatalf("%s: %v", sample, err)
		}
	})
}
