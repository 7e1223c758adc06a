package setting

import (
	"encoding"
	"reflect"
	"time"
)

// Form is the kind of value that a setting takes.
type Form uint8

// The forms.
const (
	FormAny Form = iota
	FormText
	FormBool
	FormNumber
	FormDuration
	FormSize
	FormList   // of the inner type
	FormNamed  // likewise
	FormChoice // among the kinds of the inner type
	FormStruct // the inner type declares further settings
)

// Describe returns the form of a setting's type, and the type inside it.
func Describe(t reflect.Type) (Form, reflect.Type) {
	if t == reflect.TypeFor[*Node]() {
		return FormAny, nil
	}
	switch value := reflect.New(t).Interface().(type) {
	case interface{ choiceOf() reflect.Type }:
		return FormChoice, value.choiceOf()
	case interface{ valueType() reflect.Type }:
		return FormNamed, value.valueType()
	case Unmarshaler:
		return FormAny, nil
	case *Size:
		return FormSize, nil
	case *time.Duration:
		return FormDuration, nil
	case encoding.TextUnmarshaler:
		return FormText, nil
	}
	switch t.Kind() {
	case reflect.Pointer:
		return Describe(t.Elem())
	case reflect.Slice:
		return FormList, t.Elem()
	case reflect.Struct:
		return FormStruct, t
	case reflect.Bool:
		return FormBool, nil
	case reflect.Int, reflect.Int64:
		return FormNumber, nil
	}
	return FormText, nil
}

// Family is the kinds that a Choice can take, for describing them.
type Family struct {
	Title    string
	Of       reflect.Type // the T of Choice[T]
	Kinds    []reflect.Type
	Includes reflect.Type // the T of another family, whose kinds are allowed too
	Common   []Field      // that every kind also has
}

// Family describes the kinds, with the structs of the settings that all of them share.
func (k Kinds[T]) Family(title string, common ...any) Family {
	family := Family{Title: title, Of: reflect.TypeFor[T]()}
	for _, kind := range k {
		family.Kinds = append(family.Kinds, reflect.TypeOf(kind))
	}
	for _, shared := range common {
		family.Common = append(family.Common, Fields(reflect.TypeOf(shared))...)
	}
	return family
}
