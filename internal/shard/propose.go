package shard

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/fanlog/fanlog/internal/base/cause"
	"github.com/fanlog/fanlog/internal/machine"
)

// Call is an operation on its way to an answer.
type Call struct {
	op     machine.Op
	result machine.Result
	done   chan struct{}
	bytes  int // of the messages that it carries
	visits int // see [machine.Namespace.Visits]
	steps  int // see [machine.PublishSteps]
	cost   int // see [machine.Cost]
	// applied, if set, runs after apply and before the answer, in journal order
	// and with no lock held. It also runs if the operation never got that far.
	applied func(*machine.Result) Sequel
	// pull is set if the shard has proposed it for a consumer that waits.
	pull *proposedPull
	// audit is set if op was made a [machine.AuditedOp].
	audit *Audit
	// ticket is held until it is answered.
	ticket  ticket
	company int
	// waiter, if set, is signalled once done is closed.
	waiter atomic.Pointer[sync.Cond]
}

// Sequel starts what must precede a call's answer but is too slow for the commit path. It does not
// block, and sees to it that done is called once. Later calls may be answered first.
type Sequel func(done func())

func newCall(op machine.Op) *Call {
	return &Call{op: op, cost: machine.Cost(op), done: make(chan struct{})}
}

func (c *Call) answer() {
	c.ticket.release()
	if c.applied != nil {
		if sequel := c.applied(&c.result); sequel != nil {
			sequel(c.end)
			return
		}
	}
	c.end()
}

func (c *Call) end() {
	close(c.done)
	if waiter := c.waiter.Load(); waiter != nil {
		waiter.Signal()
	}
}

// Signals has the answer signal a condition, without its lock, and reports whether that is sure to come. A call takes only one.
func (c *Call) Signals(waiter *sync.Cond) bool {
	return c.waiter.CompareAndSwap(nil, waiter) && !received(c.done)
}

func (c *Call) refuse(err error) {
	c.result = machine.Result{Err: err}
	c.answer()
}

// Company counts the publishes of its namespace that were under way when a publish was proposed, with that one.
func (c *Call) Company() int { return c.company }

// Done is closed once the call is answered.
func (c *Call) Done() <-chan struct{} { return c.done }

// Wait returns the operation's result, and its refusal if any. The result is nil only if the
// context ends first, and the outcome is then unknown.
func (c *Call) Wait(ctx context.Context) (*machine.Result, error) {
	if received(c.done) { // a door asks once for each message of a batch, and this takes no lock
		return &c.result, c.result.Err
	}
	select {
	case <-c.done:
	case <-ctx.Done():
		if !received(c.done) {
			return nil, cause.OutcomeUnknown(ctx.Err())
		}
	}
	return &c.result, c.result.Err
}

// Propose never blocks, so a read may call it. The call is always answered.
func (s *Shard) Propose(op machine.Op) *Call {
	c := newCall(op)
	s.proposals.add(c)
	return c
}

// ProposeMessages proposes an operation that stores so many bytes, once there is room on the
// disks and in memory. Unless it fails, applied runs before the answer: in journal order, with
// no lock held, and also if the operation never gets that far.
func (s *Shard) ProposeMessages(ctx context.Context, op machine.Op, bytes, visits int, applied func(*machine.Result) Sequel) (*Call, error) {
	if err := s.reserve.claim(s.spaceFor(machine.MessagesOf(op), bytes)); err != nil {
		return nil, err
	}
	return s.ProposeCopies(ctx, op, bytes, visits, applied)
}

// spaceFor returns about what an operation of so many bytes takes on the disk. Its publish may be nil.
func (s *Shard) spaceFor(op *machine.PublishOp, bytes int) int64 {
	space := 2 * int64(bytes) // in the journal, and in a log
	if op == nil {
		return space
	}
	if op.Retains {
		space *= 2 // and in the state, before and after a merge
	}
	for _, part := range op.Parts {
		if part.Source.Log != 0 {
			space += s.logs.Overhead(part.Source)
		}
	}
	return space
}

// ProposeCopies is ProposeMessages for copies that replace their originals. Those are a step of
// consuming, which goes on below the disk's reserve.
func (s *Shard) ProposeCopies(ctx context.Context, op machine.Op, bytes, visits int, applied func(*machine.Result) Sequel) (*Call, error) {
	c := newCallFor(ctx, op)
	c.visits, c.steps, c.applied = visits, s.options.PublishWeight*machine.PublishSteps(op, visits), applied
	// A will is in memory already, and all timers would wait behind it.
	if _, isWill := op.(*machine.WillOp); !isWill {
		if err := s.awaitRoom(ctx, c, machine.MessagesOf(op), bytes); err != nil {
			return nil, err
		}
	}
	s.proposals.add(c)
	return c, nil
}

// awaitRoom gets a call its work and its bytes. Its publish may be nil.
func (s *Shard) awaitRoom(ctx context.Context, c *Call, op *machine.PublishOp, bytes int) (err error) {
	if op != nil {
		c.ticket, err = s.admission.admit(ctx, op.Namespace.Name, workOf(op.Count, c.visits))
		if err != nil {
			return err
		}
		c.company = c.ticket.calls
	}
	if err := s.proposals.reserve(ctx, bytes); err != nil {
		c.ticket.release()
		return err
	}
	c.bytes = bytes
	return nil
}

