package kafka

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

// joinBilling is in a version that needs no id first.
func joinBilling(topics ...string) *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Version: 3, Group: "billing", SessionTimeoutMillis: 60_000, RebalanceTimeoutMillis: 60_000, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: (&kmsg.ConsumerMemberMetadata{Topics: topics}).AppendTo(nil)}},
	}
}

func (p *peer) join(req *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	return ask[*kmsg.JoinGroupResponse](p, req)
}

func commitTo(topic, member string, generation int32, offset int64, note string) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{Version: 8, Group: "billing", MemberID: member, Generation: generation, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, Metadata: &note}}},
	}}
}

func (p *peer) commit(req *kmsg.OffsetCommitRequest) int16 {
	return ask[*kmsg.OffsetCommitResponse](p, req).Topics[0].Partitions[0].ErrorCode
}

func (p *peer) commits() (commits []string) {
	req := &kmsg.OffsetFetchRequest{Version: 7, Group: "billing", Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "orders", Partitions: []int32{0, 1}}}}
	for _, c := range ask[*kmsg.OffsetFetchResponse](p, req).Topics[0].Partitions {
		commits = append(commits, fmt.Sprintf("%d %s", c.Offset, *c.Metadata))
	}
	return commits
}

func TestCommitsFromOutsideAGroupKeepTheirNotesAcrossARestart(t *testing.T) {
	t.Parallel()
	options := broker.Options{Dir: t.TempDir()}
	d := openDoorWith(t, options, Options{})
	p := d.connect()
	same(t, "without a group", p.commits(), []string{"-1 ", "-1 "})
	hasCode(t, "no topic", p.commit(commitTo("nowhere", "", -1, 1, "")), kerr.UnknownTopicOrPartition)
	hasCode(t, "long note", p.commit(commitTo("orders", "", -1, 1, strings.Repeat("x", 5000))), kerr.OffsetMetadataTooLarge)
	hasCode(t, "no member", p.commit(commitTo("orders", "nobody", 1, 1, "")), kerr.UnknownMemberID)
	same(t, "groups", must(d.Groups(d.ctx, api.Page{})), nil)
	hasCode(t, "past the end", p.commit(commitTo("orders", "", -1, 7, "note")), nil)
	same(t, "lag", d.lag(), 0)

	before := p.join(joinBilling("orders"))
	hasCode(t, "beside a member", p.commit(commitTo("orders", "", -1, 1, "")), kerr.UnknownMemberID)
	d.stop()

	d = openDoorWith(t, options, Options{})
	p = d.connect()
	same(t, "commits", p.commits(), []string{"7 note", "-1 "})
	hasCode(t, "a member from before", p.commit(commitTo("orders", before.MemberID, before.Generation, 1, "")), kerr.UnknownMemberID)
	if after := p.join(joinBilling("orders")); after.Generation <= before.Generation {
		t.Errorf("generation %d follows %d", after.Generation, before.Generation)
	}
}

func TestACommitPastTheEndSkipsNothingOnceThePartitionPassesIt(t *testing.T) {
	options := broker.Options{Dir: t.TempDir()}
	d := openDoorWith(t, options, Options{})
	hasCode(t, "past the end", d.connect().commit(commitTo("orders", "", -1, 2, "")), nil)
	d.fill(0, 12)
	d.stop()

	d = openDoorWith(t, options, Options{})
	same(t, "lag", d.lag(), 12)
	g := d.Group("billing")
	m := must(g.Join(d.ctx, api.JoinOptions{Topics: []string{"orders"}}))
	polled := must(g.Poll(d.ctx, m.MemberID, api.PollOptions{Limit: 100}))
	same(t, "messages", len(polled.Messages), 12)
	ok(g.Commit(d.ctx, m.MemberID, m.Generation, polled.Next))
	same(t, "lag after a commit", d.lag(), 0)
}

