package server

import (
	"encoding/json"
	"reflect"
	"strings"

	"github.com/fanlog/fanlog/internal/base/expand"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// ConfigSchema returns a JSON Schema of the configuration file, for editors. It follows from the types that read the
// file, and so from the tables of settings. It judges keys, words and shapes, and leaves the rest to [Check].
func ConfigSchema() []byte {
	root := describeType(reflect.TypeFor[file]())
	root.Dialect, root.Title = "http://json-schema.org/draft-07/schema#", "fanlog's configuration file"
	text, _ := json.MarshalIndent(root, "", "  ") // it holds only what JSON can
	return append(text, '\n')
}

type jsonSchema struct {
	Dialect     string                 `json:"$schema,omitempty"`
	Title       string                 `json:"title,omitempty"`
	Description string                 `json:"description,omitempty"`
	Types       []string               `json:"type,omitempty"`
	Enum        []string               `json:"enum,omitempty"`
	Pattern     string                 `json:"pattern,omitempty"`
	AnyOf       []*jsonSchema          `json:"anyOf,omitempty"`
	Items       *jsonSchema            `json:"items,omitempty"`
	Properties  map[string]*jsonSchema `json:"properties,omitempty"`
	Required    []string               `json:"required,omitempty"`
	// Others is false, or the schema of a map's values.
	Others json.RawMessage `json:"additionalProperties,omitempty"`
}

func ofTypes(types ...string) *jsonSchema      { return &jsonSchema{Types: types} }
func anyOf(choices ...*jsonSchema) *jsonSchema { return &jsonSchema{AnyOf: choices} }

// anyScalar is for text, which YAML may take for a number or a flag.
func anyScalar() *jsonSchema { return ofTypes("string", "number", "boolean", "null") }

func orVariable(s *jsonSchema) *jsonSchema {
	return anyOf(s, &jsonSchema{Types: []string{"string"}, Pattern: expand.Reference.String()})
}

func listOfEntries[Entry any]() *jsonSchema {
	entry := describeType(reflect.TypeFor[Entry]())
	entry.Types, entry.Required = []string{"object", "string", "number"}, []string{"name"}
	return &jsonSchema{Types: []string{"array", "null"}, Items: entry}
}

// describeForms has the types that are read in more than one form, or in that of another.
func describeForms(t reflect.Type) *jsonSchema {
	switch t {
	case reflect.TypeFor[fileNamespaces]():
		namespaces := listOfEntries[namespaceEntry]()
		delete(namespaces.Items.Properties, "namespace")
		return namespaces
	case reflect.TypeFor[fileTopics]():
		return listOfEntries[topicEntry]()
	case reflect.TypeFor[fileQueues]():
		return listOfEntries[queueEntry]()
	case reflect.TypeFor[fileExchanges]():
		return listOfEntries[exchangeEntry]()
	case reflect.TypeFor[fileSchedules]():
		return listOfEntries[scheduleEntry]()
	case reflect.TypeFor[fileSchemas]():
		return listOfEntries[schemaEntry]()
	case reflect.TypeFor[fileUsers]():
		return listOfEntries[jsonform.UserConfig]()
	case reflect.TypeFor[fileRoles]():
		return describeType(reflect.TypeFor[map[string]jsonform.RoleConfig]())
	case reflect.TypeFor[topicDefaults]():
		return describeType(reflect.TypeFor[topicSettings]())
	case reflect.TypeFor[queueDefaults]():
		return describeType(reflect.TypeFor[jsonform.QueueConfig]())
	case reflect.TypeFor[retention]():
		return anyOf(anyScalar(), describeType(reflect.TypeFor[retentionLimits]()))
	case reflect.TypeFor[filePeers](), reflect.TypeFor[jsonform.Headers]():
		return ofTypes("object", "array", "string", "null")
	case reflect.TypeFor[jsonform.SchemaText]():
		return ofTypes("string", "object")
	case reflect.TypeFor[[]byte]():
		return ofTypes("string")
	}
	return nil
}

func describeType(t reflect.Type) *jsonSchema {
	if s := describeForms(t); s != nil {
		return s
	}
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return describeType(t.Elem())
	case kind == reflect.Slice:
		item := describeType(t.Elem())
		return anyOf(&jsonSchema{Types: []string{"array", "null"}, Items: item}, item)
	case kind == reflect.Interface:
		return new(jsonSchema)
	case jsonform.ReadsItself(t), kind == reflect.String:
		return anyScalar()
	case kind == reflect.Map:
		values, _ := json.Marshal(describeType(t.Elem())) // it holds only what JSON can
		return &jsonSchema{Types: []string{"object", "null"}, Others: values}
	case kind == reflect.Struct:
		return describeFields(t)
	case kind == reflect.Bool:
		return orVariable(ofTypes("boolean", "null"))
	case kind == reflect.Float64:
		return orVariable(ofTypes("number", "null"))
	}
	return orVariable(ofTypes("integer", "null"))
}

func describeFields(t reflect.Type) *jsonSchema {
	s := &jsonSchema{Types: []string{"object", "null"}, Properties: map[string]*jsonSchema{}, Others: json.RawMessage("false")}
	for _, field := range jsonform.Fields(t) {
		value := describeType(field.Type)
		if words := field.Tag.Get("enum"); words != "" {
			value = orVariable(&jsonSchema{Enum: strings.Split(words, ",")})
		}
		value.Description = field.Tag.Get("doc")
		s.Properties[field.Name] = value
	}
	return s
}
