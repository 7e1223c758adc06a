package app

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"trestle/internal/adapter"
	"trestle/internal/engine"
	"trestle/internal/setting"
	"trestle/internal/step"
	"trestle/internal/store"
)

// buildPorts builds the adapters first, because their folders are left out of the search for schemas.
func (b *builder) buildPorts(document *Document) {
	plan, routes := b.app.Plan, http.NewServeMux()
	receive, send := enabled(b, store.ReceivePort, document.Receive), enabled(b, store.SendPort, document.Send)
	for _, entry := range receive {
		plan.Receive = append(plan.Receive, b.receivePort(entry, routes))
	}
	for _, entry := range send {
		plan.Send = append(plan.Send, b.sendPort(entry))
	}
	workflows := enabled(b, store.Workflow, document.Workflows)
	b.addEntrances(workflows, routes)
	b.loadSchemas()
	for _, env := range b.envs {
		env.Schemas = b.schemas
	}
	for i, entry := range receive {
		plan.Receive[i].Steps, plan.Receive[i].ReplySteps = b.steps(entry.Value.Steps), b.steps(entry.Value.Replies)
	}
	for i, entry := range send {
		plan.Send[i].Steps, plan.Send[i].ReplySteps = b.steps(entry.Value.Steps), b.steps(entry.Value.Replies)
	}
	for _, entry := range send {
		if filter := entry.Value.Filter; filter != nil {
			b.later(entry.Node, func(known *properties) error { return setting.Wrong("filter", b.checkFilter(filter, known)) })
		}
	}
	b.buildWorkflows(workflows, send)
	b.checkNames()
}

func (p ReceivePort) enabled() bool { return p.Enabled }
func (p SendPort) enabled() bool    { return p.Enabled }

