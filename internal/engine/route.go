package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"trestle/internal/expr"
	"trestle/internal/message"
	"trestle/internal/store"
	"trestle/internal/workflow"
)

// subscriber is a send port or a workflow, as routing sees it.
type subscriber struct {
	key        string
	filters    []*expr.Filter // any may match
	activation *expr.Filter   // the one of them that starts a workflow
	sends      bool           // it is a send port
	archive    bool
	worker     *worker
	// lagging is set while it reads its batches from the store, because it did not keep up with those in memory.
	lagging atomic.Bool
}

type subscription struct {
	*subscriber
	filter       *expr.Filter
	takesReplies bool
}

// router finds the subscribers of a message. A filter that needs a property to have one of
// a few values is looked at only for messages that have such a value.
type router struct {
	named     map[[2]string]*subscriber // by kind and name
	all       []*subscription
	unindexed []*subscription
	indexes   []index
}

type index struct {
	property string
	kind     message.Kind
	all      []*subscription
	byValue  map[string][]*subscription
}

func newRouter(subscribers []*subscriber) *router {
	r := &router{named: map[[2]string]*subscriber{}}
	demand := map[expr.Key]int{}
	for _, s := range subscribers {
		kind, name := store.SplitPort(s.key)
		r.named[[2]string{kind, name}] = s
		for _, filter := range s.filters {
			names := filter.Uses().Names
			r.all = append(r.all, &subscription{s, filter, slices.Contains(names, message.SendPortName) || slices.Contains(names, message.MessageType)})
			for _, key := range slices.Concat(filter.Needs()...) {
				demand[key]++
			}
		}
	}
	crowding := func(keys []expr.Key) (sum int) {
		for _, key := range keys {
			sum += demand[key]
		}
		return sum
	}
	for _, s := range r.all {
		needs := s.filter.Needs()
		if len(needs) == 0 {
			r.unindexed = append(r.unindexed, s)
			continue
		}
		for _, key := range slices.MinFunc(needs, func(a, b []expr.Key) int { return crowding(a) - crowding(b) }) {
			r.add(key, s)
		}
	}
	return r
}

func (r *router) pokeAll() {
	for _, s := range r.named {
		s.worker.poke()
	}
}

func (r *router) add(key expr.Key, s *subscription) {
	i := slices.IndexFunc(r.indexes, func(x index) bool { return x.property == key.Name && x.kind == key.Value.Kind })
	if i < 0 {
		i, r.indexes = len(r.indexes), append(r.indexes, index{property: key.Name, kind: key.Value.Kind, byValue: map[string][]*subscription{}})
	}
	x := &r.indexes[i]
	x.all, x.byValue[key.Value.Text] = append(x.all, s), append(x.byValue[key.Value.Text], s)
}

// match appends the subscribers of m to found. It is an error for m to have none.
func (r *router) match(m *message.Message, found []*subscriber) ([]*subscriber, error) {
	from := originOf(m)
	found, err := appendMatches(found, r.unindexed, m, from)
	for i := 0; i < len(r.indexes) && err == nil; i++ {
		x := &r.indexes[i]
		value, ok := m.Get(x.property)
		if !ok {
			continue
		}
		candidates := x.all // with a value of another type, for the filters to complain of
		if value = value.Canonical(); value.Kind == x.kind {
			candidates = x.byValue[value.Text]
		}
		found, err = appendMatches(found, candidates, m, from)
	}
	if err == nil && !slices.ContainsFunc(found, func(s *subscriber) bool { return !s.archive }) {
		err = r.whyNone(m, from)
	}
	return found, err
}

func appendMatches(found []*subscriber, candidates []*subscription, m *message.Message, from origin) ([]*subscriber, error) {
	for _, s := range candidates {
		if !s.considers(from) {
			continue
		}
		matches, err := s.filter.Match(m)
		if err != nil {
			return nil, fmt.Errorf("the filter of %s: %w", s.key, err)
		}
		if matches && !slices.Contains(found, s.subscriber) {
			found = append(found, s.subscriber)
		}
	}
	return found, nil
}

// origin is the send port that a reply came through, or the workflow that published a message.
type origin struct{ port, workflow string }

func originOf(m *message.Message) origin {
	port, _ := m.Source.Properties.Get(message.SendPortName)
	publisher, _ := m.Own.Get(workflow.Publisher)
	return origin{port.Text, publisher.Text}
}

// considers keeps a message from going round in a circle. A reply has its request's properties, but must not go wherever that went.
func (s *subscription) considers(from origin) bool {
	if from.workflow != "" && s.filter == s.activation && s.key == store.PortKey(store.Workflow, from.workflow) {
		return false
	}
	return from.port == "" || s.takesReplies && s.key != store.PortKey(store.SendPort, from.port)
}

func (r *router) whyNone(m *message.Message, from origin) error {
	const explained = 10
	var reasons []string
	for i, s := range r.all {
		if len(reasons) == explained {
			reasons = append(reasons, fmt.Sprintf("and %d more", len(r.all)-i))
			break
		}
		if !s.archive && s.considers(from) {
			_, name := store.SplitPort(s.key)
			reasons = append(reasons, name+" "+s.filter.WhyNot(m))
		}
	}
	switch {
	case len(reasons) > 0:
		return errors.New("no filter matches: " + strings.Join(reasons, "; "))
	case from.port != "":
		return fmt.Errorf("nothing waits for this reply, and no filter tests %s or %s", message.SendPortName, message.MessageType)
	}
	return errors.New("no send port or workflow has a filter")
}
