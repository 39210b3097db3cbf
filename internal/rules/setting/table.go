// Package setting has the tables of the settings of queues and topics. A setting is one
// row. From it come its default, its check, its part in comparisons, its JSON field and
// YAML key, its flag, and how it is shown.
//
// The order in which settings are stored is not here: it is written out beside what
// stores them, so that rows can be moved.
package setting

import (
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
)

// Table lists the settings of a C, in the order in which they are shown.
type Table[C any] []Row[C]

// Defaults returns the settings that apply when neither a caller nor its broker names any.
func (t Table[C]) Defaults() (c C) {
	for i := range t {
		if r := &t[i]; r.Type != List {
			r.Set(&c, r.Default)
		}
	}
	return c
}

// Find returns the row of a setting by its place in JSON, or nil.
func (t Table[C]) Find(path string) *Row[C] {
	for i := range t {
		if t[i].Path() == path {
			return &t[i]
		}
	}
	return nil
}

// Inherit takes the settings that are zero from defaults, as they are written there.
func (t Table[C]) Inherit(c, defaults *C) {
	for i := range t {
		if r := &t[i]; r.Type != List && r.Get(c).IsZero() {
			r.Set(c, r.Get(defaults))
		}
	}
}

// fill takes the settings that are zero from defaults.
func (t Table[C]) fill(c, defaults *C) {
	for i := range t {
		r := &t[i]
		if r.Type == List {
			continue
		}
		value := r.Get(c)
		if value.IsZero() {
			value = r.Get(defaults)
		}
		if value.Number == api.None && r.OffIsZero() {
			value.Number = 0
		}
		r.Set(c, value)
	}
}

// check judges each setting on its own, once all are filled in.
func (t Table[C]) check(c *C) error {
	for i := range t {
		if err := t[i].check(c); err != nil {
			return err
		}
	}
	return nil
}

// KeepOff returns defaults that do not turn on what current has turned off.
func (t Table[C]) KeepOff(defaults C, current *C) C {
	for i := range t {
		if r := &t[i]; r.OffIsZero() && r.Get(current).IsZero() {
			r.Set(&defaults, Value{})
		}
	}
	return defaults
}

// Names names the settings that pass a test. Those with parts, such as backoff, are named once.
func (t Table[C]) Names(test func(*Row[C]) bool) (names []string) {
	for i := range t {
		if test(&t[i]) {
			name, _, _ := strings.Cut(t[i].Name, ".")
			names = append(names, name)
		}
	}
	return slices.Compact(names)
}

// Differences names the settings in which two resolved configs differ.
func (t Table[C]) Differences(a, b *C) []string {
	return t.Names(func(r *Row[C]) bool { return !r.Same(a, b) })
}

// Contradicted names the settings that differ from those given. One that is zero, or
// empty, is not given.
func (t Table[C]) Contradicted(current, given C) []string {
	var nothing C
	wanted := given
	t.fill(&wanted, &current)
	return t.Names(func(r *Row[C]) bool { return !r.Same(&given, &nothing) && !r.Same(&wanted, &current) })
}
