package frozen

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/broker/mqttsession"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/group"
	"github.com/fanlog/fanlog/internal/machine/table/dedup"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/storage/envelope"
	"github.com/fanlog/fanlog/internal/storage/journal"
)

// clients is what a broker's clients know, and can show to it later.
type clients struct {
	Now                 time.Time
	Token, RevokedToken string
	Settled, Leased     api.Receipt
	KafkaProducer       uint64
}

// story uses every feature of a broker that leaves something on disk.
type story struct {
	clients
	api.Broker
	core *broker.Broker
	dir  string

	checkpointed     journal.Index
	allowCheckpoints func()
}

// tellStory returns a running broker that has taken no checkpoint since its start.
func tellStory(t *testing.T) *story {
	s := &story{dir: t.TempDir()}
	backup := filepath.Join(t.TempDir(), backupFile)
	s.begin(must(broker.Open(options(t.TempDir()))))
	s.fillOldLog()
	backUp(s.core, backup)
	ok(s.core.Close())

	// From a restore on, ids have another incarnation.
	must(datadir.Restore(ctx, backup, s.dir, nil))
	capped := options(s.dir)
	capped.SessionDefaults.Expiry = 48 * time.Hour // until the next start
	s.begin(must(broker.Open(capped)))
	resumeQueues(s.core)
	ok(must(mqttsession.New(s.core).Client(s.core.NewSession(s.core.Auth().Owner()), "", machine.StopNever).JoinShare(ctx, "$share/capped/idle", 1)).Leave(false))
	s.ageFiles()
	snapshot := must(s.core.Shard().Snapshot(ctx))
	s.checkpointed = snapshot.Index()
	ok(snapshot.Close())
	ok(s.core.Close())

	// This is how a repair leaves a folder that has lost its users.
	ok(os.WriteFile(filepath.Join(s.dir, "AUTH"), nil, 0o600))

	allowed, configured := make(chan struct{}), make(chan struct{})
	slow := options(s.dir)
	slow.Configured, slow.Audit = configured, &api.AuditConfig{}
	slow.PublishWeight = 10_000 // so that a batch makes a long entry
	s.allowCheckpoints = sync.OnceFunc(func() { close(allowed) })
	slow.Pace = func(job shard.Job) {
		if job == shard.Checkpointer {
			<-allowed
		}
	}
	s.begin(must(broker.Open(slow)))
	// A start that is slow to be configured renews the leases.
	pass(lastPause)
	ok(s.core.SetDeclared(ctx, []byte("{}")))
	close(configured)
	synctest.Wait()
	ok(s.core.Shard().RequestDigests(ctx))
	for _, chapter := range []func(){s.addAccounts, s.addSchemas, s.addTopics, s.addCompactedTopic, s.addKafka, s.addJobs, s.addErrands, s.addOtherQueues, s.addFairQueue, s.addQuotas, s.addExpiringToken, s.addExchanges, s.addGroups, s.addDevices, s.addShards, s.addWide} {
		chapter()
		pass(lastPause)
	}
	s.Now = time.Now().UTC()
	return s
}

func (s *story) begin(core *broker.Broker) { s.core, s.Broker = core, core.Namespace("") }

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (s *story) send(topic string, values ...string) {
	var batch []api.Message
	for _, value := range values {
		batch = append(batch, api.Message{Topic: topic, Value: []byte(value)})
	}
	must(s.PublishBatch(ctx, batch))
}

func take(q api.Queue, limit int) (receipts []api.Receipt) {
	for _, d := range must(q.Pull(ctx, api.PullOptions{Limit: limit, Consumer: "worker"})) {
		receipts = append(receipts, d.Receipt)
	}
	return receipts
}

// fillOldLog writes enough for two segments.
func (s *story) fillOldLog() {
	must(s.CreateTopic(ctx, "old", api.TopicConfig{Partitions: 1, Retention: api.None}))
	for n := range 3 {
		s.send("old/news", fmt.Sprintf("%-2500d", n))
	}
	must(s.CreateQueue(ctx, "old", api.QueueConfig{Filters: []string{"old/#", "sparse"}, Since: time.Now().Add(-time.Hour), KeepCompleted: api.None}))
}

