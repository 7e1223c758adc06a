package infer

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing/fstest"

	"trestle/internal/flatfile"
	"trestle/internal/project"
	"trestle/internal/xml/xsd"
)

const previewed = 3

// printer writes an indented XSD.
type printer struct {
	*Result
	out    bytes.Buffer
	depth  int
	groups map[string]bool
}

// attribute spells one attribute, with a space before it.
func attribute(name string, value any) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, fmt.Append(nil, value)) // a Builder cannot fail
	return fmt.Sprintf(` %s="%s"`, name, strings.ReplaceAll(escaped.String(), "&#34;", "&quot;"))
}

// characters spells a delimiter or wrap character, as codes if it cannot be seen.
func characters(name, valueName, text string) string {
	if !strings.ContainsAny(text, "\t\r\n ") {
		return attribute(name+"_type", "char") + attribute(valueName, text)
	}
	var codes []string
	for _, c := range text {
		codes = append(codes, fmt.Sprintf("0x%X", c))
	}
	return attribute(name+"_type", "hex") + attribute(valueName, strings.Join(codes, " "))
}

func delimitedBy(delimiter, order string) string {
	info := attribute("structure", "delimited")
	if delimiter != "" {
		info += characters("child_delimiter", "child_delimiter", delimiter) + attribute("child_order", order)
	}
	return info
}

func when(holds bool, text string) string {
	if holds {
		return text
	}
	return ""
}

func (p *printer) line(text string) {
	p.out.WriteString(strings.Repeat("  ", p.depth) + text + "\n")
}

func (p *printer) element(name, attributes string, content func()) {
	p.line("<xs:" + name + attributes + ">")
	p.depth++
	content()
	p.depth--
	p.line("</xs:" + name + ">")
}

// annotate writes notes, each given as its name and attributes. Those without attributes are left out.
func (p *printer) annotate(notes ...string) {
	p.element("annotation", "", func() {
		p.element("appinfo", "", func() {
			for _, note := range notes {
				if strings.Contains(note, " ") {
					p.line("<" + note + "/>")
				}
			}
		})
	})
}

func (r *Result) writeSchema() []byte {
	p, o := &printer{Result: r, groups: map[string]bool{}}, r.options
	for _, record := range r.Records {
		p.groups[record.Name] = true
	}
	p.line(`<?xml version="1.0" encoding="utf-8"?>`)
	namespaces := attribute("xmlns:xs", xsd.Namespace) + attribute("xmlns:b", flatfile.BizTalkNamespace) + attribute("xmlns:t", flatfile.Namespace) +
		when(o.Namespace != "", attribute("xmlns", o.Namespace)+attribute("targetNamespace", o.Namespace))
	p.element("schema", namespaces, func() {
		p.annotate(
			`editor:schemaInfo xmlns:editor="`+flatfile.BizTalkNamespace+`/SchemaEditorExtensions" namespaceAlias="b"`+
				` extensionClass="Microsoft.BizTalk.FlatFileExtension.FlatFileExtension" standardName="Flat File"`,
			`b:schemaInfo standard="Flat File"`+attribute("root_reference", o.Root)+attribute("codepage", r.Charset)+` pad_char_type="char" default_pad_char=" "`+
				when(r.ByBytes, ` count_positions_by_byte="true"`)+
				when(r.shortLines, ` allow_early_termination="true" early_terminate_optional_fields="true"`),
			"t:file"+when(r.Header, ` header="names"`)+when(r.TitleRows > 0 && !r.Header, attribute("title_rows", r.TitleRows))+when(r.BOM, ` byte_order_mark="true"`))
		p.root()
	})
	return p.out.Bytes()
}

func (p *printer) root() {
	name := attribute("name", p.options.Root)
	switch {
	case p.Layout == Lines:
		order := "infix"
		if p.lastLineEnd {
			order = "postfix"
		}
		p.complex(name, delimitedBy(p.LineEnd, order), func() { p.fields(p.Records[0]) })
	case p.shape == nil:
		p.complex(name, delimitedBy(p.LineEnd, "postfix"), func() { p.part(&part{record: p.Records[0], repeats: p.options.OneMessage}) })
	default:
		p.complex(name, delimitedBy(p.LineEnd, "postfix"), func() { p.parts(p.shape) })
	}
}

