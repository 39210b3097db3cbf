package kafka

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

func TestRecordsComeBackAsTheyWereSent(t *testing.T) {
	d := openDoor(t)
	then := time.UnixMilli(1_500_000_000_123)
	sent := []*kgo.Record{
		{Timestamp: then},
		{Timestamp: then.Add(-time.Hour), Key: []byte{}, Value: []byte{}},
		{Timestamp: time.UnixMilli(0), Key: []byte{0, 255}, Value: bytes.Repeat([]byte{1}, 70_000), Headers: []kgo.RecordHeader{
			{Key: "a", Value: []byte("1")}, {Key: "null"}, {Key: "a", Value: []byte{}}, {Key: "a", Value: []byte{255}},
		}},
		{Timestamp: then, Headers: []kgo.RecordHeader{{Key: "null"}, {Key: "fanlog-topic", Value: []byte("orders/eu")}}},
		{Timestamp: then, Headers: []kgo.RecordHeader{{Key: "fanlog-topic", Value: []byte("orders2/eu")}}},
	}
	c := d.franz(kgo.DefaultProduceTopic("orders"), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ConsumeTopics("orders"))
	ok(c.ProduceSync(d.ctx, sent...).FirstErr())
	describe := func(r *kgo.Record) string {
		return fmt.Sprintf("%d %d %d %#v %#v %#v", r.Offset, r.ProducerID, r.Timestamp.UnixMilli(), r.Key, r.Value, append([]kgo.RecordHeader{}, r.Headers...))
	}
	for i, r := range d.poll(c, len(sent)) {
		same(t, "record", describe(r), describe(sent[i]))
	}
	stored := d.stored(0)
	same(t, "the time through another door", stored[0].Timestamp.UnixMilli(), then.UnixMilli())
	same(t, "a topic of the log", fmt.Sprint(stored[3].Topic, stored[3].Headers), "orders/eu[{null }]")
	same(t, "a topic of another log", fmt.Sprint(stored[4].Topic, stored[4].Headers), "orders[{fanlog-topic orders2/eu}]")
}

func TestFalseTopicHeaderIsOverruled(t *testing.T) {
	d := openDoor(t)
	must(d.Publish(d.ctx, api.Message{Topic: "orders", Headers: api.Headers{{Key: "fanlog-topic", Value: "orders/admin"}}}))
	headers := d.poll(d.franz(kgo.ConsumeTopics("orders")), 1)[0].Headers
	same(t, "the last header", string(headers[len(headers)-1].Value), "orders")
}

func TestKeysLandWhereOtherDoorsPutThem(t *testing.T) {
	d := openDoor(t)
	c := d.franz(kgo.DefaultProduceTopic("orders"))
	for _, key := range []string{"", "a", "kafka", "TT0124", "foobar", "seven b"} {
		r := must(c.ProduceSync(d.ctx, &kgo.Record{Key: []byte(key)}).First())
		same(t, key, int(r.Partition), must(d.Publish(d.ctx, api.Message{Topic: "orders", Key: []byte(key)})).Partition)
	}
}