// ageFiles has a segment rewritten for one failed message, and the state's deltas merged.
func (s *story) ageFiles() {
	q := must(s.Queue(ctx, "old"))
	ok(q.Complete(ctx, take(q, 3)...))
	for n := range 40 {
		s.send("sparse", fmt.Sprintf("%-120d", n))
	}
	receipts := take(q, 40)
	ok(q.Fail(ctx, api.Failure{Error: "kept", Final: true}, receipts[7]))
	ok(q.Complete(ctx, append(receipts[:7], receipts[8:]...)...))
	for n := range 8 {
		must(s.Publish(ctx, api.Message{Topic: "status/large", Value: bytes.Repeat([]byte{byte(n)}, 60<<10), Retain: true}))
		pass(5 * time.Second)
	}
	must(s.Publish(ctx, api.Message{Topic: "status/large", Retain: true}))
	must(s.Publish(ctx, api.Message{Topic: "status/shop", Value: []byte("open"), Retain: true, DedupID: "forgotten"}))
	// That dedup id runs out soon after the next start.
	pass(time.Hour - 5*time.Second)
}

func (s *story) addAccounts() {
	a := s.Accounts()
	ok(a.SetRole(ctx, "device", api.RoleConfig{
		Publish:   api.Rule{Default: api.Allow, Except: []string{"orders/#"}, Syntax: api.SyntaxMQTT},
		Subscribe: api.Rule{Except: []string{"commands/$user/#", "status/#", "work/#"}},
		Queues:    []string{"inbox:$user"}, Groups: []string{"g-*", "$share/*"}, QueueLimits: true, Namespaces: []string{"default", "eu"},
	}))
	ok(a.SetRole(ctx, "ops", api.RoleConfig{Admin: true}))
	ok(a.SetRole(ctx, "gone", api.RoleConfig{}))
	ok(a.CreateUsers(ctx,
		api.UserConfig{Name: "ana", Role: "ops", Password: "argon"},
		api.UserConfig{Name: "ben", Role: "device", PasswordHash: string(must(bcrypt.GenerateFromPassword([]byte("bcrypt"), bcrypt.MinCost)))},
		api.UserConfig{Name: "d1", Role: "device"}, api.UserConfig{Name: "gone", Role: "gone"}))
	ok(a.DeleteUser(ctx, "gone"))
	ok(a.DeleteRole(ctx, "gone"))
	revoked := must(a.CreateToken(ctx, "d1", "lost"))
	ok(a.RevokeToken(ctx, "d1", revoked.ID))
	s.Token, s.RevokedToken = must(a.CreateToken(ctx, "d1", "factory")).Secret, revoked.Secret
}

func (s *story) addSchemas() {
	schemas := s.Schemas()
	ok(schemas.SetConfig(ctx, "", api.SchemaConfig{Compatibility: api.CompatibilityFull}))
	ok(schemas.SetConfig(ctx, "typed", api.SchemaConfig{Compatibility: api.CompatibilityNone, Validate: true}))
	for _, kind := range []string{"string", "array", "object"} {
		must(schemas.Register(ctx, "typed", `{"type":"`+kind+`"}`))
	}
	ok(schemas.DeleteVersion(ctx, "typed", 2))
	ok(schemas.SetConfig(ctx, "refunds-value", api.SchemaConfig{Compatibility: api.CompatibilityFullTransitive, Normalize: true}))
	must(schemas.RegisterSource(ctx, "money", api.SchemaSource{Type: api.SchemaProtobuf, Schema: `message Money {}`}))
	must(schemas.RegisterSource(ctx, "refunds-value", api.SchemaSource{
		Type: api.SchemaProtobuf, Schema: `import "money.proto"; message Refund { optional Money sum = 1; }`,
		References: []api.SchemaReference{{Name: "money.proto", Subject: "money", Version: 1}},
	}))
}

