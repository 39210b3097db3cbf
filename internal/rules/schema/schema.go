// Package schema compiles JSON Schemas, validates values with them, and judges
// whether one version may follow another. It does no I/O: a $ref or a $schema
// reaches only the schema's own text, its dependencies and the built-in drafts
// (4, 6, 7, 2019-09 and 2020-12, the default).
//
// # Compatibility
//
// Each mode asks whether the values of one schema, the writer, fit another, the
// reader. Backward makes the old one the writer, forward the new one, and full
// asks both. The reader may be looser than the writer, never stricter:
//
//   - type: it has each of the writer's types; number covers integer.
//   - enum, const: it accepts each value that the writer lists, which settles
//     all other keywords. If the writer lists none, neither may the reader.
//   - minimum, maximum, their exclusive forms, minLength, maxLength, minItems,
//     maxItems, minProperties, maxProperties: the writer's bound is as tight.
//   - multipleOf: the reader's divides the writer's.
//   - required, uniqueItems: the writer demands all that the reader does.
//   - properties, additionalProperties, items: the writer's schema for each
//     property or item fits the reader's.
//   - $ref is followed, through cycles too. Where it has other keywords beside
//     it, both versions must have it, and its targets are compared.
//   - allOf, anyOf: both have as many branches, which are compared in order.
//
// Keywords about a type that the writer does not allow are passed over, and so
// are annotations such as title and default. Any other keyword (pattern, format,
// oneOf, not, if, patternProperties, prefixItems and so on) is not judged: to
// add, remove or change it, or anything that it refers to, is incompatible. So is
// any change within a schema that has unevaluatedProperties or unevaluatedItems,
// and any change at all where $dynamicRef or $recursiveRef is in use. Only a
// reader that accepts everything is exempt.
//
// One case passes without proof. A writer that neither declares a property nor
// restricts additionalProperties is taken not to use that name, so that an
// optional property can be added or removed.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/fanlog/fanlog/api"
)

// MaxBytes bounds the text of a schema.
const MaxBytes = 256 << 10

const (
	// maxSchemaElements keeps compiling short: its time is quadratic.
	maxSchemaElements = 10_000
	// maxValueElements bounds the memory of a decoded value.
	maxValueElements = 1_000_000

	// The library knows each document by a URL.
	baseURL   = "fanlog:///"
	schemaURL = baseURL + "schema"
)

// Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct {
	root         *node // only to be read: a validator has its own
	document     any
	dependencies map[string]any     // documents, by name
	keywords     map[*node]keywords // of all that root leads to
	// Making a validator is as slow as compiling, so the spare one outlasts the pool's, which garbage collections take.
	spare      atomic.Pointer[validator]
	validators sync.Pool
	// canonical is normalized, followed by the dependencies.
	normalized, canonical string
}

// CheckSize refuses the text of a schema, of any type, that is too long.
func CheckSize(text string) error {
	if len(text) > MaxBytes {
		return api.ErrTooLarge.Withf("the schema has %d bytes, past the limit of %d: share repeated parts, or split it", len(text), MaxBytes)
	}
	return nil
}

// ReadJSON decodes the text of a schema, within the limits.
func ReadJSON(text string) (any, error) {
	if err := CheckSize(text); err != nil {
		return nil, err
	}
	if err := checkShape([]byte(text), maxSchemaElements); err != nil {
		return nil, api.ErrTooLarge.Withf("the schema %v", err)
	}
	document, err := decode([]byte(text))
	if err != nil {
		return nil, api.ErrInvalid.Withf("the schema is not JSON: %v", err)
	}
	return document, nil
}

// Compile fails with [api.ErrInvalid], or [api.ErrTooLarge] past a limit.
func Compile(text string, dependencies ...Dependency) (_ *Schema, err error) {
	s := &Schema{dependencies: map[string]any{}}
	s.document, err = ReadJSON(text)
	if err != nil {
		return nil, err
	}
	s.normalized = WriteJSON(s.document)
	whole := []string{s.normalized}
	for _, d := range dependencies {
		s.dependencies[tidyName(d.Name)], err = ReadJSON(d.Text)
		if err != nil {
			return nil, err
		}
		whole = append(whole, d.Text)
	}
	s.canonical = strings.Join(whole, "\n")
	if err := checkShape([]byte(s.canonical), maxSchemaElements); err != nil {
		return nil, api.ErrTooLarge.Withf("with its references, the schema %v", err)
	}
	_, s.root, err = s.compile(map[string]any{})
	if err != nil {
		return nil, compileError(err)
	}
	s.keywords = map[*node]keywords{}
	if err := s.checkReferences(); err != nil {
		return nil, err
	}
	return s, nil
}