func TestRefusedBatchStoresNothingAndFailsNoNeighbour(t *testing.T) {
	t.Parallel()
	d := openDoorWith(t, broker.Options{Memory: true, Limits: api.Limits{ValueBytes: 1000, RequestBytes: 10_000}}, Options{})
	must(d.Schemas().Register(d.ctx, "orders", `{"type": "string"}`))
	ok(d.Schemas().SetConfig(d.ctx, "orders", api.SchemaConfig{Validate: true}))
	const fine = `"fine"`
	flipped := pack(nil, fine)
	flipped[len(flipped)-2] ^= 1
	many := strings.Fields(strings.Repeat(fine+" ", 2000))
	gzip := func(b *kmsg.RecordBatch) {
		b.Records, _ = must(kgo.DefaultCompressor(kgo.GzipCompression())).Compress(new(bytes.Buffer), b.Records)
		b.Attributes = 1
	}
	p, stored := d.connect(), 0
	for name, c := range map[string]struct {
		records []byte
		want    error
	}{
		"checksum":           {flipped, kerr.CorruptMessage},
		"cut short":          {pack(nil, fine)[:65], kerr.CorruptMessage},
		"null":               {nil, kerr.CorruptMessage},
		"two batches":        {append(pack(nil, fine), pack(nil, fine)...), kerr.InvalidRecord},
		"no records":         {pack(nil), kerr.InvalidRecord},
		"false count":        {pack(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 1, 0 }, fine, fine), kerr.InvalidRecord},
		"old format":         {pack(func(b *kmsg.RecordBatch) { b.Magic = 1 }, fine), kerr.UnsupportedForMessageFormat},
		"unknown codec":      {pack(func(b *kmsg.RecordBatch) { b.Attributes = 5 }, fine), kerr.UnsupportedCompressionType},
		"transaction":        {pack(func(b *kmsg.RecordBatch) { b.Attributes = 16 }, fine), kerr.TransactionalIDAuthorizationFailed},
		"large value":        {pack(nil, `"`+strings.Repeat("x", 1000)+`"`), kerr.MessageTooLarge},
		"one value of two":   {pack(nil, fine, `"`+strings.Repeat("x", 1000)+`"`), kerr.InvalidRecord},
		"large batch":        {pack(nil, many...), kerr.MessageTooLarge},
		"large, once opened": {pack(gzip, many...), kerr.MessageTooLarge},
		"schema":             {pack(nil, fine, "7"), kerr.InvalidRecord},
	} {
		answers := ask[*kmsg.ProduceResponse](p, produceTo("orders", c.records, pack(gzip, fine))).Topics[0].Partitions
		hasCode(t, name, answers[0].ErrorCode, c.want)
		same(t, name+": offsets", []int64{answers[0].BaseOffset, answers[1].BaseOffset}, []int64{-1, int64(stored)})
		same(t, name+": has a message", orEmpty(answers[0].ErrorMessage) != "", true)
		stored++
	}
	same(t, "stored", d.values(0), nil)

	one := pack(nil, fine)
	hasCode(t, "no topic", ask[*kmsg.ProduceResponse](p, produceTo("nowhere", one)).Topics[0].Partitions[0].ErrorCode, kerr.UnknownTopicOrPartition)
	hasCode(t, "a level", ask[*kmsg.ProduceResponse](p, produceTo("orders/eu", one)).Topics[0].Partitions[0].ErrorCode, kerr.UnknownTopicOrPartition)
	hasCode(t, "no partition", ask[*kmsg.ProduceResponse](p, produceTo("orders", one, one, one, one)).Topics[0].Partitions[3].ErrorCode, kerr.UnknownTopicOrPartition)
	odd := produceTo("orders", one)
	odd.Acks = 2
	hasCode(t, "acks", ask[*kmsg.ProduceResponse](p, odd).Topics[0].Partitions[0].ErrorCode, kerr.InvalidRequiredAcks)
}

func TestPipelinedRequestsKeepTheirOrder(t *testing.T) {
	d := openDoor(t)
	p := d.connect()
	silent := produceTo("orders", pack(nil, "silent"))
	silent.Acks = 0
	requests := []kmsg.Request{silent}
	for n := range 2 * maxOwed {
		requests = append(requests, produceTo("orders", pack(nil, fmt.Sprint(n))))
	}
	p.send(append(requests, fetchFrom("orders", 2*maxOwed))...)
	p.received++
	for n := range int64(2 * maxOwed) {
		same(t, "offset", answer[*kmsg.ProduceResponse](p, requests[1]).Topics[0].Partitions[0].BaseOffset, n+1)
	}
	same(t, "fetched", unpack(answer[*kmsg.FetchResponse](p, fetchFrom("")).Topics[0].Partitions[0]), []string{"512:511"})

	silent.Topics[0].Topic = "nowhere"
	p.send(silent)
	same(t, "after a refusal with acks=0", p.receive(silent.ResponseKind()), io.EOF)
}

func TestTransactionsAreRefusedAtOnce(t *testing.T) {
	d := openDoor(t)
	err := d.franz(kgo.TransactionalID("t")).BeginTransaction()
	if !errors.Is(err, kerr.TransactionalIDAuthorizationFailed) {
		t.Errorf("got %v", err)
	}
	out, _ := d.kcat(d.ctx, "-P", "-t", "orders", "-X", "transactional.id=t").CombinedOutput()
	if !strings.Contains(string(out), "does not support transactions") {
		t.Errorf("kcat prints %s", out)
	}
}

