package app

import (
	"path/filepath"
	"slices"

	"trestle/internal/schema"
)

// loadSchemas loads every .xsd of the application, but none from the folders that ports read and write.
func (b *builder) loadSchemas() {
	paths := schema.Find(b.files, func(folder string) bool { return slices.Contains(b.folders, filepath.Join(b.app.Dir, folder)) })
	for _, path := range paths {
		b.addPart("schema", path, true)
	}
	var err error
	b.schemas, err = schema.Load(b.files, paths)
	b.problems = append(b.problems, err)
}
