package library

import (
	"fmt"
	"strings"
	"time"

	"trestle/internal/csharp/vm"
	"trestle/internal/dotnet/datefmt"
	"trestle/internal/dotnet/zones"
)

type zone = *time.Location

func unknownName(kind, name string) error {
	return fmt.Errorf("the %s %.60q is not available", kind, name)
}

func addZones(u *vm.Universe) {
	u.Add(class("TimeZoneInfo"), defineZone, defineZoneConversions)
	u.Add(class("TimeZone"), defineZone, func(d *vm.Members) {
		d.Def("static This CurrentTimeZone", vm.F0(localZone))
		d.Def("DateTime ToLocalTime(DateTime)", vm.F2(func(m machine, _ zone, t dateTime) dateTime { return toLocal(m, t) }))
		d.Def("DateTime ToUniversalTime(DateTime)", vm.F2(func(m machine, _ zone, t dateTime) dateTime { return toUniversal(m, t) }))
	})
	u.Add(dateTimeOffset, defineOffsetDate, func(d *vm.Members) { defineDateParsing(d, withOffset) })
}

// momentIn returns the moment of t in a zone, which is also where t was read unless its kind says otherwise.
func momentIn(m machine, t dateTime, z zone) time.Time {
	if t.kind == unspecified {
		return t.in(z)
	}
	return t.moment(m).In(z)
}

func offsetTicks(t time.Time) int64 {
	_, seconds := t.Zone()
	return int64(seconds) * ticksPerSecond
}

func defineZone(d *vm.Members) {
	d.Def("TimeSpan GetUtcOffset(DateTime)", vm.F2(func(m machine, z zone, t dateTime) int64 { return offsetTicks(momentIn(m, t, z)) }))
	d.Def("bool IsDaylightSavingTime(DateTime)", vm.F2(func(m machine, z zone, t dateTime) bool { return momentIn(m, t, z).IsDST() }))
}

var loadedZones cache[string, zone]

func findZone(_ machine, id string) zone {
	return loadedZones.get(id, func() (string, zone) {
		z, ok := zones.Find(id)
		if !ok {
			vm.Halt(unknownName("time zone", id))
		}
		return strings.Clone(id), z
	})
}

func convertTime(m machine, t dateTime, from, to zone) dateTime {
	moment := momentIn(m, t, from)
	if t.kind == unspecified && !reading(moment.In(from), 0).Equal(t.Time) {
		vm.Throw(vm.ArgumentException, "The supplied DateTime represents an invalid time.")
	}
	kind := unspecified
	if to == time.UTC {
		kind = universal
	} else if to == localZone(m) {
		kind = local
	}
	return reading(moment.In(to), kind)
}

func defineZoneConversions(d *vm.Members) {
	d.Const("Utc", d.Type, vm.Value{R: time.UTC})
	d.Def("static This Local", vm.F0(localZone))
	find := d.Def("static This FindSystemTimeZoneById(string)", vm.F1(findZone))
	checkedName(find, "time zone", func(id string) bool { _, ok := zones.Find(id); return ok })
	d.Def("static DateTime ConvertTime(DateTime, TimeZoneInfo, TimeZoneInfo)", vm.F3(convertTime))
	d.Def("static DateTime ConvertTime(DateTime, TimeZoneInfo)", vm.F2(func(m machine, t dateTime, to zone) dateTime { return convertTime(m, t, localZone(m), to) }))
	d.Def("static DateTime ConvertTimeFromUtc(DateTime, TimeZoneInfo)", vm.F2(func(m machine, t dateTime, to zone) dateTime { return convertTime(m, t, time.UTC, to) }))
	d.Def("static DateTime ConvertTimeToUtc(DateTime, TimeZoneInfo)", vm.F2(func(m machine, t dateTime, from zone) dateTime { return convertTime(m, t, from, time.UTC) }))
	d.Def("static DateTime ConvertTimeToUtc(DateTime)", vm.F1(toUniversal))
	d.Def("static DateTime ConvertTimeBySystemTimeZoneId(DateTime, string)", vm.F2(func(m machine, t dateTime, to string) dateTime {
		return convertTime(m, t, localZone(m), findZone(m, to))
	}))
	d.Def("static DateTime ConvertTimeBySystemTimeZoneId(DateTime, string, string)", vm.F3(func(m machine, t dateTime, from, to string) dateTime {
		return convertTime(m, t, findZone(m, from), findZone(m, to))
	}))
}

