package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"trestle/internal/flatfile/infer"
	"trestle/internal/message"
	xmlinfer "trestle/internal/schema/infer"
)

// maxSample is the size of the largest sample.
const maxSample = 64 << 20

type inferCommand struct {
	Sample string `arg:"" help:"A file of flat text, XML or JSON, or - for standard input."`
	Out    string `short:"o" placeholder:"X.xsd" help:"Where to write the schema. Without it the schema is printed, and the findings go to standard error."`

	Root      string            `placeholder:"NAME" help:"The name of the root element."`
	Record    string            `placeholder:"NAME" help:"The name of an untagged record."`
	Namespace string            `placeholder:"URI" help:"The target namespace."`
	Names     []string          `placeholder:"NAME" help:"The fields' names, in order. An empty one keeps the name that was found."`
	Types     map[string]string `name:"type" aliases:"types" mapsep:"none" placeholder:"FIELD=TYPE" help:"A field's XSD type, such as Amount=decimal or Born=date:dd/MM/yyyy. Repeat it for each field."`
	Dates     *string           `enum:"dmy,mdy" placeholder:"dmy|mdy" help:"The order of day and month, where the sample does not show it."`

	Layout     *string  `enum:"delimited,positional,lines" placeholder:"KIND" help:"delimited, positional, or lines for one record with a field on each line."`
	Charset    string   `placeholder:"NAME" help:"The character set, if not UTF-8 or named by a byte order mark."`
	Delimiter  string   `placeholder:"TEXT" help:"What separates the fields; tab for a tab."`
	Quote      string   `placeholder:"CHAR" help:"What wraps a value, or none."`
	Widths     []string `sep:"none" placeholder:"[TAG=]N,N" help:"The widths of positional fields. Repeat it for each tag, leaving the tag itself out."`
	Header     *bool    `negatable:"" help:"Whether a row names the columns."`
	TitleRows  *int     `placeholder:"N" help:"How many lines of titles come first, not counting blank ones."`
	Tags       *bool    `negatable:"" help:"Whether each line begins with a tag that tells its kind."`
	TagWidth   int      `placeholder:"N" help:"The width of a positional record's tag."`
	OneMessage bool     `help:"Make the whole file one message, instead of each record."`
}

// findings is what infer reports, in either form.
type findings struct {
	Facts   [][2]string  `json:"-"`
	Format  string       `json:"format"`
	Fields  []foundField `json:"fields"`
	Preview []string     `json:"preview,omitempty"`
	Doubts  []string     `json:"doubts,omitempty"`
	Step    string       `json:"step"`
}

type foundField struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Width   int    `json:"width,omitempty"`
	Example string `json:"example"`
}

