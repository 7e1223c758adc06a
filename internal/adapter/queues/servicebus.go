package queues

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"

	"trestle/internal/conn"
	"trestle/internal/entra"
	"trestle/internal/fault"
)

// bus is a client of Service Bus that never retries, since that is the engine's work.
type bus struct {
	*azservicebus.Client
}

func (b bus) close() {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	_ = b.Close(ctx) // the locks lapse in any case
}

func openBus(c *conn.Connection) (b bus, err error) {
	options := &azservicebus.ClientOptions{
		ApplicationID: "Trestle", RetryOptions: azservicebus.RetryOptions{MaxRetries: -1},
		// Despite its name, this is the SDK's way to be given any socket.
		NewWebSocketConn: func(ctx context.Context, _ azservicebus.NewWebSocketConnArgs) (net.Conn, error) { return dial(ctx, c) },
	}
	endpoint := "Endpoint=sb://" + c.URL.Hostname() + "/;"
	switch name, key := c.Login(); {
	case c.Settings.Auth != "":
		credential, unusable := entra.Credential(c)
		if err = unusable; err == nil {
			b.Client, err = azservicebus.NewClient(c.URL.Hostname(), credential, options)
		}
	case c.Settings.Token != "":
		b.Client, err = azservicebus.NewClientFromConnectionString(endpoint+"SharedAccessSignature="+c.Settings.Token, options)
	case name == "" || key == "":
		err = fmt.Errorf("connection %s needs a key's name as user and the key as password, or `auth`", c.Name)
	default:
		b.Client, err = azservicebus.NewClientFromConnectionString(endpoint+"SharedAccessKeyName="+name+";SharedAccessKey="+key, options)
	}
	return b, fault.Unreachable.Wrap(err)
}

func hasCode(err error, code azservicebus.Code) bool {
	failure, ok := errors.AsType[*azservicebus.Error](err)
	return ok && failure.Code == code
}

// away marks a failure that has moved no message. Even a refused key is only that: keys are not locked, and one may suit another queue.
func away(name string, err error) error {
	if err = fmt.Errorf("%s: %w", name, err); fault.Of(err) == fault.Refused {
		return err
	}
	return fault.Unreachable.Wrap(err)
}

type busOutlet struct {
	bus
	sender *azservicebus.Sender
}

func openBusOutlet(ctx context.Context, c *conn.Connection, name string) (outlet, error) {
	b, err := openBus(c)
	if err != nil {
		return nil, err
	}
	sender, err := b.NewSender(name, nil)
	if err == nil {
		_, err = sender.NewMessageBatch(ctx, nil) // it opens the link
	}
	if err != nil {
		b.close()
		return nil, away(name, err)
	}
	return &busOutlet{b, sender}, nil
}

// send sends a batch, which is accepted or refused whole and may not mix sessions.
func (o *busOutlet) send(ctx context.Context, messages []*outgoing, _ bool) int {
	batch, err := o.sender.NewMessageBatch(ctx, nil)
	if err != nil {
		messages[0].err = away("opening the link", err)
		return 1
	}
	for _, m := range messages {
		if m.Session != messages[0].Session || batch.AddMessage(m.toBus(), nil) != nil {
			break
		}
	}
	if count := int(batch.NumMessages()); count > 1 {
		if err = o.sender.SendMessageBatch(ctx, batch, nil); err == nil {
			return count
		} else if err = sendFailure(messages[0], err); fault.Of(err) != fault.Permanent {
			for _, m := range messages[:count] {
				m.err = err
			}
			return count
		}
	}
	// Alone, a message may be larger than a batch, and a refusal is its own.
	m := messages[0]
	if err = o.sender.SendMessage(ctx, m.toBus(), nil); errors.Is(err, azservicebus.ErrMessageTooLarge) {
		m.err = tooLarge(int64(len(m.Body)), err)
	} else if err != nil {
		m.err = sendFailure(m, err)
	}
	return 1
}

func (m *outgoing) toBus() *azservicebus.Message {
	message := &azservicebus.Message{
		Body: m.Body, MessageID: &m.ID, SessionID: optional(m.Session), ContentType: optional(m.ContentType), ApplicationProperties: m.properties(),
		Subject: optional(m.label), CorrelationID: optional(m.correlation), ReplyTo: optional(m.replyTo),
	}
	if m.Lifetime > 0 {
		message.TimeToLive = &m.Lifetime
	}
	if m.Enqueued != 0 {
		message.ScheduledEnqueueTime = new(time.UnixMicro(m.Enqueued))
	}
	return message
}

