// Package queues is the queue location and destination.
package queues

import (
	"fmt"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/expr"
	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/setting"
	"trestle/internal/store"
)

// Destination declares sending to a queue.
type Destination struct {
	Queue      string                       `key:"queue" required:"true" help:"Sends each message to this queue. For a built-in queue that is exactly once."`
	Session    *expr.Template               `key:"session" help:"The session id."`
	ID         *expr.Template               `key:"id" help:"The id by which the queue detects duplicates. Without one it is the message's own."`
	Body       *expr.Template               `key:"body" help:"What to send in place of the message's body: text as it is, anything else as JSON."`
	Properties setting.Named[expr.Template] `key:"properties" help:"Properties to send along."`
	TTL        time.Duration                `key:"ttl" help:"The message's time to live."`
	Delay      time.Duration                `key:"delay" help:"How long the message stays invisible."`
	At         *expr.Template               `key:"at" help:"The time until which it stays invisible."`
}

// Build implements adapter.DestinationSettings.
func (d *Destination) Build(env *adapter.Env) (adapter.Destination, error) {
	q, err := env.Queues.Get(d.Queue)
	if err != nil {
		return nil, setting.Wrong("queue", err)
	}
	if q.Sessions && d.Session == nil {
		return nil, fmt.Errorf("the queue %s has sessions, so `session` is needed", d.Queue)
	}
	return &builtInDestination{d, q}, nil
}

// render makes the entry that a message becomes.
func (d *Destination) render(m *message.Message) (entry store.Entry, err error) {
	entry.ID, entry.Lifetime = m.ID.String(), d.TTL
	fill := func(key string, template *expr.Template, into *string) {
		if template != nil && err == nil {
			if *into, err = template.Text(m); err != nil {
				err = fault.Permanent.Wrap(fmt.Errorf("%s: %w", key, err))
			}
		}
	}
	fill("session", d.Session, &entry.Session)
	fill("id", d.ID, &entry.ID)
	if len(d.Properties) > 0 {
		entry.Properties = map[string]string{}
	}
	for _, property := range d.Properties {
		var text string
		fill(property.Name, &property.Value, &text)
		entry.Properties[property.Name] = text
	}
	var at string
	if fill("at", d.At, &at); err == nil {
		entry.Enqueued, err = d.visibleAt(at)
	}
	if err == nil {
		entry.Body, entry.ContentType, err = d.body(m)
	}
	return entry, err
}

func (d *Destination) visibleAt(at string) (int64, error) {
	switch {
	case d.At != nil:
		parsed, err := time.Parse(time.RFC3339, at)
		if err != nil {
			return 0, fault.Permanent.Wrap(fmt.Errorf("at: %q is not a time such as 2027-01-31T09:00:00Z", at))
		}
		return parsed.Add(d.Delay).UnixMicro(), nil
	case d.Delay > 0:
		return time.Now().Add(d.Delay).UnixMicro(), nil
	}
	return 0, nil
}

func (d *Destination) body(m *message.Message) (data []byte, contentType string, err error) {
	if d.Body == nil {
		data, err = m.Body.Bytes()
		return data, m.MediaType(), err
	}
	value, err := d.Body.Value(m)
	if err == nil {
		data, contentType, err = expr.Encode(value)
	}
	if err != nil && !fault.Of(err).Waits() {
		err = fault.Permanent.Wrap(fmt.Errorf("body: %w", err))
	}
	return data, contentType, err
}

// Source declares taking from a queue.
type Source struct {
	Queue string `key:"queue" required:"true" help:"Takes the messages of this queue, in order within each session. They get the properties SBMessaging.MessageId, SBMessaging.SessionId and SBMessaging.DeliveryCount, and their own as Queue.Name."`
	Dead  bool   `key:"dead_letters" help:"Take its dead letters instead. They also get SBMessaging.DeadLetterReason."`
}

// Build implements adapter.SourceSettings.
func (s *Source) Build(env *adapter.Env) (adapter.Source, error) {
	q, err := env.Queues.Get(s.Queue)
	return &builtInSource{s, q}, setting.Wrong("queue", err)
}

// arrivalOf returns what an entry of a queue arrives as.
func arrivalOf(queue string, entry *store.Entry) *adapter.Arrival {
	arrival := &adapter.Arrival{Name: "queue " + queue, Data: entry.Body, ContentType: entry.ContentType}
	add := func(name, text string) {
		if text != "" {
			arrival.Properties = append(arrival.Properties, message.Property{Name: name, Value: message.TextValue(text)})
		}
	}
	for name, text := range entry.Properties {
		add("Queue."+name, text)
	}
	add("SBMessaging.MessageId", entry.ID)
	add("SBMessaging.SessionId", entry.Session)
	add("SBMessaging.DeadLetterReason", entry.Reason)
	arrival.Properties = append(arrival.Properties,
		message.Property{Name: "SBMessaging.DeliveryCount", Value: message.Value{Kind: message.Number, Text: fmt.Sprint(entry.Deliveries)}})
	return arrival
}
