package jsonform

import (
	"cmp"
	"strings"

	"github.com/fanlog/fanlog/api"
)

// These shapes follow Confluent's schema registry, camel case included.

const schemaType = "JSON"

// NewSchema asks to register a schema, or to check it.
type NewSchema struct {
	Schema     SchemaText `json:"schema"`
	SchemaType string     `json:"schemaType,omitempty" enum:"JSON"`
}

// SchemaText is a JSON Schema in a string. It is also read from the schema
// itself, which spares people the escaping.
type SchemaText string

// UnmarshalJSON reads a string, or takes any other value as it is written.
func (s *SchemaText) UnmarshalJSON(data []byte) error {
	return unmarshalScalar(data, func(text []byte) error {
		*s = SchemaText(text)
		return nil
	})
}

// API returns the text of the schema.
func (s NewSchema) API() (string, error) {
	if s.SchemaType != "" && !strings.EqualFold(s.SchemaType, schemaType) {
		return "", api.ErrInvalid.Withf("schemaType %.64q is not supported: the registry holds JSON Schema, %q", s.SchemaType, schemaType)
	}
	return string(s.Schema), nil
}

// Schema is the shape of [api.Schema].
type Schema struct {
	ID         int    `json:"id"`
	Subject    string `json:"subject"`
	Version    int    `json:"version"`
	SchemaType string `json:"schemaType"`
	Schema     string `json:"schema"`
}

func (s *Schema) derive() { s.SchemaType = schemaType }

// SchemaCheck answers whether a schema is compatible.
type SchemaCheck struct {
	IsCompatible bool     `json:"is_compatible"`
	Messages     []string `json:"messages" doc:"Why it is not."`
}

// SchemaConfig is the shape of [api.SchemaConfig]. Confluent's registry takes
// the mode as compatibility and reports it as compatibilityLevel, in capitals.
// This has both, and reads either case.
type SchemaConfig struct {
	Compatibility      string `json:"compatibility,omitempty" doc:"NONE, BACKWARD, FORWARD or FULL."`
	CompatibilityLevel string `json:"compatibilityLevel,omitempty" doc:"Another name for compatibility."`
	Validate           *bool  `json:"validate,omitempty" doc:"Refuses a publish whose value does not fit the latest version."`
}

// FromSchemaConfig returns the shape of c.
func FromSchemaConfig(c api.SchemaConfig) SchemaConfig {
	mode := strings.ToUpper(string(c.Compatibility))
	return SchemaConfig{mode, mode, &c.Validate}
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
	return nil
}
