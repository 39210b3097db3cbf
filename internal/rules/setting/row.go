package setting

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
)

// Row describes one setting of a C.
type Row[C any] struct {
	// Name is as errors have it. A dot comes before a part, as in "backoff.max".
	Name string
	// Within is the JSON object that holds it, if that is not in its name.
	Within string
	// Help says what it does, without its default.
	Help string
	Field[C]

	// Least is the smallest number that it takes, if that is more than 0.
	Least int64
	// Off is shown for a number that is turned off, by [api.None] in Go and by 0 elsewhere.
	// Without it, the setting cannot be turned off.
	Off string
	// Unchecked leaves the value to be judged by what uses it.
	Unchecked bool
	// Guarded keeps a replacement of all settings from erasing or lowering it unasked.
	Guarded bool
	// Secret marks one that can be set, but is never shown.
	Secret bool
	// Deletes marks a limit past which messages are deleted, so that raising it loses none.
	Deletes bool
}

// Type is how a setting is written.
type Type int

// The types. A Word is one of its Choices. A List has no [Value]: whatever reads or
// writes one names it.
const (
	List Type = iota
	Text
	Word
	Count
	Duration
	Size
)

// IsNumber reports whether a [Value] of the type is its Number.
func (t Type) IsNumber() bool { return t >= Count }

// Value is a setting's: the Text of a [Text] or a [Word], and else the Number.
type Value struct {
	Number int64
	Text   string
}

// IsZero reports whether the value is the one that stands for the default.
func (v Value) IsZero() bool { return v == Value{} }

// Field ties a row to its field of a C.
type Field[C any] struct {
	Type    Type
	Default Value
	Choices []string
	Get     func(*C) Value
	Set     func(*C, Value)
	Same    func(a, b *C) bool
}

func number[C any, N ~int | ~int64](t Type, field func(*C) *N, fallback N) Field[C] {
	return Field[C]{
		Type: t, Default: Value{Number: int64(fallback)},
		Get:  func(c *C) Value { return Value{Number: int64(*field(c))} },
		Set:  func(c *C, v Value) { *field(c) = N(v.Number) },
		Same: func(a, b *C) bool { return *field(a) == *field(b) },
	}
}

// text is any text or, with choices, one of them. The first is the default.
func text[C any, T ~string](field func(*C) *T, choices ...T) Field[C] {
	f := Field[C]{
		Type: Text,
		Get:  func(c *C) Value { return Value{Text: string(*field(c))} },
		Set:  func(c *C, v Value) { *field(c) = T(v.Text) },
		Same: func(a, b *C) bool { return *field(a) == *field(b) },
	}
	for _, choice := range choices {
		f.Choices = append(f.Choices, string(choice))
	}
	if len(choices) > 0 {
		f.Type, f.Default.Text = Word, f.Choices[0]
	}
	return f
}

func list[C any](same func(a, b *C) bool) Field[C] { return Field[C]{Type: List, Same: same} }

// Path is the setting's place in JSON and YAML, with a dot after an object's name.
func (r *Row[C]) Path() string { return strings.TrimPrefix(r.Within+"."+r.Name, ".") }

// Flag is the setting's name on the command line.
func (r *Row[C]) Flag() string { return dashes.Replace(r.Name) }

var dashes = strings.NewReplacer("_", "-", ".", "-")

// OffIsZero reports whether the setting is off by default. Once resolved, such a one is 0
// when it is off, and not [api.None].
func (r *Row[C]) OffIsZero() bool { return r.Off != "" && r.Default.IsZero() }

// Written returns a setting as people write it, with 0 for off, and whether it is given.
func (r *Row[C]) Written(c *C) (v Value, given bool) {
	v = r.Get(c)
	if v.Number == api.None && r.Off != "" {
		return Value{}, true
	}
	return v, !v.IsZero()
}

// Write is the opposite of Written.
func (r *Row[C]) Write(c *C, v Value) error {
	if v.IsZero() && r.Least > 0 { // it would pass for the default
		return api.ErrInvalid.Withf("%s cannot be 0: give more, or leave it out for the default", r.Name)
	}
	if v.IsZero() && r.Off != "" {
		v.Number = api.None
	}
	r.Set(c, v)
	if r.Get(c) != v { // an int may have 32 bits
		return api.ErrInvalid.Withf("%s cannot be %d: give less", r.Name, v.Number)
	}
	return nil
}

func (r *Row[C]) check(c *C) error {
	if r.Type == List || r.Unchecked {
		return nil
	}
	switch v := r.Get(c); {
	case r.Type == Word && !slices.Contains(r.Choices, v.Text):
		return api.ErrInvalid.Withf("%s cannot be %.64q: use one of %s", r.Name, v.Text, strings.Join(r.Choices, ", "))
	case r.Least > 0 && v.Number < r.Least:
		return api.ErrInvalid.Withf("%s cannot be %s: it must be at least %s", r.Name, r.inGo(v.Number), r.inGo(r.Least))
	case v.Number < api.None:
		return api.ErrInvalid.Withf("%s cannot be %s: it must not be negative", r.Name, r.inGo(v.Number))
	}
	return nil
}

// inGo words a number as Go prints the setting's field.
func (r *Row[C]) inGo(n int64) string {
	if r.Type == Duration {
		return time.Duration(n).String()
	}
	return fmt.Sprint(n)
}
