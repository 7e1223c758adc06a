package ops

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"trestle/examples"
	"trestle/internal/app"
	"trestle/internal/setting"
	"trestle/internal/store"
)

// SchemaFile is the name of the JSON Schema for editors.
const SchemaFile = "trestle.schema.json"

// Templates returns the names of the applications that Init can start from.
func Templates() []string {
	var names []string
	entries, _ := examples.Files.ReadDir(".") // embedded
	for _, entry := range entries {
		if _, err := fs.Stat(examples.Files, entry.Name()+"/"+app.File); err == nil {
			names = append(names, entry.Name())
		}
	}
	return names
}

// Init writes a template into a folder, with a SQLite database for each of its .sql files. It replaces no file.
func Init(ctx context.Context, dir, template string, registry app.Registry) error {
	if names := Templates(); !slices.Contains(names, template) {
		return fmt.Errorf("no template is named %q%s", template, setting.Suggest(template, names))
	}
	source, _ := fs.Sub(examples.Files, template)
	files, err := templateFiles(source, registry)
	if err != nil {
		return err
	}
	scripts, _ := fs.Glob(source, "*.sql")
	for name := range files {
		for _, target := range []string{name, databaseOf(name)} {
			if _, err := os.Lstat(filepath.Join(dir, target)); err == nil {
				return fmt.Errorf("%s exists already: start the application in an empty folder", target)
			}
		}
	}
	if err := os.MkdirAll(filepath.Join(dir, store.Folder), 0o700); err != nil {
		return err
	}
	for name, data := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, data, 0o666)); err != nil {
			return err
		}
	}
	for _, script := range scripts {
		if err := createDatabase(ctx, filepath.Join(dir, databaseOf(script)), string(files[script])); err != nil {
			return err
		}
	}
	return nil
}

func databaseOf(name string) string {
	if stem, isScript := strings.CutSuffix(name, ".sql"); isScript {
		return stem + ".db"
	}
	return name
}

func templateFiles(source fs.FS, registry app.Registry) (map[string][]byte, error) {
	files := map[string][]byte{}
	err := fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name], err = fs.ReadFile(source, name)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	const schema = store.Folder + "/" + SchemaFile
	files[app.File] = append([]byte("# yaml-language-server: $schema="+schema+"\n"), files[app.File]...)
	files[schema], err = registry.Language().JSONSchema()
	return files, err
}

func createDatabase(ctx context.Context, path, script string) error {
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(path)+"?_pragma=journal_mode(wal)")
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, script)
	return errors.Join(err, db.Close())
}
