package store

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"time"
)

// Entry is a message in a queue.
type Entry struct {
	Label
	Body []byte

	Sequence    int64
	Deliveries  int
	Lock        string // with which a receiver settles it
	LockedUntil time.Time

	box  box
	lane string
	due  int64
}

// Label is what an entry says about its body.
type Label struct {
	ID          string            `json:"id,omitempty"`
	Session     string            `json:"session,omitempty"`
	ContentType string            `json:"type,omitempty"`
	Properties  map[string]string `json:"properties,omitempty"`
	// Enqueued is in Unix microseconds. Given a later time than now, the entry stays invisible until then.
	Enqueued int64         `json:"at,omitempty"`
	Lifetime time.Duration `json:"ttl,omitempty"` // from then; 0 is for ever
	// Reason and Description say why it was dead-lettered.
	Reason      string `json:"reason,omitempty"`
	Description string `json:"description,omitempty"`
}

type box int

const (
	boxReady box = iota
	boxScheduled
	boxLocked
	boxDead
	boxDeadLocked
)

func (e *Entry) expires() int64 {
	if e.Lifetime == 0 {
		return 0
	}
	return e.Enqueued + e.Lifetime.Microseconds()
}

// data is the label as a line of JSON, the body, and a checksum.
func (e *Entry) data() []byte {
	label := marshal(&e.Label)
	data := append(append(append(make([]byte, 0, len(label)+1+len(e.Body)+crc32.Size), label...), '\n'), e.Body...)
	return binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

// reasonDamaged marks an entry whose bytes fail their checksum. Its body is then all the bytes that were stored.
const reasonDamaged = "Damaged"

// entryData reads the data column into an entry.
type entryData Entry

func (e *entryData) Scan(column any) error {
	data, _ := column.([]byte)
	data = bytes.Clone(data)
	end := len(data) - crc32.Size
	if end >= 0 && crc32.Checksum(data[:end], castagnoli) == binary.BigEndian.Uint32(data[end:]) {
		label, body, _ := bytes.Cut(data[:end], []byte{'\n'})
		e.Body = body
		return json.Unmarshal(label, &e.Label)
	}
	e.Reason, e.Description, e.Body = reasonDamaged, ErrDamaged.Error(), data
	return nil
}

const entryColumns = "box, lane, sequence, due, deliveries, lock, data"

func (e *Entry) columns() []any {
	return []any{&e.box, &e.lane, &e.Sequence, &e.due, &e.Deliveries, &e.Lock, (*entryData)(e)}
}
