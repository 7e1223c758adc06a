// Package draft is an application that is being imported, with what has to be said about it.
package draft

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"trestle/internal/setting"
)

// The sections of trestle.yaml that hold entries.
const (
	Connections = "connections"
	Receive     = "receive"
	Send        = "send"
	Queues      = "queues"
	Workflows   = "workflows"
)

// Draft is what a front end makes of its sources.
type Draft struct {
	Name      string
	Entries   []*Entry
	Items     []Item
	Variables []Variable
	// Files are the schemas and maps that were copied and that load.
	Files []string
	// Recipes are steps that no port uses yet.
	Recipes []Recipe
}

// Entry is a connection, port or workflow.
type Entry struct {
	Section, Name string
	Origin        setting.Place
	Body          Map
	// Uses are the connections that it needs.
	Uses []*Entry
	// Open says that it has an open item, and so is not enabled.
	Open bool
	// Unreadable says that it is refused even when it is not enabled, and so is written as a comment.
	Unreadable bool
}

// Title names the entry in a sentence.
func (e *Entry) Title() string {
	return map[string]string{Connections: "connection", Receive: "receive port", Send: "send port", Queues: "queue", Workflows: "workflow"}[e.Section] + " " + e.Name
}

// Item is something that needs a person if it is open, and otherwise a difference in behaviour.
type Item struct {
	Open    bool          `json:"open"`
	Place   setting.Place `json:"place"`
	Subject string        `json:"subject,omitempty"`
	Text    string        `json:"text"`
	Remedy  string        `json:"remedy,omitempty"`
}

// Variable is an environment variable that the application reads.
type Variable struct {
	Name string `json:"name"`
	// Default is empty for one that must be set.
	Default string `json:"default,omitempty"`
	About   string `json:"about"`
}

// Recipe is the steps that stand for a pipeline.
type Recipe struct {
	File  string
	Steps List
}

var unfitForName = regexp.MustCompile(`^[^\pL\pN_]|[^\pL\pN_. ()-]`)

// FitName turns any name into one that a port may have.
func FitName(name string) string {
	const longest = 120
	name = unfitForName.ReplaceAllString(strings.TrimSpace(name), "_")
	if name == "" {
		return "unnamed"
	}
	return strings.ToValidUTF8(name[:min(len(name), longest)], "")
}

// Add starts an entry, under a name that its section does not have yet.
func (d *Draft) Add(section, name string, origin setting.Place) *Entry {
	name = Unused(FitName(name), "-", func(name string) bool { return d.Has(section, name) })
	entry := &Entry{Section: section, Name: name, Origin: origin}
	d.Entries = append(d.Entries, entry)
	return entry
}

// Has reports whether a section has an entry of a name.
func (d *Draft) Has(section, name string) bool {
	return slices.ContainsFunc(d.Entries, func(e *Entry) bool { return e.Section == section && e.Name == name })
}

// Unused returns a name, with a number after it if it is taken.
func Unused(name, separator string, taken func(string) bool) string {
	free := name
	for n := 2; taken(free); n++ {
		free = fmt.Sprintf("%s%s%d", name, separator, n)
	}
	return free
}

// Open records something that needs a person, and disables the entry, which may be nil.
func (d *Draft) Open(entry *Entry, at setting.Place, text, remedy string) {
	if entry != nil {
		entry.Open = true
	}
	d.add(entry, Item{Open: true, Place: at, Text: text, Remedy: remedy})
}

// Differs records a difference in behaviour. The entry may be nil.
func (d *Draft) Differs(entry *Entry, at setting.Place, text string) {
	d.add(entry, Item{Place: at, Text: text})
}

func (d *Draft) add(entry *Entry, item Item) {
	if entry != nil {
		item.Subject = entry.Title()
	}
	if !slices.Contains(d.Items, item) {
		d.Items = append(d.Items, item)
	}
}

var unfitForVariable = regexp.MustCompile(`[^A-Z0-9]+`)

// Variable declares a variable, and returns the reference to it. Without a default it must be set.
func (d *Draft) Variable(name, fallback, about string) Expanded {
	name = strings.Trim(unfitForVariable.ReplaceAllString(strings.ToUpper(name), "_"), "_")
	if name == "" || name[0] <= '9' {
		name = "_" + name
	}
	name = Unused(name, "_", func(name string) bool {
		return slices.ContainsFunc(d.Variables, func(v Variable) bool { return v.Name == name })
	})
	d.Variables = append(d.Variables, Variable{name, fallback, about})
	if fallback == "" {
		return Expanded("${" + name + "}")
	}
	return Expanded("${" + name + ":-" + strings.ReplaceAll(fallback, "}", "%7D") + "}")
}

// Runs reports whether an entry is enabled or, for a connection, used by one that is.
func (d *Draft) Runs(entry *Entry) bool {
	if entry.Section != Connections || entry.Open {
		return !entry.Open
	}
	return slices.ContainsFunc(d.Entries, func(user *Entry) bool { return !user.Open && slices.Contains(user.Uses, entry) })
}
