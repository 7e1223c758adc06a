package sql

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"trestle/internal/database"
	"trestle/internal/fault"
)

// key is a value of the rising column.
type key struct {
	Text string        `json:"text"`
	Kind database.Kind `json:"kind"`
}

func (k key) argument() any {
	if number, err := strconv.ParseInt(k.Text, 10, 64); err == nil && k.Kind.IsNumber() {
		return number
	} else if data, err := base64.StdEncoding.DecodeString(k.Text); err == nil && k.Kind == database.Binary { // a rowversion
		return data
	}
	return k.Text
}

// below tells whether a key is known to come before another. How text sorts is the database's business.
func (k key) below(other key) bool {
	switch {
	case k.Kind.IsNumber():
		a, _ := strconv.ParseFloat(k.Text, 64)
		b, _ := strconv.ParseFloat(other.Text, 64)
		return a < b
	case k.Kind == database.Zoned:
		a, _ := time.Parse(time.RFC3339Nano, k.Text)
		b, _ := time.Parse(time.RFC3339Nano, other.Text)
		return a.Before(b)
	}
	return (k.Kind == database.Date || k.Kind == database.DateTime) && k.Text < other.Text
}

// rowID is a hash of what tells a row from all others.
type rowID [12]byte

func encodeIDs(ids []rowID) string {
	data := make([]byte, 0, len(ids)*len(rowID{}))
	for _, id := range ids {
		data = append(data, id[:]...)
	}
	return base64.StdEncoding.EncodeToString(data)
}

func decodeIDs(text string) (ids []rowID) {
	data, _ := base64.StdEncoding.DecodeString(text) // our own
	for id := range slices.Chunk(data, len(rowID{})) {
		ids = append(ids, rowID(id))
	}
	return ids
}

// page is a database.Sink that harvests the rows that a follower does not know.
type page struct {
	harvest
	follower *follower
	ids      [][]rowID // of each document

	keyPlace         int
	identity         []int // the places of the columns that tell rows apart
	count            int
	last, beforeLast key
	tied             map[rowID]int // the rows of the last key
	scratch          []byte
}

func (p *page) Start(fields []database.Field) error {
	settings := &p.follower.settings
	p.identity, p.tied = nil, map[rowID]int{}
	for _, name := range append([]string{settings.Key}, settings.Unique...) {
		place := slices.IndexFunc(fields, func(field database.Field) bool { return strings.EqualFold(field.Name, name) })
		if place < 0 {
			return fault.Halted.Wrap(fmt.Errorf("the query gives no column %s", name))
		}
		p.identity = append(p.identity, place)
	}
	if p.keyPlace = p.identity[0]; fields[p.keyPlace].Kind == database.DateTime && p.follower.c.URL.Scheme == "sqlite" {
		return fault.Halted.Wrap(fmt.Errorf("SQLite compares times as they are spelt, so select the key as: %s || '' as %[1]s", settings.Key))
	}
	if settings.Unique == nil && !fields[p.keyPlace].Kind.IsNumber() {
		for place := range fields {
			p.identity = append(p.identity, place)
		}
	}
	return p.harvest.Start(fields)
}

func (p *page) Row(cells []database.Cell) error {
	name, own := p.follower.settings.Key, key{cells[p.keyPlace].Text, p.fields[p.keyPlace].Kind}
	if cells[p.keyPlace].Null || p.count > 0 && own.below(p.last) {
		return fault.Halted.Wrap(fmt.Errorf("%s %q comes after %q: the query must give its rows in the order of the key", name, own.Text, p.last.Text))
	}
	if p.count++; own != p.last {
		p.beforeLast, p.last = p.last, own
		clear(p.tied)
	}
	id := p.identify(cells)
	if p.tied[id]++; p.tied[id] > 1 {
		if len(p.identity) <= len(cells) {
			return fault.Halted.Wrap(fmt.Errorf("two rows have the %s %q: name the columns that tell them apart under `unique`", name, own.Text))
		}
		binary.BigEndian.PutUint32(id[:], binary.BigEndian.Uint32(id[:])+uint32(p.tied[id])) // rows alike in every column are counted
	}
	if note, known := p.follower.known[id]; known {
		p.follower.sweep.met[note] = true
		return nil
	}
	if err := p.harvest.Row(cells); err != nil {
		return err
	}
	if len(p.ids) < len(p.documents) {
		p.ids = append(p.ids, nil)
	}
	if last := len(p.ids) - 1; last >= 0 {
		p.ids[last] = append(p.ids[last], id)
	}
	return nil
}

func (p *page) identify(cells []database.Cell) rowID {
	p.scratch = p.scratch[:0]
	for _, place := range p.identity {
		p.scratch = append(binary.AppendUvarint(p.scratch, uint64(len(cells[place].Text))), cells[place].Text...)
	}
	sum := sha256.Sum256(p.scratch)
	return rowID(sum[:])
}
