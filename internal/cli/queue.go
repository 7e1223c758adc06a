package cli

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"trestle/internal/ops"
	"trestle/internal/setting"
)

type queueCommand struct {
	Send    queueSendCommand    `cmd:"" help:"Send a message."`
	Peek    queuePeekCommand    `cmd:"" help:"List the messages without taking them."`
	Receive queueReceiveCommand `cmd:"" help:"Print the next message, and remove it once it is printed."`
	Requeue queueRequeueCommand `cmd:"" help:"Send the dead letters to the tail of the queue again."`
}

// duration is a flag that takes days too.
type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := setting.ParseDuration(string(text))
	*d = duration(parsed)
	return err
}

type namedQueue struct {
	Name string `arg:"" help:"The built-in queue."`
}

func (n namedQueue) use(s *session, operation func(ops.Queue) error) error {
	return s.onSite(func(site *ops.Site) error {
		q, err := site.Queue(n.Name)
		if err != nil {
			return err
		}
		return operation(q)
	})
}

type queueSendCommand struct {
	namedQueue
	Body        *string  `arg:"" optional:"" help:"The message. Without it, standard input."`
	Session     string   `help:"Its session id."`
	ID          string   `name:"id" help:"Its id, for duplicate detection."`
	ContentType string   `help:"Its media type."`
	TTL         duration `name:"ttl" help:"Its time to live."`
	Delay       duration `help:"How long it stays invisible."`
}

func (c *queueSendCommand) Run(s *session) error {
	return c.use(s, func(q ops.Queue) (err error) {
		m := ops.Sending{ID: c.ID, Session: c.Session, ContentType: c.ContentType, TTL: time.Duration(c.TTL), Delay: time.Duration(c.Delay)}
		if c.Body != nil {
			m.Body = []byte(*c.Body)
		} else if m.Body, err = io.ReadAll(io.LimitReader(s.in, q.MaxSize()+1)); err != nil {
			return err
		}
		sent, err := q.Send(s.ctx, m)
		switch {
		case err != nil:
			return err
		case sent.Sequence == 0:
			s.say("Dropped: the queue has had a message with the id %s.", sent.ID)
		default:
			s.say("Sent %s.", sent.ID)
		}
		if s.json {
			return s.emit(sent)
		}
		return nil
	})
}

type queuePeekCommand struct {
	namedQueue
	Dead bool `help:"List the dead letters."`
	limitFlag
}

func (c *queuePeekCommand) Run(s *session) error {
	return c.use(s, func(q ops.Queue) error {
		return printList(s, c.limitFlag, q.Peek(s.ctx, c.Dead), []any{"SEQUENCE", "ENQUEUED", "STATE", "SESSION", "DELIVERIES", "BODY"}, func(m ops.Queued) []any {
			return []any{m.Sequence, m.At.Format(time.DateTime), cmp.Or(m.Reason, m.State), m.Session, m.Deliveries, fmt.Sprintf("%.100s", m.Body)}
		})
	})
}

type queueReceiveCommand struct {
	namedQueue
	Session *string  `help:"The session to receive from. Without it, the one with the oldest message."`
	Dead    bool     `help:"Receive from the dead letters."`
	Wait    duration `help:"How long to wait for a message."`
}

func (c *queueReceiveCommand) Run(s *session) error {
	return c.use(s, func(q ops.Queue) error {
		found, err := q.Receive(s.ctx, ops.Receiving{Dead: c.Dead, Session: c.Session, Wait: time.Duration(c.Wait)}, func(m ops.Queued) (err error) {
			if s.json {
				err = s.emit(m)
			} else {
				_, err = s.out.WriteString(m.Body + string(m.Bytes))
			}
			return cmp.Or(err, s.out.Flush())
		})
		if !found && err == nil {
			s.say("No message is ready.")
		}
		return err
	})
}

type queueRequeueCommand struct{ namedQueue }

func (c *queueRequeueCommand) Run(s *session) error {
	return c.use(s, func(q ops.Queue) error {
		count, err := q.Requeue(s.ctx)
		s.say("%s requeued.", counted(count, "message"))
		return err
	})
}
