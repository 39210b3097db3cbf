package broker

import (
	"sync/atomic"

	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/journal"
)

// Replica is a [shard.Replica] with a broker in front of each of its shards.
type Replica struct {
	*shard.Replica
	broker atomic.Pointer[Broker]
}

// OpenReplica is [shard.OpenReplica].
func OpenReplica(options Options, covered journal.Index) (_ *Replica, err error) {
	if err := options.Share(); err != nil {
		return nil, err
	}
	r := new(Replica)
	r.Replica, err = shard.OpenReplica(options.Shard(), covered, func(s *shard.Shard) { r.broker.Store(newBroker(options, s)) })
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Broker returns the current one. Only one that leads may be given clients.
func (r *Replica) Broker() *Broker { return r.broker.Load() }

// Lead is [shard.Replica.Lead].
func (r *Replica) Lead(consensus shard.Consensus) (*Broker, error) {
	err := r.Replica.Lead(consensus)
	if err == nil {
		r.Broker().beginServing()
	}
	return r.Broker(), err
}

// IsReplica reports whether the broker is one of a cluster's.
func (b *Broker) IsReplica() bool { return b.shard.IsReplica() }
