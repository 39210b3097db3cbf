package jsonform

import (
	"unicode/utf8"

	"github.com/fanlog/fanlog/api"
)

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
	text, binary := textOrBinary(key)
	return Key{text, binary}
}

// KeyBytes returns the key, or nil if there is none.
func (k Key) KeyBytes() []byte { return either(k.Key, k.KeyBase64) }

// Check refuses a key that is given twice.
func (k Key) Check() error { return notBoth("key", k.Key, k.KeyBase64) }

// Value is a value as text or, if it is not UTF-8, as base64.
type Value struct {
	Value       *string `json:"value,omitempty"`
	ValueBase64 []byte  `json:"value_base64,omitempty" doc:"In place of value, for bytes that are not UTF-8."`
}

// FromValue returns the shape of a value.
func FromValue(value []byte) Value {
	text, binary := textOrBinary(value)
	return Value{text, binary}
}

// ValueBytes returns the value.
func (v Value) ValueBytes() []byte { return List(either(v.Value, v.ValueBase64)) }

func (v Value) check() error { return notBoth("value", v.Value, v.ValueBase64) }

func textOrBinary(b []byte) (*string, []byte) {
	if utf8.Valid(b) {
		return new(string(b)), nil
	}
	return nil, b
}

func either(text *string, binary []byte) []byte {
	if text != nil {
		return []byte(*text)
	}
	return binary
}

func notBoth(name string, text *string, binary []byte) error {
	if text != nil && binary != nil {
		return api.ErrInvalid.Withf("both %s and %s_base64 are given: keep one", name, name)
	}
	return nil
}
