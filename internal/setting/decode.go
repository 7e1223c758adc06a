package setting

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Unmarshaler is a setting that reads its own node, because it takes several shapes.
type Unmarshaler interface {
	UnmarshalNode(*Node) error
}

// Named is a mapping whose keys the user chooses, in the order written.
type Named[T any] []Entry[T]

// Entry is one member of Named.
type Entry[T any] struct {
	Name  string
	Value T
	Node  *Node
}

// UnmarshalNode reads each value of a mapping.
func (n *Named[T]) UnmarshalNode(node *Node) error {
	if node.Shape != Mapping && node.Shape != Null {
		return errors.New("expected names, each followed by a colon and its value")
	}
	*n = make(Named[T], len(node.Items))
	var problems []error
	for i, item := range node.Items {
		entry := &(*n)[i]
		entry.Name, entry.Node = item.Key, item
		problems = append(problems, decode(item, reflect.ValueOf(&entry.Value).Elem()))
	}
	return errors.Join(problems...)
}

func (Named[T]) valueType() reflect.Type { return reflect.TypeFor[T]() }

// Decode fills structs from a mapping; each key belongs to the first of them that declares it.
// A lone value stands for the first struct's first key. It reports every mistake, each with its place.
func Decode(node *Node, into ...any) error {
	values := make([]reflect.Value, len(into))
	for i, target := range into {
		values[i] = reflect.ValueOf(target).Elem()
	}
	return decodeStructs(node, values...)
}

// Defaults fills a struct as if no key had been given, so that code can start from the declared defaults.
func Defaults[T any]() *T {
	settings := new(T)
	_ = Decode(&Node{}, settings) // only missing required keys can fail, and the caller sets those
	return settings
}

func decodeStructs(node *Node, targets ...reflect.Value) error {
	if node.Shape == Scalar || node.Shape == List {
		value := *node
		value.Key = Fields(targets[0].Type())[0].Key
		node = &Node{Place: node.Place, Shape: Mapping, Items: []*Node{&value}}
	}
	var problems []error
	var known []string
	for _, target := range targets {
		for _, field := range Fields(target.Type()) {
			if !slices.Contains(known, field.Key) {
				known = append(known, field.Key)
				problems = append(problems, decodeField(node, field, target.FieldByIndex(field.index)))
			}
		}
	}
	for _, item := range node.Items {
		if !slices.Contains(known, item.Key) {
			// A misspelt key explains the "required" errors, so it stands alone.
			return item.Place.Errorf("unknown key %q%s", item.Key, Suggest(item.Key, known))
		}
	}
	return errors.Join(problems...)
}

func decodeField(parent *Node, field Field, into reflect.Value) error {
	node := parent.Get(field.Key)
	switch {
	case node != nil && node.Shape != Null:
	case field.Required:
		return parent.Place.Errorf("%q needs a value. %s", field.Key, field.Help)
	case field.Default != "":
		node = &Node{Place: parent.Place, Shape: Scalar, Key: field.Key, Text: field.Default}
	case into.Kind() == reflect.Struct && len(Fields(into.Type())) > 0:
		node = &Node{Place: parent.Place, Key: field.Key}
	default:
		return nil
	}
	if len(field.OneOf) > 0 && node.Shape == Scalar && !node.Unset && !slices.Contains(field.OneOf, node.Text) {
		return node.Place.Errorf("%s: %q is not allowed%s", field.Key, node.Text, Suggest(node.Text, field.OneOf))
	}
	return decode(node, into)
}

func decode(node *Node, into reflect.Value) error {
	err := decodeValue(node, into)
	if _, placed := errors.AsType[*Error](err); placed || err == nil {
		return err
	}
	if node.Key == "" {
		return &Error{node.Place, err}
	}
	return node.Place.Errorf("%s: %w", node.Key, err)
}

func decodeValue(node *Node, into reflect.Value) error {
	switch target := into.Addr().Interface().(type) {
	case **Node:
		*target = node
		return nil
	case Unmarshaler:
		return target.UnmarshalNode(node)
	case encoding.TextUnmarshaler:
		return decodeScalar(node, into)
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return decodeValue(node, into.Elem())
	case reflect.Struct:
		return decodeStructs(node, into)
	case reflect.Slice:
		items := node.Items
		if node.Shape != List {
			items = []*Node{node}
		}
		into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
		var problems []error
		for i, item := range items {
			problems = append(problems, decode(item, into.Index(i)))
		}
		return errors.Join(problems...)
	}
	return decodeScalar(node, into)
}

func decodeScalar(node *Node, into reflect.Value) error {
	if node.Shape == List || node.Shape == Mapping {
		return errors.New("expected a single value; one that starts with { or [ needs quotes")
	}
	if node.Unset && into.Kind() != reflect.String {
		return nil
	}
	switch target := into.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(node.Text))
	case *time.Duration:
		var err error
		*target, err = ParseDuration(node.Text)
		return err
	}
	switch into.Kind() {
	case reflect.String:
		into.SetString(node.Text)
	case reflect.Bool:
		truth := slices.Index([]string{"false", "true", "no", "yes", "off", "on", "0", "1"}, strings.ToLower(node.Text))
		if truth < 0 {
			return fmt.Errorf("%q is neither true nor false", node.Text)
		}
		into.SetBool(truth%2 == 1)
	case reflect.Int, reflect.Int64:
		number, err := strconv.ParseUint(node.Text, 10, 63)
		if err != nil {
			return fmt.Errorf("%q is not a whole number from 0 up", node.Text)
		}
		into.SetInt(int64(number))
	default:
		panic("setting: a field has the unsupported type " + into.Type().String())
	}
	return nil
}
