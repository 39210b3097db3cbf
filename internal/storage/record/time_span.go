package record

import "time"

// Earliest returns the first of two times, where zero stands for never.
func Earliest(a, b Time) Time {
	if a == 0 || (b != 0 && b < a) {
		return b
	}
	return a
}

// Between returns the time from one moment to another.
func Between(from, to Time) time.Duration { return to.Time().Sub(from.Time()) }
