package kafka

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
)

// fillPastRetention leaves offsets 2 and 3 of partition 0, and nothing in the others.
func (d *door) fillPastRetention(p *peer) {
	hasCode(d.t, "produce", p.produce(pack(nil, "a", "b", "c", "d")).ErrorCode, nil)
	deleted := ask[*kmsg.DeleteRecordsResponse](p, &kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: "orders", Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 2}}},
	}})
	same(d.t, "the start", deleted.Topics[0].Partitions[0].LowWatermark, 2)
}

func TestACommitOutOfRangeIsKeptForKafkaAndSkipsNothingForOthers(t *testing.T) {
	d := openDoor(t)
	p, g := d.connect(), d.Group("billing")
	d.fillPastRetention(p)
	for _, offset := range []int64{-2, -1, math.MinInt64, 5, math.MaxInt64} {
		hasCode(t, "commit", p.commit(commitTo("orders", "", -1, offset, "note")), nil)
		same(t, "commits", p.commits(), []string{fmt.Sprint(offset, " note"), "-1 "})
		info := must(g.Info(d.ctx)).Partitions[0]
		same(t, "commit, lag and gap", []int64{info.Committed, info.Lag, info.Gap}, []int64{max(offset, -1), 2, 0})
		_, listed := must(g.Offsets(d.ctx))["orders"][0]
		same(t, "it is among the offsets", listed, offset >= 0)

		member := must(g.Join(d.ctx, api.JoinOptions{Topics: []string{"orders"}}))
		polled := must(g.Poll(d.ctx, member.MemberID, api.PollOptions{}))
		same(t, "messages and gaps", []int{len(polled.Messages), len(polled.Gaps)}, []int{2, 0})
		ok(g.Leave(d.ctx, member.MemberID))
	}
}

func TestKafkaJSRecoversFromACommitBeforeTheStart(t *testing.T) {
	const remedy = "install Node.js, and run npm ci in internal/door/kafka/testdata/kafkajs"
	err := exec.Command("node", "-e", `require("./testdata/kafkajs/node_modules/kafkajs")`).Run()
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("%v: %s", err, remedy)
	} else if err != nil {
		t.Skipf("%v: %s", err, remedy)
	}
	d := openDoor(t)
	p := d.connect()
	d.fillPastRetention(p)
	hasCode(t, "commit", p.commit(commitTo("orders", "", -1, 1, "")), nil)
	out, err := exec.CommandContext(d.ctx, "node", "testdata/kafkajs/consumer.js", d.addr).Output()
	if err != nil || string(out) != "c\n" {
		t.Fatalf("%v, with output %q", err, out)
	}
}
