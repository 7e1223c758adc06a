package sql

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/database"
	"trestle/internal/fault"
)

// marker polls with a statement that changes what it returns. The rows are stored held, the transaction commits with its
// receipt, and they are released. After an interruption the receipt tells whether to release them or drop them.
type marker struct {
	poller
	log    *slog.Logger
	drains bool

	receipt database.Receipt // the last one; it has no lane until the held arrivals are settled
	// repeats says that the last drain gave the same rows twice, so the statement does not use them up.
	repeats bool
}

const (
	laneKey = "lane"
	// Runs of the statement share a transaction up to these bounds, so that ten rows a run do not cost three flushes each.
	sharedRows = 10000
	sharedTime = 200 * time.Millisecond
)

var errRepeats = errors.New("the statement gave the same rows again")

func (m *marker) Close() error {
	m.receipt = database.Receipt{}
	return nil
}

func (m *marker) Poll(ctx context.Context, in adapter.Intake) (adapter.Round, error) {
	more := false
	err := database.Use(ctx, m.c, func(s *database.Session) error {
		if err := m.resume(ctx, s, in); err != nil {
			return err
		}
		if there, err := m.available(ctx, s); err != nil || !there {
			return err
		}
		var held []string
		err := s.Transact(ctx, func(tx *database.Tx) (err error) {
			more, held, err = m.run(ctx, tx, in)
			return err
		})
		if err != nil || held == nil {
			return err
		}
		return in.Update(ctx, adapter.Change{Release: held})
	})
	if m.repeats = errors.Is(err, errRepeats); m.repeats {
		return adapter.Round{More: true}, nil
	} else if err != nil {
		return adapter.Round{}, errors.Join(err, m.Close())
	} else if more {
		return adapter.Round{More: true}, nil
	}
	return adapter.Round{Wait: m.settings.Every}, nil
}

func (m *marker) resume(ctx context.Context, s *database.Session, in adapter.Intake) error {
	if m.receipt.Lane != "" {
		return nil
	}
	stored, err := in.Receipts(ctx)
	if err != nil {
		return err
	}
	var change adapter.Change
	lane, verdicts := "", map[string]bool{}
	for _, receipt := range stored {
		if receipt.Key == laneKey {
			lane = receipt.Value
		} else if receipt.Held {
			if _, known := verdicts[receipt.Value]; !known {
				if verdicts[receipt.Value], err = m.settle(ctx, s, receipt.Value); err != nil {
					return err
				}
			}
			if verdicts[receipt.Value] {
				change.Release = append(change.Release, receipt.Key)
			} else {
				change.Void = append(change.Void, receipt.Key)
			}
		}
	}
	if lane == "" {
		lane = "poll/" + rand.Text()
		change.Put = []adapter.Receipt{{Key: laneKey, Value: lane}}
	}
	if len(change.Put)+len(verdicts) > 0 {
		if err := in.Update(ctx, change); err != nil {
			return err
		}
	}
	receipt := database.Receipt{Lane: lane}
	if m.settings.exactlyOnce() {
		receipt, err = s.OpenLane(ctx, lane)
	}
	m.receipt = receipt
	return err
}

func (m *marker) settle(ctx context.Context, s *database.Session, value string) (committed bool, err error) {
	var receipt database.Receipt
	if err := json.Unmarshal([]byte(value), &receipt); err != nil {
		return false, err
	}
	if committed, err = s.Settle(ctx, receipt); errors.Is(err, database.ErrAhead) {
		m.log.Warn("the store is behind the polled database, as after restoring a backup; rows that it was holding may be repeats", "connection", m.c.Name)
		return true, nil
	}
	return committed, err
}

// run runs the statement and stores its rows. It returns whether there may be more, and the receipts to release after the commit.
func (m *marker) run(ctx context.Context, tx *database.Tx, in adapter.Intake) (more bool, held []string, err error) {
	h := &harvest{renderer: renderer{shape: m.shape}}
	defer h.close()
	var last uint64
	for begun, runs := time.Now(), 0; runs < 2 || h.rows < sharedRows && time.Since(begun) < sharedTime; runs++ {
		before := h.rows
		if err := tx.Query(ctx, h, m.statement.Text); err != nil {
			return false, nil, err
		}
		fingerprint := h.endRun()
		if more = h.rows > before && m.drains && !m.repeats; !more {
			break
		} else if runs > 0 && fingerprint == last {
			return false, nil, errRepeats
		}
		last = fingerprint
	}
	if h.rows == 0 {
		return false, nil, nil
	}
	m.receipt.Number, m.receipt.Token = m.receipt.Number+1, rand.Text()
	if held, err = m.store(ctx, in, h); err == nil && held != nil {
		err = tx.Advance(ctx, m.receipt)
	}
	return more, held, err
}

func (m *marker) store(ctx context.Context, in adapter.Intake, h *harvest) (held []string, err error) {
	value, err := json.Marshal(m.receipt)
	for documents := range slices.Chunk(h.documents, takenTogether) {
		var arrivals []*adapter.Arrival
		if err == nil {
			arrivals, err = h.arrivals(documents, m.Address())
		}
		for _, arrival := range arrivals {
			if arrival.Held = m.settings.exactlyOnce(); arrival.Held {
				held = append(held, fmt.Sprint(m.receipt.Token, "/", len(held)))
				arrival.Receipts = []adapter.Receipt{{Key: held[len(held)-1], Value: string(value)}}
			}
		}
		if err == nil {
			err = fault.Unreachable.Wrap(in.Take(ctx, arrivals...))
		}
	}
	return held, err
}
