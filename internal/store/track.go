package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"trestle/internal/message"
)

// Tracked is a batch with all that is known about its members.
type Tracked struct {
	ID        int64
	Batch     *message.Batch // nil if its bytes are damaged
	Events    []Event
	Work      []Work
	Suspended []Suspension
	Instances []InstanceKey // that its members started, and that have not ended
}

// snapshot is a reading transaction, in which a message cannot be missed while it moves from one table to another.
type snapshot struct{ tx *sql.Tx }

func (s snapshot) query(ctx context.Context, text string, args ...any) (*sql.Rows, error) {
	return s.tx.QueryContext(context.WithoutCancel(ctx), text, args...)
}

// Track reads a batch with its trail, wherever it is kept.
func (s *Store) Track(ctx context.Context, id int64) (*Tracked, error) {
	tx, err := s.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return nil, away(err)
	}
	defer tx.Rollback() //nolint:errcheck // it wrote nothing
	from := snapshot{tx}
	sealed, err := one(ctx, from, single[[]byte], "select data from batches where id = ?", id)
	if errors.Is(err, ErrNotFound) {
		return s.trackMerged(ctx, from, id)
	} else if err != nil {
		return nil, err
	}
	tracked := &Tracked{ID: id}
	tracked.Batch, _ = s.unsealBatch(sealed) // the rest of the trail says that it is damaged
	var failures [4]error
	tracked.Events, failures[0] = events(ctx, from, id)
	tracked.Work, failures[1] = list(ctx, from, (*Work).columns, "select "+workColumns+" from work where batch = ?", id)
	tracked.Suspended, failures[2] = list(ctx, from, (*Suspension).columns, "select "+suspensionColumns+" from suspended where batch = ?", id)
	tracked.Instances, failures[3] = list(ctx, from, (*InstanceKey).columns, "select batch, member, workflow from instances where batch = ? and not ending", id)
	return tracked, cmp.Or(failures[:]...)
}

func (s *Store) trackMerged(ctx context.Context, from querier, id int64) (*Tracked, error) {
	candidates, err := list(ctx, from, single[int64], "select first from segments where first <= ? and last >= ?", id, id)
	if err != nil {
		return nil, err
	}
	for _, first := range candidates {
		merged, err := s.segment(ctx, from, first)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(merged, func(t *Tracked) bool { return t.ID == id }); i >= 0 {
			return merged[i], nil
		}
	}
	return nil, ErrNotFound
}

// Among narrows a search to the batches that have members in some state.
type Among string

// Where a search can look. Each is a condition on a row of batches.
const (
	AmongAll       Among = "true"
	AmongSuspended Among = "id in (select batch from suspended)"
	AmongWaiting   Among = "id in (select batch from work union select batch from instances union select batch from suspended where resumed = true)"
)

// Search iterates over batches, roughly newest first. It passes over most that lack, for one of the sets in needs,
// a property with any of its values. It holds no transaction open, so the log can be folded back meanwhile.
func (s *Store) Search(ctx context.Context, among Among, needs [][]message.Value) iter.Seq2[*Tracked, error] {
	return func(yield func(*Tracked, error) bool) {
		batches := "select id, summary from batches where id < ? and " + string(among) + " order by id desc limit 512"
		// A batch that is merged during the search would otherwise be met twice.
		met := map[int64]bool{}
		for id, err := range s.candidates(ctx, batches, needs) {
			var tracked *Tracked
			if err == nil {
				tracked, err = s.Track(ctx, id)
				met[id] = true
			}
			if !errors.Is(err, ErrNotFound) && (!yield(tracked, err) || err != nil) {
				return
			}
		}
		if among == AmongAll {
			s.searchSegments(ctx, needs, met, yield)
		}
	}
}

func (s *Store) searchSegments(ctx context.Context, needs [][]message.Value, met map[int64]bool, yield func(*Tracked, error) bool) {
	for first, err := range s.candidates(ctx, "select first, summary from segments where first < ? order by first desc limit 512", needs) {
		var merged []*Tracked
		if err == nil {
			merged, err = s.segment(ctx, s, first)
		}
		if err != nil && !errors.Is(err, ErrNotFound) {
			yield(nil, fmt.Errorf("segment %016x: %w", first, err))
			return
		}
		for _, tracked := range slices.Backward(merged) {
			if !met[tracked.ID] && !yield(tracked, nil) {
				return
			}
		}
	}
}

// candidates pages down through a query of ids and summaries.
func (s *Store) candidates(ctx context.Context, query string, needs [][]message.Value) iter.Seq2[int64, error] {
	type row struct {
		id      int64
		summary []byte
	}
	return func(yield func(int64, error) bool) {
		for below := int64(math.MaxInt64); ; {
			page, err := list(ctx, s, func(r *row) []any { return []any{&r.id, &r.summary} }, query, below)
			if err != nil {
				yield(0, err)
			}
			if len(page) == 0 {
				return
			}
			for _, r := range page {
				if below = r.id; summary(r.summary).mayHold(needs) && !yield(r.id, nil) {
					return
				}
			}
		}
	}
}
