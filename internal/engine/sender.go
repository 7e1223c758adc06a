package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/expr"
	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/store"
)

// attemptLimit is the most messages in one attempt.
const attemptLimit = 4 * message.BatchCount

// Under a stream of small arrivals, a port that has caught up takes a breath before its next attempt. That attempt is
// then larger, and its flushes do not crowd out those that callers wait for. A lone message is never delayed.
const (
	trickle = 8
	breath  = 3 * time.Millisecond
)

// sender runs one send port.
type sender struct {
	backlog
	port  *SendPort
	guard guard
	lane  *store.Lane // as stored; nil when it must be read again
}

func (e *Engine) newSender(port *SendPort) *sender {
	key := store.PortKey(store.SendPort, port.Name)
	s := &sender{port: port, guard: e.newGuard(key)}
	s.subscriber, s.engine, s.ordered = &subscriber{key: key, sends: true, archive: port.Archive}, e, port.Ordered
	s.opens = len(port.Steps) > 0
	if port.Filter != nil {
		s.filters = []*expr.Filter{port.Filter}
	}
	s.attach(e.addWorker(key, "", s.turn))
	s.worker.close = func() error {
		if port.Backup != nil {
			return errors.Join(port.To.Close(), port.Backup.Close())
		}
		return port.To.Close()
	}
	return s
}

// turn makes one attempt.
func (s *sender) turn(ctx context.Context) (next pause, err error) {
	finished := false
	defer func() {
		if !finished || err != nil {
			s.lane = nil
			s.lagging.Store(true)
		}
		if err != nil || next != again || s.engine.stopping.Err() != nil {
			err = cmp.Or(err, s.guard.rest(ctx))
		}
	}()
	next, err = s.attemptNext(ctx)
	finished = true
	return next, err
}

func (s *sender) attemptNext(ctx context.Context) (pause, error) {
	if err := s.recoverLane(ctx); err != nil {
		return idle, err
	}
	if err := s.requeue(ctx); err != nil {
		return idle, err
	}
	if next, held, err := s.held(ctx); held || err != nil {
		s.lagging.Store(true)
		return next, err
	}
	// Ports that are busy at once share the memory for attempts.
	share := max(2*attemptLimit/int(s.engine.sending.Add(1)), attemptLimit/32)
	defer s.engine.sending.Add(-1)
	portions, wait, err := s.next(ctx, min(s.limit(), share))
	if len(portions) == 0 {
		return wait, err
	}
	limit := s.limit()
	if err := s.guard.begin(ctx); err != nil || s.limit() != limit {
		return again, err
	}
	d := s.newDelivery(portions)
	if err := d.runSteps(ctx); err != nil {
		return idle, err
	}
	err = cmp.Or(d.deliver(ctx), s.guard.survived(ctx, len(d.messages)))
	if count := len(d.messages); count >= trickle && count < min(limit, share, message.BatchCount)/2 {
		time.Sleep(breath)
	}
	return again, err
}

// held reports whether the port may not deliver now.
func (s *sender) held(ctx context.Context) (pause, bool, error) {
	if next, is := closed(s.port.Window); is || !s.port.StopOnFailure {
		return next, is, nil
	}
	stopped, err := s.engine.store.HasSuspended(ctx, s.key)
	return pause{wait: idle.wait, note: "stopped behind a suspended message: resume or terminate it", bad: true}, stopped, err
}

func (s *sender) limit() int {
	limit := min(attemptLimit, s.guard.limit())
	for _, destination := range []adapter.Destination{s.port.To, s.port.Backup} {
		if limiter, ok := destination.(adapter.Limiter); ok {
			limit = min(limit, max(limiter.Limit(), 1))
		}
	}
	return limit
}

// recoverLane settles an attempt that was recorded and whose outcome was not stored. Nothing else may be tried before that.
func (s *sender) recoverLane(ctx context.Context) error {
	if s.lane != nil {
		return nil
	}
	lane, err := s.engine.store.Lane(ctx, s.key)
	if s.lane = &lane; err != nil || lane.Open == nil {
		return err
	}
	portions := make([]*portion, len(lane.Open.Work))
	for i, work := range lane.Open.Work {
		batch, err := s.load(ctx, work.Batch)
		if fault.Of(err).Waits() {
			return err
		}
		sent := lane.Open.Sent[i]
		if err != nil {
			batch = standIn(work)
		}
		portions[i] = newPortion(work, batch, sent, sent.Count())
	}
	d := s.newDelivery(portions)
	d.begin(lane.Number)
	if err := d.settle(ctx, adapter.ErrNotTried); err != nil {
		return err
	}
	return d.finish(ctx, s.engine.newOutbox())
}

// standIn replaces a damaged batch, so that the attempt it was in can still be settled.
func standIn(work store.Work) *message.Batch {
	batch, source := &message.Batch{ID: work.Batch}, &message.Source{}
	for range 8 * len(work.Members) {
		batch.Add(message.New(source))
	}
	return batch
}
