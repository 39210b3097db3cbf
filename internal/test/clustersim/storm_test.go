package clustersim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

// strike is one random fault.
type strike struct {
	*world
	r *rand.Rand
	// target is the host to hit, and others are the rest, in random order.
	target *host
	others []*host
	// lasts is how long the fault is to last.
	lasts time.Duration
}

// strikeKind is a kind of fault. Each seed draws its own weights for them, so that in some
// runs a few kinds meet again and again.
type strikeKind struct {
	weight int
	do     func(strike)
}

var strikes = []strikeKind{
	{4, func(s strike) { s.crash(s.target, s.coin(), s.lasts) }},
	{2, func(s strike) { s.crashAtStep(s.target, 1+s.r.IntN(20), s.lasts) }},
	{2, func(s strike) { s.empty(s.target, s.lasts/4) }},
	{4, strike.blackout},
	{3, strike.lag},
	{2, func(s strike) {
		s.slowDisk(s.target, pick[time.Duration](s.r, 20, 60, 150, 700)*time.Millisecond, 2*s.lasts)
	}},
	{2, func(s strike) { s.slowDisk(s.target, disk.Forever, 2*s.lasts) }},
	{2, func(s strike) { s.fillDisk(s.target, pick[int64](s.r, 0, 500, minFree, 3*minFree), 2*s.lasts) }},
	{2, func(s strike) { s.flipBit(s.r, s.target, pick(s.r, ".", "logs", "journal")) }},
	{1, func(s strike) {
		s.crash(s.target, s.coin(), s.lasts)
		s.flipLastEntry(s.r, s.target)
	}},
	{2, func(s strike) { s.partition(true, link{cut: 1}) }},
	{2, func(s strike) { s.partition(false, pick(s.r, link{cut: 1}, link{barred: 1})) }},
	{1, func(s strike) {
		s.partition(s.coin(), link{delay: pick[time.Duration](s.r, 20, 200, 600) * time.Millisecond})
	}},
	{1, strike.changeNodes},
	{1, func(s strike) { s.transferLeader(s.r, pick(s.r, "", s.others[0].id)) }},
	{2, strike.rollOn},
}

func (s strike) hosts() []*host { return append([]*host{s.target}, s.others...) }

func (s strike) coin() bool { return s.r.IntN(2) == 0 }

func (s strike) changeNodes() {
	if s.settings.shards == 0 {
		s.replace(s.r, s.target, s.coin())
		return
	}
	s.addNode()
	s.removeNode()
}

// storm makes from least to twice as many faults and one more, one on top of another.
func (w *world) storm(kinds []strikeKind, least int) {
	r := w.random("storm")
	var choices []func(strike)
	for _, kind := range kinds {
		choices = append(choices, slices.Repeat([]func(strike){kind.do}, kind.weight*pick(r, 0, 1, 1, 4))...)
	}
	for n := range least + r.IntN(least+2) {
		if len(choices) == 0 || w.running.Err() != nil {
			return
		}
		do, s := pick(r, choices...), w.aim(w.random(fmt.Sprint("strike ", n)))
		do(s)
		if r.IntN(3) == 0 {
			w.expectWrites()
			w.expectRoutes(s.target)
		}
	}
}

// aim waits for a moment to strike, and chooses whom. Half of the time that is when a node has just
// been elected, or has logged that it begins or ends something.
func (w *world) aim(r *rand.Rand) strike {
	moments, pause := pick(r, nil, nil, w.elections, w.remarks), between(r, 0, pick(r, 200*time.Millisecond, 2*time.Second))
	if moments != nil {
		pause = 2 * time.Second
	}
	target := w.pass(pause, moments)
	if after := between(r, 0, pick[time.Duration](r, 10, 100, 1000)*time.Millisecond); target != nil {
		w.pass(after, nil)
	}
	if hitsLeader := r.IntN(2) == 0; hitsLeader && target == nil {
		target = w.elected.Load()
	}
	hosts := w.currentMembers()
	r.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
	if !slices.Contains(hosts, target) {
		target = hosts[0]
	}
	return strike{w, r, target, withoutOne(hosts, target), between(r, 0, pick(r, time.Second, 4*time.Second, 8*time.Second))}
}

// partition impairs the links between the target, perhaps with a friend, and all or some of the rest.
func (s strike) partition(bothWays bool, fault link) {
	friends := s.r.IntN(len(s.others)/2 + 1)
	from, to := append([]*host{s.target}, s.others[:friends]...), s.others[friends:]
	if s.r.IntN(3) == 0 {
		to = to[:1+s.r.IntN(len(to))]
	}
	if s.coin() {
		from, to = to, from
	}
	s.sever(from, to, bothWays, fault, s.lasts)
}

// lag holds back as many followers as the cluster can do without, during a burst of publishes.
func (s strike) lag() {
	followers := slices.DeleteFunc(s.hosts(), func(h *host) bool { return h == s.elected.Load() })
	for _, h := range followers[:len(followers)/2] {
		s.crash(h, s.coin(), 3*time.Second+s.lasts)
	}
	c, start := s.newClient("burst"), time.Now()
	if s.settings.shards > 0 {
		c = s.newClientIn(pick(s.r, s.currentSpaces()...), "burst")
	}
	for range 20 + s.r.IntN(60) {
		if time.Since(start) < 2*time.Second {
			c.publishRandom(1, false)
		}
	}
}

// blackout takes down all nodes at once, often while some lag. They come back together, on cold
// disks, some of them empty, and often lose their first leader while they are still catching up.
func (s strike) blackout() {
	if s.coin() {
		s.lag()
	}
	down, powerCut := between(s.r, 0, 500*time.Millisecond), s.coin()
	for _, h := range s.hosts() {
		if h != s.elected.Load() && s.node(h) != nil && s.r.IntN(4) > 0 {
			s.empty(h, down)
		} else {
			s.crash(h, powerCut, down)
		}
		if s.r.IntN(4) > 0 {
			s.slowDisk(h, pick[time.Duration](s.r, 20, 60)*time.Millisecond, 4*time.Second+s.lasts)
		}
	}
	if s.r.IntN(3) == 0 {
		return
	}
	if first := s.pass(4*time.Second, s.elections); first != nil {
		s.pass(between(s.r, 0, pick(s.r, 200*time.Millisecond, 2*time.Second)), nil)
		s.crash(first, s.coin(), 2*time.Second+s.lasts)
	}
}

// rollOn restarts a node in good order, and prefers one that it can upgrade.
func (s strike) rollOn() {
	hosts := s.hosts()
	h := hosts[max(slices.IndexFunc(hosts, s.isOld), 0)]
	s.upgrade(h)
	s.crash(h, false, s.lasts/4)
}

// stumble crashes nodes while they form their cluster.
func (w *world) stumble() {
	r := w.random("stumble")
	w.startAll()
	for range pick(r, 0, 0, 1, 3) {
		w.pass(between(r, 0, pick(r, 200*time.Millisecond, 1500*time.Millisecond)), nil)
		w.crash(pick(r, w.currentMembers()...), r.IntN(2) == 0, between(r, 0, time.Second))
	}
	w.repairAll()
}