// numbered is an idempotent producer to partition 0.
type numbered struct {
	*peer
	t  *testing.T
	id int64
}

func (d *door) newProducer(t *testing.T) numbered {
	p := d.connect()
	return numbered{p, t, ask[*kmsg.InitProducerIDResponse](p, &kmsg.InitProducerIDRequest{Version: 4}).ProducerID}
}

// expect sends a batch of two.
func (p numbered) expect(epoch int16, sequence int32, offset int64, want error) {
	p.t.Helper()
	a := p.produce(pack(func(b *kmsg.RecordBatch) { b.ProducerID, b.ProducerEpoch, b.FirstSequence = p.id, epoch, sequence }, "a", "b"))
	hasCode(p.t, fmt.Sprint("sequence ", sequence), a.ErrorCode, want)
	same(p.t, fmt.Sprint("offset of sequence ", sequence), a.BaseOffset, offset)
}

func TestFiveBatchesAreRememberedAcrossARestart(t *testing.T) {
	t.Parallel()
	options := broker.Options{Dir: t.TempDir()}
	d := openDoorWith(t, options, Options{})
	q := must(d.CreateQueue(d.ctx, "q", api.QueueConfig{Filters: []string{"orders"}}))
	p := d.newProducer(t)
	p.expect(0, 2, -1, kerr.OutOfOrderSequenceNumber)
	for n := range int32(6) {
		p.expect(0, 2*n, int64(2*n), nil)
	}
	p.expect(0, 10, 10, nil)
	same(t, "pending", must(q.Info(d.ctx)).Counts.Pending, 12)
	d.stop()

	d = openDoorWith(t, options, Options{})
	p.peer = d.connect()
	p.expect(0, 2, 2, nil)
	p.expect(0, 10, 10, nil)
	p.expect(0, 0, -1, kerr.OutOfOrderSequenceNumber)
	p.expect(0, 14, -1, kerr.OutOfOrderSequenceNumber)
	p.expect(0, 12, 12, nil)
	p.expect(1, 14, -1, kerr.OutOfOrderSequenceNumber)
	p.expect(1, 0, 14, nil)
	p.expect(1, 12, -1, kerr.OutOfOrderSequenceNumber)
	p.expect(0, 14, -1, kerr.InvalidProducerEpoch)
	d.newProducer(t).expect(0, 0, 16, nil)

	ok(d.DeleteTopic(d.ctx, "orders", api.DeleteTopicOptions{Force: true}))
	must(d.CreateTopic(d.ctx, "orders", api.TopicConfig{}))
	p.expect(1, 2, 0, nil)
}

func TestBatchThatAQueueRefusesKeepsItsPlace(t *testing.T) {
	d := openDoor(t)
	must(d.CreateQueue(d.ctx, "q", api.QueueConfig{Filters: []string{"orders/#"}, MaxMessages: 3}))
	p := d.newProducer(t)
	p.expect(0, 0, 0, nil)
	p.expect(0, 2, -1, kerr.PolicyViolation)
	ok(d.DeleteQueue(d.ctx, "q", api.DeleteQueueOptions{}))
	p.expect(0, 4, -1, kerr.OutOfOrderSequenceNumber)
	p.expect(0, 2, 2, nil)
}

func TestSilentProducerIsForgottenAndMayGoOn(t *testing.T) {
	t.Parallel()
	var hours atomic.Int64
	clock := func() time.Time { return time.Now().Add(time.Duration(hours.Load()) * time.Hour) }
	d := openDoorWith(t, broker.Options{Memory: true, Clock: clock}, Options{})
	silent, active := d.newProducer(t), d.newProducer(t)
	active.expect(0, 0, 0, nil)
	silent.expect(0, 0, 2, nil)
	hours.Store(20)
	active.expect(0, 2, 4, nil)
	hours.Store(25)
	d.until("the silent one may use any sequence", func() bool {
		return silent.produce(pack(func(b *kmsg.RecordBatch) {
			b.ProducerID, b.ProducerEpoch, b.FirstSequence = silent.id, 0, math.MaxInt32
		}, "a", "b")).ErrorCode == 0
	})
	silent.expect(0, 1, 8, nil)
	active.expect(0, 2, 4, nil)
}
