package library

import (
	"fmt"
	"iter"
	"strings"

	"trestle/internal/csharp/vm"
)

// table is a Dictionary, a Hashtable or a HashSet. Like a Dictionary, it gives its entries in the order
// in which they were added, except that a new one takes the place of the last one removed.
type table struct {
	key     *vm.Type
	anyCase bool
	places  map[vm.Value]int // of each key in entries
	entries []vm.Value       // keys and values by turns
	vacant  []int
	version int
}

// removed marks a vacant entry.
type removed struct{}

// pair is a KeyValuePair or a DictionaryEntry.
type pair struct {
	key, value vm.Value
	depth      int // of pairs within pairs, which printing and hashing follow by recursion
}

func depthOf(v vm.Value) int {
	if box, ok := v.R.(vm.Box); ok {
		v = box.Value
	}
	return vm.As[pair](v).depth
}

func (t *table) Holds() (int, []vm.Value) { return len(t.places) * 2 * vm.ValueSize, t.entries }

func (t *table) Len() int { return len(t.places) }

func (t *table) keyOf(m machine, key vm.Value) vm.Value {
	box := t.key.Box(key)
	if box.Type == nil {
		vm.Throw(vm.ArgumentNullException, "Value cannot be null.\r\nParameter name: key")
	}
	if m.Scan(box.S); t.anyCase && box.Type == vm.String {
		return vm.Value{S: strings.Map(upper, box.S)}
	}
	return t.key.KeyOf(key)
}

func (t *table) find(m machine, key vm.Value) (vm.Value, bool) {
	if at, ok := t.places[t.keyOf(m, key)]; ok {
		return t.entries[at+1], true
	}
	return vm.Value{}, false
}

// put reports whether the key is new. An old one keeps its value unless replace is set.
func (t *table) put(m machine, key, value vm.Value, replace bool) bool {
	hashed := t.keyOf(m, key)
	at, known := t.places[hashed]
	switch last := len(t.vacant) - 1; {
	case known && !replace:
		return false
	case known:
		key = t.entries[at]
	case last >= 0:
		at, t.vacant = t.vacant[last], t.vacant[:last]
	default:
		m.Allocate(4 * vm.ValueSize)
		at, t.entries = len(t.entries), append(t.entries, key, value)
	}
	t.places[hashed], t.entries[at], t.entries[at+1] = at, key, value
	t.version++
	return !known
}

func (t *table) remove(m machine, key vm.Value) bool {
	hashed := t.keyOf(m, key)
	at, known := t.places[hashed]
	if known {
		delete(t.places, hashed)
		t.entries[at], t.entries[at+1], t.vacant = vm.Value{R: removed{}}, vm.Value{}, append(t.vacant, at)
		t.version++
	}
	return known
}

// view is a table seen as its keys, its values or its pairs.
type view struct {
	*table
	part func(key, value vm.Value) vm.Value
}

func keys(key, _ vm.Value) vm.Value     { return key }
func values(_, value vm.Value) vm.Value { return value }

func pairs(key, value vm.Value) vm.Value {
	const maxDepth = 8
	depth := 1 + max(depthOf(key), depthOf(value))
	if depth > maxDepth {
		vm.Halt(fmt.Errorf("entries of tables are nested more than the limit of %d deep", maxDepth))
	}
	return vm.Value{R: pair{key, value, depth}}
}

func (v *view) All() iter.Seq[vm.Value] {
	return func(yield func(vm.Value) bool) {
		for i, version := 0, v.version; i < len(v.entries); i += 2 {
			if v.entries[i].R != (removed{}) && !yield(v.part(v.entries[i], v.entries[i+1])) {
				return
			}
			if v.version != version {
				changedMeanwhile()
			}
		}
	}
}

// tableType describes one kind of table. A set has no type of value.
type tableType struct{ key, value *vm.Type }

func (k tableType) new(anyCase bool) *view {
	t := &table{key: k.key, anyCase: anyCase, places: map[vm.Value]int{}}
	if k.value == nil {
		return &view{t, keys}
	}
	return &view{t, pairs}
}

func (k tableType) add(u *vm.Universe, t, element *vm.Type, define func(*vm.Members)) *vm.Type {
	t.Base, t.Element, t.Each = u.Find(enumerable, element), element, vm.EachOfSequence
	t.Save = func(s *vm.Saver, v vm.Value) any {
		return map[string]any{"any case": vm.As[*view](v).anyCase, "entries": s.SaveAll(element, vm.As[*view](v))}
	}
	t.Restore = func(s *vm.Saver, saved any) vm.Value {
		parts := vm.Saved[map[string]any](saved)
		restored := k.new(vm.Saved[bool](parts["any case"]))
		for _, item := range s.RestoreAll(element, parts["entries"]) {
			entry := pair{key: item}
			if k.value != nil {
				entry = vm.As[pair](item)
			}
			restored.put(s.Machine, entry.key, entry.value, true)
		}
		return vm.Value{R: restored}
	}
	return u.Add(t, k.defineCommon, define)
}

