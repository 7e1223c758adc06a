package files

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"sync"
)

const (
	// page is the unit in which the kernel writes, and so where a local append can be torn.
	page = 4096
	// largestCopy bounds the bytes kept of an append to a server, which can be torn anywhere.
	largestCopy = 4 << 20
)

// proof is enough to recognise an addition, or the start of one, at the end of a file.
type proof struct {
	Size int64  `json:"size"`
	Sums []byte `json:"sums,omitempty"` // a CRC-32 of the part in each page of the file
	Copy []byte `json:"copy,omitempty"`
}

// pages cuts a stream where the pages of its file end.
func pages(content io.Reader, offset int64, each func(part []byte) bool) error {
	buffer := make([]byte, page)
	for size := page - offset%page; ; size = page {
		n, err := fill(content, buffer[:size])
		if n > 0 && !each(buffer[:n]) || errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func fill(from io.Reader, buffer []byte) (filled int, err error) {
	for filled < len(buffer) && err == nil {
		var n int
		n, err = from.Read(buffer[filled:])
		filled += n
	}
	return filled, err
}

func prove(content io.Reader, offset int64, keepCopy bool) (p proof, err error) {
	err = pages(content, offset, func(part []byte) bool {
		p.Size += int64(len(part))
		p.Sums = binary.BigEndian.AppendUint32(p.Sums, crc32.ChecksumIEEE(part))
		if keepCopy && p.Size <= largestCopy {
			p.Copy = append(p.Copy, part...)
		}
		return true
	})
	return p, err
}

// matching counts the bytes at the start of tail that are proven to be the addition's.
func (p proof) matching(tail io.Reader, offset int64) (ours int64, err error) {
	sums := p.Sums
	err = pages(io.LimitReader(tail, p.Size), offset, func(part []byte) bool {
		same := binary.BigEndian.Uint32(sums) == crc32.ChecksumIEEE(part) ||
			ours < int64(len(p.Copy)) && bytes.HasPrefix(p.Copy[ours:], part)
		if sums = sums[4:]; same {
			ours += int64(len(part))
		}
		return same
	})
	return ours, err
}

// appendLocks keeps ports that append to one file from doing so at once, even across a reload.
var appendLocks = newLocks()

type locks struct {
	freed *sync.Cond
	held  map[string]bool
}

func newLocks() *locks { return &locks{sync.NewCond(new(sync.Mutex)), map[string]bool{}} }

// lock takes names in sorted order, so that two callers cannot wait for each other.
func (l *locks) lock(sorted []string) (unlock func()) {
	l.freed.L.Lock()
	defer l.freed.L.Unlock()
	for _, name := range sorted {
		for l.held[name] {
			l.freed.Wait()
		}
		l.held[name] = true
	}
	return func() {
		l.freed.L.Lock()
		defer l.freed.L.Unlock()
		for _, name := range sorted {
			delete(l.held, name)
		}
		l.freed.Broadcast()
	}
}
