package schedule

import (
	"context"
	"fmt"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/message"
)

// timeProperty holds the time that a message was scheduled for.
const timeProperty = "Schedule.Time"

// Source declares a `schedule` location.
type Source struct {
	Times   Cron   `key:"schedule" required:"true" help:"Publishes a message at these times: a cron expression, a time of day such as 02:30, or an interval such as 15m. Schedule.Time holds the time that it was due."`
	Body    string `key:"body" help:"The message. Without one it is <Schedule><Time>…</Time></Schedule>."`
	CatchUp bool   `key:"catchup" default:"true" help:"After downtime, publish one message for the latest time that was missed."`
	Window
}

// Build implements adapter.SourceSettings.
func (s *Source) Build(*adapter.Env) (adapter.Source, error) {
	window, err := s.Window.Build()
	return &ticker{settings: *s, window: window}, err
}

type ticker struct {
	settings Source
	window   adapter.Window
}

const lastKey = "last"

func (t *ticker) Address() string { return "schedule " + t.settings.Times.written }
func (t *ticker) Close() error    { return nil }

func (t *ticker) Poll(ctx context.Context, in adapter.Intake) (adapter.Round, error) {
	receipts, err := in.Receipts(ctx)
	if err != nil {
		return adapter.Round{}, err
	}
	now := time.Now()
	if len(receipts) == 0 { // nothing before the first start counts as missed
		err = in.Update(ctx, adapter.Change{Put: receiptFor(now)})
	} else if due := t.settings.Times.Last(now, t.settings.Zone); t.wanted(due, now, receipts[0].Value) {
		err = in.Take(ctx, t.arrival(due))
	}
	// Looking every minute follows a clock that is set, and a machine that has slept.
	wait := time.Minute
	if next := t.settings.Times.Next(now, t.settings.Zone); !next.IsZero() {
		wait = max(min(wait, time.Until(next)), time.Millisecond)
	}
	return adapter.Round{Wait: wait}, err
}

func receiptFor(at time.Time) []adapter.Receipt {
	return []adapter.Receipt{{Key: lastKey, Value: at.UTC().Format(time.RFC3339)}}
}

func (t *ticker) wanted(due, now time.Time, last string) bool {
	if t.window != nil {
		if open, _ := t.window.At(due); !open {
			return false
		}
	}
	return receiptFor(due)[0].Value > last && (t.settings.CatchUp || now.Sub(due) < time.Minute)
}

func (t *ticker) arrival(due time.Time) *adapter.Arrival {
	text := due.Format(time.RFC3339)
	arrival := &adapter.Arrival{
		Name: text, Data: []byte(t.settings.Body), Receipts: receiptFor(due),
		Properties: message.Properties{{Name: timeProperty, Value: message.Value{Kind: message.Time, Text: text}}},
	}
	if t.settings.Body == "" {
		arrival.Data, arrival.ContentType = fmt.Appendf(nil, "<Schedule><Time>%s</Time></Schedule>", text), "application/xml"
	}
	return arrival
}
