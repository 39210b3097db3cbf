package clustersim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/cluster"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/format"
)

const (
	// resumeTime is how soon a sound majority must take writes.
	resumeTime = 15 * time.Second
	// mendTime is how long a cluster without faults gets for anything else.
	mendTime = time.Minute
	// soundSyncTime is the most that a sound disk takes.
	soundSyncTime = 60 * time.Millisecond
)

// form starts the nodes, and returns once they are a cluster with a topic and a queue.
func (w *world) form() {
	w.startAll()
	w.await(mendTime, "forming the cluster", func() error {
		if err := w.allReady(); err != nil {
			return err
		}
		w.locked(func() {
			for _, h := range w.members {
				h.copying = false
			}
		})
		return nil
	})
	w.await(resumeTime, "declaring the topic and the queue", w.newClient("admin").declare)
}

func (w *world) startAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, h := range w.members {
		w.start(h)
	}
}

// node returns nil unless the host's node has started.
func (w *world) node(h *host) *cluster.Node {
	w.mu.Lock()
	defer w.mu.Unlock()
	if h.process == nil {
		return nil
	}
	return h.process.node
}

func (w *world) ready(h *host) error {
	if node := w.node(h); node != nil {
		return node.Ready()
	}
	return fmt.Errorf("node %s is down", h.id)
}

func (w *world) allReady() (err error) {
	for _, h := range w.currentMembers() {
		err = errors.Join(err, w.ready(h))
	}
	return err
}

// hasSoundMajority reports whether, whoever a shard's voters may be, most of them are sound and reach each other.
func (w *world) hasSoundMajority(id broker.ShardID) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, voters := range w.votersOf(id) {
		sound := slices.DeleteFunc(slices.Clone(voters), func(h *host) bool { return !w.isSound(h) })
		if !w.hasClique(sound, len(voters)/2+1) {
			return false
		}
	}
	return true
}

// isSound needs the lock.
func (w *world) isSound(h *host) bool {
	return h.process != nil && !h.process.doomed && !h.isLost() && w.syncTime(h) <= soundSyncTime
}

// hasClique reports whether so many of the hosts all reach each other.
func (w *world) hasClique(hosts []*host, size int) bool {
	for i, first := range hosts {
		friends := slices.DeleteFunc(slices.Clone(hosts[i+1:]), func(h *host) bool { return !w.network.joins(first.address, h.address) })
		if size == 1 || w.hasClique(friends, size-1) {
			return true
		}
	}
	return false
}

// expectWrites keeps all faults as they are until a write succeeds in each shard that has a sound majority.
func (w *world) expectWrites() {
	for _, s := range w.currentSpaces() {
		w.expectWritesIn(s)
	}
	if w.wide != nil {
		w.wide.expectWrites()
	}
}

func (w *world) expectWritesIn(s *space) {
	if !w.hasSoundMajority(s.shard) {
		return
	}
	w.notef(byCheck, "shard %d has a sound majority, so writes must resume", s.shard)
	c := w.newClientIn(s, "probe")
	w.await(resumeTime, fmt.Sprint("a write to a sound majority of shard ", s.shard), func() error {
		if !w.hasSoundMajority(s.shard) || s.deleted.Load() {
			return nil // a change of members has taken it away
		}
		if len(c.leaders()) == 0 {
			return errNoLeader
		}
		err := c.publish(c.model.draft(logTopic, 0, false, 10))
		if errors.Is(err, api.ErrDiskFull) && w.hasFullDisk() {
			// The reserve counts every node's disk, and holds back only publishes.
			return c.changeQueue("resume", func(ctx context.Context, q api.Queue) error { return q.Resume(ctx) })
		}
		return err
	})
}

func (w *world) hasFullDisk() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.members, func(h *host) bool { return len(h.limits) > 0 })
}

// finish ends all faults, and checks that the cluster mends itself and has kept its promises.
func (w *world) finish() {
	w.notef(byFault, "all faults end")
	w.repairAll()
	w.startAll()
	w.expectWrites()
	w.await(mendTime, "the change of members", func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if len(w.voters) > 1 || w.tasks > 0 {
			return errors.New("it is under way")
		}
		return nil
	})
	w.await(mendTime, "every node's being ready", w.allReady)
	for _, h := range w.currentMembers() {
		if w.isOld(h) {
			w.upgrade(h)
			w.startAll()
			w.await(mendTime, "every node's being ready after an upgrade", w.allReady)
		}
	}
	w.await(mendTime, "the rise of the format", func() error {
		if leaders := w.leaders(); len(leaders) != 1 || leaders[0].broker.Shard().Format() != format.Newest {
			return errors.New("no leader serves in the newest")
		}
		return nil
	})
	w.rest()
	w.clients.Wait()
	if w.settings.shards > 0 {
		w.await(mendTime, "the cluster's coming to rest", w.checkRest)
		w.checkControl()
	}
	for _, s := range w.currentSpaces() {
		w.audit(s)
	}
	w.errander.audit()
	if w.wide != nil {
		w.wide.audit()
	}
	w.await(mendTime, "agreement of the digests", w.compareDigests)
}

// audit reads the whole log and drains the queue, so that the model sees all that is stored.
func (w *world) audit(s *space) {
	c := w.newClientIn(s, "audit")
	// Whatever was still on its way comes before this.
	w.await(resumeTime, "the last publish", func() error { return c.publish(c.model.draft(logTopic, 0, false, 10)) })
	var ends [partitions]int64
	for p := range ends {
		w.await(mendTime, "reading the whole log", func() error {
			for {
				page, err := c.read(p, ends[p])
				if len(page.Messages) == 0 {
					return err
				}
				ends[p] = page.NextOffset
			}
		})
	}
	var counts api.Counts
	w.await(mendTime, "draining the queue", func() (err error) {
		if messages, receipts := c.pull(api.MaxPull); len(messages) > 0 {
			c.complete(messages, receipts)
		}
		counts, err = c.counts()
		if err == nil && counts.Unfinished() > 0 {
			return fmt.Errorf("it counts %+v", counts)
		}
		return err
	})
	c.checkCommits()
	c.model.audit(ends, counts)
}

func (w *world) compareDigests() error {
	if err := w.allReady(); err != nil {
		return err
	}
	if w.settings.shards == 0 {
		return w.compareReplicas(broker.RootShard, w.currentMembers())
	}
	for _, s := range w.newestMap().Shards {
		if err := w.compareReplicas(s.ID, w.hostsNamed(s.Holders())); err != nil {
			return fmt.Errorf("shard %d: %w", s.ID, err)
		}
	}
	return nil
}

func (w *world) compareReplicas(id broker.ShardID, holders []*host) error {
	digests := map[shard.Digest][]string{}
	for _, h := range holders {
		node := w.node(h)
		if node == nil || node.Replica(id) == nil {
			return fmt.Errorf("node %s has no data", h.id)
		}
		digest, err := node.Replica(id).Shard().Digest(w.running)
		if err != nil {
			return fmt.Errorf("node %s: %w", h.id, err)
		}
		digests[digest] = append(digests[digest], h.id)
	}
	if len(digests) > 1 {
		return fmt.Errorf("they are %x", digests)
	}
	return nil
}
