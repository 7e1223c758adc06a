package workflow

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"trestle/internal/message"
)

// Instance is one run of a program. Its exported fields are its stored state.
type Instance struct {
	ID      message.ID // of the message that started it
	Started time.Time
	Threads []*Thread // a parent comes before its children
	Spawned int       `json:",omitempty"`
	Keys    []string  `json:",omitempty"` // the correlation keys that it is subscribed to until it ends
	Inbox   []Letter  `json:",omitempty"`
	Cells   int64     `json:",omitempty"` // the last number given to a cell
	Pinned  int64     `json:",omitempty"` // cells up to this number stay to the end, since packed compensations may need them

	Caller     string `json:",omitempty"` // the address of the workflow step that waits for this instance
	ReplyToken string `json:",omitempty"` // of the HTTP request that does
	Depth      int    `json:",omitempty"` // of calls and starts that led to it

	// Failure is why it is suspended, or why it ended.
	Failure *Failure `json:",omitempty"`
	Done    bool     `json:"-"`

	program *Program
	host    Host
	effects *Effects
	busy    bool // it ran out of its share of steps
	left    int  // of that share
	broken  error
	stored  []int64 // the cells that it had when it was loaded
	first   Thread
	threads [1]*Thread
}

// Host is what instances need from the engine while they run.
type Host interface {
	// Cell reads a large value that Save gave.
	Cell(ctx context.Context, instance message.ID, number int64) ([]byte, error)
	// Stored turns a reference to a large body back into the body.
	Stored(original, size int64) message.Stored
	// Running reports whether a job is under way.
	Running(Ticket) bool
}

// Effects is what running instances has led to. The engine commits it together with their states, or drops both.
type Effects struct {
	Context context.Context
	// Now is the clock reading of all steps until the engine changes it.
	Now     time.Time
	Sent    []Outgoing
	Jobs    []Ticketed
	History []Record
}

// Outgoing is a message that an instance sent.
type Outgoing struct {
	Message *message.Message
	Way     Way
	To      string
}

// Way is how a message is sent.
type Way uint8

// The ways.
const (
	ToPort     Way = iota // the send port named, alone
	ToWorkflow            // likewise
	ToFilters
	ToCaller // over HTTP, by the token in To
)

// Ticket names a job.
type Ticket struct {
	Instance     message.ID
	Thread, Step int
}

// Ticketed is a job to start once the effects are committed.
type Ticketed struct {
	Ticket
	Job Job
}

// Record is one line of an instance's history.
type Record struct {
	Instance             message.ID
	Label                string
	Input, Output, Error string
	Message              *message.Message // that it sent or received
}

// Failure is an error of a step.
type Failure struct {
	Message string
	Code    string `json:",omitempty"`
	Step    string `json:",omitempty"` // its label
	Place   string `json:",omitempty"`
	// Final failures pass every handler, and suspend the instance.
	Final bool `json:"-"`
}

func (f *Failure) Error() string { return f.Message }

// Cause words the failure for the operator.
func (f *Failure) Cause() string { return fmt.Sprintf("%s at %s: %s", f.Step, f.Place, f.Message) }

// Letter is a message that has reached an instance, and that no step has taken yet.
type Letter struct {
	Message  *Cell
	Receives []int // those of the program that it matches, as a Case counts them
	Keys     []string
}

// Start makes i a new instance, whatever it was before. It then owns the message.
func (i *Instance) Start(program *Program, host Host, m *message.Message, now time.Time) {
	*i = Instance{ID: m.ID, Started: now, program: program, host: host}
	i.first = Thread{instance: i, Parent: -1, message: m}
	i.threads[0] = &i.first
	i.Threads = i.threads[:]
	arguments, err := i.readControls(m)
	if err == nil && (len(program.Parameters) > 0 || len(arguments) > 0) {
		arguments, err = program.Arguments(arguments)
		i.first.Declare("params", arguments)
	}
	if err != nil {
		i.Done, i.Failure = true, &Failure{Message: err.Error()}
	}
}