func (s *story) addTopics() {
	for _, codec := range []api.Compression{api.CompressionLZ4, api.CompressionZstd, api.CompressionSnappy, api.CompressionGzip} {
		must(s.CreateTopic(ctx, string(codec), api.TopicConfig{Partitions: 1, Compression: codec}))
		s.send(string(codec), fmt.Sprintf("%-600s", codec), "second")
	}
	orders := must(s.CreateTopic(ctx, "orders", api.TopicConfig{Partitions: 2, KeyLevel: 2, Retention: 48 * time.Hour, RetentionBytes: 1 << 30}))
	s.send("orders/eu/created", "1", "2")
	ok(orders.Alter(ctx, func(c *api.TopicConfig) error { c.Partitions = 3; return nil }))
	must(s.PublishBatch(ctx, []api.Message{
		{Topic: "orders/é", Key: []byte{}, Partition: new(2)},
		{Topic: "orders/us/paid", Key: []byte{0, 0xff}, Value: []byte{0xfe, 0}, From: "till", Timestamp: time.Unix(1e9, 0),
			Headers: api.Headers{{Key: "a", Value: "1"}, {Key: "a", Value: "\x00"}}, Envelope: envelope.New(1, []byte("\x01\x01"))},
	}))
	must(s.Publish(ctx, onceOnly))
	must(s.core.NewSession(s.core.Auth().Owner()).Publish(ctx, "", numbered, numberedBy).Wait(ctx))
	s.merge("orders/eu/sent", "orders/us/sent")

	must(s.CreateTopic(ctx, "brief", api.TopicConfig{Partitions: 1, Retention: time.Second}))
	s.send("brief", "passed by retention")
	must(s.CreateTopic(ctx, "gone", api.TopicConfig{}))
	s.send("gone", "deleted")
	ok(s.DeleteTopic(ctx, "gone", api.DeleteTopicOptions{}))
}

// merge publishes a message to each topic, from a client of its own.
func (s *story) merge(topics ...string) {
	merger := s.core.NewMerger("")
	for i, topic := range topics {
		merger.Add(s.core.NewSession(s.core.Auth().Owner()), &api.Message{Topic: topic, Value: []byte("merged")}, broker.RequestID{ID: uint64(20 + i), Sequence: 1, Unanswered: 1})
	}
	outcomes, _ := merger.Propose(ctx)
	for place := range topics {
		must(outcomes.Await(ctx, place).Wait(ctx))
	}
}

// These are published again after a start, and must then be known for repeats.
var (
	onceOnly   = api.Message{Topic: "orders/eu/paid", Value: []byte("once"), DedupID: "pay-1"}
	numbered   = []api.Message{{Topic: "orders/eu/sent", Value: []byte("from the Go client")}}
	numberedBy = broker.RequestID{ID: 7, Sequence: 1, Unanswered: 1}
)

func kafkaBatch(producer uint64) broker.Batch {
	return broker.Batch{
		Topic: "orders", Partition: 1, Sequence: &dedup.Sequence{Producer: producer, Epoch: 2},
		Messages: []api.Message{{Topic: "orders", Value: []byte("from Kafka"), Headers: api.Headers{{Key: "null"}}, Envelope: envelope.NewKafka([]byte{1})}},
	}
}

func (s *story) addKafka() {
	session := s.core.NewSession(s.core.Auth().Owner())
	s.KafkaProducer = must(session.Namespace("").NewProducerID(ctx))
	must(session.Append(ctx, "", kafkaBatch(s.KafkaProducer)).Wait(ctx))
	offsets := []broker.CommittedOffset{
		{Partition: group.Partition{Topic: "orders", Index: 1}, Next: 1, Note: "metadata"},
		{Partition: group.Partition{Topic: "old"}, Next: 2},
	}
	g := session.Namespace("").KafkaGroup("kafka")
	must(g.Commit(ctx, group.KafkaMember{}, -1, offsets, false).Wait(ctx))
	ok(g.DeleteOffsets(ctx, offsets[1:]))
}

