package kafka

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/shard/repair"
)

func TestConsumerReachesTheEndAfterARepairHasSkippedOffsets(t *testing.T) {
	options := broker.Options{Dir: t.TempDir()}
	d := openDoorWith(t, options, Options{})
	d.fill(0, 1)
	d.stop()
	ok(os.RemoveAll(filepath.Join(options.Dir, "journal")))
	must(repair.Check(t.Context(), options.Dir, repair.Options{Repair: true}))

	d = openDoorWith(t, options, Options{})
	p := ask[*kmsg.FetchResponse](d.connectAsJava(), fetchFrom("orders", 1)).Topics[0].Partitions[0]
	fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: 1}, &p, kgo.DefaultDecompressor(), nil)
	ok(fetched.Err)
	same(t, "records", len(fetched.Records), 0)
	same(t, "next offset and end", []int64{next, p.HighWatermark}, []int64{1<<32 + 1, 1<<32 + 1})

	old := fetchFrom("orders", 1)
	old.Version = 4
	same(t, "bytes for an old client", len(ask[*kmsg.FetchResponse](d.connect(), old).Topics[0].Partitions[0].RecordBatches), 0)
}
