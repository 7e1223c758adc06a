package sql

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/database"
	"trestle/internal/fault"
	"trestle/internal/setting"
)

// follower polls by a rising key, and changes nothing. A sweep reads page after page from the floor to the end, and
// drops the rows that it knows. A row that commits late has a key below the end of some sweep, so the floor rises
// to that end only after another sweep has begun a whole overlap later.
type follower struct {
	poller
	trail *trail              // nil until it is read from the receipts
	known map[rowID]string    // the receipt that holds each row above the floor
	sweep *sweep              // nil between sweeps
	notes map[string]struct{} // the receipts that hold rows
	limit int                 // on the rows of a page, if the query spells it out
}

// trail is the stored position.
type trail struct {
	Floor key    `json:"floor"`
	Ends  []mark `json:"ends,omitempty"`
}

type mark struct {
	Key key       `json:"key"`
	At  time.Time `json:"at"`
}

type sweep struct {
	begun   time.Time
	after   key
	longest int             // the most rows in a page
	met     map[string]bool // the receipts of the rows read
}

const (
	trailKey    = "trail"
	knownPrefix = "known/"
)

var (
	orderBy  = regexp.MustCompile(`(?is)\border\s+by\b`)
	rowLimit = regexp.MustCompile(`(?is)^\s*select\s+(?:distinct\s+)?top[\s(]+(\d+)|\b(?:limit|fetch\s+(?:first|next))\s+(\d+)[^)]*$`)
)

func newFollower(base poller) (*follower, error) {
	names, key := base.statement.Parameters, base.settings.Key
	if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return !strings.EqualFold(name, key) }) ||
		startsWithSelect.MatchString(base.settings.Statement) && !orderBy.MatchString(base.settings.Statement) {
		return nil, setting.Wrong("poll", fmt.Errorf("with a key, the query needs the form: where %s > :%[1]s order by %[1]s", key))
	}
	f := &follower{poller: base}
	if found := rowLimit.FindStringSubmatch(base.settings.Statement); found != nil {
		f.limit, _ = strconv.Atoi(found[1] + found[2]) // too many digits are no limit
	}
	return f, nil
}

func (f *follower) Close() error {
	f.trail, f.known, f.sweep, f.notes = nil, nil, nil, nil
	return nil
}

func (f *follower) Poll(ctx context.Context, in adapter.Intake) (adapter.Round, error) {
	err := f.load(ctx, in)
	if err == nil {
		err = f.next(ctx, in)
	}
	if err != nil {
		return adapter.Round{}, errors.Join(err, f.Close())
	} else if f.sweep != nil {
		return adapter.Round{More: true}, nil
	}
	return adapter.Round{Wait: f.settings.Every}, nil
}

func (f *follower) load(ctx context.Context, in adapter.Intake) error {
	if f.trail != nil {
		return nil
	}
	receipts, err := in.Receipts(ctx)
	f.trail, f.known, f.notes = &trail{Floor: key{Text: f.settings.Start, Kind: database.Integer}}, map[rowID]string{}, map[string]struct{}{}
	for _, receipt := range receipts {
		if receipt.Key == trailKey {
			err = errors.Join(err, json.Unmarshal([]byte(receipt.Value), f.trail))
		} else if strings.HasPrefix(receipt.Key, knownPrefix) {
			f.remember(receipt)
		}
	}
	return err
}

func (f *follower) remember(receipt adapter.Receipt) {
	f.notes[receipt.Key] = struct{}{}
	for _, id := range decodeIDs(receipt.Value) {
		f.known[id] = receipt.Key
	}
}

// next reads and stores one page.
func (f *follower) next(ctx context.Context, in adapter.Intake) error {
	p := &page{follower: f, harvest: harvest{renderer: renderer{shape: f.shape}}}
	defer p.close()
	err := database.Use(ctx, f.c, func(s *database.Session) error {
		if f.sweep == nil {
			if there, err := f.available(ctx, s); err != nil || !there {
				return err
			}
			f.sweep = &sweep{begun: time.Now(), after: f.trail.Floor, met: map[string]bool{}}
		}
		return s.Query(ctx, p, f.statement.Text, slices.Repeat([]any{f.sweep.after.argument()}, len(f.statement.Parameters))...)
	})
	if err != nil || f.sweep == nil {
		return err
	}
	if err := f.store(ctx, in, p); err != nil {
		return err
	}
	if p.count > 1 && p.count == f.limit && p.beforeLast.Text == "" {
		return fault.Halted.Wrap(fmt.Errorf("all %d rows of a page have the %s %q, so further ones would be missed: raise the query's limit", p.count, f.settings.Key, p.last.Text))
	}
	s := f.sweep
	if p.count > 0 && p.count >= s.longest && p.last != s.after {
		// The page may have been cut among rows of its last key, so the next starts before those.
		if s.longest = p.count; p.beforeLast.Text == "" || p.beforeLast == s.after {
			s.after = p.last
		} else {
			s.after = p.beforeLast
		}
		return nil
	}
	if p.count > 0 {
		s.after = p.last
	}
	return f.finish(ctx, in)
}

func (f *follower) store(ctx context.Context, in adapter.Intake, p *page) error {
	for first := 0; first < len(p.documents); first += takenTogether {
		arrivals, err := p.arrivals(p.documents[first:min(first+takenTogether, len(p.documents))], f.Address())
		if err != nil {
			return err
		}
		for i, arrival := range arrivals {
			arrival.Receipts = []adapter.Receipt{{Key: knownPrefix + rand.Text(), Value: encodeIDs(p.ids[first+i])}}
		}
		if err := in.Take(ctx, arrivals...); err != nil {
			return err
		}
		for _, arrival := range arrivals {
			f.remember(arrival.Receipts[0])
			f.sweep.met[arrival.Receipts[0].Key] = true
		}
	}
	return nil
}

// finish ends a sweep: it raises the floor as far as is safe, and forgets the rows that no longer come.
func (f *follower) finish(ctx context.Context, in adapter.Intake) error {
	s, t, changed := f.sweep, f.trail, false
	f.sweep = nil
	for len(t.Ends) > 0 && s.begun.Sub(t.Ends[0].At) >= f.settings.Overlap {
		t.Floor, t.Ends, changed = t.Ends[0].Key, t.Ends[1:], true
	}
	if last := len(t.Ends) - 1; last < 0 && s.after != t.Floor || last >= 0 && s.after != t.Ends[last].Key {
		t.Ends, changed = append(t.Ends, mark{s.after, time.Now()}), true
	}
	var change adapter.Change
	for note := range f.notes {
		if !s.met[note] {
			change.End = append(change.End, note)
			delete(f.notes, note)
		}
	}
	if change.End != nil {
		maps.DeleteFunc(f.known, func(_ rowID, note string) bool { return !s.met[note] })
		if len(f.known) == 0 {
			f.known = map[rowID]string{} // which frees what a backlog took
		}
	} else if !changed {
		return nil
	}
	value, err := json.Marshal(t)
	if err != nil {
		return err
	}
	change.Put = []adapter.Receipt{{Key: trailKey, Value: string(value)}}
	return in.Update(ctx, change)
}