func addTables(u *vm.Universe) {
	u.Add(&vm.Type{Name: "System.StringComparer", Kind: vm.StructKind, Form: vm.BoolForm}, func(d *vm.Members) {
		for _, name := range []string{"Ordinal", "InvariantCulture", "CurrentCulture"} {
			d.Const(name, d.Type, vm.BoolValue(false))
			d.Const(name+"IgnoreCase", d.Type, vm.BoolValue(true))
		}
	})
	u.AddGeneric(generic+"KeyValuePair", 2, func(t *vm.Type, args []*vm.Type) *vm.Type { return tableType{args[0], args[1]}.addPair(u, t) })
	u.AddGeneric(generic+"Dictionary", 2, func(t *vm.Type, args []*vm.Type) *vm.Type {
		k := tableType{args[0], args[1]}
		return k.add(u, t, u.Find(generic+"KeyValuePair", args...), func(d *vm.Members) { k.defineMap(d, true) })
	})
	u.AddGeneric(generic+"IDictionary", 2, func(_ *vm.Type, args []*vm.Type) *vm.Type { return u.Find(generic+"Dictionary", args...) })
	u.AddGeneric(generic+"HashSet", 1, func(t *vm.Type, args []*vm.Type) *vm.Type {
		return tableType{key: args[0]}.add(u, t, args[0], func(d *vm.Members) {
			d.Def("bool Add(K)", vm.F2(func(m machine, t *view, key vm.Value) bool { return t.put(m, key, vm.Value{}, false) }))
		})
	})
	k := tableType{vm.Object, vm.Object}
	k.add(u, class("Collections.Hashtable"), k.addPair(u, class("Collections.DictionaryEntry")), func(d *vm.Members) { k.defineMap(d, false) })
}

func (k tableType) addPair(u *vm.Universe, t *vm.Type) *vm.Type {
	t.Kind = vm.StructKind
	t.Format = func(m machine, v vm.Value, _ string, _ provider) string {
		p := vm.As[pair](v)
		return m.Made("[" + k.key.Box(p.key).Text(m, "", nil) + ", " + k.value.Box(p.value).Text(m, "", nil) + "]")
	}
	t.Save = func(s *vm.Saver, v vm.Value) any {
		return map[string]any{"key": s.Save(k.key, vm.As[pair](v).key), "value": s.Save(k.value, vm.As[pair](v).value)}
	}
	t.Restore = func(s *vm.Saver, saved any) vm.Value {
		parts := vm.Saved[map[string]any](saved)
		return pairs(s.Restore(k.key, parts["key"]), s.Restore(k.value, parts["value"]))
	}
	return u.Add(t, func(d *vm.Members) {
		d.Let("K", k.key)
		d.Let("V", k.value)
		d.Def("K Key", vm.F1(func(_ machine, p pair) vm.Value { return p.key }))
		d.Def("V Value", vm.F1(func(_ machine, p pair) vm.Value { return p.value }))
	})
}

func (k tableType) defineCommon(d *vm.Members) {
	d.Let("K", k.key)
	d.Def("new(int = 0)", vm.F0(func(machine) *view { return k.new(false) }))
	d.Def("new(StringComparer)", vm.F1(func(_ machine, anyCase bool) *view { return k.new(anyCase) }))
	has := vm.F2(func(m machine, t *view, key vm.Value) bool { _, ok := t.find(m, key); return ok })
	d.Def("bool Contains(K)", has)
	d.Def("bool ContainsKey(K)", has)
	d.Def("bool Remove(K)", vm.F2(func(m machine, t *view, key vm.Value) bool { return t.remove(m, key) }))
	d.Def("void Clear()", vm.Do1(func(_ machine, t *view) {
		t.places, t.entries, t.vacant = map[vm.Value]int{}, nil, nil
		t.version++
	}))
}

// defineMap defines a table with values. If it is strict, reading a missing key throws.
func (k tableType) defineMap(d *vm.Members, strict bool) {
	d.Let("V", k.value)
	d.Def("V this[K]", vm.F2(func(m machine, t *view, key vm.Value) vm.Value {
		value, ok := t.find(m, key)
		if !ok && strict {
			vm.Throw(vm.KeyNotFoundException, "The given key was not present in the dictionary.")
		}
		return value
	}))
	d.DefSet("V this[K]", vm.Do3(func(m machine, t *view, key, value vm.Value) { t.put(m, key, value, true) }))
	d.Def("void Add(K, V)", vm.Do3(func(m machine, t *view, key, value vm.Value) {
		if !t.put(m, key, value, false) {
			vm.Throw(vm.ArgumentException, "An item with the same key has already been added.")
		}
	}))
	d.Def("bool TryGetValue(K, out V)", vm.F3(func(m machine, t *view, key vm.Value, into *vm.Value) (ok bool) {
		if *into, ok = t.find(m, key); !ok {
			*into = k.value.Zero()
		}
		return ok
	}))
	d.Def("bool ContainsValue(V)", vm.F2(func(m machine, t *view, value vm.Value) bool {
		return indexIn(m, k.value, &view{t.table, values}, value) >= 0
	}))
	d.Def("IEnumerable<K> Keys", vm.F1(func(_ machine, t *view) *view { return &view{t.table, keys} }))
	d.Def("IEnumerable<V> Values", vm.F1(func(_ machine, t *view) *view { return &view{t.table, values} }))
}
