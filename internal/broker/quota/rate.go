package quota

import (
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

// bucket is a token bucket that can go into debt. So a batch of any size passes in the end,
// and those after it wait until it is paid for.
type bucket struct {
	rate string
	pace setting.Pace
	// paidUntil is when the rate will have paid for all that was taken.
	paidUntil time.Time
}

// maxDebt keeps the largest batches at the lowest rate within a Duration.
const maxDebt = 24 * time.Hour

// wait returns how long the next message has to. A change of the rate forgives all debt.
func (b *bucket) wait(rate string, now time.Time) time.Duration {
	if rate != b.rate {
		pace, _ := setting.PublishPace(rate) // it was checked when it was set
		*b = bucket{rate: rate, pace: pace}
	}
	if b.paidUntil.Before(now) {
		b.paidUntil = now
	}
	return max(0, b.paidUntil.Sub(now)-b.burst())
}

// burst is how far ahead of the rate a publisher may be.
func (b *bucket) burst() time.Duration { return time.Duration(b.pace.Burst-1) * b.pace.Interval }

func (b *bucket) take(messages int) {
	b.paidUntil = b.paidUntil.Add(time.Duration(min(int64(messages), int64(maxDebt/b.pace.Interval))) * b.pace.Interval)
}

// HasRate reports whether any rate holds.
func (t *Tenant) HasRate() bool { return t.Namespace.PublishRate != "" || t.User.PublishRate != "" }

// Reserve takes so many messages from a tenant's rates, and returns how long they must wait.
func (l *Ledger) Reserve(t *Tenant, messages int) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	wait, slowest := l.wait(t)
	if wait > 0 && messages > 0 {
		l.throttle(slowest)
	}
	l.take(t, messages)
	return wait
}

// Take is Reserve for messages that cannot wait. It takes nothing if they would have to, and
// returns an [api.ErrRateLimited].
func (l *Ledger) Take(t *Tenant, messages int) error {
	// A burst is a second's worth, so this much more costs no throughput, and spares many futile tries.
	const slack = 250 * time.Millisecond
	l.mu.Lock()
	defer l.mu.Unlock()
	wait, slowest := l.wait(t)
	if wait == 0 {
		l.take(t, messages)
		return nil
	}
	// Publishers that were turned away together come back one by one, and not as a burst that others would feel.
	const spread = 8
	a := l.account(slowest.Key)
	wait += min(slack, a.burst()) * time.Duration(spread-a.Throttled%spread) / spread
	l.throttle(slowest)
	wait = wait.Truncate(time.Millisecond) + time.Millisecond
	refusal := api.ErrRateLimited.Withf("%v is publishing faster than its quota of %s: try again in %v", slowest.Key, slowest.PublishRate, wait)
	refusal.RetryAfter = wait
	return refusal
}

// AllowScheduled returns an [api.ErrRateLimited] while a tenant's schedules alone are too fast.
// They do not wait for its publishers, which could keep them waiting for ever.
func (l *Ledger) AllowScheduled(t *Tenant) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range t.subjects() {
		if s.PublishRate != "" && l.account(s.Key).scheduled.wait(s.PublishRate, time.Now()) > 0 {
			l.throttle(s)
			return api.ErrRateLimited.Withf("the schedules of %v are faster than its quota of %s: run them less often, or have an admin raise the quota", s.Key, s.PublishRate)
		}
	}
	return nil
}

// TakeScheduled takes from a tenant's rates the messages that a schedule has published.
func (l *Ledger) TakeScheduled(t *Tenant, messages int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	for _, s := range t.subjects() {
		if s.PublishRate == "" {
			continue
		}
		a := l.account(s.Key)
		for _, b := range [...]*bucket{&a.bucket, &a.scheduled} {
			b.wait(s.PublishRate, now)
			b.take(messages)
		}
	}
}

func (l *Ledger) wait(t *Tenant) (longest time.Duration, slowest *Subject) {
	now := time.Now()
	for _, s := range t.subjects() {
		if s.PublishRate == "" {
			continue
		}
		if wait := l.account(s.Key).wait(s.PublishRate, now); wait > longest {
			longest, slowest = wait, s
		}
	}
	return longest, slowest
}

// take follows wait, which has brought the buckets up to date.
func (l *Ledger) take(t *Tenant, messages int) {
	for _, s := range t.subjects() {
		if s.PublishRate != "" {
			l.account(s.Key).take(messages)
		}
	}
}

func (l *Ledger) throttle(s *Subject) {
	l.account(s.Key).Throttled++
	l.total.Throttled++
}
