package datefmt

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestParsesAndFormats(t *testing.T) {
	for _, c := range []struct{ pattern, text, iso string }{
		{"yyyyMMdd", "20240229", "2024-02-29T00:00:00"},
		{"d/M/yy H:mm", "3/11/50 7:05", "1950-11-03T07:05:00"},
		{"dd-MMM-yy", "03-Nov-49", "2049-11-03T00:00:00"},
		{"dddd, MMMM d 'of' yyyy", "Monday, June 1 of 2026", "2026-06-01T00:00:00"},
		{"hh:mm tt", "12:30 AM", "0001-01-01T00:30:00"},
		{`h\h t`, "1h P", "0001-01-01T13:00:00"},
		{"HHmmss.fff zzz", "235959.050 -03:30", "0001-01-01T23:59:59.05-03:30"},
		{"ss.FFK", "07Z", "0001-01-01T00:00:07Z"},
		{"%d", "9", "0001-01-09T00:00:00"},
	} {
		p := iso(c.pattern)
		got, err := p.Parse(c.text)
		if err != nil || string(ISODateTime.Append(nil, got)) != c.iso || string(p.Append(nil, got)) != c.text {
			t.Errorf("%s of %q: got %v, %v, written as %q", c.pattern, c.text, got, err, p.Append(nil, got))
		}
	}
}

func TestRefusesWhatIsNoDate(t *testing.T) {
	for text, pattern := range map[string]string{
		"20230229": "yyyyMMdd", "2023011": "yyyyMMdd", "202301011": "yyyyMMdd", "00000101": "yyyyMMdd", "13/01": "MM/dd",
		"24:00": "HH:mm", "13 AM": "HH tt", "Tue 2026-06-01": "ddd yyyy-MM-dd", "": "MMM", "1": "dd",
	} {
		if got, err := iso(pattern).Parse(text); err == nil {
			t.Errorf("%s read %q as %v", pattern, text, got)
		}
	}
	for _, pattern := range []string{"'open", `d\`, "ffffffff"} {
		if _, err := Compile(pattern, nil); err == nil {
			t.Errorf("%q compiled", pattern)
		}
	}
}

func TestUsesTheGivenNames(t *testing.T) {
	names := Invariant()
	names.Months[2], names.DateSeparator = "März", "."
	p, _ := Compile("d/MMMM/yyyy", names)
	got, err := p.Parse("1.MÄRZ.2026")
	if err != nil || string(p.Append(nil, got)) != "1.März.2026" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestISOAgreesWithTheStandardLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		zone := time.FixedZone("", 900*rapid.IntRange(1, 48).Draw(t, "zone"))
		want := time.Unix(rapid.Int64Range(-6e10, 2e11).Draw(t, "seconds"), 100*rapid.Int64Range(0, 1e7-1).Draw(t, "ticks")).In(zone)
		text := want.Format(time.RFC3339Nano)
		got, err := ParseISO(text)
		if err != nil || !got.Equal(want) || string(ISODateTime.Append(nil, got)) != text {
			t.Fatalf("%s: got %v, %v", text, got, err)
		}
	})
}

func BenchmarkReformat(b *testing.B) {
	p, buffer := iso("yyyyMMdd"), make([]byte, 0, 32)
	b.ReportAllocs()
	for b.Loop() {
		t, _ := p.Parse("20261228")
		buffer = ISODate.Append(buffer[:0], t)
	}
}
