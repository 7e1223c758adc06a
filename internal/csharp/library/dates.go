package library

import (
	"math"
	"strings"
	"time"

	"trestle/internal/csharp/vm"
	"trestle/internal/dotnet/datefmt"
)

// dateTime is a DateTime: a reading of a clock, held as if in UTC, and which clock it was.
type dateTime struct {
	time.Time
	kind int
}

// DateTimeKind.
const (
	unspecified = iota
	universal
	local
)

// Parts of DateTimeStyles.
const (
	allowWhite         = 7
	noCurrentDate      = 8
	adjustToUniversal  = 16
	assumeLocal        = 32
	assumeUniversal    = 64
	roundtripKind      = 128
	secondsBeforeEpoch = 62135596800
	maxTicks           = 3155378975999999999
)

// DateTime is System.DateTime.
var DateTime = &vm.Type{
	Name: "System.DateTime", Kind: vm.StructKind, Format: formatDate,
	Compare: func(_ machine, a, b vm.Value) int { return vm.As[dateTime](a).Compare(vm.As[dateTime](b).Time) },
	Key:     func(v vm.Value) vm.Value { return vm.Value{N: vm.As[dateTime](v).ticks()} },
	Save: func(_ *vm.Saver, v vm.Value) any {
		t := vm.As[dateTime](v)
		return t.Format(savedDate) + savedKinds[t.kind]
	},
	Restore: func(_ *vm.Saver, saved any) vm.Value {
		text, kind := vm.Saved[string](saved), unspecified
		for _, k := range [...]int{universal, local} {
			if rest, ok := strings.CutSuffix(text, savedKinds[k]); ok {
				text, kind = rest, k
			}
		}
		return vm.Value{R: dateTime{vm.Restored(time.Parse(savedDate, text)), kind}}
	},
}

const savedDate = "2006-01-02T15:04:05.9999999"

var savedKinds = [...]string{universal: "Z", local: " local"}

// DateValue returns a moment as a DateTime: universal if it is in UTC, and otherwise local.
func DateValue(m *vm.Machine, t time.Time) vm.Value {
	return vm.Value{R: styled(m, datefmt.Time{Time: t, Zoned: true}, roundtripKind)}
}

// Moment returns the moment that a DateTime stands for. One that is not universal is taken as local.
func Moment(m *vm.Machine, v vm.Value) time.Time { return vm.As[dateTime](v).moment(m) }

func localZone(m machine) *time.Location { return m.Now().Location() }

// reading returns what the clocks of t's zone show.
func reading(t time.Time, kind int) dateTime {
	_, offset := t.Zone()
	seconds := min(max(t.Unix()+int64(offset), -secondsBeforeEpoch), maxTicks/ticksPerSecond-secondsBeforeEpoch)
	return dateTime{time.Unix(seconds, int64(t.Nanosecond()/100*100)).UTC(), kind}
}

// in returns the moment at which the clocks of a zone show t. Where they do so twice or never, standard time holds.
func (t dateTime) in(zone *time.Location) time.Time {
	at := func(near time.Time) time.Time {
		_, offset := near.In(zone).Zone()
		return t.Add(-time.Duration(offset) * time.Second).In(zone)
	}
	standard, other := t.Add(-24*time.Hour), t.Add(24*time.Hour)
	if standard.In(zone).IsDST() {
		standard, other = other, standard
	}
	if moment := at(other); reading(moment, 0).Equal(t.Time) && !reading(at(standard), 0).Equal(t.Time) {
		return moment
	}
	_, offset := standard.In(zone).Zone()
	return at(standard).In(time.FixedZone("", offset))
}

func (t dateTime) moment(m machine) time.Time {
	if t.kind == universal {
		return t.Time
	}
	return t.in(localZone(m))
}

func (t dateTime) ticks() int64 {
	return (t.Unix()+secondsBeforeEpoch)*ticksPerSecond + int64(t.Nanosecond()/100)
}

