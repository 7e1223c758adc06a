package yamlmap

import (
	"fmt"
	"slices"
	"strings"

	"trestle/internal/setting"
)

// field declares what may be said of one element or attribute of the result.
type field struct {
	Value   *setting.Node   `key:"value" help:"An XPath expression for the text."`
	Text    *string         `key:"text" help:"Fixed text."`
	Default *string         `key:"default" help:"The text to write when the value is absent or empty."`
	Each    *setting.Node   `key:"each" help:"Writes the field for each node of this path, and starts the field's other paths there."`
	Group   *setting.Node   `key:"group" help:"Writes the field once for each value of this expression. $group holds the nodes that share it."`
	Sort    []*setting.Node `key:"sort" help:"Expressions to order by. Follow one with 'descending' to reverse it."`
	Let     *setting.Node   `key:"let" help:"Variables, each with its expression."`
	If      *setting.Node   `key:"if" help:"Writes the field only when this is true."`
	Fields  *setting.Node   `key:"fields" help:"The field's attributes and children."`
}

var keywords = strings.Fields("value text default each group sort let if fields")

// readField reads an expression, a mapping of keywords, or a mapping of further fields.
func readField(key string, node *setting.Node) (*field, error) {
	isKeyword := func(item *setting.Node) bool { return slices.Contains(keywords, item.Key) }
	switch {
	case node.Shape == setting.Scalar:
		return &field{Value: node}, nil
	case node.Shape != setting.Mapping:
		return nil, fmt.Errorf(`%s: give it an expression, or {text: ""} to leave it empty`, key)
	case !slices.ContainsFunc(node.Items, isKeyword):
		return &field{Fields: node}, nil
	}
	f := new(field)
	if err := setting.Decode(node, f); err != nil {
		return nil, fmt.Errorf("%w (beside a keyword, children go under fields)", err)
	}
	switch {
	case f.Value != nil && f.Text != nil:
		return nil, fmt.Errorf("%s: give it value or text, not both", key)
	case f.Value == nil && f.Default != nil:
		return nil, fmt.Errorf("%s: default needs value", key)
	case f.Each == nil && (f.Group != nil || f.Sort != nil):
		return nil, fmt.Errorf("%s: group and sort need each", key)
	case f.Value == nil && f.Text == nil && f.Fields == nil:
		if f.Each == nil {
			return nil, fmt.Errorf("%s: give it value, text or fields", key)
		}
		f.Value = &setting.Node{Place: node.Place, Shape: setting.Scalar, Text: "."}
	}
	return f, nil
}
