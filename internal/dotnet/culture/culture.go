// Package culture holds how the common cultures of Windows write numbers and dates.
package culture

import (
	"strings"
	"time"

	"trestle/internal/dotnet/datefmt"
	"trestle/internal/dotnet/numfmt"
)

// Culture is a way to write numbers and dates.
type Culture struct {
	Name    string
	Numbers *numfmt.Symbols
	Dates   *datefmt.Names
	// Writable marks a copy that is not shared, and so may be changed.
	Writable bool
}

// Week returns the day on which weeks begin, and whether the first week of a year needs four of its days.
func (c *Culture) Week() (first time.Weekday, fourDays bool) {
	switch c.Name {
	case "", "en", "en-US", "en-CA", "fr-CA", "ja", "ja-JP", "pt", "pt-BR":
		return time.Sunday, false
	case "en-AU", "en-NZ":
		return time.Monday, false
	}
	return time.Monday, true
}

// Invariant returns a new copy of the culture that has no name.
func Invariant() *Culture { return &Culture{Numbers: numfmt.Invariant(), Dates: datefmt.Invariant()} }

// Named returns a new copy of a culture such as en-GB, or of a language's first one.
func Named(name string) (*Culture, bool) {
	if name == "" {
		return Invariant(), true
	}
	for _, r := range regions {
		language, _, _ := strings.Cut(r.name, "-")
		if strings.EqualFold(name, r.name) || strings.EqualFold(name, language) {
			return &Culture{Name: r.name[:len(name)], Numbers: r.numbers(), Dates: r.dates(languages[language])}, true
		}
	}
	return nil, false
}

func (r *region) numbers() *numfmt.Symbols {
	s := numfmt.Invariant()
	s.Point, s.Group, s.CurrencyPoint, s.CurrencyGroup = r.point, r.group, r.point, r.group
	s.Currency, s.Price, s.NegativePrice = r.currency, r.price, r.negativePrice
	if r.name == "ja-JP" {
		s.CurrencyDigits = 0
	}
	return s
}

func (r *region) dates(l language) *datefmt.Names {
	n := datefmt.Invariant()
	copy(n.Months[:], strings.Fields(l.months))
	copy(n.ShortMonths[:], strings.Fields(l.shortMonths))
	copy(n.Days[:], strings.Fields(l.days))
	copy(n.ShortDays[:], strings.Fields(l.shortDays))
	n.ShortDate, n.LongDate, n.LongTime = r.shortDate, r.longDate, r.longTime
	n.ShortTime = strings.Replace(r.longTime, ":ss", "", 1)
	n.DateSeparator = strings.TrimLeft(r.shortDate, "dMy")[:1]
	n.MonthDay, n.YearMonth = l.monthDay, "MMMM yyyy"
	if r.name == "en-US" {
		n.MonthDay = "MMMM d"
	}
	if l.months != "" {
		n.AM, n.PM = "", ""
	}
	return n
}
