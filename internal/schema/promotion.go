package schema

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"trestle/internal/message"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
	"trestle/internal/xml/xsd"
)

// Promotion is a field that a schema makes a property.
type Promotion struct {
	Name string // of the property; for a distinguished field, its path with dots: Order.Header.Total
	Converter
	Distinguished bool

	path  *xpath.Expr
	field Field
}

// Path leads to the field.
func (p *Promotion) Path() *xpath.Expr { return p.path }

// Simple returns the type of the field, or nil if the schema does not say.
func (p *Promotion) Simple() *xsd.Simple { return p.field.Type }

// IsSystemPrefix reports whether a prefix is that of properties which are compiled into BizTalk.
func IsSystemPrefix(prefix string) bool {
	return slices.Contains(slices.Collect(maps.Values(systemPrefixes)), prefix)
}

// systemPrefixes names the property schemas that are compiled into BizTalk, by namespace.
var systemPrefixes = map[string]string{
	BizTalk + "/system-properties":          "BTS",
	BizTalk + "/file-properties":            "FILE",
	BizTalk + "/ftp-properties":             "FTP",
	BizTalk + "/http-properties":            "HTTP",
	BizTalk + "/messagetracking-properties": "MessageTracking",
	BizTalk + "/mime-properties":            "MIME",
	BizTalk + "/msmq-properties":            "MSMQ",
	BizTalk + "/pop3-properties":            "POP3",
	BizTalk + "/smtp-properties":            "SMTP",
	BizTalk + "/soap-properties":            "SOAP",
	BizTalk + "/sql-properties":             "SQL",
	BizTalk + "/xmlnorm-properties":         "XMLNORM",

	"http://schemas.microsoft.com/BizTalk/2005/error-report":                       "ErrorReport",
	"http://schemas.microsoft.com/BizTalk/2006/01/Adapters/WCF-properties":         "WCF",
	"http://schemas.microsoft.com/BizTalk/2012/Adapter/BrokeredMessage-properties": "SBMessaging",
	"http://schemas.microsoft.com/BizTalk/2012/Adapter/sftp-properties":            "SFTP",
	"http://schemas.microsoft.com/Edi/PropertySchema":                              "EDI",
}

func (t *Type) readPromotions(properties propertyFinder) error {
	for _, note := range t.Element.Info.Find(BizTalk, "properties").Children() {
		if note.Get("xpath") == "" {
			continue
		}
		path, err := xpath.Compile(note.Get("xpath"), optionsAt(note))
		if err != nil {
			return fmt.Errorf("a promotion of %s: %w", t.Element.Name.Local, err)
		}
		p := &Promotion{Distinguished: note.Get("distinguished") == "true", path: path}
		p.field, _ = t.Field(path.Syntax)
		p.Converter = ConverterFor(p.field.Type)
		if p.Distinguished {
			p.Name = strings.Join(locals(p.field.names), ".")
		} else {
			properties.describe(p, t.File, note)
		}
		if p.Name != "" { // the editor leaves a promotion behind when its field is removed
			t.Promotions = append(t.Promotions, p)
		}
	}
	return nil
}

func optionsAt(note xsd.Note) xpath.Options {
	return xpath.Options{Namespace: func(prefix string) (string, bool) { return note.Doc.Resolve(note.Node, prefix) }}
}

func locals(names []*tree.Name) []string {
	all := make([]string, len(names))
	for i, name := range names {
		all[i] = name.Local
	}
	return all
}

func slashed(names []*tree.Name) string { return "/" + strings.Join(locals(names), "/") }

// propertyFinder finds property schemas while a catalog loads.
type propertyFinder struct {
	*Catalog
	loader *xsd.Loader
}

// describe gives a promoted property the name and type that its property schema gives it.
func (f propertyFinder) describe(p *Promotion, in *File, note xsd.Note) {
	prefix, local, _ := tree.SplitName(note.Get("name"))
	space, declared := note.Doc.Resolve(note.Node, prefix)
	location := ""
	for _, imported := range in.Info.Find(BizTalk, "imports").Children() {
		if !declared && imported.Get("prefix") == prefix {
			space = imported.Get("uri")
		}
		if imported.Get("uri") == space {
			location = imported.Get("location")
		}
	}
	p.Name = local
	if system := systemPrefixes[space]; system != "" {
		p.Name = system + "." + local
	} else if e := f.find(in.Path, location, tree.KeyOf(space, local)); e != nil {
		p.Name, p.Converter = f.propertyName(e), propertyConverter(e)
	}
}

func (f propertyFinder) find(from, location string, name tree.Key) *xsd.Element {
	if path, _, err := f.project.Resolve(from, location); err == nil && location != "" {
		if file := f.byPath[path]; file != nil && file.Element(name) != nil {
			return file.Element(name)
		}
		if loaded, err := f.loader.Load(path); err == nil && loaded.Element(name) != nil {
			return loaded.Element(name)
		}
	}
	for _, file := range f.files {
		if file.isPropertySchema() && file.Element(name) != nil {
			return file.Element(name)
		}
	}
	return nil
}

func (f propertyFinder) propertyName(e *xsd.Element) string {
	if namespace, _, _ := f.project.TypeName(e.Path); namespace != "" {
		return namespace + "." + e.Name.Local
	}
	return e.Name.Local
}

func propertyConverter(e *xsd.Element) Converter {
	if sensitive := e.Info.Find(BizTalk, "fieldInfo").Get("isSensitive"); sensitive == "true" || sensitive == "yes" {
		return Converter{Kind: message.Secret}
	}
	return ConverterFor(e.Type.Simple)
}

// Recognize gives a message, whose body is doc, this type and the properties that the schema promotes.
// It fails if a promoted value does not fit its property's type.
func (t *Type) Recognize(m *message.Message, doc *tree.Doc) error {
	if m.Type = t.MessageType; t.ambiguous {
		m.Set(chosenSchema, message.TextValue(t.File.Path))
	}
	var err error
	m.Own, _, err = t.promote(m.Own, doc)
	return err
}

// promote appends the promoted properties of doc, and reports whether each one's node was there.
func (t *Type) promote(to message.Properties, doc *tree.Doc) (all message.Properties, complete bool, err error) {
	complete = true
	for _, p := range t.Promotions {
		text, found, err := p.path.Text(doc, tree.Root)
		if err != nil {
			return to, false, err
		}
		complete = complete && found
		if text == "" && p.field.HasDefault {
			text, found = p.field.Default, true
		}
		value, present, err := p.Convert(text)
		switch {
		case err != nil && p.Distinguished:
			value, present = message.TextValue(text), true
		case err != nil:
			return to, false, fmt.Errorf("cannot promote %s from %s: %w", p.Name, slashed(p.field.names), err)
		}
		if found && present {
			to = append(to, message.Property{Name: p.Name, Value: value})
		}
	}
	return to, complete, nil
}

// Promoted returns the kinds of the properties that the schemas promote, by name.
// Where schemas disagree about a property, its kind is the one given.
func (c *Catalog) Promoted(disputed message.Kind) map[string]message.Kind {
	kinds := map[string]message.Kind{}
	for _, f := range c.files {
		for _, t := range f.Types {
			for _, p := range t.Promotions {
				if kind, known := kinds[p.Name]; known && kind != p.Kind {
					kinds[p.Name] = disputed
				} else {
					kinds[p.Name] = p.Kind
				}
			}
		}
	}
	return kinds
}
