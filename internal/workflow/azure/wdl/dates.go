package wdl

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"trestle/internal/dotnet/datefmt"
	"trestle/internal/dotnet/zones"
)

// Stamp writes a time as utcNow does.
func Stamp(at time.Time) string { return at.UTC().Format("2006-01-02T15:04:05.0000000Z") }

// ParseTime reads a timestamp. One without a zone is in UTC.
func ParseTime(text string, now func() time.Time) (datefmt.Time, error) {
	at, ok := datefmt.ParseAny(text, nil, now)
	if !ok {
		return at, mismatch("a timestamp", text)
	}
	return at, nil
}

// Shift adds some of a unit, such as Day, to a time. A month that is too short ends on its last day, as in .NET.
func Shift(at time.Time, count int, unit string) (time.Time, error) {
	unit = strings.ToLower(unit)
	lengths := map[string]int64{"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 7 * 86400}
	if seconds, ok := lengths[unit]; ok {
		return time.Unix(at.Unix()+int64(count)*seconds, int64(at.Nanosecond())).In(at.Location()), nil
	}
	months, ok := map[string]int{"month": 1, "year": 12}[unit]
	if !ok {
		return at, mismatch("a unit from Second to Year", unit)
	}
	shifted := at.AddDate(0, count*months, 0)
	if shifted.Day() != at.Day() {
		shifted = shifted.AddDate(0, 0, -shifted.Day())
	}
	return shifted, nil
}

func (a *args) time(c Context, i int) datefmt.Time {
	at, err := ParseTime(a.text(i), c.Now)
	if a.fail(err); at.Zoned {
		at.Time = at.UTC()
	}
	return at
}

func (a *args) zone(i int) *time.Location {
	zone, ok := zones.Find(a.text(i))
	if !ok {
		a.fail(fmt.Errorf("no time zone is named %q", a.text(i)))
		return time.UTC
	}
	return zone
}

// format writes a time in the format that an argument may give.
func (a *args) format(at datefmt.Time, i int) any {
	format := cmp.Or(a.option(i), "o")
	if format == "o" && at.Zoned {
		return Stamp(at.Time)
	}
	pattern, err := datefmt.CompileFormat(format, nil)
	if err != nil {
		return a.must(nil, err)
	}
	return string(pattern.Append(nil, at))
}

func (a *args) shift(at datefmt.Time, count int, unit string) datefmt.Time {
	var err error
	at.Time, err = Shift(at.Time, count, unit)
	a.fail(err)
	return at
}

func utcNow(c Context) datefmt.Time { return datefmt.Time{Time: c.Now().UTC(), Zoned: true} }

func adding(unit string) function {
	return function{2, 3, func(c Context, a *args) any { return a.format(a.shift(a.time(c, 0), a.whole(1), unit), 2) }}
}

func moving(sign int) function {
	return function{3, 4, func(c Context, a *args) any { return a.format(a.shift(a.time(c, 0), sign*a.whole(1), a.text(2)), 3) }}
}

func fromNow(sign int) function {
	return function{2, 3, func(c Context, a *args) any { return a.format(a.shift(utcNow(c), sign*a.whole(0), a.text(1)), 2) }}
}

func startOf(cut func(at time.Time) time.Time) function {
	return function{1, 2, func(c Context, a *args) any {
		at := a.time(c, 0)
		at.Time = cut(at.Time)
		return a.format(at, 1)
	}}
}

func component(of func(at time.Time) int) function {
	return function{1, 1, func(c Context, a *args) any { return of(a.time(c, 0).Time) }}
}

// convert moves a clock reading from one zone to another. Only one in UTC says so afterwards.
func convert(at datefmt.Time, from, to *time.Location) datefmt.Time {
	reading := func(t time.Time, zone *time.Location) time.Time {
		return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone)
	}
	if !at.Zoned {
		at.Time = reading(at.Time, from)
	}
	return datefmt.Time{Time: reading(at.In(to), time.UTC), Zoned: to == time.UTC}
}

var dates = map[string]function{
	"utcnow":           {0, 1, func(c Context, a *args) any { return a.format(utcNow(c), 0) }},
	"formatdatetime":   {1, 2, func(c Context, a *args) any { return a.format(a.time(c, 0), 1) }},
	"addseconds":       adding("second"),
	"addminutes":       adding("minute"),
	"addhours":         adding("hour"),
	"adddays":          adding("day"),
	"addtotime":        moving(1),
	"subtractfromtime": moving(-1),
	"getfuturetime":    fromNow(1),
	"getpasttime":      fromNow(-1),
	"startofhour":      startOf(func(at time.Time) time.Time { return at.Truncate(time.Hour) }),
	"startofday":       startOf(func(at time.Time) time.Time { return at.Truncate(24 * time.Hour) }),
	"startofmonth":     startOf(func(at time.Time) time.Time { return time.Date(at.Year(), at.Month(), 1, 0, 0, 0, 0, time.UTC) }),
	"dayofweek":        component(func(at time.Time) int { return int(at.Weekday()) }),
	"dayofmonth":       component(time.Time.Day),
	"dayofyear":        component(time.Time.YearDay),
	"ticks":            component(func(at time.Time) int { return int(at.Unix()-time.Time{}.Unix())*1e7 + at.Nanosecond()/100 }),
	"convertfromutc":   {2, 3, func(c Context, a *args) any { return a.format(convert(a.time(c, 0), time.UTC, a.zone(1)), 2) }},
	"converttoutc":     {2, 3, func(c Context, a *args) any { return a.format(convert(a.time(c, 0), a.zone(1), time.UTC), 2) }},
	"converttimezone":  {3, 4, func(c Context, a *args) any { return a.format(convert(a.time(c, 0), a.zone(1), a.zone(2)), 3) }},
}
