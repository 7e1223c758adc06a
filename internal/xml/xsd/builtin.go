package xsd

import (
	"math"
	"sync"

	"trestle/internal/xml/tree"
)

// anyType is the type of an element that names none: it allows everything.
var anyType = newAnyType()

// builtins holds the built-in types by local name.
var builtins = newBuiltins()

func newAnyType() *Type {
	anything := &Wildcard{Except: true, Process: lax}
	content := &Particle{Min: 1, Max: 1, Group: &Group{Particles: []*Particle{{Max: Unbounded, Wildcard: anything}}}}
	model, _ := newModel(content, new(int)) // far within every limit
	return &Type{
		Name: tree.NewName(Namespace, "anyType", ""), Complex: true, Mixed: true,
		Content: content, AnyAttribute: anything, model: model,
	}
}

type typeTable map[string]*Type

func (t typeTable) derive(name, base, expected string) *Simple {
	simple := Simple{}
	if t[base].Simple != nil {
		simple = *t[base].Simple
	}
	simple.Builtin, simple.expected = name, expected
	t[name] = &Type{Name: tree.NewName(Namespace, name, ""), Base: t[base], Simple: &simple, derived: restriction}
	return &simple
}

func newBuiltins() typeTable {
	t := typeTable{"anyType": anyType}
	t.derive("anySimpleType", "anyType", "text")
	t.addPrimitives()
	t.addStrings()
	t.addIntegers()
	return t
}

func (t typeTable) addPrimitives() {
	for kind, p := range map[Primitive][2]string{
		String:       {"string", "text"},
		Boolean:      {"boolean", "true, false, 1 or 0"},
		Decimal:      {"decimal", "a decimal number such as 1234.56"},
		Float:        {"float", "a number such as 1234.56 or 1.2E3"},
		Double:       {"double", "a number such as 1234.56 or 1.2E3"},
		Duration:     {"duration", "a duration such as P1DT12H"},
		DateTime:     {"dateTime", "a date and time such as 2024-12-31T23:59:00"},
		Time:         {"time", "a time such as 23:59:00"},
		Date:         {"date", "a date such as 2024-12-31"},
		GYearMonth:   {"gYearMonth", "a year and month such as 2024-12"},
		GYear:        {"gYear", "a year such as 2024"},
		GMonthDay:    {"gMonthDay", "a month and day such as --12-31"},
		GDay:         {"gDay", "a day such as ---31"},
		GMonth:       {"gMonth", "a month such as --12"},
		HexBinary:    {"hexBinary", "pairs of hexadecimal digits"},
		Base64Binary: {"base64Binary", "Base64 text"},
		AnyURI:       {"anyURI", "a URI"},
		QName:        {"QName", "an XML name whose prefix is declared"},
		Notation:     {"NOTATION", "the name of a notation"},
	} {
		s := t.derive(p[0], "anySimpleType", p[1])
		if s.Primitive = kind; kind != String {
			s.whitespace = collapse
		}
	}
}

func (t typeTable) addStrings() {
	const ncName = "an XML name without a colon"
	t.derive("normalizedString", "string", "text").whitespace = replace
	t.derive("token", "normalizedString", "text").whitespace = collapse
	t.derive("language", "token", "a language code such as en-GB").form = languageForm
	t.derive("NMTOKEN", "token", "an XML name token").form = tokenForm
	t.derive("Name", "token", "an XML name").form = nameForm
	t.derive("NCName", "Name", ncName).form = ncNameForm
	t.derive("ID", "NCName", ncName).form = idForm
	t.derive("IDREF", "NCName", ncName).form = idRefForm
	t.derive("ENTITY", "NCName", ncName)
	for list, item := range map[string]string{"NMTOKENS": "NMTOKEN", "IDREFS": "IDREF", "ENTITIES": "ENTITY"} {
		s := t.derive(list, "anySimpleType", "a list of names")
		s.Item, s.whitespace = t[item].Simple, collapse
		s.sizes = []size{{least: 1, most: math.MaxInt64, expected: "at least one name"}}
	}
}

func (t typeTable) addIntegers() {
	t.derive("integer", "decimal", "a whole number").Integer = true
	for _, row := range [][4]string{
		{"nonPositiveInteger", "integer", "", "0"},
		{"negativeInteger", "nonPositiveInteger", "", "-1"},
		{"long", "integer", "-9223372036854775808", "9223372036854775807"},
		{"int", "long", "-2147483648", "2147483647"},
		{"short", "int", "-32768", "32767"},
		{"byte", "short", "-128", "127"},
		{"nonNegativeInteger", "integer", "0", ""},
		{"positiveInteger", "nonNegativeInteger", "1", ""},
		{"unsignedLong", "nonNegativeInteger", "0", "18446744073709551615"},
		{"unsignedInt", "unsignedLong", "0", "4294967295"},
		{"unsignedShort", "unsignedInt", "0", "65535"},
		{"unsignedByte", "unsignedShort", "0", "255"},
	} {
		s := t.derive(row[0], row[1], "a whole number")
		s.bounds = nil
		for i, facet := range []string{"minInclusive", "maxInclusive"} {
			if limit := (value{kind: Decimal}); limit.parseDecimal(row[2+i], true) {
				s.bounds = append(s.bounds, newBound(facet, limit, row[2+i]))
			}
		}
	}
}

// wellKnown are the schemas that others import without shipping them, by namespace.
var wellKnown = map[string]string{
	tree.XMLNamespace: `<schema xmlns="` + Namespace + `" targetNamespace="` + tree.XMLNamespace + `">
		<attribute name="lang"><simpleType><union memberTypes="language">
			<simpleType><restriction base="string"><enumeration value=""/></restriction></simpleType>
		</union></simpleType></attribute>
		<attribute name="space"><simpleType><restriction base="NCName">
			<enumeration value="default"/><enumeration value="preserve"/>
		</restriction></simpleType></attribute>
		<attribute name="base" type="anyURI"/>
		<attribute name="id" type="ID"/>
		<attributeGroup name="specialAttrs">
			<attribute ref="xml:base"/><attribute ref="xml:lang"/><attribute ref="xml:space"/><attribute ref="xml:id"/>
		</attributeGroup>
	</schema>`,
	// A .NET DataSet carries its own schema, as an xs:schema element.
	Namespace: `<schema xmlns="` + Namespace + `" targetNamespace="` + Namespace + `">
		<element name="schema"><complexType>
			<sequence><any processContents="skip" minOccurs="0" maxOccurs="unbounded"/></sequence>
			<anyAttribute processContents="skip"/>
		</complexType></element>
	</schema>`,
}

var wellKnownDocs = sync.OnceValue(func() map[string]*tree.Doc {
	docs := map[string]*tree.Doc{}
	for space, text := range wellKnown {
		docs[space], _ = tree.Parse([]byte(text)) // every load depends on these, so every test checks them
	}
	return docs
})