// addJobs leaves a message in each state.
func (s *story) addJobs() {
	q := must(s.CreateQueue(ctx, "jobs", api.QueueConfig{
		Filters: []string{"jobs/#"}, Lease: time.Hour, Grace: 10 * time.Minute, MaxAttempts: 3,
		Backoff: api.Backoff{Initial: 20 * time.Minute, Max: time.Hour}, MaxActive: 50, KeepCompleted: 10,
	}))
	s.send("jobs/a", "completed", "completed by id", "with a result", "failed", "retried", "backing off", "delayed", "active", "active too", "released")
	d := must(q.Pull(ctx, api.PullOptions{Limit: 10, Consumer: "worker"}))
	s.Settled, s.Leased = d[0].Receipt, d[7].Receipt
	ok(q.Complete(ctx, d[0].Receipt))
	must(s.core.NewSession(s.core.Auth().Owner()).CompleteByID(ctx, "", "jobs", d[1].ID).Wait(ctx))
	must(q.CompleteAndPublish(ctx, []api.Receipt{d[2].Receipt}, []api.Message{{Queue: "jobs", Value: []byte("by name")}}))
	ok(q.Fail(ctx, api.Failure{Error: "no good", Final: true}, d[3].Receipt, d[4].Receipt))
	must(q.Retry(ctx, api.RetryOptions{IDs: []api.ID{d[4].ID}}))
	ok(q.Fail(ctx, api.Failure{Error: "not now"}, d[5].Receipt))
	ok(q.Extend(ctx, time.Second, d[6].Receipt))
	ok(q.Release(ctx, d[9].Receipt))
	must(q.Pull(ctx, api.PullOptions{Consumer: "leaver"}))
	ok(q.Leave(ctx, "leaver"))

	results := must(s.PublishBatch(ctx, []api.Message{
		{Topic: "jobs/b", Value: []byte("purged")},
		{Topic: "jobs/b", Value: []byte("urgent"), Priority: 9},
		{Topic: "jobs/b", Value: []byte("expired"), TTL: time.Second},
		{Topic: "jobs/b", Value: []byte("expiring"), TTL: time.Hour},
		{Topic: "jobs/b", Value: []byte("due later"), DeliverAfter: time.Hour},
		{Topic: "jobs/b", Value: []byte("due next year"), DeliverAt: time.Now().AddDate(1, 0, 0)},
	}))
	must(q.Purge(ctx, api.PurgeOptions{IDs: []api.ID{results[0].ID}}))
}

func (s *story) addOtherQueues() {
	for name, config := range map[string]api.QueueConfig{
		"keyed":    {Filters: []string{"keyed"}, Order: api.OrderKey},
		"skipping": {Filters: []string{"keyed"}, Order: api.OrderKey, OnFailure: api.OnFailureSkip, Access: api.AccessExclusive},
		"oldest":   {Filters: []string{"key*"}, Syntax: api.SyntaxPrefix, MaxMessages: 2, Overflow: api.OverflowDropOldest, TTL: 24 * time.Hour},
		"newest":   {Filters: []string{"keyed"}, Syntax: api.SyntaxExact, MaxBytes: 5, Overflow: api.OverflowDropNewest, ExpiresAfter: time.Hour},
		"endpoint": {Filters: []string{"keyed"}, Kind: api.KindEndpoint},
		"picky":    {Filters: []string{"orders/>", "!orders/eu/>"}, Syntax: api.SyntaxSMF, MatchHeaders: api.HeaderMatch{"a": {"1", "2"}}, ExcludeFrom: "me"},
		"paused":   {}, "gone": {Filters: []string{"keyed"}},
	} {
		must(s.CreateQueue(ctx, name, config))
	}
	queue := func(name string) api.Queue { return must(s.Queue(ctx, name)) }
	ok(queue("paused").AddFilter(ctx, "keyed"))
	ok(queue("paused").Pause(ctx))
	for _, value := range []string{"a1", "b1", "a2", "b2"} {
		must(s.Publish(ctx, api.Message{Topic: "keyed", Key: []byte(value[:1]), Value: []byte(value)}))
	}
	for _, name := range []string{"keyed", "skipping"} {
		ok(queue(name).Fail(ctx, api.Failure{Final: true}, take(queue(name), 1)...))
	}
	ok(queue("skipping").Leave(ctx, "worker"))
	must(s.CreateQueue(ctx, "selective", api.QueueConfig{Filters: []string{"asked/#"}, Where: "$priority > 1"}))
	must(s.Publish(ctx, api.Message{Topic: "asked/1", Value: []byte("why"), Priority: 2, ReplyTo: "answers", CorrelationID: "\xff", Retain: true}))
	must(s.DeleteRetained(ctx, api.DeleteRetainedOptions{Filter: "asked/#"}))
	ok(queue("picky").Alter(ctx, func(c *api.QueueConfig) error { c.Lease = time.Minute; return nil }))
	must(queue("picky").Replay(ctx, api.ReplayOptions{Since: time.Now().Add(-time.Hour)}))
	ok(s.DeleteQueue(ctx, "gone", api.DeleteQueueOptions{}))

	for _, name := range []string{"eu", "gone"} {
		must(s.Namespace(name).CreateQueue(ctx, "jobs", api.QueueConfig{Filters: []string{"#"}}))
		must(s.Namespace(name).Publish(ctx, api.Message{Topic: "jobs/a", Value: []byte("in " + name)}))
	}
	ok(s.DeleteNamespace(ctx, "gone"))
}

