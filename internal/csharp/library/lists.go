package library

import (
	"iter"
	"slices"

	"trestle/internal/csharp/vm"
)

// list is a List<T> or an ArrayList.
type list struct {
	items   []vm.Value
	version int
}

func (l *list) Holds() (int, []vm.Value) { return 0, l.items }

func (l *list) Len() int { return len(l.items) }

func changedMeanwhile() {
	vm.Throw(vm.InvalidOperationException, "Collection was modified; enumeration operation may not execute.")
}

func (l *list) All() iter.Seq[vm.Value] {
	return func(yield func(vm.Value) bool) {
		for i, version := 0, l.version; i < len(l.items) && yield(l.items[i]); i++ {
			if l.version != version {
				changedMeanwhile()
			}
		}
	}
}

func (l *list) check(from, count int) {
	if from < 0 || count < 0 || from+count > len(l.items) {
		outOfRange("Index was out of range. Must be non-negative and less than the size of the collection.\r\nParameter name: index")
	}
}

func (l *list) splice(m machine, from, count int, with ...vm.Value) {
	l.check(from, count)
	m.Allocate(len(with) * vm.ValueSize)
	m.Step((len(l.items) - from) / 8)
	l.items = slices.Replace(l.items, from, from+count, with...)
	l.version++
}

func collect(m machine, items vm.Sequence) []vm.Value {
	m.Allocate(items.Len() * vm.ValueSize)
	return slices.AppendSeq(make([]vm.Value, 0, items.Len()), items.All())
}

func arrayOf(m machine, element *vm.Type, items []vm.Value) *vm.Array {
	array := m.NewArray(element, len(items))
	for i, item := range items {
		array.Set(i, item)
	}
	return array
}

func indexIn(m machine, element *vm.Type, items vm.Sequence, wanted vm.Value) int {
	key, i := element.KeyOf(wanted), 0
	for item := range items.All() {
		if m.Step(1); element.KeyOf(item) == key {
			return i
		}
		i++
	}
	return -1
}

func sortValues(m machine, element *vm.Type, items []vm.Value) {
	slices.SortStableFunc(items, func(a, b vm.Value) int { return compareBoxes(m, element.Box(a), element.Box(b)) })
}

const (
	generic    = "System.Collections.Generic."
	enumerable = generic + "IEnumerable"
)

// sequence completes a type whose objects are a vm.Sequence, and are restored as lists.
func sequence(t, element *vm.Type) *vm.Type {
	t.Element, t.Each = element, vm.EachOfSequence
	t.Save = func(s *vm.Saver, v vm.Value) any { return s.SaveAll(element, vm.As[vm.Sequence](v)) }
	t.Restore = func(s *vm.Saver, saved any) vm.Value { return vm.Value{R: &list{items: s.RestoreAll(element, saved)}} }
	return t
}

func addLists(u *vm.Universe) {
	u.AddGeneric(enumerable, 1, func(t *vm.Type, args []*vm.Type) *vm.Type { return u.Add(sequence(t, args[0]), defineSequence) })
	u.AddGeneric(vm.ArrayOf, 1, func(t *vm.Type, args []*vm.Type) *vm.Type {
		t.Name, t.Kind, t.Base = args[0].Name+"[]", vm.ArrayKind, u.Find(enumerable, args...)
		sequence(t, args[0]).Restore = func(s *vm.Saver, saved any) vm.Value {
			return vm.Value{R: arrayOf(s.Machine, t.Element, s.RestoreAll(t.Element, saved))}
		}
		return u.Add(t, defineArray)
	})
	u.AddGeneric(generic+"List", 1, func(t *vm.Type, args []*vm.Type) *vm.Type {
		t.Base = u.Find(enumerable, args...)
		return u.Add(sequence(t, args[0]), defineList, defineListChanges)
	})
	u.AddGeneric(generic+"IList", 1, func(_ *vm.Type, args []*vm.Type) *vm.Type { return u.Find(generic+"List", args...) })
	objects := u.Find(enumerable, vm.Object)
	u.Alias("System.Collections.ICollection", objects)
	u.Add(sequence(&vm.Type{Name: "System.Collections.ArrayList", Base: objects}, vm.Object), defineList, defineListChanges)
	u.Add(class("Array"), defineArrayStatics)
}

