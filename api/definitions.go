package api

import "context"

// Declarations brings a broker in line with [Definitions] that are kept elsewhere, as in git.
// It spans all namespaces, and goes by the caller's rights.
//
// It may gain methods: implement it only by embedding it.
type Declarations interface {
	// Apply plans the changes, checks them all, and only then makes them. If the broker fails
	// meanwhile, some may have been made, and a repeat makes the rest.
	Apply(ctx context.Context, definitions Definitions, options ApplyOptions) (Plan, error)
	// Export returns what the caller may see, less the settings that are at their defaults. Each secret
	// is a placeholder such as "${PASSWORD_ANA}", which must be replaced before it is applied.
	Export(ctx context.Context, options ExportOptions) (Definitions, error)
}

// Definitions describe a set-up. In each entry, an empty Namespace is the default one, and
// a Line that is not zero is named in errors.
type Definitions struct {
	// Owner is the name under which the broker remembers what these definitions have made.
	// Without one, nothing is remembered, and so nothing can be pruned.
	Owner      string
	Namespaces []NamespaceDefinition
	Roles      map[string]RoleConfig
	Users      []UserDefinition
	Topics     []TopicDefinition
	Queues     []QueueDefinition
	Exchanges  []ExchangeDefinition
	Schedules  []ScheduleDefinition
	Schemas    []SchemaDefinition
}

// NamespaceDefinition defines a namespace. One without settings need not be listed.
type NamespaceDefinition struct {
	Name string
	NamespaceConfig
	Line int
}

// NamespaceConfig holds a namespace's settings.
type NamespaceConfig struct {
	// Placement counts at creation. Only its Replicas can be changed later.
	Placement
	Quotas Quotas
	// Schemas has the settings of the subjects that have none of their own.
	Schemas SchemaConfig
}

// UserDefinition defines a user.
type UserDefinition struct {
	UserConfig
	Line int
}

// TopicDefinition defines a created topic.
type TopicDefinition struct {
	Name, Namespace string
	TopicConfig
	Line int
}

// QueueDefinition defines a queue.
type QueueDefinition struct {
	Name, Namespace string
	QueueConfig
	// AMQP, unless nil, is how AMQP clients must declare it. It counts at creation only.
	AMQP *AMQPDeclaration
	Line int
}

// AMQPDeclaration is what a client's declaration of a queue is compared with. Its Arguments give no settings.
type AMQPDeclaration struct {
	Transient, AutoDelete bool
	Arguments             Arguments
}

// ExchangeDefinition defines an exchange, and bindings from it. A built-in one needs no settings.
type ExchangeDefinition struct {
	Name, Namespace string
	ExchangeConfig
	Bindings []Binding
	Line     int
}

// ScheduleDefinition defines a schedule.
type ScheduleDefinition struct {
	Name, Namespace string
	ScheduleConfig
	Line int
}

// SchemaDefinition defines a subject. Without settings, it has those of its namespace.
type SchemaDefinition struct {
	Name, Namespace string
	SchemaConfig
	// Versions are registered in order, unless the subject has them. None is ever removed.
	Versions []VersionDefinition
	Line     int
}

// VersionDefinition defines a version of a subject.
type VersionDefinition struct {
	// Version is the number that it must have, so that references to it hold. Zero takes the next.
	Version int
	SchemaSource
}

// ApplyOptions says how to apply definitions.
type ApplyOptions struct {
	// DryRun returns the plan, and changes nothing.
	DryRun bool
	// Prune deletes what the same owner has made, and no longer lists.
	Prune bool
	// ConfirmDiscard has the IDs of the plan's losses. With any other loss, Apply fails with [ErrNotEmpty].
	ConfirmDiscard []string
}

// ExportOptions says what to export.
type ExportOptions struct {
	// Namespace, unless empty, leaves out the other namespaces, the roles and the users.
	Namespace string
}

// Plan tells, in sentences without secrets, what applying definitions does.
type Plan struct {
	Changes []string
	// Warnings tell what is kept, or is left as it is.
	Warnings []string
	// Losses are those that have not been confirmed.
	Losses []Loss
}

// Loss is what one change would discard.
type Loss struct {
	// ID confirms this change, and no other.
	ID     string
	Detail string
}
