package jsonform

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

// TestRoundTripLosesNothing fills every field by reflection, so that one added
// to package api fails here until it has a shape.
func TestRoundTripLosesNothing(t *testing.T) {
	roundTrip(t, fromMessage, Message.API)
	roundTrip(t, func(messages []api.Message) Batch { return Batch{Messages: each(messages, fromMessage)} }, Batch.API)
	roundTrip(t, FromPublishResult, never(PublishResult.API))
	mirrors[SubscribeConfig, api.SubscribeConfig](t)
	roundTrip(t, FromQueueConfig, QueueConfig.API)
	mirrors[QueueList, []api.QueueInfo](t)
	roundTrip(t, FromPullOptions, never(PullOptions.API), func(o *api.PullOptions) { o.Streaming, o.Buffer = false, nil })
	roundTrip(t, FromDeliveries, API[[]api.Delivery, Deliveries])
	roundTrip(t, From[Fail, api.Failure], never(Fail.Failure))
	mirrors[BrowseOptions, api.BrowseOptions](t)
	mirrors[BrowsePage, api.BrowsePage](t)
	mirrors[RetryOptions, api.RetryOptions](t)
	mirrors[PurgeOptions, api.PurgeOptions](t)
	mirrors[ReplayOptions, api.ReplayOptions](t)
	roundTrip(t, FromTopicConfig, TopicConfig.API)
	roundTrip(t, FromTopicInfo, TopicInfo.API)
	mirrors[DeleteQueueOptions, api.DeleteQueueOptions](t)
	mirrors[DeleteTopicOptions, api.DeleteTopicOptions](t)
	roundTrip(t, From[ReadOptions, api.ReadOptions], API[api.ReadOptions, ReadOptions], func(o *api.ReadOptions) { o.Extras = false })
	mirrors[ReadPage, api.ReadPage](t)
	mirrors[Page, api.Page](t)
	mirrors[JoinOptions, api.JoinOptions](t)
	mirrors[PollOptions, api.PollOptions](t)
	mirrors[PollResult, api.PollResult](t)
	mirrors[Offsets, api.Offsets](t)
	mirrors[ResetOptions, api.ResetOptions](t)
	mirrors[GroupInfo, api.GroupInfo](t)
	mirrors[Schema, api.Schema](t)
	roundTrip(t, FromSchemaConfig, SchemaConfig.API)
	mirrors[WhyQuery, api.WhyQuery](t)
	mirrors[Explanation, api.Explanation](t)
	mirrors[RoleList, []api.Role](t)
	mirrors[UserBatch, []api.UserConfig](t)
	mirrors[UserList, []api.User](t)
	mirrors[NewToken, api.TokenOptions](t)
	mirrors[AuditOptions, api.AuditOptions](t)
	mirrors[AuditPage, api.AuditPage](t)
	mirrors[ConnectionList, []api.Connection](t)
	mirrors[ClusterStatus, api.ClusterStatus](t)
	mirrors[Status, api.Status](t)
	mirrors[QueueRankOptions, api.QueueRankOptions](t)
	mirrors[QueueRanking, api.QueueRanking](t)
	mirrors[GroupRankOptions, api.GroupRankOptions](t)
	mirrors[GroupRanking, api.GroupRanking](t)
	mirrors[ErrorGroups, api.ErrorGroups](t)
	mirrors[AccessQuery, api.AccessQuery](t)
	mirrors[AccessReport, api.AccessReport](t)
	roundTrip(t, func(e api.Error) Problem { return FromError(&e) }, never(func(p Problem) api.Error { return *p.API() }))
}

// fromMessage is what a publisher does, in any language.
func fromMessage(m api.Message) Message {
	return Message{
		Topic: m.Topic, Queue: m.Queue, Key: FromKey(m.Key), Value: FromValue(m.Value),
		Headers: Headers(m.Headers), From: m.From, Timestamp: WritableTime(m.Timestamp), Partition: m.Partition,
		DeliverAt: WritableTime(m.DeliverAt), DeliverAfter: Duration(m.DeliverAfter), TTL: Duration(m.TTL),
		Priority: m.Priority, DedupID: m.DedupID, RequireStored: m.RequireStored, Retain: m.Retain,
		ReplyFields: FromReplyFields(m.ReplyTo, m.CorrelationID),
	}
}

func mirrors[Shape, Value any](t *testing.T) { roundTrip(t, From[Shape, Value], API[Value, Shape]) }

func never[Shape, Value any](convert func(Shape) Value) func(Shape) (Value, error) {
	return func(shape Shape) (Value, error) { return convert(shape), nil }
}

func roundTrip[Value, Shape any](t *testing.T, from func(Value) Shape, back func(Shape) (Value, error), adjust ...func(*Value)) {
	t.Run(reflect.TypeFor[Shape]().Name(), func(t *testing.T) {
		for seed := range uint64(200) {
			var want Value
			fill(rand.New(rand.NewPCG(seed, 0)), reflect.ValueOf(&want).Elem(), "")
			for _, change := range adjust {
				change(&want)
			}
			data, err := json.Marshal(from(want))
			if err != nil {
				t.Fatal(err)
			}
			var shape Shape
			if err := Decode(data, &shape); err != nil {
				t.Fatalf("seed %d: %v in %s", seed, err, data)
			}
			if got, err := back(shape); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d: through %s\ngot  %+v, %v\nwant %+v", seed, data, got, err, want)
			}
		}
	})
}

func fill(r *rand.Rand, v reflect.Value, name string) {
	anyBytes := []string{"", "a", "é \"<\n", "\xff\x00"}
	switch to := v.Addr().Interface().(type) {
	case *time.Time:
		if r.IntN(3) > 0 {
			*to = time.Unix(r.Int64N(4e9), r.Int64N(1e9)).UTC()
		}
	case *[]byte:
		if name != "Key" || r.IntN(3) > 0 {
			*to = []byte(anyBytes[r.IntN(len(anyBytes))])
		}
	case *api.Envelope: // which crosses other doors only in an export
	case *api.Header:
		*to = api.Header{Key: anyBytes[r.IntN(len(anyBytes))], Value: anyBytes[r.IntN(len(anyBytes))]}
	default:
		fillByKind(r, v, name)
	}
}

func fillByKind(r *rand.Rand, v reflect.Value, name string) {
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(r.IntN(2) == 0)
	case reflect.Uint8, reflect.Uint64:
		v.SetUint(r.Uint64N(256))
	case reflect.Int, reflect.Int64:
		v.SetInt([]int64{0, api.None, api.Earliest, 7, r.Int64N(1 << 30), r.Int64() >> (64 - v.Type().Bits())}[r.IntN(6)])
	case reflect.String:
		v.SetString([]string{"", "a", fmt.Sprint("é \"<\n", r.IntN(100))}[r.IntN(3)])
	case reflect.Pointer:
		if r.IntN(2) == 0 {
			v.Set(reflect.New(v.Type().Elem()))
			fill(r, v.Elem(), name)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			fill(r, value, field.Name)
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fallthrough
	case reflect.Array:
		for i := range v.Len() {
			fill(r, v.Index(i), name)
		}
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(r, key, name)
		fill(r, value, name)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	}
}
