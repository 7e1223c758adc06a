package cli

import (
	"errors"
	"os"
	"path/filepath"

	"trestle/internal/app"
	"trestle/internal/ops"
)

type initCommand struct {
	Template string `arg:"" default:"starter" help:"The application to start from: ${templates}."`
}

func (c *initCommand) Run(s *session) error {
	if err := ops.Init(s.ctx, ".", c.Template, s.registry); err != nil {
		return err
	}
	s.say("Wrote %s and its files. Its first lines say how to try it.", app.File)
	return nil
}

type referenceCommand struct {
	Folder string `arg:"" help:"Where to write them."`
}

func (c *referenceCommand) Run(s *session) error {
	language := s.registry.Language()
	schema, err := language.JSONSchema()
	if err = errors.Join(err, os.MkdirAll(c.Folder, 0o777)); err != nil {
		return err
	}
	files := language.Pages()
	files[ops.SchemaFile] = string(schema)
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(c.Folder, name), []byte(text), 0o666))
	}
	return err
}
