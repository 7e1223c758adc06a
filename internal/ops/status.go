package ops

import (
	"context"
	"slices"
	"time"

	"trestle/internal/store"
)

// PartStatus is the state of a port, workflow or queue.
type PartStatus struct {
	Kind      string   `json:"kind"`
	Name      string   `json:"name"`
	Enabled   bool     `json:"enabled"`
	Waiting   int      `json:"waiting"`
	Retrying  int      `json:"retrying"` // of those waiting
	Suspended int      `json:"suspended"`
	Dead      int      `json:"dead,omitempty"` // the dead letters of a queue
	Notes     []Remark `json:"notes,omitempty"`
}

// Remark is something that a part had to tell when it last ran.
type Remark struct {
	Part    string    `json:"part,omitempty"`
	Failing bool      `json:"failing"`
	Detail  string    `json:"detail"`
	Since   time.Time `json:"since"`
}

// Running reports whether a server runs the application.
func (s *Site) Running() bool { return s.store.Running() }

// Status lists the application's parts, and any that it no longer has but that still hold messages.
// If the application does not load, it returns that error together with what the store knows.
func (s *Site) Status(ctx context.Context) ([]PartStatus, error) {
	var parts []PartStatus
	application, loadErr := inspect(s.dir, s.options)
	if loadErr == nil {
		for _, part := range application.Parts {
			if part.Kind != "schema" && part.Kind != "map" {
				parts = append(parts, PartStatus{Kind: part.Kind, Name: part.Name, Enabled: part.Enabled})
			}
		}
	}
	find := func(port string) *PartStatus {
		kind, name := store.SplitPort(port)
		i := slices.IndexFunc(parts, func(p PartStatus) bool { return p.Kind == kind && p.Name == name })
		if i < 0 {
			i, parts = len(parts), append(parts, PartStatus{Kind: kind, Name: name})
		}
		return &parts[i]
	}
	backlogs, err := s.store.Backlogs(ctx)
	if err != nil {
		return nil, err
	}
	for _, backlog := range backlogs {
		part := find(backlog.Port)
		part.Waiting, part.Retrying, part.Suspended = backlog.Waiting, backlog.Retrying, backlog.Suspended
	}
	sizes, err := s.store.QueueSizes(ctx)
	if err != nil {
		return nil, err
	}
	for _, size := range sizes {
		part := find(store.PortKey("queue", size.Name))
		part.Waiting, part.Dead = size.Waiting, size.Dead
	}
	health, err := s.store.Health(ctx)
	if err != nil {
		return nil, err
	}
	for _, h := range health {
		part := find(h.Port)
		part.Notes = append(part.Notes, Remark{h.Part, h.Failing, h.Detail, time.UnixMicro(h.Since)})
	}
	return parts, loadErr
}
