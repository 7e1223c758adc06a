package store

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"trestle/internal/message"
)

// What can happen to a message after it is published.
const (
	EventDelivered  = "delivered"
	EventFailed     = "failed"  // an attempt, which will be repeated
	EventUnknown    = "unknown" // an attempt that may have arrived, and will be repeated
	EventSuspended  = "suspended"
	EventResumed    = "resumed"
	EventReplaced   = "replaced" // by the messages that reading its record again gave
	EventTerminated = "terminated"
	EventRefused    = "refused"
	EventNote       = "note"
	EventSteps      = "steps" // of workflow instances, which Event.Steps holds
	EventEmpty      = "empty" // the message stands for an arrival that held no records
)

// Event is one line in the trails of some members of a batch.
type Event struct {
	Kind    string          `json:"kind"`
	Port    string          `json:"port"`
	At      time.Time       `json:"at"`
	Members message.Members `json:"members"`
	Stages  []message.Stage `json:"stages,omitempty"` // that the members passed on the way
	Stage   string          `json:"stage,omitempty"`  // that failed
	Detail  string          `json:"detail,omitempty"`
	Steps   []byte          `json:"-"` // the Data of a History
}

// AddEvent stores an event.
func (u *Unit) AddEvent(batch int64, event Event) {
	if event.At.IsZero() {
		event.At = time.Now()
	}
	u.exec("insert into events values (?, ?, ?)", batch, u.store.NewID(), seal(append(append(marshal(event), '\n'), event.Steps...)))
}

func events(ctx context.Context, from querier, batch int64) ([]Event, error) {
	rows, err := list(ctx, from, single[[]byte], "select data from events where batch = ? order by id", batch)
	all := make([]Event, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		data, damaged := unseal(nil, rows[i])
		if damaged == nil { // a damaged event costs a line of the trail, not the sight of the batch
			data, all[i].Steps, _ = bytes.Cut(data, []byte{'\n'})
			err = json.Unmarshal(data, &all[i])
		}
	}
	return all, err
}
