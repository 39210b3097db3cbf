package cluster

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/lock"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/cluster/balance"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/journal"
)

// Once a cluster uses its placement map, every node keeps a copy of the control state: the accounts and that
// map. It is a small broker of its own, with no namespace, to which shard 0's leader sends each change. So
// logins and routing read only the node's own memory, and go on while shard 0 has no leader.

// staleAfter is how long a node takes logins without a word from that leader.
const staleAfter = time.Minute

type controlCopy struct {
	// broker is nil until the node has first been sent the state.
	broker atomic.Pointer[broker.Broker]
	index  atomic.Uint64 // as in [machine.Control]
	// confirmed is when it was last known to be up to date. It is nil from each start.
	confirmed atomic.Pointer[time.Time]
	// trouble is why the last change could not be stored, if it could not.
	trouble atomic.Pointer[error]

	changing lock.Mutex
	closed   bool
}

// update is what the controller sends a node.
type update struct {
	// Index is that of the control state. Change, unless empty, is the [machine.CopyControlOp] that leads there.
	Index  journal.Index `json:"index"`
	Change []byte        `json:"change,omitempty"`
	// Transfers are for the shards that the node leads.
	Transfers []balance.Transfer `json:"transfers,omitempty"`
}

// ControlCopy returns the broker that has the node's copy, or nil while it has none.
func (n *Node) ControlCopy() *broker.Broker {
	if n.control.index.Load() == 0 {
		return nil
	}
	return n.control.broker.Load()
}

// reopenControlCopy opens the one that the folder has, if any. One that is damaged is fetched again.
func (n *Node) reopenControlCopy() error {
	exists, err := disk.Exists(n.root.disk, datadir.ControlDir)
	if exists {
		err = n.openControlCopy()
	}
	if errors.Is(err, api.ErrDamaged) || errors.Is(err, api.ErrInvalid) {
		n.logger.Error("this node's copy of the accounts and the placement map cannot be read, and will be fetched again", "error", err)
		return datadir.Discard(n.root.disk, datadir.ControlDir)
	}
	return err
}

func (n *Node) openControlCopy() error {
	d := n.root.disk
	if err := datadir.MakeControl(d); err != nil {
		return err
	}
	b, err := broker.Open(n.config.Broker.ForControlCopy(d, n.config.ID, n.takesLogins))
	if err != nil {
		return err
	}
	n.control.broker.Store(b)
	b.Shard().Go(func() {
		<-b.Done()
		if fault := b.Err(); fault != nil {
			n.stop(fault)
		}
	})
	return n.control.noteIndex(n.alive)
}

func (c *controlCopy) noteIndex(ctx context.Context) error {
	return c.broker.Load().Shard().Read(ctx, func(v shard.View) error {
		c.index.Store(uint64(v.ControlIndex()))
		return nil
	})
}

// takeUpdate acts on one only if it leaves the copy as the controller has it. So no replica is dropped, and no
// member changed, by an old map.
func (n *Node) takeUpdate(ctx context.Context, u *update) {
	c := &n.control
	if len(u.Change) > 0 {
		err := n.storeChange(context.WithoutCancel(ctx), u.Change)
		if err == nil || machine.IsStale(err) {
			c.trouble.Store(nil)
		} else if c.trouble.Swap(&err) == nil && n.running.Err() == nil {
			n.logger.Error("cannot store a change of the accounts or the placement map", "error", err)
		}
	}
	if journal.Index(c.index.Load()) == u.Index {
		c.confirmed.Store(new(time.Now()))
		n.followPlan(u.Transfers)
	}
}

func (n *Node) storeChange(ctx context.Context, change []byte) error {
	c, op := &n.control, new(machine.CopyControlOp)
	if err := codec.Decode(change, op.Code); err != nil {
		return err
	}
	c.changing.Lock()
	defer c.changing.Unlock()
	if c.closed {
		return api.ErrClosed
	}
	if c.broker.Load() == nil {
		if err := n.openControlCopy(); err != nil {
			return err
		}
	}
	b := c.broker.Load()
	if err := b.Shard().Do(ctx, op); err != nil {
		return err
	}
	b.Auth().Review()
	return errors.Join(c.noteIndex(ctx), b.Shard().NoteUsers())
}

// takesLogins returns why the node's accounts may be too old for that, or nil.
func (n *Node) takesLogins() error {
	switch confirmed := n.control.confirmed.Load(); {
	case confirmed == nil:
		return api.ErrUnavailable.Withf("node %q has not heard from the leader of shard 0 since it started, so its accounts may be out of date: use another node, or try again", n.config.ID)
	case time.Since(*confirmed) > staleAfter:
		return api.ErrUnavailable.Withf("node %q has not heard from the leader of shard 0 for %v, so its accounts may be out of date: use another node, or bring back a majority of that shard's nodes",
			n.config.ID, time.Since(*confirmed).Round(time.Second))
	}
	return nil
}

func (c *controlCopy) close() error {
	c.changing.Lock()
	defer c.changing.Unlock()
	c.closed = true
	if b := c.broker.Load(); b != nil {
		return b.Close()
	}
	return nil
}
