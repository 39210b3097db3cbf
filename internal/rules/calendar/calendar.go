// Package calendar tells when a schedule is due.
//
// # Guarantees
//
// A line that names hours goes by the clock on the wall, and each of its times is due once. One
// that a change of daylight saving skips is due at the change, and one that comes twice is due the
// first time. A line for every hour, and an interval, go by the time that passes.
package calendar

import (
	"time"

	"github.com/robfig/cron/v3"
)

// Calendar is a parsed cron line in a time zone.
type Calendar struct {
	// It has an interval, or else a spec.
	every time.Duration
	spec  *cron.SpecSchedule
	zone  *time.Location
}

// Next returns the first due time after t, or zero if there is none within five years.
// An interval counts from t.
func (c Calendar) Next(t time.Time) time.Time {
	if c.spec == nil {
		return t.Add(c.every).UTC()
	}
	const allHours = 1<<24 - 1
	byWall := c.spec.Hour&allHours != allHours
	// The library is only asked within a period of one offset from UTC, where it is right.
	for p := c.periodAt(t); ; p = c.periodAt(p.end) {
		if byWall && t.Before(p.fresh) {
			t = p.fresh.Add(-time.Nanosecond)
		}
		next := c.spec.Next(t.In(time.FixedZone("", int(p.offset/time.Second)))).UTC()
		if next.IsZero() || p.end.IsZero() || next.Before(p.end) {
			return next
		}
		if skipped := c.offsetAt(p.end) - p.offset; byWall && next.Before(p.end.Add(skipped)) {
			return p.end.UTC()
		}
		t = p.end.Add(-time.Nanosecond)
	}
}

// period is a stretch of time in which a zone's clocks are not changed.
type period struct {
	offset time.Duration
	// fresh is when they first show a time that they have not shown before.
	fresh time.Time
	// end is zero if it has none.
	end time.Time
}

func (c Calendar) periodAt(t time.Time) period {
	start, end := t.In(c.zone).ZoneBounds()
	p := period{offset: c.offsetAt(t), end: end}
	if !start.IsZero() {
		p.fresh = start.Add(max(c.offsetAt(start.Add(-time.Second))-p.offset, 0))
	}
	if !end.IsZero() && !end.After(t) { // ZoneBounds can end a leap year a day early
		p.end = end.Add(24 * time.Hour)
	}
	return p
}

func (c Calendar) offsetAt(t time.Time) time.Duration {
	_, seconds := t.In(c.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// Upcoming returns up to n due times, from one of them on.
func (c Calendar) Upcoming(first time.Time, n int) (times []time.Time) {
	for t := first; !t.IsZero() && len(times) < n; t = c.Next(t) {
		times = append(times, t)
	}
	return times
}

// Latest returns the last n due times before end, of those from first on, which is one of them.
// It looks back ever further, so that its work follows n and not the length of the span.
func (c Calendar) Latest(first, end time.Time, n int) []time.Time {
	for back := time.Minute; ; back *= 2 {
		from := first
		if back < end.Sub(first)/2 {
			from = c.nextInStep(first, end.Add(-back))
		}
		var times []time.Time
		for t := from; !t.IsZero() && t.Before(end); t = c.Next(t) {
			times = append(times, t)
		}
		if len(times) >= n || from.Equal(first) {
			return times[max(len(times)-n, 0):]
		}
	}
}

// nextInStep is Next for a t that need not be a due time, as first is.
func (c Calendar) nextInStep(first, t time.Time) time.Time {
	if c.spec == nil {
		t = t.Add(-(t.Sub(first) % c.every))
	}
	return c.Next(t)
}
