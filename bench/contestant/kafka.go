package contestant

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// FanlogByKafka is [Fanlog] through its Kafka door. It takes only layouts with partitions.
var FanlogByKafka = &Contestant{
	Name:       "fanlog-kafka",
	Durability: Fanlog.Durability,
	Method: "franz-go, idempotent and with acks=all as by default, but without compression, which package client has not either: " +
		"ProduceSync; PollRecords and CommitRecords for a group.",
	locate: buildFanlog,
	driver: kafkaDriver{},
}

type kafkaDriver struct{}

func (kafkaDriver) arguments(dir, address string) ([]string, error) {
	return []string{"serve", "--data", filepath.Join(dir, "data"), "--http", "127.0.0.1:0", "--mqtt", "off", "--resp", "off", "--kafka", address}, nil
}

func (kafkaDriver) dial(ctx context.Context, address string) (Conn, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return nil, err
	}
	if err := client.Ping(ctx); err != nil {
		client.Close()
		return nil, err
	}
	return &kafkaConn{address: address, client: client}, nil
}

type kafkaConn struct {
	address string
	client  *kgo.Client
	members []*kgo.Client
	records []kgo.Record
	batch   []*kgo.Record
}

func (c *kafkaConn) Close() {
	for _, client := range append(c.members, c.client) {
		client.Close()
	}
}

func (c *kafkaConn) Declare(ctx context.Context, l Layout) error {
	if l.Partitions == 0 {
		return errors.New("the Kafka door has only topics with partitions")
	}
	_, err := kadm.NewClient(c.client).CreateTopic(ctx, int32(l.Partitions), 1, nil, l.Topic)
	return err
}

func (c *kafkaConn) Publish(ctx context.Context, l Layout, messages []Message) error {
	c.records, c.batch = c.records[:0], c.batch[:0]
	for _, m := range messages {
		c.records = append(c.records, kgo.Record{Topic: l.Topic, Key: m.Key, Value: m.Value})
	}
	for i := range c.records {
		c.batch = append(c.batch, &c.records[i])
	}
	return c.client.ProduceSync(ctx, c.batch...).FirstErr()
}

func (c *kafkaConn) Stored(ctx context.Context, l Layout) (n int64, err error) {
	ends, err := kadm.NewClient(c.client).ListEndOffsets(ctx, l.Topic)
	ends.Each(func(end kadm.ListedOffset) { n += end.Offset })
	return n, errors.Join(err, ends.Error())
}

func (c *kafkaConn) Reader(_ context.Context, l Layout, n int) (Reader, error) {
	member, err := kgo.NewClient(kgo.SeedBrokers(c.address), kgo.ConsumerGroup(l.ReaderName(n)), kgo.ConsumeTopics(l.Topic), kgo.DisableAutoCommit())
	if err != nil {
		return nil, err
	}
	c.members = append(c.members, member)
	return func(ctx context.Context, limit int, see func(Received)) (func() error, error) {
		waiting, cancel := context.WithTimeout(ctx, Patience)
		defer cancel()
		fetches := member.PollRecords(waiting, limit)
		var last []*kgo.Record
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			for _, r := range p.Records {
				see(Received{Value: r.Value})
			}
			last = append(last, p.Records[max(len(p.Records)-1, 0):]...)
		})
		return func() error { return member.CommitRecords(ctx, last...) }, fetches.Err()
	}, nil
}
