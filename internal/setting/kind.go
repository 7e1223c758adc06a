package setting

import (
	"reflect"
	"slices"
)

// Kinds lists the forms that an entry can take, as pointers to their settings structs. The first key of
// each struct names the kind and holds its main argument; its help describes the kind.
type Kinds[T any] []T

// NameOf returns the name of the kind that settings belong to.
func NameOf(settings any) string { return Fields(reflect.TypeOf(settings))[0].Key }

// Names returns the names of the kinds.
func (k Kinds[T]) Names() []string {
	names := make([]string, len(k))
	for i, kind := range k {
		names[i] = NameOf(kind)
	}
	return names
}

// Decode reads an entry as the kind that its first such key names, or that it names by being a bare word.
// Keys that every kind shares go into common. The result starts as a copy of the listed struct.
func (k Kinds[T]) Decode(node *Node, what string, common ...any) (T, error) {
	var none T
	if node.Shape == Scalar {
		node = &Node{Place: node.Place, Shape: Mapping, Items: []*Node{{Place: node.Place, Key: node.Text}}}
	}
	names := k.Names()
	if node.Shape != Mapping || len(node.Items) == 0 {
		return none, node.Place.Errorf("expected a %s%s", what, Suggest("", names))
	}
	for _, item := range node.Items {
		if i := slices.Index(names, item.Key); i >= 0 {
			settings := reflect.New(reflect.TypeOf(k[i]).Elem())
			settings.Elem().Set(reflect.ValueOf(k[i]).Elem())
			return settings.Interface().(T), Decode(node, append([]any{settings.Interface()}, common...)...)
		}
	}
	first := node.Items[0]
	return none, first.Place.Errorf("unknown %s %q%s", what, first.Key, Suggest(first.Key, names))
}

// Choice is a setting that holds an entry of one of the Kinds[T], to be decoded once those are at hand.
type Choice[T any] struct{ *Node }

// UnmarshalNode keeps the node.
func (c *Choice[T]) UnmarshalNode(node *Node) error {
	c.Node = node
	return nil
}

func (Choice[T]) choiceOf() reflect.Type { return reflect.TypeFor[T]() }

// Secrets returns the values of the secret settings in a struct, and in the structs and lists within it.
func Secrets(settings any) []string { return appendSecrets(nil, reflect.ValueOf(settings), false) }

func appendSecrets(secrets []string, value reflect.Value, secret bool) []string {
	switch value = reflect.Indirect(value); value.Kind() {
	case reflect.String:
		if secret && value.String() != "" {
			secrets = append(secrets, value.String())
		}
	case reflect.Slice:
		for i := range value.Len() {
			secrets = appendSecrets(secrets, value.Index(i), secret)
		}
	case reflect.Struct:
		for _, field := range Fields(value.Type()) {
			secrets = appendSecrets(secrets, value.FieldByIndex(field.index), secret || field.Secret)
		}
	}
	return secrets
}
