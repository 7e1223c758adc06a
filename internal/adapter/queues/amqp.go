package queues

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/Azure/go-amqp"

	"trestle/internal/conn"
	"trestle/internal/fault"
)

// amqpLink is a connection with the one session that a port needs.
type amqpLink struct {
	client  *amqp.Conn
	session *amqp.Session
}

func (l amqpLink) close() { _ = l.client.Close() } // the broker takes back whatever is unsettled

func openAMQP(ctx context.Context, c *conn.Connection) (l amqpLink, err error) {
	err = c.SignIn(func() (err error) {
		l, err = signInAMQP(ctx, c)
		return err
	})
	return l, err
}

func signInAMQP(ctx context.Context, c *conn.Connection) (l amqpLink, err error) {
	socket, err := dial(ctx, c)
	if err != nil {
		return l, err
	}
	options := &amqp.ConnOptions{HostName: c.URL.Hostname(), SASLType: amqp.SASLTypeAnonymous(), WriteTimeout: c.Settings.Timeout}
	if user, password := c.Login(); user != "" {
		options.SASLType = amqp.SASLTypePlain(user, password)
	} else if c.Settings.Certificate != "" {
		options.SASLType = amqp.SASLTypeExternal("")
	}
	if host := c.URL.Query().Get("vhost"); host != "" {
		options.HostName = "vhost:" + host // as RabbitMQ spells it
	}
	if l.client, err = amqp.NewConn(ctx, socket, options); err != nil {
		_ = socket.Close()
		if strings.Contains(err.Error(), "auth failed with code 0x1") { // the library has no type for it
			return l, fault.Refused.Wrap(fmt.Errorf("the login was refused: %w", err))
		}
		return l, fault.Unreachable.Wrap(err)
	}
	if l.session, err = l.client.NewSession(ctx, nil); err != nil {
		l.close()
	}
	return l, fault.Unreachable.Wrap(err)
}

// amqpAddress puts the connection's path, such as RabbitMQ's /queues, before a name that has none.
func amqpAddress(c *conn.Connection, name string) string {
	if prefix := strings.TrimSuffix(c.URL.EscapedPath(), "/"); prefix != "" && !strings.HasPrefix(name, "/") {
		return prefix + "/" + url.PathEscape(name)
	}
	return name
}

type amqpOutlet struct {
	amqpLink
	sender *amqp.Sender
}

func openAMQPOutlet(ctx context.Context, c *conn.Connection, name string) (outlet, error) {
	link, err := openAMQP(ctx, c)
	if err != nil {
		return nil, err
	}
	sender, err := link.session.NewSender(ctx, amqpAddress(c, name), &amqp.SenderOptions{SettlementMode: amqp.SenderSettleModeUnsettled.Ptr()})
	if err != nil {
		link.close()
		return nil, fault.Unreachable.Wrap(fmt.Errorf("opening %s: %w", name, err))
	}
	return &amqpOutlet{link, sender}, nil
}

func (o *amqpOutlet) send(ctx context.Context, messages []*outgoing, ordered bool) int {
	if ordered {
		messages = messages[:1]
	}
	receipts := make([]amqp.SendReceipt, len(messages))
	for i, m := range messages {
		var err error
		if receipts[i], err = o.sender.SendWithReceipt(ctx, m.toAMQP(), nil); err != nil {
			m.err = sendFailure(m, err)
		}
	}
	for i, m := range messages {
		if m.err != nil {
			continue
		}
		state, err := receipts[i].Wait(ctx)
		if rejected, is := state.(*amqp.StateRejected); err != nil {
			m.err = sendFailure(m, err)
		} else if is {
			m.err = fmt.Errorf("the broker rejected the message: %w", cmp.Or(rejected.Error, &amqp.Error{Description: "it gave no cause"}))
		} else if _, accepted := state.(*amqp.StateAccepted); !accepted {
			m.err = errors.New("the broker did not keep the message; no queue may be bound to its address")
		}
	}
	return len(messages)
}

