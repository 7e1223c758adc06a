package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"trestle/internal/message"
)

const (
	handoverWeight = 4 << 20
	// patience is how long a publisher waits for a subscriber before it leaves it to read from the store.
	patience = 250 * time.Millisecond
)

// handover passes batches to subscribers in memory, and holds publishers to the pace of subscribers that keep up.
// One that is slow or stopped delays nobody for long: its backlog grows in the store.
type handover struct {
	mu      sync.Mutex
	entries []*handed // oldest first
	byID    map[int64]*handed
	weight  int
	freed   chan struct{} // made by a publisher that waits
}

type handed struct {
	batch   *message.Batch // nil once dropped
	weight  int
	readers []*subscriber
	at      time.Time
}

// makeRoom waits until the batches in memory are within bounds. A publisher that subscribes too names itself, so as not to wait for itself.
func (h *handover) makeRoom(ctx context.Context, self ...*subscriber) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for h.weight > handoverWeight && ctx.Err() == nil {
		oldest := h.entries[0]
		if len(self) > 0 && slices.Contains(oldest.readers, self[0]) {
			// The oldest that waits for others alone is the one to wait for.
			other := slices.IndexFunc(h.entries, func(e *handed) bool { return e.batch != nil && !slices.Contains(e.readers, self[0]) })
			if other < 0 {
				return
			}
			oldest = h.entries[other]
		}
		wait := patience - time.Since(oldest.at)
		if wait <= 0 {
			for _, reader := range oldest.readers {
				reader.lagging.Store(true)
			}
			h.drop(oldest)
			continue
		}
		if h.freed == nil {
			h.freed = make(chan struct{})
		}
		freed := h.freed
		h.mu.Unlock()
		select {
		case <-freed:
		case <-time.After(wait):
		case <-ctx.Done():
		}
		h.mu.Lock()
	}
}

// put offers a batch to its readers. It comes before the commit, or a reader could get to the store first.
func (h *handover) put(batch *message.Batch, readers []*subscriber) {
	entry := &handed{batch: batch, at: time.Now()}
	for _, reader := range readers {
		if !reader.lagging.Load() {
			entry.readers = append(entry.readers, reader)
		}
	}
	if len(entry.readers) == 0 {
		return
	}
	entry.weight = batch.Weight()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.weight > 2*handoverWeight {
		return // from a publisher that cannot wait
	}
	if h.byID == nil {
		h.byID = map[int64]*handed{}
	}
	h.byID[batch.ID], h.entries, h.weight = entry, append(h.entries, entry), h.weight+entry.weight
}

// take returns a batch if it is in memory, and forgets it once all its readers have come.
func (h *handover) take(id int64, reader *subscriber) *message.Batch {
	h.mu.Lock()
	defer h.mu.Unlock()
	entry := h.byID[id]
	if entry == nil {
		return nil
	}
	batch := entry.batch
	if entry.readers = slices.DeleteFunc(entry.readers, func(s *subscriber) bool { return s == reader }); len(entry.readers) == 0 {
		h.drop(entry)
	}
	return batch
}

func (h *handover) drop(entry *handed) {
	delete(h.byID, entry.batch.ID)
	entry.batch, h.weight = nil, h.weight-entry.weight
	for len(h.entries) > 0 && h.entries[0].batch == nil {
		h.entries = h.entries[1:]
	}
	if h.freed != nil {
		close(h.freed)
		h.freed = nil
	}
}
