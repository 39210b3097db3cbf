package clustertest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"golang.org/x/sync/errgroup"

	"github.com/fanlog/fanlog/api"
)

// oldFeatures each use a part of the first release, under a name of their own, and leave
// state and timers behind. Where a newer format gives a call another meaning, a node that
// took that too early would then differ from an old one.
var oldFeatures = map[string]func(*cluster, context.Context, string) error{
	"dedup":    (*cluster).useDedup,
	"leases":   (*cluster).useLeases,
	"groups":   (*cluster).useGroups,
	"sessions": (*cluster).useSessions,
	"accounts": (*cluster).useAccounts,
	"schemas":  (*cluster).useSchemas,
	"kafka":    (*cluster).useKafka,
}

// doEverything tries a feature again, under a new name, if a change of leader gets in its way.
func (c *cluster) doEverything() {
	var all errgroup.Group
	for feature, use := range oldFeatures {
		all.Go(func() (err error) {
			for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
				err = use(c, c.t.Context(), fmt.Sprint(feature, c.now()))
				if err == nil {
					return nil
				}
				c.note("using %s: %v", feature, err)
				if !isPassing(err) {
					break
				}
			}
			return fmt.Errorf("using %s: %w", feature, err)
		})
	}
	must(c.t, all.Wait())
}

// isPassing reports whether a change of leader explains an error. A call that the client
// has repeated may find its own work done.
func isPassing(err error) bool {
	for _, passing := range []error{api.ErrUnavailable, api.ErrOutcomeUnknown, api.ErrUnknownMember, api.ErrExists} {
		if errors.Is(err, passing) {
			return true
		}
	}
	_, answered := errors.AsType[*api.Error](err)
	return !answered
}

// useDedup gives one id to two topics and a queue, and another to a message that nothing stores.
func (c *cluster) useDedup(ctx context.Context, name string) error {
	if _, err := c.admin.Publish(ctx, api.Message{Topic: name + "/early", DedupID: name + "-unstored"}); err != nil {
		return err
	}
	if _, err := c.admin.CreateQueue(ctx, name, api.QueueConfig{Filters: []string{name + "/#"}}); err != nil {
		return err
	}
	for _, m := range []api.Message{
		{Topic: name + "/early", DedupID: name + "-unstored"},
		{Topic: name + "/created", DedupID: name},
		{Topic: name + "/paid", DedupID: name},
		{Queue: name, DedupID: name},
	} {
		if _, err := c.admin.Publish(ctx, m); err != nil {
			return err
		}
	}
	return nil
}

// useLeases leaves leases, delays and an unused queue to run out during the faults that follow.
func (c *cluster) useLeases(_ context.Context, name string) error {
	queue, brief, doomed := "/queues/"+name, "/queues/"+name+"-brief", "/queues/"+name+"-doomed"
	return c.requestEach(
		webCall{http.MethodPut, queue, object{"filters": []string{name}, "lease": "1s", "grace": "1s", "max_attempts": 2}},
		webCall{http.MethodPut, brief, object{"filters": []string{name}, "lease": "1h", "expires_after": "5s"}},
		webCall{http.MethodPut, doomed, object{"filters": []string{name}, "max_messages": 2, "overflow": "drop_oldest"}},
		webCall{http.MethodPost, "/publish", object{"messages": []object{
			{"topic": name, "value": "leased"},
			{"topic": name, "value": "left"},
			{"topic": name, "value": "soon", "deliver_after": "500ms"},
			{"topic": name, "value": "late", "deliver_after": "1h"},
			{"topic": name, "value": "brief", "ttl": "1s"},
			{"topic": name + "/state", "value": "retained", "retain": true},
		}}},
		webCall{http.MethodPost, queue + "/pull", object{"consumer": "silent"}},
		webCall{http.MethodPost, queue + "/pull", object{"consumer": "leaving"}},
		webCall{http.MethodPost, queue + "/leave", object{"consumer": "leaving"}},
		webCall{http.MethodPatch, queue, object{"lease": "1h"}},
		webCall{http.MethodPost, queue + "/pull", object{"consumer": "slow"}},
		webCall{http.MethodPost, brief + "/pull", object{"consumer": "slow"}},
		webCall{http.MethodPost, doomed + "/purge", object{"all": true}},
		webCall{http.MethodDelete, doomed, nil},
	)
}

