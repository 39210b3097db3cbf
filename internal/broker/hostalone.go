package broker

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/cause"
	"github.com/fanlog/fanlog/internal/base/lock"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/rules/access"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/storage/disk"
)

// aloneHost is the [Host] and the [api.Cluster] of a broker that runs alone: it opens and closes the other shards with shard 0.
//
// A shard is noted in the map before its folder is made or removed, and again afterwards, so a start
// finishes what a crash cuts short.
type aloneHost struct {
	root *Broker
	// changing is held to open or close a shard.
	changing lock.Mutex
	// others is replaced, never changed.
	others atomic.Pointer[map[ShardID]openedShard]
}

// openedShard has a broker, or the damage that keeps it from opening.
type openedShard struct {
	broker *Broker
	damage error
}

var errAlone = api.ErrInvalid.Withf(`this broker runs alone: to form a cluster, start each node with "fanlog serve --node ID --raft ADDRESS --peers ID=ADDRESS,..."`)

func (h *aloneHost) disk() disk.Disk { return h.root.shard.Disk() }

func (h *aloneHost) opened() map[ShardID]openedShard {
	if others := h.others.Load(); others != nil {
		return *others
	}
	return nil
}

// set forgets a shard if it is given none.
func (h *aloneHost) set(id ShardID, o openedShard) {
	others := map[ShardID]openedShard{}
	maps.Copy(others, h.opened())
	others[id] = o
	if o.broker == nil && o.damage == nil {
		delete(others, id)
	}
	h.others.Store(&others)
}

// listFolders returns the shards that have one.
func (h *aloneHost) listFolders() ([]ShardID, error) {
	if err := datadir.FinishDiscards(h.disk()); err != nil {
		return nil, err
	}
	return datadir.Shards(h.disk())
}

// start opens the shards of the map. One that is damaged fails only its own calls.
func (h *aloneHost) start(folders []ShardID) error {
	ctx := context.Background()
	if err := h.adoptFolders(ctx, folders); err != nil {
		return err
	}
	for _, s := range h.Placement().Shards {
		var err error
		switch {
		case s.ID == RootShard:
		case s.State == placement.Deleting:
			err = h.finishDeleting(ctx, s.ID)
		default:
			err = h.open(ctx, &s)
		}
		if errors.Is(err, api.ErrDamaged) {
			h.root.options.Logger.Error("a shard cannot be opened, so the calls of its namespace fail", "shard", s.ID, "namespace", s.Namespace, "error", err)
			h.set(s.ID, openedShard{damage: api.ErrDamaged.Withf("%s cannot be opened: %v", s.Describe(), err)})
		} else if err != nil {
			return err
		}
	}
	h.alignSlices()
	return nil
}

// adoptFolders gives the map back the shards that a repair has made it forget.
func (h *aloneHost) adoptFolders(ctx context.Context, ids []ShardID) (err error) {
	for _, id := range ids {
		if h.Placement().Shard(id) != nil {
			continue
		}
		kept, refusal := datadir.ShardNamespace(h.disk(), id)
		namespace, part := slice.Parse(kept)
		if refusal == nil {
			refusal = h.root.checkPlainName("namespace", namespace)
		}
		if refusal == nil {
			refusal = h.root.ChangePlacement(ctx, func(m *placement.Map) error {
				m.AddShard(placement.Shard{ID: id, Namespace: namespace, Slice: part, Replicas: placement.DefaultReplicas})
				return nil
			})
		}
		logger := h.root.options.Logger.With("folder", h.disk().Path(datadir.ShardDir(id)))
		if refusal == nil {
			logger.Warn("the map of the shards lacked this one, which is served again", "namespace", namespace)
			continue
		}
		logger.Error("a shard's folder is not in the map of the shards, and is left as it is", "reason", refusal)
		err = errors.Join(err, h.root.ChangePlacement(ctx, func(m *placement.Map) error {
			m.LastShard = max(m.LastShard, id)
			return nil
		}))
	}
	return err
}

func (h *aloneHost) open(ctx context.Context, s *placement.Shard) error {
	d, options := h.disk(), h.root.options.ForShard(h.disk(), s, h.root)
	if s.State == placement.Creating {
		if err := datadir.MakeShard(d, s.ID, s.Keeps()); err != nil {
			return err
		}
	} else if exists, err := disk.Exists(options.Disk, datadir.FormatFile); !exists {
		return cmp.Or(err, error(api.ErrDamaged.Withf("%s is missing or empty: put it back from a backup and start the broker again, or delete the namespace", d.Path(datadir.ShardDir(s.ID)))))
	} else if err := datadir.CheckOwner(options.Disk, s); err != nil {
		return err
	}
	b, err := Open(options)
	if err != nil {
		return err
	}
	h.set(s.ID, openedShard{broker: b})
	b.shard.Go(func() {
		<-b.Done()
		if fault := b.Err(); fault != nil {
			h.root.shard.Fail(fault)
		}
	})
	return h.setState(ctx, s.ID, placement.Ready)
}

func (h *aloneHost) setState(ctx context.Context, id ShardID, to placement.ShardState) error {
	return h.root.ChangePlacement(ctx, func(m *placement.Map) error {
		s := m.Shard(id)
		if s == nil {
			return errNoShard(int(id))
		}
		s.State = to
		return nil
	})
}

func errNoShard(id int) error {
	return api.ErrNotFound.Withf(`there is no shard %d: see "fanlog cluster status"`, id)
}

