package clustersim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
)

// space is a namespace, with what its clients have been promised.
type space struct {
	namespace string
	shard     broker.ShardID
	model     *model
	// working ends when its clients are to finish.
	working context.Context
	rest    context.CancelFunc
	// deleted is set before that is first asked for.
	deleted atomic.Bool
	// audited has the outcome of each queue's creation, by name. It belongs to one client.
	audited map[string]outcome
}

// sharding is the operator's part of a world with shards. The world's lock guards it.
type sharding struct {
	// spaces have a shard of their own, and taken has their names from before creation until after deletion.
	spaces []*space
	taken  []string
	// drained are the members that have ever been told to drain or to leave.
	drained []*host
	// leaving is the one that is being removed, if any, and joining counts those that are being added.
	leaving *host
	joining int
	// tasks counts what the operator is still busy with, and creating the namespaces among that.
	tasks, creating int
	// shrinking counts the reasons why a shard may come to have fewer than three voters.
	shrinking int
}

func drawShardSettings(r *rand.Rand) settings {
	s := drawSettings(r)
	s.nodes, s.old, s.shards, s.zones = pick(r, 4, 4, 5), false, pick(r, 2, 2, 3), pick(r, 0, 0, 2, 3)
	s.rebuildAfter, s.moveRate = pick(r, 0, 2*time.Second, 2*time.Second), pick[int64](r, 0, 16<<10)
	s.pause *= 2
	return s
}

func (w *world) newSpace(working context.Context, namespace string, id broker.ShardID) *space {
	s := &space{namespace: namespace, shard: id, audited: map[string]outcome{}}
	s.working, s.rest = context.WithCancel(working)
	s.model = newModel(func(format string, args ...any) { w.failf("shard %d: %s", id, fmt.Sprintf(format, args...)) })
	return s
}

// currentSpaces begins with shard 0's.
func (w *world) currentSpaces() []*space {
	w.mu.Lock()
	defer w.mu.Unlock()
	return append([]*space{w.space}, w.spaces...)
}

// formShards returns once the nodes are a cluster with its first shards, and clients in each.
func (w *world) formShards() {
	w.form()
	r := w.random("shards")
	if r.IntN(2) == 0 {
		w.keepRootOnThree(r)
	}
	for i := range w.settings.shards {
		w.createSpace(w.random(fmt.Sprint("space ", i)))
	}
	w.await(mendTime, "creating the namespaces", w.checkIdle)
	w.pass(watchInterval, nil) // after which most nodes are known to have their replicas
	w.newClient("mixed").repeat(func(c *client) { pick(c.random, (*client).write, (*client).consume)(c) })
	w.newClient("roles").repeat(newRoleChanger())
}

func (w *world) keepRootOnThree(r *rand.Rand) {
	w.insist(r, "keep shard 0 on three nodes", func(ctx context.Context, b api.Broker) error { return b.Cluster().SetReplicas(ctx, 0, 3) })
}

// task runs one of the operator's beside the faults. The run does not end before it has.
func (w *world) task(do func()) {
	w.locked(func() { w.tasks++ })
	w.operator.Go(func() {
		do()
		w.locked(func() { w.tasks-- })
	})
}

func (w *world) checkIdle() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.tasks > 0 {
		return errors.New("the operator is still at work")
	}
	return nil
}

// createSpace starts a task that makes a namespace, perhaps under the name of a deleted one, and gives it clients.
func (w *world) createSpace(r *rand.Rand) {
	var name string
	w.locked(func() {
		free := slices.DeleteFunc([]string{"red", "green", "blue", "grey"}, func(name string) bool { return slices.Contains(w.taken, name) })
		if len(free) > 0 && !slices.ContainsFunc(w.members, func(h *host) bool { return len(h.flipped) > 0 }) {
			name = free[0]
			w.taken = append(w.taken, name)
			w.creating++
		}
	})
	if name == "" {
		return
	}
	w.task(func() {
		w.insist(r, "create "+name, func(ctx context.Context, b api.Broker) error {
			return unless(b.CreateNamespace(ctx, name, api.Placement{Shards: 1}), api.ErrExists)
		})
		m := w.awaitMap(r, name+" to be served", func(m *placement.Map) bool { return m.Unserved(m.Locate(name)) == nil })
		if m.Locate(name) == broker.RootShard {
			w.failf("namespace %s was created, and has no shard", name)
			return
		}
		s := w.newSpace(w.working, name, m.Locate(name))
		admin := w.newClientIn(s, "admin")
		for admin.declare() != nil {
			if !sleep(w.running, 100*time.Millisecond) {
				return
			}
		}
		w.newClientIn(s, "write").repeat((*client).write)
		w.newClientIn(s, "take").repeat((*client).consume)
		w.locked(func() {
			w.spaces = append(w.spaces, s)
			w.creating--
		})
	})
}

// deleteSpace starts a task that deletes one under its clients, unless it is the last.
func (w *world) deleteSpace(r *rand.Rand) {
	var s *space
	w.locked(func() {
		if len(w.spaces) > 1 {
			s = pick(r, w.spaces...)
			w.spaces = withoutOne(w.spaces, s)
		}
	})
	if s == nil {
		return
	}
	s.deleted.Store(true)
	w.task(func() {
		w.insist(r, "delete "+s.namespace, func(ctx context.Context, b api.Broker) error {
			return cmp.Or(unless(b.DeleteNamespace(ctx, s.namespace), api.ErrNotFound), commitAll(ctx, b))
		})
		s.rest()
		w.locked(func() {
			w.taken = withoutOne(w.taken, s.namespace)
			delete(w.shards, s.shard)
		})
	})
}

func unless(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

// awaitMap returns the committed map once it meets a condition, or an unused one if the run ends first.
func (w *world) awaitMap(r *rand.Rand, what string, isMet func(*placement.Map) bool) *placement.Map {
	for {
		var found atomic.Pointer[placement.Map]
		err := w.atController(r, "wait for "+what, func(ctx context.Context, b *broker.Broker) error {
			err := commitAll(ctx, b.Namespace(""))
			found.Store(b.Placement())
			return err
		})
		if err == nil && isMet(found.Load()) {
			return found.Load()
		}
		if !sleep(w.running, 500*time.Millisecond) {
			return new(placement.Map)
		}
	}
}

// newestMap is that of any node which runs.
func (w *world) newestMap() *placement.Map {
	newest := new(placement.Map)
	for _, h := range w.currentMembers() {
		if node := w.node(h); node != nil && node.Placement().Version > newest.Version {
			newest = node.Placement()
		}
	}
	return newest
}

// write and consume let two clients do the work of many.
func (c *client) write() {
	switch c.random.IntN(5) {
	case 0:
		c.publishBatch()
	case 1:
		c.publishRandom(1+c.random.IntN(3), true)
	case 2:
		c.makeAuditedChange()
	default:
		c.publishRandom(1, false)
	}
}

func (c *client) consume() {
	pick(c.random, (*client).work, (*client).work, (*client).look, (*client).look, (*client).follow)(c)
}
