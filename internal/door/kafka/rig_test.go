package kafka

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"os"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(childVariable); dir != "" {
		serveAsChild(dir)
	}
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/rcrowley/go-metrics.(*meterArbiter).tick"))
}

// patience is how long a test waits for what should come at once.
const patience = 30 * time.Second

func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	ok(err)
	return value
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// hasCode takes what it wants from franz-go's list, and not from the door's.
func hasCode(t testing.TB, what string, got int16, want error) {
	t.Helper()
	same(t, what, kerr.ErrorForCode(got), want)
}

// door is a running server with the topic "orders", of three partitions.
type door struct {
	api.Broker
	core *broker.Broker
	t    testing.TB
	ctx  context.Context
	addr string
	stop func()
}

func openDoor(t *testing.T) *door {
	t.Parallel()
	return openDoorWith(t, broker.Options{Memory: true}, Options{})
}

func openDoorWith(t testing.TB, options broker.Options, doorOptions Options) *door {
	b, l := must(broker.Open(options)), must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	s, served := New(b, doorOptions), make(chan error, 1)
	go func() { served <- s.Serve(l) }()
	d := &door{Broker: b.Namespace(""), core: b, t: t, ctx: ctx, addr: l.Addr().String(), stop: sync.OnceFunc(func() {
		cancel()
		ok(s.Shutdown(context.Background()))
		ok(<-served)
		ok(b.Close())
		if used := b.Buffers().Used(); used != 0 {
			t.Errorf("%d bytes are still charged to the budget", used)
		}
	})}
	t.Cleanup(d.stop)
	must(d.EnsureTopic(ctx, "orders", api.TopicConfig{Partitions: 3}))
	return d
}

// franz returns a client with default settings but for those given.
func (d *door) franz(options ...kgo.Opt) *kgo.Client {
	c := must(kgo.NewClient(append(options, kgo.SeedBrokers(d.addr))...))
	d.t.Cleanup(c.Close)
	return c
}

func (d *door) poll(c *kgo.Client, count int) (records []*kgo.Record) {
	d.t.Helper()
	for len(records) < count {
		fetches := c.PollFetches(d.ctx)
		if err := fetches.Err(); err != nil {
			d.t.Fatalf("after %d of %d records: %v", len(records), count, err)
		}
		records = append(records, fetches.Records()...)
	}
	return records
}

// stored returns all of one partition of "orders".
func (d *door) stored(partition int) []api.Record {
	topic := must(d.Topic(d.ctx, "orders"))
	return must(topic.Read(d.ctx, api.ReadOptions{Partition: partition, Offset: api.Earliest, Limit: api.MaxPull})).Messages
}

func (d *door) values(partition int) (values []string) {
	for _, r := range d.stored(partition) {
		values = append(values, string(r.Value))
	}
	return values
}

// fill publishes the numbers [from, to) to the partitions in turn.
func (d *door) fill(from, to int) (values []string) {
	var messages []api.Message
	for n := from; n < to; n++ {
		values = append(values, fmt.Sprintf("%04d", n))
		messages = append(messages, api.Message{Topic: "orders", Partition: new(n % 3), Value: []byte(values[n-from])})
	}
	must(d.PublishBatch(d.ctx, messages))
	return values
}

// until looks again and again, for what other programs bring about.
func (d *door) until(what string, holds func() bool) {
	d.t.Helper()
	for !holds() {
		select {
		case <-time.After(5 * time.Millisecond):
		case <-d.ctx.Done():
			d.t.Fatalf("still waiting until %s", what)
		}
	}
}

// peer is a bare connection to the door.
type peer struct {
	net.Conn
	sent, received int32
}

func (d *door) connect() *peer {
	socket := must(net.Dial("tcp", d.addr))
	ok(socket.SetDeadline(time.Now().Add(patience)))
	d.t.Cleanup(func() { socket.Close() })
	return &peer{Conn: socket}
}

