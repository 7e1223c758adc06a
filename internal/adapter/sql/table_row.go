package sql

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"trestle/internal/adapter"
	"trestle/internal/conn"
	"trestle/internal/message"
	"trestle/internal/setting"
)

func (t *table) text(columns listing, key string) string {
	if value, ok := columns.Get(key); ok {
		return value.Text
	} else if node := t.settings.Defaults.Get(key); node != nil {
		return node.Text
	}
	return ""
}

func (t *table) row(columns listing) (row adapter.Row, enabled bool) {
	if off := strings.ToLower(t.text(columns, "enabled")); slices.Contains([]string{"false", "no", "off", "0"}, off) {
		return row, false
	}
	if row.Name = t.text(columns, "name"); row.Name == "" {
		for _, key := range slices.Concat([]string{"connection", "user", "url"}, t.kinds, []string{"mask"}) {
			row.Name = strings.TrimSpace(row.Name + " " + passwordInURL.ReplaceAllString(t.text(columns, key), "$1@"))
		}
	}
	secret, secretErr := t.secret(t.text(columns, "secret"))
	described := append(make([]byte, 0, 256), secret...) // so that a changed password takes effect
	for _, column := range columns {
		described = append(append(append(append(described, 0), column.Name...), 0), column.Value.Text...)
	}
	version := sha256.Sum256(described)
	row.Name, row.Version = cmp.Or(row.Name, "unnamed"), string(version[:12])
	row.Build = func() (*adapter.Location, error) {
		if secretErr != nil {
			return nil, secretErr
		}
		return t.build(row.Name, columns, secret)
	}
	return row, true
}

var (
	passwordInURL = regexp.MustCompile(`(//[^:/]*):.*@|\?.*`)
	secretName    = regexp.MustCompile(`^\w[\w.-]*$`)
)

// secret reads only what was set aside for tables, since a row chooses the server that it is shown to.
func (t *table) secret(name string) (string, error) {
	switch {
	case name == "":
		return "", nil
	case !secretName.MatchString(name):
		return "", errors.New("secret: this column holds the name of a secret, in letters, digits, dots and dashes")
	case t.settings.Secrets != "":
		data, err := os.ReadFile(filepath.Join(realPath(t.env.Dir, t.settings.Secrets), name)) // checked just above
		if err != nil {                                                                        // its text would repeat a password that was put in the column by mistake
			return "", fmt.Errorf("secret: %s has no readable file of that name", t.settings.Secrets)
		}
		return strings.TrimRight(string(data), "\r\n"), nil
	}
	secret := os.Getenv("TRESTLE_SECRET_" + strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(name)))
	if secret == "" {
		return "", errors.New("secret: no variable TRESTLE_SECRET_NAME is set for that name")
	}
	return secret, nil
}

func (t *table) build(name string, columns listing, secret string) (*adapter.Location, error) {
	place := setting.Place{File: "row " + name}
	entry, server := &setting.Node{Place: place, Shape: setting.Mapping}, &setting.Node{Place: place, Shape: setting.Mapping}
	add := func(item *setting.Node) {
		into := entry
		if slices.Contains(serverKeys, item.Key) {
			into = server
		}
		if into.Get(item.Key) == nil && item.Key != "secret" {
			into.Items = append(into.Items, item)
		}
	}
	var properties message.Properties
	for _, column := range columns {
		item := &setting.Node{Place: place, Shape: setting.Scalar, Key: column.Name, Text: column.Value.Text}
		if slices.Contains(folderKeys, item.Key) {
			item.Text = strings.ReplaceAll(item.Text, `\`, "/")
		}
		if slices.Contains(t.keys, column.Name) {
			add(item)
		} else {
			properties = append(properties, message.Property{Name: strings.Clone(column.Name), Value: message.Value{Kind: column.Value.Kind, Text: strings.Clone(item.Text)}})
		}
	}
	if _, own := columns.Get("connection"); own && server.Get("url") != nil {
		return nil, errors.New("a row gives either a connection or a url")
	}
	for _, item := range t.defaults() {
		if item.Key != "connection" || server.Get("url") == nil {
			add(item)
		}
	}
	if server.Get("url") != nil && entry.Get("connection") == nil {
		c, err := t.connect(name, server, secret)
		if err != nil {
			return nil, err
		}
		add(&setting.Node{Place: place, Shape: setting.Scalar, Key: "connection", Text: c.Name})
	}
	if !slices.ContainsFunc(t.kinds, func(kind string) bool { return entry.Get(kind) != nil }) {
		return nil, fmt.Errorf("the row needs a value in a column named %s", strings.Join(t.kinds, " or "))
	}
	if err := t.confine(entry); err != nil {
		return nil, err
	}
	location, err := t.env.Location(entry)
	if err == nil {
		location.Properties = properties
	}
	return location, err
}

func (t *table) connect(name string, server *setting.Node, secret string) (*conn.Connection, error) {
	var settings conn.Settings
	if err := setting.Decode(server, &settings); err != nil {
		return nil, err
	}
	if settings.Password = secret; strings.Contains(secret, "-----BEGIN ") {
		settings.Password, settings.Key = "", secret
	}
	return t.env.Connections.Add(t.env.Port+"/"+name, settings)
}

// folderKeys are the keys whose values are folders.
var folderKeys = []string{"files", "archive"}

// confine refuses folders that whoever edits the table should not be able to empty or fill.
func (t *table) confine(entry *setting.Node) error {
	base, local := t.env.Dir, true
	roots := append([]string{"."}, t.settings.Within...)
	if named := entry.Get("connection"); named != nil {
		c, err := t.env.Connections.Get(named.Text)
		if err != nil {
			return err
		}
		if local = c.URL != nil && c.URL.Scheme == "file"; local {
			if base = c.LocalPath(); !strings.Contains(c.Name, "/") { // the application's own connection
				roots = append(roots, base)
			}
		}
	}
	for _, key := range folderKeys {
		folder := entry.Get(key)
		switch {
		case folder == nil:
		case !local && slices.Contains(strings.Split(folder.Text, "/"), ".."):
			return fmt.Errorf("%s: %q leads out of the connection's folder", key, folder.Text)
		case local && !t.allowed(realPath(base, folder.Text), roots):
			return fmt.Errorf("%s: %q is not inside the application's folder or one listed under `within`, or it holds the application's own files", key, folder.Text)
		}
	}
	return nil
}

func (t *table) allowed(folder string, roots []string) bool {
	inside := func(folder, root string) bool {
		relative, err := filepath.Rel(root, folder)
		return err == nil && filepath.IsLocal(relative)
	}
	for _, own := range []string{".trestle", ".git", cmp.Or(t.settings.Secrets, ".trestle")} {
		if own := realPath(t.env.Dir, own); inside(folder, own) || inside(own, folder) {
			return false
		}
	}
	return slices.ContainsFunc(roots, func(root string) bool { return inside(folder, realPath(t.env.Dir, root)) })
}

// realPath gives the absolute path that a name leads to, through any links in the part of it that exists.
func realPath(base, name string) string {
	if !filepath.IsAbs(name) {
		name = filepath.Join(base, name)
	}
	name, _ = filepath.Abs(name)
	for existing, rest := name, ""; ; existing, rest = filepath.Dir(existing), filepath.Join(filepath.Base(existing), rest) {
		if resolved, err := filepath.EvalSymlinks(existing); err == nil {
			return filepath.Join(resolved, rest)
		} else if filepath.Dir(existing) == existing {
			return name
		}
	}
}