// A name becomes part of file names, addresses and rows of receipts.
var validName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_. ()-]*$`)

func (b *builder) checkName(entry *setting.Node) {
	if !validName.MatchString(entry.Key) || len(entry.Key) > 128 {
		b.blame(entry, fmt.Errorf("%q cannot be a name: use up to 128 letters, digits, spaces and _ . - ( )", entry.Key))
	}
}

// enabled lists a section's entries as parts, and returns those that are to be built.
func enabled[T interface{ enabled() bool }](b *builder, kind string, entries setting.Named[T]) setting.Named[T] {
	return slices.DeleteFunc(slices.Clone(entries), func(entry setting.Entry[T]) bool {
		b.checkName(entry.Node)
		b.addPart(kind, entry.Name, entry.Value.enabled())
		return !entry.Value.enabled()
	})
}

func (b *builder) adapterEnv(port string) *adapter.Env {
	env := &adapter.Env{Dir: b.app.Dir, Port: port, Connections: b.app.connections, Queues: b.app.Plan.Queues, Log: b.Log.With("port", port), WithoutSecrets: b.WithoutSecrets}
	env.Token = func() (string, error) { return Token(b.app.Dir, port) }
	env.Location = func(entry *setting.Node) (*adapter.Location, error) { return b.location(entry, env) }
	b.envs = append(b.envs, env)
	return env
}

func (b *builder) receivePort(entry setting.Entry[ReceivePort], routes *http.ServeMux) *engine.ReceivePort {
	port := &engine.ReceivePort{Name: entry.Name, WholeFile: entry.Value.Errors == "file", RouteFailures: entry.Value.RouteFailures}
	env := b.adapterEnv(entry.Name)
	for _, from := range entry.Value.From {
		location, err := b.location(from.Node, env)
		if b.blame(from.Node, err) || location == nil {
			continue
		}
		if listener, ok := location.Source.(adapter.Listener); ok {
			if len(b.app.Plan.Queues.All) > 0 && strings.Contains(listener.Pattern(), " /queues/") {
				b.blame(from.Node, errors.New("paths under /queues/ belong to the built-in queues"))
			}
			b.blame(from.Node, claimRoute(routes, listener.Pattern()))
		} else if slices.ContainsFunc(port.Locations, func(other *adapter.Location) bool { return other.Name == location.Name }) {
			b.blame(from.Node, fmt.Errorf("the port has another location named %q: give one of them a name", location.Name))
		}
		if placed, ok := location.Source.(adapter.Placed); ok && from.Get("name") == nil &&
			!slices.ContainsFunc(port.Locations, func(other *adapter.Location) bool { return other.Key == placed.Place() }) {
			location.Key = placed.Place()
		}
		b.note(from.Node, location.Name, location.Source)
		port.Locations = append(port.Locations, location)
	}
	return port
}

// claimRoute turns the panic with which a ServeMux refuses a pattern into an error.
func claimRoute(routes *http.ServeMux, pattern string) (err error) {
	defer func() {
		if recover() != nil {
			err = fmt.Errorf("%s is not a valid path, or another location has it", pattern)
		}
	}()
	routes.Handle(pattern, http.NotFoundHandler())
	return nil
}

// location returns nil for one that is not enabled. Tables call it while the application runs, so it changes nothing in b.
func (b *builder) location(entry *setting.Node, env *adapter.Env) (*adapter.Location, error) {
	var common Location
	settings, err := b.Registry.Sources.Decode(entry, "location", &common)
	if err != nil || !common.Enabled {
		return nil, err
	}
	b.hideSecrets(settings)
	source, err := settings.Build(env)
	if err != nil {
		return nil, entry.Blame(err)
	}
	window, err := common.Build()
	if err != nil {
		return nil, entry.Blame(err)
	}
	return &adapter.Location{Name: cmp.Or(common.Name, source.Address()), Kind: setting.NameOf(settings), Source: source, Window: window}, nil
}

func (b *builder) sendPort(entry setting.Entry[SendPort]) *engine.SendPort {
	settings, env := entry.Value, b.adapterEnv(entry.Name)
	port := &engine.SendPort{
		Name: entry.Name, Filter: settings.Filter, Archive: settings.Archive,
		To: b.destination(settings.To.Node, env), Retries: settings.Retry.Times, RetryEvery: settings.Retry.Every,
		Ordered: settings.Ordered, StopOnFailure: settings.Ordered && settings.OnFailure == "stop", RouteFailures: settings.RouteFailures,
	}
	if port.StopOnFailure && port.RouteFailures {
		b.blame(entry.Node, setting.Wrong("route_failures", errors.New("an ordered port that stops behind a failed message must keep it: say on_failure: continue")))
	}
	var err error
	port.Window, err = settings.Build()
	b.blame(entry.Node, err)
	if settings.Backup != nil {
		port.Backup = b.destination(settings.Backup.Node, env)
		if settings.Ordered {
			b.blame(settings.Backup.Node, errors.New("an ordered port cannot have a backup, since order does not hold across two destinations"))
		}
	}
	return port
}

func (b *builder) destination(entry *setting.Node, env *adapter.Env) adapter.Destination {
	settings, err := b.Registry.Destinations.Decode(entry, "destination")
	if b.blame(entry, err) {
		return nil
	}
	b.hideSecrets(settings)
	destination, err := settings.Build(env)
	if b.blame(entry, err) {
		return nil
	}
	b.note(entry, destination.Address(), destination)
	return destination
}

func (b *builder) steps(entries Steps) []step.Named {
	var steps []step.Named
	for _, entry := range entries {
		named, err := b.step(entry.Node)
		if !b.blame(entry.Node, err) {
			steps = append(steps, named)
		}
	}
	return steps
}

func (b *builder) step(entry *setting.Node) (step.Named, error) {
	settings, err := b.Registry.Steps.Decode(entry, "step")
	if err != nil {
		return step.Named{}, err
	}
	built, err := settings.Build(&step.Env{Files: b.files, Schemas: b.schemas, Connections: b.app.connections})
	if err != nil {
		return step.Named{}, err
	}
	name := setting.NameOf(settings)
	b.note(entry, name, built)
	if user, ok := built.(step.MapUser); ok {
		b.later(entry, func(known *properties) error { return known.checkSpelling(user.Reads()) })
		for _, path := range user.Maps() {
			if !slices.Contains(b.app.Parts, Part{"map", path, true}) {
				b.addPart("map", path, true)
			}
		}
	}
	return step.Named{Name: name, Step: built}, nil
}
