package sql

import (
	"bytes"
	"errors"
	"hash/maphash"
	"io"
	"os"
	"strings"

	"trestle/internal/adapter"
	"trestle/internal/database"
	"trestle/internal/message"
)

// spillAt is how much of a poll's results is held in memory. The rest waits in a temporary file.
const spillAt = 8 << 20

// harvest is a database.Sink that gathers the documents of one poll. With a root, each run of the statement makes one.
type harvest struct {
	renderer
	buffer  []byte
	file    *os.File
	spilled int64

	documents   []document
	open        bool // the last document awaits more
	rows        int
	fingerprint maphash.Hash // of the rows of this run
}

// document is a span of the harvest, or a row that XML cannot hold.
type document struct {
	from, to int64
	wrapped  bool
	fault    error
	data     []byte
}

func (h *harvest) Start(fields []database.Field) error {
	h.endResult()
	h.start(fields)
	return nil
}

// endResult closes the frame of the last document's rows.
func (h *harvest) endResult() {
	if h.framing {
		h.buffer = h.closeFrame(h.buffer)
		h.documents[len(h.documents)-1].to = h.size()
	}
}

func (h *harvest) size() int64 { return h.spilled + int64(len(h.buffer)) }

func (h *harvest) Row(cells []database.Cell) (err error) {
	from, mark := h.size(), len(h.buffer)
	if h.buffer, err = h.append(h.buffer, cells); err != nil {
		h.endResult()
		bad := document{fault: err, data: h.asJSON(cells)}
		_, _ = h.fingerprint.Write(bad.data)
		h.documents, h.rows = append(h.documents, bad), h.rows+1
		h.open = false
		return nil
	}
	if len(h.buffer) == mark { // FOR XML over no rows gives NULL
		return nil
	}
	_, _ = h.fingerprint.Write(h.buffer[mark:])
	if h.rows++; !h.open {
		h.documents = append(h.documents, document{from: from, wrapped: h.root != nil && (!h.markup || !h.isRoot(cells[0].Text))})
	}
	last := &h.documents[len(h.documents)-1]
	last.to = h.size()
	// A column of XML has a document in each row; FOR XML has pieces of one.
	h.open = last.wrapped || h.markup && h.inPieces()
	if len(h.buffer) < spillAt {
		return nil
	}
	return h.spill()
}

// endRun ends a run of the statement, and returns a fingerprint of its rows.
func (h *harvest) endRun() uint64 {
	defer h.fingerprint.Reset()
	h.endResult()
	h.open, h.results = false, 0
	return h.fingerprint.Sum64()
}

func (h *harvest) spill() (err error) {
	if h.file == nil {
		if h.file, err = os.CreateTemp("", "trestle-poll-"); err != nil {
			return err
		}
		_ = os.Remove(h.file.Name()) // where that is allowed, a crash leaves nothing
	}
	_, err = h.file.Write(h.buffer)
	h.spilled, h.buffer = h.size(), h.buffer[:0]
	return err
}

func (h *harvest) close() {
	if h.file != nil {
		_ = errors.Join(h.file.Close(), os.Remove(h.file.Name())) // it has served
	}
}

// ReadAt reads from the file and then from memory.
func (h *harvest) ReadAt(p []byte, offset int64) (int, error) {
	if offset >= h.spilled {
		return bytes.NewReader(h.buffer).ReadAt(p, offset-h.spilled)
	}
	n, err := h.file.ReadAt(p[:min(int64(len(p)), h.spilled-offset)], offset)
	if err == nil && n < len(p) {
		n += copy(p[n:], h.buffer)
	}
	return n, err
}

// arrivals turns some of the documents into arrivals.
func (h *harvest) arrivals(documents []document, name string) (arrivals []*adapter.Arrival, err error) {
	var start, end string
	if h.root != nil {
		start, end = h.tags()
	}
	for _, d := range documents {
		arrival := &adapter.Arrival{Name: name, ContentType: "application/xml"}
		content, size := io.Reader(io.NewSectionReader(h, d.from, d.to-d.from)), d.to-d.from
		if d.wrapped {
			content, size = io.MultiReader(strings.NewReader(start), content, strings.NewReader(end)), size+int64(len(start)+len(end))
		}
		switch {
		case d.fault != nil:
			arrival.Data, arrival.ContentType = d.data, "application/json"
			arrival.Properties = message.Properties{}.With(message.Fault, d.fault.Error())
		case size > adapter.SmallArrival:
			arrival.Stream = content
		default:
			arrival.Data = make([]byte, size)
			if _, err := io.ReadFull(content, arrival.Data); err != nil {
				return nil, err
			}
		}
		arrivals = append(arrivals, arrival)
	}
	return arrivals, nil
}
