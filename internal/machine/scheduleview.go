package machine

import (
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// ScheduleName is a schedule's, with that of its namespace.
type ScheduleName struct{ Namespace, Name string }

// Schedule returns a copy of one, or a zero one if there is none of that name.
func (v View) Schedule(n Namespace, name string) Schedule { return v.m.schedule(n.state, name) }

// Schedules names those on a page, which must have a limit.
func (View) Schedules(n Namespace, page api.Page) (names []string) {
	n.state.schedules.wakeAt.Ascend(max(page.Prefix, page.After), func(name string, _ record.Time) bool {
		if !strings.HasPrefix(name, page.Prefix) {
			return false
		}
		if name != page.After {
			names = append(names, name)
		}
		return len(names) < page.Limit
	})
	return names
}

// CountSchedules counts all of a namespace, and those whose messages are being refused.
func (View) CountSchedules(n Namespace) (all, refused int) {
	return n.state.schedules.wakeAt.Len(), n.state.schedules.refused.Len()
}

// RefusedSchedules names the first of those whose messages are being refused.
func (View) RefusedSchedules(n Namespace, limit int) (names []string) {
	n.state.schedules.refused.Scan(func(name string) bool {
		names = append(names, name)
		return len(names) < limit
	})
	return names
}

// NextAlarm returns when a schedule is next due, or zero for never.
func (v View) NextAlarm() record.Time {
	first, _ := v.m.alarms.Min()
	return first.at
}

// DueSchedules names the first of those that are due.
func (v View) DueSchedules(now record.Time, limit int) (due []ScheduleName) {
	v.m.alarms.Scan(func(a alarm) bool {
		if a.at <= now {
			due = append(due, ScheduleName{a.namespace.name, a.name})
		}
		return a.at <= now && len(due) < limit
	})
	return due
}