func (h *aloneHost) CreateShards(ctx context.Context, namespace string, where api.Placement) error {
	h.changing.Lock()
	defer h.changing.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx) // since nothing else would finish it
	var created []placement.Shard
	err := h.root.ChangePlacement(ctx, func(m *placement.Map) error {
		created = placement.Planned(namespace, where)
		if len(m.Shards)-1+len(created) > placement.MaxPerNode {
			return api.ErrTooLarge.Withf("one node keeps at most %d shards, and this one has %d: ask for fewer, or form a cluster", placement.MaxPerNode, len(m.Shards)-1)
		}
		for i, s := range created {
			created[i] = *m.AddShard(s)
		}
		return nil
	})
	if err != nil {
		return err
	}
	var failure error
	for i := 0; i < len(created) && failure == nil; i++ {
		failure = h.open(ctx, &created[i])
	}
	if failure == nil {
		return nil
	}
	if h.deleteShards(ctx, namespace) != nil {
		return cause.OutcomeUnknown(failure) // the next start tries again
	}
	return api.ErrUnavailable.Withf("the shard cannot be made, so the namespace is not created: %v", failure)
}

func (h *aloneHost) DeleteShards(ctx context.Context, namespace string) error {
	h.changing.Lock()
	defer h.changing.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	return h.deleteShards(context.WithoutCancel(ctx), namespace)
}

func (h *aloneHost) deleteShards(ctx context.Context, namespace string) error {
	ids := h.Placement().ShardsOf(namespace)
	if ids == nil {
		return api.ErrNotFound.Withf("the namespace has been deleted meanwhile")
	}
	err := h.root.ChangePlacement(ctx, func(m *placement.Map) error {
		for _, id := range ids {
			if s := m.Shard(id); s != nil {
				s.State = placement.Deleting
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, id := range ids {
		if err := h.finishDeleting(ctx, id); err != nil {
			return cause.OutcomeUnknown(err)
		}
	}
	return nil
}

func (h *aloneHost) finishDeleting(ctx context.Context, id ShardID) error {
	if b := h.opened()[id].broker; b != nil {
		b.CloseDeleted()
	}
	h.set(id, openedShard{})
	if err := datadir.Discard(h.disk(), datadir.ShardDir(id)); err != nil {
		return err
	}
	return h.root.ChangePlacement(ctx, func(m *placement.Map) error {
		m.DeleteShard(id)
		return nil
	})
}

// close closes all but shard 0.
func (h *aloneHost) close() (err error) {
	h.changing.Lock()
	defer h.changing.Unlock()
	for _, b := range h.Brokers()[1:] {
		err = errors.Join(err, b.Close())
	}
	return err
}

func (h *aloneHost) Placement() *placement.Map { return h.root.shard.Placement() }

func (h *aloneHost) Brokers() []*Broker {
	all, opened := []*Broker{h.root}, h.opened()
	for _, id := range slices.Sorted(maps.Keys(opened)) {
		if b := opened[id].broker; b != nil {
			all = append(all, b)
		}
	}
	return all
}

func (h *aloneHost) IsAway(id ShardID) bool {
	_, err := h.Local(id)
	return err != nil
}

func (h *aloneHost) Local(id ShardID) (*Broker, error) {
	o, found := h.opened()[id]
	switch {
	case id == RootShard:
		return h.root, nil
	case !found:
		return nil, api.ErrUnavailable.Withf("shard %d is not open: try again", id)
	}
	return o.broker, o.damage
}

// Status is empty until there is a shard.
func (h *aloneHost) Status(context.Context) (status api.ClusterStatus, _ error) {
	for _, s := range h.Placement().Shards {
		described := api.ShardStatus{ID: int(s.ID), Namespace: s.Namespace, WantedReplicas: s.Replicas}
		if b, err := h.root.Local(s.ID); err != nil {
			described.Problem = err.Error()
		} else {
			described.Bytes = b.shard.Bytes()
			if err := b.shard.CheckAligned(); err != nil {
				described.Problem = err.Error()
			}
		}
		status.Shards = append(status.Shards, described)
	}
	return status, nil
}

// SetReplicas only remembers the number, for the day when the folder founds a cluster.
func (h *aloneHost) SetReplicas(ctx context.Context, id, replicas int) error {
	return h.root.ChangePlacement(ctx, func(m *placement.Map) error {
		s := m.Shard(ShardID(id))
		if s == nil {
			return errNoShard(id)
		}
		s.Replicas = replicas
		return nil
	})
}

func (*aloneHost) Spread(context.Context) []string { return nil }

// All else needs other nodes.

func (*aloneHost) Add(context.Context, string, string) error            { return errAlone }
func (*aloneHost) Remove(context.Context, string) error                 { return errAlone }
func (*aloneHost) TransferLeader(context.Context, string) error         { return errAlone }
func (*aloneHost) Drain(context.Context, string) error                  { return errAlone }
func (*aloneHost) MoveShard(context.Context, int, string, string) error { return errAlone }
func (*aloneHost) Client(ShardID, *access.Voucher) api.Broker           { return nil }

func (*aloneHost) Rebalance(context.Context, api.RebalanceOptions) ([]api.ShardMove, error) {
	return nil, errAlone
}

func (*aloneHost) Call(context.Context, Callee, []byte) ([]byte, error) { return nil, errAlone }

func (*aloneHost) Snapshot(context.Context, ShardID) (io.ReadCloser, int64, error) {
	return nil, 0, errAlone
}
