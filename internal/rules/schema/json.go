package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	// MaxDepth bounds the nesting of a schema or a value.
	MaxDepth = 128
	// The validator expands numbers exactly, which for 1e999999 is very slow,
	// and panics on one that math/big refuses.
	maxNumberBytes    = 400
	maxExponentDigits = 3
)

// decode reads one JSON value, after a byte order mark if there is one.
func decode(text []byte) (any, error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if !utf8.Valid(text) {
		return nil, errors.New("it is not UTF-8")
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err == nil {
		return document, nil
	}
	// Unmarshal, unlike a decoder, gives a place for every kind of mistake.
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		before := text[:max(syntax.Offset-1, 0)]
		line := 1 + bytes.Count(before, []byte("\n"))
		column := 1 + utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
		return nil, fmt.Errorf("line %d, column %d: %w", line, column, syntax)
	}
	return nil, err
}

// checkShape refuses, before anything is allocated, JSON that would cost far
// more than its size suggests. It leaves the syntax to [decode].
func checkShape(text []byte, maxElements int) error {
	depth, elements := 0, 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case c == '[' || c == '{':
			depth++
			elements++
		case c == ']' || c == '}':
			depth--
		case c == ',':
			elements++
		case '0' <= c && c <= '9':
			number := text[i : len(text)-len(bytes.TrimLeft(text[i:], "0123456789.eE+-"))]
			if !reasonable(number) {
				return fmt.Errorf("has a number, at byte %d, past the limit of %d digits with %d in the exponent: write it as a string", i, maxNumberBytes, maxExponentDigits)
			}
			i += len(number) - 1
		}
		if depth > MaxDepth {
			return fmt.Errorf("is nested past the limit of %d levels: flatten it", MaxDepth)
		}
		if elements > maxElements {
			return fmt.Errorf("is past the limit of %d elements: split it", maxElements)
		}
	}
	return nil
}

func reasonable(number []byte) bool {
	if e := bytes.IndexAny(number, "eE"); e >= 0 && len(bytes.TrimLeft(number[e+1:], "+-0")) > maxExponentDigits {
		return false
	}
	return len(number) <= maxNumberBytes
}
