package clustersim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/codec"
)

// newRoleChanger returns a step that makes a role or deletes one, and then looks for that on each node that was not named as missed.
func newRoleChanger() func(*client) {
	var made []string
	count := 0
	return func(c *client) {
		if c.random.IntN(2) == 0 {
			return
		}
		count++
		name, deletes := fmt.Sprint("role", count), len(made) > 0 && c.random.IntN(3) == 0
		if deletes {
			name, made = made[0], made[1:]
		}
		before := c.newestMap()
		missed, err := ask(c, fmt.Sprintf("change %s, deleting: %v", name, deletes), func(ctx context.Context, b api.Broker) (missed []string, err error) {
			ctx = broker.TellMissedNodes(ctx, func(nodes []string) { missed = nodes })
			if deletes {
				err = b.Accounts().DeleteRole(ctx, name)
			} else {
				err = b.Accounts().SetRole(ctx, name, api.RoleConfig{Queues: []string{name}})
			}
			return missed, err
		})
		if err != nil {
			return
		}
		if !deletes {
			made = append(made, name)
		}
		for _, h := range c.currentMembers() {
			if before.Node(h.id) != nil && c.newestMap().Node(h.id) != nil && !slices.Contains(missed, h.id) {
				c.expectRole(h, name, !deletes)
			}
		}
	}
}

// expectRole passes over a host that is down, or may have lost its data.
func (w *world) expectRole(h *host, name string, exists bool) {
	node, lost := w.node(h), false
	w.locked(func() { lost = h.isLost() })
	if node == nil || lost {
		return
	}
	if node.ControlCopy() == nil {
		w.failf("node %s has no accounts, but was not named as missed", h.id)
		return
	}
	_ = node.ControlCopy().Shard().Lookup(w.running, func(c machine.Catalog) error { // it fails only with the node
		if _, err := c.Accounts().Role(name); (err == nil) != exists {
			w.failf("node %s lacks the change of %s, but was not named as missed", h.id, name)
		}
		return nil
	})
}

// makeAuditedChange creates a queue whose name is never used again.
func (c *client) makeAuditedChange() {
	name := fmt.Sprintf("audited-%d-%d", c.shard, len(c.audited))
	c.audited[name] = outcomeOf(c.call("create "+name, func(ctx context.Context, b api.Broker) error {
		_, err := b.CreateQueue(ctx, name, api.QueueConfig{})
		return err
	}))
}

// checkControl is for a cluster at rest, whose clients have finished.
func (w *world) checkControl() {
	w.await(resumeTime, "agreement of the copies of the accounts and the map", w.compareControl)
	w.await(mendTime, "the collection of the audit trail", w.checkTrail)
	w.expectRoutes(pick(w.random("routes"), w.currentMembers()...))
}

func (w *world) compareControl() error {
	leaders := w.leaders()
	if len(leaders) != 1 {
		return errNoLeader
	}
	want, err := w.encodeControl(leaders[0].broker)
	if err != nil {
		return err
	}
	for _, h := range w.currentMembers() {
		node := w.node(h)
		if node == nil || node.ControlCopy() == nil {
			return fmt.Errorf("node %s has none", h.id)
		}
		got, err := w.encodeControl(node.ControlCopy())
		if err := errors.Join(err, node.ControlCopy().CheckAccounts(w.running)); err != nil {
			return err
		}
		if !bytes.Equal(got, want) {
			return fmt.Errorf("node %s has %q, and shard 0 %q", h.id, got, want)
		}
	}
	return nil
}

func (w *world) encodeControl(b *broker.Broker) (encoded []byte, _ error) {
	err := b.Shard().Read(w.running, func(v shard.View) error {
		encoded = codec.Encode(nil, v.Control().Since(machine.Control{}).Code)
		return nil
	})
	return encoded, err
}

// checkTrail wants one event for each audited queue that exists, and none for any other.
func (w *world) checkTrail() error {
	page, err := ask(w.newClient("trail"), "read the trail", func(ctx context.Context, b api.Broker) (api.AuditPage, error) {
		return b.Accounts().Audit(ctx, api.AuditOptions{Action: "queue.create", Limit: api.MaxPull})
	})
	if err != nil {
		return err
	}
	events := map[string]int{}
	for _, e := range page.Events {
		events[e.Name]++
		if events[e.Name] > 1 && e.Name != queueName {
			w.failf("the trail has %+v twice", e)
		}
	}
	for _, s := range w.currentSpaces() {
		queues, err := ask(w.newClientIn(s, "trail"), "list the queues", func(ctx context.Context, b api.Broker) ([]api.QueueInfo, error) {
			return b.Queues(ctx, api.Page{Limit: api.MaxPull})
		})
		if err != nil {
			return err
		}
		for name, outcome := range s.audited {
			exists := slices.ContainsFunc(queues, func(q api.QueueInfo) bool { return q.Name == name })
			if outcome != unknown && exists != (outcome == acknowledged) {
				w.failf("queue %s exists: %v, which is not what its client was told", name, exists)
			}
			if exists != (events[name] == 1) {
				return fmt.Errorf("queue %s exists: %v, and has %d events", name, exists, events[name])
			}
		}
	}
	return nil
}
