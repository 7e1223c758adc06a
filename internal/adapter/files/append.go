package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"path"
	"slices"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/adapter/files/vfs"
	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/xml/tree"
)

// appender adds an attempt's messages to each file in one write, having recorded where that starts and what it holds.
type appender struct {
	target
	buffer []byte
}

var _ adapter.Settler = (*appender)(nil)

// appending is the stored intent of an attempt.
type appending struct {
	Additions []*addition `json:"additions"`
	Settled   bool        `json:"settled,omitempty"`
}

// addition is what one attempt adds to one file.
type addition struct {
	Name      string   `json:"name"`
	Members   [][2]int `json:"members"` // ranges of messages, without their ends
	Offset    int64    `json:"offset"`
	Proof     proof    `json:"proof"`
	Delivered bool     `json:"delivered,omitempty"`

	pieces []piece
}

// piece is bytes in memory, or a large body less its start.
type piece struct {
	data   []byte
	stored message.Stored
	skip   int64
}

func (a *addition) members(yield func(int) bool) {
	for _, span := range a.Members {
		for i := span[0]; i < span[1]; i++ {
			if !yield(i) {
				return
			}
		}
	}
}

// Limit implements adapter.Limiter.
func (a *appender) Limit() int {
	if a.local {
		return math.MaxInt32
	}
	return 1000
}

func (a *appender) Deliver(ctx context.Context, attempt *adapter.Attempt) error {
	additions := a.group(attempt)
	defer a.lock(additions)()
	a.buffer = a.buffer[:0]
	var plan appending
	for _, add := range additions {
		if err := a.prepare(ctx, attempt, add); err == nil {
			plan.Additions = append(plan.Additions, add)
		} else if err := a.failAll(ctx, attempt, add, err); err != nil {
			return err
		}
	}
	if err := record(ctx, attempt, plan); err != nil {
		return err
	}
	var written, created []string
	for _, add := range plan.Additions {
		if attempt.Errors[add.Members[0][0]] != nil {
			continue
		}
		if err := a.write(ctx, add); err != nil {
			if err := a.failAll(ctx, attempt, add, err); err != nil {
				return err
			}
		} else if written = append(written, add.Name); add.Offset == 0 {
			created = append(created, add.Name)
		}
	}
	if cap(a.buffer) > 8<<20 {
		a.buffer = nil
	}
	return flush(a.fs, written, created)
}

// group sorts the messages by file. An ordered attempt ends where it comes back to a file that it had left.
func (a *appender) group(attempt *adapter.Attempt) (additions []*addition) {
	byName, now := map[string]*addition{}, time.Now()
	var last *addition
	for i, m := range attempt.Messages {
		name, err := a.namer.name(m, now)
		if err == nil && (last == nil || last.Name != name) {
			if last = byName[name]; last == nil {
				last = &addition{Name: name}
				byName[name], additions = last, append(additions, last)
			} else if attempt.Ordered {
				err = adapter.ErrNotTried
			}
		}
		if err != nil {
			if !attempt.Fail(i, err) {
				break
			}
		} else if end := len(last.Members) - 1; end >= 0 && last.Members[end][1] == i {
			last.Members[end][1]++
		} else {
			last.Members = append(last.Members, [2]int{i, i + 1})
		}
	}
	return additions
}

func (a *appender) lock(additions []*addition) (unlock func()) {
	names := map[string]bool{}
	for _, add := range additions {
		if local, ok := a.fs.(*vfs.Local); ok {
			names[local.Path(add.Name)] = true
		} else {
			names[address(a.c, add.Name)] = true
		}
	}
	return appendLocks.lock(slices.Sorted(maps.Keys(names)))
}

func (a *appender) failAll(ctx context.Context, attempt *adapter.Attempt, add *addition, cause error) error {
	for i := range add.members {
		if attempt.Errors[i] != nil {
			break
		}
		if _, err := a.fail(ctx, attempt, i, add.Name, cause); err != nil {
			return err
		}
	}
	return nil
}

