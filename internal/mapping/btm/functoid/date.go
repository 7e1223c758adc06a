package functoid

import (
	"time"

	"trestle/internal/dotnet/datefmt"
	"trestle/internal/xml/xpath"
	"trestle/internal/xml/xslt"
)

var dates = map[string]xpath.Function{
	"DateCurrentDate":     clock(time.DateOnly),
	"DateCurrentTime":     clock(time.TimeOnly),
	"DateCurrentDateTime": clock(time.DateOnly + "T" + time.TimeOnly),
	"DateAddDays":         {Min: 2, Max: 2, Build: addDays},
	"LogicalIsDate": {Min: 1, Max: 1, Build: func(args []*code) *code {
		return xpath.OfBool(func(c *xpath.Context, n xpath.Node) bool {
			_, ok := parseDate(c, args[0].String(c, n))
			return ok
		})
	}},
}

func clock(layout string) xpath.Function {
	return xpath.Function{Build: func([]*code) *code {
		return xpath.OfString(func(c *xpath.Context, _ xpath.Node) string {
			return c.Keep(xslt.Now(c).AppendFormat(c.Scratch(), layout))
		})
	}}
}

func parseDate(c *xpath.Context, text string) (datefmt.Time, bool) {
	return datefmt.ParseAny(text, nil, func() time.Time { return xslt.Now(c) })
}

func addDays(args []*code) *code {
	const lastYear = 9999
	date, count := args[0].String, numeric(args[1])
	return xpath.OfString(func(c *xpath.Context, n xpath.Node) string {
		text := date(c, n)
		t, isDate := parseDate(c, text)
		days, isNumber := count(c, n)
		if !isDate || !isNumber {
			return ""
		}
		if t.Zoned {
			t.Time = t.In(xslt.Now(c).Location())
		}
		sum := time.Date(t.Year(), t.Month(), t.Day()+truncate(days), 0, 0, 0, 0, time.UTC)
		if sum.Year() < 1 || sum.Year() > lastYear {
			xpath.Failf("%.60q and %v days is outside the years 1 to %d", text, days, lastYear)
		}
		return c.Keep(sum.AppendFormat(c.Scratch(), time.DateOnly))
	})
}
