package selector

import (
	"bytes"
	"encoding/json"
	"strconv"
)

// jsonSteps is the work of starting to read JSON. Each byte is then about one step.
const jsonSteps = 64

// lookUp returns what a JSON document has at a path of names and indexes: the text of a string, and
// anything else as it is written. A null is not present, nor is any part of what is not JSON.
func lookUp(document []byte, path []string) (text string, present bool) {
	document = bytes.TrimPrefix(document, []byte("\uFEFF"))
	if !json.Valid(document) {
		return "", false
	}
	decoder := json.NewDecoder(bytes.NewReader(document))
	for _, name := range path {
		if !enter(decoder, name) {
			return "", false
		}
	}
	var found json.RawMessage
	if decoder.Decode(&found) != nil || string(found) == "null" {
		return "", false
	}
	if found[0] != '"' {
		return string(found), true
	}
	err := json.Unmarshal(found, &text)
	return text, err == nil
}

// enter moves the decoder to a member of the object or array that comes next, if there is one.
func enter(decoder *json.Decoder, name string) bool {
	opening, _ := decoder.Token() // it fails only for a number out of range, which has no members
	if opening != json.Delim('{') && opening != json.Delim('[') {
		return false
	}
	var skipped json.RawMessage
	for i := 0; decoder.More(); i++ {
		if opening == json.Delim('{') {
			if key, _ := decoder.Token(); key == name {
				return true
			}
		} else if strconv.Itoa(i) == name {
			return true
		}
		if decoder.Decode(&skipped) != nil {
			return false
		}
	}
	return false
}
