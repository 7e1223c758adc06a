package infer

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"trestle/internal/dotnet/datefmt"
	"trestle/internal/xml/xsd"
)

var (
	// Leading zeros, or more digits than a number of things has, make a code.
	integerPattern = regexp.MustCompile(`^(0|-?[1-9]\d{0,14})$`)
	decimalPattern = regexp.MustCompile(`^-?(0|[1-9]\d{0,14})(\.\d+)?$`)
	booleanPattern = regexp.MustCompile(`^(true|false)$`)
	commaPattern   = regexp.MustCompile(`^-?\d[\d. ]*,\d[\d,.]*$`)
	yearPattern    = regexp.MustCompile(`(19|20)\d\d`)

	codeWords  = strings.Fields("code zip postcode postal phone fax mobile account iban ssn sku ean upc")
	moneyWords = strings.Fields("amount price total cost salary rate balance")

	clocks = []string{"", " HH:mm", " HH:mm:ss", " H:mm", " H:mm:ss", " h:mm tt", " h:mm:ss tt", " HH:mm:ss.FFFFFFF"}
	// Each spelling of a date that could have its day and month either way round is here with the day first.
	eitherWay = []string{"dd/MM/yyyy", "d/M/yyyy", "dd.MM.yyyy", "d.M.yyyy", "dd-MM-yyyy", "d-M-yyyy"}
	oneWay    = []string{"yyyy-MM-dd", "yyyy/MM/dd", "yyyy.MM.dd", "yyyyMMdd", "dd-MMM-yyyy", "d-MMM-yyyy", "dd MMM yyyy", "d MMM yyyy", "d MMMM yyyy", "MMM d, yyyy", "MMMM d, yyyy"}
	swapOrder = strings.NewReplacer("d", "M", "M", "d")
)

func (r *Result) typeFields() error {
	given := maps.Clone(r.options.Types)
	for _, record := range r.Records {
		for _, f := range record.Fields {
			values := make([]string, 0, len(f.values))
			for _, value := range f.values {
				if value = strings.TrimSpace(value); value != "" {
					values = append(values, value)
				}
			}
			if f.Type = "string"; len(values) > 0 {
				f.Example = values[0]
			}
			if chosen := cmp.Or(r.options.Types[record.Name+"."+f.Name], r.options.Types[f.Name]); chosen != "" {
				f.Type, f.Format, _ = strings.Cut(strings.TrimPrefix(chosen, "xs:"), ":")
				delete(given, record.Name+"."+f.Name)
				delete(given, f.Name)
				if err := f.checkType(values); err != nil {
					return err
				}
			} else if len(values) > 0 {
				r.findType(f, values)
			}
			f.nillable = f.Type != "string" && len(values) < len(f.values)
		}
	}
	if len(given) > 0 {
		return fmt.Errorf("a type was given for %s, but there is no such field", slices.Sorted(maps.Keys(given))[0])
	}
	return nil
}

func (f *Field) checkType(values []string) error {
	builtin := xsd.Builtin(f.Type)
	if builtin == nil {
		return fmt.Errorf("%s is no XSD type; the usual ones are string, int, long, decimal, boolean, date, time and dateTime", f.Type)
	}
	if f.Format != "" && !slices.Contains([]string{"date", "time", "dateTime"}, f.Type) {
		return fmt.Errorf("the type of %s has a pattern, which only date, time and dateTime take", f.Name)
	}
	if i := slices.IndexFunc(values, func(value string) bool { return !builtin.Accepts(value) }); i >= 0 && f.Format == "" {
		return fmt.Errorf("the field %s holds %q, which is not of the type %s; a date needs its pattern, as in date:dd/MM/yyyy", f.Name, values[i], f.Type)
	}
	return nil
}

func every(values []string, holds func(string) bool) bool {
	return !slices.ContainsFunc(values, func(value string) bool { return !holds(value) })
}

func (r *Result) findType(f *Field, values []string) {
	switch {
	case mentions(f.Name, codeWords) && every(values, decimalPattern.MatchString):
	case r.findDate(f, values):
	case every(values, integerPattern.MatchString) && !mentions(f.Name, moneyWords):
		f.Type = "long"
	case every(values, decimalPattern.MatchString):
		f.Type = "decimal"
	case every(values, booleanPattern.MatchString):
		f.Type = "boolean"
	case slices.ContainsFunc(values, commaPattern.MatchString) &&
		every(values, func(v string) bool { return commaPattern.MatchString(v) || decimalPattern.MatchString(v) }):
		r.doubt("%s holds numbers with a comma, which XSD has no type for, so it stays text", f.Name)
	default:
		if words := slices.DeleteFunc(slices.Clone(values), hasDigit); len(words) == 1 && len(values) > 3 &&
			every(values, func(v string) bool { return v == words[0] || decimalPattern.MatchString(v) }) {
			r.doubt("%s holds numbers but for %q, so it stays text; if that line is no record, take it out of the sample", f.Name, words[0])
		}
	}
}

// findDate reports whether the values are dates or times, even if it cannot tell their day from their month.
func (r *Result) findDate(f *Field, values []string) bool {
	for _, name := range []string{"date", "dateTime", "time"} {
		if every(values, xsd.Builtin(name).Accepts) {
			f.Type = name
			return true
		}
	}
	if !every(values, yearPattern.MatchString) {
		return false
	}
	for _, clock := range clocks {
		for _, date := range oneWay {
			if readsAll(date+clock, values) {
				f.setDate(date, clock)
				return true
			}
		}
		if r.findEitherWay(f, clock, values) {
			return true
		}
	}
	if readsAll("yyyyMMddHHmmss", values) {
		f.setDate("yyyyMMdd", "HHmmss")
		return true
	}
	return false
}

func (r *Result) findEitherWay(f *Field, clock string, values []string) bool {
	for _, date := range eitherWay {
		dayFirst, monthFirst := readsAll(date+clock, values), readsAll(swapOrder.Replace(date)+clock, values)
		switch {
		case dayFirst && monthFirst && r.options.DayFirst == nil:
			r.doubt("%s holds dates such as %s, whose day could be first or second, so it stays text; give --dates dmy or --dates mdy", f.Name, values[0])
		case dayFirst && (!monthFirst || *r.options.DayFirst):
			f.setDate(date, clock)
		case monthFirst:
			f.setDate(swapOrder.Replace(date), clock)
		default:
			continue
		}
		return true
	}
	return false
}

func (f *Field) setDate(date, clock string) {
	if f.Type, f.Format = "date", date+clock; clock != "" {
		f.Type = "dateTime"
	}
}

func readsAll(format string, values []string) bool {
	pattern, err := datefmt.Compile(format, nil)
	return err == nil && every(values, func(value string) bool {
		when, err := pattern.Parse(value)
		return err == nil && when.Year() >= 1900 && when.Year() < 2100
	})
}
