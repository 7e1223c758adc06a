package reference

import (
	"encoding/json"
	"reflect"
	"slices"

	"trestle/internal/setting"
)

type object = map[string]any

// variable matches a value that is filled in later, and so may stand for any scalar.
var variable = object{"type": "string", "pattern": `\$\{`}

// JSONSchema returns a schema with which editors complete and check the file.
func (l Language) JSONSchema() ([]byte, error) {
	definitions := object{}
	for _, family := range l.Families {
		var kinds []any
		for _, kind := range family.Kinds {
			fields := setting.Fields(kind)
			if !fields[0].Required {
				kinds = append(kinds, object{"const": fields[0].Key, "description": fields[0].Help})
			}
			fields[0].Required = true
			kinds = append(kinds, l.mapping(slices.Concat(fields, family.Common)))
		}
		if family.Includes != nil {
			kinds = append(kinds, object{"$ref": "#/definitions/" + l.family(family.Includes).Title})
		}
		definitions[family.Title] = object{"anyOf": kinds}
	}
	schema := l.mapping(setting.Fields(l.Document))
	schema["$schema"], schema["title"], schema["definitions"] = "http://json-schema.org/draft-07/schema#", "Trestle application", definitions
	data, err := json.MarshalIndent(schema, "", " ")
	return append(data, '\n'), err
}

func (l Language) mapping(fields []setting.Field) object {
	properties, required := object{}, []string{}
	for _, field := range fields {
		if _, hidden := properties[field.Key]; hidden {
			continue
		}
		property := object{"description": field.Help, "allOf": []any{l.value(field.Type)}}
		if len(field.OneOf) > 0 {
			property = object{"description": field.Help, "anyOf": []any{object{"enum": field.OneOf}, variable}}
		}
		if field.Default != "" {
			property["default"] = field.Default
		}
		if properties[field.Key] = property; field.Required {
			required = append(required, field.Key)
		}
	}
	return object{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

func (l Language) value(t reflect.Type) object {
	switch form, inner := setting.Describe(t); form {
	case setting.FormAny:
		return object{}
	case setting.FormBool:
		return anyOf(object{"type": "boolean"}, variable)
	case setting.FormNumber:
		return anyOf(object{"type": "integer", "minimum": 0}, variable)
	case setting.FormList:
		return anyOf(object{"type": "array", "items": l.value(inner)}, l.value(inner))
	case setting.FormNamed:
		return object{"type": []string{"object", "null"}, "additionalProperties": l.value(inner)}
	case setting.FormChoice:
		return object{"$ref": "#/definitions/" + l.family(inner).Title}
	case setting.FormStruct:
		return anyOf(l.mapping(setting.Fields(inner)), scalar)
	}
	return scalar
}

var scalar = object{"type": []string{"string", "number", "boolean", "null"}}

func anyOf(alternatives ...object) object { return object{"anyOf": alternatives} }
