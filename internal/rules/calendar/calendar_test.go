package calendar

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func mustParse(t *testing.T, line, zone string) Calendar {
	t.Helper()
	c, err := Parse(line, zone)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func at(text string) time.Time {
	t, _ := time.Parse(time.RFC3339, text)
	return t
}

func TestDailyLineIsDueOnceOnEveryDay(t *testing.T) {
	for _, zone := range []string{"UTC", "America/New_York", "Europe/London", "Europe/Berlin", "Australia/Sydney", "Australia/Lord_Howe", "America/Havana", "America/Santiago", "Africa/Casablanca"} {
		for line, clock := range map[string]string{"30 2 * * *": "02:30", "30 1 * * *": "01:30", "0 2 * * *": "02:00", "15 2 * * *": "02:15", "@daily": "00:00", "30 23 * * *": "23:30"} {
			for _, year := range []int{2024, 2040} { // leap years, within the zone's table and past it
				c := mustParse(t, line, zone)
				due := c.Next(time.Date(year-1, 12, 31, 23, 59, 0, 0, c.zone))
				for day := range 400 {
					local, date := due.In(c.zone), time.Date(year, 1, 1+day, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
					atChange := c.offsetAt(due) > c.offsetAt(due.Add(-time.Second))
					if local.Format(time.DateOnly) != date || (local.Format("15:04") != clock && !atChange) {
						t.Fatalf("%q in %s is due at %v, want %s %s", line, zone, local, date, clock)
					}
					due = c.Next(due)
				}
			}
		}
	}
}

func TestNextAroundAChangeOfTheClocks(t *testing.T) {
	for _, test := range []struct{ line, after, want string }{
		{"30 2 * * *", "2024-03-10T00:00:00-05:00", "2024-03-10T03:00:00-04:00"},
		{"30 1 * * *", "2024-11-03T00:00:00-04:00", "2024-11-03T01:30:00-04:00"},
		{"30 1 * * *", "2024-11-03T01:10:00-05:00", "2024-11-04T01:30:00-05:00"},
		{"0 2 * * *", "2024-11-03T01:10:00-04:00", "2024-11-03T02:00:00-05:00"},
		{"30 * * * *", "2024-11-03T01:30:00-04:00", "2024-11-03T01:30:00-05:00"},
		{"@hourly", "2024-11-03T01:00:00-04:00", "2024-11-03T01:00:00-05:00"},
		{"30 * * * *", "2024-03-10T01:30:00-05:00", "2024-03-10T03:30:00-04:00"},
		{"@every 24h", "2024-03-09T12:00:00-05:00", "2024-03-10T13:00:00-04:00"},
		{" 0\t9 * * 7 ", "2024-03-04T00:00:00-05:00", "2024-03-10T09:00:00-04:00"},
		{"0 9 * * 6-7", "2024-03-09T10:00:00-05:00", "2024-03-10T09:00:00-04:00"},
		{"0 0 29 FEB *", "2024-03-01T00:00:00-05:00", "2028-02-29T00:00:00-05:00"},
		{"0 0 30 2 *", "2024-03-01T00:00:00-05:00", ""},
	} {
		if got := mustParse(t, test.line, "America/New_York").Next(at(test.after)); !got.Equal(at(test.want)) {
			t.Errorf("%q after %s: got %v, want %s", test.line, test.after, got, test.want)
		}
	}
}

func TestLatestAreTheLastOfAllThatWereDue(t *testing.T) {
	for _, line := range []string{"@every 7m1s", "*/10 2 * * 1", "@monthly"} {
		c := mustParse(t, line, "Europe/Berlin")
		first, end := c.Next(at("2024-01-01T00:00:03Z")), at("2024-05-01T00:00:00Z")
		var all []time.Time
		for due := first; due.Before(end); due = c.Next(due) {
			all = append(all, due)
		}
		for _, n := range []int{1, 50} {
			if got, want := c.Latest(first, end, n), all[max(len(all)-n, 0):]; !slices.EqualFunc(got, want, time.Time.Equal) {
				t.Errorf("the last %d of %q: got %v, want %v", n, line, got, want)
			}
		}
	}
}

func TestMistakesAreRefusedWithTheirPlace(t *testing.T) {
	for line, want := range map[string]string{
		"": "empty", "* * * *": "4 fields", "0 0 0 * * *": "6 fields", "61 * * * *": "field 1 (minute)", "0 24 * * *": "field 2 (hour)",
		"0 0 0 * *": "field 3", "0 0 1 smarch *": "field 4", "0 0 * * 8": "field 5", ", * * * *": "field 1", "*/0 * * * *": "field 1",
		"@often": "@hourly", "@daily now": "@hourly", "@every": "@every", "@every 0s": "from 1s", "@every 10ms": "from 1s", "TZ=UTC": "timezone",
	} {
		if _, err := Parse(line, "UTC"); !errors.Is(err, api.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
	for _, zone := range []string{"", "Local", "Mars/Olympus", "../etc/passwd", "Europe", "Europe//Berlin"} {
		if _, err := Parse("@daily", zone); !errors.Is(err, api.ErrInvalid) {
			t.Errorf("zone %q: got %v", zone, err)
		}
	}
}
