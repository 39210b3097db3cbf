package clustersim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
)

// shardStrikes come on top of the others in a run with shards.
var shardStrikes = []strikeKind{
	{24, strike.move},
	{4, strike.create},
	{2, func(s strike) { s.deleteSpace(s.fork()) }},
	{3, strike.drain},
	{2, strike.addNode},
	{2, strike.removeNode},
	{3, strike.setReplicas},
	{1, func(s strike) {
		s.request("rebalance", func(ctx context.Context, c api.Cluster) error {
			_, err := c.Rebalance(ctx, api.RebalanceOptions{})
			return err
		})
	}},
	{2, strike.abandon},
	{4, strike.behead},
	{1, func(s strike) { s.flipBit(s.r, s.target, pick(s.r, "shards", "shards", "control")) }},
}

// fork returns numbers for another goroutine.
func (s strike) fork() *rand.Rand { return rand.New(rand.NewPCG(s.r.Uint64(), 0)) }

// request asks a few times, beside the faults, which may well have it refused.
func (s strike) request(what string, request func(context.Context, api.Cluster) error) {
	r := s.fork()
	s.task(func() {
		for range 3 {
			err := s.administer(r, what, func(ctx context.Context, b api.Broker) error { return request(ctx, b.Cluster()) })
			if err == nil || !sleep(s.running, 700*time.Millisecond) {
				return
			}
		}
	})
}

// anyShard returns nil if no node that runs has a map.
func (s strike) anyShard() *placement.Shard {
	if m := s.newestMap(); m.IsUsed() {
		return &m.Shards[s.r.IntN(len(m.Shards))]
	}
	return nil
}

// crashDuring begins something, and at one of its steps crashes the shard's leader, the controller or one of some hosts.
func (s strike) crashDuring(id broker.ShardID, steps []string, hosts []*host, begin func()) {
	victims := []func() *host{s.lastLeader(id), s.elected.Load}
	for _, h := range hosts {
		victims = append(victims, just(h))
	}
	t := &trap{shard: id, line: pick(s.r, steps...), victim: pick(s.r, victims...), steps: pick(s.r, 0, 1+s.r.IntN(12)), powerCut: s.coin()}
	if h := s.ambush(t, 3*time.Second, s.lasts/2, begin); h != nil && s.r.IntN(4) == 0 {
		s.empty(h, s.lasts/2)
	}
}

func (s strike) move() {
	shard := s.anyShard()
	if shard != nil && len(shard.Nodes) == len(s.hosts()) { // as shard 0 often is
		shard = s.anyShard()
	}
	if shard == nil {
		return
	}
	sources := s.hostsNamed(shard.Nodes)
	targets := slices.DeleteFunc(s.hosts(), func(h *host) bool { return shard.IsHeldBy(h.id) })
	if len(sources) == 0 || len(targets) == 0 {
		return
	}
	from, to := pick(s.r, pick(s.r, sources...), s.lastLeader(shard.ID)()), targets[0]
	s.crashDuring(shard.ID, moveSteps, []*host{from, to}, func() {
		s.request(fmt.Sprintf("move shard %d from %s to %s", shard.ID, from.id, to.id), func(ctx context.Context, c api.Cluster) error {
			return c.MoveShard(ctx, int(shard.ID), from.id, to.id)
		})
	})
}

func (s strike) create() {
	s.crashDuring(s.newestMap().LastShard+1, creationSteps, s.hosts()[:2], func() { s.createSpace(s.fork()) })
}

// mayDrain notes that a host is to keep no replicas, if three others will.
func (s strike) mayDrain(h *host) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.drained, h) && len(s.members)-len(s.drained)-s.joining > 3 {
		s.drained = append(s.drained, h)
	}
	return slices.Contains(s.drained, h)
}

// drain sometimes calls it off again.
func (s strike) drain() {
	h, shard := s.target, s.anyShard()
	if shard == nil || !s.mayDrain(h) {
		return
	}
	s.crashDuring(shard.ID, moveSteps, s.hosts()[:2], func() {
		s.request("drain "+h.id, func(ctx context.Context, c api.Cluster) error { return c.Drain(ctx, h.id) })
	})
	var leaving bool
	s.locked(func() { leaving = s.leaving != nil })
	if !leaving && s.r.IntN(3) == 0 {
		_ = s.administer(s.r, "call off the drain of "+h.id, func(ctx context.Context, b api.Broker) error { return b.Cluster().Add(ctx, h.id, h.address) })
	}
}