func TestKindsOfMemberTakeTurnsButNeverMix(t *testing.T) {
	d := openDoor(t)
	d.fill(0, 6)
	g, p, admin := d.Group("billing"), d.connect(), kadm.NewClient(d.franz())
	native := must(g.Join(d.ctx, api.JoinOptions{Topics: []string{"orders"}}))
	ok(g.Commit(d.ctx, native.MemberID, native.Generation, api.Offsets{"orders": {0: 1}}))
	hasCode(t, "joining native members", p.join(joinBilling("orders")).ErrorCode, kerr.InconsistentGroupProtocol)
	hasCode(t, "posing as one", p.commit(commitTo("orders", native.MemberID, int32(native.Generation), 2, "")), kerr.UnknownMemberID)
	lag := must(admin.Lag(d.ctx, "billing"))["billing"]
	same(t, "as Kafka's tools see it", fmt.Sprint(lag.State, lag.Lag.Total(), lag.Lag["orders"][2].Member.MemberID), fmt.Sprint("Stable", 5, native.MemberID))
	ok(g.Leave(d.ctx, native.MemberID))

	c := d.franz(kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.ClientID("franz"))
	same(t, "records after the native commit", len(d.poll(c, 5)), 5)
	ok(c.CommitUncommittedOffsets(d.ctx))
	info := must(g.Info(d.ctx))
	same(t, "members", fmt.Sprint(info.Members[0].ClientID, info.Members[0].Assignment), "franzmap[orders:[0 1 2]]")
	same(t, "offsets", must(g.Offsets(d.ctx)), api.Offsets{"orders": {0: 2, 1: 2, 2: 2}})
	if _, err := g.Join(d.ctx, api.JoinOptions{Topics: []string{"orders"}}); !errors.Is(err, api.ErrGroupActive) {
		t.Errorf("joining Kafka's members: %v", err)
	}
	if _, err := g.Poll(d.ctx, info.Members[0].MemberID, api.PollOptions{}); !errors.Is(err, api.ErrUnknownMember) {
		t.Errorf("posing as one: %v", err)
	}
}

func TestBarrierGoesOnWithoutASilentMember(t *testing.T) {
	d := openDoor(t)
	req := joinBilling("orders", "not-yet")
	req.RebalanceTimeoutMillis = 100
	silent, other := d.connect(), d.connect()
	first := silent.join(req)
	second := other.join(req)
	same(t, "members", fmt.Sprint(len(second.Members), second.LeaderID), fmt.Sprint(1, second.MemberID))
	hasCode(t, "its commit", silent.commit(commitTo("orders", first.MemberID, first.Generation, 1, "")), kerr.UnknownMemberID)
	hasCode(t, "a commit before the deal", other.commit(commitTo("orders", second.MemberID, second.Generation, 1, "")), kerr.RebalanceInProgress)
	same(t, "partitions", len(must(d.Group("billing").Info(d.ctx)).Partitions), 3)
}

func TestStaticMemberComesBackWithoutARebalance(t *testing.T) {
	d := openDoor(t)
	start := func() *kgo.Client {
		return d.franz(kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.InstanceID("worker-1"), kgo.FetchMaxWait(tick))
	}
	d.fill(0, 3)
	c := start()
	ok(c.CommitRecords(d.ctx, d.poll(c, 3)...))
	before := must(d.Group("billing").Info(d.ctx))
	c.Close()
	d.fill(3, 6)
	same(t, "offset", d.poll(start(), 3)[0].Offset, 1)
	same(t, "generation", must(d.Group("billing").Info(d.ctx)).Generation, before.Generation)
	beat := &kmsg.HeartbeatRequest{Version: 4, Group: "billing", Generation: int32(before.Generation), MemberID: before.Members[0].MemberID, InstanceID: new("worker-1")}
	hasCode(t, "the old one", ask[*kmsg.HeartbeatResponse](d.connect(), beat).ErrorCode, kerr.FencedInstanceID)
}

func TestGroupsAreListedAndDeletedOnceIdle(t *testing.T) {
	d := openDoor(t)
	p, admin := d.connect(), kadm.NewClient(d.franz())
	hasCode(t, "commit", p.commit(commitTo("orders", "", -1, 1, "")), nil)
	member := p.join(joinBilling("orders")).MemberID
	first := kadm.TopicsSet{"orders": {0: {}}}
	same(t, "state", must(admin.ListGroups(d.ctx))["billing"].State, "CompletingRebalance")
	same(t, "empty groups", len(must(admin.ListGroups(d.ctx, "Empty"))), 0)
	same(t, "deleting its offset", must(admin.DeleteOffsets(d.ctx, "billing", first))["orders"][0], error(kerr.GroupSubscribedToTopic))
	same(t, "deleting it", must(admin.DeleteGroups(d.ctx, "billing"))["billing"].Err, error(kerr.NonEmptyGroup))

	hasCode(t, "leave", ask[*kmsg.LeaveGroupResponse](p, &kmsg.LeaveGroupRequest{Group: "billing", MemberID: member}).ErrorCode, nil)
	same(t, "all offsets", must(admin.FetchOffsets(d.ctx, "billing"))["orders"][0].At, 1)
	ok(must(admin.DeleteOffsets(d.ctx, "billing", first)).Error())
	same(t, "commits", p.commits(), []string{"-1 ", "-1 "})
	must(admin.DeleteGroup(d.ctx, "billing"))
	same(t, "deleting it again", must(admin.DeleteGroups(d.ctx, "billing"))["billing"].Err, error(kerr.GroupIDNotFound))
}
