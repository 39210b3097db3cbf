// Package lease is the one mechanism by which a consumer borrows messages from
// a durable queue, keeps their leases alive and settles them. It stands behind
// both Queue.Consume and a worker's durable source, and is generic in the
// message M and its receipt R only so that package api can import it.
//
// # Guarantees
//
//   - Ending a loan never blocks. Outcomes are sent at once in the background,
//     and those that arrive meanwhile travel together in the next batch. With
//     hundreds of loans open, that may wait two milliseconds for more.
//   - Every open loan is renewed each third of the queue's lease. Only durations
//     on this machine are measured, so the broker's clock may differ freely.
//   - A keeper with no open loan and nothing to send has no goroutine or timer.
package lease

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Queue is a durable queue as one named consumer sees it.
type Queue[M any, R comparable] interface {
	// Lease returns how long the queue's leases last.
	Lease(ctx context.Context) (time.Duration, error)
	Pull(ctx context.Context, limit int, wait time.Duration) ([]M, error)
	Complete(ctx context.Context, receipts ...R) error
	Fail(ctx context.Context, failure Failure, receipts []R) error
	Release(ctx context.Context, receipts ...R) error
	// Extend takes 0 for the queue's own lease.
	Extend(ctx context.Context, lease time.Duration, receipts ...R) error
	Leave(ctx context.Context) error

	// Receipt returns what settles a message.
	Receipt(message *M) R
	// Failure says what to store of a handler's error.
	Failure(outcome error) Failure
	// Lost returns the receipts that err refuses, if it is that kind of error.
	Lost(err error) (receipts []R, ok bool)
	// Transient reports whether the call that failed so is worth repeating.
	Transient(err error) bool
}

// Failure is a failed attempt. Equal ones are sent in one call.
type Failure struct {
	Reason     string
	Final      bool
	RetryAfter time.Duration
}

const (
	// maxBatch is the most messages in one call, and the most outcomes that may
	// be unsent before Borrow waits for them.
	maxBatch = 10_000
	// pullWait is how long one pull waits before it is made again.
	pullWait = 20 * time.Second
	// callTimeout bounds the calls that no caller's context does.
	callTimeout = 30 * time.Second
)

// Keeper holds one consumer's loans.
type Keeper[M any, R comparable] struct {
	queue  Queue[M, R]
	report func(error)
	calls  sync.WaitGroup // the sender, and a renewal

	// turn is held by a Borrow or a Leave, so that a Leave cannot take back
	// what a Borrow is receiving. It guards the two fields after it.
	turn    chan struct{}
	joined  bool // the queue may know this consumer
	drained bool // the last pull took all that there was

	mu         sync.Mutex
	background context.Context // has the values of the first Borrow's context
	abandon    context.CancelFunc
	loans      []*Loan[M, R] // every open loan, among some that have ended
	open       int
	outbox     *outbox[R] // the batch that is gathering
	sending    *outbox[R] // the batch on its way, if any
	unsettled  error      // why an outcome was given up, for the next Flush
	renewal    renewal
}

// NewKeeper returns a keeper that tells report, from any goroutine, of the
// faults that it rides out.
func NewKeeper[M any, R comparable](queue Queue[M, R], report func(error)) *Keeper[M, R] {
	return &Keeper[M, R]{queue: queue, report: report, turn: make(chan struct{}, 1), outbox: newOutbox[R]()}
}

// Borrow waits for at least one message and returns up to limit of them. Loans
// that come with an error are open all the same.
func (k *Keeper[M, R]) Borrow(ctx context.Context, limit int) ([]*Loan[M, R], error) {
	select {
	case k.turn <- struct{}{}:
		defer func() { <-k.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := k.prepare(ctx); err != nil {
		return nil, err
	}
	limit = min(max(limit, 1), maxBatch)
	for ctx.Err() == nil {
		messages, err := k.pull(ctx, limit)
		k.drained = len(messages) < limit
		if err != nil && ctx.Err() == nil {
			k.renewSoon() // the fault may have cost us our leases
		}
		if len(messages) > 0 || err != nil {
			return k.lend(messages), err
		}
	}
	return nil, ctx.Err()
}

// prepare learns the queue's lease setting on first use, and lets the sender catch up:
// released messages must be back at their place before later ones are taken.
func (k *Keeper[M, R]) prepare(ctx context.Context) error {
	k.mu.Lock()
	if k.background == nil {
		k.background, k.abandon = context.WithCancel(context.WithoutCancel(ctx))
	}
	known := k.renewal.lease > 0
	behind := k.outbox.size > maxBatch || k.outbox.hasReleases() || k.sending.hasReleases()
	k.mu.Unlock()
	if !known {
		return k.readLease(ctx)
	}
	if behind {
		return k.awaitSender(ctx)
	}
	return nil
}

// pull is not cut short while there is a backlog, since messages whose reply
// nobody reads would each lose an attempt.
func (k *Keeper[M, R]) pull(ctx context.Context, limit int) ([]M, error) {
	k.joined = true
	if k.drained {
		return k.queue.Pull(ctx, limit, pullWait)
	}
	call, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		select {
		case <-call.Done():
		case <-time.After(2 * time.Second):
			cancel()
		}
	})()
	return k.queue.Pull(call, limit, 0)
}

func (k *Keeper[M, R]) lend(messages []M) []*Loan[M, R] {
	if len(messages) == 0 {
		return nil
	}
	storage := make([]Loan[M, R], len(messages))
	loans := make([]*Loan[M, R], len(messages))
	for i := range messages {
		storage[i].Message, storage[i].keeper = &messages[i], k
		loans[i] = &storage[i]
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.loans = append(slices.DeleteFunc(k.loans, (*Loan[M, R]).isOver), loans...)
	if k.open == 0 {
		k.startRenewal()
	}
	k.open += len(loans)
	return loans
}

// Flush waits until the outcomes of all ended loans have been sent, and says
// why if any since the last Flush had to be given up.
func (k *Keeper[M, R]) Flush(ctx context.Context) error {
	if err := k.awaitSender(ctx); err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	err := k.unsettled
	k.unsettled = nil
	return err
}

// Leave tells the queue that the consumer has gone, unless it is borrowing or
// has loans to settle. A later Borrow brings it back.
func (k *Keeper[M, R]) Leave(ctx context.Context) error {
	select {
	case k.turn <- struct{}{}:
		defer func() { <-k.turn }()
	default:
		return nil
	}
	k.mu.Lock()
	busy := k.open > 0 || k.sending != nil
	k.mu.Unlock()
	if busy || !k.joined {
		return nil
	}
	k.joined, k.drained = false, false
	return k.queue.Leave(ctx)
}

// Close gives up what is unsent and waits for the background calls to return.
// Every loan must have ended.
func (k *Keeper[M, R]) Close() {
	k.mu.Lock()
	if k.abandon != nil {
		k.abandon()
	}
	k.mu.Unlock()
	k.calls.Wait()
}

// Report passes on a fault that the keeper's user rides out.
func (k *Keeper[M, R]) Report(err error) { k.report(err) }
