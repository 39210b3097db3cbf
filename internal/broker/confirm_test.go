package broker_test

import (
	"errors"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/broker/mqttsession"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/group"
)

// doubter is a consensus that counts confirmations, and fails them once it is deposed.
type doubter struct {
	*council
	confirmations int
	deposed       bool
}

func (d *doubter) Confirm() error {
	d.confirmations++
	if d.deposed {
		return errors.New("another node leads")
	}
	return nil
}

func failure[T any](_ T, err error) error { return err }

func TestADeposedLeaderAnswersNoRead(t *testing.T) {
	d := &doubter{council: newCouncil(t)}
	b, ctx, all := must(d.Lead(d)), t.Context(), api.Page{}
	n, session := b.Guard(b.Auth().Owner(), ""), b.NewSession(b.Auth().Owner())
	q := must(n.CreateQueue(ctx, "q", api.QueueConfig{Filters: []string{"t"}}))
	topic := must(n.CreateTopic(ctx, "t", api.TopicConfig{Partitions: 1}))
	must(n.Group("g").Reset(ctx, api.ResetOptions{Topics: []string{"t"}, To: api.Earliest}))
	ok(n.Accounts().SetRole(ctx, api.AnonymousRole, api.RoleConfig{}))
	stranger := b.NewSession(b.Auth().Anonymous())
	client := mqttsession.New(b).Client(session, "", machine.StopNever)
	outcome := func(p *broker.Pending) error { return failure(p.Wait(ctx)) }
	one := []api.Message{{Topic: "t"}}

	d.deposed = true
	for name, err := range map[string]error{
		"queue":             failure(n.Queue(ctx, "q")),
		"no queue":          failure(n.Queue(ctx, "new")),
		"ensure queue":      failure(n.EnsureQueue(ctx, "q", api.QueueConfig{Filters: []string{"t"}})),
		"queues":            failure(n.Queues(ctx, all)),
		"queues by filter":  failure(n.QueuesWithFilter(ctx, "t")),
		"queue info":        failure(q.Info(ctx)),
		"browse":            failure(q.Browse(ctx, api.BrowseOptions{})),
		"empty pull":        failure(q.Pull(ctx, api.PullOptions{})),
		"summary":           failure(session.Summary(ctx, "", "q")),
		"topic":             failure(n.Topic(ctx, "t")),
		"topics":            failure(n.Topics(ctx, all)),
		"topic info":        failure(topic.Info(ctx)),
		"read":              failure(topic.Read(ctx, api.ReadOptions{Offset: 3})),
		"partition":         failure(n.Partition(ctx, "t", 0)),
		"groups":            failure(n.Groups(ctx, all)),
		"group info":        failure(n.Group("g").Info(ctx)),
		"offsets":           failure(n.Group("g").Offsets(ctx)),
		"heartbeat":         failure(n.Group("g").Heartbeat(ctx, "m")),
		"commit":            n.Group("g").Commit(ctx, "m", 1, nil),
		"subjects":          failure(n.Schemas().Subjects(ctx)),
		"why":               failure(n.Why(ctx, api.WhyQuery{Topic: "t"})),
		"status":            failure(n.Status(ctx)),
		"namespaces":        failure(n.Namespaces(ctx)),
		"subscribe":         failure(n.Subscribe(ctx, api.SubscribeConfig{Filters: []string{"t"}})),
		"users":             failure(n.Accounts().Users(ctx, all)),
		"roles":             failure(n.Accounts().Roles(ctx, all)),
		"who am I":          failure(n.Accounts().WhoAmI(ctx)),
		"connections":       failure(n.Accounts().Connections(ctx, all)),
		"login":             failure(b.Login(ctx, auth.Credentials{Token: "new"})),
		"retained":          failure(client.Retained(ctx, &mqttsession.RetainedSearch{Filter: "#"})),
		"session present":   client.CheckSession(ctx, mqttsession.Options{}),
		"new partition":     failure(n.Publish(ctx, api.Message{Topic: "t", Partition: new(1)})),
		"append":            outcome(session.Append(ctx, "", broker.Batch{Topic: "new", Messages: []api.Message{{Topic: "new"}}})),
		"settle":            outcome(session.Settle(ctx, "", "new", broker.Settlement{Verb: broker.Complete})),
		"mark":              outcome(n.KafkaGroup("g").Commit(ctx, group.KafkaMember{}, -1, []broker.CommittedOffset{{Partition: group.Partition{Topic: "new"}}}, false)),
		"forbidden publish": outcome(stranger.Publish(ctx, "", one, broker.RequestID{})),
		"forbidden of each": failure(stranger.PublishEach(ctx, "", one).Of(0)),
		"forbidden filter":  failure(mqttsession.New(b).Client(stranger, "", machine.StopNever).Filter("t")),
	} {
		if !errors.Is(err, api.ErrUnavailable) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if _, err := b.Metrics(ctx, 10); err != nil {
		t.Errorf("the node's own figures: %v", err)
	}
}

func TestOnlyWhatCommitsNothingIsConfirmed(t *testing.T) {
	d := &doubter{council: newCouncil(t)}
	b, ctx := must(d.Lead(d)), t.Context()
	n := b.Guard(b.Auth().Owner(), "")
	q := must(n.CreateQueue(ctx, "q", api.QueueConfig{Filters: []string{"t"}}))
	topic := must(n.CreateTopic(ctx, "t", api.TopicConfig{Partitions: 1}))
	member := must(n.Group("g").Join(ctx, api.JoinOptions{Topics: []string{"t"}}))

	d.confirmations = 0
	must(topic.Publish(ctx, nil, nil))
	must(b.NewSession(b.Auth().Owner()).Append(ctx, "", broker.Batch{Topic: "t", Messages: []api.Message{{Topic: "t"}}}).Wait(ctx))
	ok(q.Complete(ctx, must(q.Pull(ctx, api.PullOptions{Wait: time.Minute}))[0].Receipt))
	ok(n.Group("g").Commit(ctx, member.MemberID, member.Generation, api.Offsets{"t": {0: 1}}))
	if d.confirmations != 0 {
		t.Errorf("changes took %d confirmations", d.confirmations)
	}
	must(n.Status(ctx))
	if d.confirmations != 1 {
		t.Errorf("a status took %d confirmations", d.confirmations)
	}
}
