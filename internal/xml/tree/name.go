package tree

import (
	"sync/atomic"
	"unique"
)

// Namespaces that XML itself and XML Schema reserve.
const (
	XMLNamespace      = "http://www.w3.org/XML/1998/namespace"
	XMLNSNamespace    = "http://www.w3.org/2000/xmlns/"
	InstanceNamespace = "http://www.w3.org/2001/XMLSchema-instance"
)

// Key identifies a namespace and local name in one word, so it compares and hashes like a pointer.
// Keys that nothing refers to are collected: a stream of made-up names cannot grow the process.
type Key = unique.Handle[[2]string]

// KeyOf returns the key of an expanded name.
func KeyOf(space, local string) Key { return unique.Make([2]string{space, local}) }

// Name is the immutable name of an element, attribute, namespace declaration or instruction.
type Name struct {
	Space, Local, Prefix string

	Key      Key // of Space and Local
	LocalKey Key // of Local alone, for matching in any namespace

	written          string // qualified, and escaped if it is not a valid name
	serial           uint8  // a hash that is perfect for names made together
	opening, closing string // <written> and </written>
	messageType      string
}

var namesMade atomic.Uint32

// NewName makes a name. It costs a few map lookups, so hot paths make theirs ahead or cache them.
// A name in no namespace has no prefix.
func NewName(space, local, prefix string) *Name {
	key := KeyOf(space, local)
	owned := key.Value()
	name := &Name{Space: owned[0], Local: owned[1], Key: key, LocalKey: key, written: EscapeName(owned[1])}
	name.serial = uint8(namesMade.Add(1))
	if space != "" {
		name.LocalKey, name.messageType = KeyOf("", local), space+"#"+local
	} else {
		name.messageType = name.Local
	}
	if space == XMLNamespace {
		prefix = "xml"
	}
	if prefix != "" && space != "" {
		name.written = prefix + ":" + name.written
		name.Prefix = name.written[:len(prefix)]
	}
	tags := "<" + name.written + "></" + name.written + ">"
	name.opening, name.closing = tags[:len(name.written)+len("<>")], tags[len(name.written)+len("<>"):]
	return name
}

// Qualified is the name as written: prefix:local, or local.
func (n *Name) Qualified() string {
	return n.written
}

// MessageType is the name as BizTalk spells a message's type: namespace#local, or local.
func (n *Name) MessageType() string {
	return n.messageType
}

// noName names the nodes that have none, so that no caller tests for nil.
var noName = NewName("", "", "")
