package declare

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/access"
	"github.com/fanlog/fanlog/internal/rules/registry"
)

// Broker is what a plan is made against, as its caller may use it.
type Broker interface {
	Namespace(name string) api.Broker
	Space(namespace string) Space
	// Accounts keep working for an admin whose own account a plan changes.
	Accounts() api.Accounts
	// CheckRole and CheckUser tell why setting one would be refused.
	CheckRole(name string, config api.RoleConfig) error
	CheckUser(user api.UserConfig) error

	// Declared returns what SetDeclared was last given, or nil.
	Declared(ctx context.Context) ([]byte, error)
	SetDeclared(ctx context.Context, value []byte) error
	// Mark marks those of the objects that exist, until they are deleted. Unmarked tells which exist without a mark.
	Mark(ctx context.Context, objects []machine.Object) error
	Unmarked(ctx context.Context, objects []machine.Object) ([]bool, error)
	PasswordHash(user string) access.Hash
	WithSCRAM(hash access.Hash, password string) access.Hash
	DeletePassword(ctx context.Context, user string) error

	// These return the settings that an alter would give, or why it would be refused.
	ResolveTopic(name string, from, to api.TopicConfig) (api.TopicConfig, error)
	ResolveQueue(from, to api.QueueConfig) (api.QueueConfig, error)
	ResolveSchedule(name string, config api.ScheduleConfig) (api.ScheduleConfig, error)
	ResolveBinding(exchange string, b api.Binding) (machine.Binding, error)
	TopicDefaults() api.TopicConfig
	QueueDefaults() api.QueueConfig
	Limits() api.Limits
}

// Space is a namespace, with what a plan needs beyond package api.
type Space interface {
	api.Broker
	Checks

	// Shards counts its own.
	Shards() int
	Settings(ctx context.Context) (api.NamespaceConfig, error)
	// SetSettings also creates the namespace.
	SetSettings(ctx context.Context, config api.NamespaceConfig) error
	StoredQueue(ctx context.Context, name string) (StoredQueue, error)
	// StoredSchedule, unlike [api.Schedules.Get], tells any caller that there is none, as setting it would.
	StoredSchedule(ctx context.Context, name string) (api.ScheduleConfig, error)
	// CreateAMQPQueue does what a client's declaration does.
	CreateAMQPQueue(ctx context.Context, name string, config api.QueueConfig, d api.AMQPDeclaration) error
	SubjectVersions(ctx context.Context, subject string) ([]registry.Version, error)
	// LastSubjectVersion counts the deleted ones too, since no number is used twice.
	LastSubjectVersion(ctx context.Context, subject string) (int, error)
	// RegisterVersion gives it the next number, unless it has a later one.
	RegisterVersion(ctx context.Context, subject string, version api.VersionDefinition) error
	// SubjectReferrers names the subjects that refer to any of its versions.
	SubjectReferrers(ctx context.Context, subject string) ([]string, error)
	SubjectSettings(ctx context.Context, subject string) (registry.Settings, error)
	ResetSubjectSettings(ctx context.Context, subject string) error
}

// Checks tell why a change would be refused, for its settings or its caller's rights. What it
// refers to need not exist yet.
type Checks interface {
	CheckSettings() error
	CheckPlacement(ctx context.Context, to api.Placement) error
	CheckNewTopic(name string, config api.TopicConfig) error
	MayManageTopic(name string) error
	CheckNewQueue(ctx context.Context, name string, config api.QueueConfig, d *api.AMQPDeclaration) error
	// CheckMoreQueues holds so many more against a namespace's quota, and so many in all against the caller's.
	CheckMoreQueues(ctx context.Context, quota, more, inAll int) error
	CheckQueueChange(ctx context.Context, name string, from, to api.QueueConfig) error
	CheckExchange(name string, config api.ExchangeConfig) error
	CheckBinding(ctx context.Context, exchange string, b api.Binding) error
	// CheckSchedule is an exception: it refuses a message for a partition or an exchange that does not exist.
	CheckSchedule(ctx context.Context, name string, config api.ScheduleConfig) error
	CheckSubject(ctx context.Context, subject string) error
}

// StoredQueue is what a queue's description leaves out.
type StoredQueue struct {
	// Push has its secrets.
	Push api.Push
	AMQP *api.AMQPDeclaration
	// OfClient marks an MQTT session or share, or a queue that lasts only as long as its AMQP clients.
	OfClient bool
	// MQTT marks the first two.
	MQTT bool
}
