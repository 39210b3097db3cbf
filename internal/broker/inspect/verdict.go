package inspect

import (
	"fmt"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
)

// summarize puts a verdict in a sentence, which says when it is only inferred.
func summarize(v *api.Verdict, dryRun bool, tenant *string, waits []string) string {
	switch {
	case v.Held != nil:
		return describeStanding(v, tenant, waits)
	case v.Full == api.OverflowReject:
		return "would refuse the publish, for every queue: it is full, and " + v.Reason
	case v.Full == api.OverflowDropNewest:
		return "would drop it: it is full, although " + v.Reason
	case v.Full == api.OverflowDropOldest:
		return "would get it, and drop its oldest message: it is full, and " + v.Reason
	case dryRun && v.Matches:
		return "would get it: " + v.Reason
	case dryRun:
		return "would not get it: " + v.Reason
	case v.Matches:
		return "gone: not held, although " + v.Reason +
			"; so it was completed, expired, dropped or purged, was moved or sent on as a dead letter, or is older than the queue or its filters"
	}
	return "not held, and by today's filters it would not be: " + v.Reason
}

// summarizeUndelivered corrects the summary for a message that its shard has refused, and so no queue but one has had.
func summarizeUndelivered(v *api.Verdict) string {
	switch {
	case v.Held != nil && v.Held.State == api.StateFailed && v.Held.Attempt == 0:
		return fmt.Sprintf("kept as failed, since its shard refused it with %q; remove the cause, and move it on", v.Held.Error)
	case v.Held != nil:
		return v.Summary + "; it is here because its shard refused it"
	case v.Queue == api.UndeliveredQueue:
		return "gone: it was kept here because its shard refused it, and has since been moved on, completed or purged"
	case v.Matches:
		return fmt.Sprintf("never got it, although %s: its shard refused it, so it went to queue %q", v.Reason, api.UndeliveredQueue)
	}
	return v.Summary
}

// overflowOf tells what a queue would do with the smallest message, if it has no room for that.
func overflowOf(q machine.QueueView) api.Overflow {
	switch policy := q.Settings().Overflow; {
	case q.DeadLettersPileUp():
		return api.OverflowReject
	case q.Fits(1, 1):
		return ""
	case policy == api.OverflowDropOldest && !q.Keeps(1, 1): // all that it has is leased
		return api.OverflowDropNewest
	default:
		return policy
	}
}

// noteRefusal corrects the verdicts of a dry run that a full queue would refuse. It names none, since the caller may not know of it.
func noteRefusal(verdicts []api.Verdict) {
	for i := range verdicts {
		if v := &verdicts[i]; v.Matches && v.Full != api.OverflowReject {
			v.Summary = "would not get it, since another queue is full and refuses the publish: " + v.Reason
		}
	}
}

func describeStanding(v *api.Verdict, tenant *string, waits []string) string {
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
		if s.Until.IsZero() {
			until = "its channel closes"
		}
		return fmt.Sprintf("active with %s, in attempt %d, leased until %s", with, s.Attempt, until)
	case api.StateDelayed:
		return fmt.Sprintf("delayed: %s has let the lease of attempt %d run out, and has until %s", with, s.Attempt, until)
	case api.StateFailed:
		return fmt.Sprintf("failed in attempt %d with %q", s.Attempt, s.Error)
	case api.StateCompleted:
		return fmt.Sprintf("completed in attempt %d, at %s", s.Attempt, s.History[len(s.History)-1].At.UTC().Format(time.RFC3339))
	}
	text := fmt.Sprintf("pending, behind %d more", v.Ahead)
	switch {
	case s.Blocked:
		text = fmt.Sprintf("pending, blocked behind %d more of its key, first %s", v.Ahead, v.Behind)
	case tenant != nil:
		text = fmt.Sprintf("pending, behind %d more of tenant %.200q, which takes turns with the others", v.Ahead, *tenant)
	case v.Ahead == 0:
		text = "pending, and next in line"
	}
	return strings.Join(append([]string{text}, waits...), "; ")
}

// waitsOf names what holds a queue's pending messages back, beside each other.
func waitsOf(v shard.View, q machine.QueueView) (waits []string) {
	if q.Paused() {
		waits = append(waits, "the queue is paused")
	}
	if rate := q.Settings().Rate; rate != "" {
		waits = append(waits, "the queue's rate is "+rate)
	}
	if limit := q.Settings().MaxActiveEach; limit > 0 {
		waits = append(waits, fmt.Sprintf("a tenant may have %d active", limit))
	}
	if p := v.PushStatus(q.Queue); p != nil && p.State == api.EndpointDown {
		waits = append(waits, fmt.Sprintf("its webhook is down, with %q", p.Answers[0].Error))
	}
	return waits
}
