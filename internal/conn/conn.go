// Package conn holds an application's connections: where each leads, how it is secured, and its secrets.
package conn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"trestle/internal/setting"
)

// Connection is one named connection. It opens nothing by itself.
type Connection struct {
	Name     string
	Dir      string   // the application's folder, which relative paths start from
	URL      *url.URL // nil under `check` when its variable is not set
	Settings Settings

	set *Set
}

// Set is the connections of one application.
type Set struct {
	// Relay dials through a relay. It is set before any connection is used.
	Relay func(ctx context.Context, name, address string) (net.Conn, error)

	dir    string
	byName map[string]*Connection

	mu      sync.Mutex
	secrets []string // longest first
	shared  map[any]*shared
}

// NewSet checks the entries of the `connections` section.
func NewSet(dir string, entries setting.Named[Settings]) (*Set, error) {
	set := &Set{dir: dir, byName: map[string]*Connection{}, shared: map[any]*shared{}}
	var problems []error
	for _, entry := range entries {
		connection := &Connection{Name: entry.Name, Dir: dir, Settings: entry.Value, set: set}
		set.byName[entry.Name] = connection
		if address := entry.Node.Get("url"); entry.Node != nil && entry.Node.Unset || address != nil && address.Unset {
			continue
		}
		if err := connection.parse(); err != nil {
			problems = append(problems, entry.Node.Blame(fmt.Errorf("%s: %w", entry.Name, err)))
		}
	}
	return set, errors.Join(problems...)
}

func (c *Connection) parse() error {
	c.Settings.readConnectionString()
	c.set.hideSettings(&c.Settings)
	address, err := url.Parse(c.Settings.URL)
	switch {
	case err != nil: // its text would repeat the password
		return errors.New("not a URL; put a password with special characters under the `password` key")
	case address.Scheme == "":
		return errors.New("the URL needs a scheme, as in file:folder, sqlite:orders.db or sftp://host/folder")
	case address.Host != "" && address.User == nil && strings.Contains(address.Path+address.Fragment, "@") && address.Port() != "":
		return errors.New("the password seems to hold a / or #; put it under the `password` key")
	case c.Settings.Limit < 1 || c.Settings.Timeout <= 0:
		return errors.New("limit and timeout must be above zero")
	}
	c.URL = address
	c.set.hideURL(address)
	return nil
}

// Add makes or replaces a connection while the application runs, for a row of a table. Those who hold the old one keep it.
func (s *Set) Add(name string, settings Settings) (*Connection, error) {
	connection := &Connection{Name: name, Dir: s.dir, Settings: settings, set: s}
	if err := connection.parse(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byName[name] = connection
	return connection, nil
}

// Get returns a connection, which must have one of the schemes, if any are given.
func (s *Set) Get(name string, schemes ...string) (*Connection, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	connection, ok := s.byName[name]
	if !ok {
		var names []string
		for known := range s.byName {
			names = append(names, known)
		}
		slices.Sort(names)
		return nil, fmt.Errorf("no connection is named %q%s", name, setting.Suggest(name, names))
	}
	if connection.URL != nil && schemes != nil && !slices.Contains(schemes, connection.URL.Scheme) {
		return nil, fmt.Errorf("%q is a %s connection; expected %s", name, connection.URL.Scheme, strings.Join(schemes, ", "))
	}
	return connection, nil
}

// Local returns a connection to the application's own folder.
func (s *Set) Local() *Connection {
	return &Connection{Dir: s.dir, URL: &url.URL{Scheme: "file", Opaque: "."}, set: s}
}

// Login returns the user name and password, from the settings or else from the URL.
func (c *Connection) Login() (user, password string) {
	password, _ = c.URL.User.Password()
	return cmp.Or(c.Settings.User, c.URL.User.Username()), cmp.Or(c.Settings.Password, password)
}

// Address is the URL without its password and query, for people to read.
func (c *Connection) Address() string {
	if c.URL == nil {
		return c.Name
	}
	address := url.URL{Scheme: c.URL.Scheme, Opaque: c.URL.Opaque, Host: c.URL.Host, Path: c.URL.Path}
	if user, _ := c.Login(); user != "" {
		address.User = url.User(user)
	}
	return address.String()
}

// LocalPath is the file or folder that a URL such as file:drop or sqlite:///var/orders.db names.
func (c *Connection) LocalPath() string {
	name := c.URL.Host + c.URL.Path
	if c.URL.Opaque != "" {
		name = c.URL.Opaque
	} else if drive := strings.TrimPrefix(name, "/"); filepath.VolumeName(drive) != "" {
		name = drive
	}
	return c.resolve(name)
}

func (c *Connection) resolve(name string) string {
	if !filepath.IsAbs(name) {
		name = filepath.Join(c.Dir, name)
	}
	if absolute, err := filepath.Abs(name); err == nil {
		return absolute
	}
	return name
}
