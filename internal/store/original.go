package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"trestle/internal/fault"
	"trestle/internal/message"
)

const chunkSize = 1 << 20

// The states of an original.
const (
	Held  = "held"  // sealed, and waiting for its source to commit
	Ready = "ready" // to be processed
	Done  = "done"  // kept for the batches that refer to it
	Void  = "void"  // to be removed
	// An original is also "open" while its chunks are written.
)

// Original is an arrival that is stored before it is processed.
type Original struct {
	ID      int64
	Port    string
	Version string // of the application that processes it
	// Position is the offset from which records are still to be published.
	Position int64
	Holding  bool // its batches so far are held
	Source   *message.Source
}

// WriteBody copies a stream into the store in short transactions. The last chunk is left in the unit,
// which must also seal the body with AddOriginal; a body that is never sealed is removed.
func (s *Store) WriteBody(ctx context.Context, unit *Unit, from io.Reader) (message.Stored, error) {
	body := &storedBody{store: s, id: s.NewID()}
	const open = "insert into originals values (?, '', 'open', '', 0, '') on conflict do nothing"
	// One chunk is flushed while the next is read and compressed.
	var flushing errgroup.Group
	var err error
	withScratch(func(buffer []byte) []byte {
		buffer = slices.Grow(buffer, chunkSize)[:chunkSize]
		for number, ended := 0, false; !ended && err == nil; number++ {
			var size int
			if size, ended, err = fill(buffer, from); err != nil {
				break
			}
			body.size += int64(size)
			into := unit
			if !ended {
				into = s.NewUnit()
				into.exec(open, body.id)
			}
			sealed := seal(buffer[:size])
			if err = flushing.Wait(); err != nil {
				break
			}
			if into.exec("insert into chunks values (?, ?, ?)", body.id, number, sealed); !ended {
				flushing.Go(func() error { return s.Commit(ctx, into) })
			}
		}
		return buffer
	})
	if err = cmp.Or(err, flushing.Wait()); err != nil {
		abandon := s.NewUnit()
		abandon.SetOriginalState(body.id, Void)
		return nil, errors.Join(err, s.Commit(context.WithoutCancel(ctx), abandon))
	}
	return body, nil
}

// fill differs from io.ReadFull in that a stream's own io.ErrUnexpectedEOF, which means it was cut off, stays an error.
func fill(buffer []byte, from io.Reader) (size int, ended bool, err error) {
	for size < len(buffer) && err == nil {
		var n int
		n, err = from.Read(buffer[size:])
		size += n
	}
	if err == io.EOF { // a wrapped EOF is a dropped connection
		return size, true, nil
	}
	return size, false, err
}

// AddOriginal seals an original whose source has a body from WriteBody.
func (u *Unit) AddOriginal(original *Original, state string) {
	head := &message.Batch{Messages: []*message.Message{message.New(original.Source)}}
	u.exec(`insert into originals values (?, ?, ?, ?, 0, ?) on conflict (id) do update
		set port = excluded.port, state = excluded.state, version = excluded.version, head = excluded.head`,
		original.ID, original.Port, state, original.Version, sealBatch(head))
}

// SetOriginalState moves an original on.
func (u *Unit) SetOriginalState(id int64, state string) {
	u.exec("update originals set state = ? where id = ?", state, id)
}

// Advance records that the records of an original before a position are published.
func (u *Unit) Advance(id, from, to int64) {
	u.consume("update originals set position = ? where id = ? and position = ? and state = 'ready'", to, id, from)
}

// Reopen has an original that was given up processed again from a position, by another version of the application.
func (u *Unit) Reopen(id, position int64, version string) {
	u.consume("update originals set state = 'ready', position = ?, version = ? where id = ? and state = 'done'", position, version, id)
}

// NextOriginal returns the oldest original that a port has yet to finish, or nil.
// One whose description is damaged comes with ErrDamaged and an empty Source.
func (s *Store) NextOriginal(ctx context.Context, port string) (*Original, error) {
	var head []byte
	original, err := one(ctx, s, func(o *Original) []any { return []any{&o.ID, &o.Port, &o.Version, &o.Position, &o.Holding, &head} },
		`select id, port, version, position,
			exists (select 1 from holds join work on batch = holder where original = originals.id and due = -1), head from originals
		where port = ? and state = 'ready' and state <> 'done' order by id limit 1`, port)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	original.Source = &message.Source{Name: fmt.Sprintf("original %016x", original.ID), Body: message.StoredBody(s.Stored(original.ID, 0))}
	batch, err := s.unsealBatch(head)
	if err == nil {
		original.Source = batch.Messages[0].Source
	}
	return &original, err
}

// Rewind drops the batches made of a held original, none of which was released, so that it can be read again.
func (u *Unit) Rewind(original int64) {
	u.exec(`delete from batches where id in (
		select holder from holds where original = ? and exists (select 1 from work where batch = holder and due = -1))`, original)
	u.exec("delete from work where due = -1 and batch in (select holder from holds where original = ?)", original)
}

// Release makes the held work of an original due.
func (u *Unit) Release(original int64) {
	u.exec("update work set due = 0 where due = -1 and batch in (select holder from holds where original = ?)", original)
}

type storedBody struct {
	store    *Store
	id, size int64
}

// Stored returns a body that WriteBody stored.
func (s *Store) Stored(original, size int64) message.Stored {
	return &storedBody{s, original, size}
}

func (b *storedBody) Original() int64 { return b.id }
func (b *storedBody) Size() int64     { return b.size }
func (b *storedBody) Open() io.Reader { return &chunkReader{body: b} }

type chunkReader struct {
	body         *storedBody
	number       int
	loaded       int64
	chunk, ahead []byte
	damage       error // of chunk
}

// Scan unseals a chunk where the driver has it, which spares a copy.
func (r *chunkReader) Scan(value any) error {
	sealed, _ := value.([]byte)
	r.chunk, r.damage = unseal(r.chunk, sealed)
	return nil
}

func (r *chunkReader) Read(into []byte) (int, error) {
	for len(r.ahead) == 0 {
		if r.loaded >= r.body.size {
			return 0, io.EOF
		}
		_, err := one(context.Background(), r.body.store, func(*struct{}) []any { return []any{r} },
			"select data from chunks where original = ? and number = ?", r.body.id, r.number)
		if err == nil {
			err = r.damage
		} else if errors.Is(err, ErrNotFound) {
			err = fault.Permanent.Wrap(err)
		}
		if err != nil {
			return 0, fmt.Errorf("reading the original at byte %d: %w", r.loaded, err)
		}
		r.ahead = r.chunk
		r.number++
		r.loaded += int64(len(r.chunk))
	}
	size := copy(into, r.ahead)
	r.ahead = r.ahead[size:]
	return size, nil
}
