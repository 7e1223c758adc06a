package store

import (
	"encoding/binary"
	"iter"
	"time"

	"trestle/internal/message"
)

// Step is one line in the history of a workflow instance.
type Step struct {
	Member               uint16 // the message that started the instance
	Label                string
	At                   time.Time
	Input, Output, Error string
	Message              message.ID // that it sent or received, if any
}

// History is the steps of instances that started from one batch. There may be thousands, so it has a form of its own:
// varints and length-prefixed strings, with each label spelt out once, and a 0 for a text that is as in that label's last step.
type History struct {
	Data   []byte
	Redact func(string) string // removes secrets from the texts
	labels []Step              // the last with each label
	at     int64
	batch  int64
}

// Add appends a step.
func (h *History) Add(s *Step) {
	text := func(s string, last *string) {
		if s == *last {
			h.Data = append(h.Data, 0)
			return
		}
		*last, s = s, h.Redact(s)
		h.Data = append(binary.AppendUvarint(h.Data, uint64(len(s)+1)), s...)
	}
	label := 0
	for label < len(h.labels) && h.labels[label].Label != s.Label {
		label++
	}
	if label == len(h.labels) {
		h.labels = append(h.labels, Step{})
	}
	last, at := &h.labels[label], s.At.UnixMicro()
	h.Data = binary.AppendUvarint(binary.AppendUvarint(h.Data, uint64(s.Member)), uint64(label))
	h.Data, h.at = binary.AppendVarint(h.Data, at-h.at), at
	text(s.Label, &last.Label)
	text(s.Input, &last.Input)
	text(s.Output, &last.Output)
	text(s.Error, &last.Error)
	if s.Message.Batch == 0 {
		h.Data = append(h.Data, 0)
		return
	}
	h.Data, h.batch = binary.AppendVarint(append(h.Data, 1), s.Message.Batch-h.batch), s.Message.Batch
	h.Data = binary.AppendUvarint(append(h.Data, s.Message.Salt[:]...), uint64(s.Message.Member))
}

// StepsIn iterates over the Data of a History, which a checksum has vouched for.
func StepsIn(data []byte) iter.Seq[Step] {
	return func(yield func(Step) bool) {
		take := func(size int) (taken []byte) {
			taken, data = data[:size], data[size:]
			return taken
		}
		count := func() int {
			n, size := binary.Uvarint(data)
			take(size)
			return int(n)
		}
		number := func() int64 {
			n, size := binary.Varint(data)
			take(size)
			return n
		}
		text := func(last *string) {
			if size := count(); size > 0 {
				*last = string(take(size - 1))
			}
		}
		for h := (History{}); len(data) > 0; {
			member, label := count(), count()
			if label == len(h.labels) {
				h.labels = append(h.labels, Step{})
			}
			h.at += number()
			last := &h.labels[label]
			for _, field := range []*string{&last.Label, &last.Input, &last.Output, &last.Error} {
				text(field)
			}
			s := *last
			s.Member, s.At = uint16(member), time.UnixMicro(h.at)
			if count() != 0 {
				h.batch += number()
				s.Message = message.ID{Batch: h.batch, Salt: [6]byte(take(6)), Member: uint16(count())}
			}
			if !yield(s) {
				return
			}
		}
	}
}