func (s strike) addNode() {
	var h *host
	s.locked(func() {
		if len(s.members) < 6 && s.joining == 0 {
			h = s.addHost(false)
			s.joining++
		}
	})
	if h == nil {
		return
	}
	r := s.fork()
	s.task(func() {
		s.add(r, h)
		s.locked(func() { s.joining-- })
	})
}

// beginShrinking reports whether shards may get fewer than three voters, and then forbids any loss of data.
func (s strike) beginShrinking() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.ContainsFunc(s.members, (*host).isLost) {
		return false
	}
	s.shrinking++
	return true
}

// removeNode gives up if that is refused a few times, as it is for a shard's only replica.
func (s strike) removeNode() {
	h, r := s.target, s.fork()
	var busy bool
	s.locked(func() { busy = s.leaving != nil || s.joining > 0 })
	if busy || !s.mayDrain(h) || !s.beginShrinking() {
		return
	}
	s.locked(func() { s.leaving = h })
	s.task(func() {
		for range 4 {
			err := s.administer(r, "remove "+h.id, func(ctx context.Context, b api.Broker) error { return b.Cluster().Remove(ctx, h.id) })
			if unless(err, api.ErrNotFound) == nil || !sleep(s.running, 500*time.Millisecond) {
				break
			}
		}
		m := s.awaitMap(r, h.id+" to go or stay", func(m *placement.Map) bool { return m.Node(h.id) == nil || m.Node(h.id).State != placement.Removing })
		if m.Node(h.id) == nil {
			s.switchOff(h)
			s.locked(func() { s.drained = withoutOne(s.drained, h) })
		}
		s.locked(func() {
			s.leaving = nil
			s.shrinking--
		})
	})
}

func (s strike) setReplicas() {
	shard, replicas := s.anyShard(), pick(s.r, 1, 2, 3, 3, 4, 4, 5)
	if shard == nil || (replicas < 3 && !s.beginShrinking()) {
		return
	}
	s.crashDuring(shard.ID, moveSteps, s.hosts()[:2], func() {
		s.request(fmt.Sprintf("give shard %d %d replicas", shard.ID, replicas), func(ctx context.Context, c api.Cluster) error {
			return c.SetReplicas(ctx, int(shard.ID), replicas)
		})
	})
}

// abandon keeps a node away until its replicas are being rebuilt elsewhere.
func (s strike) abandon() {
	if s.settings.rebuildAfter == 0 {
		return
	}
	s.crash(s.target, s.coin(), s.settings.rebuildAfter+2*time.Second+s.lasts)
	s.pass(s.settings.rebuildAfter, nil)
	if shard := s.anyShard(); shard != nil {
		s.crashDuring(shard.ID, moveSteps, s.others[:1], func() {})
	}
}

// behead takes shard 0's majority away, and spares another shard's if it can.
func (s strike) behead() {
	m, spared := s.newestMap(), s.anyShard()
	if spared == nil {
		return
	}
	const noticed = 2500 * time.Millisecond
	victims := s.hostsNamed(m.Shards[0].Nodes)
	s.r.Shuffle(len(victims), func(i, j int) { victims[i], victims[j] = victims[j], victims[i] })
	others := slices.DeleteFunc(slices.Clone(victims), func(h *host) bool { return spared.IsHeldBy(h.id) })
	holders := slices.DeleteFunc(slices.Clone(victims), func(h *host) bool { return !spared.IsHeldBy(h.id) })
	for _, h := range append(others, holders...)[:(len(victims)+1)/2] {
		if s.coin() {
			s.crash(h, s.coin(), noticed+s.lasts/2)
		} else {
			s.sever([]*host{h}, s.hosts(), true, link{cut: 1}, noticed+s.lasts/2)
		}
	}
	s.pass(noticed-time.Millisecond, nil)
	s.expectWrites()
	s.expectRoutes(s.hosts()...)
}
