package schedule_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"trestle/internal/adapter"
	"trestle/internal/adapter/adaptertest"
	"trestle/internal/schedule"
	"trestle/internal/setting"
)

func parse(t rapid.TB, expression, name string) (cron schedule.Cron, zone schedule.Zone) {
	if err := errors.Join(cron.UnmarshalText([]byte(expression)), zone.UnmarshalText([]byte(name))); err != nil {
		t.Fatal(err)
	}
	return cron, zone
}

func at(text string) time.Time {
	parsed, _ := time.Parse("2006-01-02 15:04Z07", text)
	return parsed
}

func TestTimesAcrossDaylightSaving(t *testing.T) {
	for _, c := range [][4]string{
		{"30 2 * * *", "Europe/Oslo", "2027-03-27 00:00Z", "03-27 02:30+01, 03-28 03:00+02, 03-29 02:30+02"},
		{"02:30", "Europe/Oslo", "2027-10-30 12:00Z", "10-31 02:30+02, 11-01 02:30+01"},
		{"0,30 2,3 * * *", "Europe/Oslo", "2027-03-27 12:00Z", "03-28 03:00+02, 03-28 03:30+02, 03-29 02:00+02"},
		{"30 * * * *", "Europe/Oslo", "2027-10-31 00:00Z", "10-31 02:30+02, 10-31 02:30+01, 10-31 03:30+01"},
		{"@daily", "America/Santiago", "2027-09-04 12:00Z", "09-05 01:00-03, 09-06 00:00-03"},
		{"0 0 13 * FRI", "UTC", "2027-01-07 12:00Z", "01-08 00:00+00, 01-13 00:00+00"},
		{"0 0 L * *", "UTC", "2027-02-01 12:00Z", "02-28 00:00+00, 03-31 00:00+00"},
		{"15m", "UTC", "2027-01-07 12:07Z", "01-07 12:15+00, 01-07 12:30+00"},
	} {
		cron, zone := parse(t, c[0], c[1])
		var got []string
		for next := at(c[2]); len(got) <= strings.Count(c[3], ","); {
			next = cron.Next(next, zone)
			got = append(got, next.Format("01-02 15:04-07"))
		}
		adaptertest.Equal(t, c[0], got, strings.Split(c[3], ", ")...)
	}
}

func TestADailyTimeComesOnceEveryDay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{"Europe/Oslo", "America/New_York", "America/Santiago", "Australia/Lord_Howe", "Africa/Cairo", "Asia/Kolkata"}).Draw(t, "zone")
		cron, zone := parse(t, fmt.Sprintf("%d %d * * *", 15*rapid.IntRange(0, 3).Draw(t, "quarter"), rapid.SampledFrom([]int{0, 1, 2, 3, 23}).Draw(t, "hour")), name)
		last := cron.Next(time.Date(rapid.IntRange(2027, 2045).Draw(t, "year"), 1, 1, 0, 0, 0, 0, time.UTC), zone)
		for day := range 366 {
			next := cron.Next(last, zone)
			if next.Format(time.DateOnly) != last.Add(time.Duration(36-last.Hour())*time.Hour).Format(time.DateOnly) {
				t.Fatalf("%s follows %s", next, last)
			}
			if day%30 == 0 && (!cron.Last(next, zone).Equal(next) || !cron.Last(next.Add(-time.Millisecond), zone).Equal(last)) {
				t.Fatalf("the last time up to %s is %s", next, cron.Last(next, zone))
			}
			last = next
		}
	})
}

func window(yaml string) (adapter.Window, error) {
	node, _ := setting.Parse("test", []byte(yaml))
	var settings schedule.Window
	if err := setting.Decode(node, &settings); err != nil {
		return nil, err
	}
	return settings.Build()
}

func TestAWindowIsOpenWhenItOpenedLast(t *testing.T) {
	for yaml, cases := range map[string]map[string]string{
		`{opens: "0 8 * * MON-FRI", closes: "17:00", zone: Europe/Oslo}`: {
			"2027-01-04 07:00Z": "true 01-04 17:00", "2027-01-04 16:00Z": "false 01-05 08:00", "2027-01-02 11:00Z": "false 01-04 08:00",
		},
		`{opens: "22:00", closes: "06:00", zone: UTC}`:           {"2027-01-04 01:00Z": "true 01-04 06:00"},
		`{opens: "0 3 29 2 *", closes: "1 3 29 2 *", zone: UTC}`: {"2027-01-04 01:00Z": "false 02-29 03:00", "2028-02-29 03:00Z": "true 02-29 03:01"},
	} {
		w, err := window(yaml)
		if err != nil {
			t.Fatal(err)
		}
		for now, want := range cases {
			open, until := w.At(at(now))
			adaptertest.Equal(t, yaml+now, []string{fmt.Sprint(open, until.Format(" 01-02 15:04"))}, want)
		}
	}
}

func TestWrongWindowsAreRefusedWhenLoaded(t *testing.T) {
	for yaml, want := range map[string]string{
		"zone: Europe/Olso": "not a time zone", "opens: 61 * * * *": "not a cron", "opens: 0 0 30 2 *": "30 2", "opens: '08:00'": "needs closes",
		"opens: TZ=UTC 0 0 * * *": "zone", "opens: '@manual'": "no time",
	} {
		if _, err := window(yaml); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", yaml, err)
		}
	}
}

func TestRunsAreNeverEarlyAndDowntimeCostsOneCatchUp(t *testing.T) {
	for options, want := range map[string]string{"": "02 03 08", "catchup: false": "02 03", "opens: 0 0 3 * *, closes: 0 0 4 * *": "03"} {
		synctest.Test(t, func(t *testing.T) { // whose clock starts at midnight UTC on 1 January 2000
			l := adaptertest.NewLocation(t, adaptertest.Setup{Kind: &schedule.Source{}, Entry: "{schedule: '@daily', zone: UTC, " + options + "}"})
			l.Stop = &adaptertest.Stop{At: 4, Die: true} // just after the first run is stored
			for end := time.Now().Add(49 * time.Hour); time.Now().Before(end); {
				wait := l.Drain().Wait
				if bodies := l.Bodies(); len(bodies) > 0 && bodies[len(bodies)-1] > "<Schedule><Time>"+time.Now().UTC().Format(time.RFC3339)+"~" {
					t.Fatalf("early: %s", bodies)
				}
				time.Sleep(wait)
			}
			time.Sleep(5 * 24 * time.Hour)
			l.Restart()
			l.Drain()
			l.Drain()
			var days []string
			for _, arrival := range l.Arrivals() {
				due, _ := arrival.Properties.Get("Schedule.Time")
				days = append(days, strings.TrimSuffix(strings.TrimPrefix(due.Text, "2000-01-"), "T00:00:00Z"))
			}
			adaptertest.Equal(t, options, days, strings.Fields(want)...)
		})
	}
}
