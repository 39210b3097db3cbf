package jsonform

import (
	"reflect"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

// FromQueueConfig returns the shape of c, without the settings that are zero.
func FromQueueConfig(c api.QueueConfig) QueueConfig {
	shape := QueueConfig{Filters: c.Filters, MatchHeaders: FromHeaderMatch(c.MatchHeaders), Since: FromTime(c.Since)}
	shape.Push.Headers = c.Push.Headers
	shape.DeadLetter = fromDeadLetter(c.DeadLetter)
	fillSlots(shape.Slots(), setting.Queue, &c)
	return shape
}

// API returns the settings, with those not given left to the broker.
func (c QueueConfig) API() (api.QueueConfig, error) { return applied(c.Apply) }

// Apply changes only the settings that are given. It suits [api.Queue.Alter].
func (c QueueConfig) Apply(to *api.QueueConfig) error {
	if c.Filters != nil {
		to.Filters = append([]string(nil), c.Filters...)
	}
	if c.MatchHeaders != nil {
		to.MatchHeaders = c.MatchHeaders.API()
	}
	if c.Push.Headers != nil {
		to.Push.Headers = c.Push.Headers
	}
	if !c.Since.IsZero() {
		to.Since = c.Since.Time()
	}
	c.DeadLetter.apply(&to.DeadLetter)
	return applySlots(c.Slots(), setting.Queue, to)
}

// Gives reports whether the setting with that name in JSON is given.
func (c QueueConfig) Gives(name string) bool {
	field, err := FindField(reflect.TypeOf(c), "setting", name)
	return err == nil && !reflect.ValueOf(c).FieldByIndex(field.Index).IsZero()
}

// QueueInfo is the shape of [api.QueueInfo]. Its settings lie beside its name.
type QueueInfo struct {
	Name string `json:"name"`
	QueueConfig
	Paused           bool        `json:"paused"`
	Consumers        int         `json:"consumers"`
	PinnedBytes      int64       `json:"pinned_bytes"`
	OldestPendingAge Duration    `json:"oldest_pending_age"`
	Counts           Counts      `json:"counts"`
	PushStatus       *PushStatus `json:"push_status,omitempty"`
	Slices           []SliceLoad `json:"slices,omitempty" doc:"Only in a wide namespace: one for each shard."`
}

// SliceLoad is an [api.SliceLoad].
type SliceLoad struct {
	Unfinished  int64 `json:"unfinished"`
	PinnedBytes int64 `json:"pinned_bytes"`
}

// QueueReplacement is all of a queue's settings. It takes the other fields of
// [QueueInfo] too, so that a description can be edited and sent back.
type QueueReplacement struct {
	QueueConfig
	Name             *string     `json:"name,omitempty" doc:"If given, it must be the queue's name."`
	Paused           *bool       `json:"paused,omitempty" doc:"If given, it must be as it is."`
	Consumers        int         `json:"consumers,omitempty" doc:"Ignored."`
	PinnedBytes      int64       `json:"pinned_bytes,omitempty" doc:"Ignored."`
	OldestPendingAge Duration    `json:"oldest_pending_age,omitempty" doc:"Ignored."`
	Counts           Counts      `json:"counts,omitzero" doc:"Ignored."`
	PushStatus       *PushStatus `json:"push_status,omitempty" doc:"Ignored."`
	Slices           []SliceLoad `json:"slices,omitempty" doc:"Ignored."`
}

// QueueFilter is one filter to add to a queue, or to remove from it.
type QueueFilter struct {
	Filter string `json:"filter" missing:"give one, such as {\"filter\": \"orders/#\"}"`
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
	DeadLettered   int64 `json:"dead_lettered,omitempty" doc:"Those that expired or were dropped also count as that."`
	Moved          int64 `json:"moved,omitempty"`
	TotalReceived  int64 `json:"total_received"`
	TotalCompleted int64 `json:"total_completed"`
}

// FromQueueInfo returns the shape of info, which shows the limits that are off too.
func FromQueueInfo(info api.QueueInfo) QueueInfo {
	config := FromQueueConfig(info.Config)
	config.Filters = List(config.Filters)
	for i, slot := range config.Slots() {
		if r := &setting.Queue[i]; r.OffIsZero() {
			slot.Set(r.Get(&info.Config))
		}
	}
	var loads []SliceLoad
	for _, load := range info.Slices {
		loads = append(loads, SliceLoad(load))
	}
	return QueueInfo{
		Name: info.Name, QueueConfig: config, Paused: info.Paused, Consumers: info.Consumers,
		PinnedBytes: info.PinnedBytes, OldestPendingAge: Duration(info.OldestPendingAge), Counts: Counts(info.Counts),
		PushStatus: fromPushStatus(info.PushStatus), Slices: loads,
	}
}

// API returns the description.
func (i QueueInfo) API() (api.QueueInfo, error) {
	config, err := i.QueueConfig.API()
	for n, slot := range i.Slots() {
		if r := &setting.Queue[n]; r.OffIsZero() {
			value, _ := slot.Get() // a broker reports 0 for off, and not None
			r.Set(&config, value)
		}
	}
	var loads []api.SliceLoad
	for _, load := range i.Slices {
		loads = append(loads, api.SliceLoad(load))
	}
	return api.QueueInfo{
		Name: i.Name, Config: config, Paused: i.Paused, Consumers: i.Consumers, PinnedBytes: i.PinnedBytes,
		OldestPendingAge: time.Duration(i.OldestPendingAge), Counts: api.Counts(i.Counts),
		PushStatus: i.PushStatus.value(), Slices: loads,
	}, err
}

// DeleteQueueOptions is the shape of [api.DeleteQueueOptions].
type DeleteQueueOptions struct {
	IfEmpty bool   `json:"if_empty,omitempty" doc:"Refuses while the queue has unfinished messages."`
	AtMost  *int64 `json:"at_most,omitempty" doc:"Refuses while it has more than so many."`
}

// RetryOptions is the shape of [api.RetryOptions].
type RetryOptions struct {
	IDs           []api.ID  `json:"ids,omitempty"`
	All           bool      `json:"all,omitempty"`
	ErrorContains string    `json:"error_contains,omitempty"`
	ErrorGroup    string    `json:"error_group,omitempty" doc:"Only the failed messages of this group of errors."`
	Where         string    `json:"where,omitempty" doc:"A selector, such as region = 'eu' AND amount > 100."`
	DryRun        bool      `json:"dry_run,omitempty"`
	Progress      *Progress `json:"progress,omitempty" doc:"Makes the call one step of a long search. Send {}, and then that of each answer, until it has no cursor."`
}

// PurgeOptions is the shape of [api.PurgeOptions].
type PurgeOptions struct {
	IDs        []api.ID  `json:"ids,omitempty"`
	All        bool      `json:"all,omitempty"`
	Where      string    `json:"where,omitempty" doc:"A selector, such as region = 'eu' AND amount > 100."`
	State      api.State `json:"state,omitempty" enum:"scheduled,pending,active,delayed,failed,completed"`
	ErrorGroup string    `json:"error_group,omitempty" doc:"Only the failed messages of this group of errors."`
	AtMost     *int64    `json:"at_most,omitempty" doc:"Refuses if the call would remove more than so many."`
	DryRun     bool      `json:"dry_run,omitempty"`
	Progress   *Progress `json:"progress,omitempty" doc:"Makes the call one step of a long search. Send {}, and then that of each answer, until it has no cursor."`
}

// ReplayOptions is the shape of [api.ReplayOptions].
type ReplayOptions struct {
	Since Moment `json:"since,omitzero" required:"true" missing:"give a time, or how long ago, as in {\"since\": \"2h\"}"`
	Until Moment `json:"until,omitzero"`
}

// Count answers a retry, a purge or a replay.
type Count struct {
	Count    int64     `json:"count"`
	Progress *Progress `json:"progress,omitempty" doc:"Only if the call had one."`
}

// Progress is the shape of [api.Progress].
type Progress struct {
	Cursor   string `json:"cursor,omitempty" doc:"Absent once the search has ended."`
	Examined int64  `json:"examined,omitempty" doc:"The messages that it has passed so far."`
}

// BrowseOptions is the shape of [api.BrowseOptions].
type BrowseOptions struct {
	State api.State `json:"state,omitempty"`
	Key
	Where      string `json:"where,omitempty" doc:"A selector, such as region = 'eu' AND amount > 100."`
	ErrorGroup string `json:"error_group,omitempty" doc:"Only the failed messages of this group of errors."`
	Limit      int    `json:"limit,omitempty"`
	Cursor     string `json:"cursor,omitempty"`
	Extras     bool   `json:"extras,omitempty" doc:"Adds what an exact copy of each message needs."`
}

// BrowsePage is the shape of [api.BrowsePage].
type BrowsePage struct {
	Messages   []QueuedMessage `json:"messages"`
	Extras     []Extras        `json:"extras,omitempty"`
	NextCursor string          `json:"next_cursor" doc:"Empty on the last page."`
	Skipped    int             `json:"skipped,omitempty" doc:"The messages that key and where have passed over for this page."`
}

// QueuedMessage is the shape of [api.QueuedMessage].
type QueuedMessage struct {
	Record
	Standing
}

// Standing is the shape of [api.Standing].
type Standing struct {
	State     api.State `json:"state"`
	Attempt   int       `json:"attempt"`
	Priority  int       `json:"priority,omitempty"`
	Blocked   bool      `json:"blocked,omitempty"`
	Error     string    `json:"error"`
	Consumer  string    `json:"consumer,omitempty"`
	Until     time.Time `json:"until,omitzero" doc:"When it is due, or when its lease or grace runs out."`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	History   []Event   `json:"history"`
}

// Event is the shape of [api.Event].
type Event struct {
	State api.State `json:"state"`
	At    time.Time `json:"at"`
	Note  string    `json:"note,omitempty"`
}