// defineSequence includes those of LINQ's methods that take no function.
func defineSequence(d *vm.Members) {
	element := d.Type.Element
	d.Let("T", element)
	count := vm.F1(func(_ machine, s vm.Sequence) int { return s.Len() })
	d.Def("int Count", count)
	d.Def("int Count()", count)
	d.Def("bool Any()", vm.F1(func(_ machine, s vm.Sequence) bool { return s.Len() > 0 }))
	d.Def("bool Contains(T)", vm.F2(func(m machine, s vm.Sequence, v vm.Value) bool { return indexIn(m, element, s, v) >= 0 }))
	d.Def("T[] ToArray()", vm.F1(func(m machine, s vm.Sequence) *vm.Array { return arrayOf(m, element, collect(m, s)) }))
	d.Def("T ElementAt(int)", vm.F2(func(m machine, s vm.Sequence, i int) vm.Value {
		all := list{items: collect(m, s)}
		all.check(i, 1)
		return all.items[i]
	}))
	d.Def("List<T> ToList()", vm.F1(func(m machine, s vm.Sequence) *list { return &list{items: collect(m, s)} }))
	for name, last := range map[string]bool{"First": false, "Last": true} {
		end := func(m machine, s vm.Sequence) vm.Value {
			v := element.Zero()
			for v = range s.All() {
				if m.Step(1); !last {
					break
				}
			}
			return v
		}
		d.Def("T "+name+"OrDefault()", vm.F1(end))
		d.Def("T "+name+"()", vm.F1(func(m machine, s vm.Sequence) vm.Value {
			if s.Len() == 0 {
				vm.Throw(vm.InvalidOperationException, "Sequence contains no elements")
			}
			return end(m, s)
		}))
	}
}

func defineArray(d *vm.Members) {
	element := d.Type.Element
	d.Let("T", element)
	d.Def("int Length", vm.F1(func(_ machine, a *vm.Array) int { return a.Len() }))
	d.Def("int GetLength(int)", vm.F1(func(_ machine, a *vm.Array) int { return a.Len() }))
	d.Def("int GetUpperBound(int)", vm.F1(func(_ machine, a *vm.Array) int { return a.Len() - 1 }))
	d.Def("int GetLowerBound(int)", vm.F1(func(machine, *vm.Array) int { return 0 }))
	d.Def("object GetValue(int)", vm.F2(func(_ machine, a *vm.Array, i int) vm.Box { return element.Box(a.At(i)) }))
	getter := d.Def("T this[long]", vm.F2(func(_ machine, a *vm.Array, i int) vm.Value { return a.At(i) }))
	if element == vm.Byte {
		d.DefSet("T this[long]", vm.Do3(func(_ machine, a *vm.Array, i int, v vm.Value) { a.Set(i, v) }))
		return
	}
	address := vm.F2(func(_ machine, a *vm.Array, i int) *vm.Value { return a.Address(i) })
	getter.Address = func(args []vm.Code) vm.Code { return address(element, args) }
}

func unboxArray(b vm.Box) *vm.Array {
	array := vm.As[*vm.Array](b.Value)
	if array == nil {
		vm.Throw(vm.ArgumentException, "The argument must be an array.")
	}
	return array
}

