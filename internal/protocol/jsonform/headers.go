package jsonform

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/fanlog/fanlog/api"
)

// Headers is an object of strings, in the headers' order:
//
//	{"region": "eu", "tier": "gold"}
//
// If a key repeats, or any text is not UTF-8, it is a list instead:
//
//	[{"key": "hop", "value": "a"}, {"key": "hop", "value_base64": "/w=="}]
type Headers api.Headers

// Header is an item of the list form of [Headers].
type Header struct {
	Key
	Value
}

// ParseHeaders reads headers that are each written "key:value".
func ParseHeaders(pairs []string) (api.Headers, error) {
	var headers api.Headers
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, ":")
		if !ok {
			return nil, api.ErrInvalid.Withf(`header %.64q has no colon: write it as "key:value"`, pair)
		}
		headers = append(headers, api.Header{Key: key, Value: value})
	}
	return headers, nil
}

// MarshalJSON writes an object if that loses nothing, and else a list.
func (h Headers) MarshalJSON() ([]byte, error) {
	if !h.fitObject() {
		return json.Marshal(each(h, func(header api.Header) Header {
			return Header{FromKey([]byte(header.Key)), FromValue([]byte(header.Value))}
		}))
	}
	object := []byte{'{'}
	for i, header := range h {
		if i > 0 {
			object = append(object, ',')
		}
		object = appendString(append(appendString(object, header.Key), ':'), header.Value)
	}
	return append(object, '}'), nil
}

func appendString(data []byte, text string) []byte {
	quoted, _ := json.Marshal(text) // a string always encodes
	return append(data, quoted...)
}

func (h Headers) fitObject() bool {
	seen := make(map[string]bool, len(h))
	for _, header := range h {
		if seen[header.Key] || !utf8.ValidString(header.Key) || !utf8.ValidString(header.Value) {
			return false
		}
		seen[header.Key] = true
	}
	return true
}

// UnmarshalJSON reads either form.
func (h *Headers) UnmarshalJSON(data []byte) error {
	*h = nil
	switch data[0] {
	case 'n':
		return nil
	case '{':
		return h.unmarshalObject(data)
	case '[':
		return h.unmarshalList(data)
	}
	return api.ErrInvalid.Withf(`%.64s is not a set of headers: write an object, such as {"region": "eu"}`, data)
}

func (h *Headers) unmarshalObject(data []byte) error {
	return eachMember(data, func(key string, raw json.RawMessage) error {
		var value string
		if !bytes.HasPrefix(raw, []byte{'"'}) || json.Unmarshal(raw, &value) != nil {
			return api.ErrInvalid.Withf("the value of header %.64q is not a string: put it in quotes", key)
		}
		*h = append(*h, api.Header{Key: key, Value: value})
		return nil
	})
}

func (h *Headers) unmarshalList(data []byte) error {
	var list []Header
	if err := Decode(data, &list); err != nil {
		return err
	}
	for _, header := range list {
		if err := cmp.Or(header.Check(), header.Value.check()); err != nil {
			return err
		}
		*h = append(*h, api.Header{Key: string(header.KeyBytes()), Value: string(header.ValueBytes())})
	}
	return nil
}

// HeaderMatch is the shape of [api.HeaderMatch].
type HeaderMatch map[string]Choices

// Choices is a list of strings, which may be written as one string alone.
type Choices []string

// ParseHeaderMatch reads conditions that are each written "key:value". A key
// that repeats may have any of its values.
func ParseHeaderMatch(pairs []string) (api.HeaderMatch, error) {
	headers, err := ParseHeaders(pairs)
	if len(headers) == 0 {
		return nil, err
	}
	match := api.HeaderMatch{}
	for _, header := range headers {
		match[header.Key] = append(match[header.Key], header.Value)
	}
	return match, nil
}

// FromHeaderMatch returns the shape of m, or nil if it has no conditions.
func FromHeaderMatch(m api.HeaderMatch) HeaderMatch {
	if len(m) == 0 {
		return nil
	}
	return From[HeaderMatch](m)
}

// API returns the conditions, or nil if there are none.
func (m HeaderMatch) API() api.HeaderMatch {
	if len(m) == 0 {
		return nil
	}
	match := make(api.HeaderMatch, len(m))
	for key, values := range m {
		match[key] = values
	}
	return match
}

// UnmarshalJSON reads a string or a list of them.
func (c *Choices) UnmarshalJSON(data []byte) error {
	list := data
	if data[0] == '"' {
		list = []byte("[" + string(data) + "]")
	}
	if json.Unmarshal(list, (*[]string)(c)) != nil {
		return api.ErrInvalid.Withf("%.64s is not a string or a list of strings: put each value in quotes", data)
	}
	return nil
}
