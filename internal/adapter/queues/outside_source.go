package queues

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"trestle/internal/adapter"
	"trestle/internal/conn"
	"trestle/internal/message"
	"trestle/internal/store"
)

// incoming is a message that a broker has handed over and still holds.
type incoming struct {
	data  [][]byte
	value any // the body, if it is not data

	id, correlation                      any
	session, contentType, label, replyTo *string
	properties                           map[string]any
	deliveries                           int
	place                                string // tells it from others when it has no id
	complete                             func(context.Context) error
}

// inlet is an open link from a broker's queue.
type inlet interface {
	// receive returns what has come within the source's wait.
	receive(ctx context.Context) ([]*incoming, error)
	close()
}

type outsideSource struct {
	*Source
	c     *conn.Connection
	inlet inlet
	heard time.Time
}

func (s *outsideSource) Address() string {
	address := s.c.Address() + " " + s.Queue
	if s.Subscription != "" {
		address += "/subscriptions/" + s.Subscription
	}
	if s.Dead {
		address += "/$deadletterqueue"
	}
	return address
}

func (s *outsideSource) Close() error {
	if s.inlet != nil {
		s.inlet.close()
		s.inlet = nil
	}
	return nil
}

// Check opens the link, and asks for no message.
func (s *outsideSource) Check(ctx context.Context) (err error) {
	if s.inlet != nil && !stale(s.c, s.heard) {
		return nil
	}
	_ = s.Close()
	s.heard = time.Now()
	ctx, cancel := context.WithTimeout(ctx, s.Wait+s.c.Settings.Timeout)
	defer cancel()
	if isAMQP(s.c) {
		s.inlet, err = openAMQPInlet(ctx, s)
	} else {
		s.inlet, err = openBusInlet(ctx, s)
	}
	return err
}

// Poll completes messages as soon as they are stored. After any failure it drops the link, so that the broker offers the rest again.
func (s *outsideSource) Poll(ctx context.Context, in adapter.Intake) (round adapter.Round, err error) {
	if err := s.Check(ctx); err != nil {
		return round, err
	}
	var messages []*incoming
	if messages, err = s.inlet.receive(ctx); err == nil && len(messages) > 0 {
		s.heard, round.More = time.Now(), true
		err = s.take(ctx, in, messages)
	}
	if err != nil {
		_ = s.Close()
	}
	return round, err
}

func (s *outsideSource) take(ctx context.Context, in adapter.Intake, messages []*incoming) error {
	arrivals := make([]*adapter.Arrival, len(messages))
	for i, m := range messages {
		arrivals[i] = s.arrival(m)
	}
	if err := in.Take(ctx, arrivals...); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, s.c.Settings.Timeout)
	defer cancel()
	var completing errgroup.Group
	for _, m := range messages {
		completing.Go(func() error { return m.complete(ctx) })
	}
	if err := completing.Wait(); err != nil {
		return fmt.Errorf("completing messages that are stored: %w", err)
	}
	return nil
}

func (s *outsideSource) arrival(m *incoming) *adapter.Arrival {
	entry := &store.Entry{Label: store.Label{ID: textOf(m.id), Session: textOf(m.session), ContentType: textOf(m.contentType), Properties: map[string]string{}}}
	for name, value := range m.properties {
		entry.Properties[name] = textOf(value)
	}
	var unreadable error
	entry.Deliveries, entry.Reason = m.deliveries, entry.Properties["DeadLetterReason"]
	entry.Body, unreadable = m.body()
	arrival := arrivalOf(s.Queue, entry)
	for name, value := range map[string]any{"Label": m.label, "CorrelationId": m.correlation, "ReplyTo": m.replyTo} {
		if text := textOf(value); text != "" {
			arrival.Properties = arrival.Properties.With("SBMessaging."+name, text)
		}
	}
	if unreadable != nil {
		arrival.Properties = arrival.Properties.With(message.Fault, unreadable.Error())
	}
	if entry.ID != "" {
		m.place = ""
	}
	if entry.ID != "" || m.place != "" {
		// Some senders give many messages one id, such as an order's number, so only the same content counts as a repeat.
		hash := sha256.New()
		fmt.Fprintf(hash, "%q %q %q %q ", entry.ID, m.place, entry.Session, textOf(m.label))
		hash.Write(entry.Body)
		arrival.Key, arrival.KeyLifetime = fmt.Sprintf("%x", hash.Sum(nil)[:16]), s.Remember
	}
	return arrival
}

func (m *incoming) body() ([]byte, error) {
	switch value := m.value.(type) {
	case nil:
		return unwrapLegacy(bytes.Join(m.data, nil)), nil
	case string:
		return []byte(value), nil
	case []byte:
		return value, nil
	}
	data, err := json.Marshal(m.value)
	if err != nil {
		return fmt.Append(nil, m.value), fmt.Errorf("the body is an AMQP value that JSON cannot hold: %w", err)
	}
	return data, nil
}

func textOf(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case *string:
		if value == nil {
			return ""
		}
		return *value
	case []byte:
		return fmt.Sprintf("%x", value)
	case time.Time:
		return value.UTC().Format(time.RFC3339Nano)
	}
	return fmt.Sprint(value)
}
