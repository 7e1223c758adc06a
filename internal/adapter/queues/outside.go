package queues

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/conn"
	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/setting"
	"trestle/internal/store"
)

const (
	// inFlight is the most messages that are sent or received together.
	inFlight = 100
	// longestTTL is what fits AMQP's 32 bits of milliseconds. The library would wrap a longer one round.
	longestTTL = 49 * 24 * time.Hour
	// largestMessage is what Service Bus takes on its highest tier.
	largestMessage = 100 << 20
)

// outside returns the connection of a queue that is not built in, or nil, and whether the `queues` section gives it sessions.
func outside(env *adapter.Env, queue, connection string) (c *conn.Connection, sessions bool, err error) {
	declared := env.Queues.Outside[queue]
	if connection = cmp.Or(connection, declared.Connection); connection == "" {
		return nil, false, nil
	}
	c, err = env.Connections.Get(connection, Schemes...)
	return c, declared.Sessions, setting.Wrong("connection", err)
}

// Schemes are those of a connection to a broker.
var Schemes = []string{"sb", "amqps", "amqp"}

func isAMQP(c *conn.Connection) bool { return c.URL != nil && c.URL.Scheme != "sb" }

func dial(ctx context.Context, c *conn.Connection) (net.Conn, error) {
	// The socket outlives the call that needs it first, and has its own time to connect.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.Settings.Timeout)
	defer cancel()
	if c.URL.Scheme == "amqp" || c.URL.Scheme == "sb" && c.Settings.Cleartext {
		return c.Dial(ctx, "tcp", c.HostPort("5672"))
	}
	config, err := c.TLS()
	if err != nil {
		return nil, fault.Unreachable.Wrap(err)
	}
	socket, err := c.Dial(ctx, "tcp", c.HostPort("5671"))
	if err != nil {
		return nil, err
	}
	secure := tls.Client(socket, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		return nil, fault.Unreachable.Wrap(errors.Join(err, socket.Close()))
	}
	return secure, nil
}

// outgoing is a message on its way to a broker.
type outgoing struct {
	store.Entry
	label, correlation, replyTo string
	err                         error
}

// outlet is an open link to a broker's queue or topic.
type outlet interface {
	// send sends one or more of the first messages, gives those that failed their err, and returns how many it dealt with.
	send(ctx context.Context, messages []*outgoing, ordered bool) int
	close()
}

type outsideDestination struct {
	*Destination
	c      *conn.Connection
	outlet outlet
	used   time.Time
}

func (d *outsideDestination) Address() string { return d.c.Address() + " " + d.Queue }
func (d *outsideDestination) Limit() int      { return 10 * inFlight }

func (d *outsideDestination) Close() error {
	if d.outlet != nil {
		d.outlet.close()
		d.outlet = nil
	}
	return nil
}

// stale reports whether a link has been idle for so long that the broker or a firewall may have dropped it unannounced.
func stale(c *conn.Connection, used time.Time) bool { return time.Since(used) > 6*c.Settings.Timeout }

func (d *outsideDestination) Check(ctx context.Context) (err error) {
	if d.outlet != nil && !stale(d.c, d.used) {
		return nil
	}
	_ = d.Close()
	ctx, cancel := context.WithTimeout(ctx, d.c.Settings.Timeout)
	defer cancel()
	if isAMQP(d.c) {
		d.outlet, err = openAMQPOutlet(ctx, d.c, d.Queue)
	} else {
		d.outlet, err = openBusOutlet(ctx, d.c, d.Queue)
	}
	return err
}

func (d *outsideDestination) Deliver(ctx context.Context, attempt *adapter.Attempt) error {
	if err := d.Check(ctx); err != nil {
		return err
	}
	for next := 0; next < attempt.Count; {
		ready, err := d.prepareSome(attempt.Messages[next:])
		for len(ready) > 0 {
			count := d.sendSome(ctx, ready, attempt.Ordered)
			if !d.note(attempt, next, ready[:count]) {
				return nil
			}
			next, ready = next+count, ready[count:]
		}
		if err != nil {
			if !attempt.Fail(next, err) {
				return nil
			}
			next++
		}
	}
	return nil
}

func (d *outsideDestination) sendSome(ctx context.Context, ready []*outgoing, ordered bool) int {
	const slowestLine = 100 << 10 // bytes a second
	ctx, cancel := context.WithTimeout(ctx, d.c.Settings.Timeout+time.Duration(len(ready[0].Body)/slowestLine)*time.Second)
	defer cancel()
	d.used = time.Now()
	return d.outlet.send(ctx, ready, ordered)
}

// note records outcomes from a place in the attempt on, and reports whether to go on.
func (d *outsideDestination) note(attempt *adapter.Attempt, first int, sent []*outgoing) bool {
	broken := false
	for i, m := range sent {
		if m.err != nil && !attempt.Fail(first+i, m.err) {
			_ = d.Close()
			return false
		}
		broken = broken || m.err != nil && fault.Of(m.err) != fault.Permanent
	}
	if broken {
		_ = d.Close()
		for i := first + len(sent); i < attempt.Count; i++ {
			attempt.Errors[i] = adapter.ErrNotTried
		}
	}
	return !broken
}

// prepareSome renders the first messages. An error is that of the message after them.
func (d *outsideDestination) prepareSome(messages []*message.Message) (ready []*outgoing, _ error) {
	const inMemory = 1 << 20
	for size := 0; len(ready) < min(len(messages), inFlight) && size < inMemory; {
		m, err := d.prepare(messages[len(ready)])
		if err != nil {
			return ready, err
		}
		ready, size = append(ready, m), size+len(m.Body)
	}
	return ready, nil
}

func (d *outsideDestination) prepare(m *message.Message) (_ *outgoing, err error) {
	if stored := m.Body.Stored(); d.Body == nil && stored != nil && stored.Size() > largestMessage {
		return nil, tooLarge(stored.Size(), fmt.Errorf("at most %s is sent", setting.Size(largestMessage)))
	}
	var out outgoing
	if out.Entry, err = d.render(m); err != nil {
		return nil, err
	}
	var problems [3]error
	out.label, problems[0] = d.Label.Text(m)
	out.correlation, problems[1] = d.Correlation.Text(m)
	out.replyTo, problems[2] = d.ReplyTo.Text(m)
	out.ID = cmp.Or(out.ID, m.ID.String())
	return &out, fault.Permanent.Wrap(errors.Join(problems[:]...))
}

func tooLarge(size int64, cause error) error {
	return fault.Permanent.Wrap(fmt.Errorf("the message is too large for the broker: its body has %d bytes: %w", size, cause))
}

// optional is nil for empty text, which AMQP leaves out.
func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func (m *outgoing) properties() map[string]any {
	if len(m.Properties) == 0 {
		return nil
	}
	properties := make(map[string]any, len(m.Properties))
	for name, text := range m.Properties {
		properties[name] = text
	}
	return properties
}
