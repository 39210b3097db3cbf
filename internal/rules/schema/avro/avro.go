// Package avro compiles Avro schemas, reads values with them, and judges by Avro's rules of
// resolution whether one can read what another has written. The time that each takes is bounded
// by the size of its input, whatever lengths and counts that claims.
package avro

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hamba/avro/v2"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/schema"
)

// Schema is a compiled Avro schema. It is safe for concurrent use.
type Schema struct {
	root       avro.Schema
	normalized string
}

// Compile fails with [api.ErrInvalid], or [api.ErrTooLarge] past a limit. The schema may name
// the types of its dependencies, each of which follows its own.
func Compile(text string, dependencies []schema.Dependency) (*Schema, error) {
	named := new(avro.SchemaCache)
	for _, d := range dependencies {
		if _, err := parse(d.Text, named); err != nil {
			return nil, fmt.Errorf("the reference %.256q: %w", d.Name, err)
		}
	}
	return parse(text, named)
}

func parse(text string, named *avro.SchemaCache) (*Schema, error) {
	document, err := schema.ReadJSON(text)
	if err != nil {
		return nil, err
	}
	var w rewriting
	document = w.normalize(document, "")
	if w.err != nil {
		return nil, w.err
	}
	s := &Schema{normalized: schema.WriteJSON(document)}
	// The library would build each default value, at a cost that has no bound. It is enough to know its kind.
	for _, field := range w.defaulted {
		field[defaultKind] = kindOf(field["default"])
		delete(field, "default")
	}
	s.root, err = avro.ParseWithCache(schema.WriteJSON(document), "", named)
	if err != nil {
		return nil, api.ErrInvalid.Withf("the schema is not valid as AVRO: %.512q", strings.TrimPrefix(err.Error(), "avro: "))
	}
	return s, checkDefaults(s.root, map[avro.Schema]bool{})
}

// Normalized returns the schema without spacing, with its keys sorted and with full names.
func (s *Schema) Normalized() string { return s.normalized }

const (
	// defaultKind is the property that stands in for a field's default.
	defaultKind = "fanlog.default"
	// maxName bounds a full name, since a namespace is repeated in each name within it.
	maxName = 512
)

var primitives = []string{"null", "boolean", "int", "long", "float", "double", "bytes", "string"}

// rewriting is a pass over a schema's JSON. What is not valid is left for the library to refuse.
type rewriting struct {
	defaulted []map[string]any // the fields that have a default
	err       error
}

func (w *rewriting) fullName(name, namespace string) string {
	if len(namespace)+len(name) > maxName {
		w.err = api.ErrTooLarge.Withf("the name %.64q is past the limit of %d bytes with its namespace: shorten it", name, maxName)
		return ""
	}
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

func (w *rewriting) normalize(part any, namespace string) any {
	switch part := part.(type) {
	case string:
		if !slices.Contains(primitives, part) {
			return w.fullName(part, namespace)
		}
	case []any:
		for i, branch := range part {
			part[i] = w.normalize(branch, namespace)
		}
	case map[string]any:
		return w.normalizeObject(part, namespace)
	case nil:
		w.err = api.ErrInvalid.Withf(`the schema is not valid as AVRO: a type is missing or null, where it may be "null"`)
	}
	return part
}

func (w *rewriting) normalizeObject(object map[string]any, namespace string) any {
	switch kind, _ := object["type"].(string); kind {
	case "array":
		object["items"] = w.normalize(object["items"], namespace)
	case "map":
		object["values"] = w.normalize(object["values"], namespace)
	case "record", "error", "enum", "fixed":
		w.normalizeNamed(object, namespace)
	default:
		object["type"] = w.normalize(object["type"], namespace)
		if len(object) == 1 {
			return object["type"]
		}
	}
	return object
}

func (w *rewriting) normalizeNamed(object map[string]any, namespace string) {
	if own, ok := object["namespace"].(string); ok {
		namespace = own
	}
	name, _ := object["name"].(string)
	name = w.fullName(name, namespace)
	dot := strings.LastIndexByte(name, '.')
	object["name"], namespace = name[dot+1:], name[:max(dot, 0)]
	delete(object, "namespace")
	if namespace != "" {
		object["namespace"] = namespace
	}
	fields, _ := object["fields"].([]any)
	for _, field := range fields {
		if field, ok := field.(map[string]any); ok {
			field["type"] = w.normalize(field["type"], namespace)
			// The library would take "Default" for the key too.
			maps.DeleteFunc(field, func(key string, _ any) bool { return key != "default" && strings.EqualFold(key, "default") })
			if _, ok := field["default"]; ok {
				w.defaulted = append(w.defaulted, field)
			}
		}
	}
}

func kindOf(value any) string {
	switch value.(type) {
	case bool:
		return "boolean"
	case json.Number:
		return "number"
	case string:
		return "string"
	case []any:
		return "array"
	case map[string]any:
		return "object"
	}
	return "null"
}

// kinds are those of JSON in which a type's default is written.
var kinds = map[avro.Type][]string{
	avro.Null: {"null"}, avro.Boolean: {"boolean"}, avro.Int: {"number"}, avro.Long: {"number"},
	avro.Float: {"number", "string"}, avro.Double: {"number", "string"}, // as in "NaN"
	avro.String: {"string"}, avro.Bytes: {"string"}, avro.Fixed: {"string"}, avro.Enum: {"string"},
	avro.Array: {"array"}, avro.Map: {"object"}, avro.Record: {"object"},
}

func checkDefaults(s avro.Schema, met map[avro.Schema]bool) error {
	s = resolve(s)
	if met[s] {
		return nil
	}
	met[s] = true
	var parts []avro.Schema
	switch s := s.(type) {
	case *avro.ArraySchema:
		parts = append(parts, s.Items())
	case *avro.MapSchema:
		parts = append(parts, s.Values())
	case *avro.UnionSchema:
		parts = s.Types()
	case *avro.RecordSchema:
		for _, f := range s.Fields() {
			kind, has := f.Prop(defaultKind).(string)
			if has && !slices.ContainsFunc(branches(f.Type()), func(b avro.Schema) bool { return slices.Contains(kinds[resolve(b).Type()], kind) }) {
				return api.ErrInvalid.Withf("the schema is not valid as AVRO: the default of field %.64q does not have the field's type", f.Name())
			}
			parts = append(parts, f.Type())
		}
	}
	for _, part := range parts {
		if err := checkDefaults(part, met); err != nil {
			return err
		}
	}
	return nil
}

// resolve returns the type that a name stands for.
func resolve(s avro.Schema) avro.Schema {
	if ref, ok := s.(*avro.RefSchema); ok {
		return ref.Schema()
	}
	return s
}

// branches returns those of a union, or else the type alone.
func branches(s avro.Schema) []avro.Schema {
	if union, ok := s.(*avro.UnionSchema); ok {
		return union.Types()
	}
	return []avro.Schema{s}
}
