package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/app"
	"trestle/internal/engine"
	"trestle/internal/setting"
)

// Check loads an application and returns its parts. With connect it needs the secrets, and tries every server.
func Check(ctx context.Context, dir string, options app.Options, connect bool) ([]app.Part, error) {
	options.WithoutSecrets = !connect
	application, err := app.Load(dir, options)
	if err != nil {
		return nil, err
	}
	defer application.Close()
	var problems []error
	for i := 0; connect && i < len(application.Probes); i++ {
		probe := application.Probes[i]
		limited, cancel := context.WithTimeout(ctx, time.Minute)
		if err := probe.Check(limited); err != nil {
			problems = append(problems, probe.Place.Errorf("%s: %s", probe.Name, application.Plan.Redact(err.Error())))
		}
		cancel()
	}
	return application.Parts, errors.Join(problems...)
}

// Token returns the generated token of a receive port.
func Token(dir string, options app.Options, name string) (string, error) {
	application, err := inspect(dir, options)
	if err != nil {
		return "", err
	}
	var names []string
	for _, port := range application.Plan.Receive {
		if names = append(names, port.Name); port.Name == name {
			return portToken(application.Dir, port)
		}
	}
	return "", fmt.Errorf("no receive port is named %q%s", name, setting.Suggest(name, names))
}

func portToken(dir string, port *engine.ReceivePort) (string, error) {
	generates := func(location *adapter.Location) bool {
		guarded, ok := location.Source.(interface{ GeneratesToken() bool })
		return ok && guarded.GeneratesToken()
	}
	if !slices.ContainsFunc(port.Locations, generates) {
		return "", fmt.Errorf("%s has no http location with a generated token", port.Name)
	}
	return app.Token(dir, port.Name)
}

// QueueToken returns the generated token with which programs send to a built-in queue, or receive from it.
func QueueToken(dir string, options app.Options, name string, receive bool) (string, error) {
	application, err := inspect(dir, options)
	if err != nil {
		return "", err
	}
	q, err := application.Plan.Queues.Get(name)
	if err != nil {
		return "", err
	}
	if receive && q.ReceiveToken != nil || !receive && q.SendToken != nil {
		return "", fmt.Errorf("that token of %s is given in the application, not generated", name)
	}
	return application.QueueToken(q, receive)
}

// RelayToken returns the generated token of a relay.
func RelayToken(dir string, options app.Options, name string) (string, error) {
	application, err := inspect(dir, options)
	if err != nil {
		return "", err
	}
	return application.RelayToken(name)
}