// compile notes in loaded the dependencies that it uses, by their URLs.
func (s *Schema) compile(loaded map[string]any) (*jsonschema.Compiler, *node, error) {
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(dependencies{s.dependencies, loaded})
	compiler.DefaultDraft(jsonschema.Draft2020)
	if err := compiler.AddResource(schemaURL, s.document); err != nil {
		return nil, nil, err
	}
	root, err := compiler.Compile(schemaURL)
	return compiler, root, err
}

// validator returns one that is not in use, to be released.
func (s *Schema) validator() *validator {
	if v := s.spare.Swap(nil); v != nil {
		return v
	}
	if v, ok := s.validators.Get().(*validator); ok {
		return v
	}
	return newValidator(s)
}

func (s *Schema) release(v *validator) {
	if !s.spare.CompareAndSwap(nil, v) {
		s.validators.Put(v)
	}
}

func compileError(err error) error {
	if load, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return api.ErrInvalid.Withf("the schema refers to %q, but nothing is ever fetched: give it as a reference or copy it into $defs, and name a standard draft in $schema",
			printable(strings.TrimPrefix(load.URL, baseURL)))
	}
	if meta, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		err = meta.Err
	}
	return api.ErrInvalid.Withf("the schema is not a valid JSON Schema: %s", describe(err))
}

// Normalized returns the schema without spacing and with its keys sorted.
func (s *Schema) Normalized() string { return s.normalized }

// Decode returns a value as it is, since that is JSON.
func (*Schema) Decode(value []byte) ([]byte, error) { return value, nil }

// Validate fails with [api.ErrSchemaViolation], which names the failing fields, or the limit
// that the check would pass.
func (s *Schema) Validate(value []byte) error {
	if err := checkShape(value, maxValueElements); err != nil {
		return api.ErrSchemaViolation.Withf("the value cannot be checked against the schema: it %v", err)
	}
	document, err := decode(value)
	if err != nil {
		return api.ErrSchemaViolation.Withf("the value is not JSON, which the schema asks for: %v", err)
	}
	v, steps := s.validator(), StepsFor(len(value))
	misfit, limit := v.check(v.root, document, &steps)
	s.release(v)
	if limit != nil {
		return api.ErrSchemaViolation.Withf("the value cannot be checked against the schema: it %v", limit)
	}
	if misfit != nil {
		return api.ErrSchemaViolation.Withf("the value does not fit the schema: %s", describe(misfit))
	}
	return nil
}

// WriteJSON writes what [ReadJSON] has read, with its keys sorted.
func WriteJSON(document any) string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(document); err != nil {
		panic(fmt.Sprintf("schema: decoded JSON does not encode: %v", err))
	}
	return strings.TrimSuffix(text.String(), "\n")
}

// maxApplications bounds the subschemas that one value can be held against. A
// few references that each name the next one twice would make it billions.
const maxApplications = 100_000

// inPlace are the keywords that apply their subschemas to the same value,
// rather than to a part of it.
var inPlace = []string{"$ref", "$dynamicRef", "$recursiveRef", "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies"}

// checkReferences refuses references that go round in a circle, or multiply,
// without going into the value. It notes the keywords on its way.
func (s *Schema) checkReferences() error {
	w := referenceWalk{applications: map[*node]int{}, keywords: s.keywords, pending: []*node{s.root}}
	for i := 0; i < len(w.pending); i++ {
		if _, err := w.count(w.pending[i]); err != nil {
			return err
		}
	}
	return nil
}

type referenceWalk struct {
	applications map[*node]int // 0 while it is being counted
	keywords     map[*node]keywords
	pending      []*node
}

func (w *referenceWalk) count(n *node) (int, error) {
	place := printable(strings.TrimPrefix(n.Location, schemaURL))
	if total, met := w.applications[n]; total > 0 {
		return total, nil
	} else if met {
		return 0, api.ErrInvalid.Withf("the schema at %s refers to itself without end: put the $ref under properties or items", place)
	}
	w.applications[n] = 0
	total, k := 1, keywordsOf(n)
	w.keywords[n] = k
	for _, name := range slices.Sorted(maps.Keys(k)) {
		if !slices.Contains(inPlace, name) {
			w.pending = append(w.pending, k[name].schemas...)
			continue
		}
		for _, sub := range k[name].schemas {
			count, err := w.count(sub)
			if err != nil {
				return 0, err
			}
			total += count
			if total > maxApplications {
				return 0, api.ErrTooLarge.Withf("the schema at %s expands past the limit of %d subschemas for one value: repeat fewer references", place, maxApplications)
			}
		}
	}
	w.applications[n] = total
	return total, nil
}
