package project

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// OnDisk returns a project for files that were named on a command line, and their paths in it.
// Their relative locations may lead anywhere on the first file's volume. Type names are looked for in
// the solution around that file, else beside its project's folder, else under its own folder.
func OnDisk(files ...string) (*Project, []string, error) {
	here, err := os.Getwd()
	if err != nil {
		return nil, nil, err
	}
	volume, paths := "", make([]string, len(files))
	for i, file := range files {
		if file, err = filepath.Abs(file); err != nil {
			return nil, nil, err
		}
		if i == 0 {
			volume = filepath.VolumeName(file) + string(filepath.Separator)
		}
		if file, err = filepath.Rel(volume, file); err != nil {
			return nil, nil, err
		}
		paths[i] = filepath.ToSlash(file)
	}
	p := New(os.DirFS(volume))
	p.shown = func(file string) string {
		return strings.TrimPrefix(filepath.Join(volume, file), here+string(filepath.Separator))
	}
	if len(paths) > 0 {
		p.home = solutionAround(p, path.Dir(paths[0]))
	}
	return p, paths, nil
}

func solutionAround(fsys fs.FS, start string) string {
	home := start
	for dir := start; dir != "."; dir = path.Dir(dir) {
		entries, _ := fs.ReadDir(fsys, dir) // a folder that cannot be listed is no solution
		holds := func(extension string) bool {
			return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return hasExtension(e.Name(), extension) })
		}
		if holds(".sln") {
			return dir
		}
		if holds(".btproj") {
			home = path.Dir(dir)
		}
	}
	return home
}
