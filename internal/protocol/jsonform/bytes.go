package jsonform

import (
	"bytes"
	"encoding/json"
	"slices"
	"unicode/utf8"

	"github.com/fanlog/fanlog/api"
)

// maxEscapedBytes is the size up to which any UTF-8 travels as text.
const maxEscapedBytes = 1 << 20

// travelsAsText reports whether a key or a value does. A control character takes six bytes there,
// so a large value of those could need more memory than the broker has.
func travelsAsText(field []byte) bool {
	return utf8.Valid(field) && (len(field) <= maxEscapedBytes || escapedSize(field) <= 2*len(field))
}

func escapedSize(text []byte) int {
	size := len(text)
	for _, c := range text {
		switch {
		case c == '"' || c == '\\' || c == '\n' || c == '\r' || c == '\t':
			size++
		case c < ' ':
			size += len(`u0000`)
		}
	}
	return size
}

// Key is a key as text or, if it is not UTF-8, as base64. With neither there
// is no key, which differs from an empty one.
type Key struct {
	Key       *string `json:"key,omitempty"`
	KeyBase64 []byte  `json:"key_base64,omitempty" doc:"In place of key, for bytes that are not UTF-8."`
}

// FromKey returns the shape of a key, which may be nil.
func FromKey(key []byte) Key {
	if key == nil {
		return Key{}
	}
	if !travelsAsText(key) {
		return Key{KeyBase64: key}
	}
	return Key{Key: new(string(key))}
}

// KeyBytes returns the key, or nil if there is none.
func (k Key) KeyBytes() []byte {
	if k.Key != nil {
		return []byte(*k.Key)
	}
	return k.KeyBase64
}

// Check refuses a key that is given twice.
func (k Key) Check() error { return notBoth("key", k.Key != nil && k.KeyBase64 != nil) }

// Value is a value as text or, if it is not UTF-8, as base64. With neither it is empty.
type Value struct {
	Value       NullableText `json:"value,omitzero" doc:"Null is a delete marker, and differs from an empty value."`
	ValueBase64 []byte       `json:"value_base64,omitempty" doc:"In place of value, for bytes that are not UTF-8."`
}

// FromValue returns the shape of a value, which may be nil.
func FromValue(value []byte) Value {
	if !travelsAsText(value) {
		return Value{ValueBase64: value}
	}
	return Value{Value: NullableText{true, value}}
}

// ValueBytes returns the value, or nil if it is null.
func (v Value) ValueBytes() []byte {
	if v.Value.given && v.ValueBase64 == nil {
		return slices.Clip(v.Value.text)
	}
	return List(v.ValueBase64)
}

func (v Value) check() error { return notBoth("value", v.Value.text != nil && v.ValueBase64 != nil) }

// NullableText is a string for which null differs from leaving it out.
type NullableText struct {
	given bool
	text  []byte // nil for null
}

// MarshalJSON leaves it to the caller's encoder whether HTML is escaped.
func (t NullableText) MarshalJSON() ([]byte, error) {
	if t.text == nil {
		return []byte("null"), nil
	}
	data := bytes.NewBuffer(make([]byte, 0, len(t.text)+len(t.text)/4+8))
	encoder := json.NewEncoder(data)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(string(t.text))
	return data.Bytes(), err
}

// UnmarshalJSON reads a string or null.
func (t *NullableText) UnmarshalJSON(data []byte) error {
	var text *string
	err := json.Unmarshal(data, &text)
	*t = NullableText{given: true}
	if text != nil {
		t.text = []byte(*text)
	}
	return err
}

// UnmarshalText reads a value that is not null, as from a YAML file.
func (t *NullableText) UnmarshalText(text []byte) error {
	*t = NullableText{true, append([]byte{}, text...)}
	return nil
}

func notBoth(name string, both bool) error {
	if both {
		return api.ErrInvalid.Withf("both %s and %s_base64 are given: keep one", name, name)
	}
	return nil
}
