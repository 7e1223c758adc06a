package engine

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/store"
)

var errStopping = fault.Unreachable.Wrap(errors.New("the server is stopping"))

// taken is an arrival on its way into the store.
type taken struct {
	*adapter.Arrival
	location *location
	source   *message.Source
}

// Take implements adapter.Intake.
func (l *location) Take(ctx context.Context, arrivals ...*adapter.Arrival) error {
	all := make([]taken, len(arrivals))
	for i, arrival := range arrivals {
		arrival.Outcome = adapter.Outcome{}
		all[i] = taken{arrival, l, &message.Source{
			Name: arrival.Name, ContentType: arrival.ContentType, ReceivedAt: time.Now(),
			Properties: l.properties, Body: message.BytesBody(arrival.Data),
		}}
		if len(arrival.Properties) > 0 {
			all[i].source.Properties = slices.Concat(arrival.Properties, l.properties)
		}
	}
	if len(all) == 1 && all[0].WantsReply {
		return l.request(ctx, all[0])
	}
	return l.take(ctx, all)
}

func (t taken) small() bool { return t.Stream == nil && !t.Held && len(t.Data) <= adapter.SmallArrival }

func (l *location) take(ctx context.Context, all []taken) error {
	for rest := all; len(rest) > 0; {
		run := 1
		for run < len(rest) && rest[run].small() == rest[0].small() {
			run++
		}
		if err := l.takeAlike(ctx, rest[:run]); err != nil {
			for _, t := range rest[:run] {
				t.Outcome = adapter.Outcome{Err: err}
			}
		}
		rest = rest[run:]
	}
	for _, t := range all {
		if t.Outcome.Err != nil {
			return t.Outcome.Err
		}
	}
	return nil
}

func (l *location) takeAlike(ctx context.Context, alike []taken) error {
	r := l.receiver
	if r.engine.stopping.Err() != nil {
		return errStopping
	}
	if _, listens := l.Source.(adapter.Listener); listens {
		if next, is := closed(l.Window); is {
			return fault.Unreachable.Wrap(errors.New(next.note))
		}
	}
	if !alike[0].small() {
		l.storeLarge(ctx, alike)
		return nil
	}
	// Callers that wait for a verdict come in no order, so only others queue behind a large arrival.
	if behind := l.behind.Load(); behind != nil && !alike[0].Refusable && !r.await(ctx, behind.done) {
		r.storeOriginals(ctx, alike)
		return nil
	}
	return r.submit(ctx, alike)
}

func (l *location) storeLarge(ctx context.Context, alike []taken) {
	for i, p := range l.receiver.storeOriginals(ctx, alike) {
		if p == nil || !p.refusable {
			continue
		}
		if l.receiver.await(ctx, p.decided) || !p.awaited.Swap(false) {
			<-p.decided
			alike[i].Outcome.Refusal = p.refusal
		}
	}
}

// storeOriginals stores arrivals for the processor, gives each its Outcome, and returns the progress of each that is ready for it.
func (r *receiver) storeOriginals(ctx context.Context, all []taken) []*progress {
	const unitSize = 4 << 20
	box := r.engine.store
	watched := make([]*progress, len(all))
	keys := map[string]bool{}
	for next := 0; next < len(all); {
		first, out := next, r.engine.newOutbox()
		var ids []int64
		for size := int64(0); next < len(all) && size < unitSize; next++ {
			t := all[next]
			if t.Outcome.Duplicate, t.Outcome.Err = t.duplicate(ctx, keys); t.Outcome.Duplicate || t.Outcome.Err != nil {
				continue
			}
			stream := cmp.Or(t.Stream, io.Reader(bytes.NewReader(t.Data)))
			var body message.Stored
			if body, t.Outcome.Err = box.WriteBody(ctx, out.Unit, stream); t.Outcome.Err != nil {
				continue
			}
			watched[next] = r.seal(out, t, body)
			ids, size = append(ids, body.Original()), size+body.Size()
		}
		if err := out.commit(ctx); err != nil {
			r.discard(ctx, ids)
			clear(watched[first:])
			for _, t := range all[first:] {
				t.Outcome = adapter.Outcome{Err: err}
				// A request with the same key may have been stored while this one was being read.
				if seen, _ := t.duplicate(ctx, map[string]bool{}); seen {
					t.Outcome = adapter.Outcome{Duplicate: true}
				}
			}
			break
		}
		r.processor.poke()
	}
	return watched
}

