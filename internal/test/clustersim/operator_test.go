package clustersim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
)

func (w *world) isOld(h *host) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return h.old
}

// upgrade stops a node, and has it run the newest release from its next start.
func (w *world) upgrade(h *host) {
	w.terminate(h)
	w.locked(func() { h.old = false })
}

// administer makes a request of any node that takes itself for the leader.
func (w *world) administer(r *rand.Rand, what string, request func(context.Context, api.Broker) error) error {
	return w.atController(r, what, func(ctx context.Context, b *broker.Broker) error { return request(ctx, b.Namespace("")) })
}

func (w *world) atController(r *rand.Rand, what string, request func(context.Context, *broker.Broker) error) error {
	leaders := w.leaders()
	if len(leaders) == 0 {
		return errNoLeader
	}
	l := pick(r, leaders...)
	ctx, cancel := context.WithTimeout(l.alive, callTime)
	defer cancel()
	answer := make(chan error, 1)
	go func() { answer <- request(ctx, l.broker) }()
	var err error
	select {
	case err = <-answer:
	case <-ctx.Done():
	}
	err = errors.Join(err, ctx.Err())
	w.notef(byFault, "%s, at %s: %v", what, l.host.id, err)
	return err
}

func (w *world) transferLeader(r *rand.Rand, to string) {
	w.operator.Go(func() {
		// Under faults it may well be refused.
		_ = w.administer(r, "transfer the lead to "+to, func(ctx context.Context, b api.Broker) error { return b.Cluster().TransferLeader(ctx, to) })
	})
}

// replace adds a new node and removes an old one, in either order, while the faults go on.
// It does nothing while an earlier change is under way.
func (w *world) replace(r *rand.Rand, old *host, removeFirst bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.voters) > 1 || !slices.Contains(w.members, old) {
		return
	}
	before := w.voters[0]
	rest := withoutOne(slices.Clone(before), old)
	mayShrink := !slices.ContainsFunc(rest, func(h *host) bool { return !w.mayLose(h) && h.isLost() })
	// Beyond format 1 a sixth node gets no vote until another has gone, whichever step is first.
	isSixth := len(before) == placement.RootReplicas
	mustShrink := isSixth && !slices.ContainsFunc(before, func(h *host) bool { return h.old })
	if mustShrink && !mayShrink {
		return
	}
	newcomer := w.addHost(false)
	after := append(slices.Clone(rest), newcomer)
	steps := []func(){func() { w.add(r, newcomer) }, func() { w.remove(r, old) }}
	w.voters = [][]*host{before, rest, after}
	switch {
	case removeFirst && mayShrink:
		slices.Reverse(steps)
	case isSixth: // and the format may rise meanwhile
		w.voters = append(w.voters, append(slices.Clone(before), newcomer))
	default:
		w.voters[1] = append(slices.Clone(before), newcomer)
	}
	w.notef(byFault, "%s is to replace %s", newcomer.id, old.id)
	w.operator.Go(func() {
		for _, step := range steps {
			step()
		}
		w.awaitVoters(r, after)
		w.locked(func() { w.voters = [][]*host{after} })
	})
}

// insist repeats a request until the members are as it wants them.
func (w *world) insist(r *rand.Rand, what string, request func(context.Context, api.Broker) error) {
	for w.administer(r, what, request) != nil {
		if !sleep(w.running, 500*time.Millisecond) {
			return
		}
	}
}

// commitAll returns once all that a leader of shard 0 has proposed so far is committed.
func commitAll(ctx context.Context, b api.Broker) error {
	q, err := b.Queue(ctx, queueName)
	if err != nil {
		return err
	}
	return q.Resume(ctx)
}

// committedRole returns a node's role, or "" if it is no member.
func committedRole(ctx context.Context, b api.Broker, h *host) (role api.NodeRole, _ error) {
	status, err := b.Cluster().Status(ctx)
	if err != nil {
		return "", err
	}
	for _, m := range status.Members {
		if m.ID == h.id {
			role = m.Role
		}
	}
	// A leader goes by its newest members, committed or not.
	return role, commitAll(ctx, b)
}

// awaitVoters returns once shard 0 has just these.
func (w *world) awaitVoters(r *rand.Rand, voters []*host) {
	w.insist(r, "look for the voters "+names(voters), func(ctx context.Context, b api.Broker) error {
		status, err := b.Cluster().Status(ctx)
		if err != nil {
			return err
		}
		if root := status.Shards[0]; root.Leader != status.Node || len(root.Moves) > 0 || strings.Join(root.Replicas, "") != names(voters) {
			return fmt.Errorf("it is %+v", root)
		}
		return commitAll(ctx, b)
	})
}

func (w *world) add(r *rand.Rand, h *host) {
	w.locked(func() {
		w.members = append(w.members, h)
		w.start(h)
	})
	w.insist(r, "add "+h.id, func(ctx context.Context, b api.Broker) error {
		if err := b.Cluster().Add(ctx, h.id, h.address); err != nil && !errors.Is(err, api.ErrExists) {
			return err
		}
		role, err := committedRole(ctx, b, h)
		if err == nil && role != api.NodeFollower && role != api.NodeLeader {
			return errors.New("it does not vote yet")
		}
		return err
	})
}

func (w *world) remove(r *rand.Rand, h *host) {
	w.insist(r, "remove "+h.id, func(ctx context.Context, b api.Broker) error {
		err := b.Cluster().Remove(ctx, h.id)
		if err != nil && !errors.Is(err, api.ErrNotFound) {
			return err
		}
		role, err := committedRole(ctx, b, h)
		if err == nil && role != "" {
			return errors.New("it is still a member")
		}
		return err
	})
	w.switchOff(h)
}

func (w *world) switchOff(h *host) {
	w.locked(func() {
		w.notef(byFault, "%s is switched off for good", h.id)
		w.members = withoutOne(w.members, h)
		w.kill(h, true)
	})
}
