// Package importer turns another product's project files into an application folder, with a report.
package importer

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"trestle/internal/app"
	"trestle/internal/importer/azure"
	"trestle/internal/importer/biztalk"
	"trestle/internal/importer/draft"
	"trestle/internal/setting"
)

// Request says what to import.
type Request struct {
	// Sources are folders and files, all of which are imported.
	Sources []string
	// Project, if set, is a folder from which only what the sources refer to is taken.
	Project string
	// Dir is the folder to make. It must be missing or empty.
	Dir string
}

// Import writes an application. It connects to nothing, and leaves nothing behind if it fails.
func Import(request Request, options app.Options) (*Report, error) {
	sources, err := locate(request)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(request.Dir)
	existed := !errors.Is(err, fs.ErrNotExist)
	if existed && (err != nil || len(entries) > 0) {
		return nil, fmt.Errorf("%s exists already, and is not overwritten: name a new folder", request.Dir)
	}
	if err := os.MkdirAll(request.Dir, 0o777); err != nil {
		return nil, err
	}
	report, err := fill(request.Dir, sources, options)
	if err != nil {
		err = errors.Join(err, os.RemoveAll(request.Dir))
		if existed {
			err = errors.Join(err, os.Mkdir(request.Dir, 0o777))
		}
	}
	return report, err
}

func fill(dir string, sources biztalk.Sources, options app.Options) (*Report, error) {
	d, all := &draft.Draft{Name: sources.Name}, sources.Paths
	// A JSON file is Azure's. A folder may hold both kinds.
	sources.Paths = slices.DeleteFunc(slices.Clone(all), func(source string) bool { return strings.EqualFold(filepath.Ext(source), ".json") })
	var err error
	if len(sources.Paths) > 0 {
		d, err = biztalk.Import(sources, dir)
	}
	if err == nil {
		err = azure.Import(d, sources.FS, all, dir)
	}
	if err != nil {
		return nil, err
	}
	if len(d.Entries)+len(d.Items)+len(d.Files)+len(d.Recipes) == 0 {
		return nil, fmt.Errorf("there is no BizTalk project or binding file, Data Factory pipeline or Logic App in %s", sources.Name)
	}
	if err := settle(d, dir, options); err != nil {
		return nil, err
	}
	report := newReport(d)
	return report, os.WriteFile(filepath.Join(dir, ReportFile), []byte(report.page()), 0o666)
}

// locate expresses the request's paths from the nearest folder that holds them all.
func locate(request Request) (sources biztalk.Sources, err error) {
	paths := slices.Clone(request.Sources)
	if request.Project != "" {
		paths = append(paths, request.Project)
	}
	root := ""
	for i, given := range paths {
		if paths[i], err = filepath.Abs(given); err == nil {
			paths[i], err = filepath.EvalSymlinks(paths[i])
		}
		if err != nil {
			return sources, fmt.Errorf("cannot import %s: %w", given, err)
		}
		if root == "" {
			root = paths[i]
		}
		// A pipeline's datasets, and the Logic Apps that one calls, are beside its folder.
		if strings.EqualFold(filepath.Ext(given), ".json") && holds(filepath.Dir(filepath.Dir(paths[i])), root) {
			root = filepath.Dir(filepath.Dir(paths[i]))
		}
		for !holds(root, paths[i]) && root != filepath.Dir(root) {
			root = filepath.Dir(root)
		}
	}
	sources.FS, sources.Name = os.DirFS(root), filepath.Base(paths[0])
	for i := range paths {
		if paths[i], err = filepath.Rel(root, paths[i]); err != nil {
			return sources, errors.New("the sources must be on one drive")
		}
		paths[i] = filepath.ToSlash(paths[i])
	}
	sources.Paths, sources.Project = paths[:len(request.Sources)], paths[len(request.Sources):]
	return sources, nil
}

func holds(folder, path string) bool {
	info, err := os.Stat(folder)
	inside, _ := filepath.Rel(folder, path) // "" is not local
	return err == nil && info.IsDir() && filepath.IsLocal(inside)
}

// settle writes trestle.yaml and loads it, again and again, disabling what is refused until the rest loads.
func settle(d *draft.Draft, dir string, options app.Options) error {
	options.WithoutSecrets = true
	for {
		text, owners := d.YAML("Imported. " + ReportFile + " lists the variables, the differences and what is left to do.")
		if err := os.WriteFile(filepath.Join(dir, app.File), []byte(text), 0o666); err != nil {
			return err
		}
		loaded, err := app.Load(dir, options)
		if err == nil {
			return loaded.Close()
		}
		if !blame(d, owners, err) {
			for _, entry := range d.Entries {
				entry.Open = true
			}
			d.Open(nil, setting.Place{File: app.File}, "The application does not load: "+err.Error(), "Mend that, then enable the ports and workflows.")
			text, _ = d.YAML("Imported, but it does not load: see " + ReportFile + ".")
			return os.WriteFile(filepath.Join(dir, app.File), []byte(text), 0o666)
		}
	}
}

var placed = regexp.MustCompile(`^` + regexp.QuoteMeta(app.File) + `:(\d+): `)

// blame makes open items of a load's errors, and reports whether that changed any entry.
func blame(d *draft.Draft, owners []*draft.Entry, refusal error) bool {
	causes := map[*draft.Entry][]string{}
	var entry *draft.Entry
	for _, line := range strings.Split(refusal.Error(), "\n") {
		if at := placed.FindStringSubmatch(line); at != nil {
			number, _ := strconv.Atoi(at[1])
			entry, line = owners[min(number, len(owners)-1)], line[len(at[0]):]
		} else if i := slices.IndexFunc(d.Entries, func(e *draft.Entry) bool {
			return e.Section == draft.Workflows && !e.Open && strings.HasPrefix(line, e.Origin.File+":")
		}); i >= 0 && (entry == nil || entry.Section != draft.Workflows) {
			entry = d.Entries[i]
		}
		causes[entry] = append(causes[entry], line)
	}
	changed := false
	for _, entry := range d.Entries {
		if causes[entry] == nil || entry.Unreadable {
			continue
		}
		changed, entry.Unreadable = true, entry.Open || entry.Section == draft.Connections
		d.Open(entry, entry.Origin, strings.Join(causes[entry], "\n"), "Mend that, and remove `enabled: false` from "+app.File+".")
	}
	return changed
}