// useGroups starts a group at the end, adds a partition, and leaves a commit for retention to pass.
func (c *cluster) useGroups(ctx context.Context, name string) error {
	topic, err := c.admin.CreateTopic(ctx, name, api.TopicConfig{Partitions: 1, Retention: time.Second})
	if err != nil {
		return err
	}
	group := c.admin.Group(name)
	member, err := group.Join(ctx, api.JoinOptions{Topics: []string{name}, FromLatest: true})
	if err != nil {
		return err
	}
	if _, err := c.admin.PublishBatch(ctx, []api.Message{{Topic: name}, {Topic: name}, {Topic: name}}); err != nil {
		return err
	}
	polled, err := group.Poll(ctx, member.MemberID, api.PollOptions{Limit: 1})
	if err != nil {
		return err
	}
	if err := group.Commit(ctx, member.MemberID, polled.Generation, api.Offsets{name: {0: 1}}); err != nil {
		return err
	}
	if err := group.Leave(ctx, member.MemberID); err != nil {
		return err
	}
	if _, err := c.admin.Group(name+"-reset").Reset(ctx, api.ResetOptions{Topics: []string{name}, To: api.Earliest}); err != nil {
		return err
	}
	return topic.Alter(ctx, func(config *api.TopicConfig) error {
		config.Partitions = 2
		return nil
	})
}

// useSessions sends each QoS to sessions and a share that are offline, and breaks off with a will.
func (c *cluster) useSessions(_ context.Context, name string) error {
	for qos, filter := range []string{name + "/#", "$share/" + name + "/" + name + "/#", name + "/#"} {
		if err := c.subscribeAndLeave(c.login, fmt.Sprint(name, "-", qos), filter, byte(qos)); err != nil {
			return err
		}
	}
	return c.visit(keptSession(c.login, name).SetWill(name+"/will", "gone", 1, true), func(m *mqttClient) error {
		return errors.Join(m.publish(name+"/a", 0, "0"), m.publish(name+"/a", 1, "1"), m.publish(name+"/a", 2, "2"), m.socket.Close())
	})
}

// useAccounts makes roles with groups and without, and users that come and go.
func (c *cluster) useAccounts(_ context.Context, name string) error {
	reads := object{"default": "deny", "except": []string{"events/#"}}
	return c.requestEach(
		webCall{http.MethodPut, "/roles/" + name, object{"subscribe": reads, "queues": []string{name + "-*"}}},
		webCall{http.MethodPut, "/roles/" + name + "-narrow", object{"subscribe": reads, "groups": []string{name}}},
		webCall{http.MethodPut, "/users/" + name, object{"role": name}},
		webCall{http.MethodPost, "/users/" + name + "/tokens", object{"label": "deploy"}},
		webCall{http.MethodPut, "/users/" + name + "-gone", object{"role": name + "-narrow"}},
		webCall{http.MethodDelete, "/users/" + name + "-gone", nil},
	)
}

// useSchemas works in a namespace, which it then deletes.
func (c *cluster) useSchemas(_ context.Context, name string) error {
	space := "/ns/" + name
	return c.requestEach(
		webCall{http.MethodPost, "/schemas/subjects/" + name + "/versions", object{"schema": `{"type": "object"}`}},
		webCall{http.MethodPut, "/schemas/config/" + name, object{"validate": true}},
		webCall{http.MethodPut, space + "/queues/all", object{"filters": []string{"#"}}},
		webCall{http.MethodPost, space + "/publish/a", object{"n": 1}},
		webCall{http.MethodDelete, space, nil},
	)
}

// useKafka produces idempotently, with timestamps of its own, and commits.
func (c *cluster) useKafka(ctx context.Context, name string) error {
	if _, err := c.admin.CreateTopic(ctx, name, api.TopicConfig{Partitions: 1}); err != nil {
		return err
	}
	at := c.nodes()[0].listeners.Load()
	if at == nil {
		return errDown
	}
	kafka, err := kgo.NewClient(kgo.SeedBrokers(at.Kafka), kgo.SASL(plain.Auth{User: c.login.user, Pass: c.login.password}.AsMechanism()))
	if err != nil {
		return err
	}
	defer kafka.Close()
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	produced := kafka.ProduceSync(ctx, &kgo.Record{Topic: name, Timestamp: time.Now().Add(-time.Hour)}, &kgo.Record{Topic: name, Value: []byte("now")})
	if err := produced.FirstErr(); err != nil {
		return err
	}
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: name, At: 1, LeaderEpoch: -1, Metadata: "note"})
	return kadm.NewClient(kafka).CommitAllOffsets(ctx, name, offsets)
}

// expectMeaningsOf tells the active format by what one dedup id on two topics does.
func (c *cluster) expectMeaningsOf(format int) {
	id := fmt.Sprint("order-", c.now())
	results, err := c.admin.PublishBatch(c.t.Context(), []api.Message{{Topic: "events/created", DedupID: id}, {Topic: "events/paid", DedupID: id}})
	must(c.t, err)
	if results[1].Duplicate != (format == 1) {
		c.t.Errorf("in format %d, an id that another topic has had gives %+v", format, results[1])
	}
}