func ofTicks(_ machine, ticks int64, kind int) dateTime {
	if checkRange(kind, 1, 3); ticks < 0 || ticks > maxTicks {
		outOfRange("The added or subtracted value results in an un-representable DateTime.")
	}
	return dateTime{time.Unix(ticks/ticksPerSecond-secondsBeforeEpoch, ticks%ticksPerSecond*100).UTC(), kind}
}

func (t dateTime) add(ticks int64) dateTime { return ofTicks(nil, t.ticks()+ticks, t.kind) }

func (t dateTime) date() dateTime { return t.add(-t.ticks() % ticksPerDay) }

func (t dateTime) addMonths(count int) dateTime {
	months := t.Year()*12 + int(t.Month()) - 1 + count
	year, month := months/12, months%12+1
	moved := newDate(nil, year, month, min(t.Day(), daysInMonth(nil, year, month))).add(t.ticks() % ticksPerDay)
	return dateTime{moved.Time, t.kind}
}

func daysInMonth(_ machine, year, month int) int {
	if year < 1 || year > 9999 || month < 1 || month > 12 {
		outOfRange("Year, Month, and Day parameters describe an un-representable DateTime.")
	}
	return time.Date(year, time.Month(month)+1, 0, 0, 0, 0, 0, time.UTC).Day()
}

func newDate(m machine, year, month, day int) dateTime {
	if day < 1 || day > daysInMonth(m, year, month) {
		outOfRange("Year, Month, and Day parameters describe an un-representable DateTime.")
	}
	return dateTime{Time: time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)}
}

func newDateTime(m machine, year, month, day, hour, minute, second int) dateTime {
	if uint(hour) > 23 || uint(minute) > 59 || uint(second) > 59 {
		outOfRange("Hour, Minute, and Second parameters describe an un-representable DateTime.")
	}
	return newDate(m, year, month, day).add(int64(hour*3600+minute*60+second) * ticksPerSecond)
}

func addDates(u *vm.Universe) {
	enum(u, "DateTimeKind", "Unspecified Utc Local")
	enum(u, "DayOfWeek", "Sunday Monday Tuesday Wednesday Thursday Friday Saturday")
	flags(u, "Globalization.DateTimeStyles", `None AllowLeadingWhite AllowTrailingWhite AllowInnerWhite AllowWhiteSpaces
		NoCurrentDateDefault AdjustToUniversal AssumeLocal AssumeUniversal RoundtripKind`, 0, 1, 2, 4, 7, 8, 16, 32, 64, 128)
	u.Add(DateTime, defineDateMaking, defineDateParts, defineDateArithmetic, func(d *vm.Members) { defineDateParsing(d, styled) })
}

func defineDateMaking(d *vm.Members) {
	d.Const("MinValue", DateTime, vm.Value{})
	d.Const("MaxValue", DateTime, vm.Value{R: ofTicks(nil, maxTicks, unspecified)})
	d.Def("static This Now", vm.F0(func(m machine) dateTime { return reading(m.Now(), local) }))
	d.Def("static This UtcNow", vm.F0(func(m machine) dateTime { return reading(m.Now().UTC(), universal) }))
	d.Def("static This Today", vm.F0(func(m machine) dateTime { return reading(m.Now(), local).date() }))
	d.Def("new(long, DateTimeKind = 0)", vm.F2(ofTicks))
	d.Def("new(int, int, int)", vm.F3(newDate))
	precise := func(result *vm.Type, args []vm.Code) vm.Code {
		return vm.F3(func(m machine, t dateTime, milliseconds int64, kind int) dateTime {
			checkRange(int(milliseconds), 1, 1000)
			return ofTicks(m, t.ticks()+milliseconds*ticksPerMillisecond, kind)
		})(result, []vm.Code{vm.F6(newDateTime)(result, args), args[6], args[7]})
	}
	d.Def("new(int, int, int, int, int, int, int = 0, DateTimeKind = 0)", precise)
	d.Def("new(int, int, int, int, int, int, DateTimeKind, int = 0)", func(result *vm.Type, args []vm.Code) vm.Code {
		return precise(result, append(args[:6:6], args[7], args[6]))
	})
	d.Def("static This SpecifyKind(This, DateTimeKind)", vm.F2(func(m machine, t dateTime, kind int) dateTime { return ofTicks(m, t.ticks(), kind) }))
	d.Def("static int DaysInMonth(int, int)", vm.F2(daysInMonth))
	d.Def("static bool IsLeapYear(int)", vm.F1(func(m machine, year int) bool { return daysInMonth(m, year, 2) == 29 }))
	d.Def("static This FromOADate(double)", vm.F1(func(m machine, days float64) dateTime {
		whole, fraction := math.Modf(days)
		return newDate(m, 1899, 12, 30).add(ticksOf(whole+math.Abs(fraction), ticksPerDay))
	}))
}

