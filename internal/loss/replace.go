package loss

import "github.com/fanlog/fanlog/api"

// Reset names the settings of a queue that must not go back to their defaults unasked:
// those that decide what it attracts and in which order it hands that out, and the
// limits that would be erased or lowered.
func Reset(current, defaults api.QueueConfig) (names []string) {
	for _, setting := range []struct {
		name string
		lost bool
	}{
		{"filters", len(current.Filters) > 0},
		{"syntax", current.Syntax != defaults.Syntax},
		{"match_headers", len(current.MatchHeaders) > 0},
		{"exclude_from", current.ExcludeFrom != ""},
		{"kind", current.Kind != defaults.Kind},
		{"access", current.Access != defaults.Access},
		{"order", current.Order != defaults.Order},
		{"max_active", erasesOrLowers(int64(current.MaxActive), int64(defaults.MaxActive))},
		{"max_messages", erasesOrLowers(current.MaxMessages, defaults.MaxMessages)},
		{"max_bytes", erasesOrLowers(current.MaxBytes, defaults.MaxBytes)},
		{"overflow", current.Overflow != defaults.Overflow},
		{"ttl", erasesOrLowers(current.TTL, defaults.TTL)},
		{"expires_after", erasesOrLowers(current.ExpiresAfter, defaults.ExpiresAfter)},
	} {
		if setting.lost {
			names = append(names, setting.name)
		}
	}
	return names
}

// erasesOrLowers passes over a limit that is zero, which stays off whatever its default.
func erasesOrLowers[T ~int64](from, to T) bool {
	return from != 0 && (Lowers(from, to) || (from > 0 && to <= 0))
}
