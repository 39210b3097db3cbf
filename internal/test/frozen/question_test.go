package frozen

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/broker/mqttsession"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// interview reads out all that a broker holds. Its questions are as permanent as
// the answers in the samples.
type interview struct {
	core  *broker.Broker
	lines []string
}

// question lists the contents, tries what only shows in use, and lets the timers run.
func question(core *broker.Broker, held clients) []string {
	i := &interview{core: core}
	for _, name := range must(core.Namespace("").Namespaces(ctx)) {
		i.listTopics(name)
		i.listQueues(name)
		i.listGroups(name)
		i.listSchemas(name)
		i.listSchedules(name)
	}
	i.listAudit()
	i.listRetained()
	i.tryLogins(held)
	i.tryRepeats(held)
	i.resumeDevice(held)

	pass(2 * time.Hour)
	i.listRetained()
	i.pullAll()
	return i.lines
}

func (i *interview) note(answer any, format string, args ...any) {
	i.lines = append(i.lines, fmt.Sprintf(format, args...)+"\t"+string(must(json.Marshal(answer))))
}

// guard is the owner's, in the shard that keeps a namespace.
func (i *interview) guard(namespace string) broker.Guard {
	id, _ := i.core.Locate(namespace)
	return must(i.core.Local(id)).Guard(i.core.Auth().Owner(), namespace)
}

// guardOf is that of the shard which has a partition.
func (i *interview) guardOf(namespace string, partition int) broker.Guard {
	if ids := i.core.Placement().ShardsOf(namespace); len(ids) > 1 {
		return must(i.core.Local(ids[partition%len(ids)])).Guard(i.core.Auth().Owner(), namespace)
	}
	return i.guard(namespace)
}

func codeOf(err error) string {
	if refusal, is := errors.AsType[*api.Error](err); is {
		return refusal.Code
	}
	ok(err)
	return "ok"
}

func (i *interview) listTopics(namespace string) {
	b := i.core.Namespace(namespace)
	for _, name := range must(b.Topics(ctx, api.Page{})) {
		topic := must(b.Topic(ctx, name))
		info := must(topic.Info(ctx))
		i.note(info.Config, "%s: topic %s", namespace, name)
		for p, partition := range info.Partitions {
			i.note(partition.OffsetRange, "partition %d", p)
			for _, r := range must(topic.Read(ctx, api.ReadOptions{Partition: p, Offset: api.Earliest})).Messages {
				i.note(r, "offset %d", r.Offset)
				// Only Kafka's clients are told of null headers.
				var stored record.Record
				block := must(must(i.guardOf(namespace, p).Partition(ctx, name, p)).Block(r.Offset))
				block.Record(int(r.Offset-int64(block.Base)), &stored)
				if stored.NullHeaders != "" {
					i.note(stored.NullHeaders, "null headers")
				}
			}
		}
	}
}

func (i *interview) listQueues(namespace string) {
	b := i.core.Namespace(namespace)
	for _, info := range must(b.Queues(ctx, api.Page{})) {
		info.Consumers = 0 // who is connected is not stored, nor since when a push has run
		if info.PushStatus != nil {
			info.PushStatus.Since = time.Time{}
		}
		i.note(info, "%s: queue %s", namespace, info.Name)
		for _, m := range must(must(b.Queue(ctx, info.Name)).Browse(ctx, api.BrowseOptions{})).Messages {
			i.note(m, "%s %.20q", m.State, m.Value)
		}
	}
	i.note(must(b.QueuesWithFilter(ctx, "#")), "%s: queues with the filter #", namespace)
}

func (i *interview) listGroups(namespace string) {
	b := i.guard(namespace)
	for _, name := range must(b.Groups(ctx, api.Page{})) {
		i.note(must(b.KafkaGroup(name).CommittedOffsets(ctx)), "%s: group %s", namespace, name)
	}
}

func (i *interview) listSchemas(namespace string) {
	schemas := i.core.Namespace(namespace).Schemas()
	i.note(must(schemas.Config(ctx, "")), "%s: schemas", namespace)
	for _, subject := range must(schemas.Subjects(ctx)) {
		i.note(must(schemas.Config(ctx, subject)), "subject %s", subject)
		for _, version := range must(schemas.Versions(ctx, subject)) {
			i.note(must(schemas.Get(ctx, subject, version)), "version %d", version)
		}
	}
}

func (i *interview) listRetained() {
	for search := (mqttsession.RetainedSearch{Filter: "#"}); !search.Done; {
		for _, r := range must(mqttsession.New(i.core).Client(i.core.NewSession(i.core.Auth().Owner()), "", machine.StopNever).Retained(ctx, &search)) {
			i.note(r, "retained %s", r.Topic)
		}
	}
}

func (i *interview) tryLogins(held clients) {
	accounts := i.core.Namespace("").Accounts()
	i.note(must(accounts.Roles(ctx, api.Page{})), "roles")
	i.note(must(accounts.Users(ctx, api.Page{})), "users")
	for n, c := range []auth.Credentials{
		{User: "ana", Password: "argon"}, {User: "ben", Password: "bcrypt"}, {Token: held.Token},
		{User: "ben", Password: "wrong"}, {Token: held.RevokedToken},
	} {
		_, err := i.core.Login(ctx, c)
		i.note(codeOf(err), "login %d", n)
	}
}

func (i *interview) tryRepeats(held clients) {
	b, session := i.core.Namespace(""), i.core.NewSession(i.core.Auth().Owner())
	i.note(must(b.Publish(ctx, onceOnly)), "the same dedup id")
	i.note(must(session.Append(ctx, "", kafkaBatch(held.KafkaProducer)).Wait(ctx)), "the same Kafka batch")
	i.note(must(session.Publish(ctx, "", numbered, numberedBy).Wait(ctx))[0].ID, "the same sequence number")
	_, err := b.Publish(ctx, api.Message{Topic: "typed", Value: []byte("[]")})
	i.note(codeOf(err), "a value that does not fit")
	jobs := must(b.Queue(ctx, "jobs"))
	i.note(codeOf(jobs.Complete(ctx, held.Settled)), "the same complete")
	i.note(codeOf(jobs.Complete(ctx, held.Leased)), "a receipt from before")
}

func (i *interview) resumeDevice(held clients) {
	_, device, resumption := connect(i.core, held.Token, "sensor", nil)
	i.note(resumption, "the session")
	ok(device.Resend(resumption, func(d *api.Delivery) { i.note(d, "sent again") }))
	must(device.Disconnect(time.Hour, false))
}

func (i *interview) pullAll() {
	b := i.core.Namespace("")
	for _, info := range must(b.Queues(ctx, api.Page{})) {
		offered := []string{}
		for _, d := range must(must(b.Queue(ctx, info.Name)).Pull(ctx, api.PullOptions{Limit: 100})) {
			offered = append(offered, fmt.Sprintf("%.20q, attempt %d", d.Value, d.Attempt))
		}
		i.note([]any{info.Counts, offered}, "two hours later, %s", info.Name)
	}
}