func (s *story) addGroups() {
	for _, name := range []string{"readers", "gone"} {
		g := s.Group(name)
		member := must(g.Join(ctx, api.JoinOptions{Topics: []string{"orders", "old"}}))
		ok(g.Commit(ctx, member.MemberID, member.Generation, api.Offsets{"old": {0: 2}}))
		ok(g.Leave(ctx, member.MemberID))
		must(g.Reset(ctx, api.ResetOptions{Topics: []string{"orders"}, To: api.Latest}))
	}
	ok(s.DeleteGroup(ctx, "gone"))
}

func connect(core *broker.Broker, token, clientID string, will *mqttsession.Will) (*mqttsession.Client, *mqttsession.Session, mqttsession.Resumption) {
	session := mqttsession.New(core).Client(core.NewSession(must(core.Login(ctx, auth.Credentials{Token: token, Client: clientID}))), "", machine.StopNever)
	device, resumption, err := session.Connect(ctx, mqttsession.Options{Expiry: 24 * time.Hour, Will: will})
	ok(err)
	return session, device, resumption
}

// addDevices leaves MQTT sessions in the middle of QoS 2 both ways, and a will that is yet to come.
func (s *story) addDevices() {
	will := func(delay time.Duration) *mqttsession.Will {
		return &mqttsession.Will{Delay: delay, Message: api.Message{Topic: fmt.Sprint("status/will-", delay), Value: []byte("lost"), Retain: true, TTL: 24 * time.Hour}}
	}
	session, device, _ := connect(s.core, s.Token, "sensor", will(0))
	must(device.Subscribe(ctx, []mqttsession.SubscriptionChange{
		{Subscription: mqttsession.Subscription{Filter: "commands/d1/#", QoS: 2, RetainAsPublished: true, ID: 5}},
		{Subscription: mqttsession.Subscription{Filter: "status/shop", QoS: 1, NoLocal: true}, SendRetained: true},
		{Subscription: mqttsession.Subscription{Filter: "$share/kept/work/#", QoS: 1}},
	}))
	ok(must(session.JoinShare(ctx, "$share/kept/work/#", 1)).Leave(false))
	ok(must(session.JoinShare(ctx, "$share/ended/work/#", 1)).Leave(true))
	s.send("commands/d1/go", "received", "sent", "waiting")

	var sent []api.Receipt
	ok(device.Pull(ctx, 3, func(d *api.Delivery) { sent = append(sent, d.Receipt) }))
	must(device.Advance(&mqttsession.Progress{Received: sent[1:2]}).Wait(ctx))
	must(device.Publish(ctx, []api.Message{{Topic: "work/a", Value: []byte("QoS 2")}}, []uint16{300}).Decided.Wait(ctx))
	must(session.Publish(ctx, []api.Message{{Topic: "work/b", Value: []byte("QoS 1"), Envelope: envelope.New(1, nil)}}).Decided.Wait(ctx))
	pipelined := api.Message{Topic: "work/c", Value: []byte("pipelined"), Envelope: envelope.New(1, nil)}
	strict := mqttsession.New(s.core).Client(s.core.NewSession(must(s.core.Login(ctx, auth.Credentials{Token: s.Token}))), "", machine.StopAlways)
	must(strict.Publish(ctx, []api.Message{pipelined, pipelined}).Decided.Wait(ctx))
	must(device.Disconnect(24*time.Hour, true))

	_, device, _ = connect(s.core, s.Token, "patient", will(time.Hour))
	must(device.Disconnect(24*time.Hour, true))
}
