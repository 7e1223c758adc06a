package library

import (
	"bytes"
	"encoding/binary"
	"math"
	"strings"

	"github.com/google/uuid"

	"trestle/internal/csharp/vm"
)

var guid = &vm.Type{
	Name: "System.Guid", Kind: vm.StructKind, Format: formatGUID,
	Key:  func(v vm.Value) vm.Value { return vm.Value{R: vm.As[uuid.UUID](v)} },
	Save: func(_ *vm.Saver, v vm.Value) any { return vm.As[uuid.UUID](v).String() },
	Restore: func(_ *vm.Saver, saved any) vm.Value {
		return vm.Value{R: vm.Restored(uuid.Parse(vm.Saved[string](saved)))}
	},
	Compare: func(_ machine, a, b vm.Value) int {
		x, y := vm.As[uuid.UUID](a), vm.As[uuid.UUID](b)
		return bytes.Compare(x[:], y[:])
	},
}

func formatGUID(_ machine, v vm.Value, format string, _ provider) string {
	text := vm.As[uuid.UUID](v).String()
	switch strings.ToUpper(format) {
	case "", "D":
	case "N":
		text = strings.ReplaceAll(text, "-", "")
	case "B":
		text = "{" + text + "}"
	case "P":
		text = "(" + text + ")"
	default:
		badFormat()
	}
	return text
}

func tryGUID(_ machine, text string, into *vm.Value) bool {
	*into = vm.Value{}
	id, err := uuid.Parse(strings.Trim(strings.TrimSpace(text), "{}()"))
	if err == nil {
		into.R = id
	}
	return err == nil
}

func addGUIDs(u *vm.Universe) {
	u.Add(guid, func(d *vm.Members) {
		parse := vm.F1(func(m machine, text string) (v vm.Value) {
			if !tryGUID(m, text, &v) {
				vm.Throw(vm.FormatException, "Guid should contain 32 digits with 4 dashes (xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx).")
			}
			return v
		})
		d.Const("Empty", guid, vm.Value{})
		d.Def("static This NewGuid()", vm.F0(machine.NewGUID))
		d.Def("new(string)", parse)
		d.Def("static This Parse(string)", parse)
		d.Def("static bool TryParse(string?, out This)", vm.F2(tryGUID))
	})
	u.Add(class("Random"), defineRandom)
}

// random is Knuth's subtractive generator with .NET's constants, so that a seed gives the numbers that it gave there.
type random struct {
	state [56]int32
	i, j  int
}

func (r *random) Holds() (int, []vm.Value) { return 4 * len(r.state), nil }

func subtract(a, b int32) int32 {
	if a -= b; a < 0 {
		a += math.MaxInt32
	}
	return a
}

func newRandom(m machine, seed int64) *random {
	m.Allocate(256)
	r := &random{j: 21}
	previous, next := 161803398-int32(min(max(seed, -seed), math.MaxInt32)), int32(1)
	r.state[55] = previous
	for i := 1; i < 55; i++ {
		r.state[21*i%55] = next
		previous, next = next, subtract(previous, next)
	}
	for range 4 {
		for i := 1; i < 56; i++ {
			r.state[i] = subtract(r.state[i], r.state[1+(i+30)%55])
		}
	}
	return r
}

func (r *random) next() int64 {
	r.i, r.j = r.i%55+1, r.j%55+1
	r.state[r.i] = subtract(r.state[r.i], r.state[r.j])
	return int64(r.state[r.i])
}

func (r *random) sample() float64 { return float64(r.next()) * (1.0 / math.MaxInt32) }

func defineRandom(d *vm.Members) {
	d.Def("new(int)", vm.F1(newRandom))
	d.Def("new()", vm.F0(func(m machine) *random {
		id := m.NewGUID()
		return newRandom(m, int64(binary.BigEndian.Uint32(id[12:])>>1))
	}))
	between := func(_ machine, r *random, least, limit int64) int64 {
		if least > limit {
			outOfRange("'minValue' cannot be greater than maxValue.")
		}
		return least + int64(r.sample()*float64(limit-least))
	}
	d.Def("int Next()", vm.F1(func(_ machine, r *random) int64 { return r.next() }))
	d.Def("int Next(int, int)", vm.F3(between))
	d.Def("int Next(int)", vm.F2(func(m machine, r *random, limit int64) int64 { return between(m, r, 0, limit) }))
	d.Def("double NextDouble()", vm.F1(func(_ machine, r *random) float64 { return r.sample() }))
}
