package library

import (
	"strings"
	"time"
	"unicode"

	"trestle/internal/csharp/vm"
	"trestle/internal/dotnet/culture"
)

var invariant = culture.Invariant()

func addCultures(u *vm.Universe) {
	base := u.Add(class("IFormatProvider"))
	add := func(name string, define func(*vm.Members)) *vm.Type {
		return u.Add(&vm.Type{Name: "System.Globalization." + name, Base: base}, define)
	}
	info := add("CultureInfo", defineCulture)
	info.Format = func(_ machine, v vm.Value, _ string, _ provider) string { return vm.As[provider](v).Name }
	add("NumberFormatInfo", defineNumberFormat)
	add("DateTimeFormatInfo", defineDateFormat)
	add("TextInfo", func(d *vm.Members) {
		d.Def("string ToTitleCase(string)", vm.F2(func(m machine, _ provider, s string) string { return m.Made(titleCase(s)) }))
	})
	enum(u, "Globalization.CalendarWeekRule", "FirstDay FirstFullWeek FirstFourDayWeek")
	u.Alias("System.Globalization.GregorianCalendar", add("Calendar", defineCalendar))
}

// copyOf returns a culture that code may change.
func copyOf(m machine, c provider) provider {
	m.Allocate(1024)
	return &culture.Culture{Name: c.Name, Numbers: new(*c.Numbers), Dates: new(*c.Dates), Writable: true}
}

func writable(c provider) provider {
	if !c.Writable {
		vm.Throw(vm.InvalidOperationException, "Instance is read-only.")
	}
	return c
}

func namedCulture(m machine, name string) provider {
	c, ok := culture.Named(name)
	if !ok {
		// A culture that Windows has must not be mistaken for a bad name, and quietly caught.
		vm.Halt(unknownName("culture", name))
	}
	return copyOf(m, c)
}

// checkedName refuses, when the code is compiled, a constant name that cannot be found.
func checkedName(method *vm.Method, kind string, known func(string) bool) {
	method.Check = func(args []vm.Code) error {
		if name := args[0].Constant; name != nil && !known(name.S) {
			return unknownName(kind, name.S)
		}
		return nil
	}
}

func defineUsual(d *vm.Members, suffix string) {
	d.Const("Invariant"+suffix, d.Type, vm.Value{R: invariant})
	d.Def("static This Current"+suffix, vm.F0(func(m machine) provider { return m.CultureOr(nil) }))
	d.Def("object Clone()", vm.F1(func(m machine, c provider) vm.Box { return d.Type.Box(vm.Value{R: copyOf(m, c)}) }))
	if suffix == "Info" {
		d.Def("new()", vm.F0(func(m machine) provider { return copyOf(m, invariant) }))
	}
}

func defineCulture(d *vm.Members) {
	defineUsual(d, "Culture")
	d.Def("static This CurrentUICulture", vm.F0(func(m machine) provider { return m.CultureOr(nil) }))
	for _, signature := range []string{"new(string, bool = 0)", "static This GetCultureInfo(string)", "static This CreateSpecificCulture(string)"} {
		checkedName(d.Def(signature, vm.F1(namedCulture)), "culture", func(name string) bool { _, ok := culture.Named(name); return ok })
	}
	d.Def("string Name", vm.F1(func(_ machine, c provider) string { return c.Name }))
	for _, property := range []string{"NumberFormatInfo NumberFormat", "DateTimeFormatInfo DateTimeFormat", "TextInfo TextInfo", "Calendar Calendar"} {
		d.Def(property, same)
	}
}

func defineText(d *vm.Members, name string, field func(provider) *string) {
	d.Def("string "+name, vm.F1(func(_ machine, c provider) string { return *field(c) }))
	d.DefSet("string "+name, vm.Do2(func(_ machine, c provider, s string) {
		if len(s) > 200 {
			vm.Throw(vm.ArgumentException, "The text is too long for "+name+".")
		}
		*field(writable(c)) = vm.OrEmpty(s)
	}))
}

func defineNumberFormat(d *vm.Members) {
	defineUsual(d, "Info")
	defineText(d, "NumberDecimalSeparator", func(c provider) *string { return &c.Numbers.Point })
	defineText(d, "NumberGroupSeparator", func(c provider) *string { return &c.Numbers.Group })
	defineText(d, "NegativeSign", func(c provider) *string { return &c.Numbers.Minus })
	defineText(d, "CurrencySymbol", func(c provider) *string { return &c.Numbers.Currency })
	defineText(d, "CurrencyDecimalSeparator", func(c provider) *string { return &c.Numbers.CurrencyPoint })
	defineText(d, "CurrencyGroupSeparator", func(c provider) *string { return &c.Numbers.CurrencyGroup })
	d.Def("int NumberDecimalDigits", vm.F1(func(_ machine, c provider) int { return c.Numbers.Digits }))
	d.DefSet("int NumberDecimalDigits", vm.Do2(func(_ machine, c provider, places int) {
		checkPlaces(places, 99)
		writable(c).Numbers.Digits = places
	}))
}

