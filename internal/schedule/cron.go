// Package schedule has cron times that follow daylight saving, the windows made of them, and the `schedule` location.
package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // Windows and minimal containers have no zone database

	cron "github.com/netresearch/go-cron"

	"trestle/internal/setting"
)

// Zone is a time zone, written as Europe/Oslo or UTC. Its zero value is the machine's.
type Zone struct{ location *time.Location }

// UnmarshalText finds a zone by its name.
func (z *Zone) UnmarshalText(text []byte) (err error) {
	if z.location, err = time.LoadLocation(string(text)); err != nil {
		return fmt.Errorf("%q is not a time zone such as Europe/Oslo or UTC", text)
	}
	return nil
}

func (z Zone) in(at time.Time) time.Time {
	if z.location == nil {
		return at.Local()
	}
	return at.In(z.location)
}

// Cron is a set of times: a cron expression with five fields, or six with seconds first; a time of day such as 08:30;
// a word such as @daily; or an interval such as 15m, counted from midnight UTC.
//
// When the clocks go forward, a time that does not exist comes straight after the jump. When they go back, a time in
// the repeated hour comes once. What runs every hour simply goes on doing so.
type Cron struct {
	spec    *cron.SpecSchedule
	every   time.Duration
	written string
}

// UnmarshalText reads a cron expression.
func (c *Cron) UnmarshalText(data []byte) error {
	text := strings.TrimSpace(string(data))
	if every, err := setting.ParseDuration(strings.TrimPrefix(text, "@every ")); err == nil && every >= time.Second {
		*c = Cron{every: every, written: text}
		return nil
	}
	for _, layout := range []string{"15:04", time.TimeOnly} {
		if clock, err := time.Parse(layout, text); err == nil {
			text = clock.Format("5 4 15 * * *")
		}
	}
	if strings.Contains(text, "TZ=") {
		return errors.New("give the time zone under `zone`")
	}
	// As in cron itself, a day matches if either its date or its weekday does.
	parsed, err := cron.MustNewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor |
		cron.DowNth | cron.DowLast | cron.DomL | cron.DomW | cron.DowOrDom | cron.StepWildcard | cron.StrictDays).WithMaxSearchYears(searchYears).Parse(text)
	if err != nil {
		return fmt.Errorf("%q is not a cron expression such as \"30 8 * * MON-FRI\": %w", data, err)
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok || spec.Next(time.Now()).IsZero() {
		return fmt.Errorf("%q names no time that will come", data)
	}
	*c = Cron{spec: spec, written: string(data)}
	return nil
}

const searchYears = 9 // leap days can be eight years apart

// Next returns the first time after a given one, or zero if none comes.
func (c *Cron) Next(after time.Time, zone Zone) time.Time {
	if c.spec == nil {
		return zone.in(after.Truncate(c.every).Add(c.every))
	}
	const allHours = 1<<24 - 1
	hourly := c.spec.Hour&allHours == allHours
	// The library sees only clock readings, within one stretch of constant offset at a time.
	for from := zone.in(after.Truncate(time.Second).Add(time.Second)); ; {
		start, end := from.ZoneBounds()
		if !end.IsZero() && !end.After(from) { // as it is on the last day of a leap year that the zone gives by a rule
			end = from.Add(time.Hour)
		}
		earliest := reading(from, from)
		if !hourly && !start.IsZero() {
			// The clock has shown all readings before this one, and none after it.
			if left := reading(start, start.Add(-time.Second)); left.After(earliest) || from.Equal(start) {
				earliest = left
			}
		}
		next := c.spec.Next(earliest.Add(-time.Second))
		if next.IsZero() {
			return next
		}
		at := from.Add(max(next.Sub(reading(from, from)), 0))
		if end.IsZero() || at.Before(end) {
			return at
		}
		from = end
	}
}

// reading gives, as a time in UTC, what a clock would show at one time if it had the offset of another.
func reading(at, offsetOf time.Time) time.Time {
	_, offset := offsetOf.Zone()
	return at.UTC().Add(time.Duration(offset) * time.Second)
}

// Last returns the latest time up to a given one, or zero if there was none for years.
func (c *Cron) Last(upTo time.Time, zone Zone) time.Time {
	reached := func(from time.Time) bool {
		next := c.Next(from, zone)
		return !next.IsZero() && !next.After(upTo)
	}
	span := time.Second
	for ; !reached(upTo.Add(-span)); span *= 2 {
		if span > searchYears*366*24*time.Hour {
			return time.Time{}
		}
	}
	from := upTo.Add(-span)
	for span /= 2; span >= time.Second; span /= 2 {
		if reached(from.Add(span)) {
			from = from.Add(span)
		}
	}
	return c.Next(from, zone)
}
