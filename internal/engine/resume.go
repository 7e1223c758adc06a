package engine

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/store"
)

// resumeLimit bounds the resumed messages that one turn holds in memory.
const resumeLimit = 50_000

// byBatch iterates over the runs of suspensions that share a batch.
func byBatch(all []store.Suspension) iter.Seq[[]store.Suspension] {
	return func(yield func([]store.Suspension) bool) {
		for start, end := 0, 1; start < len(all); end++ {
			if end == len(all) || all[end].Batch != all[start].Batch {
				if !yield(all[start:end]) {
					return
				}
				start = end
			}
		}
	}
}

// suspendAgain puts resumed messages back with a new cause.
func (o *outbox) suspendAgain(resumed []store.Suspension, cause string) {
	for group := range byBatch(resumed) {
		o.EndSuspensions(group, store.EventResumed, "")
		for _, s := range group {
			s.Error = cause
			o.Suspend(s)
		}
	}
}

// retry is the resumed records of one source.
type retry struct {
	source  *message.Source
	records []resumedRecord
}

type resumedRecord struct {
	store.Suspension
	message.Record
}

// resume reads resumed records again from their originals, with the newest steps, and reports whether there were any.
func (r *receiver) resume(ctx context.Context) (bool, error) {
	resumed, err := r.engine.store.Resumed(ctx, r.key, resumeLimit)
	if len(resumed) == 0 {
		return false, err
	}
	var stored []*retry
	for group := range byBatch(resumed) {
		batch, err := r.engine.store.Batch(ctx, group[0].Batch)
		if fault.Of(err).Waits() {
			return true, err
		} else if err != nil {
			out := r.engine.newOutbox()
			out.suspendAgain(group, err.Error())
			return true, out.commit(ctx)
		}
		// A small source lies in one batch. A stored one may lie in many, and is read once for all of them.
		var inline []*retry
		for _, s := range group {
			m := batch.Messages[s.Member]
			if m.Source.Body.Stored() != nil {
				stored = addRetry(stored, m, s)
			} else {
				inline = addRetry(inline, m, s)
			}
		}
		if err := r.retryAll(ctx, inline); err != nil {
			return true, err
		}
	}
	return true, r.retryAll(ctx, stored)
}

func addRetry(retries []*retry, m *message.Message, s store.Suspension) []*retry {
	record := resumedRecord{s, m.Record}
	if len(retries) > 0 && m.Record.Length != message.Rest {
		last := retries[len(retries)-1]
		a, b := last.source.Body.Stored(), m.Source.Body.Stored()
		if last.records[0].Length != message.Rest && (last.source == m.Source || a != nil && b != nil && a.Original() == b.Original()) {
			last.records = append(last.records, record)
			return retries
		}
	}
	return append(retries, &retry{m.Source, []resumedRecord{record}})
}

func (r *receiver) retryAll(ctx context.Context, retries []*retry) error {
	out := r.engine.newOutbox()
	for _, one := range retries {
		slices.SortFunc(one.records, func(a, b resumedRecord) int { return cmp.Compare(a.Offset, b.Offset) })
		var err error
		if first, body := one.records[0], one.source.Body.Stored(); first.Length == message.Rest && body != nil {
			out.Reopen(body.Original(), first.Offset, r.engine.plan.Version)
			out.EndSuspensions([]store.Suspension{first.Suspension}, store.EventReplaced, "")
		} else if out, err = r.reread(ctx, out, one); err != nil {
			return err
		}
	}
	return out.commit(ctx)
}

var errMoved = errors.New("with today's steps no record lies where this one did: terminate it, and send its data again if it is needed")

