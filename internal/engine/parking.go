package engine

import (
	"maps"
	"slices"

	"trestle/internal/expr"
	"trestle/internal/message"
	"trestle/internal/store"
	"trestle/internal/workflow"
)

// Messages for an instance that is not ready for them stay in the backlog, parked under their correlation key. In the
// instance itself they would be written again at each commit, and once more for each instance that they outlast.

// park adds a message to parked if it has to wait: for its instance, or behind others that do.
func (r *round) park(m *message.Message, from store.Work, parked map[string]message.Members) (waits bool, err error) {
	key, ok := r.parkingKey(m, from)
	if !ok {
		return false, nil
	}
	if waits = len(parked[key]) > 0 || from.Key == "" && r.parked[key]+r.parking[key] > 0; !waits {
		waits, err = r.congested(key)
	}
	if waits = waits && slices.ContainsFunc(r.receives, func(filter *expr.Filter) bool {
		matches, _ := filter.Match(m) // dispatching reports an error
		return matches
	}); waits {
		members := parked[key]
		members.Add(m.ID.Member)
		parked[key] = members
	}
	return waits, err
}

// parkingKey returns the one key by which a message finds its instance. Resumed messages, answers and starts never wait.
func (r *round) parkingKey(m *message.Message, from store.Work) (string, bool) {
	if len(r.correlations) != 1 || from.Due == store.DueFirst && from.Key == "" || r.guard.condemned() {
		return "", false
	}
	_, answers := workflow.AnswerTo(m)
	_, starts := m.Own.Get(workflow.Arguments)
	key, ok := workflow.Key(r.correlations[0], m.Get)
	return parkedUnder + key, ok && !answers && !starts
}

// parkedUnder comes before a correlation key, which may itself be empty.
const parkedUnder = "#"

func (r *round) congested(key string) (bool, error) {
	subscribers, err := r.subscribers(key[len(parkedUnder):])
	return len(subscribers) == 1 && subscribers[0].Instance != nil && subscribers[0].Congested(), err
}

// storeParked follows the consuming of some members of a portion.
func (r *round) storeParked(p *portion, taken message.Members, parked map[string]message.Members) {
	if p.work.Key != "" {
		r.parking[p.work.Key] -= taken.Count()
	}
	for key, members := range parked {
		work := p.work
		if work.Key != key {
			work.ID, work.Key = 0, key
			if p.batch != nil && members.Count()*scattered <= len(p.batch.Messages) {
				work.Extract = store.Extract(p.batch, members)
			}
		} else if rest := p.work.Members.Without(taken); rest.Count() > 0 {
			// What the round had no room for must stay behind these.
			r.out.ConsumeWork(work)
			r.parking[key] -= rest.Count()
			for member := range rest.All() {
				members.Add(member)
			}
		}
		work.Due, work.Members = store.DueParked, members
		r.parking[key] += members.Count()
		r.out.AddWork(work)
	}
}

// unpark lets the next messages come for each key that this round may have made ready for them.
func (r *round) unpark() error {
	if len(r.parked)+len(r.parking) == 0 {
		return nil
	}
	keys := slices.Collect(maps.Keys(r.parking))
	for _, l := range r.touched {
		for _, key := range slices.Concat(l.storedKeys, l.keys) {
			keys = append(keys, parkedUnder+key)
		}
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if r.parked[key]+r.parking[key] == 0 {
			continue
		}
		if congested, err := r.congested(key); err != nil {
			return err
		} else if !congested {
			r.out.Unpark(r.key, key)
		}
	}
	r.out.then(func() {
		for key, change := range r.parking {
			if r.parked[key] += change; r.parked[key] == 0 {
				delete(r.parked, key)
			}
		}
	})
	return nil
}
