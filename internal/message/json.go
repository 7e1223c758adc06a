package message

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"trestle/internal/charset"
	"trestle/internal/fault"
	"trestle/internal/xml/tree"
)

// JSONTreeBody returns a body that is a document made from JSON. It keeps that text, which alone tells
// a number from a string, and an array of one from a single value.
func JSONTreeBody(doc *tree.Doc, text []byte) Body { return Body{doc: doc, data: text} }

// FromJSON reports whether the body is a document made from JSON.
func (b *Body) FromJSON() bool { return b.IsTree() && b.data != nil }

// JSONText returns the JSON that the body was made from, or else its bytes.
func (b *Body) JSONText() ([]byte, error) {
	if b.FromJSON() {
		return b.data, nil
	}
	return b.Bytes()
}

// JSON returns the body as a JSON value, parsing it the first time. The caller must not change the result.
func (b *Body) JSON() (any, error) {
	if b.json != nil {
		return *b.json, nil
	}
	data, err := b.JSONText()
	if err != nil {
		return nil, err
	}
	var value any
	if data, err = charset.Decode(data, ""); err == nil {
		value, err = ParseJSON(data)
	}
	if err != nil {
		return nil, fault.Permanent.Wrap(fmt.Errorf("the body is not JSON: %w", err))
	}
	b.json = &value
	return value, nil
}

// ParseJSON reads one value. A number becomes an int or a float64, or stays a json.Number if neither could hold it exactly.
func ParseJSON(data []byte) (any, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("more follows the first value")
	}
	return withNativeNumbers(value), nil
}

// withNativeNumbers recurses no deeper than the decoder's own limit on nesting.
func withNativeNumbers(value any) any {
	const exactDigits = 15
	switch value := value.(type) {
	case json.Number:
		number, ok := nativeNumber(string(value))
		if _, whole := number.(int); whole || ok && len(strings.Trim(string(value), "-0")) <= exactDigits+1 {
			return number
		}
	case []any:
		for i, item := range value {
			value[i] = withNativeNumbers(item)
		}
	case map[string]any:
		for key, item := range value {
			value[key] = withNativeNumbers(item)
		}
	}
	return value
}
