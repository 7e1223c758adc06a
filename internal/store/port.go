package store

import "strings"

// The kinds of port. The store knows a port by its kind and name, since a receive and a send port may share a name.
const (
	ReceivePort = "receive"
	SendPort    = "send"
	Workflow    = "workflow"
)

// Unrouted is where replies, and messages that workflows publish, are suspended when no filter matches them.
const Unrouted = "route/"

// PortKey returns the name under which the store knows a port.
func PortKey(kind, name string) string { return kind + "/" + name }

// SplitPort undoes PortKey.
func SplitPort(key string) (kind, name string) {
	kind, name, _ = strings.Cut(key, "/")
	return kind, name
}
