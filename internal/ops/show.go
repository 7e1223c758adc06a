package ops

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"trestle/internal/message"
	"trestle/internal/store"
)

// Detail is all that is known of one message.
type Detail struct {
	Summary
	Notes []string `json:"notes,omitempty"`
	Trail []Step   `json:"trail"`

	// Body is the message as published, and Original the bytes that it was read from.
	Body     io.Reader `json:"-"`
	Original io.Reader `json:"-"`
}

// Step is one line of a trail.
type Step struct {
	Stage  string    `json:"stage"`
	At     time.Time `json:"at"`
	Port   string    `json:"port,omitempty"`
	Detail string    `json:"detail,omitempty"`

	// A step of a workflow has these.
	Input   string     `json:"input,omitempty"`
	Output  string     `json:"output,omitempty"`
	Error   string     `json:"error,omitempty"`
	Message message.ID `json:"message,omitzero"` // that it sent or received
}

// Show returns a message with its trail.
func (s *Site) Show(ctx context.Context, id message.ID) (*Detail, error) {
	for found, err := range s.search(ctx, Query{IDs: []message.ID{id}}) {
		if err != nil {
			return nil, err
		}
		m := found.Batch.Messages[id.Member]
		return &Detail{
			Summary: summarize(m, found.standings[id.Member]), Notes: m.Notes, Trail: trail(found.Tracked, m),
			Body: m.Body.Open(), Original: m.Source.Body.Open(),
		}, nil
	}
	return nil, unknown(id)
}

func trail(tracked *store.Tracked, m *message.Message) []Step {
	events := slices.DeleteFunc(slices.Clone(tracked.Events), func(e store.Event) bool { return !e.Members.Has(m.ID.Member) })
	for _, s := range tracked.Suspended {
		if s.Member == m.ID.Member {
			events = append(events, store.Event{Kind: store.EventSuspended, Port: s.Port, At: time.UnixMicro(s.At), Stage: s.Stage, Detail: s.Error})
		}
	}
	slices.SortStableFunc(events, func(a, b store.Event) int { return cmp.Compare(a.At.UnixMicro(), b.At.UnixMicro()) })

	_, publisher := store.SplitPort(tracked.Batch.Port)
	steps := []Step{{Stage: "receive", At: m.Source.ReceivedAt, Port: publisher, Detail: m.Source.Name}}
	// A batch records its stages once. A member that failed got no further than the stage that failed it.
	failedAt := ""
	if len(events) > 0 && (events[0].Port == tracked.Batch.Port || events[0].Port == store.Unrouted) {
		failedAt = events[0].Stage
	}
	for _, stage := range tracked.Batch.Stages {
		if steps = append(steps, Step{Stage: stage.Name, At: stage.At, Port: publisher}); stage.Name == failedAt {
			break
		}
	}
	for _, event := range events {
		steps = appendEvent(steps, event, m.ID.Member)
	}
	return steps
}

func appendEvent(steps []Step, event store.Event, member uint16) []Step {
	kind, port := store.SplitPort(event.Port)
	for _, stage := range event.Stages {
		steps = append(steps, Step{Stage: stage.Name, At: stage.At, Port: port})
	}
	stage := event.Kind
	switch {
	case event.Kind == store.EventSteps:
		for s := range store.StepsIn(event.Steps) {
			if s.Member == member {
				steps = append(steps, Step{Stage: s.Label, At: s.At, Port: port, Input: s.Input, Output: s.Output, Error: s.Error, Message: s.Message})
			}
		}
		return steps
	case event.Kind == store.EventDelivered && kind == store.Workflow:
		stage = "workflow"
	case event.Kind == store.EventDelivered:
		stage = "send"
	}
	return append(steps, Step{Stage: stage, At: event.At, Port: port, Detail: event.Detail})
}
