// Package engine moves messages: it takes them from locations, processes, routes and delivers them, and retries
// or suspends what fails. Whatever it has acknowledged is in the store, so it may be killed at any moment.
package engine

import (
	"time"

	"trestle/internal/adapter"
	"trestle/internal/expr"
	"trestle/internal/queue"
	"trestle/internal/step"
	"trestle/internal/workflow"
)

// Plan is one version of an application, checked and ready to run.
type Plan struct {
	Receive   []*ReceivePort
	Send      []*SendPort
	Workflows []*workflow.Program
	Queues    *queue.Set
	Retention time.Duration

	// Version is the hash of Snapshot, from which Restore builds the steps of this plan again after the files have changed.
	Version  string
	Snapshot []byte
	Restore  func(snapshot []byte) (*Plan, error)
	// Redact removes secrets from text that is to be logged or stored.
	Redact func(string) string
}

// ReceivePort turns what its locations take into published messages.
type ReceivePort struct {
	Name      string
	Locations []*adapter.Location
	Steps     []step.Named
	// ReplySteps run on each reply to a caller who waits.
	ReplySteps []step.Named
	// WholeFile publishes the records of an arrival only if all of them pass.
	WholeFile bool
	// RouteFailures publishes a report of a failed message, if a filter wants that, in place of suspending it.
	RouteFailures bool
}

// SendPort delivers the messages that its filter matches, or that workflows send to it.
type SendPort struct {
	Name       string
	Filter     *expr.Filter // nil for none
	Archive    bool         // a match does not count as routing
	Steps      []step.Named
	ReplySteps []step.Named
	To, Backup adapter.Destination
	Retries    int
	RetryEvery time.Duration
	Ordered    bool
	// StopOnFailure holds everything behind a suspended message.
	StopOnFailure bool
	RouteFailures bool           // as a receive port does
	Window        adapter.Window // nil when always open
}