// Ask proposes an operation, and is then [Call.Wait].
func (s *Shard) Ask(ctx context.Context, op machine.Op) (*machine.Result, error) {
	if err := s.Running(ctx); err != nil {
		return nil, err
	}
	if err := s.reserve.claimGrowth(machine.Growth(op)); err != nil {
		return nil, err
	}
	return s.ProposeFor(ctx, op).Wait(ctx)
}

// Do is Ask for an operation that has no result.
func (s *Shard) Do(ctx context.Context, op machine.Op) error {
	_, err := s.Ask(ctx, op)
	return err
}

const (
	// maxProposedBytes bounds the messages that are proposed but not yet applied.
	maxProposedBytes = 64 << 20
	// maxEntryBytes bounds an entry's messages, beyond its first operation's.
	maxEntryBytes = 8 << 20
	// maxEntryCalls bounds its operations, and maxEntryCost the [machine.Cost] of all but the first that has one.
	maxEntryCalls, maxEntryCost = 1 << 14, 4 * machine.StepCost
)

// proposals are the calls that wait for the journal, in order.
type proposals struct {
	maxBytes int64 // see maxProposedBytes
	portion  *portion

	mu      sync.Mutex
	waiting []*Call
	bytes   int   // of the calls that are reserved for and not yet answered
	crowded bool  // the last entry had many calls
	held    bool  // checkpoints have fallen behind
	closed  error // why no more are taken
	// interrupted has the next take return, even with no calls.
	interrupted bool

	delay  commitDelay
	wanted int // the committer is not woken for fewer calls

	arrived sync.Cond     // for the committer
	freed   chan struct{} // closed when there may be room; nil if nobody asks
}

func (p *proposals) init(portion *portion, maxBytes int64) {
	p.arrived.L, p.portion, p.maxBytes = &p.mu, portion, maxBytes
}

// reserve waits until so many bytes of messages may be proposed. They count
// until release.
func (p *proposals) reserve(ctx context.Context, bytes int) error {
	for {
		p.mu.Lock()
		if p.closed != nil || (!p.held && (p.bytes == 0 || int64(p.bytes+bytes) <= p.portion.limit(p.maxBytes))) {
			p.count(bytes)
			p.mu.Unlock()
			return nil
		}
		if p.freed == nil {
			p.freed = make(chan struct{})
		}
		freed := p.freed
		p.mu.Unlock()
		select {
		case <-freed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (p *proposals) release(bytes int) { p.change(func() { p.count(-bytes) }) }

func (p *proposals) count(bytes int) {
	p.bytes += bytes
	p.portion.set(int64(p.bytes))
}

// hold makes reserve wait, or lets it go on.
func (p *proposals) hold(held bool) { p.change(func() { p.held = held }) }

func (p *proposals) close(why error) {
	p.change(func() { p.closed = why })
	p.arrived.Broadcast()
}

func (p *proposals) change(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	if p.freed != nil {
		close(p.freed)
		p.freed = nil
	}
}

// add never blocks, so apply may call it. The call is always answered.
func (p *proposals) add(c *Call) {
	p.mu.Lock()
	closed := p.closed
	if closed == nil {
		p.waiting = append(p.waiting, c)
	}
	enough := len(p.waiting) >= p.wanted
	p.mu.Unlock()
	if closed != nil {
		c.refuse(closed)
	} else if enough {
		p.arrived.Signal()
	}
}

// putBack makes calls that were taken the first to wait.
func (p *proposals) putBack(calls []*Call) {
	if len(calls) > 0 {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.waiting = slices.Concat(calls, p.waiting)
	}
}

func (p *proposals) interrupt() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.interrupted = true
	p.arrived.Signal()
}

// take waits for calls and returns an entry's worth, or none if it is interrupted. Once all are done it is no longer open.
func (p *proposals) take() (calls []*Call, open bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.waiting) == 0 {
		if p.closed != nil || p.interrupted {
			p.interrupted = false
			return nil, p.closed == nil
		}
		p.arrived.Wait()
	}
	p.gather()
	calls, rest := splitEntry(p.waiting)
	p.crowded, p.waiting = len(calls) >= crowd, rest
	return calls, true
}

// splitEntry divides calls into those of the next entry, and the rest. Costly ones that do not fit
// let the others pass, so any number of purges or replays hold a publish up for a few steps.
func splitEntry(waiting []*Call) (calls, rest []*Call) {
	calls = waiting[:0]
	bytes, visits, steps, cost, mayBeLong := 0, 0, 0, 0, true
	for i, c := range waiting {
		if c.cost > 0 && cost > 0 && (rest != nil || cost+c.cost > maxEntryCost) {
			rest = append(rest, c)
			continue
		}
		bytes, visits, steps, cost = bytes+c.bytes, visits+c.visits, steps+c.steps, cost+c.cost
		mayBeLong = mayBeLong && mayShareLongEntry(waiting[0], c)
		// Together, publishes get no more fan-out than one may have.
		tooWide := (c.visits > 0 && visits > machine.MaxReferences) || (steps > maxEntrySteps && !mayBeLong)
		if i > 0 && (bytes > maxEntryBytes || tooWide || len(calls) == maxEntryCalls) {
			return slices.Clip(calls), append(rest, waiting[i:]...)
		}
		calls = append(calls, c)
	}
	return slices.Clip(calls), rest
}
