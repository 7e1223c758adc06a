package vm

import (
	"cmp"
	"fmt"
	"time"
	"unsafe"

	"github.com/google/uuid"

	"trestle/internal/dotnet/culture"
	"trestle/internal/dotnet/text16"
)

// The limits of a machine.
const (
	DefaultMaxSteps  = 200_000_000 // in one run: turns of loops, calls, and blocks of data handled
	DefaultMaxMemory = 256 << 20   // bytes in use at once
	MaxDepth         = 400         // calls within calls
)

const (
	// ValueSize is the memory that an element or a field takes.
	ValueSize    = int(unsafe.Sizeof(Value{}))
	bytesPerStep = 64
)

var defaultCulture, _ = culture.Named("en-US")

// Machine runs code for one goroutine, and holds the static fields. Its zero value is ready.
type Machine struct {
	// Clock gives the time, in the zone that is to count as local. The default is time.Now.
	Clock func() time.Time
	// GUIDs serves Guid.NewGuid, and seeds Random. The default is random.
	GUIDs func() uuid.UUID
	// Culture is used where code names none, and is never changed. The default is en-US.
	Culture *culture.Culture
	// Host is for the members of the host's types.
	Host any
	// MaxSteps and MaxMemory replace the defaults unless they are zero.
	MaxSteps, MaxMemory int

	// Frame holds the variables of the method that is running, and Place its statement.
	Frame []Value
	Place *Place

	frames    [][]Value // of the calls under way, and of those whose arguments are being computed
	free      []Value
	statics   map[*Type]*Instance
	kept      []Value
	steps     int // left
	allocated int // in use when last measured, plus all that was made since
	indexed   [2]Indexed
}

// Place is a line of a file.
type Place struct {
	Path string
	Line int
}

func (p Place) String() string { return fmt.Sprintf("%s:%d", p.Path, p.Line) }

// Error is a fault in C#, found while compiling or running it. Err is a *Thrown for an exception.
type Error struct {
	Place Place
	Err   error
}