// busReceiver is a receiver of a whole queue, or of one session.
type busReceiver interface {
	ReceiveMessages(context.Context, int, *azservicebus.ReceiveMessagesOptions) ([]*azservicebus.ReceivedMessage, error)
	CompleteMessage(context.Context, *azservicebus.ReceivedMessage, *azservicebus.CompleteMessageOptions) error
	Close(context.Context) error
}

type busInlet struct {
	bus
	*Source
	c        *conn.Connection
	receiver busReceiver
	spent    bool // the session in hand has had its receive
}

func (in *busInlet) bySession() bool { return in.Sessions && !in.Dead }

func openBusInlet(ctx context.Context, s *outsideSource) (inlet, error) {
	b, err := openBus(s.c)
	if err != nil {
		return nil, err
	}
	in := &busInlet{bus: b, Source: s.Source, c: s.c}
	if in.bySession() {
		err = in.nextSession(ctx)
	} else {
		err = in.openReceiver(ctx)
	}
	if err != nil {
		b.close()
		return nil, away(s.Queue, err)
	}
	return in, nil
}

func (in *busInlet) openReceiver(ctx context.Context) (err error) {
	var receiver *azservicebus.Receiver
	options := new(azservicebus.ReceiverOptions)
	if in.Dead {
		options.SubQueue = azservicebus.SubQueueDeadLetter
	}
	if in.Subscription != "" {
		receiver, err = in.NewReceiverForSubscription(in.Queue, in.Subscription, options)
	} else {
		receiver, err = in.NewReceiverForQueue(in.Queue, options)
	}
	if in.receiver = receiver; err == nil {
		// Otherwise the link would open during a receive, where a silent server looks like an empty queue.
		_, err = receiver.PeekMessages(ctx, 1, nil)
	}
	return err
}

// waitHint shows the SDK a deadline, which it passes on as the time that the broker may look for a session.
// The real one is later, so that the broker's "none" can be told from its silence.
type waitHint struct {
	context.Context
	wait time.Duration
}

func (h waitHint) Deadline() (time.Time, bool) { return time.Now().Add(h.wait), true }

// nextSession lets go of the session in hand, and locks the next that has messages, if any.
func (in *busInlet) nextSession(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, in.Wait+in.c.Settings.Timeout)
	defer cancel()
	if in.receiver != nil {
		_ = in.receiver.Close(ctx) // the lock lapses in any case
		in.receiver = nil
	}
	var session *azservicebus.SessionReceiver
	if hinted := (waitHint{ctx, max(in.Wait, time.Second)}); in.Subscription != "" {
		session, err = in.AcceptNextSessionForSubscription(hinted, in.Queue, in.Subscription, nil)
	} else {
		session, err = in.AcceptNextSessionForQueue(hinted, in.Queue, nil)
	}
	if err == nil {
		in.receiver, in.spent = session, false
	} else if hasCode(err, azservicebus.CodeTimeout) {
		return nil
	}
	return err
}

func (in *busInlet) receive(ctx context.Context) (messages []*incoming, err error) {
	// One receive for each lock: the SDK gives back what comes between two, which could change a session's order.
	if in.bySession() && (in.receiver == nil || in.spent) {
		if err := in.nextSession(ctx); err != nil {
			return nil, away(in.Queue, err)
		} else if in.receiver == nil {
			return nil, nil
		}
	}
	in.spent = true
	waiting, cancel := context.WithTimeout(ctx, in.Wait)
	defer cancel()
	received, err := in.receiver.ReceiveMessages(waiting, inFlight, nil)
	if err == nil && len(received) == 0 { // the SDK's way to say so
		err = errors.New("the link was lost")
	}
	if err != nil && !errors.Is(err, waiting.Err()) {
		return nil, away(in.Queue, err)
	}
	for _, m := range received {
		messages = append(messages, in.incoming(m))
	}
	return messages, nil
}

func (in *busInlet) incoming(m *azservicebus.ReceivedMessage) *incoming {
	raw, receiver := m.RawAMQPMessage, in.receiver
	got := &incoming{
		data: raw.Body.Data, value: raw.Body.Value, properties: m.ApplicationProperties, deliveries: max(1, int(m.DeliveryCount)),
		session: m.SessionID, contentType: m.ContentType, label: m.Subject, replyTo: m.ReplyTo,
		complete: func(ctx context.Context) error { return receiver.CompleteMessage(ctx, m, nil) },
	}
	if raw.Body.Sequence != nil {
		got.value = raw.Body.Sequence
	}
	if raw.Properties != nil {
		got.id, got.correlation = raw.Properties.MessageID, raw.Properties.CorrelationID
	}
	if m.SequenceNumber != nil && m.EnqueuedTime != nil {
		got.place = fmt.Sprint(*m.SequenceNumber, m.EnqueuedTime.UnixMilli())
	}
	return got
}
