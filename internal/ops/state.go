package ops

import (
	"encoding/json"
	"time"

	"trestle/internal/message"
	"trestle/internal/store"
	"trestle/internal/workflow"
)

// The states of a message. One that went to several ports has the first of these that holds at any of them.
const (
	Suspended  = "suspended"
	Waiting    = "waiting"
	Terminated = "terminated"
	Refused    = "refused"
	Replaced   = "replaced" // resumed, and read again as new messages
	Empty      = "empty"
	Delivered  = "delivered"
)

// Summary is a message as a list shows it.
type Summary struct {
	ID         message.ID     `json:"id"`
	State      string         `json:"state"`
	Port       string         `json:"port"` // where it is in that state
	At         time.Time      `json:"at"`   // when it was received
	Source     string         `json:"source,omitempty"`
	Line       int            `json:"line,omitempty"`
	Properties map[string]any `json:"properties"`
	Error      string         `json:"error"`
}

// standing is where one member of a batch is.
type standing struct {
	state, port, cause string
	rank               int
}

var ranks = map[string]int{Suspended: 7, Waiting: 6, Terminated: 5, Refused: 4, Replaced: 3, Empty: 2, Delivered: 1}

// finalStates maps the events that end a message's way at a port.
var finalStates = map[string]string{
	store.EventDelivered: Delivered, store.EventTerminated: Terminated, store.EventRefused: Refused,
	store.EventReplaced: Replaced, store.EventEmpty: Empty,
}

// standings returns where each member of a batch is.
func standings(tracked *store.Tracked) []standing {
	all := make([]standing, len(tracked.Batch.Messages))
	raise := func(member uint16, state, port string) *standing {
		at := &all[member]
		if rank := ranks[state]; rank >= at.rank {
			at.state, at.port, at.rank = state, port, rank
		}
		return at
	}
	for _, event := range tracked.Events {
		state, final := finalStates[event.Kind]
		for member := range event.Members.All() {
			if final {
				raise(member, state, event.Port)
			}
			if event.Stage != "" {
				all[member].cause = event.Detail
			}
		}
	}
	for _, work := range tracked.Work {
		for member := range work.Members.All() {
			raise(member, Waiting, work.Port)
		}
	}
	for _, instance := range tracked.Instances {
		raise(instance.Member, Waiting, instance.Workflow)
	}
	for _, s := range tracked.Suspended {
		if s.Resumed {
			raise(s.Member, Waiting, s.Port)
		} else {
			raise(s.Member, Suspended, s.Port).cause = s.Error
		}
	}
	return all
}

func summarize(m *message.Message, at standing) Summary {
	_, port := store.SplitPort(at.port)
	summary := Summary{
		ID: m.ID, State: at.state, Port: port, At: m.Source.ReceivedAt, Source: m.Source.Name, Line: m.Record.Line,
		Properties: map[string]any{},
	}
	if at.state != Delivered {
		summary.Error = at.cause
	}
	for _, property := range m.Properties() {
		if !workflow.IsControl(property) {
			summary.Properties[property.Name] = shown(property.Value)
		}
	}
	return summary
}

func shown(value message.Value) any {
	switch {
	case value.Kind == message.Secret:
		return "***"
	case value.Kind == message.Bool:
		return value.Native()
	case value.Kind == message.Number && json.Valid([]byte(value.Text)):
		return json.Number(value.Text)
	}
	return value.Text
}

// standIn gives a damaged batch blank members, so that they can still be listed, resumed and terminated.
func standIn(tracked *store.Tracked) {
	count := 0
	for _, event := range tracked.Events {
		count = max(count, 8*len(event.Members))
	}
	for _, work := range tracked.Work {
		count = max(count, 8*len(work.Members))
	}
	for _, s := range tracked.Suspended {
		count = max(count, int(s.Member)+1)
	}
	tracked.Batch = &message.Batch{ID: tracked.ID}
	source := &message.Source{Name: store.ErrDamaged.Error()}
	for range count {
		tracked.Batch.Add(message.New(source))
	}
}
