package brokertest

import (
	"context"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/client"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/handover"
	"github.com/fanlog/fanlog/internal/door/resp"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/rules/access"
	storage "github.com/fanlog/fanlog/internal/storage/disk"
)

// wideCluster is the [broker.Host] of a wide namespace whose every shard is a [pair] on nodes of its own. So
// the slices reach each other as a cluster's do, by calls and by clients, and a restart changes every leader.
type wideCluster struct {
	broker.Host // for what no test calls
	root        *broker.Broker
	pairs       []pair

	mu      sync.Mutex
	leaders map[broker.ShardID]*wideLeader
}

type wideLeader struct {
	*broker.Broker
	door   *resp.Server
	depose func()
}

func (b *rig) leadWide() (stop func()) {
	if b.cluster == nil {
		b.cluster = &wideCluster{leaders: map[broker.ShardID]*wideLeader{}}
		b.cluster.open(b)
	}
	c := b.cluster
	for i := range slices.Backward(c.pairs) { // so that the first finds no other away
		c.elect(i)
	}
	b.Broker = c.leader(1).Namespace(api.DefaultNamespace)
	return func() {
		for i := range c.pairs {
			c.depose(i)
		}
	}
}

func (c *wideCluster) open(b *rig) {
	options := b.options
	options.Host = c
	check(options.Share())
	c.root, c.pairs = must(broker.Open(options)), make([]pair, b.target.shards)
	check(c.root.ChangePlacement(ctx, func(m *placement.Map) error {
		for _, s := range placement.Planned(api.DefaultNamespace, api.Placement{Shards: len(c.pairs)}) {
			m.AddShard(s).State = placement.Ready
		}
		return nil
	}))
	for i := range c.pairs {
		for range 2 {
			own := options.ForShard(nil, c.Placement().Shard(broker.ShardID(i+1)), c.root)
			own.Disk = storage.NewMemory()
			c.pairs[i].replicas = append(c.pairs[i].replicas, must(broker.OpenReplica(own, 0)))
		}
	}
}

func (c *wideCluster) elect(slice int) {
	leader := new(wideLeader)
	leader.Broker, leader.depose = c.pairs[slice].elect()
	leader.door = resp.New(leader.Broker, resp.Options{})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leaders[leader.ID()] = leader
}

// depose leaves a slice without a leader, unless it is so.
func (c *wideCluster) depose(slice int) {
	id := broker.ShardID(slice + 1)
	leader := c.leader(id)
	if leader == nil {
		return
	}
	c.mu.Lock()
	delete(c.leaders, id)
	c.mu.Unlock()
	leader.depose()
	check(leader.door.Shutdown(ctx))
}

func (c *wideCluster) leader(id broker.ShardID) *wideLeader {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.leaders[id]
}

func (c *wideCluster) close(t *testing.T) {
	if c == nil {
		return
	}
	for i := range c.pairs {
		c.pairs[i].close(t)
	}
	check(c.root.Close())
}

var errNoLeader = api.ErrUnavailable.Withf("the shard has no leader")

func (c *wideCluster) Placement() *placement.Map     { return c.root.Shard().Placement() }
func (*wideCluster) Spread(context.Context) []string { return nil }

func (c *wideCluster) Brokers() (all []*broker.Broker) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, leader := range c.leaders {
		all = append(all, leader.Broker)
	}
	return all
}

func (c *wideCluster) IsAway(id broker.ShardID) bool { return c.leader(id) == nil }

func (c *wideCluster) Local(id broker.ShardID) (*broker.Broker, error) {
	if id == broker.RootShard {
		return c.root, nil
	}
	return nil, nil
}

func (c *wideCluster) Call(ctx context.Context, to broker.Callee, request []byte) ([]byte, error) {
	if leader := c.leader(to.Shard); leader != nil {
		return leader.Answer(context.WithoutCancel(ctx), request), nil
	}
	return nil, errNoLeader
}

func (c *wideCluster) Client(id broker.ShardID, who *access.Voucher) api.Broker {
	return must(client.Dial(ctx, "leader", client.ConnectLater(), client.Sharded(), client.Dialer(func(context.Context, string, string) (net.Conn, error) {
		leader := c.leader(id)
		if leader == nil {
			return nil, errNoLeader
		}
		near, far := handover.Pipe()
		go leader.door.Take(access.PassedOn(far, access.Origin{Owner: who.Owner, Login: who}))
		return near, nil
	})))
}
