package schema

import (
	"strconv"
	"strings"
	"time"

	"trestle/internal/message"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
	"trestle/internal/xml/xsd"
)

// Field is what a schema says about the node that a path leads to.
type Field struct {
	Type *xsd.Simple // nil for a record
	xsd.Preset

	names []*tree.Name // from the root element down
}

// Field follows a path of child and attribute steps from the document node, ignoring predicates.
// It reports false for any other expression, and for a path that leads to no one place in the type.
func (t *Type) Field(syntax xpath.Syntax) (Field, bool) {
	path, ok := syntax.(*xpath.Path)
	if !ok || path.Start != nil {
		return Field{}, false
	}
	var field Field
	children, attributes := []xsd.Child{{Element: t.Element}}, []*xsd.Attribute(nil)
	for _, step := range path.Steps {
		switch {
		case step.Axis == xpath.Self || step.Axis == xpath.Child && step.Test.Kind == tree.Text:
		case step.Axis == xpath.Child:
			e, ok := only(children, func(c xsd.Child) bool { return passes(step.Test, c.Name) })
			if !ok {
				return Field{}, false
			}
			field = Field{e.Type.Simple, e.Preset, append(field.names, e.Name)}
			children, attributes = e.Type.Children(), e.Type.Attributes
		case step.Axis == xpath.Attribute:
			a, ok := only(attributes, func(a *xsd.Attribute) bool { return passes(step.Test, a.Name) })
			if !ok {
				return Field{}, false
			}
			field, children, attributes = Field{a.Type, a.Preset, append(field.names, a.Name)}, nil, nil
		default:
			return Field{}, false
		}
	}
	return field, true
}

func passes(test xpath.Test, name *tree.Name) bool {
	return (test.Local == "" || test.Local == name.Local) && (test.AnySpace || test.Space == name.Space)
}

func only[T any](all []T, wanted func(T) bool) (found T, ok bool) {
	count := 0
	for _, item := range all {
		if wanted(item) {
			found = item
			count++
		}
	}
	return found, count == 1
}

// Converter makes property values of the text of one type. Its zero value keeps text as it is.
type Converter struct {
	Kind    message.Kind
	builtin *xsd.Simple
}

// ConverterFor returns the converter for a type, which may be nil. A date without a time stays text, which sorts as dates do.
func ConverterFor(t *xsd.Simple) Converter {
	switch {
	case t == nil:
		return Converter{}
	case t.IsNumber():
		return Converter{message.Number, xsd.Builtin(t.Builtin)}
	case t.Primitive == xsd.Boolean:
		return Converter{message.Bool, xsd.Builtin(t.Builtin)}
	case t.Primitive == xsd.DateTime:
		return Converter{message.Time, xsd.Builtin(t.Builtin)}
	default:
		return Converter{}
	}
}

// Convert returns the value of text. Only text can be empty: an empty number, say, is not present.
func (c Converter) Convert(text string) (value message.Value, present bool, err error) {
	if c.builtin == nil {
		return message.Value{Kind: c.Kind, Text: text}, true, nil
	}
	if text = tree.TrimSpace(text); text == "" {
		return value, false, nil
	}
	if err := c.builtin.Check(text); err != nil {
		return value, false, err
	}
	switch c.Kind {
	case message.Bool:
		text = strconv.FormatBool(text == "true" || text == "1")
	case message.Time:
		text = inUTC(text)
	default:
		text = xsd.PlainNumber(text)
	}
	return message.Value{Kind: c.Kind, Text: text}, true, nil
}

// inUTC reads a time without a zone as local time, as BizTalk does.
func inUTC(text string) string {
	text, midnight := strings.Replace(text, "T24:", "T00:", 1), strings.Contains(text, "T24:")
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		at, err = time.ParseInLocation("2006-01-02T15:04:05", text, time.Local)
	}
	if err != nil {
		return text // a year that RFC 3339 cannot write
	}
	if midnight {
		at = at.AddDate(0, 0, 1)
	}
	return at.UTC().Format(time.RFC3339Nano)
}
