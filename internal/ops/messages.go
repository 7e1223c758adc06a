package ops

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"trestle/internal/expr"
	"trestle/internal/message"
	"trestle/internal/store"
)

// Query picks messages. Its zero value picks all, but for those that were replaced.
type Query struct {
	IDs   []message.ID
	Where *expr.Filter
	State string
	Port  string
}

// hit is the members of one batch that a query picks.
type hit struct {
	*store.Tracked
	standings []standing
	members   []uint16
}

// Messages iterates over the messages that a query picks, newest first.
func (s *Site) Messages(ctx context.Context, query Query) iter.Seq2[Summary, error] {
	return func(yield func(Summary, error) bool) {
		for found, err := range s.search(ctx, query) {
			if err != nil {
				yield(Summary{}, err)
				return
			}
			for _, member := range slices.Backward(found.members) {
				if !yield(summarize(found.Batch.Messages[member], found.standings[member]), nil) {
					return
				}
			}
		}
	}
}

func (s *Site) search(ctx context.Context, query Query) iter.Seq2[hit, error] {
	return func(yield func(hit, error) bool) {
		// A filter may fail on messages of another kind. That is worth telling only if it suits none.
		var unfit error
		matched := false
		for tracked, err := range s.batches(ctx, query) {
			if err != nil {
				yield(hit{}, err)
				return
			}
			if tracked.Batch == nil {
				standIn(tracked)
			}
			found := hit{Tracked: tracked, standings: standings(tracked)}
			for i, m := range tracked.Batch.Messages {
				if picks, err := query.picks(m, found.standings[i]); err != nil {
					unfit = err
				} else if picks {
					found.members = append(found.members, uint16(i))
				}
			}
			if matched = matched || len(found.members) > 0; len(found.members) > 0 && !yield(found, nil) {
				return
			}
		}
		if !matched && unfit != nil {
			yield(hit{}, unfit)
		}
	}
}

func (q Query) picks(m *message.Message, at standing) (bool, error) {
	_, port := store.SplitPort(at.port)
	switch {
	case at.state == "", q.Port != "" && q.Port != port, q.State != "" && q.State != at.state:
		return false, nil
	case len(q.IDs) > 0:
		return slices.Contains(q.IDs, m.ID), nil
	case q.State == "" && at.state == Replaced:
		return false, nil
	case q.Where == nil:
		return true, nil
	}
	searchable := m.Clone()
	searchable.Own = slices.DeleteFunc(slices.Clone(m.Own), func(p message.Property) bool { return p.Value.Kind == message.Secret })
	return q.Where.Match(&searchable)
}

// batches iterates over the batches that may hold what a query picks.
func (s *Site) batches(ctx context.Context, query Query) iter.Seq2[*store.Tracked, error] {
	if len(query.IDs) > 0 {
		return s.batchesOf(ctx, query.IDs)
	}
	among := store.AmongAll
	switch query.State {
	case Suspended:
		among = store.AmongSuspended
	case Waiting:
		among = store.AmongWaiting
	}
	var needs [][]message.Value
	if query.Where != nil {
		for _, keys := range query.Where.Needs() {
			var values []message.Value
			for _, key := range keys {
				values = append(values, key.Value)
			}
			if !slices.ContainsFunc(keys, func(key expr.Key) bool { return key.Name == message.MessageID }) {
				needs = append(needs, values)
			}
		}
	}
	return s.store.Search(ctx, among, needs)
}

func (s *Site) batchesOf(ctx context.Context, ids []message.ID) iter.Seq2[*store.Tracked, error] {
	return func(yield func(*store.Tracked, error) bool) {
		met := map[int64]bool{}
		for _, id := range ids {
			if met[id.Batch] {
				continue
			}
			met[id.Batch] = true
			tracked, err := s.store.Track(ctx, id.Batch)
			if errors.Is(err, store.ErrNotFound) {
				err = unknown(id)
			}
			if !yield(tracked, err) {
				return
			}
		}
	}
}

func unknown(id message.ID) error {
	return fmt.Errorf("no message has the id %s; finished messages are removed after the application's retention", id)
}
