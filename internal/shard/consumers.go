package shard

import (
	"maps"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// consumers knows who is using each queue, and when the janitor should look at it. It is under
// the shard's lock, and not durable.
type consumers struct {
	clock   *clock
	propose func(*Call)
	of      map[machine.Queue]*queueUse
	timers  timers
	warmth  record.Time // keeps the compiler from dropping the reads of warm
}

// queueUse is that for one queue.
type queueUse struct {
	queue     machine.Queue
	line      *line       // nil until somebody pulls
	lastUsed  record.Time // zero until the queue is next attended to
	timer     timer
	willIsOut bool // its timer waits while its will is being published
	hadLeases bool // when it last was; a queue is in use until its last lease ends
	// allowedAt, unless zero, is when the rate, or the end of a kept turn, lets a waiting pull be served.
	allowedAt record.Time
	// touched is closed when the queue is next attended to. It is nil unless somebody waits for that.
	touched chan struct{}
	// noticeAt, unless zero, is when the rate lets its watchers be told of another message.
	noticeAt record.Time
}

// line is a queue's consumers.
type line struct {
	waiting   []*waiter // in turn
	listeners listeners
	// promised counts the messages that proposed pulls are about to take.
	promised int64
	// latest is closed once the last of those pulls is answered.
	latest <-chan struct{}
	// heard is when each consumer last pulled or settled.
	heard   map[string]record.Time
	pruneAt int

	// owner has an exclusive queue, if owned.
	owner string
	owned bool
	// standing are in the order in which they came, and ranked reports that one has had a priority.
	standing []*Standing
	ranked   bool
	// dealt is what the last to be dealt to had been served before. Until keptUntil, one who is not in line has the turn.
	dealt     int64
	keptUntil record.Time
	// roamed reports that the standing ones roam. Of those, some watch and some are invited, both in turn.
	roamed            bool
	watching, invited []*Standing
	guests            int
}

// waiter is a pull that waits for its turn.
type waiter struct {
	consumer string
	limit    int
	// held is set for a pull that is, and standing for a consumer that is. It has waited since then.
	held     bool
	standing *Standing
	since    record.Time
	// turn gets its proposed operation, or nil if the queue has been deleted.
	turn chan *Call
	// behind, if it has left without a turn, is [line.latest] while any was promised.
	behind <-chan struct{}
}

// proposedPull is what has been set aside for a pull that is on its way.
type proposedPull struct {
	line     *line
	promised int64
	synced   bool
}

// withdraw ends the promise. It is safe twice, and on nil.
func (p *proposedPull) withdraw() {
	if p != nil {
		p.line.promised -= p.promised
		p.promised = 0
	}
}

func (cs *consumers) use(q machine.Queue) *queueUse {
	u := cs.of[q]
	if u == nil {
		u = &queueUse{queue: q}
		cs.of[q] = u
	}
	return u
}

// note follows what an entry of that time has done.
func (cs *consumers) note(v machine.View, e *machine.Effects, now record.Time) {
	if e.Started || e.Renewed {
		for _, u := range cs.of {
			u.lastUsed = 0
			if e.Started {
				u.line = nil // who was heard before is not here now
			}
		}
	}
	for _, use := range e.Uses {
		u := cs.use(use.Queue)
		switch use.Kind {
		case machine.Settled:
			u.hear(v.Of(use.Queue), use.Consumer, now)
		case machine.SettledByID:
			u.lastUsed = now
		case machine.Left:
			u.line.forget(use.Consumer)
		case machine.Reconfigured:
			u.line.forgetSilent(now, use.Lease) // or a longer lease would bring them back
			u.lastUsed = 0
		case machine.Disconnected:
			if u.line != nil && len(u.line.waiting) == 0 && u.line.promised == 0 {
				u.line = nil // most sessions are offline, and should be small
			}
		}
	}
}

// warmQueues is how many queues are worth warming together.
const warmQueues = 64

// warm reads a little of what attend will need for up to warmQueues. Where each message has a queue of its own,
// attending is mostly cache misses, and in loops as short as these they overlap (the row "devices" of bench).
func (cs *consumers) warm(queues []machine.Queue) {
	var uses [warmQueues]*queueUse
	for i, q := range queues {
		uses[i] = cs.of[q]
	}
	for _, u := range uses[:len(queues)] {
		if u != nil {
			cs.warmth += u.lastUsed + u.noticeAt
		}
	}
}

// attend serves the consumers that wait for a queue, and sets its timer.
func (cs *consumers) attend(q machine.QueueView, noticeAt record.Time) {
	u := cs.use(q.Queue)
	u.noticeAt = noticeAt
	if u.touched != nil {
		close(u.touched)
		u.touched = nil
	}
	cs.dispatch(q, u)
	cs.setTimer(q, u)
}

func (cs *consumers) setTimer(q machine.QueueView, u *queueUse) {
	if q.Gone() {
		cs.timers.set(u, 0)
		delete(cs.of, q.Queue)
		return
	}
	if u.willIsOut {
		return
	}
	cs.timers.set(u, record.Earliest(record.Earliest(q.NextTick(), u.unusedAt(q)), record.Earliest(u.allowedAt, u.noticeAt)))
}

// unusedAt returns when the queue expires if no consumer comes, or zero for never.
func (u *queueUse) unusedAt(q machine.QueueView) record.Time {
	after := q.Settings().ExpiresAfter
	if after == 0 || q.Deleted() || q.HasLeases() || (u.line != nil && len(u.line.waiting)+len(u.line.standing) > 0) {
		return 0
	}
	return u.lastUsed.Add(after)
}

// hear notes that a consumer is alive.
func (u *queueUse) hear(q machine.QueueView, consumer string, now record.Time) {
	if u.line == nil {
		u.line = &line{heard: map[string]record.Time{}}
		// After a restart, an exclusive queue stays with who was working on it.
		if holder, ok := q.Leaseholder(); ok && q.Settings().Access == api.AccessExclusive {
			u.line.owner, u.line.owned, u.line.heard[holder] = holder, true, now
		}
	}
	l := u.line
	if len(l.heard) > l.pruneAt {
		l.forgetSilent(now, q.Settings().Lease)
		l.pruneAt = 2*len(l.heard) + 8
	}
	l.heard[consumer], u.lastUsed = now, now
}

// forgetSilent forgets the consumers that have been silent for a lease.
func (l *line) forgetSilent(now record.Time, lease time.Duration) {
	if l == nil {
		return
	}
	for _, w := range l.waiting {
		l.heard[w.consumer] = now
	}
	for _, c := range l.standing {
		l.heard[c.Name] = now
	}
	maps.DeleteFunc(l.heard, func(_ string, at record.Time) bool { return at.Add(lease) <= now })
}

func (l *line) forget(consumer string) {
	if l != nil {
		delete(l.heard, consumer)
		l.owned = l.owned && l.owner != consumer
	}
}

// dispatch serves those whose turn has come.
func (cs *consumers) dispatch(q machine.QueueView, u *queueUse) {
	cs.proposePulls(q, u)
	cs.notify(q, u)
	if u.line != nil && len(u.line.watching) > 0 {
		u.invite(q, cs.clock.now())
	}
}

// proposePulls proposes one for each waiter whose turn has come.
func (cs *consumers) proposePulls(q machine.QueueView, u *queueUse) {
	leased := q.HasLeases()
	if u.lastUsed == 0 || (u.hadLeases && !leased) {
		u.lastUsed = cs.clock.now()
	}
	u.hadLeases, u.allowedAt = leased, 0
	l := u.line
	if l != nil && q.Deleted() {
		l.dismiss()
	}
	if l == nil || len(l.waiting) == 0 {
		return
	}
	if q.Deleted() {
		for _, w := range l.waiting {
			w.turn <- nil
		}
		l.waiting = nil
		return
	}
	now := cs.clock.now()
	available := min(q.Available(), q.Allowed(now))
	if available == 0 && q.Available() > 0 {
		u.allowedAt = q.NextAllowed()
	}
	for i := l.nextInTurn(q.Settings(), now); i >= 0 && available > l.promised; i = l.nextInTurn(q.Settings(), now) {
		w := l.remove(i)
		l.heard[w.consumer], u.lastUsed = now, now
		limit, left := int64(w.limit), available-l.promised
		if q.Traits().DividesBursts {
			limit = min(limit, (left-1)/int64(len(l.waiting)+1)+1)
		}
		limit = l.deal(w, limit, left, q.Settings(), now)
		c := newCall(&machine.PullOp{Queue: q.ID(), Consumer: w.consumer, Limit: int(limit), Terms: w.terms(q)})
		c.pull = &proposedPull{l, min(limit, left), q.Traits().SyncedPulls}
		l.promised, l.latest = l.promised+c.pull.promised, c.done
		cs.propose(c)
		w.turn <- c
	}
	if l.keptUntil > now && len(l.waiting) > 0 && available > l.promised {
		u.allowedAt = l.keptUntil
	}
}

// nextInTurn returns the index of the waiter to serve next, or -1.
func (l *line) nextInTurn(settings *api.QueueConfig, now record.Time) int {
	if len(l.waiting) == 0 {
		return -1
	}
	if settings.Access != api.AccessExclusive {
		l.owned = false
		if l.deals() {
			return l.nextDealt(now)
		}
		return 0
	}
	if len(l.standing) > 0 && (!l.owned || now >= l.heard[l.owner].Add(settings.Lease)) {
		l.owner, l.owned = l.standing[0].Name, true
		l.heard[l.owner] = now
	}
	if l.owned {
		if i := slices.IndexFunc(l.waiting, func(w *waiter) bool { return w.consumer == l.owner }); i >= 0 {
			return i
		}
		if now < l.heard[l.owner].Add(settings.Lease) {
			return -1
		}
	}
	l.owner, l.owned = l.waiting[0].consumer, true
	return 0
}

// patience returns how long a waiter may sleep before an exclusive queue could have passed to it.
func (l *line) patience(now record.Time, lease time.Duration) time.Duration {
	if !l.owned {
		return max(lease, time.Second) // it may be made exclusive meanwhile
	}
	if left := record.Between(now, l.heard[l.owner].Add(lease)); left > 0 {
		return left
	}
	return lease
}

func (l *line) remove(i int) *waiter {
	w := l.waiting[i]
	if i == 0 {
		l.waiting[0], l.waiting = nil, l.waiting[1:]
	} else {
		l.waiting = slices.Delete(l.waiting, i, i+1)
	}
	return w
}

// Touched returns a channel that is closed once a queue's messages or settings may have changed.
func (v View) Touched(q machine.Queue) <-chan struct{} {
	u := v.s.consumers.use(q)
	if u.touched == nil {
		u.touched = make(chan struct{})
	}
	return u.touched
}

// Consumers counts those that a queue has heard from within a lease.
func (v View) Consumers(q machine.Queue) int {
	u := v.s.consumers.of[q]
	if u == nil || u.line == nil {
		return 0
	}
	u.line.forgetSilent(v.Now, q.Settings().Lease)
	return len(u.line.heard)
}

// ForgetConsumer is for one that has gone, and keeps its leases.
func (v View) ForgetConsumer(q machine.Queue, consumer string) {
	if u := v.s.consumers.of[q]; u != nil {
		u.line.forget(consumer)
	}
}

// LastUsed returns the time of a queue's last pull or settle, or else of its last change of
// settings or the shard's start. It is zero on a follower.
func (v View) LastUsed(q machine.Queue) record.Time {
	if u := v.s.consumers.of[q]; u != nil {
		return u.lastUsed
	}
	return 0
}
