package store

import (
	"bytes"
	"context"
	"encoding/gob"

	"trestle/internal/message"
)

const (
	segmentBatches = 1000
	segmentSize    = 1 << 20
	// Fewer batches than this are not worth a segment.
	segmentMinimum = 100
)

// finished is a condition on a row of batches.
const finished = `not exists (select 1 from work where batch = batches.id) and not exists (select 1 from suspended where batch = batches.id)
	and not exists (select 1 from instances where batch = batches.id)`

// merged is one batch inside a segment.
type merged struct {
	Batch  []byte
	Events []Event
}

// Merge joins finished small batches with ids above after into one segment, so that a search reads few summaries however
// the messages arrived. It returns the id to go on from, or 0 when too few are left.
func (s *Store) Merge(ctx context.Context, after int64) (next int64, err error) {
	ids, err := list(ctx, s, single[int64], "select id from batches where id > ? and mergeable and "+finished+" order by id limit ?", after, segmentBatches)
	if err != nil || len(ids) < segmentMinimum {
		return 0, err
	}
	unit := s.NewUnit()
	var members []merged
	var batches []*message.Batch
	for size, i := 0, 0; i < len(ids) && size < segmentSize; i++ {
		next = ids[i]
		batch, err := s.Batch(ctx, next)
		if err != nil {
			continue // it stays as it is, and whoever reads it is told why
		}
		member := merged{Batch: batch.AppendTo(nil)}
		if member.Events, err = events(ctx, s, next); err != nil {
			return 0, err
		}
		members, batches, size = append(members, member), append(batches, batch), size+len(member.Batch)
		unit.consume("delete from batches where id = ?", next)
		unit.exec("delete from events where batch = ?", next)
	}
	if len(batches) == 0 {
		return next, nil
	}
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(members); err != nil {
		return 0, err
	}
	unit.exec("insert into segments values (?, ?, ?, ?)", batches[0].ID, next, []byte(summarize(batches...)), seal(data.Bytes()))
	return next, s.Commit(ctx, unit)
}

func (s *Store) segment(ctx context.Context, from querier, first int64) ([]*Tracked, error) {
	data, err := one(ctx, from, single[[]byte], "select data from segments where first = ?", first)
	if err == nil {
		data, err = unseal(nil, data)
	}
	var members []merged
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(data)).Decode(&members)
	}
	if err != nil {
		return nil, err
	}
	all := make([]*Tracked, len(members))
	for i, member := range members {
		batch, err := message.DecodeBatch(member.Batch, s.Stored)
		if err != nil {
			return nil, err
		}
		all[i] = &Tracked{ID: batch.ID, Batch: batch, Events: member.Events}
	}
	return all, nil
}
