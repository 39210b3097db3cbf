package inspect

import (
	"fmt"
	"time"

	"github.com/fanlog/fanlog/api"
)

// summarize puts a verdict in a sentence, which says when it is only inferred.
func summarize(v *api.Verdict, dryRun, paused bool) string {
	switch {
	case v.Held != nil:
		return describeStanding(v, paused)
	case dryRun && v.Matches:
		return "would get it: " + v.Reason
	case dryRun:
		return "would not get it: " + v.Reason
	case v.Matches:
		return "gone: not held, although " + v.Reason +
			"; so it was completed, expired, dropped or purged, or is older than the queue or its filters"
	}
	return "not held, and by today's filters it would not be: " + v.Reason
}

func describeStanding(v *api.Verdict, paused bool) string {
	s := v.Held
	until, with := s.Until.UTC().Format(time.RFC3339), "an unnamed consumer"
	if s.Consumer != "" {
		with = fmt.Sprintf("%q", s.Consumer)
	}
	switch s.State {
	case api.StateScheduled:
		if s.Attempt > 0 {
			return fmt.Sprintf("scheduled until %s, after attempt %d failed with %q", until, s.Attempt, s.Error)
		}
		return "scheduled until " + until
	case api.StateActive:
		return fmt.Sprintf("active with %s, in attempt %d, leased until %s", with, s.Attempt, until)
	case api.StateDelayed:
		return fmt.Sprintf("delayed: %s has let the lease of attempt %d run out, and has until %s", with, s.Attempt, until)
	case api.StateFailed:
		return fmt.Sprintf("failed in attempt %d with %q", s.Attempt, s.Error)
	case api.StateCompleted:
		return fmt.Sprintf("completed in attempt %d, at %s", s.Attempt, s.History[len(s.History)-1].At.UTC().Format(time.RFC3339))
	}
	text := fmt.Sprintf("pending, behind %d more", v.Ahead)
	if s.Blocked {
		text = fmt.Sprintf("pending, blocked behind %d more of its key, first %s", v.Ahead, v.Behind)
	} else if v.Ahead == 0 {
		text = "pending, and next in line"
	}
	if paused {
		text += "; the queue is paused"
	}
	return text
}
