package jsonform

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/usertext"
)

// Decode reads JSON that a person may have written into the value that into
// points to. It allows a byte order mark, reads nothing at all as {}, and
// refuses unknown fields. Its errors name the field at fault.
//
// Answers of a broker, which may be newer, are for [json.Unmarshal] instead.
func Decode(data []byte, into any) error {
	data = bytes.TrimSpace(usertext.Decode(data))
	if len(data) == 0 {
		return nil
	}
	// Package json would replace such bytes without a word.
	if !utf8.Valid(data) {
		return api.ErrInvalid.Withf("the JSON is not UTF-8: save it as UTF-8, and send other bytes as value_base64 or key_base64")
	}
	if bytes.Count(data, []byte{','}) >= manyItems {
		longest, objects := measureLists(data)
		if longest > MaxItems {
			return api.ErrTooLarge.Withf("a list in the JSON has more than %d items: send it in parts", MaxItems)
		}
		if holder, ok := into.(messageHolder); ok {
			holder.reserve(min(objects, MaxItems))
		}
	}
	err := decodeStrictly(data, into)
	if err == nil {
		return nil
	}
	var syntax *json.SyntaxError
	if errors.As(json.Unmarshal(data, new(json.RawMessage)), &syntax) {
		return api.ErrInvalid.Withf("this is not JSON: %v, at byte %d", syntax, syntax.Offset)
	}
	if fault := findFault(data, reflect.TypeOf(into), ""); fault != nil {
		return fault
	}
	return api.ErrInvalid.Withf("%v", err)
}

// MaxItems bounds a list, since three bytes of one can decode to hundreds.
const MaxItems = 250_000

// manyItems make a list worth measuring first.
const manyItems = 4096

// messageHolder is a shape with a list of messages. Growing a long one would copy tens of megabytes
// at a time, which holds up the garbage collector, and with it every client.
type messageHolder interface{ reserve(messages int) }

func (b *Batch) reserve(messages int)    { b.Messages = slices.Grow(b.Messages, messages) }
func (c *Complete) reserve(messages int) { c.Publish = slices.Grow(c.Publish, messages) }

// measureLists returns the items of the longest list or object, and counts the objects in the lists of the outermost.
func measureLists(data []byte) (longest, objects int) {
	var commas [16]int // by depth; no shape is as deep
	depth, inString := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			inString = !inString
		case c == '\\':
			i++
		case inString:
		case c == '[' || c == '{':
			if c == '{' && depth == 2 {
				objects++
			}
			depth++
			if depth < len(commas) {
				commas[depth] = 0
			}
		case c == ']' || c == '}':
			depth = max(0, depth-1)
		case c == ',' && depth < len(commas):
			commas[depth]++
			longest = max(longest, commas[depth]+1)
		}
	}
	return longest, objects
}

func decodeStrictly(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if decoder.InputOffset() != int64(len(data)) {
		return errors.New("there is more after the JSON value")
	}
	return nil
}

// findFault descends to the value that does not decode, because package json
// does not say where it was. Only refused input pays for this second pass.
func findFault(data []byte, t reflect.Type, path string) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case ReadsItself(t):
	case data[0] == '{' && t.Kind() == reflect.Struct:
		return eachMember(data, func(name string, raw json.RawMessage) error {
			field, err := FindField(t, "field", name)
			if err != nil {
				return at(path, err)
			}
			return findFault(raw, field.Type, join(path, name))
		})
	case data[0] == '{' && t.Kind() == reflect.Map && t.Key().Kind() == reflect.String:
		return eachMember(data, func(name string, raw json.RawMessage) error {
			return findFault(raw, t.Elem(), join(path, fmt.Sprintf("%.64q", name)))
		})
	case data[0] == '[' && t.Kind() == reflect.Slice:
		return findFaultInList(data, t.Elem(), path)
	}
	err := json.Unmarshal(data, reflect.New(t).Interface())
	if err != nil && !errors.As(err, new(*api.Error)) {
		err = fmt.Errorf("expected %s, not %.64s", expected(t), data)
	}
	return at(path, err)
}

func findFaultInList(data []byte, item reflect.Type, path string) error {
	var items []json.RawMessage
	if err := json.Unmarshal(data, &items); err != nil {
		return err
	}
	for i, raw := range items {
		if err := findFault(raw, item, fmt.Sprintf("%s[%d]", path, i)); err != nil {
			return err
		}
	}
	return nil
}

// eachMember visits the members of a JSON object in their order.
func eachMember(object []byte, visit func(name string, value json.RawMessage) error) error {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if _, err := decoder.Token(); err != nil {
		return err
	}
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil {
			return err
		}
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return err
		}
		if err := visit(fmt.Sprint(name), value); err != nil {
			return err
		}
	}
	return nil
}

// ReadsItself reports whether t has a decoding method of its own. [api.Arguments] still count as the map that they are.
func ReadsItself(t reflect.Type) bool {
	if t == reflect.TypeFor[api.Arguments]() {
		return false
	}
	t = reflect.PointerTo(t)
	return t.Implements(reflect.TypeFor[json.Unmarshaler]()) || t.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// expected says, for an error message, what a value of type t looks like.
func expected(t reflect.Type) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return `a time such as "2026-01-31T08:00:00Z"`
	case t == reflect.TypeFor[[]byte]():
		return "a string of base64"
	case kind == reflect.String || ReadsItself(t):
		return "a string"
	case kind == reflect.Bool:
		return "true or false"
	case kind == reflect.Float64:
		return "a number"
	case kind == reflect.Slice:
		return "a list"
	case kind == reflect.Map && t.Key().Kind() == reflect.Int:
		return `whole numbers by partition, such as {"0": 12}`
	case kind == reflect.Struct || kind == reflect.Map:
		return "an object"
	}
	return "a whole number"
}

func join(path, name string) string { return strings.TrimPrefix(path+"."+name, ".") }

// at puts the place of a fault before its message.
func at(path string, err error) error {
	switch {
	case err == nil:
		return nil
	case path == "":
		return api.ErrInvalid.Withf("%v", err)
	}
	return api.ErrInvalid.Withf("%s: %v", path, err)
}
