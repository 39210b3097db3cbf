package broker

import (
	"context"
	"io"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker/inspect"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/rules/access"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/storage/disk"
)

// ShardID names a shard.
type ShardID = placement.ShardID

// RootShard is shard 0, which has the accounts and takes the calls that are about no one namespace.
const RootShard = placement.Root

// Host runs the brokers of one process, one for each shard, and reaches those of others. It is a
// cluster's node, or else what a broker that runs alone makes for itself.
type Host interface {
	// Placement returns the newest map that the process has.
	Placement() *placement.Map
	// Brokers returns all that are open, whether they lead or follow.
	Brokers() []*Broker
	// Local returns the broker of a shard, or why it cannot be had. In a cluster it returns neither,
	// and the three methods below reach the shard's leader.
	Local(ShardID) (*Broker, error)
	// IsAway reports at once whether a shard was out of reach when it was last looked for.
	IsAway(ShardID) bool
	// Call has [Broker.Answer] answer a request.
	Call(ctx context.Context, to Callee, request []byte) ([]byte, error)
	// Client returns one that must be closed.
	Client(id ShardID, who *access.Voucher) api.Broker
	// Snapshot returns the stream of a [shard.Snapshot], and its size.
	Snapshot(ctx context.Context, id ShardID) (io.ReadCloser, int64, error)

	// The rest are for shard 0's leader. Their context may carry an audit event.

	// CreateShards returns once the namespace is served. Zero replicas are the default number.
	CreateShards(ctx context.Context, namespace string, where api.Placement) error
	DeleteShards(ctx context.Context, namespace string) error
	// Spread returns once every node that can be reached has the accounts as they are now, and names the others.
	Spread(ctx context.Context) (missed []string)
}

// Callee is the leader of a shard or, if Node is not empty, that node's copy of the control state.
type Callee struct {
	Shard ShardID
	Node  string
	// Once is for a call that is not safe to repeat. If its answer is lost, that is an [api.ErrOutcomeUnknown].
	Once bool
}

// part says which of its host's brokers one is. Its zero value is shard 0's.
type part struct {
	id        ShardID
	namespace string
	// slice is zero unless that is wide, and keeps is the name of the one or else the other.
	slice slice.Slice
	keeps string
	// control, unless nil, is the broker whose accounts this one goes by.
	control *Broker
	// node, unless empty, makes it that node's copy of the control state, which keeps no namespace.
	node string
	// takesLogins is for such a copy, and tells why it is too old for that.
	takesLogins func() error
}

// Share resolves the options, and gives them the budgets that all brokers which are made from them have in common.
func (o *Options) Share() error {
	err := o.resolve()
	if err == nil && o.buffers == nil {
		o.buffers, o.budget, o.tally = budget.NewPool(o.Limits.BufferedBytes), shard.NewBudget(o.Limits.MemoryBytes), new(inspect.Tally)
	}
	return err
}

// ForShard returns the options of another shard's broker. D is the data folder, and control the broker that has the accounts.
func (o *Options) ForShard(d disk.Disk, s *placement.Shard, control *Broker) Options {
	other := o.under(d, datadir.ShardDir(s.ID))
	other.part, other.Logger = part{id: s.ID, namespace: s.Namespace, slice: s.Slice, keeps: s.Keeps(), control: control}, o.Logger.With("shard", s.ID)
	return other
}

// ForControlCopy returns the options of a node's copy of the control state.
func (o *Options) ForControlCopy(d disk.Disk, node string, takesLogins func() error) Options {
	other := o.under(d, datadir.ControlDir)
	other.part, other.Configured, other.Replicas = part{node: node, takesLogins: takesLogins}, nil, nil
	return other
}

func (o *Options) under(d disk.Disk, dir string) Options {
	other := *o
	other.State = nil
	if !o.Memory {
		other.Disk = disk.Sub(d, dir)
	}
	return other
}

// ID returns that of the broker's shard.
func (b *Broker) ID() ShardID { return b.options.part.id }

// isRoot reports whether the broker is shard 0's.
func (b *Broker) isRoot() bool { return b.ID() == RootShard && !b.isControlCopy() }

func (b *Broker) isControlCopy() bool { return b.options.part.node != "" }

// controlShard has the accounts that the broker goes by.
func (b *Broker) controlShard() *shard.Shard {
	if control := b.options.part.control; control != nil {
		return control.shard
	}
	return b.shard
}

// Placement returns the map of the shards. It takes no lock.
func (b *Broker) Placement() *placement.Map {
	if b.isRoot() {
		return b.shard.Placement()
	}
	return b.host.Placement()
}

// Locate returns the shard of a namespace or a slice, and whether that is this broker's. Any shard
// of a wide namespace serves all of it, and others are sent to the first.
func (b *Broker) Locate(namespace string) (id ShardID, here bool) {
	if own := &b.options.part; own.id != RootShard && own.namespace == b.namespace(namespace).name {
		return own.id, true
	}
	id = b.Placement().Locate(namespace)
	return id, id == RootShard && b.isRoot()
}

// Brokers returns all that are open in this process.
func (b *Broker) Brokers() []*Broker { return b.host.Brokers() }

// Keeps reports whether the broker is that of a shard.
func (b *Broker) Keeps(id ShardID) bool { return b.ID() == id && !b.isControlCopy() }

// Local is [Host.Local], and knows the broker itself too.
func (b *Broker) Local(id ShardID) (*Broker, error) {
	if b.Keeps(id) {
		return b, nil
	}
	if err := b.Placement().Unserved(id); err != nil {
		return nil, err
	}
	return b.host.Local(id)
}

// checkKept refuses a namespace of another shard. Only a caller that came before the namespace was created meets that.
func (b *Broker) checkKept(namespace string) error {
	id, here := b.Locate(namespace)
	if here {
		return nil
	}
	if _, err := b.Local(id); err != nil {
		return err
	}
	if name, s := slice.Parse(namespace); s.IsWide() && id == RootShard {
		return api.ErrUnavailable.Withf("namespace %.200q no longer has %d shards: get the handle again", name, s.Width)
	}
	return machine.ErrElsewhere(namespace, id)
}

// checkRoot refuses a change of the control state by another broker than shard 0's. Doors send those there.
func (b *Broker) checkRoot() error {
	if b.isRoot() {
		return nil
	}
	return api.ErrUnavailable.Withf("this call is for the leader of shard 0: connect again")
}
