// Package queues is the queue location and destination.
package queues

import (
	"errors"
	"fmt"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/expr"
	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/queue"
	"trestle/internal/setting"
	"trestle/internal/store"
)

// Destination declares sending to a queue.
type Destination struct {
	Queue       string                       `key:"queue" required:"true" help:"Sends each message to this queue. For a built-in queue that is exactly once; for a broker's queue or topic, at least once."`
	Connection  string                       `key:"connection" help:"An sb, amqps or amqp connection to the broker that holds the queue."`
	Session     *expr.Template               `key:"session" help:"The session id."`
	ID          *expr.Template               `key:"id" help:"The id by which the queue detects duplicates. Without one it is the message's own."`
	Body        *expr.Template               `key:"body" help:"What to send in place of the message's body: text as it is, anything else as JSON."`
	Properties  setting.Named[expr.Template] `key:"properties" help:"Properties to send along."`
	TTL         time.Duration                `key:"ttl" help:"The message's time to live."`
	Delay       time.Duration                `key:"delay" help:"How long the message stays invisible."`
	At          *expr.Template               `key:"at" help:"The time until which it stays invisible."`
	Label       expr.Template                `key:"label" help:"For a broker: the message's label, or subject."`
	Correlation expr.Template                `key:"correlation" help:"For a broker: the correlation id."`
	ReplyTo     expr.Template                `key:"reply_to" help:"For a broker: where an answer should go."`
}

// Build implements adapter.DestinationSettings.
func (d *Destination) Build(env *adapter.Env) (adapter.Destination, error) {
	c, sessions, err := outside(env, d.Queue, d.Connection)
	var q *queue.Queue
	if err == nil && c == nil {
		if q, err = env.Queues.Get(d.Queue); err != nil {
			return nil, setting.Wrong("queue", err)
		}
		sessions = q.Sessions
	}
	switch {
	case err != nil:
		return nil, err
	case sessions && d.Session == nil:
		return nil, fmt.Errorf("the queue %s has sessions, so `session` is needed", d.Queue)
	case c == nil && d.Label.String()+d.Correlation.String()+d.ReplyTo.String() != "":
		return nil, errors.New("a built-in queue has no label, correlation or reply_to: use `properties`")
	case c == nil:
		return &builtInDestination{d, q}, nil
	case d.TTL > longestTTL:
		return nil, setting.Wrong("ttl", errors.New("a message for a broker can state at most 49d; set a longer one on the queue itself"))
	case isAMQP(c) && (d.Delay != 0 || d.At != nil):
		return nil, errors.New("AMQP has no scheduled messages, so delay and at cannot be used")
	}
	return &outsideDestination{Destination: d, c: c}, nil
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

	Connection   string        `key:"connection" help:"An sb, amqps or amqp connection to the broker that holds the queue."`
	Subscription string        `key:"subscription" help:"Service Bus: the queue is a topic, and this is the subscription to take from."`
	Sessions     bool          `key:"sessions" help:"Service Bus: the queue or subscription requires sessions. An entry under queues may say so instead."`
	Wait         time.Duration `key:"wait" default:"5s" help:"For a broker: how long one look waits for a message. run --once ends after a look that finds none."`
	Remember     time.Duration `key:"remember" default:"24h" help:"For a broker: for how long a message that repeats an id and a body is completed and dropped."`
}

// Build implements adapter.SourceSettings.
func (s *Source) Build(env *adapter.Env) (adapter.Source, error) {
	c, sessions, err := outside(env, s.Queue, s.Connection)
	switch {
	case err != nil:
		return nil, err
	case s.Subscription != "" && (c == nil || isAMQP(c)):
		return nil, setting.Wrong("subscription", errors.New("only Service Bus has subscriptions"))
	case c == nil:
		q, err := env.Queues.Get(s.Queue)
		return &builtInSource{s, q}, setting.Wrong("queue", err)
	case s.Dead && isAMQP(c):
		return nil, setting.Wrong("dead_letters", errors.New("with AMQP, name the queue that the broker moves them to"))
	case s.Wait <= 0:
		return nil, setting.Wrong("wait", errors.New("it must be longer than nothing"))
	}
	s.Sessions = s.Sessions || sessions
	return &outsideSource{Source: s, c: c}, nil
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