var dateParts = map[string]func(time.Time) int{
	"int Year": time.Time.Year, "int Day": time.Time.Day, "int DayOfYear": time.Time.YearDay,
	"int Hour": time.Time.Hour, "int Minute": time.Time.Minute, "int Second": time.Time.Second,
	"int Month":           func(t time.Time) int { return int(t.Month()) },
	"int Millisecond":     func(t time.Time) int { return t.Nanosecond() / 1e6 },
	"DayOfWeek DayOfWeek": func(t time.Time) int { return int(t.Weekday()) },
}

func defineDateParts(d *vm.Members) {
	for property, part := range dateParts {
		d.Def(property, vm.F1(func(_ machine, t dateTime) int { return part(t.Time) }))
	}
	d.Def("long Ticks", vm.F1(func(_ machine, t dateTime) int64 { return t.ticks() }))
	d.Def("DateTimeKind Kind", vm.F1(func(_ machine, t dateTime) int { return t.kind }))
	d.Def("This Date", vm.F1(func(_ machine, t dateTime) dateTime { return t.date() }))
	d.Def("TimeSpan TimeOfDay", vm.F1(func(_ machine, t dateTime) int64 { return t.ticks() % ticksPerDay }))
	for name, format := range map[string]string{"ShortDate": "d", "LongDate": "D", "ShortTime": "t", "LongTime": "T"} {
		d.Def("string To"+name+"String()", vm.F1(func(m machine, b vm.Box) string { return b.Text(m, format, nil) }))
	}
	d.Def("This ToUniversalTime()", vm.F1(toUniversal))
	d.Def("This ToLocalTime()", vm.F1(toLocal))
	d.Def("bool IsDaylightSavingTime()", vm.F1(func(m machine, t dateTime) bool { return t.moment(m).IsDST() }))
}

func toUniversal(m machine, t dateTime) dateTime { return reading(t.moment(m).UTC(), universal) }

func toLocal(m machine, t dateTime) dateTime {
	if t.kind == local {
		return t
	}
	return reading(t.In(localZone(m)), local)
}

func defineDateArithmetic(d *vm.Members) {
	for name, unit := range units {
		d.Def("This Add"+name+"(double)", vm.F2(func(_ machine, t dateTime, count float64) dateTime { return t.add(ticksOf(count, unit)) }))
	}
	d.Def("This AddMonths(int)", vm.F2(func(_ machine, t dateTime, count int) dateTime { return t.addMonths(count) }))
	d.Def("This AddYears(int)", vm.F2(func(_ machine, t dateTime, count int) dateTime { return t.addMonths(12 * count) }))
	later := vm.F2(func(_ machine, t dateTime, ticks int64) dateTime { return t.add(ticks) })
	earlier := vm.F2(func(_ machine, t dateTime, ticks int64) dateTime { return t.add(-ticks) })
	between := vm.F2(func(_ machine, a, b dateTime) int64 { return a.ticks() - b.ticks() })
	d.Def("This AddTicks(long)", later)
	d.Def("This Add(TimeSpan)", later)
	d.Def("static This operator +(This, TimeSpan)", later)
	d.Def("This Subtract(TimeSpan)", earlier)
	d.Def("static This operator -(This, TimeSpan)", earlier)
	d.Def("TimeSpan Subtract(This)", between)
	d.Def("static TimeSpan operator -(This, This)", between)
}
