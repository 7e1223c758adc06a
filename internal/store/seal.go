package store

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"

	"trestle/internal/fault"
)

// ErrDamaged is returned for stored bytes that fail their checksum.
var ErrDamaged = fault.Permanent.Wrap(errors.New("the stored bytes are damaged: they fail their checksum"))

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// withScratch lends a buffer, and keeps the one returned unless a rare large message made it large.
func withScratch(use func(buffer []byte) []byte) {
	const kept = 4 << 20
	buffer := scratch.Get().(*[]byte)
	if *buffer = use((*buffer)[:0]); cap(*buffer) <= kept {
		scratch.Put(buffer)
	}
}

// seal compresses data and appends a checksum.
func seal(data []byte) (sealed []byte) {
	withScratch(func(buffer []byte) []byte {
		buffer = s2.Encode(slices.Grow(buffer, s2.MaxEncodedLen(len(data))), data)
		buffer = binary.BigEndian.AppendUint32(buffer, crc32.Checksum(buffer, castagnoli))
		sealed = slices.Clone(buffer)
		return buffer
	})
	return sealed
}

// unseal undoes seal, into a buffer if that is large enough.
func unseal(buffer, sealed []byte) ([]byte, error) {
	end := len(sealed) - crc32.Size
	if end < 0 || crc32.Checksum(sealed[:end], castagnoli) != binary.BigEndian.Uint32(sealed[end:]) {
		return nil, ErrDamaged
	}
	data, err := s2.Decode(buffer, sealed[:end])
	return data, fault.Permanent.Wrap(err)
}
