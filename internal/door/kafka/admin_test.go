package kafka

import (
	"errors"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
)

func (d *door) config(name string) api.TopicConfig {
	return must(must(d.Topic(d.ctx, name)).Info(d.ctx)).Config
}

func TestTopicsAreCreatedAlteredAndDeleted(t *testing.T) {
	d := openDoor(t)
	admin := kadm.NewClient(d.franz())
	must(admin.CreateTopic(d.ctx, 2, -1, map[string]*string{"retention.ms": new("60000"), "compression.type": new("zstd")}, "users"))
	want := api.TopicConfig{Partitions: 2, Retention: time.Minute, RetentionBytes: api.None, Compression: api.CompressionZstd, Cleanup: api.CleanupDelete, DeleteRetention: 24 * time.Hour}
	same(t, "created", d.config("users"), want)

	changes := []kadm.AlterConfig{{Name: "retention.bytes", Value: new("4096")}, {Op: kadm.DeleteConfig, Name: "retention.ms"}}
	ok(must(admin.ValidateAlterTopicConfigs(d.ctx, changes, "users"))[0].Err)
	ok(must(admin.ValidateUpdatePartitions(d.ctx, 9, "users")).Error())
	ok(must(admin.ValidateCreateTopics(d.ctx, 1, 1, nil, "other")).Error())
	same(t, "after checks", d.config("users"), want)

	ok(must(admin.AlterTopicConfigs(d.ctx, changes, "users"))[0].Err)
	ok(must(admin.UpdatePartitions(d.ctx, 5, "users")).Error())
	want.Partitions, want.Retention, want.RetentionBytes = 5, 7*24*time.Hour, 4096
	same(t, "amended", d.config("users"), want)
	same(t, "fewer partitions", must(admin.UpdatePartitions(d.ctx, 4, "users"))["users"].Err, error(kerr.InvalidPartitions))

	ok(must(admin.AlterTopicConfigsState(d.ctx, []kadm.AlterConfig{{Name: "retention.ms", Value: new("-1")}}, "users"))[0].Err)
	same(t, "replaced", d.config("users"), api.TopicConfig{Partitions: 5, Retention: api.None, RetentionBytes: api.None, Compression: api.CompressionNone, Cleanup: api.CleanupDelete, DeleteRetention: 24 * time.Hour})
	shortened := must(admin.AlterTopicConfigsState(d.ctx, []kadm.AlterConfig{{Name: "compression.type", Value: new("lz4")}}, "users"))[0]
	same(t, "retention left out", shortened.Err, error(kerr.InvalidConfig))
	same(t, "retention kept", d.config("users").Retention, api.None)
	must(admin.DeleteTopic(d.ctx, "users"))
	same(t, "topics", must(d.Topics(d.ctx, api.Page{})), []string{"orders"})
}

func TestBadTopicsAreRefusedWithKafkasCodes(t *testing.T) {
	d := openDoor(t)
	admin := kadm.NewClient(d.franz())
	for _, c := range []struct {
		name           string
		partitions     int32
		copies         int16
		setting, value string
		want           error
	}{
		{"orders", 1, 1, "retention.ms", "1", kerr.TopicAlreadyExists},
		{"a/b", 1, 1, "retention.ms", "1", kerr.InvalidTopicException},
		{"t", 0, 1, "retention.ms", "1", kerr.InvalidPartitions},
		{"t", 5000, 1, "retention.ms", "1", kerr.InvalidPartitions},
		{"t", 1, 3, "retention.ms", "1", kerr.InvalidReplicationFactor},
		{"t", 1, 1, "retention.ms", "soon", kerr.InvalidConfig},
		{"t", 1, 1, "compression.type", "rar", kerr.InvalidConfig},
		{"t", 1, 1, "cleanup.policy", "shred", kerr.InvalidConfig},
		{"t", 1, 1, "segment.ms", "0", kerr.InvalidConfig},
		{"t", 1, 1, "segment.mss", "1", kerr.InvalidConfig},
		{"t", 1, 1, "min.insync.replicas", "2", kerr.InvalidConfig},
		{"t", 1, 1, "max.message.bytes", "2000000000", kerr.InvalidConfig},
		{"t", 1, 1, "remote.storage.enable", "true", kerr.InvalidConfig},
	} {
		if r, err := admin.CreateTopic(d.ctx, c.partitions, c.copies, map[string]*string{c.setting: &c.value}, c.name); !errors.Is(err, c.want) || r.ErrMessage == "" {
			t.Errorf("%v: got %v, %q", c, err, r.ErrMessage)
		}
	}
	req := &kmsg.MetadataRequest{Version: 11, Topics: []kmsg.MetadataRequestTopic{{Topic: new("t")}}}
	hasCode(t, "metadata", ask[*kmsg.MetadataResponse](d.connect(), req).Topics[0].ErrorCode, kerr.UnknownTopicOrPartition)
	same(t, "topics", must(d.Topics(d.ctx, api.Page{})), []string{"orders"})
}

func TestDeletingRecordsOrTopicsTakesNothingFromAQueue(t *testing.T) {
	d := openDoor(t)
	q := must(d.CreateQueue(d.ctx, "q", api.QueueConfig{Filters: []string{"orders/#"}}))
	d.fill(0, 9)
	admin := kadm.NewClient(d.franz())
	var before kadm.Offsets
	for partition, offset := range []int64{2, -1, 4} {
		before.AddOffset("orders", int32(partition), offset, -1)
	}
	got := must(admin.DeleteRecords(d.ctx, before))["orders"]
	same(t, "earliest", []int64{got[0].LowWatermark, got[1].LowWatermark, got[2].LowWatermark}, []int64{2, 3, -1})
	same(t, "past the end", got[2].Err, error(kerr.OffsetOutOfRange))
	same(t, "records left", len(d.poll(d.franz(kgo.ConsumeTopics("orders")), 4)), 4)
	hasCode(t, "a deleted record", d.connect().fetch(fetchFrom("orders", 1))[0].ErrorCode, kerr.OffsetOutOfRange)
	same(t, "deleting the topic", must(admin.DeleteTopics(d.ctx, "orders"))["orders"].Err, error(kerr.PolicyViolation))
	same(t, "pulled", len(must(q.Pull(d.ctx, api.PullOptions{Limit: 100}))), 9)
}

func TestSaramaAdministers(t *testing.T) {
	d := openDoor(t)
	admin := must(sarama.NewClusterAdmin([]string{d.addr}, sarama.NewConfig()))
	defer admin.Close()
	ok(admin.CreateTopic("users", &sarama.TopicDetail{NumPartitions: 2, ReplicationFactor: 1, ConfigEntries: map[string]*string{"retention.ms": new("5000")}}, false))
	users := must(admin.ListTopics())["users"]
	same(t, "partitions", users.NumPartitions, 2)
	same(t, "retention", orEmpty(users.ConfigEntries["retention.ms"]), "5000")
	brokers, _, err := admin.DescribeCluster()
	ok(err)
	same(t, "broker", brokers[0].Addr(), d.addr)
	ok(admin.DeleteTopic("users"))
}
