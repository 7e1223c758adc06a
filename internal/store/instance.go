package store

import (
	"context"
	"errors"
	"time"

	"trestle/internal/message"
)

// InstanceKey names an instance by its workflow's port and the message that started it.
type InstanceKey struct {
	Batch    int64
	Member   uint16
	Workflow string
}

const isInstance = "batch = ? and member = ? and workflow = ?"

func (k InstanceKey) args(before ...any) []any {
	return append(before, k.Batch, int64(k.Member), k.Workflow)
}
func (k *InstanceKey) columns() []any { return []any{&k.Batch, &k.Member, &k.Workflow} }

// Instance is a workflow instance that waits or is suspended.
type Instance struct {
	InstanceKey
	Version   string
	Wake      int64 // Unix microseconds, or 0
	Busy      bool
	Suspended bool
	Ending    bool // a person has terminated it
	Data      []byte
}

// Instance reads an instance, or returns nil. One that is damaged comes without Data.
func (s *Store) Instance(ctx context.Context, key InstanceKey) (*Instance, error) {
	instance, err := one(ctx, s, func(i *Instance) []any { return []any{&i.Version, &i.Wake, &i.Busy, &i.Suspended, &i.Ending, &i.Data} },
		"select version, wake, busy, suspended, ending, data from instances where "+isInstance, key.args()...)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	instance.InstanceKey = key
	instance.Data, _ = unseal(nil, instance.Data)
	return &instance, nil
}

// AddInstance stores a new instance.
func (u *Unit) AddInstance(i *Instance) {
	u.exec("insert into instances (version, wake, busy, suspended, data, batch, member, workflow, ending) values (?, ?, ?, ?, ?, ?, ?, ?, false)",
		i.args(i.Version, i.Wake, i.Busy, i.Suspended, seal(i.Data))...)
}

// UpdateInstance stores an instance's new state. The unit conflicts if a person has terminated it meanwhile.
func (u *Unit) UpdateInstance(i *Instance) {
	u.consume("update instances set wake = ?, busy = ?, suspended = ?, data = ? where not ending and "+isInstance,
		i.args(i.Wake, i.Busy, i.Suspended, seal(i.Data))...)
}

// HaltInstance marks an instance that cannot be read as suspended, and leaves its state as it is.
func (u *Unit) HaltInstance(key InstanceKey) {
	u.consume("update instances set wake = 0, suspended = true where not ending and "+isInstance, key.args()...)
}

// RemoveInstance removes an instance that has ended.
func (u *Unit) RemoveInstance(i *Instance, hasCells bool) {
	u.consume("delete from instances where ending = ? and "+isInstance, i.args(i.Ending)...)
	if hasCells {
		u.exec("delete from cells where "+isInstance, i.args()...)
	}
}

// EndInstance asks the engine to end an instance, if there is one.
func (u *Unit) EndInstance(key InstanceKey) {
	u.exec("update instances set ending = true, wake = 1 where "+isInstance, key.args()...)
}

// WakeBusy makes due the instances whose steps were under way when the last run ended.
func (u *Unit) WakeBusy(workflow string) {
	u.exec("update instances indexed by instances_busy set wake = 1 where workflow = ? and busy and not suspended", workflow)
}

// DueInstances returns up to limit instances whose time has come, and when the next one's comes after those (or the zero time).
// Given the id of a batch, it goes by the time at which that was published.
func (s *Store) DueInstances(ctx context.Context, workflow string, batch int64, limit int) (due []InstanceKey, next time.Time, err error) {
	now := time.Now().UnixMicro()
	if batch != 0 {
		now = min(now, batch/idsPerMicrosecond)
	}
	due, err = list(ctx, s, (*InstanceKey).columns,
		"select batch, member, workflow from instances where workflow = ? and wake > 0 and wake <= ? order by wake limit ?", workflow, now, limit)
	if err != nil {
		return nil, next, err
	}
	wake, err := one(ctx, s, single[int64], "select coalesce(min(wake), 0) from instances where workflow = ? and wake > 0 and wake > ?", workflow, now)
	if wake != 0 {
		next = time.UnixMicro(wake)
	}
	return due, next, err
}

// InstanceVersions returns the versions of the application that a workflow's instances are pinned to.
func (s *Store) InstanceVersions(ctx context.Context, workflow string) (versions []string, err error) {
	for last := ""; ; versions = append(versions, last) {
		last, err = one(ctx, s, single[string], "select version from instances where workflow = ? and version > ? order by version limit 1", workflow, last)
		if errors.Is(err, ErrNotFound) {
			return versions, nil
		} else if err != nil {
			return nil, err
		}
	}
}

// AddCell stores a large value of an instance.
func (u *Unit) AddCell(key InstanceKey, number int64, data []byte) {
	u.exec("insert into cells (number, data, batch, member, workflow) values (?, ?, ?, ?, ?)", key.args(number, seal(data))...)
}

// RemoveCell removes one.
func (u *Unit) RemoveCell(key InstanceKey, number int64) {
	u.exec("delete from cells where number = ? and "+isInstance, key.args(number)...)
}

// Cell reads one.
func (s *Store) Cell(ctx context.Context, key InstanceKey, number int64) ([]byte, error) {
	sealed, err := one(ctx, s, single[[]byte], "select data from cells where number = ? and "+isInstance, key.args(number)...)
	if err != nil {
		return nil, err
	}
	return unseal(nil, sealed)
}

// HoldFor keeps the originals that messages refer to for as long as an instance lasts.
func (u *Unit) HoldFor(key InstanceKey, messages []*message.Message) {
	u.hold(originalsOf(&message.Batch{Messages: messages}), key.Batch)
}

// Subscribe has messages with a correlation key find an instance.
func (u *Unit) Subscribe(instance InstanceKey, key string) {
	u.exec("insert into subscriptions (key, batch, member, workflow) values (?, ?, ?, ?)", instance.args(key)...)
}

// Unsubscribe undoes Subscribe.
func (u *Unit) Unsubscribe(instance InstanceKey, key string) {
	u.exec("delete from subscriptions where key = ? and "+isInstance, instance.args(key)...)
}

// Subscribers returns the instances of a workflow that wait on a correlation key.
func (s *Store) Subscribers(ctx context.Context, workflow, key string) ([]InstanceKey, error) {
	return list(ctx, s, (*InstanceKey).columns, "select batch, member, workflow from subscriptions where workflow = ? and key = ?", workflow, key)
}
