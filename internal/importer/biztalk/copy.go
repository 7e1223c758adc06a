package biztalk

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"trestle/internal/charset"
	"trestle/internal/mapping"
	"trestle/internal/mapping/btm/functoid"
	"trestle/internal/project"
	"trestle/internal/schema"
	"trestle/internal/setting"
)

// copiesFolder holds the copied projects, in the application's folder.
const copiesFolder = "biztalk"

var (
	dottedName  = regexp.MustCompile(`[\pL_][\pL\pN_]*(?:\.[\pL_][\pL\pN_]*)+`)
	word        = regexp.MustCompile(`[\pL_][\pL\pN_]*`)
	location    = regexp.MustCompile(`(?:Location|location|Path|href)\s*=\s*["']([^"']+)|document\(\s*["']([^"']+)`)
	declaration = regexp.MustCompile(`(?m)^[\w \t]*\b(module|namespace|service|porttype|messagetype|correlationtype|class|enum|struct)[ \t]+(?:(?:longrunning|atomic) transaction\s+)?([\pL\pN_.]+)`)
)

// gatherer finds the files that the application needs: its own, and whatever those refer to.
type gatherer struct {
	*solution
	taken []string
	has   map[string]bool
	near  map[string]bool // the sources' own files
}

func (g *gatherer) take(file string) {
	if file != "" && !g.has[file] {
		g.has[file], g.taken = true, append(g.taken, file)
	}
}

// text returns "" for a file that cannot be read; copying or loading it says why.
func (s *solution) text(file string) string {
	data, _ := fs.ReadFile(s, file)
	if text, err := charset.Decode(data, ""); err == nil {
		return string(text)
	}
	return string(data)
}

// program returns an orchestration's source, without the designer's copy of it.
func program(text string) string {
	if _, source, found := strings.Cut(text, "#endif // __DESIGNER_DATA"); found {
		return source
	}
	return text
}

func isGenerated(file string) bool {
	return slices.Contains(artefacts, extension(strings.TrimSuffix(file, path.Ext(file)))) || strings.EqualFold(path.Base(file), "AssemblyInfo.cs")
}

// index notes the types that an orchestration or C# file declares.
func (g *gatherer) index(file string) {
	space := ""
	for _, found := range declaration.FindAllStringSubmatch(program(g.text(file)), -1) {
		if found[1] == "module" || found[1] == "namespace" {
			space = found[2]
		} else {
			g.define(space+"."+found[2], file)
		}
	}
}

// gather returns the roots with all that they and the bindings refer to.
func (s *solution) gather(roots, bindings []string) []string {
	g := &gatherer{solution: s, has: map[string]bool{}, near: map[string]bool{}}
	for _, file := range s.own {
		g.near[file] = true
	}
	classes := map[string][]string{} // C# files outside the sources, which are read only if their name comes up
	for _, file := range s.all {
		switch kind := extension(file); {
		case kind == ".odx" && !s.isStray(file), kind == ".cs" && !isGenerated(file) && g.near[file]:
			g.index(file)
		case kind == ".cs" && !isGenerated(file):
			stem := strings.TrimSuffix(path.Base(file), path.Ext(file))
			classes[stem] = append(classes[stem], file)
		}
	}
	for _, file := range roots {
		g.take(file)
	}
	for _, file := range bindings {
		g.follow(file, classes)
	}
	for i := 0; i < len(g.taken); i++ {
		g.follow(g.taken[i], classes)
	}
	for _, file := range g.taken {
		for _, projectFile := range s.listedBy[file] {
			g.take(projectFile)
		}
	}
	slices.Sort(g.taken)
	return g.taken
}

