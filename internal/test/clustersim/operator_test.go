package clustersim

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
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
	leaders := w.leaders()
	if len(leaders) == 0 {
		return errNoLeader
	}
	l := pick(r, leaders...)
	ctx, cancel := context.WithTimeout(l.alive, callTime)
	defer cancel()
	answer := make(chan error, 1)
	go func() { answer <- request(ctx, l.broker.Namespace("")) }()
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
	before, newcomer := w.voters[0], w.addHost(false)
	rest := withoutOne(slices.Clone(before), old)
	after := append(slices.Clone(rest), newcomer)
	steps := []func(){func() { w.add(r, newcomer) }, func() { w.remove(r, old) }}
	w.voters = [][]*host{before, rest, after}
	if removeFirst && !slices.ContainsFunc(rest, func(h *host) bool { return !w.mayLose(h) && h.isLost() }) {
		slices.Reverse(steps)
	} else {
		w.voters[1] = append(slices.Clone(before), newcomer)
	}
	w.notef(byFault, "%s is to replace %s", newcomer.id, old.id)
	w.operator.Go(func() {
		for _, step := range steps {
			step()
		}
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
	// A leader goes by its newest members, committed or not. A later write commits them.
	q, err := b.Queue(ctx, queueName)
	if err != nil {
		return "", err
	}
	return role, q.Resume(ctx)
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
		if errors.Is(err, api.ErrNotFound) {
			_, err = committedRole(ctx, b, h)
		}
		return err
	})
	w.locked(func() {
		w.notef(byFault, "%s is switched off for good", h.id)
		w.members = withoutOne(w.members, h)
		w.kill(h, true)
	})
}
