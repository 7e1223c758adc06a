package yamlflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"trestle/internal/adapter/files"
	"trestle/internal/database"
	"trestle/internal/expr"
	"trestle/internal/message"
	"trestle/internal/setting"
	"trestle/internal/workflow"
)

// result is what gives a thread the outcome of a job.
func result(variable string, value any, input, output string) func(*workflow.Thread) error {
	return func(t *workflow.Thread) error {
		t.Note(input, output)
		return assign(t, variable, value)
	}
}

type onFiles struct {
	Connection string `key:"connection" help:"The connection that holds the files. Without one, the application's folder."`
}

type listStep struct {
	Folder expr.Template `key:"list" required:"true" help:"Lists the files in a folder by name, settled or not. Each has name, path, size and modified."`
	onFiles
	Mask       []string `key:"mask" default:"*" help:"The names to list, with * and ?, in any letter case."`
	Subfolders bool     `key:"subfolders" help:"List the files in its subfolders too. Their name then starts with the subfolder."`
	As         string   `key:"as" default:"files" help:"The variable for the list."`
}

func (s *listStep) compile(c *compiler) error {
	pattern, err := files.NewPattern(c.Connections, s.Connection, s.Folder)
	c.emit("list", workflow.Perform(func(t *workflow.Thread) (workflow.Job, error) {
		folder, err := pattern.For(t.Message(), t.Now)
		return func(ctx context.Context) (func(*workflow.Thread) error, error) {
			entries, err := folder.List(ctx, s.Mask, s.Subfolders)
			listed := make([]any, len(entries))
			for i, e := range entries {
				listed[i] = map[string]any{"name": e.Name, "path": path.Join(folder.Path, e.Name), "size": e.Size, "modified": e.Modified.In(time.UTC)}
			}
			return result(s.As, listed, folder.String(), fmt.Sprint(len(listed), " files")), err
		}, err
	}))
	return errors.Join(err, c.declare(s.As))
}

type copyStep struct {
	File expr.Template `key:"copy" required:"true" help:"Copies a file as a stream. The copy appears only when it is whole."`
	onFiles
	To copyTarget `key:"to" required:"true" help:"Where to."`
	As string     `key:"as" help:"A variable for the outcome, which has bytes and path."`
}

type copyTarget struct {
	File expr.Template `key:"file" required:"true" help:"The name of the copy. Missing folders are made."`
	onFiles
	Mode string `key:"mode" default:"create" oneof:"create overwrite" help:"With create, a file that is there with other content fails the step."`
}

func (s *copyStep) compile(c *compiler) error {
	source, sourceErr := files.NewPattern(c.Connections, s.Connection, s.File)
	target, targetErr := files.NewPattern(c.Connections, s.To.Connection, s.To.File)
	c.emit("copy", workflow.Perform(func(t *workflow.Thread) (workflow.Job, error) {
		from, fromErr := source.For(t.Message(), t.Now)
		to, toErr := target.For(t.Message(), t.Now)
		key := t.NewID()
		return func(ctx context.Context) (func(*workflow.Thread) error, error) {
			size, err := from.CopyTo(ctx, to, s.To.Mode == "overwrite", key)
			return result(s.As, map[string]any{"bytes": size, "path": to.Path}, from.String(), fmt.Sprintf("%s, %d bytes", to, size)), err
		}, cmp.Or(fromErr, toErr)
	}))
	return errors.Join(sourceErr, setting.Wrong("to", targetErr), c.declare(s.As))
}

type deleteStep struct {
	File expr.Template `key:"delete" required:"true" help:"Deletes a file. One that is not there counts as deleted."`
	onFiles
}

func (s *deleteStep) compile(c *compiler) error {
	pattern, err := files.NewPattern(c.Connections, s.Connection, s.File)
	c.emit("delete", workflow.Perform(func(t *workflow.Thread) (workflow.Job, error) {
		file, err := pattern.For(t.Message(), t.Now)
		return func(ctx context.Context) (func(*workflow.Thread) error, error) {
			return result("", nil, file.String(), ""), file.Delete(ctx)
		}, err
	}))
	return err
}

// mostRows bounds the result of a query, which a variable holds.
const mostRows = 100_000

type queryStep struct {
	Query      string               `key:"query" required:"true" help:"Runs SQL whose :Name parameters are params, variables or properties, and gives its rows as a list of objects, up to 100,000. A kill can make it run again, so write through a send port what must happen once."`
	Connection string               `key:"connection" required:"true" help:"The database."`
	Params     setting.Named[value] `key:"params" help:"Values for its parameters."`
	As         string               `key:"as" default:"rows" help:"The variable for the rows."`
}

func (s *queryStep) compile(c *compiler) error {
	connection, err := c.Connections.Get(s.Connection, database.Schemes...)
	if err != nil {
		return setting.Wrong("connection", err)
	}
	statement, err := database.Compile(connection, s.Query)
	if err != nil {
		return err
	}
	parameters, err := s.parameters(c, statement.Parameters)
	c.emit("query", workflow.Perform(func(t *workflow.Thread) (workflow.Job, error) {
		arguments, shown := make([]any, len(parameters)), make([]any, len(parameters))
		for i, parameter := range parameters {
			value, err := parameter.evaluate(t)
			if err == nil {
				arguments[i], err = argument(statement, statement.Parameters[i], value)
			}
			if shown[i] = value; err != nil {
				return nil, fmt.Errorf(":%s: %w", statement.Parameters[i], err)
			}
		}
		return func(ctx context.Context) (func(*workflow.Thread) error, error) {
			found := database.Result{Limit: mostRows + 1}
			err := database.Use(ctx, connection, func(session *database.Session) error { return session.Query(ctx, &found, statement.Text, arguments...) })
			if len(found.Rows) > mostRows {
				err = fmt.Errorf("the query gives more than %d rows: poll them with a receive port", mostRows)
			}
			return result(s.As, found.Objects(), brief(shown), fmt.Sprint(len(found.Rows), " rows")), err
		}, nil
	}))
	return errors.Join(err, c.declare(s.As))
}

func argument(statement *database.Statement, name string, value any) (any, error) {
	if value == nil {
		return statement.Argument(name, message.Value{}, database.Nil)
	}
	typed, err := expr.ValueOf(value)
	if err != nil {
		return nil, err
	}
	return statement.Argument(name, typed, database.Present)
}

// parameters returns the value of each placeholder: its entry in params, or else what its name means in a template.
func (s *queryStep) parameters(c *compiler, names []string) ([]*value, error) {
	parameters := make([]*value, len(names))
	for i, name := range names {
		if given := slices.IndexFunc(s.Params, func(e setting.Entry[value]) bool { return e.Name == name }); given >= 0 {
			parameters[i] = &s.Params[given].Value
			continue
		}
		parameters[i] = new(value)
		node := &setting.Node{Place: c.node.Place, Shape: setting.Scalar, Text: "{{ " + name + " }}"}
		if err := parameters[i].UnmarshalNode(node); err != nil {
			return nil, err
		}
		c.noteUses(node)
	}
	return parameters, nil
}
