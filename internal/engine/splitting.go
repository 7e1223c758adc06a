package engine

import (
	"cmp"
	"context"
	"errors"
	"runtime"

	"trestle/internal/message"
	"trestle/internal/step"
	"trestle/internal/store"
)

// splitting is the work on one original: one goroutine reads batches, others run their steps, and they commit in order.
type splitting struct {
	*receiver
	original *store.Original
	reading  *reading
	progress *progress // nil if nobody waits
	ended    bool
}

// mostAhead is enough batches in their steps to keep up with the one goroutine that reads.
const mostAhead = 4

// slice is one batch on its way.
type slice struct {
	batch    *message.Batch
	position int64
	last     bool

	ready chan struct{}
	out   *outbox
	err   error
}

// run commits batches until the original ends; or just one, and a small one, while the guard is careful.
func (s *splitting) run(ctx context.Context) error {
	if s.guard.careful() {
		s.guard.takeFloor()
		one := s.read(s.guard.limit())
		if s.guard.condemned() && len(one.batch.Messages) > 0 {
			one.batch.Messages[0].Err = &step.Failure{Stage: "receive", Err: errCondemned}
		}
		s.prepare(ctx, one)
		return s.commit(ctx, []*slice{one})
	}
	ahead, cancel := context.WithCancel(ctx)
	queue := make(chan *slice, min(runtime.GOMAXPROCS(0), mostAhead))
	go s.readAhead(ahead, queue)
	defer func() {
		cancel()
		for unused := range queue {
			<-unused.ready
		}
	}()
	for first := range queue {
		// Batches that queued up during the last flush share the next.
		group := []*slice{first}
		for range len(queue) {
			group = append(group, <-queue)
		}
		if err := s.commit(ctx, group); err != nil || s.ended {
			return err
		}
	}
	return nil
}

func (s *splitting) readAhead(ctx context.Context, queue chan<- *slice) {
	defer close(queue)
	for ctx.Err() == nil && s.engine.stopping.Err() == nil {
		next := s.read(message.BatchCount)
		last := next.last || next.err != nil
		go s.prepare(ctx, next)
		if queue <- next; last {
			return
		}
	}
}

func (s *splitting) read(limit int) *slice {
	next := &slice{batch: message.NewBatch(s.engine.store.NewID(), s.key), ready: make(chan struct{})}
	next.err = s.reading.fill(next.batch, new(arena), limit, message.BatchWeight)
	next.position, next.last = s.reading.position, s.reading.ended
	return next
}

// prepare runs the steps and encodes the batch, which is most of the work.
func (s *splitting) prepare(ctx context.Context, next *slice) {
	defer close(next.ready)
	if next.out = s.engine.newOutbox(); next.err != nil || len(next.batch.Messages) == 0 {
		return
	}
	next.err = step.Safely(func() error {
		result, err := s.reading.finish(ctx, next.batch, s.engine.router)
		switch {
		case err != nil:
			return err
		case s.reading.pipeline.wholeFile:
			next.out.publish(result, store.DueHeld)
		default:
			next.out.publish(result, store.DueNew)
			next.out.suspendFailed(s.key, next.batch.Messages...)
		}
		return nil
	})
}

func (s *splitting) commit(ctx context.Context, group []*slice) error {
	for _, next := range group {
		<-next.ready
	}
	out, count := s.engine.newOutbox(), 0
	for _, next := range group {
		if next.err != nil {
			return next.err
		}
		if failed := firstFailed(next.batch.Messages); failed != nil && s.reading.pipeline.wholeFile {
			return s.reject(ctx, failed, next.batch.Stages)
		}
		out.join(next.out)
		count += len(next.batch.Messages)
	}
	final := group[len(group)-1]
	out.Advance(s.original.ID, s.original.Position, final.position)
	if final.last {
		s.conclude(out, count == 0 && s.original.Position == 0)
	}
	s.engine.handover.makeRoom(s.engine.stopping)
	if err := out.commit(ctx); err != nil {
		return err
	}
	s.original.Position, s.ended = final.position, final.last
	s.setStalled(false)
	for _, next := range group {
		s.tally(next.batch.Messages...)
	}
	return cmp.Or(s.guard.survived(ctx, count), s.refuse(ctx))
}

func (s *splitting) conclude(out *outbox, empty bool) {
	out.SetOriginalState(s.original.ID, store.Done)
	if s.reading.pipeline.wholeFile {
		out.Release(s.original.ID)
		out.then(s.engine.router.pokeAll)
	}
	if empty {
		m := restOf(s.original.Source, 0, errNoRecords)
		out.publish(s.engine.alone(s.key, nil, m), store.DueNew)
		out.noteEmpty(s.key, m)
	}
}

func (s *splitting) reject(ctx context.Context, failed *message.Message, stages []message.Stage) error {
	out, whole := s.engine.newOutbox(), rejectFile(failed)
	s.original.Holding = true
	out.abandon(s.original, whole, stages)
	if err := out.commit(ctx); err != nil {
		return err
	}
	s.ended = true
	s.tally(whole)
	return cmp.Or(s.guard.survived(ctx, 1), s.refuse(ctx))
}

// tally follows the verdict on an original whose sender waits for one.
func (s *splitting) tally(messages ...*message.Message) {
	p := s.progress
	for _, m := range messages {
		switch {
		case p == nil || !p.refusable || p.accepted > 0:
			return
		case m.Err != nil:
			p.failed = append(p.failed, store.Suspension{Batch: m.ID.Batch, Member: m.ID.Member, Port: s.key, Stage: stageOf(m.Err)})
			if len(p.failed) == 1 {
				p.cause = s.engine.explain(m, m.Err)
			}
		case s.ended || !s.reading.pipeline.wholeFile:
			p.accepted++
			close(p.decided)
		}
	}
}

// refuse takes back the suspensions of an original in which no record was accepted, if its sender still waits to be told so.
func (s *splitting) refuse(ctx context.Context) error {
	p := s.progress
	if !s.ended || s.port.RouteFailures || p == nil || p.accepted > 0 || len(p.failed) == 0 || !p.awaited.CompareAndSwap(true, false) {
		return nil
	}
	out := s.engine.newOutbox()
	for group := range byBatch(p.failed) {
		out.Refuse(group, p.cause)
	}
	p.forgetKey(out)
	if err := out.commit(ctx); err != nil {
		s.finished(s.original.ID)
		return err
	}
	p.refusal = errors.New(p.cause)
	return nil
}
