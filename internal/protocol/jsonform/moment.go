package jsonform

import (
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
)

// Moment is a time, or a duration ago. Its zero value is no time at all.
type Moment struct {
	at       time.Time
	ago      Duration
	relative bool
}

// FromTime returns the moment of t.
func FromTime(t time.Time) Moment { return Moment{at: WritableTime(t)} }

// The times that RFC 3339 can write.
var (
	firstTime = time.Date(0, time.January, 1, 0, 0, 0, 0, time.UTC)
	lastTime  = time.Date(9999, time.December, 31, 23, 59, 59, 999_999_999, time.UTC)
)

// WritableTime returns t in UTC, or the nearest time that JSON can hold. Each
// time that a publisher has chosen must pass through it, or one message dated
// after 9999 would fail every answer that has it.
func WritableTime(t time.Time) time.Time {
	switch {
	case t.Before(firstTime):
		return firstTime
	case t.After(lastTime):
		return lastTime
	}
	return t.UTC()
}

// ParseMoment reads an RFC 3339 time, a date (its start, in UTC) or a duration.
func ParseMoment(text string) (Moment, error) {
	text = strings.TrimSpace(text)
	for _, layout := range []string{time.RFC3339Nano, time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			// The zero time would mean that no moment was given.
			if t.IsZero() {
				t = t.Add(1)
			}
			return FromTime(t), nil
		}
	}
	if ago, err := ParseDuration(text); err == nil && ago >= 0 {
		return Moment{ago: ago, relative: true}, nil
	}
	return Moment{}, api.ErrInvalid.Withf(`%.64q is not a time: write one such as "2026-01-31T08:00:00Z", or how long ago, such as "2h"`, text)
}

// IsZero reports whether no moment was given.
func (m Moment) IsZero() bool { return !m.relative && m.at.IsZero() }

// Time returns the moment, counting a duration back from the present.
func (m Moment) Time() time.Time {
	if m.relative {
		return time.Now().Add(-time.Duration(m.ago)).UTC()
	}
	return m.at
}

// String returns text that [ParseMoment] reads, or "" for the zero moment.
func (m Moment) String() string {
	switch {
	case m.IsZero():
		return ""
	case m.relative:
		return m.ago.String()
	}
	return m.at.Format(time.RFC3339Nano)
}

// MarshalText returns the same text as String.
func (m Moment) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText reads what [ParseMoment] does.
func (m *Moment) UnmarshalText(text []byte) (err error) {
	*m, err = ParseMoment(string(text))
	return err
}