func (g *gatherer) follow(file string, classes map[string][]string) {
	text, kind := program(g.text(file)), extension(file)
	if kind != ".odx" && kind != ".cs" && kind != ".xml" {
		for _, found := range location.FindAllStringSubmatch(text, -1) {
			referred := found[1] + found[2]
			g.take(g.beside(file, referred))
			g.take(g.ofType(file, referred))
		}
	}
	if kind == ".xsd" {
		return
	}
	for _, name := range typeNames(text, kind == ".odx" || kind == ".cs") {
		for ; strings.Contains(name, "."); name = name[:strings.LastIndex(name, ".")] {
			last := name[strings.LastIndex(name, ".")+1:]
			for _, source := range classes[last] {
				g.index(source)
			}
			delete(classes, last)
			g.take(g.ofType(file, name))
		}
	}
}

var inSight = regexp.MustCompile(`(?m)^\s*(?:module|namespace|using)\s+([\pL\pN_.]+)`)

// typeNames returns what in a text may name a type. In source code, a name may leave out a namespace that is in sight.
func typeNames(text string, isSource bool) []string {
	distinct := func(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
	names := distinct(dottedName.FindAllString(text, -1))
	if !isSource {
		return names
	}
	words := distinct(word.FindAllString(text, -1))
	for _, space := range inSight.FindAllStringSubmatch(text, -1) {
		for _, short := range words {
			names = append(names, space[1]+"."+short)
		}
	}
	return names
}

// copyFiles copies files unchanged, and keeps their places relative to each other.
func (im *importer) copyFiles(files []string) error {
	for i, file := range files {
		if i == 0 {
			im.base = file
		}
		im.base = commonFolder(im.base, file)
	}
	for _, file := range files {
		data, err := fs.ReadFile(im.solution, file)
		if err != nil {
			return err
		}
		target := filepath.Join(im.dir, im.copyOf(file))
		if err := errors.Join(os.MkdirAll(filepath.Dir(target), 0o777), os.WriteFile(target, data, 0o666)); err != nil {
			return err
		}
	}
	return nil
}

// copyOf returns the path of a copied file in the application.
func (im *importer) copyOf(file string) string {
	return path.Join(copiesFolder, strings.TrimPrefix(file, im.base))
}

// brokenSuffix keeps a schema that does not load from stopping the whole application.
const brokenSuffix = ".broken"

// loadSchemas sets aside the copies that do not load, and then those that leant on them.
func (im *importer) loadSchemas() error {
	for {
		im.copies = project.New(os.DirFS(im.dir))
		paths := schema.Find(im.copies, nil)
		var refusal error
		if im.schemas, refusal = schema.LoadProject(im.copies, paths); refusal == nil {
			im.Files = paths
			return nil
		}
		for _, file := range paths {
			if _, cause := im.schemas.File(file); cause != nil {
				im.Open(nil, setting.Place{File: file + brokenSuffix}, "The schema does not load: "+cause.Error(), "Mend it, and take "+brokenSuffix+" off its name.")
				if err := os.Rename(filepath.Join(im.dir, file), filepath.Join(im.dir, file+brokenSuffix)); err != nil {
					return err
				}
			}
		}
	}
}

func noDatabase(context.Context, functoid.Query) (map[string]string, error) {
	return nil, errors.New("importing connects to nothing")
}

func (im *importer) loadMaps(files []string) {
	for _, file := range files {
		if extension(file) != ".btm" {
			continue
		}
		_, err := mapping.Load(im.copies, im.copyOf(file), mapping.Options{Schemas: im.schemas})
		if err != nil { // it may lack only a database, which is not asked while loading
			_, err = mapping.Load(im.copies, im.copyOf(file), mapping.Options{Schemas: im.schemas, Database: noDatabase})
			im.mapsWithLookups[im.copyOf(file)] = err == nil
		}
		if err != nil {
			im.Open(nil, setting.Place{File: im.copyOf(file)}, "The map cannot run: "+err.Error(),
				"Change what is named, or put the C# source of a missing class in the application's folder. `trestle map` tries the map.")
		} else {
			im.Files = append(im.Files, im.copyOf(file))
		}
	}
}