func (p *printer) complex(attributes, info string, members func()) {
	p.element("element", attributes, func() {
		p.annotate("b:recordInfo" + info)
		p.element("complexType", "", func() { p.element("sequence", "", members) })
	})
}

func (p *printer) parts(parts []*part) {
	for _, one := range parts {
		p.part(one)
	}
}

func (p *printer) part(one *part) {
	occurs := when(one.optional, ` minOccurs="0"`) + when(one.repeats, ` maxOccurs="unbounded"`)
	switch record := one.record; {
	case one.choice:
		p.element("choice", occurs, func() { p.parts(one.members) })
	case record == nil:
		name := unique(one.members[0].record.Name+"Group", p.groups)
		p.complex(attribute("name", name)+occurs, delimitedBy(p.LineEnd, "infix"), func() { p.parts(one.members) })
	default:
		info := delimitedBy(p.Delimiter, "infix")
		if p.Layout == Positional {
			info = attribute("structure", "positional")
		} else if record.Tag != "" {
			info = delimitedBy(p.Delimiter, "prefix")
		}
		info += when(record.Tag != "", attribute("tag_name", p.tagQuote+record.Tag+p.tagQuote))
		p.complex(attribute("name", record.Name)+occurs, info, func() { p.fields(record) })
	}
}

func (p *printer) fields(record *Record) {
	for i, f := range record.Fields {
		info, own := attribute("sequence_number", i+1), ""
		if p.Layout == Positional {
			offset := f.offset + count(i == 0)*len([]rune(record.Tag))
			info += attribute("pos_offset", offset) + attribute("pos_length", f.Width) + when(f.right, ` justification="right"`)
		} else if p.Quote != "" {
			info += characters("wrap_char", "wrap_char", p.Quote)
			own += when(!f.alwaysQuote, ` wrap="needed"`)
		}
		info += when(f.Format != "", attribute("datetime_format", f.Format))
		if p.Header && f.Title != f.Name {
			own += when(f.Title == "", ` untitled="true"`) + when(f.Title != "", attribute("title", f.Title))
		}
		declaration := attribute("name", f.Name) + attribute("type", "xs:"+f.Type) + when(f.optional, ` minOccurs="0"`) + when(f.nillable, ` nillable="true"`)
		p.element("element", declaration, func() { p.annotate("b:fieldInfo"+info, "t:field"+own) })
	}
}

// prove reads the sample with the schema.
func (r *Result) prove(sample []byte) error {
	const path = "inferred.xsd"
	schema, err := xsd.NewLoader(project.New(fstest.MapFS{path: {Data: r.Schema}})).Load(path)
	if err != nil {
		return err
	}
	grammar, err := flatfile.Compile(schema, schema.Elements[0])
	if err != nil {
		return err
	}
	for reader := flatfile.NewReader(bytes.NewReader(sample), grammar, flatfile.Options{}); ; r.Messages++ {
		record, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF), r.totalsLine > 0 && record.Line == r.totalsLine:
			return r.checkCount()
		case err == nil && record.Fault != nil:
			err = record.Fault
		case err == nil:
			err = schema.Validate(record.Doc)
		}
		if err != nil {
			return fmt.Errorf("read as %s text, the sample fails: %w", r.Layout, err)
		}
		if len(r.Preview) < previewed {
			r.Preview = append(r.Preview, record.Doc)
		}
	}
}

// checkCount makes sure that no title was read as a record, and no record skipped as a title.
func (r *Result) checkCount() error {
	if fields := r.Records[0].Fields; r.shape == nil && !r.options.OneMessage && len(fields) > 0 && r.Messages != len(fields[0].values) {
		return fmt.Errorf("the sample has %d records, but a schema for them reads %d: nothing tells its titles from its records", len(fields[0].values), r.Messages)
	}
	return nil
}
