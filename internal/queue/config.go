package queue

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
)

// Defaults are the settings of a queue when neither it nor its broker names any.
var Defaults = api.QueueConfig{
	Syntax:        api.SyntaxAuto,
	Kind:          api.KindQueue,
	Access:        api.AccessShared,
	Order:         api.OrderNone,
	OnFailure:     api.OnFailureBlock,
	Lease:         30 * time.Second,
	Grace:         30 * time.Second,
	MaxAttempts:   5,
	Backoff:       api.Backoff{Initial: time.Second, Max: 5 * time.Minute},
	MaxBytes:      10 << 30,
	Overflow:      api.OverflowReject,
	KeepCompleted: 1000,
}

// Resolve fills in a queue's settings from defaults, and checks all but its
// filters. In the result, a setting that is off by default is 0 when it is off.
func Resolve(c, defaults api.QueueConfig) (api.QueueConfig, error) {
	c = Clone(c)
	d := &defaults
	c.Syntax = cmp.Or(c.Syntax, d.Syntax)
	c.Kind = cmp.Or(c.Kind, d.Kind)
	c.Access = cmp.Or(c.Access, d.Access)
	if c.Order = cmp.Or(c.Order, d.Order); c.OnFailure == "" {
		if c.OnFailure = api.OnFailureBlock; c.Order == api.OrderKey {
			c.OnFailure = d.OnFailure
		}
	}
	c.Overflow = cmp.Or(c.Overflow, d.Overflow)
	c.Lease = cmp.Or(c.Lease, d.Lease)
	c.Grace = cmp.Or(c.Grace, d.Grace)
	c.MaxAttempts = cmp.Or(c.MaxAttempts, d.MaxAttempts)
	c.MaxBytes = cmp.Or(c.MaxBytes, d.MaxBytes)
	c.KeepCompleted = cmp.Or(c.KeepCompleted, d.KeepCompleted)
	c.MaxActive = offByDefault(c.MaxActive, d.MaxActive)
	c.MaxMessages = offByDefault(c.MaxMessages, d.MaxMessages)
	c.TTL = offByDefault(c.TTL, d.TTL)
	c.ExpiresAfter = offByDefault(c.ExpiresAfter, d.ExpiresAfter)
	// A default gives way to the half of the back-off that was named.
	c.Backoff.Max = cmp.Or(c.Backoff.Max, max(d.Backoff.Max, c.Backoff.Initial))
	c.Backoff.Initial = cmp.Or(c.Backoff.Initial, min(d.Backoff.Initial, c.Backoff.Max))
	return c, cmp.Or(checkValues(&c), checkTogether(&c))
}

func offByDefault[T ~int | ~int64](value, fallback T) T {
	if value = cmp.Or(value, fallback); value == api.None {
		return 0
	}
	return value
}

func checkValues(c *api.QueueConfig) error {
	return cmp.Or(
		oneOf("kind", c.Kind, api.KindQueue, api.KindEndpoint),
		oneOf("access", c.Access, api.AccessShared, api.AccessExclusive),
		oneOf("order", c.Order, api.OrderNone, api.OrderKey),
		oneOf("on_failure", c.OnFailure, api.OnFailureBlock, api.OnFailureSkip),
		oneOf("overflow", c.Overflow, api.OverflowReject, api.OverflowDropOldest, api.OverflowDropNewest),
		atLeast("lease", c.Lease, time.Millisecond),
		atLeast("backoff.max", c.Backoff.Max, time.Microsecond),
		notNegative("backoff.initial", c.Backoff.Initial),
		notNegative("grace", c.Grace),
		notNegative("max_attempts", c.MaxAttempts),
		notNegative("max_active", c.MaxActive),
		notNegative("max_messages", c.MaxMessages),
		notNegative("max_bytes", c.MaxBytes),
		notNegative("ttl", c.TTL),
		notNegative("expires_after", c.ExpiresAfter),
		notNegative("keep_completed", c.KeepCompleted),
	)
}

func checkTogether(c *api.QueueConfig) error {
	switch {
	case c.Kind == api.KindEndpoint && len(c.Filters) > 1:
		return api.ErrInvalid.Withf(`kind "endpoint" takes one filter, but filters has %d: give one, or use kind "queue"`, len(c.Filters))
	case c.OnFailure == api.OnFailureSkip && c.Order != api.OrderKey:
		return api.ErrInvalid.Withf(`on_failure "skip" has no meaning with order %q: set order to "key", or on_failure to "block"`, c.Order)
	case c.Backoff.Initial > c.Backoff.Max:
		return api.ErrInvalid.Withf("backoff.initial (%v) is more than backoff.max (%v): lower one or raise the other", c.Backoff.Initial, c.Backoff.Max)
	case c.Overflow != api.OverflowReject && c.MaxMessages <= 0 && c.MaxBytes <= 0:
		return api.ErrInvalid.Withf("overflow %q needs a limit, but max_messages and max_bytes are both off: set one", c.Overflow)
	case !c.Since.IsZero() && len(c.Filters) == 0:
		return api.ErrInvalid.Withf("since asks for history, but filters is empty, so none can match: add a filter, or leave out since")
	}
	return nil
}

