package api

import "context"

// Schemas is a registry of schemas. A subject is a topic, and covers the
// topics under it that are not subjects themselves. One named as Kafka's
// serializers do, "orders-value", also covers "orders".
//
// It may gain methods: implement it only by embedding it.
type Schemas interface {
	// Register adds a JSON Schema to a subject, or fails with
	// [ErrIncompatibleSchema]. A schema that the subject has is returned as it is.
	Register(ctx context.Context, subject, schema string) (Schema, error)
	// Check tells why Register would find the schema incompatible with a
	// version (or [Latest]): nothing, if it would not.
	Check(ctx context.Context, subject string, version int, schema string) ([]string, error)
	// RegisterSource and CheckSource are Register and Check for a schema of any type, which may
	// have references. As in Confluent's registry, a schema has the same id in every subject.
	RegisterSource(ctx context.Context, subject string, source SchemaSource) (Schema, error)
	CheckSource(ctx context.Context, subject string, version int, source SchemaSource) ([]string, error)
	// Source returns the schema that has an id, with its type and references.
	Source(ctx context.Context, id int) (SchemaSource, error)
	// Get returns one version of a subject, or its [Latest].
	Get(ctx context.Context, subject string, version int) (Schema, error)
	ByID(ctx context.Context, id int) (Schema, error)
	Subjects(ctx context.Context) ([]string, error)
	Versions(ctx context.Context, subject string) ([]int, error)
	// DeleteVersion removes one version. Its number is not used again.
	DeleteVersion(ctx context.Context, subject string, version int) error
	// DeleteSubject removes a subject and its settings, and returns its versions.
	DeleteSubject(ctx context.Context, subject string) ([]int, error)
	// Config returns a subject's settings; for "", those of the subjects that
	// have none of their own.
	Config(ctx context.Context, subject string) (SchemaConfig, error)
	SetConfig(ctx context.Context, subject string, config SchemaConfig) error
}

// Schema is one version of a subject's schema.
type Schema struct {
	// ID stands for one schema in the namespace.
	ID      int
	Subject string
	Version int
	// Schema is the text.
	Schema string
}

// SchemaSource is a schema of any type.
type SchemaSource struct {
	// Type is [SchemaJSON] unless it is set.
	Type       SchemaType
	Schema     string
	References []SchemaReference
}

// SchemaType is the language of a schema.
type SchemaType string

// The types of schema.
const (
	SchemaJSON     SchemaType = "JSON"
	SchemaAvro     SchemaType = "AVRO"
	SchemaProtobuf SchemaType = "PROTOBUF"
)

// SchemaReference lets a schema use a version of another, which then cannot be deleted.
type SchemaReference struct {
	// Name is what the schema calls it: a $ref, the name of an Avro type, or an import.
	Name    string
	Subject string
	// Version may be [Latest], which is looked up once.
	Version int
}

// SchemaConfig holds a subject's settings.
type SchemaConfig struct {
	Compatibility Compatibility
	// Validate refuses, with [ErrSchemaViolation], a publish whose value does
	// not fit the latest version, or the one that its prefix names.
	Validate bool
	// Normalize stores a new version in its normal form, in place of its text.
	Normalize bool
}

// Compatibility is what a new version must have in common with the latest.
type Compatibility string

// The modes of compatibility.
const (
	CompatibilityNone Compatibility = "none"
	// CompatibilityBackward, the default, asks that old values fit the new schema.
	CompatibilityBackward Compatibility = "backward"
	// CompatibilityForward asks that new values fit the old schema.
	CompatibilityForward Compatibility = "forward"
	// CompatibilityFull asks both.
	CompatibilityFull Compatibility = "full"

	// The transitive modes ask the same of every version, and not only of the latest.
	CompatibilityBackwardTransitive Compatibility = "backward_transitive"
	CompatibilityForwardTransitive  Compatibility = "forward_transitive"
	CompatibilityFullTransitive     Compatibility = "full_transitive"
)