func defineDateFormat(d *vm.Members) {
	defineUsual(d, "Info")
	defineText(d, "ShortDatePattern", func(c provider) *string { return &c.Dates.ShortDate })
	defineText(d, "LongDatePattern", func(c provider) *string { return &c.Dates.LongDate })
	defineText(d, "ShortTimePattern", func(c provider) *string { return &c.Dates.ShortTime })
	defineText(d, "LongTimePattern", func(c provider) *string { return &c.Dates.LongTime })
	defineText(d, "DateSeparator", func(c provider) *string { return &c.Dates.DateSeparator })
	defineText(d, "TimeSeparator", func(c provider) *string { return &c.Dates.TimeSeparator })
	d.Def("Calendar Calendar", same)
	d.Def("DayOfWeek FirstDayOfWeek", vm.F1(func(_ machine, c provider) int { first, _ := c.Week(); return int(first) }))
	d.Def("CalendarWeekRule CalendarWeekRule", vm.F1(func(_ machine, c provider) int {
		if _, fourDays := c.Week(); fourDays {
			return 2
		}
		return 0
	}))
	word := func(words []string, i int) string { checkRange(i, 1, len(words)); return words[i] }
	d.Def("string GetMonthName(int)", vm.F2(func(_ machine, c provider, i int) string { return word(c.Dates.Months[:], i-1) }))
	d.Def("string GetAbbreviatedMonthName(int)", vm.F2(func(_ machine, c provider, i int) string { return word(c.Dates.ShortMonths[:], i-1) }))
	d.Def("string GetDayName(DayOfWeek)", vm.F2(func(_ machine, c provider, i int) string { return word(c.Dates.Days[:], i) }))
}

func defineCalendar(d *vm.Members) {
	d.Def("new()", vm.F0(func(machine) provider { return invariant }))
	for name, part := range dateParts {
		name = strings.Replace(name, " Day", " DayOfMonth", 1)
		name = strings.Replace(strings.Replace(name, "DayOfMonthOf", "DayOf", 1), " ", " Get", 1)
		d.Def(name+"(DateTime)", vm.F2(func(_ machine, _ provider, t dateTime) int { return part(t.Time) }))
	}
	d.Def("int GetDaysInMonth(int, int)", vm.F3(func(m machine, _ provider, year, month int) int { return daysInMonth(m, year, month) }))
	d.Def("DateTime AddWeeks(DateTime, int)", vm.F3(func(_ machine, _ provider, t dateTime, weeks int) dateTime {
		return t.add(ticksOf(float64(weeks)*7, ticksPerDay))
	}))
	d.Def("int GetWeekOfYear(DateTime, CalendarWeekRule, DayOfWeek)", vm.F4(func(_ machine, _ provider, t dateTime, rule, first int) int {
		checkRange(rule, 1, 3)
		checkRange(first, 1, 7)
		return weekOfYear(t.Time, [...]int{1, 7, 4}[rule], first)
	}))
}

// weekOfYear counts from the first week that has at least so many days in the year. Unlike ISO 8601,
// it never gives the last days of December to the next year.
func weekOfYear(t time.Time, leastDays, firstDay int) int {
	before := (int(t.Weekday()) - firstDay - (t.YearDay()-1)%7 + 14) % 7 // days of the week of 1 January in the year before
	week := (t.YearDay() - 1 + before) / 7
	if 7-before >= leastDays {
		week++
	}
	if week == 0 {
		return weekOfYear(t.AddDate(0, 0, -t.YearDay()), leastDays, firstDay)
	}
	return week
}

// titleCase leaves words that are all capitals, which it takes for acronyms.
func titleCase(s string) string {
	var out strings.Builder
	for s != "" {
		start := strings.IndexFunc(s, unicode.IsLetter)
		if start < 0 {
			break
		}
		rest := strings.TrimLeftFunc(s[start:], func(r rune) bool { return unicode.In(r, unicode.L, unicode.M, unicode.N) || r == '\'' })
		word := []rune(s[start : len(s)-len(rest)])
		if strings.ContainsFunc(string(word), unicode.IsLower) {
			word = []rune(strings.Map(lower, string(word)))
			word[0] = unicode.ToTitle(word[0])
		}
		out.WriteString(s[:start] + string(word))
		s = rest
	}
	return out.String() + s
}
