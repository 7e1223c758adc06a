package store

import (
	"context"
	"time"

	"trestle/internal/message"
)

// Suspension is a message that waits for a person at one port.
type Suspension struct {
	Batch   int64
	Member  uint16
	Port    string
	Stage   string
	Error   string
	At      int64 // Unix microseconds
	Resumed bool  // a person has asked for another try, which the engine has yet to make
}

const suspensionColumns = "batch, member, port, stage, error, at, resumed"

func (s *Suspension) columns() []any {
	return []any{&s.Batch, &s.Member, &s.Port, &s.Stage, &s.Error, &s.At, &s.Resumed}
}

// Suspend stores a suspension.
func (u *Unit) Suspend(s Suspension) {
	u.exec("insert into suspended values (?, ?, ?, ?, ?, ?, false)", s.Batch, s.Member, s.Port, s.Stage, s.Error, time.Now().UnixMicro())
}

// AskResume asks the engine to try a suspended message again.
func (u *Unit) AskResume(s Suspension) {
	u.consume("update suspended set resumed = true where batch = ? and member = ? and port = ?", s.Batch, s.Member, s.Port)
}

// EndSuspensions removes suspensions of one batch and port, and keeps their causes in the trail, followed by what ended them.
func (u *Unit) EndSuspensions(ended []Suspension, kind, detail string) {
	var all message.Members
	causes := map[string]*Event{}
	for _, s := range ended {
		u.consume("delete from suspended where batch = ? and member = ? and port = ? and resumed = ?", s.Batch, s.Member, s.Port, s.Resumed)
		if causes[s.Error] == nil {
			causes[s.Error] = &Event{Kind: EventSuspended, Port: s.Port, At: time.UnixMicro(s.At), Stage: s.Stage, Detail: s.Error}
		}
		causes[s.Error].Members.Add(s.Member)
		all.Add(s.Member)
	}
	for _, cause := range causes {
		u.AddEvent(ended[0].Batch, *cause)
	}
	u.AddEvent(ended[0].Batch, Event{Kind: kind, Port: ended[0].Port, Members: all, Detail: detail})
}

// Refuse turns suspensions of one batch and port into a refusal, which the sender has been told of.
func (u *Unit) Refuse(refused []Suspension, cause string) {
	event := Event{Kind: EventRefused, Port: refused[0].Port, Stage: refused[0].Stage, Detail: cause}
	for _, s := range refused {
		u.consume("delete from suspended where batch = ? and member = ? and port = ? and resumed = false", s.Batch, s.Member, s.Port)
		event.Members.Add(s.Member)
	}
	u.AddEvent(refused[0].Batch, event)
}

// Resumed returns up to limit suspensions of a port that were resumed, in order.
func (s *Store) Resumed(ctx context.Context, port string, limit int) ([]Suspension, error) {
	return list(ctx, s, (*Suspension).columns,
		"select "+suspensionColumns+" from suspended where port = ? and resumed = true order by batch, member limit ?", port, limit)
}

// HasSuspended reports whether any message is suspended at a port.
func (s *Store) HasSuspended(ctx context.Context, port string) (bool, error) {
	return one(ctx, s, single[bool], "select exists (select 1 from suspended where port = ?)", port)
}
