package azure

import (
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"trestle/internal/workflow/azure/wdl"
)

// compileSchema compiles the JSON Schema of a ParseJson action. It can refer to nothing outside itself.
func compileSchema(written any) (validate func(any) error, err error) {
	if written == nil {
		return func(any) error { return nil }, nil
	}
	// A name that starts with @ is written with two.
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(strings.ReplaceAll(wdl.Text(written), `"@@`, `"@`)))
	if err != nil {
		return nil, err
	}
	const name = "urn:schema"
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft4)
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(name, document); err != nil {
		return nil, err
	}
	schema, err := compiler.Compile(name)
	return func(value any) error { return schema.Validate(value) }, err
}
