package setting

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
)

type queue = api.QueueConfig

// Queue has the settings of a queue. Since is not among them, as it counts at creation only.
var Queue = Table[queue]{{
	Name: "filters", Help: "the topic patterns whose messages the queue gets", Guarded: true,
	Field: list(func(a, b *queue) bool { return sameSet(a.Filters, b.Filters) }),
}, {
	Name: "syntax", Help: "which characters of a filter are wildcards", Guarded: true, Unchecked: true,
	Field: text(func(c *queue) *api.Syntax { return &c.Syntax }, api.SyntaxAuto, api.SyntaxSMF, api.SyntaxMQTT, api.SyntaxPrefix, api.SyntaxExact),
}, {
	Name: "match_headers", Help: "each header named here must have one of the values given for it", Guarded: true,
	Field: list(func(a, b *queue) bool { return maps.EqualFunc(a.MatchHeaders, b.MatchHeaders, sameSet) }),
}, {
	Name: "exclude_from", Help: "leave out the messages whose from label is this", Guarded: true,
	Field: text(func(c *queue) *string { return &c.ExcludeFrom }),
}, {
	Name: "where", Help: "a selector that messages must also match", Guarded: true,
	Field: text(func(c *queue) *string { return &c.Where }),
}, {
	Name: "kind", Help: "an endpoint has one filter, and is emptied when that changes; a classic queue behaves as RabbitMQ's do", Guarded: true,
	Field: text(func(c *queue) *api.Kind { return &c.Kind }, api.KindQueue, api.KindEndpoint, api.KindClassic),
}, {
	Name: "access", Help: "whether consumers take turns, or the first one gets every message", Guarded: true,
	Field: text(func(c *queue) *api.Access { return &c.Access }, api.AccessShared, api.AccessExclusive),
}, {
	Name: "order", Help: "with key, the messages of one key are delivered one at a time, in order", Guarded: true,
	Field: text(func(c *queue) *api.Order { return &c.Order }, api.OrderNone, api.OrderKey),
}, {
	Name: "on_failure", Help: "with order key, whether a failed message blocks the later ones of its key",
	Field: text(func(c *queue) *api.OnFailure { return &c.OnFailure }, api.OnFailureBlock, api.OnFailureSkip),
}, {
	Name: "lease", Help: "how long a consumer has to finish a message", Least: int64(time.Millisecond),
	Field: number(Duration, func(c *queue) *time.Duration { return &c.Lease }, 30*time.Second),
}, {
	Name: "grace", Help: "how long after its lease a message can still be completed, before it is retried", Off: "none",
	Field: number(Duration, func(c *queue) *time.Duration { return &c.Grace }, 30*time.Second),
}, {
	Name: "max_attempts", Help: "how many times a message is tried", Off: "no limit",
	Field: number(Count, func(c *queue) *int { return &c.MaxAttempts }, 5),
}, {
	Name: "backoff.initial", Help: "the first wait between attempts, which then doubles", Off: "none",
	Field: number(Duration, func(c *queue) *time.Duration { return &c.Backoff.Initial }, time.Second),
}, {
	Name: "backoff.max", Help: "the longest wait between attempts", Least: int64(time.Microsecond),
	Field: number(Duration, func(c *queue) *time.Duration { return &c.Backoff.Max }, 5*time.Minute),
}, {
	Name: "max_active", Help: "the most messages that consumers may hold at once", Off: "no limit", Guarded: true,
	Field: number(Count, func(c *queue) *int { return &c.MaxActive }, 0),
}, {
	Name: "rate", Help: "the most deliveries over all consumers, such as 100/s, 20/m or 5/h", Guarded: true,
	Field: text(func(c *queue) *string { return &c.Rate }),
}, {
	Name: "burst", Help: "with a rate, the most deliveries in one burst", Off: "a second's worth",
	Field: number(Count, func(c *queue) *int { return &c.Burst }, 0),
}, {
	Name: "fair_by", Help: "serve tenants in turn, and tell them apart by key, header:NAME or level:N", Guarded: true,
	Field: text(func(c *queue) *string { return &c.FairBy }),
}, {
	Name: "max_active_each", Help: "the most messages of one tenant that consumers may hold at once", Off: "no limit", Guarded: true,
	Field: number(Count, func(c *queue) *int { return &c.MaxActiveEach }, 0),
}, {
	Name: "push.url", Help: "the URL of a webhook, to which the broker POSTs each message", Guarded: true,
	Field: text(func(c *queue) *string { return &c.Push.URL }),
}, {
	Name: "push.secret", Help: "the secret that signs each request, as in Standard Webhooks; never shown again", Secret: true,
	Field: text(func(c *queue) *string { return &c.Push.Secret }),
}, {
	Name: "push.headers", Help: "headers to send with each webhook request; never shown again", Secret: true,
	Field: list(func(a, b *queue) bool { return maps.Equal(a.Push.Headers, b.Push.Headers) }),
}, {
	Name: "push.concurrency", Help: "the most webhook requests at once (8)",
	Field: number(Count, func(c *queue) *int { return &c.Push.Concurrency }, 0),
}, {
	Name: "push.timeout", Help: "how long a webhook request may take (30s)",
	Field: number(Duration, func(c *queue) *time.Duration { return &c.Push.Timeout }, 0),
}, {
	Name: "max_messages", Help: "the most unfinished messages", Off: "no limit", Guarded: true,
	Field: number(Count, func(c *queue) *int64 { return &c.MaxMessages }, 0),
}, {
	Name: "max_bytes", Help: "the most unfinished bytes", Off: "no limit", Guarded: true,
	Field: number(Size, func(c *queue) *int64 { return &c.MaxBytes }, 10<<30),
}, {
	Name: "overflow", Help: "what to do with a new message when the queue is full", Guarded: true,
	Field: text(func(c *queue) *api.Overflow { return &c.Overflow }, api.OverflowReject, api.OverflowDropOldest, api.OverflowDropNewest),
}, {
	Name: "ttl", Help: "how long a message may wait, once due, before it expires", Off: "none", Guarded: true, Deletes: true,
	Field: number(Duration, func(c *queue) *time.Duration { return &c.TTL }, 0),
}, {
	Name: "expires_after", Help: "delete the queue after so long without a consumer", Off: "never", Guarded: true, Deletes: true,
	Field: number(Duration, func(c *queue) *time.Duration { return &c.ExpiresAfter }, 0),
}, {
	Name: "max_priority", Help: "the highest priority that a classic queue tells apart", Off: "none",
	Field: number(Count, func(c *queue) *int { return &c.MaxPriority }, 0),
}, {
	Name: "keep_completed", Help: "how many completed messages are kept for inspection", Off: "none",
	Field: number(Count, func(c *queue) *int { return &c.KeepCompleted }, 1000),
}, {
	Name: "dead_letter", Help: "where to send failed, expired or dropped messages; {} for nowhere", Guarded: true,
	Field: list(SameDeadLetter),
}}

