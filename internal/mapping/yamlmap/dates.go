package yamlmap

import (
	"time"

	"trestle/internal/dotnet/datefmt"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
	"trestle/internal/xml/xslt"
)

// maxDays is the span of the years 1 to 9999.
const maxDays = 3_652_059

func compilePattern(pattern string) (*datefmt.Pattern, error) { return datefmt.Compile(pattern, nil) }

// ofDate makes code that changes the text of a date, and leaves a blank one absent.
func ofDate(date *code, change func(c *context, n node, text string) string) *code {
	whole := date.String
	return xpath.OfStored(xpath.Any, func(c *context, n node) xpath.Value {
		if text := tree.TrimSpace(whole(c, n)); text != "" {
			return xpath.Value{Str: change(c, n, text)}
		}
		return absent
	})
}

func checked(t datefmt.Time, err error) datefmt.Time {
	if err != nil {
		xpath.Fail(err)
	}
	return t
}

func written(c *context, pattern *datefmt.Pattern, t datefmt.Time) string {
	return c.Keep(pattern.Append(c.Scratch(), t))
}

func reformatDate(args []*code) *code {
	from, to := prepared(args[1], compilePattern), prepared(args[2], compilePattern)
	return ofDate(args[0], func(c *context, n node, text string) string {
		return written(c, to(c, n), checked(from(c, n).Parse(text)))
	})
}

func formatDate(args []*code) *code {
	to := prepared(args[1], compilePattern)
	return ofDate(args[0], func(c *context, n node, text string) string {
		return written(c, to(c, n), checked(datefmt.ParseISO(text)))
	})
}

// shift makes code that moves a date or dateTime, which keeps its form.
func shift(args []*code, move func(time.Time, int) time.Time) *code {
	return ofDate(args[0], func(c *context, n node, text string) string {
		form := datefmt.ISODate
		if date := len(time.DateOnly); len(text) > date && (text[date] == 'T' || text[date] == ' ') {
			form = datefmt.ISODateTime
		}
		t := checked(datefmt.ParseISO(text))
		if t.Time = move(t.Time, wholeNumber(c, n, args[1], -maxDays, maxDays)); t.Year() < 1 || t.Year() > 9999 {
			xpath.Failf("moving %s leaves the years 1 to 9999", text)
		}
		return written(c, form, t)
	})
}

func addDays(args []*code) *code {
	return shift(args, func(t time.Time, days int) time.Time { return t.AddDate(0, 0, days) })
}

func addMonths(args []*code) *code {
	return shift(args, func(t time.Time, months int) time.Time {
		moved := t.AddDate(0, months, 0)
		if moved.Day() != t.Day() { // the month is too short, so its last day is meant
			return moved.AddDate(0, 0, -moved.Day())
		}
		return moved
	})
}

func daysBetween(args []*code) *code {
	const secondsPerDay = 24 * 60 * 60
	day := func(text string) int64 {
		year, month, day := checked(datefmt.ParseISO(tree.TrimSpace(text))).Date()
		return time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
	}
	return xpath.OfNumber(func(c *context, n node) float64 {
		return float64(day(args[1].String(c, n)) - day(args[0].String(c, n)))
	})
}

func clock(layout string) xpath.Function {
	return xpath.Function{Build: func([]*code) *code {
		return xpath.OfString(func(c *context, _ node) string { return xslt.Now(c).Format(layout) })
	}}
}
