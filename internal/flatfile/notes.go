package flatfile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"trestle/internal/xml/xsd"
)

const (
	// BizTalkNamespace holds the annotations that BizTalk defines.
	BizTalkNamespace = "http://schemas.microsoft.com/BizTalk/2003"
	// Namespace holds Trestle's own annotations, which BizTalk ignores.
	Namespace = "urn:trestle:flat-file"
)

// notes are the annotations of one name on one component, the nearest first.
type notes struct {
	all   []xsd.Note
	owner string
	err   *error // receives the first wrong value
}

func (c *compiler) notes(owner, space, local string, infos ...xsd.AppInfo) notes {
	found := notes{owner: owner, err: &c.err}
	for _, info := range infos {
		for i := range info {
			if note := info[i:i+1].Find(space, local); note.Doc != nil {
				found.all = append(found.all, note)
			}
		}
	}
	return found
}

func (n notes) get(name string) string {
	for _, note := range n.all {
		if value, ok := note.Lookup(name); ok {
			return value
		}
	}
	return ""
}

func (n notes) fail(format string, args ...any) {
	if *n.err == nil {
		*n.err = fmt.Errorf("%s: %w", n.owner, fmt.Errorf(format, args...))
	}
}

// word returns the value, which must be absent or among those allowed, in lower case.
func (n notes) word(name string, allowed ...string) string {
	value := strings.ToLower(strings.TrimSpace(n.get(name)))
	if value != "" && !slices.Contains(allowed, value) {
		n.fail("%s is %q, but must be one of: %s", name, value, strings.Join(allowed, ", "))
	}
	return value
}

func (n notes) flag(name string, absent bool) bool {
	value := n.word(name, "true", "false", "yes", "no", "1", "0")
	if value == "" {
		return absent
	}
	return value == "true" || value == "yes" || value == "1"
}

func (n notes) number(name string) int {
	text := strings.TrimSpace(n.get(name))
	value, err := strconv.Atoi(text)
	if text != "" && (err != nil || value < 0 || value > maxField) {
		n.fail("%s is %q, but must be a number from 0 to %d", name, text, maxField)
		return 0
	}
	return value
}

// characters reads a value whose notation the attribute NAME_type gives, and returns that too.
func (n notes) characters(name, valueName string) (text, notation string) {
	notation = n.word(name+"_type", "char", "hex", "default", "none")
	switch notation {
	case "char":
		return n.get(valueName), notation
	case "hex":
		for code := range strings.FieldsSeq(n.get(valueName)) {
			for digits := range strings.SplitSeq(strings.TrimPrefix(strings.ToLower(code), "0x"), "0x") {
				r, err := strconv.ParseUint(digits, 16, 21)
				if err != nil {
					n.fail("%s is %q, but must be character codes such as 0x0D 0x0A", valueName, n.get(valueName))
				}
				text += string(rune(r))
			}
		}
	}
	return text, notation
}

// own reads a character setting of a record or field, which may point at the schema's default.
func (n notes) own(name string, schema notes) (text, notation string) {
	text, notation = n.characters(name, name)
	if notation == "default" {
		text, _ = schema.characters(name, "default_"+name)
	}
	return text, notation
}
