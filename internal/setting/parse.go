package setting

import (
	"bytes"
	"errors"
	"regexp"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"

	"trestle/internal/charset"
)

// maxNodes bounds a file after its aliases are followed, since a few lines of them can stand for billions of values.
const maxNodes = 1_000_000

const needsQuotes = "a value that starts with {{ needs quotes"

var bareTemplate = regexp.MustCompile(`[:-]\s+\{\{`)

// Parse reads one YAML document. An empty file gives a Null node.
func Parse(file string, data []byte) (*Node, error) {
	text, err := charset.Decode(data, "")
	if err != nil {
		return nil, &Error{Place{File: file}, err}
	}
	parsed, err := parser.ParseBytes(text, 0)
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		// The library's own text quotes the lines around the mistake, which may hold a password.
		line, cause := syntax.GetToken().Position.Line, syntax.GetMessage()
		if lines := bytes.Split(text, []byte("\n")); line >= 1 && line <= len(lines) && bareTemplate.Match(lines[line-1]) {
			cause = needsQuotes
		}
		return nil, Place{file, line}.Errorf("%s", cause)
	} else if err != nil {
		return nil, &Error{Place{File: file}, err}
	}
	if len(parsed.Docs) > 1 {
		return nil, Place{File: file}.Errorf("holds %d YAML documents, but only one is read", len(parsed.Docs))
	}
	if len(parsed.Docs) == 0 || parsed.Docs[0].Body == nil {
		return &Node{Place: Place{file, 1}}, nil
	}
	c := converter{file: file, anchors: map[string]ast.Node{}}
	return c.convert(parsed.Docs[0].Body)
}

type converter struct {
	file    string
	anchors map[string]ast.Node
	nodes   int
}

func (c *converter) convert(from ast.Node) (*Node, error) {
	node := &Node{Place: Place{c.file, from.GetToken().Position.Line}}
	if c.nodes++; c.nodes > maxNodes {
		return nil, node.Place.Errorf("the file holds more than %d values", maxNodes)
	}
	switch from := from.(type) {
	case *ast.NullNode, *ast.CommentGroupNode:
	case *ast.AnchorNode:
		// Registering it afterwards keeps an anchor from containing itself.
		defer func() { c.anchors[from.Name.GetToken().Value] = from.Value }()
		delete(c.anchors, from.Name.GetToken().Value)
		return c.convert(from.Value)
	case *ast.AliasNode:
		return c.follow(from.Value.GetToken().Value, node.Place)
	case *ast.TagNode:
		return nil, node.Place.Errorf("a value that starts with ! needs quotes")
	case *ast.LiteralNode:
		node.Shape, node.Text = Scalar, from.Value.Value
	case *ast.StringNode:
		node.Shape, node.Text = Scalar, from.Value
	case *ast.SequenceNode:
		node.Shape = List
		for _, value := range from.Values {
			item, err := c.convert(value)
			if err != nil {
				return nil, err
			}
			node.Items = append(node.Items, item)
		}
	case *ast.MappingNode:
		return node, c.fill(node, from.Values)
	case *ast.MappingValueNode:
		return node, c.fill(node, []*ast.MappingValueNode{from})
	default:
		node.Shape, node.Text, node.Plain = Scalar, from.GetToken().Value, true
	}
	return node, nil
}

func (c *converter) follow(anchor string, at Place) (*Node, error) {
	target, ok := c.anchors[anchor]
	if !ok {
		return nil, at.Errorf("no anchor is named %q; a value that starts with * needs quotes", anchor)
	}
	delete(c.anchors, anchor)
	defer func() { c.anchors[anchor] = target }()
	return c.convert(target)
}

func (c *converter) fill(mapping *Node, pairs []*ast.MappingValueNode) error {
	mapping.Shape = Mapping
	var merged []*Node
	for _, pair := range pairs {
		line := pair.Key.GetToken().Position.Line
		if _, ok := pair.Key.(ast.ScalarNode); !ok {
			return Place{c.file, line}.Errorf(needsQuotes)
		}
		item, err := c.convert(pair.Value)
		if err != nil {
			return err
		}
		if pair.Key.IsMergeKey() {
			merged = append(merged, item.Items...)
			continue
		}
		item.Key, item.Place.Line = pair.Key.GetToken().Value, line
		mapping.Items = append(mapping.Items, item)
	}
	for _, item := range merged {
		if mapping.Get(item.Key) == nil {
			mapping.Items = append(mapping.Items, item)
		}
	}
	return nil
}
