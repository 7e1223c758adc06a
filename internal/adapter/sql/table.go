package sql

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/conn"
	"trestle/internal/database"
	"trestle/internal/message"
	"trestle/internal/setting"
	"trestle/internal/xml/tree"
)

// Table declares a `table` location.
type Table struct {
	Query      string                `key:"table" required:"true" help:"Makes a location of each row of a query or procedure, which may also return XML. Columns named as a location's keys set them; the others become properties of its messages."`
	Connection string                `key:"connection" required:"true" help:"The database that holds the list."`
	Refresh    time.Duration         `key:"refresh" default:"1m" help:"The time between readings of the list."`
	Columns    setting.Named[string] `key:"columns" help:"New names for columns, each written as old: new."`
	Defaults   *setting.Node         `key:"defaults" help:"Keys for every row that does not give them, such as connection or settle."`
	Within     []string              `key:"within" help:"Local folders under which rows may name theirs, besides the application's."`
	Secrets    string                `key:"secrets" help:"A folder of files that hold passwords and keys. A row that gives a url names one of them in its secret column. Without the folder, secret NAME is the variable TRESTLE_SECRET_NAME."`

	// Kinds are the locations that a row can describe.
	Kinds setting.Kinds[adapter.SourceSettings]
}

// Build implements adapter.SourceSettings.
func (s *Table) Build(env *adapter.Env) (adapter.Source, error) {
	c, err := env.Connections.Get(s.Connection, database.Schemes...)
	switch {
	case err != nil:
		return nil, setting.Wrong("connection", err)
	case s.Refresh <= 0:
		return nil, setting.Wrong("refresh", errors.New("must be above zero"))
	case s.Defaults != nil && s.Defaults.Shape != setting.Mapping:
		return nil, setting.Wrong("defaults", errors.New("expected keys with their values"))
	}
	t := &table{settings: *s, env: env, c: c, kinds: s.Kinds.Names(), keys: slices.Concat(commonKeys, serverKeys)}
	for _, kind := range s.Kinds {
		for _, field := range setting.Fields(reflect.TypeOf(kind)) {
			t.keys = append(t.keys, field.Key)
		}
	}
	for _, item := range t.defaults() {
		if !slices.Contains(t.keys, item.Key) {
			return nil, item.Place.Errorf("unknown key %q%s", item.Key, setting.Suggest(item.Key, t.keys))
		}
	}
	return t, nil
}

var (
	commonKeys = []string{"name", "enabled", "opens", "closes", "zone"}
	// serverKeys make a row's own connection. Those that could read a local file or weaken a check are not among them.
	serverKeys = []string{"url", "secret", "user", "hostkey", "implicit", "passive", "mailbox", "endpoint", "region"}
)

type table struct {
	settings    Table
	env         *adapter.Env
	c           *conn.Connection
	kinds, keys []string

	last       *database.Result
	rows       []adapter.Row // made of last
	hasSecrets bool
}

// listing is one row: its columns that have a value.
type listing = message.Properties

func (t *table) Address() string                 { return "table " + t.c.Name }
func (t *table) Close() error                    { return nil }
func (t *table) Check(ctx context.Context) error { return database.Check(ctx, t.c) }

func (t *table) defaults() []*setting.Node {
	if t.settings.Defaults == nil {
		return nil
	}
	return t.settings.Defaults.Items
}

func (t *table) Rows(ctx context.Context) ([]adapter.Row, time.Duration, error) {
	found := new(database.Result)
	if err := database.Use(ctx, t.c, func(s *database.Session) error { return s.Query(ctx, found, t.settings.Query) }); err != nil {
		return nil, 0, err
	}
	// Thousands of rows are read far more often than they change. Their secrets may change without them.
	if t.last == nil || t.hasSecrets || !slices.Equal(found.Fields, t.last.Fields) || !slices.EqualFunc(found.Rows, t.last.Rows, slices.Equal) {
		rows, err := t.rowsOf(found)
		if err != nil {
			return nil, 0, err
		}
		t.last, t.rows = found, rows
	}
	return t.rows, t.settings.Refresh, nil
}

func (t *table) rowsOf(found *database.Result) ([]adapter.Row, error) {
	listings, err := listingsOf(found)
	if err != nil {
		return nil, err
	}
	rows, places, names := make([]adapter.Row, 0, len(listings)), make(map[string]int, len(listings)), map[string]string{}
	for _, columns := range listings {
		for i, column := range columns {
			if names[column.Name] == "" {
				names[column.Name] = t.rename(column.Name)
			}
			columns[i].Name = names[column.Name]
		}
		t.hasSecrets = t.hasSecrets || t.text(columns, "secret") != ""
		row, enabled := t.row(columns)
		if place, taken := places[row.Name]; enabled && taken {
			// The order of rows is not to be relied on, so neither can keep the name and its receipts.
			rows[place].Version = "twice"
			rows[place].Build = func() (*adapter.Location, error) { return nil, errors.New("more than one row has this name") }
		} else if enabled {
			places[row.Name], rows = len(rows), append(rows, row)
		}
	}
	return rows, nil
}

// rename applies `columns`, and spells a key as settings do.
func (t *table) rename(name string) string {
	for _, entry := range t.settings.Columns {
		if strings.EqualFold(entry.Name, name) {
			name = entry.Value
			break
		}
	}
	if key := strings.ToLower(name); slices.Contains(t.keys, key) {
		return key
	}
	return name
}

func listingsOf(found *database.Result) ([]listing, error) {
	if len(found.Rows) > 0 && (shape{}).isMarkup(found.Fields, found.Rows[0]) {
		var markup strings.Builder
		for _, row := range found.Rows {
			markup.WriteString(row[0].Text)
		}
		doc, err := new(tree.Parser).ParseText("<rows>" + declaration.ReplaceAllString(markup.String(), "") + "</rows>")
		if err != nil {
			return nil, fmt.Errorf("the list is not well-formed XML: %w", err)
		}
		return listingsIn(doc), nil
	}
	listings := make([]listing, len(found.Rows))
	for i, row := range found.Rows {
		listings[i] = make(listing, 0, len(row))
		for place, cell := range row {
			if cell.Text = strings.TrimSpace(cell.Text); cell.Text != "" {
				listings[i] = append(listings[i], message.Property{Name: found.Fields[place].Name, Value: found.Fields[place].Value(cell)})
			}
		}
	}
	return listings, nil
}

var declaration = regexp.MustCompile(`^<\?xml[^>]*>`)

// listingsIn takes as a row each element that has values of its own, in attributes or in children, and no such element inside it.
func listingsIn(doc *tree.Doc) (listings []listing) {
	for n := doc.RootElement() + 1; int(n) < doc.Len(); n++ {
		if doc.Kind(n) != tree.Element {
			continue
		}
		var columns listing
		flat := true
		for inner := n + 1; inner < doc.End(n) && flat; inner = doc.End(inner) {
			kind := doc.Kind(inner)
			if kind == tree.Element {
				for deeper := inner + 1; deeper < doc.End(inner) && flat; deeper++ {
					flat = doc.Kind(deeper) != tree.Element && (doc.Kind(deeper) != tree.Attribute || doc.Name(deeper).Space != "")
				}
			}
			if flat && (kind == tree.Element || kind == tree.Attribute && doc.Name(inner).Space == "") {
				if text := strings.TrimSpace(doc.Value(inner)); text != "" {
					columns = columns.With(doc.Name(inner).Local, text)
				}
			}
		}
		if flat && columns != nil {
			listings, n = append(listings, columns), doc.End(n)-1
		}
	}
	return listings
}
