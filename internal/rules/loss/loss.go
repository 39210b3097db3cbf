// Package loss tells whether a change of settings would discard stored messages, so
// that whoever makes it can ask first.
//
// [OfQueue] and [OfTopic] take a description of what is there, and its settings with the change
// applied. They return a clause that names the loss, or "" if there is none.
package loss

import (
	"fmt"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

// OfQueue tells what new settings would cost a queue's unfinished messages.
// A TTL costs them nothing, since it is given to each message as it arrives.
func OfQueue(q api.QueueInfo, to api.QueueConfig) string {
	from, held := q.Config, q.Counts.Unfinished()
	refiltered := to.Syntax != from.Syntax || !slices.Equal(to.Filters, from.Filters)
	tightened := to.Overflow != from.Overflow || Lowers(from.MaxMessages, to.MaxMessages) || Lowers(from.MaxBytes, to.MaxBytes)
	switch {
	case held == 0:
		return ""
	case from.Kind == api.KindEndpoint && refiltered:
		return fmt.Sprintf("a new filter discards the %s of endpoint %q", plural.Count(held, "unfinished message"), q.Name)
	case to.Overflow == api.OverflowDropOldest && exceeds(q, to) && tightened:
		return fmt.Sprintf("the new limits discard the oldest of the %s of queue %q", plural.Count(held, "unfinished message"), q.Name)
	case Lowers(from.ExpiresAfter, to.ExpiresAfter):
		return fmt.Sprintf("after %v without a consumer, queue %q is deleted with its %s", to.ExpiresAfter, q.Name, plural.Count(held, "unfinished message"))
	}
	return ""
}

// exceeds holds each slice of a wide namespace's queue to its share of the limits.
func exceeds(q api.QueueInfo, to api.QueueConfig) bool {
	loads := q.Slices
	if loads == nil {
		loads = []api.SliceLoad{{Unfinished: q.Counts.Unfinished(), PinnedBytes: q.PinnedBytes}}
	}
	for i, load := range loads {
		s := slice.Slice{Index: i, Width: len(loads)}
		if (to.MaxMessages > 0 && load.Unfinished > slice.Share(s, to.MaxMessages)) || (to.MaxBytes > 0 && load.PinnedBytes > slice.Share(s, to.MaxBytes)) {
			return true
		}
	}
	return false
}

// OfTopic tells what new settings would cost a topic's messages, at once or sooner
// than their retention has promised.
func OfTopic(t api.TopicInfo, to api.TopicConfig) string {
	var held, largest int64
	for _, p := range t.Partitions {
		held, largest = held+p.Messages, max(largest, p.Bytes)
	}
	from := t.Config
	if !from.Cleanup.Deletes() {
		from.Retention, from.RetentionBytes = api.None, api.None
	}
	switch {
	case held == 0:
		return ""
	case to.Cleanup.Compacts() && !from.Cleanup.Compacts():
		return fmt.Sprintf("compaction discards all but the newest of each key, of the %s of topic %q", plural.Count(held, "message"), t.Name)
	case to.Cleanup.Compacts() && to.MinCompactionLag < from.MinCompactionLag:
		return fmt.Sprintf("a shorter compaction lag discards the replaced ones of the %s of topic %q sooner", plural.Count(held, "message"), t.Name)
	case !to.Cleanup.Deletes():
		return ""
	case Lowers(from.Retention, to.Retention):
		return fmt.Sprintf("a shorter retention discards each of the %s of topic %q once it is %v old", plural.Count(held, "message"), t.Name, to.Retention)
	case Lowers(from.RetentionBytes, to.RetentionBytes) && largest > to.RetentionBytes:
		return fmt.Sprintf("a retention of %s for each partition discards the oldest of the %s of topic %q", plural.Count(to.RetentionBytes, "byte"), plural.Count(held, "message"), t.Name)
	}
	return ""
}

// OfDeletedQueue tells what deleting a queue would cost.
func OfDeletedQueue(q api.QueueInfo) string {
	if q.Counts.Unfinished() == 0 {
		return ""
	}
	return fmt.Sprintf("deleting queue %q discards its %s", q.Name, plural.Count(q.Counts.Unfinished(), "unfinished message"))
}

// OfDeletedTopic tells what deleting a topic would cost.
func OfDeletedTopic(t api.TopicInfo) string {
	var held int64
	for _, p := range t.Partitions {
		held += p.Messages
	}
	if held == 0 {
		return ""
	}
	return fmt.Sprintf("deleting topic %q discards its %s", t.Name, plural.Count(held, "message"))
}

// OfWideDeletion tells what deleting an empty queue or topic of a wide namespace may cost, since that cannot be done on condition.
func OfWideDeletion(noun, name string) string {
	return fmt.Sprintf("deleting %s %q of a wide namespace discards any message that arrives meanwhile", noun, name)
}

// KeepsMore reports whether a setting, named as in JSON, changes so as to keep messages for longer.
func KeepsMore[C any](table setting.Table[C], path string, from, to C) bool {
	r := table.Find(path)
	return r != nil && r.Deletes && Lowers(r.Get(&to).Number, r.Get(&from).Number)
}

// Lowers reports whether a limit becomes stricter. Zero and [api.None] are no limit.
func Lowers[T ~int64](from, to T) bool { return to > 0 && (from <= 0 || to < from) }

// Reset names the settings of a queue that must not go back to their defaults unasked:
// those that decide what it attracts and in which order it hands that out, and the
// limits that would be erased or lowered.
func Reset(current, defaults api.QueueConfig) []string {
	return setting.Queue.Names(func(r *setting.Row[api.QueueConfig]) bool {
		if r.Type.IsNumber() {
			return r.Guarded && erasesOrLowers(r.Get(&current).Number, r.Get(&defaults).Number)
		}
		return r.Guarded && !r.Same(&current, &defaults)
	})
}

// erasesOrLowers passes over a limit that is zero, which stays off whatever its default.
func erasesOrLowers(from, to int64) bool {
	return from != 0 && (Lowers(from, to) || (from > 0 && to <= 0))
}
