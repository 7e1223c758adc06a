package store

import (
	"context"
	"time"
)

// Purge removes a small part of the history from before a time, and reports whether more may be left.
// It spares whatever is waiting or suspended, and the originals that those came from.
func (s *Store) Purge(ctx context.Context, before time.Time) (more bool, err error) {
	limit := idAt(before)
	// A batch's age counts from its last event, so that a message resumed today keeps its trail.
	const oldBatches = `select id from batches where id < ? and ` + finished + `
		and not exists (select 1 from events where batch = batches.id and events.id >= ?) order by id limit 200`
	const oldOriginals = `select id from originals where state <> 'done' and state = 'void' union all
		select id from originals where id < ? and state = 'done' and not exists (
			select 1 from holds where original = originals.id and holder in (select id from batches where id = holder))
		limit 100`
	batches, err := list(ctx, s, single[int64], oldBatches, limit, limit)
	if err != nil {
		return false, err
	}
	originals, err := list(ctx, s, single[int64], oldOriginals, limit)
	if err != nil {
		return false, err
	}
	unit := s.NewUnit()
	for _, id := range batches {
		unit.exec("delete from batches where id = ?", id)
		unit.exec("delete from events where batch = ?", id)
	}
	unit.do(func(tx *transaction) error { return purgeOriginals(tx, originals) })
	unit.do(func(tx *transaction) error {
		segments, err := tx.change("delete from segments where first in (select first from segments where first < ? and last < ? limit 20)", limit, limit)
		if err != nil {
			return err
		}
		keys, err := tx.change("delete from seen_keys where (scope, key) in (select scope, key from seen_keys where expires < ? limit 2000)",
			time.Now().UnixMicro())
		more = int(segments+keys)+len(batches)+len(originals) > 0
		return err
	})
	err = s.Commit(ctx, unit)
	return more, err
}

func purgeOriginals(tx *transaction, ids []int64) error {
	room := int64(64) // chunks: one original can have thousands
	for _, id := range ids {
		removed, err := tx.change("delete from chunks where original = ? and number in (select number from chunks where original = ? limit ?)", id, id, room)
		if room -= removed; err != nil || room == 0 {
			return err
		}
		if err = tx.exec("delete from holds where original = ?", id); err == nil {
			err = tx.exec("delete from originals where id = ?", id)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
