package server

import (
	"reflect"
	"testing"

	"github.com/fanlog/fanlog/api"
)

func TestTheFileDeclaresDeadLetters(t *testing.T) {
	s := newSite(t)
	want := func(name string, target api.DeadLetter) {
		t.Helper()
		q, err := s.Queue(t.Context(), name)
		succeed(t, err)
		if info, err := q.Info(t.Context()); err != nil || !reflect.DeepEqual(info.Config.DeadLetter, target) {
			t.Errorf("%s has %+v, %v", name, info.Config.DeadLetter, err)
		}
	}
	s.file("queues:\n- {name: a, dead_letter: {queue: b}}\n- {name: b, dead_letter: {queue: a, on: [expired, failed]}}")
	want("a", api.DeadLetter{Queue: "b", On: []api.DeadReason{api.DeadFailed}})
	want("b", api.DeadLetter{Queue: "a", On: []api.DeadReason{api.DeadFailed, api.DeadExpired}})
	s.file("queues:\n- {name: a, dead_letter: {queue: c, on: dropped}}\n- b\n- c")
	want("a", api.DeadLetter{Queue: "c", On: []api.DeadReason{api.DeadDropped}})
	want("b", api.DeadLetter{})
	expectError(t, s.tryFile("queues:\n- b\n- {name: a, dead_letter: {queue: missing}}"), api.ErrInvalid, "line 3")
}

func TestTheFileDeclaresSchedules(t *testing.T) {
	s := newSite(t)
	const message = "  message: {queue: q, key: 7, value: '{\"full\": true}', ttl: 1h, headers: {b: 1, a: two}}\nqueues: [q]"
	want := func(cron, timezone string) {
		t.Helper()
		info, err := s.Schedules().Get(t.Context(), "nightly")
		m := info.Config.Message
		if err != nil || info.Config.Cron != cron || info.Config.Timezone != timezone || string(m.Key)+string(m.Value) != `7{"full": true}` ||
			!reflect.DeepEqual(m.Headers, api.Headers{{Key: "b", Value: "1"}, {Key: "a", Value: "two"}}) {
			t.Fatalf("the schedule is %+v, %v", info, err)
		}
	}
	s.file("schedules:\n- name: nightly\n  cron: 30 2 * * *\n" + message)
	want("30 2 * * *", "UTC")

	// What was changed by other means stays.
	info, err := s.Schedules().Get(t.Context(), "nightly")
	succeed(t, err)
	info.Config.Timezone = "Asia/Tokyo"
	_, err = s.Schedules().Set(t.Context(), "nightly", info.Config)
	succeed(t, err)
	s.file("schedules:\n- name: nightly\n  cron: '@daily'\n" + message)
	want("@daily", "Asia/Tokyo")

	expectError(t, s.tryFile("schedules:\n- name: nightly\n  cron: 0 25 * * *\n"+message), api.ErrInvalid, `line 2 of the configuration, schedule "nightly": cron's field 2`)
	s.file("queues: [q]")
	_, err = s.Schedules().Get(t.Context(), "nightly")
	expectError(t, err, api.ErrNotFound, "")
}
