package jsonform

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func TestRefusalsNameTheField(t *testing.T) {
	for _, c := range []struct {
		into       any
		data, want string
	}{
		{new(QueueConfig), `{"filter": ["a"]}`, `unknown field "filter": did you mean "filters"?`},
		{new(QueueConfig), `{"backoff": {"zzz": 1}}`, `backoff: unknown field "zzz": use one of initial, max`},
		{new(QueueConfig), `{"lease": 30}`, `lease: "30" is not a duration`},
		{new(QueueConfig), `{"max_bytes": "lots"}`, `max_bytes: "lots" is not a size`},
		{new(QueueConfig), `{"filters": "a/#"}`, `filters: expected a list, not "a/#"`},
		{new(QueueConfig), `{"max_attempts": 1.5}`, `max_attempts: expected a whole number, not 1.5`},
		{new(QueueConfig), `{"match_headers": {"v": 2}}`, `match_headers."v": 2 is not a string`},
		{new(QueueConfig), `[]`, `expected an object, not []`},
		{new(QueueConfig), `{"lease": }`, `this is not JSON`},
		{new(QueueConfig), `{} {}`, `this is not JSON`},
		{new(Batch), `{"messages": [{}, {"valeu": ""}]}`, `messages[1]: unknown field "valeu": did you mean "value"?`},
		{new(Batch), `{"messages": [{"value": {"id": 1}}]}`, `messages[0].value: expected a string`},
		{new(Batch), `{"messages": [{"value_base64": "?"}]}`, `messages[0].value_base64: expected a string of base64`},
		{new(Batch), `{"messages": [{"headers": {"n": 1}}]}`, `messages[0].headers: the value of header "n" is not a string`},
		{new(Batch), `{"messages": [{"headers": [{"name": "n"}]}]}`, `unknown field "name"`},
		{new(Batch), `{"messages": [{"deliver_at": "noon"}]}`, `messages[0].deliver_at: expected a time`},
		{new(Batch), "{\"messages\": [{\"value\": \"\xff\"}]}", `not UTF-8`},
		{new(Release), `{"receipts": ["x"]}`, `receipts[0]: "x" is not a receipt`},
		{new(Commit), `{"offsets": {"t": {"first": 1}}}`, `offsets."t": expected whole numbers by partition`},
	} {
		if err := Decode([]byte(c.data), c.into); !errors.Is(err, api.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.data, err, c.want)
		}
	}
}

func TestLongListIsRefusedBeforeItIsBuilt(t *testing.T) {
	list := func(n int, item string) []byte {
		return []byte(`{"filters": [` + strings.Repeat(item+",", n-1) + item + `]}`)
	}
	var config QueueConfig
	if err := Decode(list(MaxItems+1, `""`), &config); !errors.Is(err, api.ErrTooLarge) || config.Filters != nil {
		t.Errorf("got %v and %d filters", err, len(config.Filters))
	}
	if err := Decode(list(MaxItems, `"\","`), &config); err != nil || len(config.Filters) != MaxItems {
		t.Errorf("at the limit, with commas in strings: got %v and %d filters", err, len(config.Filters))
	}
}

func decoded[T any](t *testing.T, data string) (shape T) {
	t.Helper()
	if err := Decode([]byte(data), &shape); err != nil {
		t.Fatal(err)
	}
	return shape
}

func TestZeroMeansNoneAndAbsentMeansUnchanged(t *testing.T) {
	got := api.QueueConfig{Filters: []string{"a"}, Lease: time.Minute, TTL: time.Hour, Backoff: api.Backoff{Max: time.Hour}}
	err := decoded[QueueConfig](t, "\ufeff"+`{"filters": [], "ttl": 0, "grace": "0s", "max_attempts": 0, "max_bytes": 0,
		"max_active": 0, "max_messages": 0, "expires_after": 0, "keep_completed": 0, "backoff": {"initial": 0}, "match_headers": {"type": "paid"}}`+"\r\n").Apply(&got)
	want := api.QueueConfig{
		Lease: time.Minute, Grace: api.None, MaxAttempts: api.None, MaxBytes: api.None, KeepCompleted: api.None,
		MaxActive: api.None, MaxMessages: api.None, TTL: api.None, ExpiresAfter: api.None,
		Backoff: api.Backoff{Initial: api.None, Max: time.Hour}, MatchHeaders: api.HeaderMatch{"type": {"paid"}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestTopicSettingsHaveTwoSpellings(t *testing.T) {
	got, err := decoded[TopicConfig](t, `{"num_partitions": 4, "retention_hours": 0.5, "retention_bytes": 0}`).API()
	if want := (api.TopicConfig{Partitions: 4, Retention: 30 * time.Minute, RetentionBytes: api.None}); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, data := range []string{
		`{"partitions": 0}`, `{"partitions": 1, "num_partitions": 2}`, `{"retention": "1h", "retention_hours": 2}`,
		`{"retention_hours": -3}`, `{"retention_hours": 1e30}`,
	} {
		if _, err := decoded[TopicConfig](t, data).API(); !errors.Is(err, api.ErrInvalid) {
			t.Errorf("%s: got %v", data, err)
		}
	}
}

func TestRecordsAreWrittenPlainlyWherePossible(t *testing.T) {
	const stamp = `"timestamp":"0001-01-01T00:00:00Z"`
	for want, record := range map[string]api.Record{
		`{"topic":"a","value":null,` + stamp + `}`: {Topic: "a", Partition: -1, Offset: -1},
		`{"topic":"a","value":"",` + stamp + `}`:   {Topic: "a", Value: []byte{}, Partition: -1, Offset: -1},
		`{"topic":"a","key":"","value":"v","headers":{"z":"1","a":"2"},` + stamp + `,"partition":0,"offset":0}`: {
			Topic: "a", Key: []byte{}, Value: []byte("v"), Headers: api.Headers{{Key: "z", Value: "1"}, {Key: "a", Value: "2"}},
		},
		`{"topic":"a","key_base64":"/w==","value_base64":"/g==","headers":[{"key":"h","value":"1"},{"key":"h","value_base64":"/w=="}],` + stamp + `}`: {
			Topic: "a", Key: []byte{0xff}, Value: []byte{0xfe}, Partition: -1, Offset: -1,
			Headers: api.Headers{{Key: "h", Value: "1"}, {Key: "h", Value: "\xff"}},
		},
	} {
		if got, err := json.Marshal(FromRecord(record)); err != nil || string(got) != want {
			t.Errorf("got  %s, %v\nwant %s", got, err, want)
		}
	}
}
