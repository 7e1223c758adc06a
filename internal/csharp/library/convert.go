package library

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"strings"

	"trestle/internal/csharp/vm"
	"trestle/internal/dotnet/datefmt"
	"trestle/internal/dotnet/decimal"
	"trestle/internal/dotnet/numfmt"
	"trestle/internal/dotnet/text16"
	"trestle/internal/xml/tree"
)

func addConvert(u *vm.Universe) {
	u.Add(class("Convert"), defineConversions, defineBases)
	u.Add(class("Xml.XmlConvert"), defineXMLConvert)
}

// change converts a value as the Convert class does. A nil culture is the machine's.
func change(m *vm.Machine, b vm.Box, to *vm.Type, c provider) vm.Value {
	switch from := b.Type; {
	case to == vm.String:
		return vm.Value{S: b.Text(m, "", c)}
	case from == nil, from == to:
		return b.Value
	case from == vm.String:
		return changeText(m, b.S, to, c)
	case from == vm.Char && !to.IsInteger(), to == vm.Char && !from.IsInteger():
	case from == vm.Bool && to.IsNumber():
		return vm.Cast(vm.Int32, to, true)(b.Value)
	case from.IsNumber() && to == vm.Bool:
		return vm.BoolValue(from.Compare(m, b.Value, vm.Value{}) != 0)
	case (from.IsNumber() || from.Kind == vm.EnumKind) && to.IsNumber():
		if to.IsInteger() && from == vm.Decimal {
			b.R = vm.As[money](b.Value).Round(0, decimal.ToEven)
		} else if to.IsInteger() && from.Form == vm.FloatForm {
			b.Value = vm.FloatValue(math.RoundToEven(b.Float()))
		}
		return vm.Cast(from, to, true)(b.Value)
	}
	vm.Throw(vm.InvalidCastException, fmt.Sprintf("Invalid cast from '%s' to '%s'.", simpleName(b.Type), simpleName(to)))
	return vm.Value{}
}

func changeText(m machine, text string, to *vm.Type, c provider) vm.Value {
	switch to {
	case vm.Bool:
		return parseBool(m, text)
	case vm.Char:
		return vm.Value{N: parseChar(m, text)}
	case DateTime:
		return vm.Value{R: parseDate(m, text, c, 0)}
	}
	return parseNumber(m, to, text, usualStyle(to), c)
}

func defineConversions(d *vm.Members) {
	d.Def("static string ToString(string?)", same)
	for _, to := range append([]*vm.Type{vm.String, vm.Bool, vm.Char, DateTime}, numberTypes...) {
		d.Let("T", to)
		body := vm.F2(func(m machine, b vm.Box, c provider) vm.Value { return change(m, b, to, c) })
		d.Def("static T To"+simpleName(to)+"(object, IFormatProvider? = null)", body)
		d.Def("static T To"+simpleName(to)+"(string?, IFormatProvider? = null)", body) // spares a string its box
	}
}

func checkBase(base int) {
	if base != 2 && base != 8 && base != 10 && base != 16 {
		vm.Throw(vm.ArgumentException, "Invalid Base.")
	}
}

func defineBases(d *vm.Members) {
	for _, t := range vm.Integers {
		d.Let("T", t)
		d.Def("static T To"+simpleName(t)+"(string?, int)", vm.F2(func(_ machine, text string, base int) int64 {
			if checkBase(base); text == vm.Null {
				return 0
			}
			if base == 16 {
				text = strings.TrimPrefix(strings.ToLower(text), "0x")
			}
			n, err := t.Integer.ParseBits(text, base)
			if base == 10 {
				n, err = t.Integer.Parse(text, numfmt.LeadingSign, nil)
			}
			checkParsed(t, err)
			return n
		}))
	}
	for _, t := range []*vm.Type{vm.Byte, vm.Int16, vm.Int32, vm.Int64} {
		d.Def("static string ToString("+t.Keyword+", int)", vm.F2(func(_ machine, n int64, base int) string {
			if checkBase(base); base == 10 {
				return strconv.FormatInt(n, 10)
			}
			return strconv.FormatUint(uint64(numfmt.Integer{Bits: t.Integer.Bits, Unsigned: true}.Wrap(n)), base)
		}))
	}
	d.Def("static string ToBase64String(byte[])", vm.F1(func(m machine, data *vm.Array) string { return m.Made(base64.StdEncoding.EncodeToString(data.Bytes)) }))
	d.Def("static byte[] FromBase64String(string)", vm.F1(func(m machine, text string) *vm.Array {
		data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
		if err != nil {
			vm.Throw(vm.FormatException, "The input is not a valid Base-64 string.")
		}
		return byteArray(m, data)
	}))
}

// ParseXML reads a value from its form in XML Schema, as XmlConvert does.
func ParseXML(m *vm.Machine, text string, to *vm.Type) vm.Value {
	switch text = strings.TrimSpace(text); {
	case to == DateTime:
		parsed, err := datefmt.ParseISO(text)
		if err != nil {
			vm.Throw(vm.FormatException, fmt.Sprintf("The string '%.100s' is not a valid AllXsd value.", text))
		}
		return vm.Value{R: styled(m, parsed, roundtripKind)}
	case to == vm.Bool && (text == "0" || text == "1"):
		return vm.BoolValue(text == "1")
	case to == vm.Bool:
		return parseBool(m, text)
	case to.Form == vm.FloatForm:
		text = strings.Replace(text, "INF", "Infinity", 1)
	}
	return parseNumber(m, to, text, usualStyle(to)&^(numfmt.Thousands|numfmt.TrailingSign), invariant)
}

// FormatXML is the reverse of ParseXML.
func FormatXML(m *vm.Machine, b vm.Box) string {
	switch {
	case b.Type == DateTime:
		return b.Text(m, "yyyy-MM-ddTHH:mm:ss.FFFFFFFK", invariant)
	case b.Type == vm.Bool:
		return strconv.FormatBool(b.N != 0)
	case b.Type != nil && b.Type.Form == vm.FloatForm:
		return strings.Replace(b.Text(m, "R", invariant), "Infinity", "INF", 1)
	}
	return b.Text(m, "", invariant)
}

func defineXMLConvert(d *vm.Members) {
	for _, t := range append([]*vm.Type{vm.Bool}, numberTypes...) {
		d.Let("T", t)
		d.Def("static T To"+simpleName(t)+"(string)", vm.F1(func(m machine, text string) vm.Value { return ParseXML(m, text, t) }))
		d.Def("static string ToString(T)", vm.F1(FormatXML))
	}
	d.Def("static string ToString(DateTime, string)", vm.F2(func(m machine, b vm.Box, format string) string { return b.Text(m, format, invariant) }))
	d.Def("static bool IsXmlChar(char)", vm.F1(func(_ machine, c int64) bool { return tree.IndexIllegal(text16.Char(c)) < 0 }))
}
