package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"trestle/internal/adapter/files/vfs"
	"trestle/internal/database"
	"trestle/internal/workflow"
	"trestle/internal/workflow/azure/wdl"
)

// dataActivity compiles the activities that work on datasets and databases.
func (c *compiler) dataActivity(at func(...string) any) {
	switch c.current.kind {
	case "copy":
		c.copyActivity(at)
	case "getmetadata":
		fields := lowered(at("fieldList"))
		for _, field := range fields {
			if !strings.Contains(" childitems itemname itemtype size lastmodified exists ", " "+field+" ") {
				c.refuse("the field %s is not supported", field)
			}
		}
		c.onFiles(at, func(ctx context.Context, s selection) (any, error) {
			return metadata(ctx, s, slices.Contains(fields, "exists"))
		})
	case "delete":
		c.onFiles(at, deleteFiles)
	case "validation":
		c.validation(at)
	case "lookup":
		c.lookup(at)
	case "sqlserverstoredprocedure":
		connection := c.service(wdl.TextAt(c.current.source, "linkedServiceName", "referenceName"), database.Schemes)
		c.perform(at(), func(_ run, inputs any) (job, error) {
			return procedure(connection, wdl.TextAt(inputs, "storedProcedureName"), wdl.At(inputs, "storedProcedureParameters"))
		})
	default:
		c.refuse("activities of the type %s are not supported", wdl.TextAt(c.current.source, "type"))
	}
}

// settingsOf leaves out the dataset, which is evaluated by itself.
func settingsOf(at func(...string) any) any {
	return map[string]any{"storeSettings": at("storeSettings"), "recursive": at("recursive")}
}

func (c *compiler) onFiles(at func(...string) any, work func(context.Context, selection) (any, error)) {
	d := c.dataset(at("dataset"))
	if d.database != nil {
		c.refuse("this activity is supported on files only")
	}
	c.perform(settingsOf(at), func(r run, settings any) (job, error) {
		s, err := d.selection(r, settings)
		return func(ctx context.Context) (any, error) { return work(ctx, s) }, err
	})
}

func metadata(ctx context.Context, s selection, mayBeMissing bool) (any, error) {
	outputs := map[string]any{"exists": true, "itemName": path.Base(s.folder.Path), "itemType": "Folder"}
	var err error
	if s.single() {
		var entry vfs.Entry
		entry, err = s.folder.Join(s.name).Stat(ctx)
		outputs["itemName"], outputs["itemType"], outputs["size"] = path.Base(s.name), "File", entry.Size
		outputs["lastModified"] = entry.Modified.UTC().Format(time.RFC3339)
	} else {
		var entries []vfs.Entry
		entries, err = s.folder.Children(ctx)
		children := []any{}
		for _, entry := range entries {
			if entry.Kind == vfs.Folder {
				children = append(children, map[string]any{"name": entry.Name, "type": "Folder"})
			} else if s.inTime(entry) {
				children = append(children, map[string]any{"name": entry.Name, "type": "File"})
			}
		}
		outputs["childItems"] = children
	}
	if errors.Is(err, fs.ErrNotExist) && mayBeMissing {
		return map[string]any{"exists": false}, nil
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", s.folder.Join(s.name), err)
	}
	return outputs, nil
}

func deleteFiles(ctx context.Context, s selection) (any, error) {
	entries, err := s.entries(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil // as after a repeat
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		err = s.folder.Join(entries[i].Name).Delete(ctx)
	}
	return map[string]any{"filesDeleted": len(entries)}, err
}

// validation waits until the dataset is there.
func (c *compiler) validation(at func(...string) any) {
	timeout, err := timespan(at("timeout"))
	c.check(err)
	if at("minimumSize") != nil || at("childItems") != nil {
		c.refuse("minimumSize and childItems are not supported")
	}
	name, deadline, pause := c.current.name, "deadline:"+c.current.name, time.Duration(max(number(at("sleep"), 10), 1))*time.Second
	c.emit("", workflow.Do(func(t *workflow.Thread) error { t.Declare(deadline, t.Now().Add(timeout)); return nil }))
	top := c.next()
	c.onFiles(at, func(ctx context.Context, s selection) (any, error) { return metadata(ctx, s, true) })
	test := c.emit("", nil)
	c.sleep("", func(r run) (time.Time, error) { return r.Now().Add(pause), nil })
	c.emit("", workflow.Jump{Target: top})
	c.set(test, workflow.Jump{Target: c.next(), Unless: func(t *workflow.Thread) (bool, error) {
		outputs, err := c.on(t).result("outputs", name)
		missing := wdl.At(outputs, "exists") != true
		if until, _ := t.Variable(deadline); missing && t.Now().After(until.(time.Time)) {
			t.Declare(deadline, t.Now().Add(timeout)) // for a resume
			err = &workflow.Failure{Message: "the dataset did not appear in time", Code: "Timeout"}
		}
		return missing, err
	}})
}

