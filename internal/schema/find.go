package schema

import (
	"io/fs"
	"path"
	"strings"
)

// Find returns the schemas under a folder, but none that are hidden, or in a folder that is hidden, unreadable or skipped.
func Find(files fs.FS, skipped func(folder string) bool) (paths []string) {
	_ = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == ".":
		case entry.IsDir() && (err != nil || entry.Name()[0] == '.' || skipped != nil && skipped(name)):
			return fs.SkipDir
		case !entry.IsDir() && entry.Name()[0] != '.' && strings.EqualFold(path.Ext(name), ".xsd"):
			paths = append(paths, name)
		}
		return nil
	})
	return paths
}
