package yamlflow

import (
	"fmt"
	"strconv"
	"time"

	"trestle/internal/expr"
	"trestle/internal/message"
	"trestle/internal/setting"
	"trestle/internal/workflow"
)

// value is a setting of any shape, whose texts are templates.
type value struct {
	node     *setting.Node
	template expr.Template
	items    []value
}

func (v *value) UnmarshalNode(node *setting.Node) (err error) {
	v.node, v.items = node, make([]value, len(node.Items))
	if v.template, err = expr.ParseTemplate(node.Text); err != nil {
		return node.Blame(err)
	}
	for i := 0; i < len(v.items) && err == nil; i++ {
		err = v.items[i].UnmarshalNode(node.Items[i])
	}
	return err
}

// constant returns a node as it is written.
func constant(node *setting.Node) any {
	result, _ := build(node, func(i int) (any, error) { return constant(node.Items[i]), nil })
	return result
}

// build makes the value of a node from those of its items. A plain number that JSON would not spell so, such as 007, stays text.
func build(node *setting.Node, item func(int) (any, error)) (_ any, err error) {
	switch node.Shape {
	case setting.Null:
		return nil, nil
	case setting.List:
		list := make([]any, len(node.Items))
		for i := 0; i < len(list) && err == nil; i++ {
			list[i], err = item(i)
		}
		return list, err
	case setting.Mapping:
		object := make(map[string]any, len(node.Items))
		for i := 0; i < len(node.Items) && err == nil; i++ {
			object[node.Items[i].Key], err = item(i)
		}
		return object, err
	}
	if parsed, err := message.ParseJSON([]byte(node.Text)); node.Plain && err == nil {
		return parsed, nil
	}
	return node.Text, nil
}

func (v *value) evaluate(t *workflow.Thread) (any, error) {
	if v.node.Shape == setting.Scalar && !v.node.Plain {
		return v.template.Value(t.Message())
	}
	return build(v.node, func(i int) (any, error) { return v.items[i].evaluate(t) })
}

// message returns the thread's message with the value as its body; or the thread's own, for no value; or the value, if that is a message.
func (v *value) message(t *workflow.Thread) (*message.Message, error) {
	if v == nil {
		return t.Message(), nil
	}
	result, err := v.evaluate(t)
	if m, isMessage := result.(*message.Message); isMessage || err != nil {
		return m, err
	}
	data, contentType, err := expr.Encode(result)
	m := t.Snapshot()
	m.SetBytes(data, contentType)
	m.Type, m.Parts = "", nil
	return m, err
}

// brief words a value for the history.
func brief(value any) string {
	switch value := value.(type) {
	case *message.Message:
		return "a message"
	case []any:
		if len(value) > 5 {
			return fmt.Sprintf("%d items", len(value))
		}
	}
	text, _ := expr.Format(value)
	if len(text) > 200 {
		return fmt.Sprintf("%.200s…", text)
	}
	return text
}

// condition returns the test of a template that must give true or false. The history shows what it gave.
func condition(key string, template expr.Template) (func(*workflow.Thread) (bool, error), error) {
	text, constant := template.Constant()
	if constant && text != "true" && text != "false" {
		return nil, setting.Wrong(key, fmt.Errorf("write the condition inside {{ }}, in quotes: '{{ %s }}'", text))
	}
	return func(t *workflow.Thread) (bool, error) {
		result, err := any(text == "true"), error(nil)
		if !constant {
			result, err = template.Value(t.Message())
		}
		holds, ok := result.(bool)
		if err == nil && !ok {
			err = fmt.Errorf("the condition gives %s, not true or false", brief(result))
		}
		t.Note("", strconv.FormatBool(holds))
		return holds, err
	}, nil
}

// moment is a setting that is a length of time from now, or a time; or a template that gives either.
type moment struct{ expr.Template }

func (m *moment) UnmarshalText(text []byte) error {
	if err := m.Template.UnmarshalText(text); err != nil {
		return err
	}
	if _, constant := m.Constant(); constant {
		_, err := momentOf(string(text), time.Now)
		return err
	}
	return nil
}

func (m *moment) until(t *workflow.Thread) (time.Time, error) {
	result, err := m.Value(t.Message())
	if err != nil {
		return time.Time{}, err
	}
	return momentOf(result, t.Now)
}

func momentOf(value any, now func() time.Time) (time.Time, error) {
	switch value := value.(type) {
	case time.Time:
		// The zero time means no timer, and times before 1970 have passed as surely as 1970 has.
		return time.UnixMicro(max(value.UnixMicro(), 1)), nil
	case time.Duration:
		return now().Add(value), nil
	case string:
		if length, err := setting.ParseDuration(value); err == nil {
			return now().Add(length), nil
		}
		if at, err := time.Parse(time.RFC3339, value); err == nil {
			return momentOf(at, now)
		}
	}
	return time.Time{}, fmt.Errorf("%q is neither a length of time such as 30s or 2d, nor a time such as 2027-01-31T09:00:00Z", brief(value))
}
