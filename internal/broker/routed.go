package broker

import (
	"context"
	"errors"

	"github.com/fanlog/fanlog/api"
)

// routed is a namespace whose every call goes to the shard that keeps it at that moment, so it may be
// obtained before the namespace is created. Doors need none, since they route connections and requests.
type routed struct {
	guard Guard
	// clients is nil unless shards on other nodes are to be reached too.
	clients shardClients
}

// shardClients has one for each shard on another node that a plan has used. It is for one goroutine.
type shardClients map[ShardID]api.Broker

func (cs shardClients) close() (err error) {
	for _, c := range cs {
		err = errors.Join(err, c.Close())
	}
	return err
}

func (r routed) own() api.Broker {
	id, here := r.guard.n.b.Locate(r.guard.n.name)
	switch {
	case here:
		return r.guard.Whole()
	case len(r.guard.n.b.Placement().ShardsOf(r.guard.n.name)) > 1 && r.isAtHand(id):
		return r.guard.widened()
	}
	return r.in(id)
}

// isAtHand reports whether a shard is in this process, or should be.
func (r routed) isAtHand(id ShardID) bool {
	b, err := r.guard.n.b.Local(id)
	return b != nil || err != nil
}

func (r routed) root() api.Broker { return r.in(RootShard) }

func (r routed) in(id ShardID) api.Broker {
	g := r.guard
	b, err := g.n.b.Local(id)
	switch {
	case b != nil:
		return b.Guard(g.who, g.n.name).Whole()
	case err != nil || r.clients == nil:
		return g // which refuses each call with the reason
	case r.clients[id] == nil:
		r.clients[id] = g.n.b.host.Client(id, g.who.Vouch())
	}
	return r.clients[id].Namespace(g.n.name)
}

func (r routed) Namespace(name string) api.Broker {
	return routed{r.guard.n.b.Guard(r.guard.who, name), r.clients}
}

func (routed) Close() error { return nil }

func (r routed) Publish(ctx context.Context, m api.Message) (api.PublishResult, error) {
	return r.own().Publish(ctx, m)
}

func (r routed) PublishBatch(ctx context.Context, messages []api.Message) ([]api.PublishResult, error) {
	return r.own().PublishBatch(ctx, messages)
}

func (r routed) Request(ctx context.Context, m api.Message) (api.Record, error) {
	return r.own().Request(ctx, m)
}

func (r routed) Subscribe(ctx context.Context, config api.SubscribeConfig) (api.Subscription, error) {
	return r.own().Subscribe(ctx, config)
}

func (r routed) Retained(ctx context.Context, options api.RetainedOptions) (api.RetainedPage, error) {
	return r.own().Retained(ctx, options)
}

func (r routed) DeleteRetained(ctx context.Context, options api.DeleteRetainedOptions) (int64, error) {
	return r.own().DeleteRetained(ctx, options)
}

func (r routed) CreateQueue(ctx context.Context, name string, config api.QueueConfig) (api.Queue, error) {
	return r.own().CreateQueue(ctx, name, config)
}

func (r routed) EnsureQueue(ctx context.Context, name string, config api.QueueConfig) (api.Queue, error) {
	return r.own().EnsureQueue(ctx, name, config)
}

func (r routed) Queue(ctx context.Context, name string) (api.Queue, error) {
	return r.own().Queue(ctx, name)
}

func (r routed) Queues(ctx context.Context, page api.Page) ([]api.QueueInfo, error) {
	return r.own().Queues(ctx, page)
}

func (r routed) RankQueues(ctx context.Context, options api.QueueRankOptions) (api.QueueRanking, error) {
	return r.own().RankQueues(ctx, options)
}

func (r routed) QueuesWithFilter(ctx context.Context, filter string) ([]string, error) {
	return r.own().QueuesWithFilter(ctx, filter)
}

func (r routed) DeleteQueue(ctx context.Context, name string, options api.DeleteQueueOptions) error {
	return r.own().DeleteQueue(ctx, name, options)
}

func (r routed) CreateTopic(ctx context.Context, name string, config api.TopicConfig) (api.Topic, error) {
	return r.own().CreateTopic(ctx, name, config)
}

func (r routed) EnsureTopic(ctx context.Context, name string, config api.TopicConfig) (api.Topic, error) {
	return r.own().EnsureTopic(ctx, name, config)
}

func (r routed) Topic(ctx context.Context, name string) (api.Topic, error) {
	return r.own().Topic(ctx, name)
}

func (r routed) Topics(ctx context.Context, page api.Page) ([]string, error) {
	return r.own().Topics(ctx, page)
}

func (r routed) DeleteTopic(ctx context.Context, name string, options api.DeleteTopicOptions) error {
	return r.own().DeleteTopic(ctx, name, options)
}

func (r routed) Group(name string) api.Group {
	return routedGroup{r, name}
}

func (r routed) Groups(ctx context.Context, page api.Page) ([]string, error) {
	return r.own().Groups(ctx, page)
}

func (r routed) RankGroups(ctx context.Context, options api.GroupRankOptions) (api.GroupRanking, error) {
	return r.own().RankGroups(ctx, options)
}

func (r routed) DeleteGroup(ctx context.Context, name string) error {
	return r.own().DeleteGroup(ctx, name)
}

func (r routed) Exchanges() api.Exchanges {
	return routedExchanges{r}
}

func (r routed) Schedules() api.Schedules {
	return routedSchedules{r}
}

func (r routed) Schemas() api.Schemas {
	return routedSchemas{r}
}

func (r routed) Why(ctx context.Context, query api.WhyQuery) (api.Explanation, error) {
	return r.own().Why(ctx, query)
}

func (r routed) Status(ctx context.Context) (api.Status, error) {
	return r.own().Status(ctx)
}

func (r routed) History(ctx context.Context, query api.HistoryQuery) (api.History, error) {
	return r.own().History(ctx, query)
}

func (r routed) Quotas(ctx context.Context) (api.QuotaStatus, error) {
	return r.own().Quotas(ctx)
}

func (r routed) SetQuotas(ctx context.Context, quotas api.Quotas) error {
	return r.own().SetQuotas(ctx, quotas)
}

func (r routed) Namespaces(ctx context.Context) ([]string, error) {
	return r.root().Namespaces(ctx)
}

func (r routed) DeleteNamespace(ctx context.Context, name string) error {
	return r.root().DeleteNamespace(ctx, name)
}

func (r routed) Accounts() api.Accounts {
	return r.root().Accounts()
}

func (r routed) Declarations() api.Declarations {
	return r.root().Declarations()
}

func (r routed) Cluster() api.Cluster {
	return r.root().Cluster()
}

func (r routed) CreateNamespace(ctx context.Context, name string, where api.Placement) error {
	return r.root().CreateNamespace(ctx, name, where)
}

func (r routed) NamespaceInfo(ctx context.Context, name string) (api.NamespaceInfo, error) {
	return r.root().NamespaceInfo(ctx, name)
}
