package budget

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/size"
)

const (
	// patience is how long a call waits for memory. Kafka's and MQTT's clients allow a request longer.
	patience = 5 * time.Second
	// maxWaiters bounds the work of giving memory back.
	maxWaiters = 1024
)

// waiter is a call of Await that has no memory yet.
type waiter struct {
	account *Account
	wanted  int64
	served  chan struct{}
}

// Await is Cover for memory that the caller cannot do without. It fails with [ErrExhausted]
// if none is free in time, and with [api.ErrTooLarge] if there could never be enough.
func (a *Account) Await(ctx context.Context, bytes int64) error {
	if a.covers(bytes) {
		return nil
	}
	p := a.Pool
	if bytes > p.overdraft() {
		return api.ErrTooLarge.Withf("the call would take about %s of memory, and the limit buffered_bytes is %s: send or ask for less at once, or raise the limit",
			size.Text(bytes), size.Text(p.limit))
	}
	w, err := p.enqueue(a, steps(bytes))
	if w == nil {
		return err
	}
	look := time.NewTicker(evictionPause)
	defer look.Stop()
	for deadline := time.Now().Add(patience); ctx.Err() == nil && time.Now().Before(deadline); {
		p.evictForWaiters()
		select {
		case <-w.served:
			return nil
		case <-look.C:
		case <-ctx.Done():
		}
	}
	if !p.withdraw(w) {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return ErrExhausted
}

// Claim is Await for a caller that cannot wait.
func (a *Account) Claim(bytes int64) bool {
	if a.covers(bytes) {
		return true
	}
	p, wanted := a.Pool, steps(bytes)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.grant(a, wanted) {
		return true
	}
	p.evict(p.lack(a, wanted))
	return false
}

// Pause is for a caller that has been refused and will ask again. It reports false if ctx ends first.
func Pause(ctx context.Context) bool {
	select {
	case <-time.After(evictionPause):
		return true
	case <-ctx.Done():
		return false
	}
}

// IsExhausted reports whether err is [ErrExhausted], whose code other errors share.
func IsExhausted(err error) bool {
	refusal, _ := errors.AsType[*api.Error](err)
	return refusal == ErrExhausted
}

// enqueue returns nil if the account has been served or refused at once.
func (p *Pool) enqueue(a *Account, wanted int64) (*waiter, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if a.isClosed() {
		return nil, ErrExhausted
	}
	// One that would never find so much free gets what keeps a second of its kind out.
	elsewhere := a.held() - a.granted.Load()
	wanted = min(wanted, steps(p.limit/8*5-elsewhere))
	if p.grant(a, wanted) {
		return nil, nil
	}
	var heldByOthers int64
	for _, other := range p.waiters {
		heldByOthers += other.account.held()
	}
	if len(p.waiters) >= maxWaiters || (a.held() > 0 && heldByOthers > 0 && heldByOthers+a.held() > p.limit/8) {
		p.usage.Refused++
		return nil, ErrExhausted
	}
	w := &waiter{a, wanted, make(chan struct{})}
	p.waiters = append(p.waiters, w)
	return w, nil
}

// held returns what the account's holder has in all.
func (a *Account) held() int64 {
	if a.Holder != nil {
		return a.Holder.held
	}
	return a.granted.Load()
}

// lack returns how much must be given back before an account can have what it must.
func (p *Pool) lack(a *Account, wanted int64) int64 {
	most := p.limit
	if wanted > Small {
		most -= p.limit / 16
	}
	return p.Used() - a.granted.Load() + wanted - most
}

func (p *Pool) grant(a *Account, wanted int64) bool {
	if wanted <= a.granted.Load() {
		return true
	}
	if a.isClosed() || p.lack(a, wanted) > 0 {
		return false
	}
	p.set(a, wanted)
	return true
}

// serveWaiters serves the newest first, so that one who comes after a flood does not wait for all of it.
func (p *Pool) serveWaiters() {
	for i := len(p.waiters) - 1; i >= 0; i-- {
		if w := p.waiters[i]; p.grant(w.account, w.wanted) {
			close(w.served)
			p.waiters = slices.Delete(p.waiters, i, i+1)
		}
	}
}

// withdraw reports false if the waiter has been served after all.
func (p *Pool) withdraw(w *waiter) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.Index(p.waiters, w)
	if i >= 0 {
		p.waiters = slices.Delete(p.waiters, i, i+1)
		p.usage.Refused++
	}
	return i >= 0
}

func (p *Pool) evictForWaiters() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.waiters) == 0 || time.Since(p.evictedAt) < evictionPause {
		return
	}
	lack := p.lack(p.waiters[0].account, p.waiters[0].wanted)
	for _, w := range p.waiters[1:] {
		lack += w.wanted - w.account.granted.Load()
	}
	p.evict(lack)
}
