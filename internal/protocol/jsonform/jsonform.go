// Package jsonform holds the JSON shapes of the types in package api. The HTTP
// door, the configuration file, the CLI and the client's admin commands all
// speak them, so a field has one name everywhere.
//
// [From] makes a shape and [API] turns it back, by copying the fields that have
// the same name. A shape of a lone list, text or number holds that in its first
// field. Shapes that differ more have converters of their own, and so have those
// of messages, for speed. The round trip loses nothing, except that a nil value or
// list may come back empty and that times come back in UTC.
//
// Errors match [api.ErrInvalid]. Only spelling is judged here: whether a name or a
// number is allowed is the broker's to say. The tag "missing" marks a field without
// which an HTTP request is refused, and says what to send.
//
// An absent setting means the default, and 0 means [api.None] wherever package
// api allows that.
package jsonform

// each converts a list. The result is never nil, so it is written as [].
func each[From, To any](list []From, convert func(From) To) []To {
	out := make([]To, len(list))
	for i, item := range list {
		out[i] = convert(item)
	}
	return out
}

// List returns list, or an empty one in place of nil, which JSON writes as null.
func List[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
