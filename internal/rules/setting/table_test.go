package setting

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func TestEachFieldHasOneRowOfItsOwn(t *testing.T) {
	checkRows(t, Queue, api.QueueConfig{Filters: []string{"a"}, MatchHeaders: api.HeaderMatch{"k": nil}, Since: time.Unix(1, 0), DeadLetter: api.DeadLetter{Queue: "d"}})
	checkRows(t, Topic, api.TopicConfig{})
}

// checkRows starts from a config that has only what a row cannot set.
func checkRows[C any](t *testing.T, table Table[C], c C) {
	for i := range table {
		if r := &table[i]; r.Type != List {
			if !r.Get(&c).IsZero() {
				t.Errorf("%s has the field of an earlier row", r.Name)
			}
			r.Set(&c, Value{Number: 1, Text: "a"})
		}
	}
	for field, value := range reflect.ValueOf(c).Fields() {
		if value.IsZero() {
			t.Errorf("%T.%s has no row", c, field.Name)
		}
	}
}

func TestDefaultBackoffGivesWayToTheHalfThatIsNamed(t *testing.T) {
	for given, want := range map[api.Backoff]api.Backoff{
		{}:                      {Initial: time.Second, Max: 5 * time.Minute},
		{Initial: time.Hour}:    {Initial: time.Hour, Max: time.Hour},
		{Max: time.Millisecond}: {Initial: time.Millisecond, Max: time.Millisecond},
		{Initial: api.None}:     {Initial: api.None, Max: 5 * time.Minute},
	} {
		if got, err := ResolveQueue(api.QueueConfig{Backoff: given}, Queue.Defaults()); err != nil || got.Backoff != want {
			t.Errorf("%+v resolves to %+v, %v", given, got.Backoff, err)
		}
	}
}

func TestRefusalsNameTheSettingAndItsValue(t *testing.T) {
	for want, c := range map[string]api.QueueConfig{
		`order cannot be "x": use one of none, key`:          {Order: "x"},
		"lease cannot be 1µs: it must be at least 1ms":       {Lease: time.Microsecond},
		"backoff.max cannot be -1s: it must be at least 1µs": {Backoff: api.Backoff{Max: -time.Second}},
		"ttl cannot be -1m0s: it must not be negative":       {TTL: -time.Minute},
		"max_attempts cannot be -2: it must not be negative": {MaxAttempts: -2},
	} {
		if _, err := ResolveQueue(c, Queue.Defaults()); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestOnlyWhatIsGivenCanContradict(t *testing.T) {
	current, err := ResolveQueue(api.QueueConfig{Filters: []string{"a", "b"}, ExcludeFrom: "me", TTL: time.Hour}, Queue.Defaults())
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		given api.QueueConfig
		want  []string
	}{
		{api.QueueConfig{}, nil},
		{api.QueueConfig{Filters: []string{"b", "a"}, MaxActive: api.None, Lease: 30 * time.Second}, nil},
		{api.QueueConfig{Filters: []string{"a"}, Backoff: api.Backoff{Initial: time.Hour, Max: time.Hour}, TTL: api.None}, []string{"filters", "backoff", "ttl"}},
	} {
		if got := Queue.Contradicted(current, c.given); !slices.Equal(got, c.want) {
			t.Errorf("%+v contradicts %q, want %q", c.given, got, c.want)
		}
	}
}
