package lease

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// leaseRefresh is how long a queue's lease setting is trusted, since it can be altered.
const leaseRefresh = time.Second

// renewal is the schedule on which open loans are extended.
type renewal struct {
	lease     time.Duration
	leaseRead time.Time
	last      time.Time   // no open loan's lease began before this
	timer     *time.Timer // set while loans are open and no renewal is running
	running   bool
}

func (k *Keeper[M, R]) readLease(ctx context.Context) error {
	lease, err := k.queue.Lease(ctx)
	if err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.renewal.lease, k.renewal.leaseRead = lease, time.Now()
	return nil
}

// startRenewal is called, under mu, for the first loans after none.
func (k *Keeper[M, R]) startRenewal() {
	r := &k.renewal
	r.last = time.Now()
	if r.timer == nil {
		r.timer = time.AfterFunc(r.pause(), k.tick)
		return
	}
	r.timer.Reset(r.pause())
}

// pause is the time until the loans are due for renewal or the setting for reading.
func (r *renewal) pause() time.Duration {
	const least = 10 * time.Millisecond // quick handlers need neither
	return max(min(r.lease/3-time.Since(r.last), leaseRefresh-time.Since(r.leaseRead)), min(least, r.lease/3))
}

// renewSoon brings the next renewal forward, to find out what is still ours.
func (k *Keeper[M, R]) renewSoon() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.open > 0 {
		k.renewal.last = time.Now().Add(-k.renewal.lease)
		k.renewal.timer.Reset(0)
	}
}

func (k *Keeper[M, R]) tick() {
	r := &k.renewal
	k.mu.Lock()
	if r.running || k.open == 0 {
		k.mu.Unlock()
		return
	}
	r.running = true
	k.calls.Add(1)
	defer k.calls.Done()
	k.mu.Unlock()

	err := k.renew()
	if err != nil && k.background.Err() == nil {
		k.report(fmt.Errorf("could not renew leases: %w", err))
	}

	k.mu.Lock()
	defer k.mu.Unlock()
	r.running = false
	switch {
	case k.open == 0:
	case err != nil:
		r.timer.Reset(min(r.lease/6, leaseRefresh))
	default:
		r.timer.Reset(r.pause())
	}
}

// renew reads the lease setting and extends the open loans, each if it is due.
func (k *Keeper[M, R]) renew() error {
	ctx, cancel := context.WithTimeout(k.background, callTimeout)
	defer cancel()
	k.mu.Lock()
	stale := time.Since(k.renewal.leaseRead) >= leaseRefresh
	k.mu.Unlock()
	var readErr error
	if stale {
		readErr = k.readLease(ctx) // the old setting will do to go on with
	}

	began := time.Now()
	due := k.due(readErr != nil)
	if len(due) == 0 {
		return readErr
	}
	for loans := range slices.Chunk(due, maxBatch) {
		if err := k.extend(ctx, loans); err != nil {
			return err
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.renewal.last = began
	return readErr
}

// due returns the open loans if it is time to extend them, or if in doubt.
func (k *Keeper[M, R]) due(doubt bool) []*Loan[M, R] {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !doubt && time.Since(k.renewal.last) < k.renewal.lease/3 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(k.loans), (*Loan[M, R]).isOver)
}

// extend renews loans, and ends those that the queue refuses.
func (k *Keeper[M, R]) extend(ctx context.Context, loans []*Loan[M, R]) error {
	receipts := make([]R, len(loans))
	for i, loan := range loans {
		receipts[i] = k.queue.Receipt(loan.Message)
	}
	err := k.queue.Extend(ctx, 0, receipts...)
	if err == nil || ctx.Err() != nil || k.queue.Transient(err) {
		return err
	}
	lost, some := k.queue.Lost(err)
	if !some {
		lost = receipts // the queue itself has gone
	}
	refused := make(map[R]bool, len(lost))
	for _, receipt := range lost {
		refused[receipt] = true
	}
	ended := 0
	k.mu.Lock()
	for i, loan := range loans {
		// A loan that was settled while the call was on its way is no loss.
		if refused[receipts[i]] && loan.lose(err) {
			ended++
		}
	}
	k.mu.Unlock()
	if ended > 0 {
		k.report(fmt.Errorf("could not renew %d of %d leases: %w", ended, len(loans), err))
	}
	return nil
}
