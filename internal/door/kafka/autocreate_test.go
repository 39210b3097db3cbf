package kafka

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

func (p *peer) use(names ...string) []kmsg.MetadataResponseTopic {
	req := &kmsg.MetadataRequest{Version: 11, AllowAutoTopicCreation: true, IncludeTopicAuthorizedOperations: true}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return ask[*kmsg.MetadataResponse](p, req).Topics
}

func TestTopicIsCreatedOnFirstUse(t *testing.T) {
	d := openDoor(t)
	q := must(d.CreateQueue(d.ctx, "q", api.QueueConfig{Filters: []string{"new/#"}}))
	must(d.Publish(d.ctx, api.Message{Topic: "new/a", Value: []byte("before")}))
	ok(d.franz(kgo.AllowAutoTopicCreation()).ProduceSync(d.ctx, &kgo.Record{Topic: "new", Value: []byte("after")}).FirstErr())
	pulled := must(q.Pull(d.ctx, api.PullOptions{Limit: 10}))
	same(t, "a queue's messages", []string{string(pulled[0].Value), string(pulled[1].Value)}, []string{"before", "after"})

	p := d.connect()
	for name, want := range map[string]error{"a b": kerr.InvalidTopicException, "..": kerr.InvalidTopicException, "__consumer_offsets": kerr.UnknownTopicOrPartition} {
		hasCode(t, name, p.use(name)[0].ErrorCode, want)
	}
	same(t, "topics", must(d.Topics(d.ctx, api.Page{})), []string{"new", "orders"})

	var many []string
	for i := range maxCreatedAtOnce + 1 {
		many = append(many, fmt.Sprint("t", i))
	}
	hasCode(t, "one too many", p.use(many...)[maxCreatedAtOnce].ErrorCode, kerr.LeaderNotAvailable)
	hasCode(t, "when asked again", p.use(many...)[maxCreatedAtOnce].ErrorCode, nil)
}

func TestCreationOnFirstUseCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	d := openDoorWith(t, broker.Options{Memory: true}, Options{NoAutoCreate: true})
	hasCode(t, "code", d.connect().use("new")[0].ErrorCode, kerr.UnknownTopicOrPartition)
	same(t, "topics", must(d.Topics(d.ctx, api.Page{})), []string{"orders"})
}

func TestRolesCreateAndManageTopicsByName(t *testing.T) {
	d, tokens := openGuardedDoor(t)
	ok(d.Accounts().SetRole(d.ctx, "limited", api.RoleConfig{Publish: api.Rule{Default: api.Allow}, CreateTopics: []string{"app-*"}, ManageTopics: []string{"$user-*"}}))
	p := d.connect()
	p.logIn("limited", tokens["limited"])
	got := p.use("app-1", "limited-1", "other", "orders")
	const write, create, manage, describe = 1 << 4, 1 << 5, 1<<6 | 1<<7 | 1<<11, 1<<8 | 1<<10
	for i, want := range []error{nil, nil, kerr.TopicAuthorizationFailed, nil} {
		hasCode(t, *got[i].Topic, got[i].ErrorCode, want)
	}
	same(t, "operations", []int32{got[0].AuthorizedOperations, got[1].AuthorizedOperations, got[3].AuthorizedOperations},
		[]int32{describe | write | create, describe | write | create | manage, describe | write})
	deleted := ask[*kmsg.DeleteTopicsResponse](p, &kmsg.DeleteTopicsRequest{TopicNames: []string{"app-1", "limited-1"}}).Topics
	hasCode(t, "deleting what it may only create", deleted[0].ErrorCode, kerr.TopicAuthorizationFailed)
	hasCode(t, "deleting what it manages", deleted[1].ErrorCode, nil)
}
