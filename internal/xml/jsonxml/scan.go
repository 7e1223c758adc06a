package jsonxml

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"trestle/internal/xml/tree"
)

const (
	headSize = 64 << 10 // how much is looked at to tell JSON lines from other JSON
	readSize = 4 << 10  // keeps short what has been read but not used, which each record's line is counted over
	spaces   = " \t\r\n\x1a"
)

var (
	newline     = []byte{'\n'}
	errTooLarge = fmt.Errorf("a JSON record is larger than the limit of %d MiB", tree.MaxSize>>20)
)

// Record is the text of one value, which lasts until the next is read, and where it begins.
type Record struct {
	Text   []byte
	Offset int64
	Line   int
}

// Scanner cuts UTF-8 text into records: the items of an array, or else each value. In JSON lines it
// gives each line unchecked, so that a bad one does not stop the rest.
type Scanner struct {
	source  counter
	values  *jsontext.Decoder // nil for JSON lines
	long    []byte
	started bool
}

// counter counts what passes through it, and refuses to pass a limit.
type counter struct {
	*bufio.Reader
	offset, limit int64
	lines         int
}

func (c *counter) Read(p []byte) (int, error) {
	if c.offset > c.limit {
		return 0, errTooLarge
	}
	n, err := c.Reader.Read(p[:min(len(p), readSize)])
	c.offset, c.lines = c.offset+int64(n), c.lines+bytes.Count(p[:n], newline)
	return n, err
}

// NewScanner starts reading text. size is its length if that is known to be small, and otherwise 0.
func NewScanner(r io.Reader, size int) *Scanner {
	if size <= 0 || size >= headSize {
		size = headSize - 1
	}
	return &Scanner{source: counter{Reader: bufio.NewReaderSize(r, size+1)}}
}

// Next returns the next record, or io.EOF.
func (s *Scanner) Next() (Record, error) {
	if !s.started {
		s.started = true
		head, err := s.source.Peek(s.source.Size())
		if err != nil && !errors.Is(err, io.EOF) {
			return Record{}, err
		}
		if err != nil && len(bytes.Trim(head, spaces)) == 0 {
			return Record{}, errors.New("there is no JSON, only blank text")
		}
		if !isLines(head, err != nil) {
			s.values = jsontext.NewDecoder(&s.source, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		}
	}
	if s.values == nil {
		return s.nextLine()
	}
	return s.nextValue()
}

// isLines reports whether the first line is a whole object, or is a broken one that only whole ones follow.
func isLines(head []byte, whole bool) bool {
	if !whole {
		head = head[:bytes.LastIndexByte(head, '\n')+1]
	}
	isObject := func(line []byte) bool { return line[0] == '{' && json.Valid(line) }
	count := 0
	for line := range bytes.Lines(head) {
		if line = bytes.Trim(line, spaces); len(line) == 0 {
			continue
		}
		if count++; count == 1 && line[0] == '[' {
			return false
		}
		if isObject(line) == (count == 1) {
			return count == 1
		}
	}
	return count > 1
}

func (s *Scanner) nextLine() (Record, error) {
	for {
		line, err := s.source.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			line, err = s.restOfLine(line)
		}
		if err != nil && (len(line) == 0 || !errors.Is(err, io.EOF)) {
			return Record{}, err
		}
		s.source.offset, s.source.lines = s.source.offset+int64(len(line)), s.source.lines+1
		if line = bytes.TrimLeft(line, spaces); len(line) > 0 {
			return Record{bytes.TrimRight(line, spaces), s.source.offset - int64(len(line)), s.source.lines}, nil
		}
	}
}

func (s *Scanner) restOfLine(start []byte) ([]byte, error) {
	s.long = append(s.long[:0], start...)
	for len(s.long) <= tree.MaxSize {
		more, err := s.source.ReadSlice('\n')
		if s.long = append(s.long, more...); !errors.Is(err, bufio.ErrBufferFull) {
			return s.long, err
		}
	}
	return nil, fmt.Errorf("line %d: %w", s.source.lines+1, errTooLarge)
}

func (s *Scanner) nextValue() (Record, error) {
	s.source.limit = s.values.InputOffset() + tree.MaxSize
	for {
		kind, depth := s.values.PeekKind(), s.values.StackDepth()
		if kind != ']' && (kind != '[' || depth > 0) {
			break
		}
		if _, err := s.values.ReadToken(); err != nil {
			return Record{}, s.place(err)
		}
	}
	text, err := s.values.ReadValue()
	if err != nil {
		return Record{}, s.place(err)
	}
	line := s.lineAt(0) - bytes.Count(text, newline)
	return Record{text, s.values.InputOffset() - int64(len(text)), line}, nil
}

// lineAt returns the line of a place among the bytes that the decoder has not used.
func (s *Scanner) lineAt(ahead int64) int {
	unread := s.values.UnreadBuffer()
	return 1 + s.source.lines - bytes.Count(unread[min(max(ahead, 0), int64(len(unread))):], newline)
}

func (s *Scanner) place(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("line %d: %w", s.lineAt(syntax.ByteOffset-s.values.InputOffset()), notJSON(err))
	}
	if errors.Is(err, errTooLarge) {
		return fmt.Errorf("line %d: %w", s.lineAt(0), errTooLarge)
	}
	return err
}
