package datefmt

import (
	"testing"
	"time"
)

func TestDatesAreReadWithoutAPattern(t *testing.T) {
	today := func() time.Time { return time.Date(2020, 6, 7, 1, 1, 1, 0, time.UTC) }
	for text, want := range map[string]string{
		"2024-02-29": "2024-02-29T00:00:00", "2/3/24 1:05 pm": "2024-02-03T13:05:00", "3 Feb 2024": "2024-02-03T00:00:00",
		"2024-02-03T04:05:06.5-02:00": "2024-02-03T04:05:06.5-02:00", "Sat, 03 Feb 2024 04:05:06 GMT": "2024-02-03T04:05:06Z",
		"12:30 AM": "2020-06-07T00:30:00", "March 2021": "2021-03-01T00:00:00", "2024-02-03+01:00": "2024-02-03T00:00:00+01:00",
		"": "", "20240203": "", "2023-02-29": "", "13/1/2024": "", "5": "", "2024-02-03 24:00": "", "soon": "",
	} {
		got := ""
		if parsed, ok := ParseAny(text, nil, today); ok {
			got = string(ISODateTime.Append(nil, parsed))
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}
