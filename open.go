package fanlog

import (
	"log/slog"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

// Open starts a broker that keeps its data in the folder dir, which it creates
// if need be, and returns its default namespace. After a crash it recovers by
// itself. One broker at a time can use a folder; Close lets go of it.
func Open(dir string, options ...Option) (Broker, error) {
	if dir == "" {
		return nil, ErrInvalid.Withf("no data folder is named: pass one, or use OpenMemory")
	}
	return open(broker.Options{Dir: dir}, options)
}

// OpenMemory starts a broker that touches no file. It behaves like one on disk,
// and all that it holds is gone at Close.
func OpenMemory(options ...Option) (Broker, error) {
	return open(broker.Options{Memory: true}, options)
}

func open(settings broker.Options, options []Option) (Broker, error) {
	for _, option := range options {
		option.apply(&settings)
	}
	core, err := broker.Open(settings)
	if err != nil {
		return nil, err
	}
	return embedded{core.Namespace(api.DefaultNamespace), core}, nil
}

// embedded is the one namespace whose Close stops the broker.
type embedded struct {
	api.Broker
	core *broker.Broker
}

func (e embedded) Close() error { return e.core.Close() }

// Option changes how [Open] and [OpenMemory] run the broker.
type Option interface {
	apply(*broker.Options)
}

type option func(*broker.Options)

func (o option) apply(settings *broker.Options) { o(settings) }

// WithSyncInterval answers a call once its change is written, and syncs to the
// disk at this interval. A crash of the program still loses nothing, but a power
// cut may lose that much of what was acknowledged. By default every answer
// waits for its sync.
func WithSyncInterval(d time.Duration) Option {
	return option(func(o *broker.Options) { o.Sync = d })
}

// WithMinFree is the free disk space below which publishes are refused, so that
// consumers can still finish their work (256 MiB). It may be [None].
func WithMinFree(bytes int64) Option {
	return option(func(o *broker.Options) { o.MinFree = bytes })
}

// WithDedupWindow is how long a message's DedupID is remembered (2m).
func WithDedupWindow(d time.Duration) Option {
	return option(func(o *broker.Options) { o.DedupWindow = d })
}

// WithLimits replaces the limits whose fields are not zero.
func WithLimits(limits Limits) Option {
	return option(func(o *broker.Options) { o.Limits = limits })
}

// WithQueueDefaults fills the settings that a new queue leaves zero.
func WithQueueDefaults(defaults QueueConfig) Option {
	return option(func(o *broker.Options) { o.QueueDefaults = defaults })
}

// WithTopicDefaults fills the settings that a new topic leaves zero.
func WithTopicDefaults(defaults TopicConfig) Option {
	return option(func(o *broker.Options) { o.TopicDefaults = defaults })
}

// WithAudit keeps an audit trail of the program's own changes, as a server does of its clients'.
func WithAudit(config AuditConfig) Option {
	return option(func(o *broker.Options) { o.Audit = &config })
}

// WithLogger is told of what no call can report, such as a repair at start.
// Without one the broker is silent.
func WithLogger(logger *slog.Logger) Option {
	return option(func(o *broker.Options) { o.Logger = logger })
}
