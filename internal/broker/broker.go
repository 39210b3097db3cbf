// Package broker is the API's handles and guards: the one implementation behind every door.
//
// It checks a call's arguments and its caller's rights, makes an operation of it, and proposes
// that to the shard. It holds no durable state, and reads it only through the shard.
package broker

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/base/lock"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/broker/inspect"
	"github.com/fanlog/fanlog/internal/broker/quota"
	"github.com/fanlog/fanlog/internal/delivery/live"
	"github.com/fanlog/fanlog/internal/delivery/wide"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/shard"
)

// Broker is the API in front of one shard. It is safe for concurrent use.
type Broker struct {
	options   Options
	shard     *shard.Shard
	host      Host
	auth      *auth.Authority
	inspector *inspect.Inspector

	live      live.Hub
	interests *live.Interests // nil unless the namespace is wide
	feeds     feeds
	channels  channelCounts
	ledger    quota.Ledger
	resends   resends
	residents residents
	bindings  consumerBindings
	refusals  refusals
	trail     trailSender
	others    otherSlices
	foreign   foreignLogs
	senders   []sender // by the slice
	holds     outboxHolds
	doubted   chan struct{} // wakes the aligner
	planning  chan struct{} // holds a token from the making of a plan to its end
	demoting  lock.Mutex    // held to check that an admin is left, and make the change
	warned    atomic.Int64  // the minute of the last warning of a refusal
}

