package lease

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/fanlog/fanlog/internal/base/backoff"
)

// maxCalls is how many calls of one batch are in flight together. Failures that
// differ need a call each, and together they share a write to the disk.
const maxCalls = 64

// outbox is one batch of outcomes.
type outbox[R comparable] struct {
	completed []R
	released  []R
	failed    map[Failure][]R
	size      int
	sent      chan struct{}
}

func newOutbox[R comparable]() *outbox[R] { return &outbox[R]{sent: make(chan struct{})} }

func (o *outbox[R]) fail(failure Failure, receipt R) {
	if o.failed == nil {
		o.failed = make(map[Failure][]R)
	}
	o.failed[failure] = append(o.failed[failure], receipt)
}

func (o *outbox[R]) hasReleases() bool { return o != nil && len(o.released) > 0 }

// posted counts a new outcome and sees that it is sent. The caller holds mu.
func (k *Keeper[M, R]) posted() {
	k.outbox.size++
	if k.sending != nil {
		return
	}
	k.sending = newOutbox[R]() // empty, so that outcomes gather until the sender runs
	k.calls.Go(func() {
		for batch := k.nextBatch(); batch != nil; batch = k.nextBatch() {
			k.send(batch)
			if k.isWorthGathering() {
				time.Sleep(gatherTime)
			}
		}
	})
}

// Each batch costs the broker a sync. A consumer that has plenty of loans in hand loses nothing
// by letting a small one grow for a moment (the row "push" of bench).
const (
	smallBatch, plentyOfLoans = 64, 256
	gatherTime                = 2 * time.Millisecond
)

func (k *Keeper[M, R]) isWorthGathering() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.open >= plentyOfLoans && k.outbox.size > 0 && k.outbox.size < smallBatch && !k.outbox.hasReleases()
}

func (k *Keeper[M, R]) nextBatch() *outbox[R] {
	k.mu.Lock()
	defer k.mu.Unlock()
	close(k.sending.sent)
	k.sending = nil
	if k.outbox.size > 0 {
		k.sending, k.outbox = k.outbox, newOutbox[R]()
		k.outbox.completed = make([]R, 0, len(k.sending.completed))
	}
	return k.sending
}

// awaitSender waits for the outcomes posted so far, and for no later ones.
func (k *Keeper[M, R]) awaitSender(ctx context.Context) error {
	k.mu.Lock()
	last := k.sending
	if k.outbox.size > 0 {
		last = k.outbox
	}
	k.mu.Unlock()
	if last == nil {
		return nil
	}
	select {
	case <-last.sent:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

type settleFunc[R comparable] func(ctx context.Context, receipts ...R) error

func (k *Keeper[M, R]) send(batch *outbox[R]) {
	if len(batch.completed) == batch.size && batch.size <= maxBatch {
		k.deliver("complete", k.queue.Complete, batch.completed)
		return
	}
	var calls sync.WaitGroup
	slots := make(chan struct{}, maxCalls)
	start := func(verb string, settle settleFunc[R], receipts []R) {
		for chunk := range slices.Chunk(receipts, maxBatch) {
			slots <- struct{}{}
			calls.Go(func() {
				k.deliver(verb, settle, chunk)
				<-slots
			})
		}
	}
	start("complete", k.queue.Complete, batch.completed)
	start("release", k.queue.Release, batch.released)
	for failure, receipts := range batch.failed {
		start("fail", func(ctx context.Context, receipts ...R) error {
			return k.queue.Fail(ctx, failure, receipts)
		}, receipts)
	}
	calls.Wait()
}

// deliver repeats a settle until the queue answers. No outage is too long, since
// the broker's downtime does not count against a lease.
func (k *Keeper[M, R]) deliver(verb string, settle settleFunc[R], receipts []R) {
	pause := backoff.ForCalls()
	for {
		ctx, cancel := context.WithTimeout(k.background, callTimeout)
		err := settle(ctx, receipts...)
		timedOut := ctx.Err() != nil
		cancel()
		if err == nil || k.background.Err() != nil {
			return
		}
		err = fmt.Errorf("could not %s a batch of %d: %w", verb, len(receipts), err)
		if _, lost := k.queue.Lost(err); lost {
			k.report(err)
			return
		}
		if !timedOut && !k.queue.Transient(err) {
			k.giveUp(err)
			return
		}
		k.report(err)
		if !pause.Wait(k.background) {
			return
		}
	}
}

func (k *Keeper[M, R]) giveUp(err error) {
	k.report(err)
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.unsettled == nil {
		k.unsettled = err
	}
}
