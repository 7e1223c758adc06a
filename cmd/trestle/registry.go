package main

import (
	"trestle/internal/adapter"
	"trestle/internal/adapter/files"
	"trestle/internal/adapter/httpin"
	"trestle/internal/adapter/httpout"
	"trestle/internal/adapter/mail"
	"trestle/internal/adapter/queues"
	"trestle/internal/adapter/sql"
	"trestle/internal/app"
	"trestle/internal/schedule"
	"trestle/internal/step"
	"trestle/internal/step/assign"
	"trestle/internal/step/codec"
	"trestle/internal/step/inspect"
	"trestle/internal/step/lookup"
	"trestle/internal/step/transform"
)

// registry lists every kind of step, location and destination, in the order of the reference pages.
func registry() app.Registry {
	return app.Registry{
		Steps: []step.Settings{
			&codec.Decode{},
			&inspect.Validate{},
			&inspect.Promote{},
			&assign.Settings{},
			&lookup.Settings{},
			&transform.Settings{},
			&codec.Encode{},
		},
		Sources: []adapter.SourceSettings{
			&files.Source{},
			&sql.Poll{},
			&sql.Table{Kinds: []adapter.SourceSettings{&files.Source{}, &mail.Source{}}},
			&schedule.Source{},
			&httpin.Settings{},
			&mail.Source{},
			&queues.Source{},
		},
		Destinations: []adapter.DestinationSettings{
			&files.Destination{},
			&httpout.Settings{},
			&mail.Destination{},
			&queues.Destination{},
			&sql.Insert{},
			&sql.Execute{},
			&sql.Requests{},
		},
	}
}
