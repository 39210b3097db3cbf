// Package backoff spaces out attempts with pauses that double up to a limit.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// After returns the pause that follows so many attempts.
func After(attempts int, initial, limit time.Duration) time.Duration {
	pause := initial
	for ; attempts > 1 && pause > 0 && pause < limit; attempts-- {
		if pause > limit/2 {
			return limit
		}
		pause *= 2
	}
	return pause
}

// Pauses is one series of them.
type Pauses struct {
	initial, limit time.Duration
	attempts       int
}

// ForCalls paces a consumer's calls to a broker in trouble.
func ForCalls() Pauses { return Pauses{initial: 20 * time.Millisecond, limit: 2 * time.Second} }

// ForConnecting paces attempts to connect. Its limit is what waiting may add to a failover.
func ForConnecting() Pauses {
	return Pauses{initial: 10 * time.Millisecond, limit: 250 * time.Millisecond}
}

// Reset starts the series again.
func (p *Pauses) Reset() { p.attempts = 0 }

// Wait sleeps for the next pause, less some jitter so that clients do not all return at
// once. It reports whether ctx is still going.
func (p *Pauses) Wait(ctx context.Context) bool {
	p.attempts++
	pause := After(p.attempts, p.initial, p.limit)
	return Sleep(ctx, pause-rand.N(pause/4))
}

// Sleep reports whether ctx is still going after d.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
