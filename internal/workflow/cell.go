package workflow

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"trestle/internal/message"
)

// inlineSize is the size up to which a value is stored inside its instance, and so written again at each commit.
const inlineSize = 2 << 10

// Cell is an immutable value of an instance. A large one is stored once under a number, and read only when a step needs it.
type Cell struct {
	Number int64           `json:"n,omitempty"`
	Data   json.RawMessage `json:"d,omitempty"`

	value  any
	loaded bool
	apart  bool // one of many, so stored under a number whatever its size
}

func newCell(value any) *Cell { return &Cell{value: value, loaded: true} }

// valueOf returns nil, and marks the instance broken, if the value cannot be read.
func (i *Instance) valueOf(c *Cell) any {
	if c.loaded {
		return c.value
	}
	data, err := []byte(c.Data), error(nil)
	if c.Number != 0 {
		data, err = i.host.Cell(i.effects.Context, i.ID, c.Number)
	}
	if err == nil {
		c.value, err = decodeValue(data, i.host.Stored)
	}
	if c.loaded = err == nil; err != nil {
		i.broken = fmt.Errorf("reading the state of instance %s: %w", i.ID, err)
	}
	return c.value
}

// Saved is the stored form of an instance.
type Saved struct {
	State   []byte
	Added   map[int64][]byte // cells
	Removed []int64
	// Messages are those newly stored, whose originals must be kept.
	Messages []*message.Message
}

// Save returns what has to be stored since the instance was started or loaded.
func (i *Instance) Save() (saved Saved, err error) {
	i.sweep()
	var kept []int64
	i.eachCell(func(c *Cell) {
		if c.Number == 0 && c.Data == nil && err == nil {
			if c.Data, err = encodeValue(c.value, &saved.Messages); c.apart || len(c.Data) > inlineSize {
				c.Number, c.Data = i.addCell(&saved, c.Data), nil
			}
		}
		if c.Number != 0 {
			kept = append(kept, c.Number)
		}
	})
	if err == nil {
		err = i.pack(&saved)
	}
	if err != nil {
		return saved, err
	}
	slices.Sort(kept)
	for _, number := range i.stored {
		if _, found := slices.BinarySearch(kept, number); !found && number > i.Pinned {
			saved.Removed = append(saved.Removed, number)
		}
	}
	saved.State, err = json.Marshal(i)
	return saved, err
}

func (i *Instance) addCell(saved *Saved, data []byte) (number int64) {
	if saved.Added == nil {
		saved.Added = map[int64][]byte{}
	}
	i.Cells++
	saved.Added[i.Cells] = data
	return i.Cells
}

// pack moves long runs of compensations into cells, so that a long loop does not write them all again at each commit.
func (i *Instance) pack(saved *Saved) error {
	const run = 32
	for _, t := range i.Threads {
		for level := range t.Scopes {
			undo := t.Scopes[level].Undo
			start := len(undo)
			for start > 0 && undo[start-1].Packed == 0 {
				start--
			}
			if len(undo)-start < run {
				continue
			}
			undo = undo[:start:start]
			for part := range slices.Chunk(t.Scopes[level].Undo[start:], run) {
				data, err := json.Marshal(part)
				if err != nil {
					return err
				}
				i.Pinned = i.addCell(saved, data)
				undo = append(undo, Undo{Packed: i.Pinned})
			}
			t.Scopes[level].Undo = undo
		}
	}
	return nil
}

// unpack marks the instance broken if the compensations cannot be read.
func (i *Instance) unpack(number int64) (undo []Undo) {
	data, err := i.host.Cell(i.effects.Context, i.ID, number)
	if err == nil {
		err = json.Unmarshal(data, &undo)
	}
	if err != nil {
		i.broken = fmt.Errorf("reading the state of instance %s: %w", i.ID, err)
	}
	return undo
}

// Load reads the State of an instance of a program.
func Load(program *Program, host Host, state []byte) (*Instance, error) {
	i := &Instance{program: program, host: host}
	if err := json.Unmarshal(state, i); err != nil {
		return nil, fmt.Errorf("the instance's state cannot be read: %w", err)
	}
	for _, t := range i.Threads {
		if t.instance = i; t.PC >= len(program.Steps) {
			return nil, errors.New("the instance's state does not fit its workflow")
		}
	}
	i.eachCell(func(c *Cell) {
		if c.Number != 0 {
			i.stored = append(i.stored, c.Number)
		}
	})
	slices.Sort(i.stored)
	i.stored = slices.Compact(i.stored)
	return i, nil
}

func (i *Instance) eachCell(visit func(*Cell)) {
	all := func(cells ...*Cell) {
		for _, c := range cells {
			if c != nil {
				visit(c)
			}
		}
	}
	variables := func(byName map[string]*Cell) {
		for _, c := range byName {
			visit(c)
		}
	}
	for _, letter := range i.Inbox {
		visit(letter.Message)
	}
	for _, t := range i.Threads {
		all(t.current(), t.Answer)
		all(t.Gathering...)
		variables(t.Variables)
		if t.Wait != nil {
			all(t.Wait.Items...)
		}
		for _, scope := range t.Scopes {
			for _, undo := range scope.Undo {
				all(undo.Current)
				variables(undo.Variables)
			}
		}
	}
}
