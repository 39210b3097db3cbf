package sim

import (
	"context"
	"fmt"
	"slices"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
)

// waiter is a pull that waits while other calls are made. The worlds share it.
type waiter struct {
	space, queue string
	options      api.PullOptions
	deadline     time.Time
	cancel       context.CancelFunc

	// The broker's answer, once it is done.
	done       bool
	deliveries []api.Delivery
	err        error
}

// served is the model's answer to a waiter.
type served struct {
	waiter    *waiter
	firstTurn int
	reply
}

// whileWaiting is what may happen while pulls wait. Each takes one journal entry at a
// time, since a pull would fall between the steps of a longer call as the scheduler likes.
var whileWaiting = []func(*simulation){
	(*simulation).publishToWaiters, (*simulation).publishToWaiters, (*simulation).publishToWaiters,
	(*simulation).publish, (*simulation).settle, (*simulation).settle, (*simulation).leaveWhileWaiting,
	(*simulation).pauseQueue, (*simulation).passSecond, (*simulation).passSecond,
	(*simulation).cancelWaiter, (*simulation).disturbWaiters,
}

// waitForMessages lines up pulls at a queue that has nothing for them, and follows each to its end.
func (s *simulation) waitForMessages() {
	space, name := s.pickQueueWith(func(q *queue) bool { return q.next() == nil })
	q := s.worlds[0].space(space).queue(name)
	// While the broker's clock runs slow, its timers fall between moments, as those of a rate do.
	if q == nil || q.next() != nil || q.config.Rate != "" || s.tight || len(s.worlds) > 1 || s.worlds[0].ahead > 0 {
		return
	}
	// An owner that finds every tenant at its cap comes back first in line, which the model does not follow.
	if q.config.Access == api.AccessExclusive && q.config.MaxActiveEach > 0 {
		return
	}
	for left := pick(s, 1, 2, 3); left > 0; left-- {
		// All but the last take all that there is, so no two are served at the same instant.
		o := api.PullOptions{Limit: api.MaxPull, Consumer: pick(s, consumerNames[:]...), Wait: pick(s, 4*moment, time.Second, 3*time.Second, time.Hour)}
		if left == 1 {
			o.Limit = pick(s, 1, 2, maxPull)
		}
		s.startWaiter(space, name, o)
	}
	for range 6 {
		s.proceed()
		if len(s.waiters) == 0 {
			return
		}
		pick(s, whileWaiting...)(s)
	}
	for !s.check(false) && len(s.waiters) > 0 {
		s.cancelWaiter()
	}
}

func (s *simulation) startWaiter(space, name string, o api.PullOptions) {
	s.logf("a pull waits at %s: %+v", name, o)
	handle, err := s.broker.Namespace(space).Queue(context.Background(), name)
	if err != nil {
		s.failf("opening %s: %v", name, err)
	}
	s.advance()
	ctx, cancel := context.WithCancel(context.Background())
	p := &waiter{space: space, queue: name, options: o, deadline: s.worlds[0].now.Add(o.Wait), cancel: cancel}
	go func() {
		defer cancel()
		p.deliveries, p.err = handle.Pull(ctx, o)
		p.done = true
	}()
	synctest.Wait()
	s.waiters = append(s.waiters, p)
	for _, w := range s.worlds {
		q := w.space(space).queue(name)
		q.hear(w.now, o.Consumer)
		q.waiting = append(slices.Clip(q.waiting), p)
	}
	s.serveWaiters()
}

func (s *simulation) publishToWaiters() {
	p := s.waiters[0]
	batch := s.newMessagesLike(p.space, func(sp *space) api.Message {
		m := s.newEnvelope(sp)
		if !s.bulky { // whose batches name no queue
			m.Queue, m.Partition, m.Retain = p.queue, nil, false
		}
		return m
	})
	s.logf("publish %v", batch)
	s.publishWith(p.space, batch)
}

// leaveWhileWaiting looks at once, since a consumer that has left counts again only if it is seen to wait.
func (s *simulation) leaveWhileWaiting() {
	s.leave()
	s.check(false)
}

func (s *simulation) passSecond() { s.sleep(time.Second) }

func (s *simulation) disturbWaiters() {
	pick(s, (*simulation).deleteQueue, (*simulation).restart, (*simulation).cutNow, (*simulation).cutSoon, (*simulation).failSync)(s)
}

