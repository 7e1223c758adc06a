package engine

import (
	"context"
	"sync"
	"sync/atomic"

	"trestle/internal/store"
)

// receiver runs one receive port: an intake for small arrivals, a processor for stored originals, and its locations.
type receiver struct {
	engine   *Engine
	port     *ReceivePort
	key      string
	pipeline *pipeline

	intake      *worker
	intakeGuard guard
	parcels     chan *parcel

	processor *worker
	guard     guard
	resumed   atomic.Bool // a person may have resumed messages

	mu      sync.Mutex
	pending map[int64]*progress // by original; 0 stands for those that earlier runs left
	stalled chan struct{}       // closed while the processor waits for something that is away
}

// progress is how far the processor has got with an original that someone waits on.
type progress struct {
	refusable bool
	accepted  int
	refusal   error
	decided   chan struct{} // closed once a record is accepted, or at the end
	done      chan struct{}
	// failed is kept while no record is accepted, to turn suspensions into a refusal.
	failed    []store.Suspension
	cause     string
	forgetKey func(*outbox)
	// awaited is cleared by the sender when it stops waiting, or by the processor when it refuses: whichever is first.
	awaited atomic.Bool
}

func newProgress(refusable bool) *progress {
	p := &progress{refusable: refusable, decided: make(chan struct{}), done: make(chan struct{})}
	p.awaited.Store(refusable)
	return p
}

func (e *Engine) newReceiver(port *ReceivePort) error {
	p := newPipeline(port)
	r := &receiver{
		engine: e, port: port, key: p.port, pipeline: p, parcels: make(chan *parcel, 1024),
		guard: e.newGuard(p.port), intakeGuard: e.newGuard(p.port + "/intake"),
		pending: map[int64]*progress{0: newProgress(false)}, stalled: make(chan struct{}),
	}
	r.intake = e.addWorker(r.key, "intake", r.admit)
	r.processor = e.addWorker(r.key, "", r.process)
	r.processor.onNudge = func() { r.resumed.Store(true) }
	r.resumed.Store(true)
	for _, settings := range port.Locations {
		w, err := r.newLocation(settings)
		if err != nil {
			return err
		}
		if w != nil {
			e.workers = append(e.workers, w)
		}
	}
	return nil
}

func (r *receiver) watch(original int64, p *progress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending[original] = p
}

func (r *receiver) progressOf(original int64) *progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pending[original]
}

// finished releases whoever waits on an original.
func (r *receiver) finished(original int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p := r.pending[original]; p != nil {
		delete(r.pending, original)
		if p.accepted == 0 {
			close(p.decided)
		}
		close(p.done)
	}
}

func (r *receiver) isStalled() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	select {
	case <-r.stalled:
		return true
	default:
		return false
	}
}

func (r *receiver) setStalled(stalled bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	select {
	case <-r.stalled:
		if !stalled {
			r.stalled = make(chan struct{})
		}
	default:
		if stalled {
			close(r.stalled)
		}
	}
}

// await reports whether an event of the processor came, rather than a stall or a stop.
func (r *receiver) await(ctx context.Context, event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	default:
	}
	r.mu.Lock()
	stalled := r.stalled
	r.mu.Unlock()
	select {
	case <-event:
		return true
	case <-stalled:
	case <-ctx.Done():
	case <-r.engine.stopping.Done():
	}
	return false
}
