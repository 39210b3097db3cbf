package jsonform

import (
	"cmp"
	"reflect"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
)

// QueueConfig is the shape of [api.QueueConfig]. A nil field is not given.
type QueueConfig struct {
	Filters       []string       `json:"filters,omitzero" doc:"The topic patterns that the queue attracts."`
	Syntax        *api.Syntax    `json:"syntax,omitempty" enum:"auto,smf,mqtt,prefix,exact" doc:"Which characters of a filter are wildcards (auto)."`
	MatchHeaders  HeaderMatch    `json:"match_headers,omitzero" doc:"Each header named here must have one of the values given for it."`
	ExcludeFrom   *string        `json:"exclude_from,omitempty" doc:"Leaves out the messages that have this from."`
	Kind          *api.Kind      `json:"kind,omitempty" enum:"queue,endpoint" doc:"An endpoint has one filter, and empties when that changes (queue)."`
	Access        *api.Access    `json:"access,omitempty" enum:"shared,exclusive" doc:"Consumers take turns, or the first gets all (shared)."`
	Order         *api.Order     `json:"order,omitempty" enum:"none,key" doc:"By key, one message of a key is out at a time (none)."`
	OnFailure     *api.OnFailure `json:"on_failure,omitempty" enum:"block,skip" doc:"What a failed message does to its key, under order by key (block)."`
	Lease         *Duration      `json:"lease,omitempty" doc:"How long a pulled message stays active (30s)."`
	Grace         *Duration      `json:"grace,omitempty" doc:"How long after its lease a message can still be settled (30s)."`
	MaxAttempts   *int           `json:"max_attempts,omitempty" doc:"How often a message is tried (5); 0 means no limit."`
	Backoff       Backoff        `json:"backoff,omitzero"`
	MaxActive     *int           `json:"max_active,omitempty" doc:"The most messages out at once; 0 means no limit."`
	MaxMessages   *int64         `json:"max_messages,omitempty" doc:"The most unfinished messages; 0 means no limit."`
	MaxBytes      *Size          `json:"max_bytes,omitempty" doc:"The most unfinished bytes (10GiB); 0 means no limit."`
	Overflow      *api.Overflow  `json:"overflow,omitempty" enum:"reject,drop_oldest,drop_newest" doc:"What a full queue does with a new message (reject)."`
	TTL           *Duration      `json:"ttl,omitempty" doc:"How long a message may wait, once due; 0 means for ever."`
	ExpiresAfter  *Duration      `json:"expires_after,omitempty" doc:"Deletes the queue after so long without a consumer; 0 means never."`
	KeepCompleted *int           `json:"keep_completed,omitempty" doc:"How many completed messages stay to be looked at (1000)."`
	Since         Moment         `json:"since,omitzero" doc:"At creation only: start with matching history from this time on."`
}

// Backoff is the shape of [api.Backoff].
type Backoff struct {
	Initial *Duration `json:"initial,omitempty" doc:"The first wait between attempts, which then doubles (1s)."`
	Max     *Duration `json:"max,omitempty" doc:"The longest wait between attempts (5m)."`
}

// FromQueueConfig returns the shape of c, without the settings that are zero.
func FromQueueConfig(c api.QueueConfig) QueueConfig {
	return QueueConfig{
		Filters: c.Filters, Syntax: setting(c.Syntax), MatchHeaders: FromHeaderMatch(c.MatchHeaders),
		ExcludeFrom: setting(c.ExcludeFrom),
		Kind:        setting(c.Kind), Access: setting(c.Access), Order: setting(c.Order), OnFailure: setting(c.OnFailure),
		Lease: setting(Duration(c.Lease)), Grace: settingOrNone(Duration(c.Grace)),
		MaxAttempts: settingOrNone(c.MaxAttempts),
		Backoff:     Backoff{settingOrNone(Duration(c.Backoff.Initial)), setting(Duration(c.Backoff.Max))},
		MaxActive:   settingOrNone(c.MaxActive), MaxMessages: settingOrNone(c.MaxMessages), MaxBytes: settingOrNone(Size(c.MaxBytes)),
		Overflow: setting(c.Overflow), TTL: settingOrNone(Duration(c.TTL)), ExpiresAfter: settingOrNone(Duration(c.ExpiresAfter)),
		KeepCompleted: settingOrNone(c.KeepCompleted), Since: FromTime(c.Since),
	}
}

// API returns the settings, with those not given left to the broker.
func (c QueueConfig) API() (api.QueueConfig, error) {
	var config api.QueueConfig
	err := c.Apply(&config)
	return config, err
}

