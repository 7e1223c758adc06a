package btm_test

import (
	"fmt"
	"html"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"trestle/internal/mapping"
	"trestle/internal/xml/tree"
)

// schemaOf spells out a schema. "R(a b? @c L*(x) n~ d=1)" has an optional b, a repeating L, a nillable n and a default.
// Square brackets hold a repeating sequence.
func schemaOf(short, space string) string {
	words := regexp.MustCompile(`(@?)(\w+)([?*]?)(~?)(?:=(\w+))?(\(?)|[)\[\]]`)
	text := words.ReplaceAllStringFunc(short, func(word string) string {
		if group, ok := map[string]string{")": "</sequence></complexType></element>", "[": `<sequence maxOccurs="unbounded">`, "]": "</sequence>"}[word]; ok {
			return group
		}
		m := words.FindStringSubmatch(word)
		about := ` name="` + m[2] + `"` + map[string]string{"?": ` minOccurs="0"`, "*": ` maxOccurs="unbounded"`}[m[3]] + map[string]string{"~": ` nillable="true"`}[m[4]]
		if m[5] != "" {
			about += ` default="` + m[5] + `"`
		}
		if m[1] != "" {
			return "<attribute" + about + "/>"
		} else if m[6] != "" {
			return "<element" + about + "><complexType><sequence>"
		}
		return "<element" + about + ` type="string"/>`
	})
	text = regexp.MustCompile(`((?:\s*<attribute[^>]*>)+)</sequence>`).ReplaceAllString(text, "</sequence>$1")
	if space != "" {
		space = ` elementFormDefault="qualified" targetNamespace="` + space + `"`
	}
	return `<schema xmlns="http://www.w3.org/2001/XMLSchema"` + space + ">" + text + "</schema>"
}

// drawing is a map from a root S to a root T.
type drawing struct {
	options, extra, sourceRoot string
	links, functoids           []string
	files                      fstest.MapFS
}

// What a link can begin at is a path under S, a box, a constant or a name.
type (
	box  int
	text string
	name string
)

func draw(source, target string) *drawing {
	return &drawing{files: fstest.MapFS{"S.xsd": {Data: []byte(schemaOf("S("+source+")", ""))}, "T.xsd": {Data: []byte(schemaOf("T("+target+")", ""))}}}
}

func pathOf(root, path string) string {
	spelt := ""
	for _, step := range strings.FieldsFunc("<Schema>/"+root+"/"+path, func(r rune) bool { return r == '/' }) {
		local, position, picks := strings.Cut(strings.TrimPrefix(step, "@"), "#")
		if picks {
			local += "' and position()='" + position
		}
		spelt += "/" + strings.Repeat("@", strings.Count(step, "@")) + "*[local-name()='" + local + "']"
	}
	return html.EscapeString(spelt)
}

func (d *drawing) connect(from any, to string) int {
	start := fmt.Sprint(from)
	switch from := from.(type) {
	case string:
		start = pathOf("S", from)
	case name:
		start = pathOf("S", string(from)) + `" Compiler-Copy-Directive="CopyName`
	}
	d.links = append(d.links, fmt.Sprintf(`<Link LinkID="%d" LinkFrom="%s" LinkTo="%s"/>`, len(d.links)+1, start, to))
	return len(d.links)
}

// link takes pairs of a start and a path under T.
func (d *drawing) link(ends ...any) *drawing {
	for i := 0; i < len(ends); i += 2 {
		d.connect(ends[i], pathOf("T", ends[i+1].(string)))
	}
	return d
}

func (d *drawing) functoid(about, content string, inputs ...any) box {
	id, parameters := len(d.functoids)+1, ""
	for i, in := range inputs {
		if constant, ok := in.(text); ok {
			parameters += fmt.Sprintf(`<Parameter Type="Constant" Value="%s" Guid="g%d"/>`, html.EscapeString(string(constant)), i)
		} else {
			parameters += fmt.Sprintf(`<Parameter Type="link" Value="%d" Guid="G%d"/>`, d.connect(in, fmt.Sprint(id)), i)
		}
	}
	d.functoids = append(d.functoids, fmt.Sprintf(`<Functoid FunctoidID="%d" %s><Input-Parameters>%s</Input-Parameters>%s</Functoid>`, id, about, parameters, content))
	return box(id)
}

func (d *drawing) f(fid int, inputs ...any) box {
	return d.functoid(fmt.Sprintf(`Functoid-FID="%d"`, fid), "", inputs...)
}

func (d *drawing) script(language, code string, inputs ...any) box {
	return d.functoid(`Functoid-FID="260"`, `<ScripterCode><Script Language="`+language+`"><![CDATA[`+code+`]]></Script></ScripterCode>`, inputs...)
}

// table makes a table of two columns from a scope and its cells.
func (d *drawing) table(gated string, scope any, cells ...any) box {
	rows := ""
	for i := 0; i < len(cells); i += 2 {
		rows += fmt.Sprintf(`<Row><Column Value="g%d"/><Column Value="g%d"/></Row>`, i+2, i+3)
	}
	return d.functoid(`Functoid-FID="703"`, `<TableLoopingData Gated="`+gated+`">`+rows+`</TableLoopingData>`, append([]any{scope, text("2")}, cells...)...)
}

func (d *drawing) constant(path, value string) {
	d.extra += `<TreeValues><ConstantValues><Value Query="` + pathOf("T", path) + `" value="` + html.EscapeString(value) + `"/></ConstantValues></TreeValues>`
}

func (d *drawing) file(path, content string) { d.files[path] = &fstest.MapFile{Data: []byte(content)} }

func (d *drawing) save() fstest.MapFS {
	d.file("M.btm", `<mapsource Version="2" `+d.options+`><SrcTree `+d.sourceRoot+`><Reference Location=".\s.xsd"/></SrcTree><TrgTree><Reference Location=".\T.xsd"/></TrgTree>`+
		d.extra+"<Pages><Page><Links>"+strings.Join(d.links, "")+"</Links><Functoids>"+strings.Join(d.functoids, "")+"</Functoids></Page></Pages></mapsource>")
	return d.files
}

func (d *drawing) load(t testing.TB) *mapping.Map {
	t.Helper()
	m, err := mapping.Load(d.save(), "M.btm", mapping.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func parse(t testing.TB, xml string) *tree.Doc {
	t.Helper()
	doc, err := tree.Parse([]byte(xml))
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

// run returns the result without its namespace declarations, or else the error.
func run(m *mapping.Map, doc *tree.Doc) string {
	result, err := m.Append(nil, mapping.Input{Doc: doc, Now: time.Date(2030, 1, 31, 23, 4, 5, 6, time.FixedZone("", 3600))})
	if err != nil {
		return err.Error()
	}
	return regexp.MustCompile(` xmlns:\w+="[^"]*"`).ReplaceAllString(string(result), "")
}

// expect maps what S holds to what T must hold.
func (d *drawing) expect(t *testing.T, source, target string) {
	t.Helper()
	if got := run(d.load(t), parse(t, `<S xmlns:xsi="`+tree.InstanceNamespace+`">`+source+"</S>")); got != "<T>"+target+"</T>" {
		t.Errorf("got  %s\nwant <T>%s</T>", got, target)
	}
}

func contains(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s", want, got)
		}
	}
}
