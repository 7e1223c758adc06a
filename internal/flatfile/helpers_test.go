package flatfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing/fstest"

	"trestle/internal/project"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xsd"
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

const (
	lines   = `child_delimiter_type="hex" child_delimiter="0xD 0xA" child_order="postfix"`
	between = `child_delimiter_type="hex" child_delimiter="0xD 0xA" child_order="infix"`
	commas  = `child_delimiter_type="char" child_delimiter="," child_order="infix"`
	fixed   = `structure="positional"`
	quoted  = `wrap_char_type="char" wrap_char="&quot;"`
)

func by(delimiter, order string) string {
	return fmt.Sprintf(`child_delimiter_type="char" child_delimiter="%s" child_order="%s"`, delimiter, order)
}

func tagged(tag string) string { return fmt.Sprintf(`tag_name="%s" `, tag) + by(",", "prefix") }

func width(n int) string { return fmt.Sprintf(`pos_length="%d" `, n) }

// declare reads a name such as Line*, Note? or Amount:decimal into the attributes of its declaration.
func declare(name string) string {
	occurs := map[byte]string{'?': ` minOccurs="0"`, '*': ` minOccurs="0" maxOccurs="unbounded"`, '+': ` maxOccurs="unbounded"`, '~': ` nillable="true"`}
	return fmt.Sprintf(`name="%s"`, strings.TrimRight(name, "?*+~")) + occurs[name[len(name)-1]]
}

func note(kind, info string) string {
	return `<xs:annotation><xs:appinfo><b:` + kind + ` ` + info + `/></xs:appinfo></xs:annotation>`
}

func fld(name string, info ...string) string {
	name, typ, _ := strings.Cut(name, ":")
	element := "element"
	if name[0] == '@' {
		element, name = "attribute", name[1:]
	}
	return fmt.Sprintf(`<xs:%s %s type="xs:%s">%s</xs:%[1]s>`, element, declare(name), cmp.Or(typ, "string"), note("fieldInfo", strings.Join(info, " ")))
}

// rec declares a record. A member that is only a name is a plain field.
func rec(name, info string, members ...string) string {
	var elements, attributes string
	for _, m := range members {
		if m[0] != '<' {
			m = fld(m)
		}
		if strings.HasPrefix(m, "<xs:attribute") {
			attributes += m
		} else {
			elements += m
		}
	}
	return fmt.Sprintf(`<xs:element %s>%s<xs:complexType><xs:sequence>%s</xs:sequence>%s</xs:complexType></xs:element>`,
		declare(name), note("recordInfo", info), elements, attributes)
}

func anyOf(members ...string) string {
	return `<xs:choice maxOccurs="unbounded">` + strings.Join(members, "") + `</xs:choice>`
}

func tryCompile(info, root string) (*Grammar, error) {
	text := `<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema" xmlns:b="` + BizTalkNamespace + `">` +
		note("schemaInfo", `standard="Flat File" `+info) + root + `</xs:schema>`
	schema, err := xsd.NewLoader(project.New(fstest.MapFS{"s.xsd": {Data: []byte(text)}})).Load("s.xsd")
	if err != nil {
		return nil, err
	}
	return Compile(schema, schema.Elements[0])
}

func compile(t failer, info, root string) *Grammar {
	t.Helper()
	g, err := tryCompile(info, root)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return g
}

func readAll(g *Grammar, options Options, input io.Reader) ([]Record, error) {
	var records []Record
	for r := NewReader(input, g, options); ; {
		record, err := r.Next()
		if errors.Is(err, io.EOF) {
			return records, nil
		} else if err != nil {
			return records, err
		}
		records = append(records, record)
	}
}

// outline spells an element briefly, as in Line(a=1 b=2).
func outline(doc *tree.Doc, n tree.Node) string {
	var parts []string
	for a := n + 1; a < doc.Content(n); a++ {
		if doc.Kind(a) == tree.Attribute {
			parts = append(parts, "@"+doc.Name(a).Local+"="+doc.Value(a))
		}
	}
	for child := range doc.Elements(n) {
		parts = append(parts, outline(doc, child))
	}
	if parts == nil {
		return doc.Name(n).Local + "=" + doc.Value(n)
	}
	return doc.Name(n).Local + "(" + strings.Join(parts, " ") + ")"
}

// summary reads text, and spells its messages without their roots, its bad records after !, and a final fault after !!.
func summary(g *Grammar, options Options, text string) string {
	records, err := readAll(g, options, strings.NewReader(text))
	var parts []string
	for _, r := range records {
		if r.Fault != nil {
			parts = append(parts, fmt.Sprintf("!%q %v", r.Raw, r.Fault))
			continue
		}
		part := strings.TrimPrefix(outline(r.Doc, r.Doc.RootElement()), g.root.name.Local)
		for _, note := range r.Notes {
			part += " #" + note
		}
		parts = append(parts, part)
	}
	if err != nil {
		parts = append(parts, "!!"+err.Error())
	}
	return strings.Join(parts, " ")
}

// fits compares with a text in which … stands for anything.
func fits(got, want string) bool {
	return regexp.MustCompile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(want), "…", ".*") + `$`).MatchString(got)
}
