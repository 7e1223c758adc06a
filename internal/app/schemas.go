package app

import (
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"trestle/internal/schema"
)

// loadSchemas loads every .xsd of the application, but none from hidden folders or those that ports read and write.
func (b *builder) loadSchemas() {
	var paths []string
	err := fs.WalkDir(b.files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == ".":
			return err
		case entry.IsDir() && (err != nil || entry.Name()[0] == '.' || slices.Contains(b.folders, filepath.Join(b.app.Dir, name))):
			return fs.SkipDir
		case !entry.IsDir() && entry.Name()[0] != '.' && strings.EqualFold(path.Ext(name), ".xsd"):
			paths = append(paths, name)
			b.addPart("schema", name, true)
		}
		return nil
	})
	b.problems = append(b.problems, err)
	b.schemas, err = schema.Load(b.files, paths)
	b.problems = append(b.problems, err)
}
