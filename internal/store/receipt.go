package store

import (
	"context"
	"errors"
	"time"
)

// Receipt is a location's note about something it took.
type Receipt struct {
	Key, Value string
	Held       int64 // the original that waits on it, or 0
}

// Receipts returns the receipts of a location.
func (s *Store) Receipts(ctx context.Context, location string) ([]Receipt, error) {
	return list(ctx, s, func(r *Receipt) []any { return []any{&r.Key, &r.Value, &r.Held} },
		"select key, value, held from receipts where location = ?", location)
}

// PutReceipt stores a receipt, in place of any with its key.
func (u *Unit) PutReceipt(location string, receipt Receipt) {
	u.exec(`insert into receipts values (?, ?, ?, ?) on conflict (location, key) do update set value = excluded.value, held = excluded.held`,
		location, receipt.Key, receipt.Value, receipt.Held)
}

// EndReceipt removes a receipt.
func (u *Unit) EndReceipt(location, key string) {
	u.exec("delete from receipts where location = ? and key = ?", location, key)
}

// DecideReceipt removes a receipt, and makes the original that it held ready or void.
func (u *Unit) DecideReceipt(location, key string, release bool) {
	state := "void"
	if release {
		state = Ready
	}
	u.exec("update originals set state = ? where state = 'held' and id in (select held from receipts where location = ? and key = ?)",
		state, location, key)
	u.EndReceipt(location, key)
}

// Seen reports whether a key that guards against duplicates is still remembered.
func (s *Store) Seen(ctx context.Context, scope, key string) (bool, error) {
	_, err := one(ctx, s, single[int64], "select expires from seen_keys where scope = ? and key = ? and expires > ?",
		scope, key, time.Now().UnixMicro())
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

const rememberKey = `insert into seen_keys values (?, ?, ?)
	on conflict (scope, key) do update set expires = excluded.expires where seen_keys.expires <= ?`

// Remember stores such a key. The unit conflicts if it is remembered already.
func (u *Unit) Remember(scope, key string, lifetime time.Duration) {
	now := time.Now()
	u.consume(rememberKey, scope, key, now.Add(lifetime).UnixMicro(), now.UnixMicro())
}

// Forget removes such a key.
func (u *Unit) Forget(scope, key string) {
	u.exec("delete from seen_keys where scope = ? and key = ?", scope, key)
}
