package store

import (
	"encoding/binary"
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"trestle/internal/message"
)

// summary is a Bloom filter of the property values in some batches, so that a search opens few of them.
// It sets six bits of one word for each value and has 16 bits a value, which misleads about once in 200 times.
type summary []byte

func summarize(batches ...*message.Batch) summary {
	hashes := make([]uint64, 0, 2*len(batches[0].Messages))
	previous := &message.Message{Source: &message.Source{}}
	for _, batch := range batches {
		for _, m := range batch.Messages {
			if m.Source != previous.Source {
				hashes = appendHashes(hashes, m.Source.Properties, previous.Source.Properties)
			}
			if m.Type != previous.Type {
				hashes = append(hashes, hashValue(message.TextValue(m.Type)))
			}
			hashes = appendHashes(hashes, m.Own, previous.Own)
			previous = m
		}
	}
	s := make(summary, 8*(1+len(hashes)/4))
	for _, hash := range hashes {
		word, mask := s.place(hash)
		binary.LittleEndian.PutUint64(word, binary.LittleEndian.Uint64(word)|mask)
	}
	return s
}

func appendHashes(hashes []uint64, properties, previous message.Properties) []uint64 {
	for i, property := range properties {
		if property.Value.Kind != message.Secret && (i >= len(previous) || previous[i].Value != property.Value) {
			hashes = append(hashes, hashValue(property.Value))
		}
	}
	return hashes
}

func hashValue(value message.Value) uint64 { return xxhash.Sum64String(value.Canonical().Text) }

func (s summary) place(hash uint64) (word []byte, mask uint64) {
	index, _ := bits.Mul64(hash, uint64(len(s)/8))
	for range 6 {
		mask |= 1 << (hash % 64)
		hash /= 64
	}
	return s[index*8:], mask
}

// mayHold reports whether the batches may have, for every set of values, a property with one of them.
func (s summary) mayHold(needs [][]message.Value) bool {
	if len(s) < 8 {
		return true
	}
	for _, values := range needs {
		found := false
		for _, value := range values {
			word, mask := s.place(hashValue(value))
			found = found || binary.LittleEndian.Uint64(word)&mask == mask
		}
		if !found {
			return false
		}
	}
	return true
}
