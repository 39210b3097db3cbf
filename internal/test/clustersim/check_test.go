package clustersim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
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

// hasSoundMajority reports whether, whoever the voters may be, most of them are sound and reach each other.
func (w *world) hasSoundMajority() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, voters := range w.voters {
		sound := slices.DeleteFunc(slices.Clone(voters), func(h *host) bool {
			return h.process == nil || h.process.doomed || h.isLost() || w.syncTime(h) > soundSyncTime
		})
		if !w.hasClique(sound, len(voters)/2+1) {
			return false
		}
	}
	return true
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

// expectWrites keeps all faults as they are until a write succeeds, if a sound majority exists.
func (w *world) expectWrites() {
	if !w.hasSoundMajority() {
		return
	}
	w.notef(byCheck, "a sound majority exists, so writes must resume")
	c := w.newClient("probe")
	w.await(resumeTime, "a write to a sound majority", func() error {
		if !w.hasSoundMajority() {
			return nil // a change of members has taken it away
		}
		if len(w.leaders()) == 0 {
			return errNoLeader
		}
		err := c.publish(w.model.draft(logTopic, 0, false, 10))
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
		if len(w.voters) > 1 {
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
	w.audit()
	w.errander.audit()
	w.await(mendTime, "agreement of the digests", w.compareDigests)
}

// audit reads the whole log and drains the queue, so that the model sees all that is stored.
func (w *world) audit() {
	c := w.newClient("audit")
	// Whatever was still on its way comes before this.
	w.await(resumeTime, "the last publish", func() error { return c.publish(w.model.draft(logTopic, 0, false, 10)) })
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
	w.model.audit(ends, counts)
}

func (w *world) compareDigests() error {
	if err := w.allReady(); err != nil {
		return err
	}
	digests := map[shard.Digest][]string{}
	for _, h := range w.currentMembers() {
		node := w.node(h)
		if node == nil || node.Broker() == nil {
			return fmt.Errorf("node %s has no data", h.id)
		}
		digest, err := node.Broker().Shard().Digest(w.running)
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
