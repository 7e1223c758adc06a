package ops

import (
	"context"
	"slices"

	"trestle/internal/message"
	"trestle/internal/store"
	"trestle/internal/workflow"
)

// Resume has the suspended messages that a query picks tried again, and returns how many they were.
func (s *Site) Resume(ctx context.Context, query Query) (int, error) {
	return s.onSuspended(ctx, query, func(unit *store.Unit, _ *store.Tracked, group []store.Suspension) {
		for _, suspension := range group {
			unit.AskResume(suspension)
		}
	})
}

// Terminate gives up the suspended messages that a query picks, and returns how many they were. They stay tracked.
// A workflow instance that waits is ended too, if the query names it by id.
func (s *Site) Terminate(ctx context.Context, query Query) (int, error) {
	count, err := s.onSuspended(ctx, query, func(unit *store.Unit, tracked *store.Tracked, group []store.Suspension) {
		unit.EndSuspensions(group, store.EventTerminated, "")
		s.tellCallers(unit, tracked, group)
		for _, suspension := range group {
			if kind, _ := store.SplitPort(suspension.Port); kind == store.Workflow {
				unit.EndInstance(store.InstanceKey{Batch: suspension.Batch, Member: suspension.Member, Workflow: suspension.Port})
			}
		}
	})
	if err != nil || len(query.IDs) == 0 {
		return count, err
	}
	unit := s.store.NewUnit()
	for found, err := range s.search(ctx, query) {
		if err != nil {
			return count, err
		}
		for _, instance := range found.Instances {
			if slices.Contains(found.members, instance.Member) {
				event := store.Event{Kind: store.EventTerminated, Port: instance.Workflow}
				event.Members.Add(instance.Member)
				unit.AddEvent(instance.Batch, event)
				unit.EndInstance(instance)
				count++
			}
		}
	}
	unit.Nudge()
	return count, s.store.Commit(ctx, unit)
}

// tellCallers fails the workflow steps that wait on messages which are given up, and which would otherwise wait for ever.
func (s *Site) tellCallers(unit *store.Unit, tracked *store.Tracked, ended []store.Suspension) {
	answers := message.NewBatch(s.store.NewID(), ended[0].Port)
	members := map[string]message.Members{}
	for _, suspension := range ended {
		m := tracked.Batch.Messages[suspension.Member]
		caller, waits := workflow.CallerOf(m)
		if suspension.Port == store.Unrouted {
			caller, waits = workflow.AnswerTo(m)
		}
		// An instance tells its caller itself.
		if !waits || slices.Contains(tracked.Instances, store.InstanceKey{Batch: suspension.Batch, Member: suspension.Member, Workflow: suspension.Port}) {
			continue
		}
		answer := caller.Acknowledge(m.Source, &workflow.Failure{Message: "the message was terminated after: " + suspension.Error, Code: "Terminated"})
		answers.Add(answer)
		set := members[caller.Workflow]
		set.Add(answer.ID.Member)
		members[caller.Workflow] = set
	}
	if len(members) > 0 {
		unit.AddBatch(answers)
	}
	for name, set := range members {
		unit.AddWork(store.Work{Port: store.PortKey(store.Workflow, name), Batch: answers.ID, Members: set})
	}
}

// onSuspended calls change with the picked suspensions of each batch and port.
func (s *Site) onSuspended(ctx context.Context, query Query, change func(*store.Unit, *store.Tracked, []store.Suspension)) (count int, err error) {
	const perCommit = 5000
	port := query.Port
	query.State, query.Port = Suspended, ""
	unit, pending := s.store.NewUnit(), 0
	commit := func() error {
		unit.Nudge()
		err := s.store.Commit(ctx, unit)
		if err == nil {
			count += pending
		}
		unit, pending = s.store.NewUnit(), 0
		return err
	}
	for found, err := range s.search(ctx, query) {
		if err != nil {
			return count, err
		}
		byPort := map[string][]store.Suspension{}
		for _, suspension := range found.Suspended {
			_, picked := slices.BinarySearch(found.members, suspension.Member)
			if _, name := store.SplitPort(suspension.Port); picked && !suspension.Resumed && (port == "" || port == name) {
				byPort[suspension.Port] = append(byPort[suspension.Port], suspension)
				pending++
			}
		}
		for _, group := range byPort {
			change(unit, found.Tracked, group)
		}
		if pending >= perCommit {
			if err := commit(); err != nil {
				return count, err
			}
		}
	}
	err = commit()
	return count, err
}