func defineArrayStatics(d *vm.Members) {
	for name, arrange := range map[string]func(machine, *vm.Type, []vm.Value){
		"Sort": sortValues, "Reverse": func(_ machine, _ *vm.Type, items []vm.Value) { slices.Reverse(items) },
	} {
		d.Def("static void "+name+"(object)", vm.Do1(func(m machine, b vm.Box) {
			items := collect(m, unboxArray(b))
			arrange(m, b.Type.Element, items)
			for i, item := range items {
				unboxArray(b).Set(i, item)
			}
		}))
	}
	d.Def("static int IndexOf(object, object)", vm.F2(func(m machine, b, wanted vm.Box) int {
		return slices.IndexFunc(collect(m, unboxArray(b)), func(item vm.Value) bool { return b.Type.Element.Box(item).Equals(wanted) })
	}))
	copyRange := func(m machine, source vm.Box, from int, target vm.Box, to, count int) {
		if a, b := unboxArray(source), unboxArray(target); source.Type != target.Type || min(from, to, count) < 0 || from+count > a.Len() || to+count > b.Len() {
			vm.Throw(vm.ArgumentException, "The arrays must be of one type, and long enough.")
		} else if m.Step(count / 8); a.Bytes != nil {
			copy(b.Bytes[to:], a.Bytes[from:from+count])
		} else {
			copy(b.Items[to:], a.Items[from:from+count])
		}
	}
	d.Def("static void Copy(object, int, object, int, int)", vm.Do5(copyRange))
	d.Def("static void Copy(object, object, int)", vm.Do3(func(m machine, source, target vm.Box, count int) { copyRange(m, source, 0, target, 0, count) }))
}

func defineList(d *vm.Members) {
	element := d.Type.Element
	d.Let("T", element)
	d.Def("new(int = 0)", vm.F0(func(machine) *list { return new(list) }))
	for _, items := range []string{"IEnumerable<T>", "T[]"} {
		d.Def("new("+items+")", vm.F1(func(m machine, s vm.Sequence) *list { return &list{items: collect(m, s)} }))
		d.Def("void AddRange("+items+")", vm.Do2(func(m machine, l *list, s vm.Sequence) { l.splice(m, l.Len(), 0, collect(m, s)...) }))
	}
	d.Def("T this[int]", vm.F2(func(_ machine, l *list, i int) vm.Value { l.check(i, 1); return l.items[i] }))
	d.Def("int IndexOf(T)", vm.F2(func(m machine, l *list, v vm.Value) int { return indexIn(m, element, l, v) }))
	d.Def("This GetRange(int, int)", vm.F3(func(m machine, l *list, from, count int) *list {
		l.check(from, count)
		return &list{items: collect(m, &list{items: l.items[from : from+count]})}
	}))
}

func defineListChanges(d *vm.Members) {
	element := d.Type.Element
	d.DefSet("T this[int]", vm.Do3(func(_ machine, l *list, i int, v vm.Value) { l.check(i, 1); l.items[i] = v; l.version++ }))
	d.Def("int Add(T)", vm.F2(func(m machine, l *list, v vm.Value) int { l.splice(m, l.Len(), 0, v); return l.Len() - 1 }))
	d.Def("void Insert(int, T)", vm.Do3(func(m machine, l *list, i int, v vm.Value) { l.splice(m, i, 0, v) }))
	d.Def("void RemoveAt(int)", vm.Do2(func(m machine, l *list, i int) { l.splice(m, i, 1) }))
	d.Def("void RemoveRange(int, int)", vm.Do3(func(m machine, l *list, from, count int) { l.splice(m, from, count) }))
	d.Def("void Clear()", vm.Do1(func(m machine, l *list) { l.splice(m, 0, l.Len()) }))
	d.Def("bool Remove(T)", vm.F2(func(m machine, l *list, v vm.Value) bool {
		i := indexIn(m, element, l, v)
		if i >= 0 {
			l.splice(m, i, 1)
		}
		return i >= 0
	}))
	d.Def("void Sort()", vm.Do1(func(m machine, l *list) { sortValues(m, element, l.items); l.version++ }))
	d.Def("void Reverse()", vm.Do1(func(m machine, l *list) { m.Step(l.Len() / 8); slices.Reverse(l.items); l.version++ }))
}
