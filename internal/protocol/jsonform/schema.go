package jsonform

import (
	"cmp"
	"strings"

	"github.com/fanlog/fanlog/api"
)

// These shapes follow Confluent's schema registry, camel case included.

// NewSchema is the shape of [api.SchemaSource].
type NewSchema struct {
	Schema     SchemaText        `json:"schema"`
	Type       api.SchemaType    `json:"schemaType,omitempty" enum:"JSON,AVRO,PROTOBUF"`
	References []SchemaReference `json:"references,omitempty"`
}

// SchemaReference is the shape of [api.SchemaReference].
type SchemaReference struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Version int    `json:"version" doc:"-1 is the latest."`
}

// SchemaText is a schema in a string. One in JSON is also read from the schema
// itself, which spares people the escaping.
type SchemaText string

// UnmarshalJSON reads a string, or takes any other value as it is written.
func (s *SchemaText) UnmarshalJSON(data []byte) error {
	return unmarshalScalar(data, func(text []byte) error {
		*s = SchemaText(text)
		return nil
	})
}

// Schema is the shape of [api.Schema].
type Schema struct {
	ID         int               `json:"id"`
	Subject    string            `json:"subject"`
	Version    int               `json:"version"`
	SchemaType api.SchemaType    `json:"schemaType"`
	Schema     string            `json:"schema"`
	References []SchemaReference `json:"references,omitempty"`
	Deleted    bool              `json:"deleted,omitempty"`
}

// FromSchema returns the shape of a version, with the type and the references of its source.
func FromSchema(s api.Schema, source api.SchemaSource) Schema {
	shape := From[Schema](s)
	shape.SchemaType, shape.References = source.Type, From[NewSchema](source).References
	return shape
}

func (s *Schema) derive() { s.SchemaType = api.SchemaJSON }

// SchemaCheck answers whether a schema is compatible.
type SchemaCheck struct {
	IsCompatible bool     `json:"is_compatible"`
	Messages     []string `json:"messages" doc:"Why it is not."`
}

// SchemaConfig is the shape of [api.SchemaConfig]. Confluent's registry takes
// the mode as compatibility and reports it as compatibilityLevel, in capitals.
// This has both, and reads either case.
type SchemaConfig struct {
	Compatibility      string `json:"compatibility,omitempty" doc:"NONE; or BACKWARD, FORWARD or FULL, each also with _TRANSITIVE."`
	CompatibilityLevel string `json:"compatibilityLevel,omitempty" doc:"Another name for compatibility."`
	Validate           *bool  `json:"validate,omitempty" doc:"Refuses a publish whose value does not fit the latest version."`
	Normalize          *bool  `json:"normalize,omitempty" doc:"Stores new versions in their normal form."`
}

// FromSchemaConfig returns the shape of c.
func FromSchemaConfig(c api.SchemaConfig) SchemaConfig {
	mode := strings.ToUpper(string(c.Compatibility))
	return SchemaConfig{mode, mode, &c.Validate, &c.Normalize}
}

// API returns the settings, with those not given left to the broker.
func (c SchemaConfig) API() (api.SchemaConfig, error) { return applied(c.Apply) }

// Apply changes only the settings that are given.
func (c SchemaConfig) Apply(to *api.SchemaConfig) error {
	mode := cmp.Or(c.Compatibility, c.CompatibilityLevel)
	if c.CompatibilityLevel != "" && !strings.EqualFold(mode, c.CompatibilityLevel) {
		return api.ErrInvalid.Withf("compatibility (%.64q) and compatibilityLevel (%.64q) differ: keep one", mode, c.CompatibilityLevel)
	}
	if mode != "" {
		to.Compatibility = api.Compatibility(strings.ToLower(mode))
	}
	if c.Validate != nil {
		to.Validate = *c.Validate
	}
	if c.Normalize != nil {
		to.Normalize = *c.Normalize
	}
	return nil
}