func (a *appender) size(ctx context.Context, name string) (int64, error) {
	entry, err := a.fs.Stat(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err == nil && entry.Kind != vfs.File {
		return 0, fmt.Errorf("%s is not a plain file", address(a.c, name))
	}
	return entry.Size, err
}

// prepare finds where the addition starts, and gathers its bytes.
func (a *appender) prepare(ctx context.Context, attempt *adapter.Attempt, add *addition) (err error) {
	if add.Offset, err = a.size(ctx, add.Name); err != nil {
		return err
	}
	from, empty := len(a.buffer), add.Offset == 0
	for i := range add.members {
		m := attempt.Messages[i]
		skip := m.Preamble
		if empty {
			skip = 0
		}
		if stored := m.Body.Stored(); stored != nil {
			add.pieces = append(add.pieces, piece{data: a.buffer[from:]}, piece{stored: stored, skip: int64(skip)})
			from = len(a.buffer)
		} else if m.Body.IsTree() {
			doc, _ := m.Body.Tree() // it has one
			a.buffer = doc.AppendXML(a.buffer, tree.Root)
		} else {
			data, _ := m.Body.Bytes() // only a stored body can fail
			a.buffer = append(a.buffer, data[min(skip, len(data)):]...)
		}
		a.buffer = append(a.buffer, m.Separator...)
		empty = empty && len(add.pieces) == 0 && len(a.buffer) == from
	}
	add.pieces = append(add.pieces, piece{data: a.buffer[from:]})
	add.Proof, err = prove(add.open(), add.Offset, !a.local)
	return err
}

func (a *addition) open() io.Reader {
	if len(a.pieces) == 1 {
		return bytes.NewReader(a.pieces[0].data)
	}
	readers := make([]io.Reader, len(a.pieces))
	for i, piece := range a.pieces {
		if readers[i] = bytes.NewReader(piece.data); piece.stored != nil {
			readers[i] = &skipping{piece.stored.Open(), piece.skip}
		}
	}
	return io.MultiReader(readers...)
}

type skipping struct {
	from io.Reader
	skip int64
}

func (s *skipping) Read(p []byte) (int, error) {
	if s.skip > 0 {
		if _, err := io.CopyN(io.Discard, s.from, s.skip); err != nil {
			return 0, err
		}
		s.skip = 0
	}
	return s.from.Read(p)
}

// write returns an error that concerns one file only if that file is as it was. Otherwise Settle must look.
func (a *appender) write(ctx context.Context, add *addition) error {
	err := a.fs.Write(ctx, add.Name, add.open(), vfs.Put{Mode: vfs.Append})
	if err == nil {
		return fault.Unreachable.Wrap(a.confirm(ctx, add.Name, add.Offset+add.Proof.Size))
	}
	size, sizeErr := a.size(ctx, add.Name)
	if sizeErr == nil && size == add.Offset {
		return err
	}
	if sizeErr == nil && size > add.Offset && a.local { // a full disk, most likely; under the lock the tail can only be ours
		err = errors.Join(err, a.cut(ctx, add))
	}
	return fault.Unreachable.Wrap(err)
}

func (a *appender) Settle(ctx context.Context, attempt *adapter.Attempt, intent []byte) ([]bool, error) {
	var plan appending
	if err := readIntent(intent, &plan, func() bool { return bytes.HasPrefix(intent, []byte(`{"additions"`)) }); err != nil {
		return nil, err
	}
	if !plan.Settled {
		defer a.lock(plan.Additions)()
		for _, add := range plan.Additions {
			if err := a.settle(ctx, add); err != nil {
				return nil, err
			}
		}
		plan.Settled = true // the files may change before we are asked again
		if err := record(ctx, attempt, plan); err != nil {
			return nil, err
		}
	}
	delivered := make([]bool, attempt.Count)
	for _, add := range plan.Additions {
		for i := range add.members {
			delivered[i] = add.Delivered
		}
	}
	return delivered, nil
}

// settle finds an addition whole, or else takes back what there is of it. It cuts nothing that it cannot show to be its own.
func (a *appender) settle(ctx context.Context, add *addition) error {
	size, err := a.size(ctx, add.Name)
	if err != nil || size == add.Offset {
		return err
	}
	var ours int64
	if size > add.Offset {
		tail, err := a.fs.Open(ctx, add.Name, add.Offset)
		if err != nil {
			return err
		}
		ours, err = add.Proof.matching(tail, add.Offset)
		if err = errors.Join(err, tail.Close()); err != nil {
			return err
		}
	}
	switch {
	case size > add.Offset && ours == add.Proof.Size:
		add.Delivered = true
	case add.Offset+ours == size:
		if err := a.cut(ctx, add); err != nil {
			return err
		}
	default:
		a.log.Warn("a file was changed by something else during an interrupted append, which is made again; look for a repeat",
			"file", address(a.c, add.Name), "offset", add.Offset)
	}
	return flush(a.fs, []string{add.Name}, []string{add.Name})
}

// cut takes a file back to where an addition starts. Where files cannot be shortened, it is replaced by a copy of its start.
func (a *appender) cut(ctx context.Context, add *addition) error {
	if truncater, ok := a.fs.(vfs.Truncater); ok {
		return truncater.Truncate(ctx, add.Name, add.Offset)
	}
	renamer, ok := a.fs.(vfs.Renamer)
	if !ok { // an object store appends all or nothing, so this is another writer's
		return nil
	}
	start, err := a.fs.Open(ctx, add.Name, 0)
	if err != nil {
		return err
	}
	defer start.Close() // only read
	temporary := path.Join(path.Dir(add.Name), temporaryStart+"-"+path.Base(add.Name))
	if err := a.fs.Write(ctx, temporary, io.LimitReader(start, add.Offset), vfs.Put{Mode: vfs.Overwrite}); err != nil {
		return err
	}
	if err := errors.Join(start.Close(), a.confirm(ctx, temporary, add.Offset)); err != nil {
		return err
	}
	return renamer.Rename(ctx, temporary, add.Name, vfs.Overwrite)
}
