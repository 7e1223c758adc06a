package step

import (
	"context"
	"time"

	"trestle/internal/fault"
	"trestle/internal/message"
)

// Named is a step with the name of its kind, which is its stage in the trail.
type Named struct {
	Name string
	Step
}

// Failure is the Err of a message that RunAll failed.
type Failure struct {
	Stage string
	Err   error
}

func (f *Failure) Error() string { return f.Stage + ": " + f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }

// RunAll takes the messages that have not failed through steps, and returns the stages that any of them reached.
// It returns an error when something that a step needs is away; the messages are then half done, and must be dropped.
func RunAll(ctx context.Context, steps []Named, messages []*message.Message) ([]message.Stage, error) {
	if len(steps) == 0 {
		return nil, nil
	}
	live := make([]*message.Message, 0, len(messages))
	for _, m := range messages {
		if m.Err == nil {
			live = append(live, m)
		}
	}
	var stages []message.Stage
	for _, step := range steps {
		if len(live) == 0 {
			break
		}
		err := Safely(func() error { return step.Run(ctx, live) })
		if err != nil && fault.Of(err) != fault.Permanent {
			return nil, &Failure{step.Name, err}
		}
		passed := live[:0]
		for _, m := range live {
			if err != nil {
				m.Err = err
			}
			switch {
			case m.Err == nil:
				passed = append(passed, m)
			case fault.Of(m.Err).Waits():
				return nil, &Failure{step.Name, m.Err}
			default:
				m.Err = &Failure{step.Name, m.Err}
			}
		}
		live, stages = passed, append(stages, message.Stage{Name: step.Name, At: time.Now()})
	}
	return stages, nil
}
