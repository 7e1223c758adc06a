// Package reference derives the reference pages, and a JSON Schema for editors, from the declared settings.
package reference

import (
	"reflect"
	"slices"

	"trestle/internal/setting"
)

// Language is everything that can be written in an application's file.
type Language struct {
	Document reflect.Type
	Families []setting.Family
}

func (l Language) family(of reflect.Type) setting.Family {
	return l.Families[slices.IndexFunc(l.Families, func(f setting.Family) bool { return f.Of == of })]
}
