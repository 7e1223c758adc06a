package app

import (
	"reflect"

	"trestle/internal/reference"
	"trestle/internal/setting"
	"trestle/internal/workflow/yamlflow"
)

// Language describes all that an application with these kinds can say.
func (r Registry) Language() reference.Language {
	return reference.Language{
		Document: reflect.TypeFor[Document](),
		Families: []setting.Family{
			r.Sources.Family("Locations", Location{}),
			r.Steps.Family("Steps"),
			r.Destinations.Family("Destinations"),
			yamlflow.Family(),
		},
	}
}