func (c *compiler) copyActivity(at func(...string) any) {
	references := append(items(wdl.At(c.current.source, "inputs")), items(wdl.At(c.current.source, "outputs"))...)
	if len(references) != 2 {
		c.refuse("a copy needs one input dataset and one output")
		return
	}
	from, to := c.dataset(references[0]), c.dataset(references[1])
	behaviour := cmp.Or(wdl.Text(at("sink", "copyBehavior")), wdl.Text(at("sink", "storeSettings", "copyBehavior")), "PreserveHierarchy")
	switch {
	case from.format != "" && to.database != nil:
		c.load(at, from, to)
		return
	case from.database != nil || to.database != nil || from.format+to.format != "":
		c.refuse("only byte-for-byte copies of files, and copies of text or JSON files into a table, are supported")
	case behaviour != "PreserveHierarchy":
		c.refuse("the copy behaviour %s is not supported", behaviour)
	}
	c.perform(at("source"), func(r run, settings any) (job, error) {
		source, sourceErr := from.selection(r, settings)
		sink, sinkErr := to.selection(r, nil)
		key, moves := r.NewID(), isTrue(wdl.At(settings, "storeSettings", "deleteFilesAfterCompletion"))
		return func(ctx context.Context) (any, error) { return copyFiles(ctx, source, sink, key, moves) }, cmp.Or(sourceErr, sinkErr)
	})
}

func copyFiles(ctx context.Context, source, sink selection, key string, moves bool) (any, error) {
	entries, err := source.entries(ctx)
	if len(entries) > 1 && sink.name != "" {
		return nil, fmt.Errorf("%d files cannot be copied to the one name %s", len(entries), sink.name)
	}
	var total int64
	for i := 0; i < len(entries) && err == nil; i++ {
		var size int64
		file := source.folder.Join(entries[i].Name)
		if size, err = file.CopyTo(ctx, sink.folder.Join(cmp.Or(sink.name, entries[i].Name)), true, key); err == nil && moves {
			err = file.Delete(ctx)
		}
		total += size
	}
	return map[string]any{"dataRead": total, "dataWritten": total, "filesRead": len(entries), "filesWritten": len(entries), "errors": []any{}}, err
}

func (c *compiler) lookup(at func(...string) any) {
	const mostRows = 5000 // Data Factory's own limit, past which it drops rows in silence
	d, firstOnly := c.dataset(at("dataset")), at("firstRowOnly") == nil || isTrue(at("firstRowOnly"))
	if d.storage != nil && d.format == "" {
		c.refuse("a lookup needs a table, or text or JSON files")
	}
	c.perform(at("source"), func(r run, source any) (job, error) {
		read, err := d.reader(r, source)
		return func(ctx context.Context) (any, error) {
			found, err := read(ctx)
			switch rows := items(found); {
			case firstOnly && len(rows) == 0:
				return map[string]any{}, err
			case firstOnly:
				return map[string]any{"firstRow": rows[0]}, err
			case len(rows) > mostRows:
				return nil, fmt.Errorf("a lookup can give at most %d rows", mostRows)
			default:
				return map[string]any{"count": len(rows), "value": append([]any{}, rows...)}, err
			}
		}, err
	})
}

// reader prepares a job that gives a dataset's rows.
func (d *dataset) reader(r run, source any) (job, error) {
	if d.storage != nil {
		s, err := d.selection(r, source)
		return func(ctx context.Context) (any, error) {
			var rows []any
			err := d.eachRow(ctx, s, source, func(row map[string]any) error {
				if rows = append(rows, row); len(rows) > mostSQLRows {
					return fmt.Errorf("the files have more than %d rows", mostSQLRows)
				}
				return nil
			})
			return rows, err
		}, err
	}
	if name := wdl.TextAt(source, "sqlReaderStoredProcedureName"); name != "" {
		return procedure(d.database, name, wdl.At(source, "storedProcedureParameters"))
	}
	if text := cmp.Or(wdl.TextAt(source, "sqlReaderQuery"), wdl.TextAt(source, "query")); text != "" {
		return query(d.database, text), nil
	}
	table, err := d.table(r)
	return func(ctx context.Context) (any, error) { return selectAll(ctx, d.database, table) }, err
}
