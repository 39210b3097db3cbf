package loss

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

// Reset names the settings of a queue that must not go back to their defaults unasked:
// those that decide what it attracts and in which order it hands that out, and the
// limits that would be erased or lowered.
func Reset(current, defaults api.QueueConfig) []string {
	return setting.Queue.Names(func(r *setting.Row[api.QueueConfig]) bool {
		if r.Type.IsNumber() {
			return r.Guarded && erasesOrLowers(r.Get(&current).Number, r.Get(&defaults).Number)
		}
		return r.Guarded && !r.Same(&current, &defaults)
	})
}

// erasesOrLowers passes over a limit that is zero, which stays off whatever its default.
func erasesOrLowers(from, to int64) bool {
	return from != 0 && (Lowers(from, to) || (from > 0 && to <= 0))
}