// sendFailure marks an error in sending. Without an answer from the broker, the message may have arrived.
func sendFailure(m *outgoing, err error) error {
	answer, answered := errors.AsType[*amqp.Error](err)
	switch {
	case !answered:
		return fault.Unknown.Wrap(err)
	case answer.Condition == amqp.ErrCondMessageSizeExceeded:
		return tooLarge(int64(len(m.Body)), err)
	case answer.Condition == amqp.ErrCondResourceLimitExceeded || answer.Condition == "com.microsoft:server-busy" || answer.Condition == "com.microsoft:entity-disabled":
		return fault.Unreachable.Wrap(err)
	case answer.Condition == amqp.ErrCondNotAllowed || answer.Condition == "com.microsoft:argument-error" || answer.Condition == "com.microsoft:argument-out-of-range":
		return fault.Permanent.Wrap(err)
	}
	return fault.Unknown.Wrap(err)
}

func (m *outgoing) toAMQP() *amqp.Message {
	message := amqp.NewMessage(m.Body)
	message.Header = &amqp.MessageHeader{Durable: true, Priority: 4, TTL: m.Lifetime} // 4 is AMQP's default
	message.Properties = &amqp.MessageProperties{
		MessageID: m.ID, GroupID: optional(m.Session), ContentType: optional(m.ContentType), Subject: optional(m.label), ReplyTo: optional(m.replyTo),
	}
	if m.correlation != "" {
		message.Properties.CorrelationID = m.correlation
	}
	message.ApplicationProperties = m.properties()
	return message
}

type amqpInlet struct {
	amqpLink
	receiver *amqp.Receiver
	wait     time.Duration
	asked    int // credit that is issued and not yet used
}

func openAMQPInlet(ctx context.Context, s *outsideSource) (inlet, error) {
	link, err := openAMQP(ctx, s.c)
	if err != nil {
		return nil, err
	}
	receiver, err := link.session.NewReceiver(ctx, amqpAddress(s.c, s.Queue),
		&amqp.ReceiverOptions{Credit: -1, MaxMessageSize: largestMessage, RequestedSenderSettleMode: amqp.SenderSettleModeUnsettled.Ptr()})
	if err != nil {
		link.close()
		return nil, fault.Unreachable.Wrap(fmt.Errorf("opening %s: %w", s.Queue, err))
	}
	return &amqpInlet{amqpLink: link, receiver: receiver, wait: s.Wait}, nil
}

func (in *amqpInlet) receive(ctx context.Context) (messages []*incoming, err error) {
	if in.asked < inFlight {
		err, in.asked = in.receiver.IssueCredit(uint32(inFlight-in.asked)), inFlight
	}
	waiting, cancel := context.WithTimeout(ctx, in.wait)
	defer cancel()
	var m *amqp.Message
	if err == nil {
		m, err = in.receiver.Receive(waiting, nil)
	}
	if err != nil && !errors.Is(err, waiting.Err()) {
		return nil, fault.Unreachable.Wrap(err)
	}
	for ; m != nil; m = in.receiver.Prefetched() {
		messages, in.asked = append(messages, in.incoming(m)), in.asked-1
	}
	return messages, nil
}

func (in *amqpInlet) incoming(m *amqp.Message) *incoming {
	got := &incoming{data: m.Data, value: m.Value, properties: m.ApplicationProperties, deliveries: 1}
	got.complete = func(ctx context.Context) error { return in.receiver.AcceptMessage(ctx, m) }
	if m.Sequence != nil {
		got.value = m.Sequence
	}
	if p := m.Properties; p != nil {
		got.id, got.correlation, got.session, got.contentType, got.label, got.replyTo = p.MessageID, p.CorrelationID, p.GroupID, p.ContentType, p.Subject, p.ReplyTo
	}
	if m.Header != nil {
		got.deliveries += int(m.Header.DeliveryCount)
	}
	return got
}
