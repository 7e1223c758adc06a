package files

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/adapter/files/vfs"
	"trestle/internal/fault"
)

const temporaryStart = ".trestle"

// publisher writes each file under a temporary name, flushes, records that, and renames.
// From the record on, a temporary file that is missing has been delivered.
type publisher struct {
	target
	renamer vfs.Renamer
}

var _ adapter.Settler = (*publisher)(nil)

// publication is the stored intent of an attempt.
type publication struct {
	Folders []string `json:"folders"`
	In      []int    `json:"in"` // each message's place in Folders, or -1 if it has no file
	// Written lists the messages whose temporary files are whole. It is empty until all are flushed.
	Written []int `json:"written,omitempty"`
	// Settled says that Written now lists those that were delivered.
	Settled bool `json:"settled,omitempty"`

	prefix string
}

func temporaryPrefix(attempt *adapter.Attempt) string {
	lane := sha256.Sum256([]byte(attempt.Lane))
	return fmt.Sprintf("%s-%x-%d-", temporaryStart, lane[:8], attempt.Number)
}

func (p *publication) temporary(i int) string {
	return path.Join(p.Folders[p.In[i]], fmt.Sprintf("%s%d.tmp", p.prefix, i))
}

func (p *publication) withdrawn(i int) string { return p.temporary(i) + ".void" }

func record(ctx context.Context, attempt *adapter.Attempt, intent any) error {
	data, err := json.Marshal(intent)
	if err != nil {
		return err
	}
	return attempt.Record(ctx, data)
}

func (p *publisher) Deliver(ctx context.Context, attempt *adapter.Attempt) error {
	plan, names := p.plan(attempt)
	// Recording first lets Settle clear up after a crash during the writing.
	if err := record(ctx, attempt, plan); err != nil {
		return err
	}
	if err := p.write(ctx, attempt, plan, names); err != nil {
		return err
	}
	if err := record(ctx, attempt, plan); err != nil {
		return err
	}
	var published []string
	var delivered []int
	for _, i := range plan.Written {
		if attempt.Errors[i] != nil {
			continue
		}
		if err := p.renamer.Rename(ctx, plan.temporary(i), names[i], p.mode); err == nil {
			published, delivered = append(published, names[i]), append(delivered, i)
		} else if _, err := p.fail(ctx, attempt, i, names[i], err); err != nil {
			return err
		}
	}
	if err := flush(p.fs, nil, published); err != nil || len(delivered) == len(plan.Written) {
		return err
	}
	plan.Written, plan.Settled = delivered, true
	if err := record(ctx, attempt, plan); err != nil {
		return err
	}
	return p.clear(ctx, plan)
}

func (p *publisher) plan(attempt *adapter.Attempt) (*publication, []string) {
	plan := &publication{In: slices.Repeat([]int{-1}, attempt.Count), prefix: temporaryPrefix(attempt)}
	names, places, now := make([]string, attempt.Count), map[string]int{}, time.Now()
	for i, m := range attempt.Messages {
		var err error
		if names[i], err = p.namer.name(m, now); err != nil {
			if attempt.Fail(i, err) {
				continue
			}
			break
		}
		folder := path.Dir(names[i])
		if _, known := places[folder]; !known {
			places[folder], plan.Folders = len(plan.Folders), append(plan.Folders, folder)
		}
		plan.In[i] = places[folder]
	}
	return plan, names
}

func (p *publisher) write(ctx context.Context, attempt *adapter.Attempt, plan *publication, names []string) error {
	var temporaries []string
	for i, m := range attempt.Messages {
		if attempt.Errors[i] != nil {
			continue
		}
		temporary, content := plan.temporary(i), &counted{Reader: m.Body.Open()}
		err := p.fs.Write(ctx, temporary, content, vfs.Put{Mode: vfs.Overwrite})
		if err == nil {
			err = p.confirm(ctx, temporary, content.size)
		}
		if err == nil {
			plan.Written, temporaries = append(plan.Written, i), append(temporaries, temporary)
		} else if _, err := p.fail(ctx, attempt, i, names[i], err); err != nil {
			return err
		} else {
			_ = p.fs.Remove(ctx, temporary) // most likely it was never made
		}
	}
	return flush(p.fs, temporaries, temporaries)
}

func (p *publisher) Settle(ctx context.Context, attempt *adapter.Attempt, intent []byte) ([]bool, error) {
	plan := &publication{prefix: temporaryPrefix(attempt)}
	if err := readIntent(intent, plan, func() bool { return len(plan.In) == attempt.Count }); err != nil {
		return nil, err
	}
	if !plan.Settled && len(plan.Written) > 0 {
		if err := p.judge(ctx, plan); err != nil {
			return nil, err
		}
		// The verdict is stored before the evidence for it is removed.
		if err := record(ctx, attempt, plan); err != nil {
			return nil, err
		}
	}
	delivered := make([]bool, attempt.Count)
	for _, i := range plan.Written {
		delivered[i] = true
	}
	// Nothing was renamed if nothing is delivered, so a server that is away need not hold up the backup.
	if err := p.clear(ctx, plan); err != nil && (len(plan.Written) > 0 || ctx.Err() != nil) {
		return nil, err
	}
	return delivered, nil
}

func readIntent(intent []byte, into any, fits func() bool) error {
	if json.Unmarshal(intent, into) != nil || !fits() {
		return fault.Halted.Wrap(errors.New("an interrupted delivery was made with other settings; put the port's `to` back as it was until that is settled"))
	}
	return nil
}

// judge withdraws each temporary file that is still there by renaming it, which a delayed rename of ours cannot then overtake.
func (p *publisher) judge(ctx context.Context, plan *publication) error {
	if local, ok := p.fs.(*vfs.Local); ok {
		if _, err := local.Stat(ctx, p.namer.folder); err != nil {
			return fault.Unreachable.Wrap(fmt.Errorf("an interrupted delivery cannot be settled until its folder is back: %w", err))
		}
	}
	var delivered []int
	var names []string
	for _, i := range plan.Written {
		err := p.renamer.Rename(ctx, plan.temporary(i), plan.withdrawn(i), vfs.Overwrite)
		if errors.Is(err, fs.ErrNotExist) {
			_, err = p.fs.Stat(ctx, plan.withdrawn(i))
		} else if err != nil && !fault.Of(err).Waits() { // where renaming is refused, it was refused before
			_, err = p.fs.Stat(ctx, plan.temporary(i))
		}
		if errors.Is(err, fs.ErrNotExist) {
			delivered = append(delivered, i)
		} else if err != nil {
			return err
		}
		names = append(names, plan.temporary(i))
	}
	plan.Written, plan.Settled = delivered, true
	return flush(p.fs, nil, names)
}

// clear removes what is left of the messages that were not delivered.
func (p *publisher) clear(ctx context.Context, plan *publication) error {
	for i, place := range plan.In {
		if _, delivered := slices.BinarySearch(plan.Written, i); delivered || place < 0 {
			continue
		}
		for _, name := range []string{plan.temporary(i), plan.withdrawn(i)} {
			if err := unlessMissing(p.fs.Remove(ctx, name)); fault.Of(err).Waits() {
				return err
			} else if err != nil && fault.Of(err) != fault.Permanent {
				p.log.Warn("a temporary file could not be removed", "error", p.Address()+": "+err.Error())
			}
		}
	}
	return nil
}