// dateTimeOffset holds a time.Time.
var dateTimeOffset = &vm.Type{
	Name: "System.DateTimeOffset", Kind: vm.StructKind, From: []*vm.Type{DateTime},
	Compare: func(_ machine, a, b vm.Value) int { return vm.As[time.Time](a).Compare(vm.As[time.Time](b)) },
	Key:     func(v vm.Value) vm.Value { return vm.Value{N: reading(vm.As[time.Time](v).UTC(), 0).ticks()} },
	Save:    func(_ *vm.Saver, v vm.Value) any { return vm.As[time.Time](v).Format(time.RFC3339Nano) },
	Restore: func(_ *vm.Saver, saved any) vm.Value {
		return vm.Value{R: fixed(vm.Restored(time.Parse(time.RFC3339Nano, vm.Saved[string](saved))))}
	},
	Format: func(m machine, v vm.Value, format string, c provider) string {
		t := fixed(vm.As[time.Time](v))
		switch format {
		case "":
			format = c.Dates.ShortDate + " " + c.Dates.LongTime + " zzz"
		case "u", "r", "R":
			t = t.UTC()
		}
		return string(datePattern(m, format, c).Append(nil, datefmt.Time{Time: t, Zoned: true}))
	},
}

// fixed returns t with an offset that no longer follows a zone's rules.
func fixed(t time.Time) time.Time {
	return t.Truncate(100).In(time.FixedZone("", int(offsetTicks(t)/ticksPerSecond)))
}

func withOffset(m machine, parsed datefmt.Time, styles int) time.Time {
	t := parsed.Time
	if !parsed.Zoned && styles&assumeUniversal == 0 {
		t = dateTime{Time: t}.moment(m)
	}
	if styles&adjustToUniversal != 0 {
		return t.UTC()
	}
	return fixed(t)
}

func defineOffsetDate(d *vm.Members) {
	at := func(ticks int64) zone { return time.FixedZone("", int(ticks/ticksPerSecond)) }
	d.Def("static This Now", vm.F0(func(m machine) time.Time { return fixed(m.Now()) }))
	d.Def("static This UtcNow", vm.F0(func(m machine) time.Time { return fixed(m.Now().UTC()) }))
	d.Def("new(DateTime)", vm.F1(func(m machine, t dateTime) time.Time { return fixed(t.moment(m)) }))
	d.Def("new(DateTime, TimeSpan)", vm.F2(func(_ machine, t dateTime, offset int64) time.Time { return t.in(at(offset)) }))
	for property, part := range dateParts {
		d.Def(property, vm.F1(func(_ machine, t time.Time) int { return part(t) }))
	}
	for name, unit := range units {
		d.Def("This Add"+name+"(double)", vm.F2(func(_ machine, t time.Time, count float64) time.Time {
			return reading(t.UTC(), universal).add(ticksOf(count, unit)).In(t.Location())
		}))
	}
	d.Def("TimeSpan Offset", vm.F1(func(_ machine, t time.Time) int64 { return offsetTicks(t) }))
	d.Def("DateTime DateTime", vm.F1(func(_ machine, t time.Time) dateTime { return reading(t, unspecified) }))
	d.Def("DateTime Date", vm.F1(func(_ machine, t time.Time) dateTime { return reading(t, unspecified).date() }))
	d.Def("DateTime UtcDateTime", vm.F1(func(_ machine, t time.Time) dateTime { return reading(t.UTC(), universal) }))
	d.Def("DateTime LocalDateTime", vm.F1(func(m machine, t time.Time) dateTime { return reading(t.In(localZone(m)), local) }))
	d.Def("This ToUniversalTime()", vm.F1(func(_ machine, t time.Time) time.Time { return t.UTC() }))
	d.Def("This ToLocalTime()", vm.F1(func(m machine, t time.Time) time.Time { return fixed(t.In(localZone(m))) }))
	d.Def("This ToOffset(TimeSpan)", vm.F2(func(_ machine, t time.Time, offset int64) time.Time { return t.In(at(offset)) }))
	d.Def("long ToUnixTimeSeconds()", vm.F1(func(_ machine, t time.Time) int64 { return t.Unix() }))
	d.Def("long ToUnixTimeMilliseconds()", vm.F1(func(_ machine, t time.Time) int64 { return t.UnixMilli() }))
}
