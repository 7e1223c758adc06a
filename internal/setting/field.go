package setting

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// Field is one declared setting.
type Field struct {
	Key, Help, Default string
	OneOf              []string
	Required, Secret   bool
	Type               reflect.Type

	index []int
}

// Fields returns the settings that a struct type declares, in order.
// The result is shared: the rows of a table are decoded by the thousand.
func Fields(of reflect.Type) []Field {
	known, ok := fieldsByType.Load(of)
	if !ok {
		known, _ = fieldsByType.LoadOrStore(of, slices.Clip(fieldsOf(of)))
	}
	return known.([]Field)
}

var fieldsByType sync.Map

func fieldsOf(of reflect.Type) []Field {
	for of.Kind() == reflect.Pointer {
		of = of.Elem()
	}
	var fields []Field
	for _, field := range reflect.VisibleFields(of) {
		if key, ok := field.Tag.Lookup("key"); ok {
			fields = append(fields, Field{
				Key: key, Help: field.Tag.Get("help"), Default: field.Tag.Get("default"),
				OneOf:    strings.Fields(field.Tag.Get("oneof")),
				Required: field.Tag.Get("required") == "true", Secret: field.Tag.Get("secret") == "true",
				Type: field.Type, index: field.Index,
			})
		}
	}
	return fields
}

// Suggest ends an error about an unknown name: with the nearest known one, or else with a short list of them.
func Suggest(unknown string, known []string) string {
	const listed = 24
	nearest, distance := "", len(unknown)/3+2
	for _, name := range known {
		if d := levenshtein.ComputeDistance(strings.ToLower(unknown), strings.ToLower(name)); d < distance {
			nearest, distance = name, d
		}
	}
	switch {
	case nearest != "":
		return fmt.Sprintf("; did you mean %q?", nearest)
	case len(known) == 0 || len(known) > listed:
		return ""
	}
	return "; expected one of: " + strings.Join(known, ", ")
}

// Misspells reports whether a name differs from a known one only in letter case or by a slip of a letter or two.
// Names that differ in a digit are taken to be different names.
func Misspells(name, known string) bool {
	digits := func(text string) string {
		return strings.Map(func(r rune) rune {
			if unicode.IsDigit(r) {
				return r
			}
			return -1
		}, text)
	}
	slips := min(len(name)/4, 2)
	return digits(name) == digits(known) && levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(known)) <= slips
}
