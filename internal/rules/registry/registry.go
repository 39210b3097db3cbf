// Package registry has what a schema registry knows of schemas of any type: how they are compiled
// and compared, the prefix by which a value names one, and the words of Confluent's API. It stores nothing.
package registry

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/schema"
	"github.com/fanlog/fanlog/internal/rules/schema/avro"
	"github.com/fanlog/fanlog/internal/rules/schema/protobuf"
)

// Compiled is a schema that is ready for use. It is safe for concurrent use.
type Compiled interface {
	// Normalized is the same for texts that differ only in how they are written.
	Normalized() string
	// Validate and Decode take a value without its prefix. Decode returns JSON.
	Validate(value []byte) error
	Decode(value []byte) ([]byte, error)
}

// Compile takes all that a schema refers to, directly or not, each after its own dependencies.
func Compile(t api.SchemaType, text string, dependencies []schema.Dependency) (Compiled, error) {
	switch t {
	case api.SchemaJSON:
		return schema.Compile(text, dependencies...)
	case api.SchemaAvro:
		return avro.Compile(text, dependencies)
	case api.SchemaProtobuf:
		return protobuf.Compile(text, dependencies)
	}
	return nil, api.ErrInvalid.Withf("a schema's type cannot be %.64q: use JSON, AVRO or PROTOBUF", t)
}

// Footprint is about the most memory that [Compile] takes for texts of so many bytes. The limits
// on elements and tokens keep it from growing with the longest.
func Footprint(bytes int) int {
	const perByte, most = 256, 24 << 20
	return min(perByte*bytes, most)
}

// Tidy returns a source as it is stored.
func Tidy(source api.SchemaSource) api.SchemaSource {
	source.Type = api.SchemaType(strings.ToUpper(string(cmp.Or(source.Type, api.SchemaJSON))))
	var distinct []api.SchemaReference
	for _, ref := range source.References {
		if !slices.Contains(distinct, ref) { // a serializer may list a file once for each import of it
			distinct = append(distinct, ref)
		}
	}
	source.References = distinct
	if source.Type == api.SchemaProtobuf {
		source.Schema = protobuf.AsText(source.Schema)
	}
	return source
}

// Bounds on all that a schema refers to, directly or not.
const (
	MaxDependencies    = 100
	MaxDependencyBytes = 1 << 20
)

// ErrDependencies refuses a schema that is past them.
var ErrDependencies = api.ErrTooLarge.Withf("the schema's references, with theirs, are past the limit of %d schemas or %d bytes: refer to less", MaxDependencies, MaxDependencyBytes)

// CheckReferences checks what it can without looking them up.
func CheckReferences(references []api.SchemaReference) error {
	const maxName = 1024
	if len(references) > MaxDependencies {
		return BadSchema.For(ErrDependencies)
	}
	for i, ref := range references {
		if ref.Name == "" || len(ref.Name) > maxName || slices.ContainsFunc(references[:i], func(other api.SchemaReference) bool { return other.Name == ref.Name && other != ref }) {
			return BadSchema.For(api.ErrInvalid.Withf("the name of reference %d is empty, longer than %d bytes, or that of another: give each its own", i+1, maxName))
		}
	}
	return nil
}

// Compatibilities lists the modes.
var Compatibilities = []api.Compatibility{
	api.CompatibilityNone, api.CompatibilityBackward, api.CompatibilityForward, api.CompatibilityFull,
	api.CompatibilityBackwardTransitive, api.CompatibilityForwardTransitive, api.CompatibilityFullTransitive,
}

// transitive ends the modes that look at every version.
const transitive = "_transitive"

// IsTransitive reports whether a mode compares a new version with all before it, and not only with the latest.
func IsTransitive(mode api.Compatibility) bool { return strings.HasSuffix(string(mode), transitive) }

// Incompatibilities tells why next may not follow old: nothing, if it may.
func Incompatibilities(mode api.Compatibility, old, next Compiled) []string {
	mode = api.Compatibility(strings.TrimSuffix(string(mode), transitive))
	switch old := old.(type) {
	case *schema.Schema:
		if next, ok := next.(*schema.Schema); ok {
			return schema.Incompatibilities(mode, old, next)
		}
	case *avro.Schema:
		if next, ok := next.(*avro.Schema); ok {
			return misreads(mode, old, next)
		}
	case *protobuf.Schema:
		if next, ok := next.(*protobuf.Schema); ok {
			return misreads(mode, old, next)
		}
	}
	if mode == api.CompatibilityNone {
		return nil
	}
	return []string{"the two schemas are of different types"}
}

func misreads[S interface{ Misreads(writer S) []string }](mode api.Compatibility, old, next S) (findings []string) {
	if mode == api.CompatibilityBackward || mode == api.CompatibilityFull {
		for _, finding := range next.Misreads(old) {
			findings = append(findings, fmt.Sprintf("with the new schema as the reader, %s", finding))
		}
	}
	if mode == api.CompatibilityForward || mode == api.CompatibilityFull {
		for _, finding := range old.Misreads(next) {
			findings = append(findings, fmt.Sprintf("with the old schema as the reader, %s", finding))
		}
	}
	return findings
}

// CutPrefix reads what Confluent's serializers put before a value. No JSON starts that way.
//
//	0  schema id:4  value
func CutPrefix(value []byte) (id int, rest []byte, ok bool) {
	if len(value) < 5 || value[0] != 0 {
		return 0, value, false
	}
	return int(binary.BigEndian.Uint32(value[1:])), value[5:], true
}
