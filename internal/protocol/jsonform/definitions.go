package jsonform

import "github.com/fanlog/fanlog/api"

// Definitions is the shape of [api.Definitions]. The configuration file has the same keys.
type Definitions struct {
	Owner      string                `json:"owner,omitempty" doc:"The name under which the broker remembers what these have made."`
	Namespaces []NamespaceDefinition `json:"namespaces,omitempty"`
	Roles      map[string]RoleConfig `json:"roles,omitempty"`
	Users      []UserDefinition      `json:"users,omitempty"`
	Topics     []TopicDefinition     `json:"topics,omitempty"`
	Queues     []QueueDefinition     `json:"queues,omitempty"`
	Exchanges  []ExchangeDefinition  `json:"exchanges,omitempty"`
	Schedules  []ScheduleDefinition  `json:"schedules,omitempty"`
	Schemas    []SchemaDefinition    `json:"schemas,omitempty"`
}

// Entry names a definition within a namespace.
type Entry struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
	Position
}

// Position is where a definition stands in a file.
type Position struct {
	Line int `json:"line,omitempty" doc:"Its line in a file, for errors to name."`
}

// NamespaceDefinition is the shape of [api.NamespaceDefinition].
type NamespaceDefinition struct {
	Name string `json:"name"`
	NamespaceConfig
	Position
}

// NamespaceConfig is the shape of [api.NamespaceConfig].
type NamespaceConfig struct {
	Placement
	Quotas  Quotas        `json:"quotas,omitzero"`
	Schemas SubjectConfig `json:"schemas,omitzero" doc:"The settings of the subjects that have none of their own."`
}

// UserDefinition is the shape of [api.UserDefinition].
type UserDefinition struct {
	UserConfig
	Position
}

// TopicDefinition is the shape of [api.TopicDefinition].
type TopicDefinition struct {
	Entry
	TopicConfig
}

// QueueDefinition is the shape of [api.QueueDefinition].
type QueueDefinition struct {
	Entry
	QueueConfig
	AMQP *AMQPDeclaration `json:"amqp,omitempty" doc:"How AMQP clients must declare it. It counts at creation only."`
}

// AMQPDeclaration is the shape of [api.AMQPDeclaration].
type AMQPDeclaration struct {
	Transient  bool          `json:"transient,omitempty" doc:"Clients declare it as not durable."`
	AutoDelete bool          `json:"auto_delete,omitempty" doc:"Deletes it when its last AMQP consumer goes."`
	Arguments  api.Arguments `json:"arguments,omitempty" doc:"The x-arguments that clients must give. They set nothing."`
}

// ExchangeDefinition is the shape of [api.ExchangeDefinition].
type ExchangeDefinition struct {
	Entry
	ExchangeConfig
	Bindings []Binding `json:"bindings,omitempty"`
}

// ScheduleDefinition is the shape of [api.ScheduleDefinition].
type ScheduleDefinition struct {
	Entry
	ScheduleConfig
}

// SchemaDefinition is the shape of [api.SchemaDefinition].
type SchemaDefinition struct {
	Entry
	SubjectConfig
	Versions []VersionDefinition `json:"versions,omitempty" doc:"They are registered in order, unless the subject has them."`
}

// VersionDefinition is the shape of [api.VersionDefinition].
type VersionDefinition struct {
	Version int `json:"version,omitempty" doc:"The number that it must have (the next)."`
	SchemaSource
}

// SubjectConfig is the shape of [api.SchemaConfig] among definitions, without Confluent's spellings.
type SubjectConfig struct {
	Compatibility api.Compatibility `json:"compatibility,omitempty" enum:"none,backward,forward,full,backward_transitive,forward_transitive,full_transitive"`
	Validate      bool              `json:"validate,omitempty" doc:"Refuses a publish whose value does not fit the latest version."`
	Normalize     bool              `json:"normalize,omitempty" doc:"Stores new versions in their normal form."`
}

// SchemaSource is the same for [api.SchemaSource].
type SchemaSource struct {
	Type       api.SchemaType    `json:"type,omitempty" doc:"JSON, AVRO or PROTOBUF (JSON)."`
	Schema     SchemaText        `json:"schema,omitempty"`
	References []SchemaReference `json:"references,omitempty"`
}

// ApplyRequest is definitions, with [api.ApplyOptions].
type ApplyRequest struct {
	Definitions
	ApplyOptions
}

// ApplyOptions is the shape of [api.ApplyOptions].
type ApplyOptions struct {
	DryRun         bool     `json:"dry_run,omitempty" doc:"Answers with the plan, and changes nothing."`
	Prune          bool     `json:"prune,omitempty" doc:"Deletes what the same owner has made, and no longer lists."`
	ConfirmDiscard []string `json:"confirm_discard,omitempty" doc:"The ids of the plan's losses."`
}

// ExportOptions is the shape of [api.ExportOptions].
type ExportOptions struct {
	Namespace string `json:"namespace,omitempty" doc:"Leaves out the other namespaces, the roles and the users."`
}

// Plan is the shape of [api.Plan].
type Plan struct {
	Changes  []string `json:"changes"`
	Warnings []string `json:"warnings"`
	Losses   []Loss   `json:"losses" doc:"Those that have not been confirmed."`
}

// Loss is the shape of [api.Loss].
type Loss struct {
	ID     string `json:"id"`
	Detail string `json:"detail"`
}
