package broker

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/base/ram"
	"github.com/fanlog/fanlog/internal/base/size"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/broker/inspect"
	"github.com/fanlog/fanlog/internal/delivery/push"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// Options configure a broker. It needs Dir or Memory; all else has a default.
type Options struct {
	// Dir is the data folder.
	Dir string
	// Memory keeps everything in memory instead.
	Memory bool
	// Sync, unless zero, answers before syncing, and syncs at this interval.
	Sync time.Duration
	// MinFree is the free space below which publishes are refused, so that
	// consumers can still finish their work (256 MiB). It may be [api.None].
	MinFree int64
	// DedupWindow is how long a dedup id is remembered (2m).
	DedupWindow     time.Duration
	Limits          api.Limits
	QueueDefaults   api.QueueConfig
	TopicDefaults   api.TopicConfig
	SessionDefaults SessionDefaults
	// Auth applies to an [auth.Identity], never to [Broker.Namespace].
	Auth auth.Mode
	// Issuer, unless nil, is whose JWTs log in.
	Issuer auth.Issuer
	// Audit, unless nil, keeps an audit trail.
	Audit *api.AuditConfig
	// RefuseFirstUser, unless nil, is why the broker must not begin to take logins.
	RefuseFirstUser error
	// Configured, unless nil, is closed once the settings of topics and queues are up
	// to date. Until then no timer runs, so nothing expires by the old ones.
	Configured <-chan struct{}
	// Cluster and Host are nil unless the broker is of a cluster's node.
	Cluster api.Cluster
	Host    Host
	// Replicas are where such a node fetches the blocks that are damaged in its own logs.
	Replicas log.Replicas
	// Logger is silent by default.
	Logger *slog.Logger

	// The rest lets tests reach quickly what takes a real broker long: see [shard.Testing].
	PushDialer                    push.Dialer
	Disk                          disk.Disk
	State                         state.Backend
	Format                        format.Version
	Clock                         func() time.Time
	SegmentBytes, CheckpointBytes int64
	PublishWeight                 int
	Pace                          func(shard.Job)

	trail api.TopicConfig // what Audit resolves to
	part  part
	// See [Options.Share].
	buffers *budget.Pool
	budget  *shard.Budget
	tally   *inspect.Tally
}

// Shard returns the options of the broker's shard.
func (o *Options) Shard() shard.Options {
	return shard.Options{
		Dir: o.Dir, Memory: o.Memory, Sync: o.Sync, MinFree: o.MinFree, SessionCap: o.SessionDefaults.Expiry,
		Slice: o.part.slice, Configured: o.Configured, Replicas: o.Replicas, Logger: o.Logger,
		MemoryBytes: o.Limits.MemoryBytes, Budget: o.budget,
		Testing: shard.Testing{
			Disk: o.Disk, State: o.State, Format: o.Format, Clock: o.Clock,
			SegmentBytes: o.SegmentBytes, CheckpointBytes: o.CheckpointBytes, PublishWeight: o.PublishWeight, Pace: o.Pace,
		},
	}
}

var defaultLimits = api.Limits{
	ValueBytes:    16 << 20,
	RequestBytes:  64 << 20,
	TopicBytes:    4096,
	TopicLevels:   128,
	HeaderBytes:   64 << 10,
	Partitions:    1024,
	Filters:       10_000,
	Namespaces:    1000,
	NameBytes:     200,
	Connections:   50_000,
	BufferedBytes: 1 << 30,
}

const leastMemoryBytes = 128 << 20

// defaultLimitsFor lowers the defaults that would not fit in so much memory. The budget gets a
// quarter and the shard's caches less than that, which leaves the garbage collector its room.
func defaultLimitsFor(memory int64) api.Limits {
	const perConnection = 32 << 10
	d := defaultLimits
	d.BufferedBytes = min(d.BufferedBytes, memory/4&^(1<<20-1))
	d.RequestBytes = int(min(int64(d.RequestBytes), d.BufferedBytes/4))
	d.Connections = int(min(int64(d.Connections), memory/perConnection))
	return d
}

