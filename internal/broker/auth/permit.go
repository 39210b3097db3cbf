package auth

import (
	"maps"
	"slices"
	"sync"
)

// permits are the things that were allowed once and go on: subscriptions, calls
// that wait, connections. Each is judged again when its holder's rights change.
type permits struct {
	mu   sync.Mutex
	open map[*permit]struct{}

	reviewing sync.Mutex // held for a whole review
}

type permit struct {
	who    *Identity
	judge  func() error
	end    func(error)
	judged *Grant // the rights that it last passed by; under reviewing
}

// Permit runs judge now, and again after each change of the identity's rights.
// Should it fail then, or the login expire, end is called once, and must not block. That may still
// happen while release runs.
func (id *Identity) Permit(judge func() error, end func(error)) (release func(), err error) {
	if id.HasFixedRights() {
		return func() {}, judge()
	}
	ps, p := &id.authority.permits, &permit{who: id, judge: judge, end: end, judged: id.status().grant}
	ps.mu.Lock()
	if ps.open == nil {
		ps.open = map[*permit]struct{}{}
	}
	ps.open[p] = struct{}{}
	ps.mu.Unlock()
	// Judged only once it is listed, so that no change can fall in between.
	if err := judge(); err != nil {
		ps.remove(p)
		return func() {}, err
	}
	stop := id.onExpiry(func() {
		if ps.remove(p) {
			end(errTokenExpired)
		}
	})
	return func() {
		stop()
		ps.remove(p)
	}, nil
}

func (ps *permits) remove(p *permit) (wasOpen bool) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	_, wasOpen = ps.open[p]
	delete(ps.open, p)
	return wasOpen
}

// Review ends what the accounts no longer allow.
func (a *Authority) Review() {
	a.grants.Clear()
	ps := &a.permits
	ps.reviewing.Lock()
	defer ps.reviewing.Unlock()
	ps.mu.Lock()
	open := slices.Collect(maps.Keys(ps.open))
	ps.mu.Unlock()
	for _, p := range open {
		current := p.who.status().grant
		if current == p.judged && current != nil {
			continue
		}
		p.judged = current
		if err := p.judge(); err != nil && ps.remove(p) {
			p.end(err)
		}
	}
}
