package mail

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"trestle/internal/adapter"
	"trestle/internal/fault"
)

// Each arrival is stored with a receipt whose key is the mail's id, the hash of the mail and the part's number, so a server that
// reuses an id loses nothing. A mail that is left then gets a receipt under its id alone, and is not read again.
// Receipts end once a listing shows that their mail has gone.

// mailsInRound bounds the work that one session leaves unconfirmed.
const mailsInRound = 200

type round struct {
	*location
	adapter.Round
	intake   adapter.Intake
	receipts map[string]bool
}

func (l *location) Poll(ctx context.Context, in adapter.Intake) (adapter.Round, error) {
	r := &round{location: l, intake: in, receipts: map[string]bool{}, Round: adapter.Round{Wait: l.Every}}
	err := l.visit(ctx, func(box mailbox, items []item) error {
		if err := r.recall(ctx, items); err != nil {
			return err
		}
		taken, err := r.takeAll(ctx, box, items)
		return errors.Join(err, r.dispose(ctx, box, taken))
	})
	return r.Round, err
}

// recall loads the receipts, and ends those of mail that has gone.
func (r *round) recall(ctx context.Context, items []item) error {
	listed := make(map[string]bool, len(items))
	for _, mail := range items {
		listed[mail.id] = true
	}
	maps.DeleteFunc(r.passed, func(id string, _ adapter.Left) bool { return !listed[id] })
	receipts, err := r.intake.Receipts(ctx)
	var ended []string
	for _, receipt := range receipts {
		if id, _, _ := strings.Cut(receipt.Key, " "); listed[id] {
			r.receipts[receipt.Key] = true
		} else {
			ended = append(ended, receipt.Key)
		}
	}
	if err != nil || ended == nil {
		return err
	}
	return r.intake.Update(ctx, adapter.Change{End: ended})
}

func (r *round) takeAll(ctx context.Context, box mailbox, items []item) (taken []item, err error) {
	for _, mail := range items {
		if _, passed := r.passed[mail.id]; !passed && !r.receipts[mail.id] {
			if len(taken) == mailsInRound {
				r.More, r.Wait = true, 0
				break
			}
			stored, err := r.take(ctx, box, mail)
			if err != nil {
				return taken, err
			} else if stored {
				taken = append(taken, mail)
			}
		}
		if left, passed := r.passed[mail.id]; passed {
			r.Left = append(r.Left, left)
		}
	}
	return taken, nil
}

func (r *round) take(ctx context.Context, box mailbox, mail item) (stored bool, err error) {
	limit, name := int64(r.MaxSize), "mail "+mail.id
	var data []byte
	if mail.size <= limit {
		data, err = box.fetch(mail, limit)
	}
	switch {
	case refusedByServer(err): // one damaged mail must not hold back the others
		r.Left = append(r.Left, adapter.Left{Name: name, Reason: err.Error(), Fault: true})
		return false, nil
	case err != nil:
		return false, fault.Unreachable.Wrap(fmt.Errorf("reading %s: %w", name, err))
	case max(mail.size, int64(len(data))) > limit:
		r.passed[mail.id] = adapter.Left{Name: name, Reason: fmt.Sprintf("it is larger than max_size, %s", r.MaxSize), Fault: true}
		return false, nil
	case data == nil:
		return false, nil
	}
	arrivals, left := r.split(data)
	if len(arrivals) == 0 {
		r.passed[mail.id] = left
		return false, nil
	}
	hash := sha256.Sum256(data)
	var keys []string
	var fresh []*adapter.Arrival
	for _, part := range arrivals {
		if key := fmt.Sprintf("%s %x %s", mail.id, hash[:12], part.number); !r.receipts[key] {
			part.Receipts, keys, fresh = []adapter.Receipt{{Key: key}}, append(keys, key), append(fresh, part.Arrival)
		}
	}
	if err := r.intake.Take(ctx, fresh...); err != nil {
		return false, err
	}
	for _, key := range keys {
		r.receipts[key] = true
	}
	return true, nil
}

func (r *round) dispose(ctx context.Context, box mailbox, taken []item) error {
	if len(taken) == 0 {
		return nil
	}
	if r.After != "leave" {
		err := box.remove(taken)
		if err != nil {
			return fmt.Errorf("removing mail that is stored: %w", err)
		}
		// Some servers acknowledge a deletion that they do not make, so only the next listing ends the receipts.
		return nil
	}
	var change adapter.Change
	for _, mail := range taken {
		change.Put = append(change.Put, adapter.Receipt{Key: mail.id})
	}
	for key := range r.receipts {
		if id, _, ofPart := strings.Cut(key, " "); ofPart && slices.Contains(change.Put, adapter.Receipt{Key: id}) {
			change.End = append(change.End, key)
		}
	}
	return r.intake.Update(ctx, change)
}
