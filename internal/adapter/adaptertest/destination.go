package adaptertest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/fault"
	"trestle/internal/message"
)

var batches atomic.Int64

// Message makes a message with a body, and properties given as name, value, name, value.
func Message(body string, properties ...string) *message.Message {
	m := message.New(&message.Source{Body: message.BytesBody([]byte(body)), ReceivedAt: time.Now()})
	m.ID.Batch = batches.Add(1)
	for pair := range slices.Chunk(properties, 2) {
		m.Set(pair[0], message.TextValue(pair[1]))
	}
	return m
}

// Port delivers to a destination as the engine would.
type Port struct {
	Destination adapter.Destination
	Ordered     bool
	Stop        *Stop
	// Recorded is the number of the last recorded attempt.
	Recorded int64
	// Replies are those of the last attempt.
	Replies []*message.Message

	t     testing.TB
	setup Setup
	env   *adapter.Env
	lane  string
	// The attempt that is recorded and not yet finished.
	open   *adapter.Attempt
	intent []byte
}

// NewPort builds the destination.
func NewPort(t testing.TB, setup Setup) *Port {
	t.Helper()
	p := &Port{Stop: new(Stop), t: t, setup: setup, lane: "test/" + rand.Text()}
	p.Restart()
	t.Cleanup(func() { _ = p.Destination.Close() })
	return p
}

// Restart drops all that the destination knows.
func (p *Port) Restart() {
	p.t.Helper()
	if p.env != nil {
		must(p.t, errors.Join(p.Destination.Close(), p.env.Connections.Close()))
	}
	p.env = p.setup.Env(p.t)
	var err error
	p.Destination, err = p.setup.Settings(p.t).(adapter.DestinationSettings).Build(p.env)
	must(p.t, err)
}

// Try makes one attempt, and returns its Errors and what Deliver returned. After an error, call Settle.
func (p *Port) Try(messages ...*message.Message) ([]error, error) {
	count := len(messages)
	p.Replies, p.open = make([]*message.Message, count), nil
	attempt := &adapter.Attempt{
		Lane: p.lane, Number: p.Recorded + 1, Count: count, Messages: messages, Ordered: p.Ordered, Errors: make([]error, count), Replies: p.Replies,
	}
	attempt.Record = func(_ context.Context, intent []byte) error {
		return p.Stop.around(func() {
			p.Recorded, p.intent = attempt.Number, slices.Clone(intent)
			p.open = &adapter.Attempt{Lane: p.lane, Number: attempt.Number, Count: count, Record: attempt.Record, Errors: make([]error, count), Replies: p.Replies}
		})
	}
	_, exact := p.Destination.(adapter.Settler)
	err := p.run(func() error {
		if err := p.Destination.Deliver(p.t.Context(), attempt); err != nil || !exact {
			return err
		}
		return p.Stop.around(func() {}) // the engine has yet to note the outcome
	})
	return attempt.Errors, err
}

func (p *Port) run(work func() error) error {
	died, err := survive(work)
	if died {
		p.Restart()
	}
	return err
}

// Settle asks which messages of the last attempt arrived, twice, and expects one answer. It returns nil if nothing was recorded.
func (p *Port) Settle() (delivered []bool) {
	p.t.Helper()
	for answers := 0; p.open != nil && answers < 2; {
		var answer []bool
		err := p.run(func() (err error) {
			answer, err = p.Destination.(adapter.Settler).Settle(p.t.Context(), p.open, p.intent)
			return err
		})
		if errors.Is(err, errStopped) {
			continue
		}
		if must(p.t, err); answers > 0 && !slices.Equal(answer, delivered) {
			p.t.Fatalf("Settle answered %v and then %v", delivered, answer)
		}
		delivered, answers = answer, answers+1
	}
	return delivered
}

