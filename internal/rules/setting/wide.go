package setting

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

// A wide namespace divides limits among its slices, and refuses what needs to see a whole queue at once.

// WidenQueue gives a queue that is not yet resolved the defaults which depend on the width.
func WidenQueue(c *api.QueueConfig, width int) {
	if c.Push.URL != "" && c.Push.Concurrency == 0 && width > defaultPushConcurrency {
		c.Push.Concurrency = width
	}
}

// CheckWideQueue refuses resolved settings that so many slices cannot honour.
func CheckWideQueue(c *api.QueueConfig, width int) error {
	pace, err := PaceOf(c)
	switch {
	case width <= 1 || err != nil:
		return err
	case c.Access == api.AccessExclusive:
		return slice.Refuse(`access "exclusive"`, "each shard would choose a consumer of its own", `set order to "key", or `+slice.OneShard)
	case c.ExpiresAfter > 0:
		return slice.Refuse("expires_after", "no one shard knows that the queue is unused", "delete the queue yourself, or "+slice.OneShard)
	}
	return cmp.Or(
		CheckDivisible("max_messages", c.MaxMessages, width),
		CheckDivisible("max_bytes", c.MaxBytes, width),
		CheckDivisible("max_active", int64(c.MaxActive), width),
		CheckDivisible("max_active_each", int64(c.MaxActiveEach), width),
		CheckDivisible("burst", pace.Burst, width),
		CheckDivisible("push.concurrency", int64(c.Push.Concurrency), width),
	)
}

// CheckWideChange refuses the changes that need an empty queue.
func CheckWideChange(from, to *api.QueueConfig, width int) error {
	if width > 1 && (from.Order != to.Order || from.Kind != to.Kind || from.MaxPriority != to.MaxPriority) {
		return slice.Refuse("a change of a queue's order, kind or max_priority", "the queue would have to be empty in all shards at one moment", "create another queue, and move the messages to it")
	}
	return nil
}

// CheckDivisible refuses a limit of which some slice would have no share.
func CheckDivisible(name string, limit int64, width int) error {
	if limit <= 0 || limit >= int64(width) {
		return nil
	}
	reason, alternative := fmt.Sprintf("that is divided among its %d shards", width), fmt.Sprintf("give at least %d", width)
	if name == "burst" { // which users seldom give
		alternative = fmt.Sprintf("keep the rate and set burst, which is by default a second's worth of it, to at least %d", width)
	}
	return slice.Refuse(fmt.Sprintf("%s at %d", name, limit), reason, alternative+", or "+slice.OneShard)
}

// WidenTopic rounds the default number of partitions up to a multiple of the width, or down if the limit says so.
func WidenTopic(defaults api.TopicConfig, limits api.Limits, width int) api.TopicConfig {
	if width > 1 {
		defaults.Partitions = min((defaults.Partitions+width-1)/width, max(limits.Partitions/width, 1)) * width
	}
	return defaults
}

// CheckWideTopic refuses a number of partitions under which a key's shard would differ from topic to topic.
func CheckWideTopic(c *api.TopicConfig, width int) error {
	if width <= 1 || c.Partitions%width == 0 {
		return nil
	}
	return slice.Refuse(fmt.Sprintf("partitions at %d", c.Partitions), fmt.Sprintf("each of its %d shards gets the same number", width),
		fmt.Sprintf("give a multiple of %d, such as %d", width, (c.Partitions/width+1)*width))
}

// CheckWideQuotas refuses those that are too small to divide.
func CheckWideQuotas(q api.Quotas, width int) error {
	pace, err := PublishPace(q.PublishRate)
	if width <= 1 || err != nil {
		return err
	}
	return cmp.Or(
		CheckDivisible("the quota stored_bytes", q.StoredBytes, width),
		CheckDivisible("the quota connections", int64(q.Connections), width),
		CheckDivisible("the quota publish_rate, by the second,", pace.Burst, width),
	)
}

// ShareOfQuotas returns what one slice holds its clients to. Every slice has all the queues.
// A role's quotas may be too small to divide, and its users are then refused. Such a share is still a bound.
func ShareOfQuotas(q api.Quotas, s slice.Slice) api.Quotas {
	q.StoredBytes, q.Connections = max(slice.Share(s, q.StoredBytes), min(q.StoredBytes, 1)), max(slice.Share(s, q.Connections), min(q.Connections, 1))
	if number, unit, _ := strings.Cut(q.PublishRate, "/"); s.IsWide() && number != "" {
		count, _ := strconv.ParseFloat(strings.TrimSpace(number), 64) // it was checked when it was set
		q.PublishRate = strconv.FormatFloat(count/float64(s.Width), 'f', -1, 64) + "/" + unit
		if _, err := PublishPace(q.PublishRate); err != nil {
			q.PublishRate = "1/h"
		}
	}
	return q
}

// Share returns one slice's part of a pace.
func (p Pace) Share(s slice.Slice) Pace {
	return Pace{p.Interval * time.Duration(max(s.Width, 1)), slice.Share(s, p.Burst)}
}
