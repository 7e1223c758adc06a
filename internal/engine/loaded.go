package engine

import (
	"context"
	"runtime"
	"strconv"
	"sync"
	"weak"

	"golang.org/x/sync/singleflight"

	"trestle/internal/message"
	"trestle/internal/store"
)

// loaded reads batches from the store. Subscribers that work on one batch at the same time share it.
type loaded struct {
	store   *store.Store
	reading singleflight.Group
	inUse   sync.Map // by id, a weak.Pointer to each
}

func (l *loaded) batch(ctx context.Context, id int64) (*message.Batch, error) {
	if known, ok := l.inUse.Load(id); ok {
		if batch := known.(weak.Pointer[message.Batch]).Value(); batch != nil {
			return batch, nil
		}
	}
	read, err, _ := l.reading.Do(strconv.FormatInt(id, 10), func() (any, error) {
		batch, err := l.store.Batch(ctx, id)
		if err == nil {
			pointer := weak.Make(batch)
			l.inUse.Store(id, pointer)
			runtime.AddCleanup(batch, func(id int64) { l.inUse.CompareAndDelete(id, pointer) }, id)
		}
		return batch, err
	})
	return read.(*message.Batch), err
}
