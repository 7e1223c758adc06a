package message

import (
	"encoding/binary"
	"fmt"

	"github.com/google/uuid"
)

// ID names a message. It is written as a GUID, sorts by time, and leads to the batch that holds the message.
type ID struct {
	Batch  int64
	Salt   [6]byte // random for each batch, so that ids from different stores differ
	Member uint16
}

func (id ID) String() string {
	var raw uuid.UUID
	binary.BigEndian.PutUint64(raw[:], uint64(id.Batch))
	copy(raw[8:], id.Salt[:])
	binary.BigEndian.PutUint16(raw[14:], id.Member)
	return raw.String()
}

// MarshalText writes the id as String does.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads the id as ParseID does.
func (id *ID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseID(string(text))
	return err
}

// ParseID reads an id in either letter case, with or without braces.
func ParseID(text string) (ID, error) {
	raw, err := uuid.Parse(text)
	if err != nil {
		return ID{}, fmt.Errorf("%q is not a message id", text)
	}
	return ID{
		Batch:  int64(binary.BigEndian.Uint64(raw[:])),
		Salt:   [6]byte(raw[8:14]),
		Member: binary.BigEndian.Uint16(raw[14:]),
	}, nil
}