// discard gives up originals that could not be sealed.
func (r *receiver) discard(ctx context.Context, originals []int64) {
	out := r.engine.newOutbox()
	for _, id := range originals {
		r.finished(id)
		out.SetOriginalState(id, store.Void)
	}
	_ = out.commit(ctx) // at worst their chunks stay until the next start
}

func (r *receiver) seal(out *outbox, t taken, body message.Stored) (watched *progress) {
	source := *t.source
	source.Body = message.StoredBody(body)
	original := &store.Original{ID: body.Original(), Port: r.key, Version: r.engine.plan.Version, Source: &source}
	if t.Held {
		out.AddOriginal(original, store.Held)
		t.record(out, original.ID)
		return nil
	}
	out.AddOriginal(original, store.Ready)
	t.record(out, 0)
	watched = newProgress(t.Refusable)
	watched.forgetKey = func(out *outbox) { out.Forget(t.location.key, t.Key) }
	r.watch(original.ID, watched)
	t.location.behind.Store(watched)
	return watched
}

// duplicate reports whether the arrival's key is stored, or among those about to be.
func (t taken) duplicate(ctx context.Context, coming map[string]bool) (bool, error) {
	if t.Key == "" {
		return false, nil
	}
	key := t.location.key + "\x00" + t.Key
	if coming[key] {
		return true, nil
	}
	coming[key] = true
	return t.location.receiver.engine.store.Seen(ctx, t.location.key, t.Key)
}

// record stores the arrival's key and receipts; the first receipt holds the original given.
func (t taken) record(out *outbox, held int64) {
	if t.Enlist != nil {
		t.Enlist(out.Unit)
	}
	if t.Key != "" {
		out.Remember(t.location.key, t.Key, t.KeyLifetime)
	}
	for _, receipt := range t.Receipts {
		out.PutReceipt(t.location.key, store.Receipt{Key: receipt.Key, Value: receipt.Value, Held: held})
		held = 0
	}
}

// request takes an arrival and waits for the reply to it.
func (l *location) request(ctx context.Context, t taken) error {
	e := l.receiver.engine
	token, replies := rand.Text(), make(chan *message.Message, 1)
	t.source.Properties = t.source.Properties.With(message.ReplyToken, token)
	e.waiters.Store(token, caller{replies, l.receiver.port.ReplySteps})
	defer e.waiters.Delete(token)
	if err := l.take(ctx, []taken{t}); err != nil || t.Outcome.Duplicate || t.Outcome.Refusal != nil {
		return err
	}
	select {
	case t.Outcome.Reply = <-replies:
	case <-ctx.Done():
	case <-e.stopping.Done():
	}
	return nil
}

// Receipts implements adapter.Intake.
func (l *location) Receipts(ctx context.Context) ([]adapter.Receipt, error) {
	stored, err := l.receiver.engine.store.Receipts(ctx, l.key)
	receipts := make([]adapter.Receipt, len(stored))
	for i, receipt := range stored {
		receipts[i] = adapter.Receipt{Key: receipt.Key, Value: receipt.Value, Held: receipt.Held != 0}
	}
	return receipts, err
}

// Update implements adapter.Intake.
func (l *location) Update(ctx context.Context, change adapter.Change) error {
	out := l.receiver.engine.newOutbox()
	for _, key := range change.End {
		out.EndReceipt(l.key, key)
	}
	for _, key := range change.Void {
		out.DecideReceipt(l.key, key, false)
	}
	for _, key := range change.Release {
		out.DecideReceipt(l.key, key, true)
	}
	for _, receipt := range change.Put {
		out.PutReceipt(l.key, store.Receipt{Key: receipt.Key, Value: receipt.Value})
	}
	if len(change.Release) > 0 {
		out.then(l.receiver.processor.poke)
	}
	return out.commit(ctx)
}
