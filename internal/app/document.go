package app

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/conn"
	"trestle/internal/expr"
	"trestle/internal/queue"
	"trestle/internal/relay"
	"trestle/internal/schedule"
	"trestle/internal/setting"
	"trestle/internal/step"
)

// File is the name of an application's main file.
const File = "trestle.yaml"

// Document declares trestle.yaml.
type Document struct {
	Name        string                        `key:"name" help:"The application's name. Without one it takes its folder's."`
	Include     []string                      `key:"include" help:"Further YAML files, or patterns such as ports/*.yaml, whose sections are added to these."`
	Connections setting.Named[conn.Settings]  `key:"connections" help:"Servers and folders by name: each a URL, or url with options."`
	Receive     setting.Named[ReceivePort]    `key:"receive" help:"Receive ports by name."`
	Send        setting.Named[SendPort]       `key:"send" help:"Send ports by name."`
	Queues      setting.Named[queue.Settings] `key:"queues" help:"Built-in queues by name."`
	Workflows   setting.Named[Workflow]       `key:"workflows" help:"Workflows by name."`
	Relays      setting.Named[relay.Settings] `key:"relays" help:"Relays by name: agents inside private networks that connections can go via."`
	Retention   time.Duration                 `key:"retention" default:"30d" help:"How long finished messages, their trails and their originals are kept. Nothing waiting or suspended is ever removed."`
}

// Steps is a list of steps as written.
type Steps = []setting.Choice[step.Settings]

// ReceivePort declares a receive port.
type ReceivePort struct {
	From          []setting.Choice[adapter.SourceSettings] `key:"from" required:"true" help:"The locations that it takes from."`
	Steps         Steps                                    `key:"steps" help:"What is done to each arrival before its messages are published."`
	Replies       Steps                                    `key:"replies" help:"What is done to each reply before it goes to the HTTP caller who waits for it. One that fails is suspended."`
	Errors        string                                   `key:"errors" default:"record" oneof:"record file" help:"With record, a bad record is suspended and its neighbours go on. With file, one bad or unrouted record suspends the whole arrival, and none is published."`
	RouteFailures bool                                     `key:"route_failures" help:"A message that fails is published again with ErrorReport properties, and is suspended only if no filter wants that. An HTTP caller is then never refused."`
	Enabled       bool                                     `key:"enabled" default:"true" help:"A port that is not enabled is checked for unknown keys only, and takes nothing."`
}

// Location declares the settings that every kind of location has.
type Location struct {
	Name    string `key:"name" help:"The location's name in status and in BTS.ReceiveLocationName. Without one it is its address."`
	Enabled bool   `key:"enabled" default:"true" help:"A location that is not enabled takes nothing."`
	schedule.Window
}

// SendPort declares a send port.
type SendPort struct {
	To            setting.Choice[adapter.DestinationSettings]  `key:"to" required:"true" help:"The destination."`
	Filter        *expr.Filter                                 `key:"filter" help:"The messages that the port gets. Without a filter, only workflows reach it."`
	Steps         Steps                                        `key:"steps" help:"What is done to the port's copy of each message before it is delivered."`
	Retry         Retry                                        `key:"retry" help:"What happens after a passing fault. A number alone is times."`
	Backup        *setting.Choice[adapter.DestinationSettings] `key:"backup" help:"Where a message goes once its retries are spent. It gets the same retries again."`
	Ordered       bool                                         `key:"ordered" help:"Deliver strictly in the order of publication: a message that is being retried holds back those behind it."`
	OnFailure     string                                       `key:"on_failure" default:"stop" oneof:"stop continue" help:"Whether an ordered port stops behind a suspended message until that is resumed or terminated."`
	RouteFailures bool                                         `key:"route_failures" help:"A message that the port gives up is published again with ErrorReport properties, and is suspended only if no filter wants that."`
	Archive       bool                                         `key:"archive" help:"The port only keeps copies. A message that no other port or workflow wants is suspended, not archived."`
	Replies       Steps                                        `key:"replies" help:"What is done to each reply from the destination before it is published."`
	Enabled       bool                                         `key:"enabled" default:"true" help:"A port that is not enabled is checked for unknown keys only, and gets no messages."`
	schedule.Window
}

// Retry declares a send port's retries.
type Retry struct {
	Times int           `key:"times" default:"3" help:"The tries after the first. A port without a backup spends none while its destination is unreachable."`
	Every time.Duration `key:"every" default:"1m" help:"The wait before each."`
}

// readDocument parses trestle.yaml and adds the sections of the files that it includes.
func readDocument(files fs.FS) (*setting.Node, error) {
	root, err := readYAML(files, File)
	if err != nil {
		return nil, err
	}
	var included struct {
		Patterns []string `key:"include"`
	}
	list := root.Get("include")
	if list == nil {
		return root, nil
	}
	if err := setting.Decode(list, &included); err != nil {
		return nil, err
	}
	read := []string{File}
	for _, pattern := range included.Patterns {
		names, err := fs.Glob(files, path.Clean(pattern))
		if err != nil || len(names) == 0 {
			return nil, list.Place.Errorf("include: no file in the application's folder matches %q", pattern)
		}
		for _, name := range names {
			if slices.Contains(read, name) {
				continue
			}
			read = append(read, name)
			more, err := readYAML(files, name)
			if err == nil {
				err = merge(root, more)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return root, nil
}

func readYAML(files fs.FS, name string) (*setting.Node, error) {
	data, err := fs.ReadFile(files, name)
	if err != nil {
		return nil, err
	}
	node, err := setting.Parse(name, data)
	if err == nil && node.Shape != setting.Mapping {
		err = node.Place.Errorf("expected sections such as receive and send")
	}
	return node, err
}

func merge(root, more *setting.Node) error {
	var problems []error
	for _, section := range more.Items {
		existing := root.Get(section.Key)
		switch {
		case section.Shape == setting.Null:
		case section.Shape != setting.Mapping:
			problems = append(problems, section.Place.Errorf("%s can only be given in %s", section.Key, File))
		case existing == nil:
			root.Items = append(root.Items, section)
		default:
			existing.Shape = setting.Mapping
			for _, entry := range section.Items {
				if first := existing.Get(entry.Key); first != nil {
					problems = append(problems, entry.Place.Errorf("%q is already defined at %s", entry.Key, first.Place))
				}
				existing.Items = append(existing.Items, entry)
			}
		}
	}
	return errors.Join(problems...)
}