func (s *simulation) cancelWaiter() {
	p := pick(s, s.waiters...)
	s.logf("the pull of %q is cancelled", p.options.Consumer)
	p.cancel()
	synctest.Wait()
	for _, w := range s.worlds {
		if q := w.space(p.space).queue(p.queue); q != nil && slices.Contains(q.waiting, p) {
			w.answer(q, served{waiter: p, reply: refusal(context.Canceled)})
		}
	}
	s.serveWaiters()
}

// serveWaiters follows whatever may have changed a queue or the time.
func (s *simulation) serveWaiters() {
	if len(s.waiters) == 0 {
		return
	}
	s.advance()
	if s.stopped() {
		s.fork((*world).serveWaiters, whole)
		return
	}
	for _, w := range s.worlds {
		w.serveWaiters()
	}
}

// reserveTurns numbers the deliveries that waiters get from now on after all earlier ones.
func (s *simulation) reserveTurns() {
	for _, w := range s.worlds {
		w.freeTurn = (s.pulls + 1) * maxPull
	}
	s.pulls += len(s.waiters) * api.MaxPull / maxPull
}

func (w *world) serveWaiters() {
	for _, q := range w.allQueues {
		for _, p := range q.waiting {
			q.hear(w.now, p.options.Consumer)
		}
		w.serveInTurn(q)
		for _, p := range q.waiting {
			if !p.deadline.After(w.now) {
				w.answer(q, served{waiter: p})
			}
		}
		w.serveInTurn(q)
	}
}

// serveInTurn serves the first in line, or the one that has an exclusive queue.
func (w *world) serveInTurn(q *queue) {
	for {
		p := find(q.waiting, func(p *waiter) bool { return q.serves(w.now, p.options.Consumer) })
		if p == nil || q.next() == nil {
			return
		}
		if r := q.pull(w, p.options, w.freeTurn); r.messages != nil {
			w.answer(q, served{p, w.freeTurn, r})
			w.freeTurn += api.MaxPull
		}
	}
}

func (w *world) answer(q *queue, a served) {
	q.waiting = without(slices.Clone(q.waiting), a.waiter)
	w.served = append(slices.Clip(w.served), a)
}

// outcome reports false while a pull should still wait.
func (w *world) outcome(p *waiter) (served, bool) {
	if i := slices.IndexFunc(w.served, func(a served) bool { return a.waiter == p }); i >= 0 {
		return w.served[i], true
	}
	if w.space(p.space).queue(p.queue) == nil {
		return served{reply: refusal(api.ErrNotFound)}, true
	}
	return served{}, false
}

// checkWaiters drops the worlds in which other pulls have ended, or ended otherwise. Of a
// broker that has stopped, only the messages that it has handed out count.
func (s *simulation) checkWaiters() {
	for _, p := range slices.Clone(s.waiters) {
		if s.stopped() && p.deliveries == nil {
			continue
		}
		got := pulled(p.deliveries, p.err)
		var want served
		var complaint string
		s.worlds = slices.DeleteFunc(s.worlds, func(w *world) bool {
			a, done := w.outcome(p)
			if done != p.done || (done && !got.fits(&a.reply)) {
				complaint = fmt.Sprintf("done: %v, with %v %v", done, a.numbers, a.err)
				return true
			}
			want = a
			return false
		})
		if len(s.worlds) == 0 {
			s.failf("the waiting pull of %q is done: %v, with %v %v, and in the model %s", p.options.Consumer, p.done, got.numbers, got.err, complaint)
		}
		if p.done {
			s.finishWaiter(p, want.firstTurn)
		}
	}
}

func (s *simulation) finishWaiter(p *waiter, firstTurn int) {
	s.logf("the pull of %q ends with %d deliveries from %d: %v", p.options.Consumer, len(p.deliveries), firstTurn, p.err)
	s.tally[servedWaiter] += int(bit(p.deliveries != nil))
	s.keepDeliveries(p.space, p.queue, firstTurn, p.deliveries)
	s.waiters = without(s.waiters, p)
	for _, w := range s.worlds {
		w.served = slices.DeleteFunc(slices.Clone(w.served), func(a served) bool { return a.waiter == p })
	}
}

// dismissWaiters requires that a broker which has closed leaves no pull waiting.
func (s *simulation) dismissWaiters() {
	for _, p := range s.waiters {
		if !p.done {
			s.failf("the pull of %q waits on after the close", p.options.Consumer)
		}
	}
	s.waiters = nil
}
