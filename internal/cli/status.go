package cli

import (
	"cmp"
	"strings"

	"trestle/internal/ops"
)

type statusCommand struct{}

func (statusCommand) Run(s *session) error {
	return s.onSite(func(site *ops.Site) error {
		parts, err := site.Status(s.ctx)
		if s.json {
			for _, part := range parts {
				err = cmp.Or(err, s.emit(part))
			}
			return err
		}
		t := s.table("KIND", "NAME", "WAITING", "SUSPENDED", "NOTES")
		for _, part := range parts {
			var notes []string
			if !part.Enabled {
				notes = append(notes, "not running")
			}
			if part.Dead > 0 {
				notes = append(notes, counted(part.Dead, "dead letter"))
			}
			for _, note := range part.Notes {
				notes = append(notes, strings.TrimPrefix(note.Part+": "+note.Detail, ": "))
			}
			t.row(part.Kind, part.Name, part.Waiting, part.Suspended, strings.Join(notes, "; "))
		}
		if err = cmp.Or(t.end(), err); !site.Running() {
			s.say("The server is not running.")
		}
		return err
	})
}
