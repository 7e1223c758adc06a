// Package inspect holds the steps that read a message's body without changing it: validate and promote.
package inspect

import (
	"errors"
	"path"
	"strings"

	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/project"
	"trestle/internal/schema"
	"trestle/internal/setting"
	"trestle/internal/step"
	"trestle/internal/xml/tree"
)

// Validate declares the validate step.
type Validate struct {
	Schema string `key:"validate" help:"Suspends a message that breaks its schema. Give the path of an XSD or of a JSON Schema (.json), or nothing for the XSD that defines the message's type."`
}

// Build loads the schema.
func (s *Validate) Build(env *step.Env) (step.Step, error) {
	if strings.EqualFold(path.Ext(s.Schema), ".json") {
		loaded, err := schema.LoadJSON(project.New(env.Files), project.Clean(s.Schema))
		return step.Each(func(m *message.Message) error { return validateJSON(m, loaded) }), setting.Wrong("validate", err)
	}
	v := validator{catalog: env.Schemas}
	if s.Schema != "" {
		var err error
		if v.named, err = env.Schemas.File(s.Schema); err != nil {
			return nil, setting.Wrong("validate", err)
		}
	}
	return step.Each(v.validate), nil
}

type validator struct {
	catalog *schema.Catalog
	named   *schema.File
}

func (v validator) validate(m *message.Message) error {
	doc, err := m.Body.Tree()
	if err != nil {
		return err
	}
	t, err := v.typeOf(m, doc)
	if err == nil {
		err = t.File.Validate(doc)
	}
	if err == nil && m.Type == "" {
		err = t.Recognize(m, doc)
	}
	return fault.Permanent.Wrap(err)
}

func (v validator) typeOf(m *message.Message, doc *tree.Doc) (*schema.Type, error) {
	root := doc.RootElement()
	if root == tree.None {
		return nil, errors.New("the body has no root element")
	}
	if v.named != nil {
		return v.named.Expect(doc.Name(root))
	}
	t, err := v.catalog.Of(m, doc)
	if t == nil && err == nil {
		err = v.catalog.Undefined(doc.Name(root))
	}
	return t, err
}

func validateJSON(m *message.Message, against *schema.JSON) error {
	text, err := m.Body.JSONText()
	if err != nil {
		return err
	}
	return fault.Permanent.Wrap(against.Validate(text))
}
