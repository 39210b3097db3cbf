package wide

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
)

// patience is how long a pull waits for one slice before it tries another too,
// beyond twice what the last answer of that slice took.
const patience = 250 * time.Millisecond

// pulling is one call of Pull. It tries a slice at a time, and returns the messages of the first
// that has any. So it leases no more than it hands out, and its receipts can be completed in one step.
//
// While it may wait, it tries only the promising slices, and has the others watched. In the end it
// tries each once, since the news of a message may still be on its way.
//
// A slice that has yet to answer when the call ends is late. What it then gives is released, and
// until that is done the consumer leaves it alone, or newer messages would overtake those.
type pulling struct {
	Queue
	options  api.PullOptions
	consumer *consumer
	// out marks the slices that have yet to answer, and owed those that the last round has yet to try.
	out, owed []bool
	answers   chan answer
	// over is closed when the call has ended.
	over chan struct{}
	// trouble is why a slice could not be tried in the last round.
	trouble error
}

type answer struct {
	index      int
	deliveries []api.Delivery
	buffer     *api.PullBuffer
	err        error
}

// Pull implements [api.Queue].
func (q Queue) Pull(ctx context.Context, o api.PullOptions) ([]api.Delivery, error) {
	if o.Filter != "" || o.Wait < 0 { // the first slice changes the one, and refuses the other
		first := o
		first.Wait = min(o.Wait, 0)
		if deliveries, err := q.QueueSlice.Pull(ctx, first); err != nil || len(deliveries) > 0 {
			return deliveries, err
		}
		o.Filter = ""
	}
	name := consumerName{q.in.Name, q.Name(), o.Consumer}
	p := &pulling{Queue: q, options: o, consumer: q.in.Memory.consumer(name, q.in.Width), out: make([]bool, q.in.Width), answers: make(chan answer), over: make(chan struct{})}
	deliveries, err := p.run(ctx)
	q.in.Memory.noteLate(p.consumer, p.out)
	close(p.over)
	if err != nil && !api.IsTransient(err) && ctx.Err() == nil && !errors.Is(err, api.ErrForbidden) {
		q.in.Memory.forget(name)
	}
	return deliveries, err
}

func (p *pulling) run(ctx context.Context) ([]api.Delivery, error) {
	m := p.in.Memory
	var deadline, impatience <-chan time.Time
	if p.options.Wait > 0 {
		deadline = time.After(p.options.Wait)
	} else {
		p.beginLastRound()
	}
	for waiting := 0; ; {
		index, news := -1, (<-chan struct{})(nil)
		if impatience == nil {
			index, news = m.next(p.consumer, p.isWorthTrying)
		}
		switch {
		case index >= 0 && !p.in.At(index).IsRemote():
			if a := p.try(ctx, index, p.options.Buffer); p.settles(a) {
				return a.deliveries, a.err
			}
			continue
		case index >= 0:
			waiting, impatience = waiting+1, time.After(patience+2*m.lastTook(p.consumer, index))
			p.start(ctx, index)
		case waiting == 0 && p.owed != nil && !cmp.Or(p.owed...):
			return nil, p.trouble
		case impatience == nil && p.consumer.open.Err() != nil && m.open.Err() == nil: // it has left meanwhile
			p.consumer = m.consumer(p.consumer.name, p.in.Width)
			continue
		case impatience == nil:
			p.watchDrained(p.consumer)
		}
		select {
		case a := <-p.answers:
			waiting, impatience, p.out[a.index] = waiting-1, nil, false
			if p.settles(a) {
				return p.keep(ctx, a)
			}
		case <-impatience:
			impatience = nil
		case <-news:
		case <-deadline:
			p.beginLastRound()
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-m.open.Done():
			return nil, api.ErrClosed
		}
	}
}

func (p *pulling) beginLastRound() {
	p.owed = make([]bool, len(p.out))
	for i := range p.owed {
		p.owed[i] = !p.out[i]
	}
}

func (p *pulling) isWorthTrying(index int, known prospect) bool {
	if p.owed != nil && p.owed[index] {
		p.owed[index] = false
		return true
	}
	return !p.out[index] && known == promising && (p.owed == nil || p.isAnyOut())
}

func (p *pulling) isAnyOut() bool { return cmp.Or(p.out...) }

func (p *pulling) try(ctx context.Context, index int, buffer *api.PullBuffer) answer {
	o := p.options
	o.Wait, o.Buffer = 0, buffer
	deliveries, err := p.at(index).Pull(ctx, o)
	return answer{index, deliveries, buffer, err}
}

// start tries a slice on another goroutine, which may outlive the call, and so takes the caller's buffer for its own.
func (p *pulling) start(ctx context.Context, index int) {
	p.out[index] = true
	var buffer *api.PullBuffer
	if lent := p.options.Buffer; lent != nil {
		buffer, *lent = new(*lent), api.PullBuffer{}
	}
	m, c := p.in.Memory, p.consumer
	go func() {
		ctx, cancel := context.WithCancel(budget.With(context.WithoutCancel(ctx), nil))
		defer cancel()
		defer context.AfterFunc(m.open, cancel)()
		began := time.Now()
		a := p.try(ctx, index, buffer)
		if a.err == nil {
			m.noteTook(c, index, time.Since(began))
		}
		select {
		case p.answers <- a:
		case <-p.over:
			p.giveBack(a)
			m.noteCaughtUp(p.consumer, index)
		}
	}()
}

// giveBack releases what a slow slice has answered after another. Should that fail, the leases run out.
func (p *pulling) giveBack(a answer) {
	receipts := make([]api.Receipt, len(a.deliveries))
	for i := range a.deliveries {
		receipts[i] = a.deliveries[i].Receipt
	}
	if len(receipts) > 0 {
		_ = p.at(a.index).Release(p.in.Memory.open, receipts...)
	}
}

// settles notes an answer, and reports whether it is that of the call.
func (p *pulling) settles(a answer) bool {
	found := drained
	if len(a.deliveries) >= max(p.options.Limit, 1) {
		found = promising
	}
	passes := (api.IsTransient(a.err) && !budget.IsExhausted(a.err)) || lags(a.index, a.err)
	if a.err == nil || passes {
		p.in.Memory.note(p.consumer, a.index, found)
	}
	if len(a.deliveries) > 0 && p.options.Wait > 0 {
		p.watchDrained(p.consumer) // or a busy slice would starve them
	}
	if passes && p.owed != nil && !lags(a.index, a.err) {
		p.trouble = p.in.blame(a.index, a.err)
	}
	if lent := p.options.Buffer; lent != nil {
		*lent = *a.buffer
	}
	return len(a.deliveries) > 0 || (a.err != nil && !passes)
}

// keep charges what has come from another node to the caller's request.
func (p *pulling) keep(ctx context.Context, a answer) ([]api.Delivery, error) {
	request, bytes := budget.From(ctx), 0
	if request == nil {
		return a.deliveries, a.err
	}
	for i := range a.deliveries {
		d := &a.deliveries[i]
		bytes += len(d.Key) + len(d.Value) + request.EncodedSize(d.Value)
	}
	if err := request.NeedToDeliver(ctx, bytes); err != nil {
		p.giveBack(a)
		return nil, err
	}
	return a.deliveries, a.err
}