// reread replaces resumed records by what their part of the source gives now. It returns the outbox that is still to be committed.
func (r *receiver) reread(ctx context.Context, out *outbox, one *retry) (*outbox, error) {
	reading, err := r.pipeline.open(ctx, one.source, one.records[0].Offset)
	if err != nil {
		return nil, err
	}
	matcher := &matcher{reading: reading, waiting: one.records, cause: errMoved}
	for len(matcher.waiting) > 0 {
		batch := message.NewBatch(r.engine.store.NewID(), r.key)
		replaced, err := matcher.fill(batch)
		if err != nil {
			return nil, err
		}
		if len(batch.Messages) == 0 {
			continue
		}
		result, err := reading.finish(ctx, batch, r.engine.router)
		if err != nil {
			return nil, err
		}
		if failed := firstFailed(batch.Messages); failed != nil && r.port.WholeFile && one.records[0].Length == message.Rest {
			result = r.engine.alone(r.key, batch.Stages, rejectFile(failed))
		}
		out.publish(result, store.DueNew)
		out.suspendFailed(r.key, result.batch.Messages...)
		for group := range byBatch(replaced) {
			out.EndSuspensions(group, store.EventReplaced, result.batch.Messages[0].ID.String())
		}
		if len(matcher.waiting) > 0 {
			r.engine.handover.makeRoom(r.engine.stopping)
			if err := out.commit(ctx); err != nil {
				return nil, err
			}
			out = r.engine.newOutbox()
		}
	}
	out.suspendAgain(matcher.missed, r.engine.explain(message.New(one.source), matcher.cause))
	return out, nil
}

// matcher picks from a reading the records that lie where resumed ones did.
type matcher struct {
	reading *reading
	room    arena
	ahead   *message.Message // read, and not yet placed
	waiting []resumedRecord
	missed  []store.Suspension
	cause   error // why they were
}

// lineEnd is how far two readings of one record may disagree about where it ends.
const lineEnd = 2

// fill returns the suspensions that the batch replaces. All that replaces one suspension goes into one batch.
func (x *matcher) fill(batch *message.Batch) (replaced []store.Suspension, err error) {
	for len(x.waiting) > 0 && len(batch.Messages) < message.BatchCount {
		// Neighbours are taken together, since a mended schema may read them as one record.
		start, end, run := x.waiting[0].Offset, x.waiting[0].end(), 1
		for run < len(x.waiting) && run < message.BatchCount && x.waiting[run].Offset <= end+lineEnd {
			end, run = x.waiting[run].end(), run+1
		}
		found, err := x.within(start, end)
		if err != nil {
			return nil, err
		}
		// A record can be as short as the gap that is allowed between neighbours, and that one was published already.
		found = slices.DeleteFunc(found, func(m *message.Message) bool {
			return !slices.ContainsFunc(x.waiting[:run], resumedRecord{Record: m.Record}.overlaps)
		})
		for _, m := range found {
			batch.Add(m)
		}
		for _, record := range x.waiting[:run] {
			for len(found) > 0 && (resumedRecord{Record: found[0].Record}).end() <= record.Offset {
				found = found[1:]
			}
			if len(found) > 0 && found[0].Record.Offset < record.end() {
				replaced = append(replaced, record.Suspension)
			} else {
				x.missed = append(x.missed, record.Suspension)
			}
		}
		x.waiting = x.waiting[run:]
	}
	return replaced, nil
}

func (r resumedRecord) end() int64 {
	if r.Length == message.Rest {
		return 1 << 62
	}
	return r.Offset + max(r.Length, 1)
}

func (r resumedRecord) overlaps(other resumedRecord) bool {
	return r.Offset < other.end() && other.Offset < r.end()
}

// within returns the records that lie wholly in a range. One that reaches out of it holds data that was published already.
func (x *matcher) within(start, end int64) (found []*message.Message, err error) {
	const most = 60_000
	for {
		if x.ahead == nil {
			x.reading.position = max(x.reading.position, start)
			if x.ahead, err = x.reading.next(&x.room); x.ahead == nil {
				return found, err
			}
		}
		m := x.ahead
		if m.Record.Offset >= end {
			return found, nil
		}
		if x.ahead = nil; m.Record.Offset >= start && (resumedRecord{Record: m.Record}).end() <= end+lineEnd {
			found = append(found, m)
		} else if m.Record.Length == message.Rest && m.Err != nil {
			x.cause = m.Err
		}
		if len(found) > most {
			return nil, nil
		}
	}
}
