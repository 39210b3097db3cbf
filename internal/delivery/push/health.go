package push

import (
	"slices"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
)

// An endpoint is down at once if it takes no connection. Any other failure may be the fault of
// a message, so it takes several in a row, with no 2xx or final answer in between.
const (
	// silencesForOutage are requests that got no answer, or only a gateway's.
	silencesForOutage = 3
	// messagesForOutage are distinct ones that are to be tried again, for whatever reason.
	messagesForOutage = 10
)

const (
	keptAnswers = 5
	maxSuspects = 4096
)

// health judges by its answers whether an endpoint is down.
type health struct {
	mu     sync.Mutex
	status api.PushStatus
	// Since the last 2xx or final answer:
	silences int
	failing  []api.ID
	// In this outage:
	probes     int
	retryAfter time.Duration

	// heard is when the latest request was sent that the service itself has answered.
	heard time.Time
	// suspects has when each message first met silence at its last attempt.
	suspects map[api.ID]time.Time
}

// note returns the endpoint's state before and after an answer.
func (h *health) note(a *answer) (before, after api.EndpointState) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := &h.status
	s.Answers = slices.Insert(s.Answers[:min(len(s.Answers), keptAnswers-1)], 0, a.PushAnswer)
	if a.Error == "" {
		s.Delivered++
	} else {
		s.Failed++
	}
	if !a.silent() {
		delete(h.suspects, a.Message)
		if a.sent.After(h.heard) {
			h.heard = a.sent
		}
	}
	before, after = s.State, api.EndpointUp
	if h.showsOutage(a) {
		after, h.retryAfter = api.EndpointDown, a.retryAfter
	}
	if after != before {
		s.State, s.Since, h.probes = after, a.At, 0
	}
	return before, after
}

func (h *health) showsOutage(a *answer) bool {
	switch {
	case !a.connected:
		return true
	case !a.passes():
		h.silences, h.failing = 0, nil
		return false
	case a.silent():
		h.silences++
	default:
		h.silences = 0
	}
	if len(h.failing) < messagesForOutage && !slices.Contains(h.failing, a.Message) {
		h.failing = append(h.failing, a.Message)
	}
	return h.silences >= silencesForOutage || len(h.failing) >= messagesForOutage || (a.silent() && h.status.State == api.EndpointDown)
}

// blames reports whether silence is a message's own fault: it has met that before, and others have been answered since.
func (h *health) blames(a *answer) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	since, suspected := h.suspects[a.Message]
	switch {
	case suspected && h.heard.After(since):
		delete(h.suspects, a.Message)
		return true
	case suspected:
		return false
	case h.suspects == nil || len(h.suspects) == maxSuspects:
		h.suspects = map[api.ID]time.Time{}
	}
	h.suspects[a.Message] = a.At
	return false
}

// probePause returns how long to wait before the next probe, or zero if the endpoint is not down.
func (h *health) probePause() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.status.State != api.EndpointDown {
		return 0
	}
	h.probes++
	return max(backoff.After(h.probes, firstProbePause, longestProbePause), min(h.retryAfter, longestPostponement))
}

// postponement outlasts the next pause, and grows with the outage, so that ever more messages get a probe.
func (h *health) postponement() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	next := backoff.After(h.probes+1, firstProbePause, longestProbePause)
	return min(max(next*3/2, time.Since(h.status.Since)/4), longestPostponement)
}

func (h *health) describe() *api.PushStatus {
	h.mu.Lock()
	defer h.mu.Unlock()
	status := h.status
	status.Answers = append([]api.PushAnswer{}, status.Answers...)
	return &status
}
