package schedule

import (
	"errors"
	"sync"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/setting"
)

// Window declares when a location or send port works.
type Window struct {
	Opens  *Cron `key:"opens" help:"When it starts working: a cron expression such as \"0 8 * * MON-FRI\", or a time of day. Without opens and closes it always works."`
	Closes *Cron `key:"closes" help:"When it stops until it next opens."`
	Zone   Zone  `key:"zone" help:"The time zone of those, such as Europe/Oslo. Without one it is the machine's."`
}

// Build checks the settings. It returns nil for a window that is always open.
func (w Window) Build() (adapter.Window, error) {
	switch {
	case w.Opens == nil && w.Closes == nil:
		return nil, nil
	case w.Opens == nil:
		return nil, setting.Wrong("closes", errors.New("needs opens as well"))
	case w.Closes == nil:
		return nil, setting.Wrong("opens", errors.New("needs closes as well"))
	}
	return &window{Window: w}, nil
}

// window remembers its answer until that changes, since it is asked at every poll.
type window struct {
	Window
	mu           sync.Mutex
	open         bool
	asked, until time.Time
}

// At is open when it opened more recently than it closed. When both fall together, it opens.
func (w *window) At(now time.Time) (open bool, until time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if now = now.Round(0); now.Before(w.asked) || !now.Before(w.until) {
		opened := w.Opens.Last(now, w.Zone)
		w.asked, w.open = now, !opened.IsZero() && !opened.Before(w.Closes.Last(now, w.Zone))
		if w.until = w.Opens.Next(now, w.Zone); w.open {
			w.until = w.Closes.Next(now, w.Zone)
		}
	}
	return w.open, w.until
}