// Open starts a broker, recovering what its data folder holds. Without a host it runs alone, and opens its other shards too.
func Open(options Options) (*Broker, error) {
	if err := options.Share(); err != nil {
		return nil, err
	}
	s, err := shard.Open(options.Shard())
	if err != nil {
		return nil, err
	}
	var alone *aloneHost
	if options.Host == nil {
		alone = new(aloneHost)
		options.Host, options.Cluster = alone, cmp.Or[api.Cluster](options.Cluster, alone)
	}
	b := newBroker(options, s)
	var folders []ShardID
	if alone != nil {
		alone.root = b
		folders, err = alone.listFolders()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	if err := s.Serve(); err != nil {
		return nil, err
	}
	b.beginServing()
	if alone != nil {
		if err := alone.start(folders); err != nil {
			return nil, errors.Join(err, b.Close())
		}
	}
	return b, nil
}

// beginServing starts what only a broker does that can commit.
func (b *Broker) beginServing() {
	if !b.isRoot() && b.options.Audit != nil {
		b.shard.Go(b.passOnEvents)
	}
	for to := range b.senders {
		b.shard.Go(func() { b.runSender(to) })
	}
	if b.Slice().IsWide() {
		b.shard.Go(b.runAligner)
		b.startLinks()
	}
}

func newBroker(options Options, s *shard.Shard) *Broker {
	b := &Broker{options: options, shard: s, host: options.Host, planning: make(chan struct{}, 1)}
	b.live.Pool, b.trail.wake = options.buffers, make(chan struct{}, 1)
	b.refusals.record = b.recordRefusal
	b.others.memory, b.others.clients = wide.NewMemory(), map[clientKey]*sliceClient{}
	b.makeSenders()
	b.doubted = make(chan struct{}, 1)
	b.auth = b.findAuthority()
	b.inspector = inspect.New(s, &b.live, options.Limits)
	if b.Slice().IsWide() {
		b.interests = b.live.NewInterests(b.Slice().Width - 1)
		b.foreign.open()
		b.inspector.MeasureGroups = b.measureGroups
	}
	if !b.Slice().IsFirst() {
		b.inspector.WakeFirst = b.wakeFirstSlice
	}
	s.PublishWillsBy(b.PublishWills)
	s.RunErrandsBy(b)
	b.servePushes()
	s.Go(b.watchShard)
	s.Go(b.tendOtherSlices)
	if options.Pace == nil { // a test that paces the jobs wants no other
		s.Go(b.inspector.KeepHistory)
	}
	return b
}

// findAuthority returns that of the broker which has the accounts.
func (b *Broker) findAuthority() *auth.Authority {
	o := &b.options
	if o.part.control != nil {
		return o.part.control.auth
	}
	a := auth.New(o.Auth, b.shard, b.Now, o.Logger, b.refusals.note)
	if o.Issuer != nil {
		a.TrustIssuer(o.Issuer)
	}
	if b.isControlCopy() {
		a.PrefixConnections(o.part.node + ":")
	}
	return a
}

// watchShard follows up the changes of accounts and of the map whose callers are not here to wait for it, and
// in the end closes the subscriptions.
func (b *Broker) watchShard() {
	defer b.live.Close()
	for {
		select {
		case <-b.shard.ControlChanged():
			b.auth.Review()
			b.displaceAll()
		case <-b.Done():
			return
		}
	}
}

// Shard returns the one that holds the broker's data. It checks no access.
func (b *Broker) Shard() *shard.Shard { return b.shard }

// Auth returns who judges its clients.
func (b *Broker) Auth() *auth.Authority { return b.auth }

// Provisional marks a read that only leads up to a commit: see [shard.Shard.Provisional].
func (b *Broker) Provisional(ctx context.Context) context.Context { return b.shard.Provisional(ctx) }

// ConfirmRefusal keeps a deposed leader from denying access: see [shard.Shard.ConfirmRefusal].
func (b *Broker) ConfirmRefusal(err error) error { return b.shard.ConfirmRefusal(err) }

// Login is [auth.Authority.Login], by accounts that are up to date.
func (b *Broker) Login(ctx context.Context, c auth.Credentials) (*auth.Identity, error) {
	if err := b.CheckAccounts(ctx); err != nil {
		return nil, err
	}
	return b.auth.Login(ctx, c)
}

// CheckAccounts tells why the broker's may be out of date, so that it takes no login.
func (b *Broker) CheckAccounts(ctx context.Context) error {
	switch own := &b.options.part; {
	case own.control != nil:
		return own.control.CheckAccounts(ctx)
	case b.isControlCopy() && !b.auth.Anonymous().HasFixedRights():
		return cmp.Or(b.shard.Running(ctx), own.takesLogins())
	}
	return cmp.Or(b.shard.Running(ctx), b.shard.Leads(ctx))
}

// Limits returns the limits in force.
func (b *Broker) Limits() api.Limits { return b.options.Limits }

// Buffers is the memory that the doors' large buffers share with subscriptions.
func (b *Broker) Buffers() *budget.Pool { return b.live.Pool }

// TopicDefaults returns the settings that a topic gets unless it is given others.
func (b *Broker) TopicDefaults() api.TopicConfig { return b.options.TopicDefaults }

// QueueDefaults returns the settings that a queue gets unless it is given others.
func (b *Broker) QueueDefaults() api.QueueConfig { return b.options.QueueDefaults }

// Now returns the broker's time, by which leases, schedules and retention go.
func (b *Broker) Now() time.Time { return b.shard.Now().Time() }

// Done is closed once the broker has stopped, by [Broker.Close] or by a fault.
func (b *Broker) Done() <-chan struct{} { return b.shard.Done() }

// Err returns the fault that stopped the broker, if one did.
func (b *Broker) Err() error { return b.shard.Err() }

// Close finishes what has been proposed, saves the state and releases the data folder. It is safe twice.
func (b *Broker) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second) // a cluster may have no majority
	defer cancel()
	b.refusals.flush(ctx, false)
	var err error
	if alone, ok := b.host.(*aloneHost); ok && b.isRoot() {
		err = alone.close()
	}
	return errors.Join(err, b.shard.Close())
}

// CloseDeleted is Close for a shard whose namespace is gone, so that nothing of it needs saving.
func (b *Broker) CloseDeleted() {
	b.ResignDeleted()
	_ = b.Close()
}

// ResignDeleted ends all calls and subscriptions, and tells them that the namespace is gone.
func (b *Broker) ResignDeleted() {
	gone := placement.ErrDeleted(b.ID())
	b.live.End(b.options.part.namespace, gone)
	b.shard.ResignFor(gone)
}

// Namespace returns one of the broker's namespaces as its owner uses it, with no limit on
// access. Closing it does nothing.
func (b *Broker) Namespace(name string) api.Broker {
	return routed{guard: b.Guard(b.auth.Owner(), name)}
}

func (b *Broker) namespace(name string) namespace {
	if own := &b.options.part; own.slice.IsWide() && name == own.keeps {
		return namespace{b: b, name: own.namespace, sliced: true}
	}
	return namespace{b: b, name: cmp.Or(name, api.DefaultNamespace)}
}
