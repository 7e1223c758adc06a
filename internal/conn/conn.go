// Package conn holds an application's connections: where each leads, how it is secured, and its secrets.
package conn

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"trestle/internal/setting"
)

// Settings declares a connection.
type Settings struct {
	URL string `key:"url" required:"true" secret:"true" help:"Where the connection leads. Its scheme gives the kind."`
}

// Connection is one named connection. It opens nothing by itself.
type Connection struct {
	Name     string
	Dir      string   // the application's folder, which relative paths start from
	URL      *url.URL // nil under `check` when its variable is not set
	Settings Settings
}

// Set is the connections of one application.
type Set struct {
	dir    string
	byName map[string]*Connection
}

// NewSet checks the entries of the `connections` section.
func NewSet(dir string, entries setting.Named[Settings]) (*Set, error) {
	set := &Set{dir: dir, byName: map[string]*Connection{}}
	var problems []error
	for _, entry := range entries {
		connection := &Connection{Name: entry.Name, Dir: dir, Settings: entry.Value}
		set.byName[entry.Name] = connection
		if address := entry.Node.Get("url"); entry.Node.Unset || address != nil && address.Unset {
			continue
		}
		var err error
		if connection.URL, err = url.Parse(entry.Value.URL); err != nil {
			problems = append(problems, entry.Node.Place.Errorf("%s: not a URL", entry.Name))
		}
	}
	return set, errors.Join(problems...)
}

// Get returns a connection, which must have one of the schemes.
func (s *Set) Get(name string, schemes ...string) (*Connection, error) {
	connection, ok := s.byName[name]
	if !ok {
		return nil, fmt.Errorf("no connection is named %q", name)
	}
	if connection.URL != nil && !slices.Contains(schemes, connection.URL.Scheme) {
		return nil, fmt.Errorf("%q is a %s connection; expected %s", name, connection.URL.Scheme, strings.Join(schemes, ", "))
	}
	return connection, nil
}

// Redact removes the connections' secrets from text. The engine passes every error through it before it logs or stores one.
func (s *Set) Redact(text string) string {
	for _, connection := range s.byName {
		if connection.URL == nil {
			continue
		}
		if password, _ := connection.URL.User.Password(); password != "" {
			text = strings.ReplaceAll(text, password, "***")
		}
	}
	return text
}

// Close closes whatever the connections share, such as pools.
func (s *Set) Close() error { return nil }