// Check returns the limits that a broker would have, or why it would not open.
func (o *Options) Check() (api.Limits, error) {
	resolved := *o
	err := resolved.resolve()
	return resolved.Limits, err
}

func (o *Options) resolve() error {
	switch {
	case o.Disk == nil && o.Memory == (o.Dir != ""):
		return api.ErrInvalid.Withf("a broker needs either a data folder or memory mode: choose one")
	case o.Auth != auth.OnceSetUp && o.Auth != auth.Required && o.Auth != auth.Off:
		return api.ErrInvalid.Withf("auth cannot be %.64q: use required or off, or leave it out", o.Auth)
	case o.Sync < 0:
		return api.ErrInvalid.Withf("sync cannot be %v: it must not be negative", o.Sync)
	case o.DedupWindow < 0:
		return api.ErrInvalid.Withf("dedup_window cannot be %v: it must not be negative", o.DedupWindow)
	case o.MinFree < api.None:
		return api.ErrInvalid.Withf("min_free cannot be %d: it must not be negative", o.MinFree)
	}

	o.DedupWindow = cmp.Or(o.DedupWindow, 2*time.Minute)

	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	if err := resolveLimits(&o.Limits); err != nil {
		return err
	}
	return o.resolveDefaults()
}

func (o *Options) resolveDefaults() (err error) {
	if d := &o.QueueDefaults; len(d.Filters) > 0 || len(d.MatchHeaders) > 0 || d.ExcludeFrom != "" || d.Where != "" || d.DeadLetter.IsSet() || !d.Since.IsZero() {
		return api.ErrInvalid.Withf("the queue defaults cannot hold filters, match_headers, exclude_from, where, dead_letter or since: set those on each queue")
	}
	if o.QueueDefaults.Push.URL != "" {
		return api.ErrInvalid.Withf("the queue defaults cannot hold push: set it on each queue")
	}
	// Where only some queues keep order by key, on_failure is the default for those.
	onFailure, keyed := o.QueueDefaults.OnFailure, o.QueueDefaults
	keyed.Order = api.OrderKey
	o.QueueDefaults.OnFailure = ""
	_, err = setting.ResolveQueue(keyed, setting.Queue.Defaults())
	if err == nil {
		o.QueueDefaults, err = setting.ResolveQueue(o.QueueDefaults, setting.Queue.Defaults())
	}
	if err != nil {
		return fmt.Errorf("the queue defaults: %w", err)
	}
	o.QueueDefaults.OnFailure = cmp.Or(onFailure, setting.Queue.Defaults().OnFailure)
	o.TopicDefaults, err = setting.ResolveTopic(o.TopicDefaults, setting.Topic.Defaults(), o.Limits)
	if err != nil {
		return fmt.Errorf("the topic defaults: %w", err)
	}
	o.trail, err = o.auditTrail()
	if err != nil {
		return err
	}
	return o.resolveSessionDefaults()
}

