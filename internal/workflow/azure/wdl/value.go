package wdl

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"trestle/internal/expr"
	"trestle/internal/message"
)

// Content wraps bytes as Logic Apps do.
func Content(data []byte, contentType string) map[string]any {
	return map[string]any{"$content-type": cmp.Or(contentType, "application/octet-stream"), "$content": base64.StdEncoding.EncodeToString(data)}
}

// FromBytes makes a value of a body: JSON is parsed, text stays text, and anything else is wrapped.
func FromBytes(data []byte, contentType string) (any, error) {
	switch {
	case len(data) == 0:
		return nil, nil
	case strings.Contains(contentType, "json"):
		return message.ParseJSON(data)
	case (contentType == "" || strings.HasPrefix(contentType, "text/plain") || strings.HasPrefix(contentType, "text/html")) && utf8.Valid(data):
		return string(data), nil
	}
	return Content(data, contentType), nil
}

// Bytes undoes FromBytes.
func Bytes(value any) (data []byte, contentType string) {
	if encoded, ok := At(value, "$content").(string); ok {
		if data, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			return data, TextAt(value, "$content-type")
		}
	}
	if value == nil {
		return nil, ""
	}
	data, contentType, _ = expr.Encode(value) // every value has a JSON form
	return data, contentType
}

// Text returns a value as it is written into a string.
func Text(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case bool:
		return map[bool]string{true: "True", false: "False"}[value]
	}
	data, _ := Bytes(value)
	return string(data)
}

func joined(values []any, separator string) string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = Text(value)
	}
	return strings.Join(texts, separator)
}

func describe(value any) string {
	if text, ok := value.(string); ok {
		return strconv.Quote(text)
	}
	return cmp.Or(Text(value), "null")
}

func mismatch(wanted string, got any) error {
	return fmt.Errorf("expected %s, got %.100s", wanted, describe(got))
}

func parseNumber(text string) (any, error) {
	if whole, err := strconv.Atoi(strings.TrimSpace(text)); err == nil {
		return whole, nil
	}
	if number, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil && !math.IsNaN(number) && !math.IsInf(number, 0) {
		return number, nil
	}
	return 0, mismatch("a number", text)
}

func asFloat(value any) (float64, bool) {
	switch value := value.(type) {
	case int:
		return float64(value), true
	case float64:
		return value, true
	case json.Number:
		number, err := value.Float64()
		return number, err == nil
	}
	return 0, false
}

// Equal is the function equals, by which true is 1.
func Equal(a, b any) bool {
	numeric := func(value any) any {
		if truth, ok := value.(bool); ok {
			return map[bool]int{true: 1, false: 0}[truth]
		}
		return value
	}
	a, b = numeric(a), numeric(b)
	_, aText := a.(string)
	_, bText := b.(string)
	return aText == bText && Text(a) == Text(b)
}

// args reads a call's arguments, and keeps the first mistake among them.
type args struct {
	values []any
	err    error
}

func (a *args) fail(err error) { a.err = cmp.Or(a.err, err) }

func (a *args) must(value any, err error) any {
	a.fail(err)
	return value
}

func typed[T any](a *args, i int, wanted string) T {
	value, ok := a.values[i].(T)
	if !ok {
		a.fail(mismatch(wanted, a.values[i]))
	}
	return value
}

func (a *args) text(i int) string           { return typed[string](a, i, "text") }
func (a *args) truth(i int) bool            { return typed[bool](a, i, "true or false") }
func (a *args) whole(i int) int             { return typed[int](a, i, "a whole number") }
func (a *args) list(i int) []any            { return typed[[]any](a, i, "an array") }
func (a *args) object(i int) map[string]any { return typed[map[string]any](a, i, "an object") }

func (a *args) number(i int) float64 {
	number, ok := asFloat(a.values[i])
	if !ok {
		a.fail(mismatch("a number", a.values[i]))
	}
	return number
}

// option returns a text argument that may be left out.
func (a *args) option(i int) string {
	if i >= len(a.values) {
		return ""
	}
	return a.text(i)
}

func (a *args) order(i, j int) int {
	switch x := a.values[i].(type) {
	case string:
		return strings.Compare(x, a.text(j))
	case int:
		if y, ok := a.values[j].(int); ok {
			return cmp.Compare(x, y)
		}
	}
	return cmp.Compare(a.number(i), a.number(j))
}
