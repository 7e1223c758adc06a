package workflow

import (
	"slices"
	"time"

	"trestle/internal/message"
)

func (await Await) execute(t *Thread) error {
	if t.Wait == nil {
		wait, err := await.begin(t)
		if err != nil {
			return err
		}
		t.Wait = wait
	}
	for _, c := range await.Cases {
		if c.Answer && t.Answer != nil {
			return t.goOn(c, t.takeAnswer())
		}
	}
	if c, ok := await.receive(t); ok {
		return t.goOn(c, nil)
	}
	if t.Wait.Until.IsZero() || t.Wait.Until.After(t.instance.effects.Now) {
		t.Wait.Blocked = true
		return errWaiting
	}
	if c := await.Cases[t.Wait.Timer]; !c.Timeout {
		t.Note("", "until "+t.Wait.Until.Format(time.RFC3339))
		return t.goOn(c, nil)
	}
	t.Clock = time.Time{} // so that resuming waits as long again
	return &Failure{Message: "nothing came in time", Code: "Timeout"}
}

func (await Await) begin(t *Thread) (*Wait, error) {
	wait := &Wait{}
	for number, c := range await.Cases {
		if c.Key != nil {
			key, err := c.Key(t)
			if err != nil {
				return nil, err
			}
			if wait.Keys == nil {
				wait.Keys = map[int]string{}
			}
			wait.Keys[number] = key
		}
		if c.Until != nil {
			until, err := c.Until(t)
			if err != nil {
				return nil, err
			}
			if wait.Until.IsZero() || until.Before(wait.Until) {
				wait.Until, wait.Timer = until, number
			}
		}
	}
	return wait, nil
}

// receive takes the oldest letter that any case wants.
func (await Await) receive(t *Thread) (Case, bool) {
	i := t.instance
	for place, letter := range i.Inbox {
		for number, c := range await.Cases {
			if key, keyed := t.Wait.Keys[number]; !slices.Contains(letter.Receives, c.Receive) || keyed && !slices.Contains(letter.Keys, key) {
				continue
			}
			if m, ok := i.valueOf(letter.Message).(*message.Message); ok {
				t.SetMessage(m)
				if token, waits := m.Get(message.ReplyToken); waits {
					i.ReplyToken = token.Text
				}
				Drop(t.message, IsControl)
				t.record.Message = m
			}
			if place == 0 {
				i.Inbox = i.Inbox[1:]
			} else {
				i.Inbox = slices.Delete(i.Inbox, place, place+1)
			}
			t.waited()
			return c, true
		}
	}
	return Case{}, false
}

func (t *Thread) goOn(c Case, err error) error {
	if err != nil {
		// Trying again is a new request, which needs a token of its own.
		t.PC, t.Finished = c.Resend, t.Finished+1
		return err
	}
	if t.Wait.Blocked && !c.Answer {
		t.waited()
		if c.Until != nil {
			t.instance.Depth = 0 // a workflow that starts itself again each day is no runaway
		}
	}
	t.PC = c.Target
	return nil
}
