package store

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"trestle/internal/fault"
	"trestle/internal/message"
)

// A batch below this size is merged with others once it is finished.
const mergeBelow = 8 << 10

// AddBatch stores a batch. It encodes it at once, on the caller's goroutine.
func (u *Unit) AddBatch(batch *message.Batch) {
	data := sealBatch(batch)
	originals := originalsOf(batch)
	u.hold(originals, batch.ID)
	mergeable := len(originals) == 0 && len(data) < mergeBelow
	u.exec("insert into batches values (?, ?, ?, ?)", batch.ID, mergeable, []byte(summarize(batch)), data)
}

func (u *Unit) hold(originals []int64, holder int64) {
	for _, original := range originals {
		u.exec("insert into holds values (?, ?) on conflict do nothing", original, holder)
	}
}

func sealBatch(batch *message.Batch) (sealed []byte) {
	withScratch(func(buffer []byte) []byte {
		buffer = batch.AppendTo(buffer)
		sealed = seal(buffer)
		return buffer
	})
	return sealed
}

func originalsOf(batch *message.Batch) []int64 {
	var originals []int64
	note := func(body *message.Body) {
		if stored := body.Stored(); stored != nil && !slices.Contains(originals, stored.Original()) {
			originals = append(originals, stored.Original())
		}
	}
	var source *message.Source
	for _, m := range batch.Messages {
		if m.Source != source {
			source = m.Source
			note(&source.Body)
		}
		note(&m.Body)
		for i := range m.Parts {
			note(&m.Parts[i].Body)
		}
	}
	return originals
}

// Batch reads a batch that has unfinished members. Track reads any.
func (s *Store) Batch(ctx context.Context, id int64) (*message.Batch, error) {
	sealed, err := one(ctx, s, single[[]byte], "select data from batches where id = ?", id)
	if err != nil {
		return nil, fmt.Errorf("batch %016x: %w", id, err)
	}
	batch, err := s.unsealBatch(sealed)
	if err != nil {
		return nil, fmt.Errorf("batch %016x: %w", id, err)
	}
	return batch, nil
}

func (s *Store) unsealBatch(sealed []byte) (*message.Batch, error) {
	data, err := unseal(nil, sealed)
	if err != nil {
		return nil, err
	}
	batch, err := message.DecodeBatch(data, s.Stored)
	return batch, fault.Permanent.Wrap(err)
}

// Extract returns a copy of some members of a batch, for Work. It leaves out the bytes that they were read from.
func Extract(batch *message.Batch, members message.Members) []byte {
	extract := &message.Batch{ID: batch.ID, Salt: batch.Salt}
	var source, bare *message.Source
	head := binary.BigEndian.AppendUint16(nil, uint16(members.Count()))
	for member := range members.All() {
		m := batch.Messages[member].Clone()
		if m.Source != source {
			source, bare = m.Source, new(*m.Source)
			bare.Body = message.Body{}
		}
		m.Source = bare
		extract.Messages, head = append(extract.Messages, &m), binary.BigEndian.AppendUint16(head, member)
	}
	return seal(extract.AppendTo(head))
}

// Extracted returns the members of work from its Extract, unless that is missing or damaged.
func (s *Store) Extracted(w Work) ([]*message.Message, bool) {
	data, err := unseal(nil, w.Extract)
	if err != nil {
		return nil, false
	}
	extract, err := message.DecodeBatch(data[2+2*int(binary.BigEndian.Uint16(data)):], s.Stored)
	if err != nil {
		return nil, false
	}
	for i, m := range extract.Messages {
		m.ID.Member = binary.BigEndian.Uint16(data[2+2*i:])
	}
	return slices.DeleteFunc(extract.Messages, func(m *message.Message) bool { return !w.Members.Has(m.ID.Member) }), true
}
