package cli

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// showProgress keeps a count of messages on the terminal, if there is one, from a second on until it is stopped.
func (s *session) showProgress(title string, count func() int64) (stop func()) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return func() {}
	}
	stopped, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		var bar *progressbar.ProgressBar
		for wait := time.Second; ; wait = 200 * time.Millisecond {
			select {
			case <-time.After(wait):
			case <-stopped:
				if bar != nil {
					_ = bar.Clear() // a terminal that cannot be written to shows nothing
				}
				return
			}
			if bar == nil {
				bar = progressbar.NewOptions64(-1, progressbar.OptionSetWriter(s.err), progressbar.OptionSetDescription(title),
					progressbar.OptionShowCount(), progressbar.OptionSetSpinnerChangeInterval(0))
			}
			_ = bar.Set64(count()) // likewise
		}
	}()
	return func() {
		close(stopped)
		<-done
	}
}
