package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"trestle/internal/adapter/files"
	"trestle/internal/adapter/files/vfs"
	"trestle/internal/conn"
	"trestle/internal/database"
	"trestle/internal/workflow/azure/wdl"
)

// The types of dataset that can be used, in lower case.
var (
	FileDatasets = []string{"azureblob", "fileshare", "azuredatalakestorefile", "azureblobfsfile", "binary", "delimitedtext", "json"}
	SQLDatasets  = []string{"azuresqltable", "sqlservertable", "azuresqlmitable", "azurepostgresqltable", "postgresqlv2table", "mysqltable"}
)

// dataset is a reference to a dataset: a table, or files of some format.
type dataset struct {
	storage  *storage
	database *conn.Connection
	format   string // "", "text" or "json"
	// properties evaluates its typeProperties with the reference's parameters.
	properties func(run) (any, error)
}

func (c *compiler) dataset(reference any) *dataset {
	d := &dataset{}
	name := wdl.TextAt(reference, "referenceName")
	file, err := Read(c.Files, path.Join(path.Dir(c.file.Path), "..", "dataset", name+".json"))
	if err != nil {
		c.refuse("the dataset %q cannot be read: %v", name, err)
		return d
	}
	definition := wdl.At(file.Value, "properties")
	kind, service := strings.ToLower(wdl.TextAt(definition, "type")), wdl.TextAt(definition, "linkedServiceName", "referenceName")
	format := strings.ToLower(cmp.Or(wdl.TextAt(definition, "typeProperties", "format", "type"), kind))
	d.format = map[string]string{"textformat": "text", "delimitedtext": "text", "jsonformat": "json", "json": "json"}[format]
	switch {
	case slices.Contains(SQLDatasets, kind):
		d.database = c.service(service, database.Schemes)
	case !slices.Contains(FileDatasets, kind) || d.format == "" && format != kind:
		c.refuse("the dataset %s is of the type %s, which is not supported", name, format)
	case wdl.At(definition, "typeProperties", "compression") != nil || wdl.At(definition, "typeProperties", "compressionCodec") != nil:
		c.refuse("the dataset %s is compressed, which is not supported", name)
	default:
		d.storage = c.storage(service)
	}
	arguments := map[string]any{}
	for _, parameter := range names(wdl.At(definition, "parameters")) {
		var given bool
		if arguments[parameter], given = wdl.Member(wdl.At(reference, "parameters"), parameter); !given {
			arguments[parameter] = wdl.At(definition, "parameters", parameter, "defaultValue")
		}
	}
	values, properties := c.value(arguments), c.value(wdl.At(definition, "typeProperties"))
	d.properties = func(r run) (_ any, err error) {
		if r.dataset, err = values(r); err != nil {
			return nil, err
		}
		return properties(r)
	}
	return d
}

// selection is the files that a dataset names, as an activity's settings narrow them.
type selection struct {
	properties   any
	folder       files.File
	name         string // of one file, or a mask, or empty for all
	recursive    bool
	after, until time.Time
}

func (d *dataset) selection(r run, settings any) (s selection, err error) {
	if s.properties, err = d.properties(r); err != nil {
		return s, err
	}
	// Old datasets have these at the top, and new ones under location.
	text := func(name string) string {
		return cmp.Or(wdl.TextAt(settings, "storeSettings", name), wdl.TextAt(s.properties, "location", name), wdl.TextAt(s.properties, name))
	}
	folder := cmp.Or(text("wildcardFolderPath"), text("folderPath"))
	if strings.ContainsAny(folder, "*?") || text("fileListPath")+text("prefix") != "" {
		return s, errors.New("wildcards in a folder's name, file lists and prefixes are not supported")
	}
	s.name = cmp.Or(text("wildcardFileName"), text("fileName"), text("fileFilter"))
	s.recursive = isTrue(wdl.At(settings, "recursive")) || isTrue(text("recursive"))
	for name, into := range map[string]*time.Time{"modifiedDatetimeStart": &s.after, "modifiedDatetimeEnd": &s.until} {
		if written := text(name); written != "" {
			at, err := wdl.ParseTime(written, r.Now)
			if *into = at.Time; err != nil {
				return s, err
			}
		}
	}
	if s.folder, err = d.storage.file(text("container"), text("fileSystem"), text("bucketName"), folder); err == nil && s.single() {
		err = files.CheckName(s.name)
	}
	return s, err
}

func (s selection) single() bool { return s.name != "" && !strings.ContainsAny(s.name, "*?") }

func (s selection) inTime(entry vfs.Entry) bool {
	return !entry.Modified.Before(s.after) && (s.until.IsZero() || entry.Modified.Before(s.until))
}

// entries returns the files, with names that start from the folder.
func (s selection) entries(ctx context.Context) (entries []vfs.Entry, err error) {
	if s.single() {
		entry, err := s.folder.Join(s.name).Stat(ctx)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.folder.Join(s.name), err)
		}
		entry.Name = s.name
		entries = []vfs.Entry{entry}
	} else {
		entries, err = s.folder.List(ctx, []string{cmp.Or(s.name, "*")}, s.recursive)
	}
	return slices.DeleteFunc(entries, func(entry vfs.Entry) bool { return !s.inTime(entry) }), err
}