// Weight estimates the memory that the messages of its threads hold, in bytes.
func (i *Instance) Weight() (weight int) {
	for _, t := range i.Threads {
		if t.message != nil {
			weight += t.message.Weight()
		}
	}
	return weight
}

// Program returns what the instance runs.
func (i *Instance) Program() *Program { return i.program }

// Deliver gives the instance a message with some correlation keys, and reports whether it has a step that could take it.
func (i *Instance) Deliver(m *message.Message, keys []string) (bool, error) {
	letter := Letter{Keys: keys}
	for number, filter := range i.program.Receives {
		if matches, err := filter.Match(m); err != nil {
			return false, err
		} else if matches {
			letter.Receives = append(letter.Receives, number+1)
		}
	}
	if len(letter.Receives) == 0 || i.Done {
		return false, nil
	}
	clone := m.Clone()
	letter.Message = &Cell{value: &clone, loaded: true, apart: true}
	i.Inbox = append(i.Inbox, letter)
	return true, nil
}

// Congested reports that a message waits in the instance, and that no step is ready to take one.
func (i *Instance) Congested() bool {
	receiving := func(t *Thread) bool {
		await, _ := i.program.Steps[t.PC].Instruction.(Await)
		return slices.ContainsFunc(await.Cases, func(c Case) bool { return c.Receive != 0 })
	}
	return len(i.Inbox) > 0 && (i.Failure != nil || !slices.ContainsFunc(i.Threads, receiving))
}

// Answer gives the thread that waits on a token its answer, and reports whether one did.
func (i *Instance) Answer(token string, m *message.Message) bool {
	for _, t := range i.Threads {
		if t.Token == token && t.Answer == nil && !i.Done {
			t.Answer = newCell(m)
			return true
		}
	}
	return false
}

// Finish gives a thread the outcome of its job.
func (i *Instance) Finish(effects *Effects, ticket Ticket, result func(*Thread) error, err error) {
	i.effects = effects
	if i.Awaits(ticket) {
		i.thread(ticket.Thread).finishJob(result, err)
	}
}

// Awaits reports whether a thread still waits for a job.
func (i *Instance) Awaits(ticket Ticket) bool {
	t := i.thread(ticket.Thread)
	return t != nil && !i.Done && t.Finished == ticket.Step && t.Wait != nil
}

// Resume lets a suspended instance go on, at the step that failed.
func (i *Instance) Resume() { i.Failure = nil }

// Terminate ends the instance where it is.
func (i *Instance) Terminate(effects *Effects) {
	i.effects = effects
	i.end(&Failure{Message: "it was terminated", Code: "Terminated"})
}

// Unread returns the messages that reached an instance that has ended, and that it never took.
func (i *Instance) Unread(effects *Effects) ([]*message.Message, error) {
	i.effects = effects
	var unread []*message.Message
	for _, letter := range i.Inbox {
		if m, ok := i.valueOf(letter.Message).(*message.Message); ok {
			unread = append(unread, m)
		}
	}
	i.Inbox = nil
	return unread, i.broken
}

// Wake returns when the instance next has something to do by itself (the zero time for never), and whether it has jobs under way.
func (i *Instance) Wake() (at time.Time, performing bool) {
	for _, t := range i.Threads {
		if t.Wait != nil {
			performing = performing || t.Wait.Performing
			if until := t.Wait.Until; !until.IsZero() && (at.IsZero() || until.Before(at)) {
				at = until
			}
		}
	}
	switch {
	case i.Failure != nil:
		return time.Time{}, performing
	case i.busy:
		return i.effects.Now, performing
	}
	return at, performing
}

func (i *Instance) thread(id int) *Thread {
	if place, found := slices.BinarySearchFunc(i.Threads, id, func(t *Thread, id int) int { return t.ID - id }); found {
		return i.Threads[place]
	}
	return nil
}

// Subscriptions returns the correlation keys by which messages reach the instance now, sorted.
func (i *Instance) Subscriptions() []string {
	if i.Done {
		return nil
	}
	keys := slices.Clone(i.Keys)
	for _, t := range i.Threads {
		if t.Wait != nil {
			keys = slices.AppendSeq(keys, maps.Values(t.Wait.Keys))
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