// Apply changes only the settings that are given. It suits [api.Queue.Alter].
func (c QueueConfig) Apply(to *api.QueueConfig) error {
	if err := cmp.Or(notZero("lease", c.Lease), notZero("backoff.max", c.Backoff.Max)); err != nil {
		return err
	}
	if c.Filters != nil {
		to.Filters = append([]string(nil), c.Filters...)
	}
	if c.MatchHeaders != nil {
		to.MatchHeaders = c.MatchHeaders.API()
	}
	if !c.Since.IsZero() {
		to.Since = c.Since.Time()
	}
	apply(&to.Syntax, c.Syntax)
	apply(&to.ExcludeFrom, c.ExcludeFrom)
	apply(&to.Kind, c.Kind)
	apply(&to.Access, c.Access)
	apply(&to.Order, c.Order)
	apply(&to.OnFailure, c.OnFailure)
	applyNumber(&to.Lease, c.Lease)
	applyOrNone(&to.Grace, c.Grace)
	applyOrNone(&to.MaxAttempts, c.MaxAttempts)
	applyOrNone(&to.Backoff.Initial, c.Backoff.Initial)
	applyNumber(&to.Backoff.Max, c.Backoff.Max)
	applyOrNone(&to.MaxActive, c.MaxActive)
	applyOrNone(&to.MaxMessages, c.MaxMessages)
	applyOrNone(&to.MaxBytes, c.MaxBytes)
	apply(&to.Overflow, c.Overflow)
	applyOrNone(&to.TTL, c.TTL)
	applyOrNone(&to.ExpiresAfter, c.ExpiresAfter)
	applyOrNone(&to.KeepCompleted, c.KeepCompleted)
	return nil
}

// Gives reports whether the setting with that name in JSON is given.
func (c QueueConfig) Gives(name string) bool {
	for field, value := range reflect.ValueOf(c).Fields() {
		if tag, _, _ := strings.Cut(field.Tag.Get("json"), ","); tag == name {
			return !value.IsZero()
		}
	}
	return false
}

// QueueInfo is the shape of [api.QueueInfo]. Its settings lie beside its name.
type QueueInfo struct {
	Name string `json:"name"`
	QueueConfig
	Paused           bool     `json:"paused"`
	Consumers        int      `json:"consumers"`
	PinnedBytes      int64    `json:"pinned_bytes"`
	OldestPendingAge Duration `json:"oldest_pending_age"`
	Counts           Counts   `json:"counts"`
}

// QueueReplacement is all of a queue's settings. It takes the other fields of
// [QueueInfo] too, so that a description can be edited and sent back.
type QueueReplacement struct {
	QueueConfig
	Name             *string  `json:"name,omitempty" doc:"If given, it must be the queue's name."`
	Paused           *bool    `json:"paused,omitempty" doc:"If given, it must be as it is."`
	Consumers        int      `json:"consumers,omitempty" doc:"Ignored."`
	PinnedBytes      int64    `json:"pinned_bytes,omitempty" doc:"Ignored."`
	OldestPendingAge Duration `json:"oldest_pending_age,omitempty" doc:"Ignored."`
	Counts           Counts   `json:"counts,omitzero" doc:"Ignored."`
}

// QueueFilter is one filter to add to a queue, or to remove from it.
type QueueFilter struct {
	Filter string `json:"filter"`
}

// Counts is the shape of [api.Counts].
type Counts struct {
	Scheduled      int64 `json:"scheduled"`
	Pending        int64 `json:"pending"`
	Active         int64 `json:"active"`
	Delayed        int64 `json:"delayed"`
	Failed         int64 `json:"failed"`
	Completed      int64 `json:"completed"`
	Blocked        int64 `json:"blocked" doc:"The part of pending that waits behind its key."`
	Expired        int64 `json:"expired"`
	Dropped        int64 `json:"dropped"`
	Purged         int64 `json:"purged"`
	TotalReceived  int64 `json:"total_received"`
	TotalCompleted int64 `json:"total_completed"`
}

// FromQueueInfo returns the shape of info, which shows the limits that are off too.
func FromQueueInfo(info api.QueueInfo) QueueInfo {
	c := info.Config
	config := FromQueueConfig(c)
	config.Filters = List(c.Filters)
	config.MaxActive, config.MaxMessages = &c.MaxActive, &c.MaxMessages
	config.TTL, config.ExpiresAfter = new(Duration(c.TTL)), new(Duration(c.ExpiresAfter))
	return QueueInfo{
		Name: info.Name, QueueConfig: config, Paused: info.Paused, Consumers: info.Consumers,
		PinnedBytes: info.PinnedBytes, OldestPendingAge: Duration(info.OldestPendingAge), Counts: Counts(info.Counts),
	}
}

// API returns the description.
func (i QueueInfo) API() (api.QueueInfo, error) {
	config, err := i.QueueConfig.API()
	// A broker reports these as 0 when they are off, not as None.
	apply(&config.MaxActive, i.MaxActive)
	apply(&config.MaxMessages, i.MaxMessages)
	applyNumber(&config.TTL, i.TTL)
	applyNumber(&config.ExpiresAfter, i.ExpiresAfter)
	return api.QueueInfo{
		Name: i.Name, Config: config, Paused: i.Paused, Consumers: i.Consumers, PinnedBytes: i.PinnedBytes,
		OldestPendingAge: time.Duration(i.OldestPendingAge), Counts: api.Counts(i.Counts),
	}, err
}

// DeleteQueueOptions is the shape of [api.DeleteQueueOptions].
type DeleteQueueOptions struct {
	IfEmpty bool `json:"if_empty,omitempty" doc:"Refuses while the queue has unfinished messages."`
}

// FromDeleteQueueOptions returns the shape of o.
func FromDeleteQueueOptions(o api.DeleteQueueOptions) DeleteQueueOptions {
	return DeleteQueueOptions(o)
}

// API returns the options.
func (o DeleteQueueOptions) API() api.DeleteQueueOptions { return api.DeleteQueueOptions(o) }