// Send tries until each message is delivered or has an error of its own, and returns those. An ordered port stops at the first.
func (p *Port) Send(messages ...*message.Message) []error {
	p.t.Helper()
	results := slices.Repeat([]error{adapter.ErrNotTried}, len(messages))
	for {
		var places []int
		var batch []*message.Message
		for i, result := range results {
			if errors.Is(result, adapter.ErrNotTried) {
				places, batch = append(places, i), append(batch, messages[i])
			} else if result != nil && p.Ordered {
				break
			}
		}
		if limiter, ok := p.Destination.(adapter.Limiter); ok {
			batch = batch[:min(len(batch), limiter.Limit())]
		}
		if len(batch) == 0 {
			return results
		}
		own, err := p.Try(batch...)
		if errors.Is(err, errStopped) {
			own = slices.Repeat([]error{adapter.ErrNotTried}, len(batch))
			for i, delivered := range p.Settle() {
				if delivered {
					own[i] = nil
				}
			}
		} else {
			must(p.t, err)
		}
		for i, result := range own {
			results[places[i]] = result
		}
	}
}

// MustSend is Send for messages that should all arrive.
func (p *Port) MustSend(messages ...*message.Message) {
	p.t.Helper()
	must(p.t, errors.Join(p.Send(messages...)...))
}

// DestinationRig is a destination with a fresh and empty other side.
type DestinationRig struct {
	Setup
	// Message makes a message that carries some text, which has only letters and digits.
	Message func(text string) *message.Message
	// Bad makes a message that can never be delivered.
	Bad func() *message.Message
	// Arrived returns the texts at the other side, with an entry for anything else that is there. They must be in order if InOrder is set.
	Arrived func() []string
	InOrder bool
}

func (r DestinationRig) make(count int) (messages []*message.Message, texts []string) {
	for i := range count {
		texts = append(texts, fmt.Sprintf("item%03d", i))
		messages = append(messages, r.Message(texts[i]))
	}
	return messages, texts
}

func (r DestinationRig) expect(t *testing.T, want ...string) {
	t.Helper()
	got := r.Arrived()
	if !r.InOrder {
		slices.Sort(got)
	}
	Equal(t, "arrived", got, want...)
}

func expectOnly(t *testing.T, results []error, bad int) {
	t.Helper()
	for i, err := range results {
		if (err != nil) != (i == bad) || errors.Is(err, adapter.ErrNotTried) || fault.Of(err).Waits() {
			t.Fatalf("message %d of %d: %v", i, len(results), err)
		}
	}
}

// Destination checks that a destination delivers everything, fails messages one by one and, if it is an adapter.Settler, repeats nothing.
func Destination(t *testing.T, prepare func(*testing.T) DestinationRig) {
	t.Run("delivers each message, and goes on after Close", func(t *testing.T) {
		rig := prepare(t)
		p := NewPort(t, rig.Setup)
		messages, texts := rig.make(20)
		p.MustSend(messages[:1]...)
		must(t, p.Destination.Close())
		p.MustSend(messages[1:]...)
		rig.expect(t, texts...)
	})
	t.Run("fails a bad message alone", func(t *testing.T) {
		rig := prepare(t)
		messages, texts := rig.make(6)
		expectOnly(t, NewPort(t, rig.Setup).Send(slices.Insert(messages, 2, rig.Bad())...), 2)
		rig.expect(t, texts...)
	})
	t.Run("lets nothing overtake a bad message when ordered", func(t *testing.T) {
		rig := prepare(t)
		p := NewPort(t, rig.Setup)
		p.Ordered = true
		messages, texts := rig.make(4)
		results := p.Send(slices.Insert(messages, 2, rig.Bad())...)
		if expectOnly(t, results[:3], 2); !errors.Is(results[3], adapter.ErrNotTried) || !errors.Is(results[4], adapter.ErrNotTried) {
			t.Errorf("the messages behind it: %v", results[3:])
		}
		rig.expect(t, texts[:2]...)
	})
	everyStop(t, func(t *testing.T, stop *Stop) {
		rig := prepare(t)
		p := NewPort(t, rig.Setup)
		if _, exact := p.Destination.(adapter.Settler); !exact {
			t.Skip("the destination delivers at least once")
		}
		p.Stop = stop
		messages, texts := rig.make(4)
		expectOnly(t, p.Send(messages[0], rig.Bad(), messages[1]), 1)
		p.MustSend(messages[2:]...)
		rig.expect(t, texts...)
	})
}
