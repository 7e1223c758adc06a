package xslt

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/collate"
	"golang.org/x/text/language"

	"trestle/internal/xml/xpath"
)

// sorting is the xsl:sort children of an instruction.
type sorting []sortKey

type sortKey struct {
	selected                         expr
	dataType, order, caseOrder, lang func(*run, node) string
}

func (k *compiler) sorting(e element) (keys sorting) {
	atRoot := k.scope.atRoot
	k.scope.atRoot = false
	for child := range e.children {
		if child.is("sort") && k.checkAttributes(child) {
			option := func(name string) func(*run, node) string { return k.valueTemplate(child, child.get(name)).text }
			keys = append(keys, sortKey{
				k.expr(child, cmp.Or(child.get("select"), ".")),
				option("data-type"), option("order"), option("case-order"), option("lang"),
			})
		}
	}
	k.scope.atRoot = atRoot
	return keys
}

// sortRoom is the memory that sorts share. Each node's keys become one run of bytes that compares as they do.
type sortRoom struct {
	bytes     []byte
	entries   []sortEntry
	collators map[string]*collate.Collator
	buffer    *collate.Buffer
}

type sortEntry struct {
	head     uint64 // the first bytes, which settle most comparisons
	from, to int
	index    int
}

// sortOptions are a key's attributes, as computed for one sort.
type sortOptions struct {
	numeric, byValue, descending, upperFirst bool
	collator                                 *collate.Collator
}

func (key *sortKey) options(r *run, n node) sortOptions {
	dataType, order := key.dataType(r, n), key.order(r, n)
	if r.place = key.selected.place; order != "" && order != "ascending" && order != "descending" {
		xpath.Failf("the order of a sort must be ascending or descending, not %.40q", order)
	}
	if dataType != "" && dataType != "text" && dataType != "number" && !strings.Contains(dataType, ":") {
		xpath.Failf("the data-type of a sort must be text or number, not %.40q", dataType)
	}
	o := sortOptions{numeric: dataType == "number", byValue: dataType == ValueOrder, descending: order == "descending"}
	if !o.numeric {
		o.upperFirst, o.collator = key.caseOrder(r, n) == "upper-first", r.sortRoom.collator(key.lang(r, n))
	}
	return o
}

func (room *sortRoom) collator(lang string) *collate.Collator {
	const maxLanguages = 16
	if room.collators[lang] == nil {
		if room.collators == nil || len(room.collators) == maxLanguages {
			room.collators, room.buffer = map[string]*collate.Collator{}, new(collate.Buffer)
		}
		room.collators[strings.Clone(lang)] = collate.New(language.Make(lang))
	}
	return room.collators[lang]
}

// sorted returns the nodes in order. It may push them, and changes the focus: the caller restores both.
// It calls enter, if set, before it computes the keys of a node.
func (keys sorting) sorted(r *run, n node, nodes []node, enter func(node)) []node {
	if len(keys) == 0 || len(nodes) < 2 {
		return nodes
	}
	options := make([]sortOptions, 0, 4)
	for i := range keys {
		options = append(options, keys[i].options(r, n))
	}
	// A key may start another sort, so this one takes the buffers for itself.
	room, held := &r.sortRoom, r.Held
	all, entries := room.bytes[:0], slices.Grow(room.entries[:0], len(nodes))
	room.bytes, room.entries = nil, nil
	for index, member := range nodes {
		r.visit(member, index, len(nodes), held)
		if enter != nil {
			enter(member)
		}
		from := len(all)
		for i, o := range options {
			all = o.appendKey(all, r, keys[i].selected, member)
		}
		if len(all) > r.HeldLimit {
			xpath.Failf("the keys of a sort take more than the limit of %d MiB", r.HeldLimit>>20)
		}
		var head [8]byte
		copy(head[:], all[from:])
		entries = append(entries, sortEntry{binary.BigEndian.Uint64(head[:]), from, len(all), index})
	}
	slices.SortFunc(entries, func(a, b sortEntry) int {
		if a.head != b.head {
			return cmp.Compare(a.head, b.head)
		}
		return cmp.Or(bytes.Compare(all[a.from:a.to], all[b.from:b.to]), a.index-b.index)
	})
	base := len(r.Stack)
	for _, entry := range entries {
		r.Stack = append(r.Stack, nodes[entry.index])
	}
	room.bytes, room.entries, r.Held = all, entries, held
	return r.Stack[base:]
}

func (o sortOptions) appendKey(dst []byte, r *run, x expr, n node) []byte {
	from := len(dst)
	if o.numeric {
		dst = binary.BigEndian.AppendUint64(dst, orderedBits(x.Number(r.at(x.place), n)))
	} else {
		dst = o.appendText(dst, r.sortRoom.buffer, x.text(r, n))
	}
	for i := from; o.descending && i < len(dst); i++ {
		dst[i] = ^dst[i]
	}
	return dst
}

func (o sortOptions) appendText(dst []byte, buffer *collate.Buffer, text string) []byte {
	if o.byValue {
		if number := xpath.ParseNumber(text); !math.IsNaN(number) {
			return binary.BigEndian.AppendUint64(append(dst, 0), orderedBits(number))
		}
		dst = append(dst, 1)
	}
	if o.upperFirst {
		text = strings.Map(swapCase, text)
	}
	buffer.Reset()
	return append(append(dst, o.collator.KeyFromString(buffer, text)...), 0, 0) // so it sorts before keys that it begins
}

// orderedBits maps numbers to integers in the same order, with NaN first.
func orderedBits(f float64) uint64 {
	switch {
	case math.IsNaN(f):
		return 0
	case f < 0:
		return ^math.Float64bits(f)
	}
	return math.Float64bits(f) | 1<<63
}

func swapCase(r rune) rune {
	if unicode.IsUpper(r) {
		return unicode.ToLower(r)
	}
	return unicode.ToUpper(r)
}
