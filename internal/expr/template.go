package expr

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"trestle/internal/message"
)

// Template is text with {{ expressions }} in it. It is a setting's type, and its zero value is empty text.
type Template struct {
	source string
	pieces []piece
}

type piece struct {
	literal    string
	expression *expression // nil for a literal
}

// ParseTemplate compiles a template.
func ParseTemplate(source string) (Template, error) {
	t := Template{source: source}
	for rest := source; rest != ""; {
		before, after, opened := strings.Cut(rest, "{{")
		if before != "" {
			t.pieces = append(t.pieces, piece{literal: before})
		}
		if !opened {
			break
		}
		end := closing(after)
		if end < 0 {
			return Template{}, errors.New("a {{ has no closing }}")
		}
		compiled, err := compile(after[:end])
		if err != nil {
			return Template{}, err
		}
		t.pieces, rest = append(t.pieces, piece{expression: compiled}), after[end+2:]
	}
	return t, nil
}

// closing finds the }} that ends an expression, passing over those in its strings and maps.
func closing(text string) int {
	var quote byte
	depth := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && quote != '`' && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'' || c == '`':
			quote = c
		case depth == 0 && strings.HasPrefix(text[i:], "}}"):
			return i
		case c == '{':
			depth++
		case c == '}':
			depth--
		}
	}
	return -1
}

// UnmarshalText compiles a template.
func (t *Template) UnmarshalText(text []byte) (err error) {
	*t, err = ParseTemplate(string(text))
	return err
}

// String returns the template as written.
func (t Template) String() string { return t.source }

// Constant returns the text of a template that holds no expression.
func (t Template) Constant() (string, bool) {
	return t.source, len(t.pieces) == 0 || len(t.pieces) == 1 && t.pieces[0].expression == nil
}

// Uses returns what the template reads.
func (t Template) Uses() Uses {
	var uses Uses
	for _, piece := range t.pieces {
		if piece.expression != nil {
			uses.add(piece.expression.uses)
		}
	}
	return uses
}

// Text fills in the template. An expression with no value is an error.
func (t Template) Text(m *message.Message) (string, error) { return t.Escaped(m, nil) }

// Escaped fills in the template, passing the value of each expression, but none of the text around it, through escape.
func (t Template) Escaped(m *message.Message, escape func(string) (string, error)) (string, error) {
	result := ""
	for _, piece := range t.pieces {
		text := piece.literal
		if piece.expression != nil {
			value, err := piece.expression.property(m)
			if text = value.Text; err == nil && escape != nil {
				text, err = escape(text)
			}
			if err != nil {
				return "", err
			}
		}
		result += text
	}
	return result, nil
}

func (t Template) lone() *expression {
	if len(t.pieces) != 1 {
		return nil
	}
	return t.pieces[0].expression
}

// Value is like Text, but a template that is one {{ }} keeps the type of its expression.
func (t Template) Value(m *message.Message) (any, error) {
	lone := t.lone()
	switch {
	case lone == nil:
		return t.Text(m)
	case lone.lone == nil:
		return lone.run(m)
	}
	value, found, err := lone.lone.read(m)
	if err == nil && !found {
		err = absent(lone.source)
	}
	return value, err
}

// Property is like Value, as the value of a property. A number that is only copied keeps all its digits.
func (t Template) Property(m *message.Message) (message.Value, error) {
	if lone := t.lone(); lone != nil {
		return lone.property(m)
	}
	text, err := t.Text(m)
	return message.TextValue(text), err
}

func (e *expression) property(m *message.Message) (message.Value, error) {
	if e.lone != nil {
		if value, ok := e.lone.property(m); ok {
			return value, nil
		}
	}
	result, err := e.run(m)
	if err != nil {
		return message.Value{}, err
	}
	if result == nil {
		return message.Value{}, absent(e.source)
	}
	return ValueOf(result)
}

// ValueOf makes a property's value of the result of an expression.
func ValueOf(result any) (value message.Value, err error) {
	switch result.(type) {
	case bool:
		value.Kind = message.Bool
	case time.Time:
		value.Kind = message.Time
	case int, int64, float64, json.Number:
		value.Kind = message.Number
	}
	value.Text, err = Format(result)
	return value, err
}

// Format writes the result of an expression as text: a string as it is, a list or object as JSON.
func Format(value any) (string, error) {
	switch value := value.(type) {
	case string:
		return value, nil
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), nil
	case time.Time:
		return value.Format(time.RFC3339Nano), nil
	case *message.Message:
		data, err := value.Body.Bytes()
		return string(data), err
	case time.Duration:
		return value.String(), nil
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return "", fmt.Errorf("writing a value as text: %w", err)
	}
	return strings.TrimSuffix(out.String(), "\n"), nil
}

// Encode makes a body of the result of an expression: text as it is, and anything else as JSON.
func Encode(value any) (data []byte, contentType string, err error) {
	text, err := Format(value)
	if _, isText := value.(string); isText {
		return []byte(text), "text/plain; charset=utf-8", err
	}
	return []byte(text), "application/json", err
}
