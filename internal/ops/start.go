package ops

import (
	"context"
	"fmt"
	"time"

	"trestle/internal/message"
	"trestle/internal/setting"
	"trestle/internal/store"
	"trestle/internal/workflow"
)

// Start asks for an instance of a workflow, and returns its id. It begins when a server next runs, or at once if one does.
func (s *Site) Start(ctx context.Context, name string, arguments map[string]any, body []byte) (message.ID, error) {
	application, err := inspect(s.dir, s.options)
	if err != nil {
		return message.ID{}, err
	}
	var names []string
	for _, program := range application.Plan.Workflows {
		if names = append(names, program.Name); program.Name != name {
			continue
		}
		if _, err := program.Arguments(arguments); err != nil {
			return message.ID{}, err
		}
		return s.publishStart(ctx, store.PortKey(store.Workflow, name), arguments, body)
	}
	return message.ID{}, fmt.Errorf("no workflow is named %q%s", name, setting.Suggest(name, names))
}

func (s *Site) publishStart(ctx context.Context, port string, arguments map[string]any, body []byte) (message.ID, error) {
	m := message.New(&message.Source{Name: "trestle start", ReceivedAt: time.Now(), Body: message.BytesBody(body)})
	if err := workflow.Starting(m, arguments); err != nil {
		return message.ID{}, err
	}
	batch := message.NewBatch(s.store.NewID(), port)
	batch.Add(m)
	work := store.Work{Port: port, Batch: batch.ID}
	work.Members.Add(m.ID.Member)
	unit := s.store.NewUnit()
	unit.AddBatch(batch)
	unit.AddWork(work)
	unit.Nudge()
	return m.ID, s.store.Commit(ctx, unit)
}