// ResolveQueue fills in a queue's settings from resolved defaults, and checks all but its
// filters and their syntax. The result shares no memory with c.
func ResolveQueue(c, defaults api.QueueConfig) (api.QueueConfig, error) {
	c = CloneQueue(c)
	if cmp.Or(c.Order, defaults.Order) != api.OrderKey {
		defaults.OnFailure = api.OnFailureBlock
	}
	if cmp.Or(c.Kind, defaults.Kind) == api.KindClassic {
		defaults.MaxAttempts, defaults.Backoff.Initial = api.None, api.None
	}
	// A default gives way to the half of the back-off that was named.
	defaults.Backoff.Max = max(defaults.Backoff.Max, c.Backoff.Initial)
	if c.Backoff.Max > 0 {
		defaults.Backoff.Initial = min(defaults.Backoff.Initial, c.Backoff.Max)
	}
	Queue.fill(&c, &defaults)
	if err := resolveDeadLetter(&c.DeadLetter); err != nil {
		return c, err
	}
	if err := cmp.Or(checkRate(&c), checkFairness(&c), resolvePush(&c.Push)); err != nil {
		return c, err
	}
	return c, cmp.Or(Queue.check(&c), checkTogether(&c))
}

// InheritQueue lays the settings that are given over defaults that are given, and resolves neither.
func InheritQueue(c, defaults api.QueueConfig) api.QueueConfig {
	if c.Backoff != (api.Backoff{}) {
		defaults.Backoff = api.Backoff{}
	}
	if cmp.Or(c.Order, defaults.Order) != api.OrderKey {
		defaults.OnFailure = ""
	}
	Queue.Inherit(&c, &defaults)
	return c
}

func checkTogether(c *api.QueueConfig) error {
	switch {
	case c.Kind == api.KindEndpoint && len(c.Filters) > 1:
		return api.ErrInvalid.Withf(`kind "endpoint" takes one filter, but filters has %d: give one, or use kind "queue"`, len(c.Filters))
	case c.MaxPriority > 0 && (c.Kind != api.KindClassic || c.MaxPriority > math.MaxUint8):
		return api.ErrInvalid.Withf(`max_priority is for kind "classic", and runs up to %d: leave it out, or change one of the two`, math.MaxUint8)
	case c.MaxPriority > api.MaxPriority && (c.Order == api.OrderKey || c.FairBy != ""):
		return api.ErrInvalid.Withf("max_priority cannot be above %d with order by key or fair_by: lower it", api.MaxPriority)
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

// CloneQueue returns settings that share no memory with c.
func CloneQueue(c api.QueueConfig) api.QueueConfig {
	c.Filters, c.DeadLetter.On = slices.Clone(c.Filters), slices.Clone(c.DeadLetter.On)
	c.Push.Headers = maps.Clone(c.Push.Headers)
	c.MatchHeaders = maps.Clone(c.MatchHeaders)
	for name, values := range c.MatchHeaders {
		c.MatchHeaders[name] = slices.Clone(values)
	}
	return c
}

// sameSet reports whether two lists differ only in order and repeats.
func sameSet(a, b []string) bool {
	set := func(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }
	return slices.Equal(a, b) || slices.Equal(set(a), set(b))
}
