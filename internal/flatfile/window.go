package flatfile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unsafe"

	"trestle/internal/charset"
)

const (
	smallWindow = 4 << 10
	// usualWindow is read before the first message, so that a cause which affects a whole file shows at once.
	usualWindow = 256 << 10
	// workPerByte, with the size of the grammar, bounds the work spent on each byte of input.
	workPerByte = 64
	firstBudget = 1 << 20
)

// window holds the part of the decoded text that is being read.
type window struct {
	source io.Reader
	buffer []byte
	start  int   // of the text not yet consumed
	offset int64 // of the buffer in the whole text
	line   int   // at start
	eof    bool
}

// fill drops what was consumed and reads more, growing the buffer if the current message takes most of it.
func (r *Reader) fill() error {
	kept := r.buffer[r.start:]
	if len(kept) > maxMessage {
		return r.faultHere(fmt.Sprintf("the message that begins here is longer than the limit of %d MiB; a schema whose root holds one record makes a message of each", maxMessage>>20))
	}
	r.offset += int64(r.start)
	r.buffer, r.start = append(r.buffer[:0], kept...), 0
	for want := min(max(usualWindow, 2*len(kept)), maxMessage+smallWindow); !r.eof && len(r.buffer) < want; {
		if len(r.buffer) == cap(r.buffer) {
			r.buffer = append(make([]byte, 0, min(max(smallWindow, 4*len(r.buffer)), want)), r.buffer...)
		}
		n, err := r.source.Read(r.buffer[len(r.buffer):cap(r.buffer)])
		r.buffer = r.buffer[:len(r.buffer)+n]
		r.p.budget += n * (workPerByte + r.p.body.nodes)
		if bad, ok := errors.AsType[*charset.Error](err); ok {
			return &Fault{Line: r.line + countLines(string(r.buffer)), Cause: bad.Error()}
		}
		if r.eof = err == io.EOF; err != nil && !r.eof {
			return err
		}
	}
	r.p.text = unsafe.String(unsafe.SliceData(r.buffer), len(r.buffer))
	r.p.end = len(strings.TrimRight(r.p.text, "\r\n\x1A"))
	return r.checkEncoding()
}

// settle runs match on the window, with more text each time, until more could not change the result.
func (r *Reader) settle(match func()) error {
	for p := &r.p; ; {
		p.reach, p.ruler.carryAt = r.start, -1
		p.reset()
		match()
		switch {
		case len(p.tokens) > maxTokens:
			return r.faultHere(fmt.Sprintf("the message that begins here has more than the limit of %d fields and records", maxTokens))
		case p.budget < 0:
			return r.faultHere("the schema allows too many ways to read the text from here on: give its records tags")
		case r.eof || p.reach+r.lookahead < p.end:
			return nil
		}
		if err := r.fill(); err != nil {
			return err
		}
		if count := len(p.tokens); count > manyTokens {
			p.tokens = slices.Grow(p.tokens[:0], min(count*17/8, maxTokens+manyTokens)) // the window has doubled
		}
	}
}

func (p *parser) reset() {
	p.tokens, p.failure = p.tokens[:0], failure{pos: -1}
	if len(p.deadEnds) > 0 || p.deadEnds == nil {
		p.deadEnds = map[deadEnd]bool{}
	}
}

// consume moves past the text before pos.
func (r *Reader) consume(pos int) {
	if pos > r.start {
		r.line += countLines(r.p.text[r.start:pos])
		r.start = pos
	}
}

func (r *Reader) faultHere(cause string) error { return &Fault{Line: r.line, Cause: cause} }