func resolveLimits(l *api.Limits) error {
	if l.MemoryBytes != 0 && l.MemoryBytes < leastMemoryBytes {
		return api.ErrInvalid.Withf("the limit memory_bytes cannot be %s: it must be at least %s", size.Text(l.MemoryBytes), size.Text(leastMemoryBytes))
	}
	l.MemoryBytes = cmp.Or(l.MemoryBytes, max(ram.Available(), leastMemoryBytes))
	d := defaultLimitsFor(l.MemoryBytes)
	for _, limit := range []struct {
		name           string
		value          *int
		fallback, most int
	}{
		{"value_bytes", &l.ValueBytes, d.ValueBytes, 256 << 20},
		{"request_bytes", &l.RequestBytes, d.RequestBytes, 512 << 20},
		{"topic_bytes", &l.TopicBytes, d.TopicBytes, 8 << 10},
		{"topic_levels", &l.TopicLevels, d.TopicLevels, 8 << 10},
		{"header_bytes", &l.HeaderBytes, d.HeaderBytes, 16 << 20},
		{"partitions", &l.Partitions, d.Partitions, 1 << 16},
		{"filters", &l.Filters, d.Filters, 1 << 20},
		{"namespaces", &l.Namespaces, d.Namespaces, 1 << 24},
		{"connections", &l.Connections, d.Connections, 1 << 24},
		{"name_bytes", &l.NameBytes, d.NameBytes, 240}, // a topic's name is part of a folder's
	} {
		if *limit.value < 0 || *limit.value > limit.most {
			return api.ErrInvalid.Withf("the limit %s cannot be %d: it must be from 1 to %d", limit.name, *limit.value, limit.most)
		}
		*limit.value = cmp.Or(*limit.value, limit.fallback)
	}
	least := 4 * int64(l.RequestBytes)
	l.BufferedBytes = cmp.Or(l.BufferedBytes, max(d.BufferedBytes, least))
	if l.BufferedBytes < least {
		return api.ErrInvalid.Withf("the limit buffered_bytes (%s) must be at least four times request_bytes (%s): raise one or lower the other",
			size.Text(l.BufferedBytes), size.Text(l.RequestBytes))
	}
	return nil
}

type adjustKey struct{}

// WithOptions lets a test that runs the whole program reach the options that have no flag.
func WithOptions(ctx context.Context, adjust func(*Options)) context.Context {
	return context.WithValue(ctx, adjustKey{}, adjust)
}

// Adjust makes the change that [WithOptions] was given, if any.
func (o *Options) Adjust(ctx context.Context) {
	if adjust, ok := ctx.Value(adjustKey{}).(func(*Options)); ok {
		adjust(o)
	}
}

// SessionDefaults are the settings of MQTT's sessions and shared subscriptions.
type SessionDefaults struct {
	// Expiry, unless zero, is the longest that one outlives its last connection.
	Expiry time.Duration
	// MaxMessages (none) and Overflow (reject) are as for any queue.
	MaxMessages int64
	Overflow    api.Overflow
}

func (o *Options) resolveSessionDefaults() error {
	d := &o.SessionDefaults
	if d.Expiry == api.None {
		d.Expiry = 0
	}
	if d.Expiry != 0 && d.Expiry < time.Second {
		return api.ErrInvalid.Withf("the session defaults: expiry must be at least 1s, or be left out for no cap")
	}
	d.Expiry = min(d.Expiry, machine.Forever).Truncate(time.Second)
	d.Overflow = cmp.Or(d.Overflow, api.OverflowReject)
	if _, err := o.sessionQueue(nil, api.None); err != nil {
		return fmt.Errorf("the session defaults: %w", err)
	}
	return nil
}

// sessionQueue returns the settings of a queue for MQTT clients.
func (o *Options) sessionQueue(filters []string, expiresAfter time.Duration) (api.QueueConfig, error) {
	return setting.ResolveQueue(api.QueueConfig{
		Filters: filters, Syntax: api.SyntaxMQTT,
		Lease: machine.Forever, MaxAttempts: api.None, KeepCompleted: api.None, ExpiresAfter: expiresAfter,
		MaxMessages: o.SessionDefaults.MaxMessages, MaxBytes: o.QueueDefaults.MaxBytes, Overflow: o.SessionDefaults.Overflow,
	}, setting.Queue.Defaults())
}

// SessionDefaults returns those in force.
func (b *Broker) SessionDefaults() SessionDefaults { return b.options.SessionDefaults }

// PlanSessionQueue returns what creates a queue for MQTT clients. What says whose name it has.
func (g Guard) PlanSessionQueue(what, name string, filters []string, expiresAfter time.Duration) (op machine.CreateQueueOp, err error) {
	op.Name, op.Creator = name, g.creator()
	op.Namespace, err = g.n.ref()
	if err := cmp.Or(g.MayEnter(), err, g.n.b.checkName(what, name)); err != nil {
		return op, err
	}
	op.Config, err = g.n.b.options.sessionQueue(filters, expiresAfter)
	return op, err
}