func (c *inferCommand) Run(s *session) error {
	var schema []byte
	var found findings
	err := s.withMessage(c.Sample, func(m *message.Message) error {
		sample, err := io.ReadAll(io.LimitReader(m.Body.Open(), maxSample+1))
		switch {
		case err != nil:
		case len(sample) > maxSample:
			err = fmt.Errorf("a sample may have at most %d MiB: give the first lines of the file", maxSample>>20)
		case c.Layout == nil && c.Delimiter == "" && c.Widths == nil && xmlinfer.Format(sample) != "":
			schema, found, err = c.fromTree(sample)
		default:
			schema, found, err = c.fromText(sample)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", c.Sample, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if c.Out == "" {
		aside := *s
		aside.out = bufio.NewWriter(s.err)
		_, err = s.out.Write(schema)
		return cmp.Or(err, found.print(&aside), aside.out.Flush())
	}
	if err := c.save(schema); err != nil {
		return err
	}
	return found.print(s)
}

func (c *inferCommand) save(schema []byte) error {
	sample, _ := os.Stat(c.Sample)
	if out, err := os.Stat(c.Out); err == nil && os.SameFile(sample, out) {
		return usageError{fmt.Errorf("%s is the sample: name another file for the schema", c.Out)}
	}
	if err := os.MkdirAll(filepath.Dir(c.Out), 0o750); err != nil {
		return err
	}
	return os.WriteFile(c.Out, schema, 0o644) //nolint:gosec // a schema is source code, and holds no data
}

func (c *inferCommand) schemaPath() string {
	return filepath.ToSlash(cmp.Or(c.Out, "schemas/X.xsd"))
}

func (c *inferCommand) fromTree(sample []byte) ([]byte, findings, error) {
	schema, fields, err := xmlinfer.Schema(sample, xmlinfer.Options{Root: c.Root, Namespace: c.Namespace, Types: c.Types})
	found := findings{Format: xmlinfer.Format(sample), Step: "- decode: " + c.schemaPath()}
	if found.Format == "json" {
		found.Step = "- decode: json\n  root: " + c.schemaPath()
	}
	for _, f := range fields {
		if f.Repeats {
			f.Type += ", repeats"
		}
		if f.Optional {
			f.Type += ", optional"
		}
		found.Fields = append(found.Fields, foundField{Name: f.Path, Type: f.Type, Example: f.Example})
	}
	return schema, found, err
}

func (c *inferCommand) options() (infer.Options, error) {
	o := infer.Options{
		Charset: c.Charset, Delimiter: c.Delimiter, Quote: c.Quote, Header: c.Header, TitleRows: c.TitleRows, Tags: c.Tags, TagWidth: c.TagWidth,
		Names: c.Names, Types: c.Types, Root: c.Root, Record: c.Record, Namespace: c.Namespace, OneMessage: c.OneMessage, Widths: map[string][]int{},
	}
	if o.Delimiter == "tab" || o.Delimiter == `\t` {
		o.Delimiter = "\t"
	}
	if c.Layout != nil {
		o.Layout = *c.Layout
	}
	if c.Dates != nil {
		o.DayFirst = new(*c.Dates == "dmy")
	}
	for _, given := range c.Widths {
		at := strings.LastIndexByte(given, '=')
		tag := given[:max(at, 0)]
		for text := range strings.SplitSeq(given[at+1:], ",") {
			width, err := strconv.Atoi(strings.TrimSpace(text))
			if err != nil {
				return o, usageError{fmt.Errorf("--widths %s: expected numbers, as in 4,20,8 or DTL=4,20,8", given)}
			}
			o.Widths[tag] = append(o.Widths[tag], width)
		}
	}
	return o, nil
}

func (c *inferCommand) fromText(sample []byte) ([]byte, findings, error) {
	options, err := c.options()
	if err != nil {
		return nil, findings{}, err
	}
	r, err := infer.Schema(sample, options)
	if err != nil {
		return nil, findings{}, err
	}
	found := findings{Format: r.Layout, Facts: factsOf(r), Doubts: r.Doubts, Step: "- decode: " + c.schemaPath()}
	if r.Header {
		found.Step += "\n  header: names"
	}
	found.Step += "\n- validate"
	for _, record := range r.Records {
		for _, f := range record.Fields {
			field := foundField{f.Name, strings.TrimSpace(f.Type + " " + f.Format), f.Width, f.Example}
			if record.Tag != "" {
				field.Name = record.Name + "." + f.Name
			}
			found.Fields = append(found.Fields, field)
		}
	}
	for _, doc := range r.Preview {
		found.Preview = append(found.Preview, doc.String())
	}
	return r.Schema, found, nil
}

func factsOf(r *infer.Result) (facts [][2]string) {
	add := func(holds bool, name string, value any) {
		if holds {
			facts = append(facts, [2]string{name, fmt.Sprint(value)})
		}
	}
	add(r.Delimiter != "", "Delimiter", strconv.Quote(r.Delimiter))
	add(r.Layout == infer.Delimited, "Quote", cmp.Or(r.Quote, "none"))
	add(true, "Code page", r.Charset)
	add(r.ByBytes, "Widths", "in bytes")
	add(true, "Line end", strings.NewReplacer("\r", "CR", "\n", "LF").Replace(r.LineEnd))
	add(r.TitleRows > 0, "Title rows", r.TitleRows)
	add(r.Layout != infer.Lines && r.Nesting == "", "Header row", map[bool]string{true: "yes", false: "no"}[r.Header])
	add(r.Nesting != "", "Records", r.Nesting)
	add(true, "Messages", r.Messages)
	return facts
}

func (f findings) print(s *session) error {
	if s.json {
		return s.emit(f)
	}
	facts := s.table("Format", f.Format)
	for _, fact := range f.Facts {
		facts.row(fact[0], fact[1])
	}
	if err := facts.end(); err != nil {
		return err
	}
	fmt.Fprintln(s.out)
	fields := s.table("FIELD", "TYPE", "EXAMPLE")
	for _, field := range f.Fields {
		if field.Width > 0 {
			field.Type += fmt.Sprintf(", %d wide", field.Width)
		}
		fields.row(field.Name, field.Type, fmt.Sprintf("%.60s", field.Example))
	}
	if err := fields.end(); err != nil {
		return err
	}
	fmt.Fprintln(s.out)
	for _, message := range f.Preview {
		fmt.Fprintf(s.out, "%.600s\n", oneLine(message))
	}
	fmt.Fprintf(s.out, "\nThe step for trestle.yaml:\n\n%s\n", f.Step)
	for _, doubt := range f.Doubts {
		s.say("\nCheck: %s.", doubt)
	}
	return nil
}