func oneOf[T ~string](field string, value T, valid ...T) error {
	if slices.Contains(valid, value) {
		return nil
	}
	names := make([]string, len(valid))
	for i, v := range valid {
		names[i] = string(v)
	}
	return api.ErrInvalid.Withf("%s cannot be %.64q: use one of %s", field, value, strings.Join(names, ", "))
}

func atLeast(field string, value, least time.Duration) error {
	if value >= least {
		return nil
	}
	return api.ErrInvalid.Withf("%s cannot be %v: it must be at least %v", field, value, least)
}

func notNegative[T ~int | ~int64](field string, value T) error {
	if value >= api.None {
		return nil
	}
	return api.ErrInvalid.Withf("%s cannot be %v: it must not be negative", field, value)
}

// Clone returns settings that share no memory with c.
func Clone(c api.QueueConfig) api.QueueConfig {
	c.Filters = slices.Clone(c.Filters)
	c.MatchHeaders = maps.Clone(c.MatchHeaders)
	for name, values := range c.MatchHeaders {
		c.MatchHeaders[name] = slices.Clone(values)
	}
	return c
}

// Differences names the settings in which two resolved configs differ. The order
// of filters and of header values does not count, and nor does Since.
func Differences(a, b *api.QueueConfig) []string {
	var names []string
	for _, setting := range []struct {
		name string
		same bool
	}{
		{"filters", sameSet(a.Filters, b.Filters)},
		{"syntax", a.Syntax == b.Syntax},
		{"match_headers", maps.EqualFunc(a.MatchHeaders, b.MatchHeaders, sameSet)},
		{"exclude_from", a.ExcludeFrom == b.ExcludeFrom},
		{"kind", a.Kind == b.Kind},
		{"access", a.Access == b.Access},
		{"order", a.Order == b.Order},
		{"on_failure", a.OnFailure == b.OnFailure},
		{"lease", a.Lease == b.Lease},
		{"grace", a.Grace == b.Grace},
		{"max_attempts", a.MaxAttempts == b.MaxAttempts},
		{"backoff", a.Backoff == b.Backoff},
		{"max_active", a.MaxActive == b.MaxActive},
		{"max_messages", a.MaxMessages == b.MaxMessages},
		{"max_bytes", a.MaxBytes == b.MaxBytes},
		{"overflow", a.Overflow == b.Overflow},
		{"ttl", a.TTL == b.TTL},
		{"expires_after", a.ExpiresAfter == b.ExpiresAfter},
		{"keep_completed", a.KeepCompleted == b.KeepCompleted},
	} {
		if !setting.same {
			names = append(names, setting.name)
		}
	}
	return names
}

// Contradicted names the settings of a queue that differ from those given. One that
// is zero, or empty, is not given.
func Contradicted(current, given api.QueueConfig) []string {
	wanted, _ := Resolve(given, current) // settings that clash with the queue's also differ from them
	if len(given.Filters) == 0 {
		wanted.Filters = current.Filters
	}
	if len(given.MatchHeaders) == 0 {
		wanted.MatchHeaders = current.MatchHeaders
	}
	wanted.ExcludeFrom = cmp.Or(given.ExcludeFrom, current.ExcludeFrom)
	wanted.OnFailure = cmp.Or(given.OnFailure, current.OnFailure)
	return Differences(&current, &wanted)
}

func sameSet(a, b []string) bool {
	set := func(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }
	return slices.Equal(a, b) || slices.Equal(set(a), set(b))
}

// CodeConfig lists the stored fields of a queue's settings.
func CodeConfig(c *codec.Coder, q *api.QueueConfig) {
	codec.Nested(c, func(c *codec.Coder) {
		codec.Slice(c, &q.Filters, codec.String)
		codec.String(c, &q.Syntax)
		codeHeaderMatch(c, &q.MatchHeaders)
		codec.String(c, &q.ExcludeFrom)
		codec.String(c, &q.Kind)
		codec.String(c, &q.Access)
		codec.String(c, &q.Order)
		codec.String(c, &q.OnFailure)
		codec.String(c, &q.Overflow)
		for _, d := range []*time.Duration{&q.Lease, &q.Grace, &q.Backoff.Initial, &q.Backoff.Max, &q.TTL, &q.ExpiresAfter} {
			codec.Int(c, d)
		}
		codec.Int(c, &q.MaxAttempts)
		codec.Int(c, &q.MaxActive)
		codec.Int(c, &q.KeepCompleted)
		codec.Int(c, &q.MaxMessages)
		codec.Int(c, &q.MaxBytes)
	})
}

func codeHeaderMatch(c *codec.Coder, match *api.HeaderMatch) {
	names := slices.Sorted(maps.Keys(*match))
	if codec.Slice(c, &names, codec.String); c.Reading() && len(names) > 0 {
		*match = make(api.HeaderMatch, len(names))
	}
	for _, name := range names {
		values := (*match)[name]
		if codec.Slice(c, &values, codec.String); c.Reading() {
			(*match)[name] = values
		}
	}
}