// connectAsJava names its software, as Java's client does.
func (d *door) connectAsJava() *peer {
	p := d.connect()
	ask[*kmsg.ApiVersionsResponse](p, &kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: "apache-kafka-java", ClientSoftwareVersion: "4.0"})
	return p
}

// send writes requests all at once.
func (p *peer) send(requests ...kmsg.Request) {
	var frames []byte
	for _, r := range requests {
		p.sent++
		frames = append(frames, kmsg.NewRequestFormatter(kmsg.FormatterClientID("bare")).AppendRequest(nil, r, p.sent)...)
	}
	must(p.Write(frames))
}

// receive reads the next reply, which must be to the next request.
func (p *peer) receive(response kmsg.Response) error {
	var size uint32
	if err := binary.Read(p, binary.BigEndian, &size); err != nil {
		return err
	}
	frame := make([]byte, size)
	must(io.ReadFull(p, frame))
	p.received++
	if int32(binary.BigEndian.Uint32(frame)) != p.received {
		return fmt.Errorf("got the reply to request %d in place of %d", binary.BigEndian.Uint32(frame), p.received)
	}
	frame = frame[4:]
	if response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16() {
		frame = frame[1:]
	}
	return response.ReadFrom(frame)
}

func answer[R kmsg.Response](p *peer, request kmsg.Request) R {
	response := request.ResponseKind()
	ok(p.receive(response))
	return response.(R)
}

func ask[R kmsg.Response](p *peer, request kmsg.Request) R {
	p.send(request)
	return answer[R](p, request)
}

// pack encodes a batch with kmsg, once change has had its way with it.
func pack(change func(*kmsg.RecordBatch), values ...string) []byte {
	b := kmsg.RecordBatch{Magic: 2, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: int32(len(values)), LastOffsetDelta: int32(len(values) - 1)}
	for i, v := range values {
		r := kmsg.Record{OffsetDelta: int32(i), Value: []byte(v)}
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		b.Records = r.AppendTo(b.Records)
	}
	if change != nil {
		change(&b)
	}
	b.Length = int32(len(b.AppendTo(nil)) - 12)
	b.CRC = int32(crc32.Checksum(b.AppendTo(nil)[21:], crc32.MakeTable(crc32.Castagnoli)))
	return b.AppendTo(nil)
}

// produceTo has a batch for each partition from 0 on.
func produceTo(topic string, batches ...[]byte) *kmsg.ProduceRequest {
	t := kmsg.ProduceRequestTopic{Topic: topic}
	for i, b := range batches {
		t.Partitions = append(t.Partitions, kmsg.ProduceRequestTopicPartition{Partition: int32(i), Records: b})
	}
	return &kmsg.ProduceRequest{Version: 9, Acks: -1, Topics: []kmsg.ProduceRequestTopic{t}}
}

func (p *peer) produce(records []byte) kmsg.ProduceResponseTopicPartition {
	return ask[*kmsg.ProduceResponse](p, produceTo("orders", records)).Topics[0].Partitions[0]
}

// fetchFrom has an offset for each partition from 0 on.
func fetchFrom(topic string, offsets ...int64) *kmsg.FetchRequest {
	t := kmsg.FetchRequestTopic{Topic: topic}
	for i, o := range offsets {
		t.Partitions = append(t.Partitions, kmsg.FetchRequestTopicPartition{Partition: int32(i), FetchOffset: o, PartitionMaxBytes: 1 << 20})
	}
	return &kmsg.FetchRequest{Version: 12, MinBytes: 1, MaxBytes: 1 << 20, SessionEpoch: -1, Topics: []kmsg.FetchRequestTopic{t}}
}

// unpack returns "offset:value" for each record, as franz-go reads them.
func unpack(p kmsg.FetchResponseTopicPartition) (records []string) {
	fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &p, kgo.DefaultDecompressor(), nil)
	ok(fetched.Err)
	for _, r := range fetched.Records {
		records = append(records, fmt.Sprintf("%d:%s", r.Offset, r.Value))
	}
	return records
}