func (e *Error) Error() string {
	if e.Place.Line == 0 {
		return e.Err.Error()
	}
	return e.Place.String() + ": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

type halt struct{ err error }

// Halt ends the run with an error that C# cannot catch.
func Halt(err error) { panic(halt{err}) }

// Run runs code within the limits. It must not be called from code that the machine is running.
func (m *Machine) Run(code func(*Machine)) (err error) {
	m.steps, m.Place = cmp.Or(m.MaxSteps, DefaultMaxSteps), nil
	free := m.free
	defer func() {
		switch r := recover().(type) {
		case nil:
			return
		case *Thrown:
			err = &Error{*cmp.Or(r.place, m.Place, &Place{}), r}
		case halt:
			err = &Error{*cmp.Or(m.Place, &Place{}), r.err}
		default:
			panic(r)
		}
		m.Frame, m.frames, m.free = nil, m.frames[:0], free
	}()
	code(m)
	return nil
}

// Steps returns how many steps the last run took.
func (m *Machine) Steps() int { return cmp.Or(m.MaxSteps, DefaultMaxSteps) - m.steps }

// Step counts work.
func (m *Machine) Step(count int) {
	if m.steps -= count; m.steps < 0 {
		m.outOfSteps()
	}
}

// Scan counts the work of reading a string.
func (m *Machine) Scan(s string) { m.Step(len(s) / bytesPerStep) }

func (m *Machine) outOfSteps() {
	Halt(fmt.Errorf("the code took more than the limit of %d steps", cmp.Or(m.MaxSteps, DefaultMaxSteps)))
}

// Call runs body in a new frame, whose slots from the second on are the arguments. It returns the first slot.
func (m *Machine) Call(size int, args []func(*Machine) Value, body func(*Machine)) Value {
	if m.Step(1 + size/16); len(m.frames) >= MaxDepth {
		Halt(fmt.Errorf("calls are nested more than the limit of %d deep", MaxDepth))
	}
	if len(m.free) < size {
		// Frames never move, since out and ref arguments point into them.
		room := max(size+8*len(m.frames), 8)
		m.Allocate(room * ValueSize)
		m.free = make([]Value, room)
	}
	outer, place, free := m.Frame, m.Place, m.free
	frame := free[:size]
	clear(frame)
	m.free, m.frames = free[size:], append(m.frames, frame)
	for i, arg := range args {
		frame[1+i] = arg(m)
	}
	m.Frame = frame
	body(m)
	if len(m.free) < len(free) {
		m.free = free
	}
	m.Frame, m.Place, m.frames = outer, place, m.frames[:len(m.frames)-1]
	return frame[0]
}

// Statics returns the static fields of a class, and whether they were made just now.
func (m *Machine) Statics(class *Type, zero []Value) (fields *Instance, fresh bool) {
	if fields = m.statics[class]; fields != nil {
		return fields, false
	}
	if m.statics == nil {
		m.statics = map[*Type]*Instance{}
	}
	m.statics[class] = m.NewInstance(class, zero)
	return m.statics[class], true
}

// ForgetStatics drops the static fields of a class, so that they are set up again on their next use.
func (m *Machine) ForgetStatics(class *Type) { delete(m.statics, class) }

// TakeStatics moves the static fields of another machine to this one, which has run nothing yet.
func (m *Machine) TakeStatics(from *Machine) {
	m.statics, m.allocated, from.statics = from.statics, from.allocated, nil
}

// NewInstance returns an object with a copy of the fields.
func (m *Machine) NewInstance(class *Type, fields []Value) *Instance {
	m.Allocate((1 + len(fields)) * ValueSize)
	return &Instance{class, append([]Value(nil), fields...)}
}

// Now reads the clock.
func (m *Machine) Now() time.Time {
	if m.Clock != nil {
		return m.Clock()
	}
	return time.Now()
}

// NewGUID returns a new GUID.
func (m *Machine) NewGUID() uuid.UUID {
	if m.GUIDs != nil {
		return m.GUIDs()
	}
	return uuid.New()
}

// CultureOr returns c, or the machine's culture for nil.
func (m *Machine) CultureOr(c *culture.Culture) *culture.Culture {
	return cmp.Or(c, m.Culture, defaultCulture)
}

// Concat joins two strings that are not null.
func (m *Machine) Concat(a, b string) string {
	m.Allocate(len(a) + len(b))
	return text16.Concat(a, b)
}

// Indexed is a string that can be read by UTF-16 position.
type Indexed struct {
	text  string
	units []uint16 // nil for ASCII
}

// Index remembers the last strings that it was given, so that a loop over one takes linear time.
func (m *Machine) Index(s string) Indexed {
	if len(s) <= 16 && text16.IsASCII(s) {
		return Indexed{text: s}
	}
	for i := range m.indexed {
		if known := m.indexed[i].text; len(known) == len(s) && unsafe.StringData(known) == unsafe.StringData(s) {
			return m.indexed[i]
		}
	}
	x := Indexed{text: s}
	if m.Scan(s); !text16.IsASCII(s) {
		m.Step(len(s) / 4)
		x.units = text16.Units(s)
	}
	m.indexed = [2]Indexed{x, m.indexed[0]}
	return x
}

// Len returns the number of code units.
func (x Indexed) Len() int {
	if x.units != nil {
		return len(x.units)
	}
	return len(x.text)
}

// At returns a code unit.
func (x Indexed) At(i int) int64 {
	if uint(i) >= uint(x.Len()) {
		ThrowIndex()
	}
	if x.units != nil {
		return int64(x.units[i])
	}
	return int64(x.text[i])
}

// Slice returns the text between two positions that are in range.
func (x Indexed) Slice(m *Machine, from, to int) string {
	if x.units == nil {
		return x.text[from:to]
	}
	m.Step((to - from) / 4)
	return m.Made(text16.String(x.units[from:to]))
}
