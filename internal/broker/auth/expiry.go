package auth

import (
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
)

var (
	errTokenExpired = api.ErrUnauthenticated.Withf("the token has expired: log in with a new one")
	expired         = &status{err: errTokenExpired}
)

// expireAt takes the zero time for never.
func (id *Identity) expireAt(t time.Time) {
	if !t.IsZero() {
		id.expires.Store(&t)
	}
}

func (id *Identity) hasExpired() bool {
	at := id.expires.Load()
	return at != nil && !time.Now().Before(*at)
}

// onExpiry calls end when the login expires, unless stop is called first.
func (id *Identity) onExpiry(end func()) (stop func()) {
	at := id.expires.Load()
	if at == nil {
		return func() {}
	}
	e := &expiry{who: id, end: end}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.timer = time.AfterFunc(time.Until(*at), e.check)
	return e.stop
}

// expiry waits for that of a login, which may be put off meanwhile.
type expiry struct {
	who *Identity
	end func()

	mu    sync.Mutex
	timer *time.Timer // nil once it is stopped
}

func (e *expiry) check() {
	if e.who.hasExpired() {
		e.end()
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.timer != nil {
		e.timer.Reset(time.Until(*e.who.expires.Load()))
	}
}

func (e *expiry) stop() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.timer != nil {
		e.timer.Stop()
		e.timer = nil
	}
}

// Renew reports whether a newer login is of the same user. A login by JWT then lasts as
// long as the newer one, which must be by JWT too and have the same role.
func (id *Identity) Renew(newer *Identity) bool {
	if newer.user != id.user || newer.claimed != id.claimed {
		return false
	}
	if until := newer.expires.Load(); id.claimed != "" && until.After(*id.expires.Load()) {
		id.expires.Store(until)
	}
	return true
}

// PastExpiry returns the identity for what a client has left to be done when it is gone, such as
// its will. That is still bound by its role, and ends with its user, password or token.
func (id *Identity) PastExpiry() *Identity {
	if id.expires.Load() == nil {
		return id
	}
	return &Identity{authority: id.authority, user: id.user, client: id.client, claimed: id.claimed, token: id.token, door: id.door, remote: id.remote}
}
