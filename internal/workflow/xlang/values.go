package xlang

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"trestle/internal/csharp/library"
	"trestle/internal/csharp/vm"
	"trestle/internal/dotnet/decimal"
	"trestle/internal/dotnet/numfmt"
	"trestle/internal/dotnet/text16"
	"trestle/internal/message"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xsd"
)

// scalar is how the text of a field or a property looks to C#.
type scalar struct {
	*vm.Type
	builtin string // its type in XML Schema
}

var (
	plainText = scalar{vm.String, "string"}
	// scalars lists the types by their names in XML Schema. The first that has a C# type names the element that holds one alone.
	scalars = []scalar{
		plainText, {vm.Bool, "boolean"}, {vm.Int32, "int"}, {vm.Int64, "long"}, {vm.Int16, "short"}, {vm.SByte, "byte"},
		{vm.UInt32, "unsignedInt"}, {vm.UInt64, "unsignedLong"}, {vm.UInt16, "unsignedShort"}, {vm.Byte, "unsignedByte"},
		{vm.Double, "double"}, {vm.Single, "float"}, {vm.Decimal, "decimal"},
		{library.DateTime, "dateTime"}, {library.DateTime, "date"}, {library.DateTime, "time"},
	}
	timeLayouts = map[string]string{"dateTime": savedTime, "date": time.DateOnly, "time": "15:04:05.9999999"}
)

// savedTime is how a DateTime is saved, before the mark of its kind.
const savedTime = "2006-01-02T15:04:05.9999999"

func scalarFor(t *xsd.Simple) scalar {
	for _, s := range scalars {
		if t != nil && s.builtin == t.Builtin {
			return s
		}
	}
	if t != nil && t.Integer {
		return scalar{vm.Decimal, "decimal"}
	}
	return plainText
}

func scalarOf(t *vm.Type) (scalar, bool) {
	for _, s := range scalars {
		if s.Type == t {
			return s, true
		}
	}
	return plainText, false
}

// read throws if the text is not of the type.
func (s scalar) read(text string) vm.Value {
	if s.Type == vm.String {
		return vm.Value{S: strings.Clone(text)}
	}
	v, ok := s.parse(tree.TrimSpace(text))
	if !ok {
		vm.Throw(vm.FormatException, fmt.Sprintf("The string '%.100s' is not a valid %s value.", text, s.Name))
	}
	return v
}

func (s scalar) parse(text string) (vm.Value, bool) {
	switch {
	case s.Type == vm.Bool:
		truth := text == "1" || strings.EqualFold(text, "true")
		return vm.BoolValue(truth), truth || text == "0" || strings.EqualFold(text, "false")
	case s.IsInteger():
		digits, negative := strings.CutPrefix(strings.TrimPrefix(text, "+"), "-")
		magnitude, err := strconv.ParseUint(digits, 10, 64)
		n, fits := s.Integer.Of(negative, magnitude)
		return vm.Value{N: n}, fits && err == nil
	case s.Form == vm.FloatForm:
		f, err := strconv.ParseFloat(text, map[*vm.Type]int{vm.Single: 32, vm.Double: 64}[s.Type])
		return vm.FloatValue(f), err == nil
	case s.Type == vm.Decimal:
		d, err := decimal.Parse(text, numfmt.DecimalStyle, nil)
		return vm.Value{R: d}, err == nil
	}
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return s.Restore(nil, t.AddDate(max(1-t.Year(), 0), 0, 0).Format(savedTime)), true
		}
		if t, err := time.Parse(layout+"Z07:00", text); err == nil {
			return s.Restore(nil, t.AddDate(max(1-t.Year(), 0), 0, 0).UTC().Format(savedTime)+"Z"), true
		}
	}
	return vm.Value{}, false
}

func (s scalar) write(m machine, v vm.Value) message.Value {
	switch {
	case s.Type == vm.String:
		return message.TextValue(text16.Valid(vm.OrEmpty(v.S)))
	case s.Type == vm.Bool:
		return message.Value{Kind: message.Bool, Text: strconv.FormatBool(v.N != 0)}
	case s.Type == library.DateTime:
		if s.builtin != "dateTime" {
			return message.TextValue(s.Box(v).Text(m, map[string]string{"date": "yyyy-MM-dd", "time": "HH':'mm':'ss.FFFFFFF"}[s.builtin], nil))
		}
		return message.Value{Kind: message.Time, Text: s.Box(v).Text(m, "yyyy-MM-ddTHH':'mm':'ss.FFFFFFFK", nil)}
	case s.Form == vm.FloatForm && math.IsInf(v.Float(), 0):
		return message.TextValue(strings.TrimPrefix(strings.ToUpper(fmt.Sprint(v.Float())), "+"))
	case s.Form == vm.FloatForm:
		return message.Value{Kind: message.Number, Text: s.Box(v).Text(m, "R", nil)}
	}
	return message.Value{Kind: message.Number, Text: s.Box(v).Text(m, "", nil)}
}
