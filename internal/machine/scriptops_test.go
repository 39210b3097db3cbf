package machine_test

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/machine/table/accounts"
	"github.com/fanlog/fanlog/internal/machine/table/dedup"
	"github.com/fanlog/fanlog/internal/rules/access"
	"github.com/fanlog/fanlog/internal/rules/registry"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
)

const dedupWindow = time.Minute

// operations makes the operation of each command, as the broker would from the state before the entry.
var operations = map[string]func(*driver, *command) machine.Op{
	"start": func(_ *driver, c *command) machine.Op {
		part := slice.Slice{Index: c.number("slice"), Width: c.number("width")}
		return &machine.StartOp{Incarnation: 1, Format: format.Version(c.numberOr("format", int(format.Newest))), Slice: part}
	},
	"digest":           func(*driver, *command) machine.Op { return &machine.DigestOp{} },
	"expire-memos":     func(*driver, *command) machine.Op { return &machine.ExpireMemosOp{} },
	"declare":          func(_ *driver, c *command) machine.Op { return &machine.SetDeclaredOp{Value: []byte(c.word())} },
	"delete-namespace": func(_ *driver, c *command) machine.Op { return &machine.DeleteNamespaceOp{Name: c.word()} },

	// Publishing.
	"publish":      func(d *driver, c *command) machine.Op { return d.publish(c) },
	"publish-each": func(d *driver, c *command) machine.Op { return &machine.PublishEachOp{PublishOp: *d.publish(c)} },
	"merge":        merge,
	"pipeline": func(d *driver, c *command) machine.Op {
		return &machine.PipelineOp{PublishOp: *d.publish(c), Stop: stopRules[c.text("stop")]}
	},
	"delete-retained": func(_ *driver, c *command) machine.Op {
		return &machine.DeleteRetainedOp{Namespace: api.DefaultNamespace, Topics: c.words()}
	},
	"new-producer": func(d *driver, c *command) machine.Op {
		name := c.word()
		c.report = func(r *machine.Result) { d.producers[name] = uint64(r.Number) }
		return &machine.ProducerIDOp{}
	},
	"append": func(d *driver, c *command) machine.Op {
		op := &machine.AppendOp{PublishOp: *d.publish(c), Sequenced: c.has("producer"), User: c.text("user")}
		op.Sequence = dedup.Sequence{Producer: d.producers[c.text("producer")], Epoch: uint16(c.number("epoch")), First: int32(c.number("sequence"))}
		return op
	},

	// Publishing for others.
	"forward":           forward,
	"keep-dead-letters": keepDeadLetters,
	"schedule":          setSchedule,

	// AMQP.
	"create-exchange": createExchange,
	"delete-exchange": deleteExchange,
	"bind":            bind(true),
	"unbind":          bind(false),
	"declare-queue":   declareQueue,
	"drop-queue":      dropQueue,
	"hold":            hold,
	"transact":        transact,

	// Consuming.
	"pull": func(d *driver, c *command) machine.Op {
		name := c.word()
		c.report = func(r *machine.Result) { d.notePulled(name, r.Pulled) }
		return &machine.PullOp{Queue: d.queueID(c, name), Consumer: cmp.Or(c.text("consumer"), "worker"), Limit: c.numberOr("limit", 100)}
	},
	"complete": settle(queue.Complete),
	"fail":     settle(queue.Fail),
	"release":  settle(queue.Release),
	"extend":   settle(queue.Extend),
	"complete-by-id": func(d *driver, c *command) machine.Op {
		name := c.word()
		return &machine.SettleByIDOp{Queue: d.queueID(c, name), Sweep: queue.Sweep{
			Action: queue.CompleteNow, States: queue.States(api.StateActive, api.StateDelayed), Refs: d.refs(c, name),
		}}
	},
	"leave": func(d *driver, c *command) machine.Op {
		return &machine.LeaveOp{Queue: d.queueID(c, c.word()), Consumer: c.text("consumer")}
	},
	"renew-leases": func(*driver, *command) machine.Op { return &machine.RenewLeasesOp{} },
	"tick": func(d *driver, c *command) machine.Op {
		op := &machine.TickOp{}
		for _, name := range c.words() {
			op.Queues = append(op.Queues, d.queueID(c, name))
		}
		for _, name := range c.list("unused") {
			op.Unused = append(op.Unused, d.queueID(c, name))
		}
		return op
	},

	// Queues.
	"set-quotas": func(_ *driver, c *command) machine.Op {
		return &machine.SetQuotasOp{Namespace: c.namespace(), Quotas: api.Quotas{Queues: c.numberOr("queues", 0)}}
	},
	"create-queue": func(d *driver, c *command) machine.Op {
		op := &machine.CreateQueueOp{Name: c.word(), Namespace: c.namespace(), Config: queueConfig(c, api.QueueConfig{})}
		op.Creator = machine.Creator{Name: c.text("creator"), Quota: c.numberOr("quota", 0)}
		for _, from := range c.list("history") {
			ref := d.position(from)
			op.History = append(op.History, machine.Span{Source: ref.Source, Next: ref.Offset})
		}
		return op
	},
	"alter-queue": func(d *driver, c *command) machine.Op {
		q := d.queue(c, c.word())
		return &machine.AlterQueueOp{Queue: q.ID(), From: q.Config(), To: queueConfig(c, q.Config())}
	},
	"add-filter": func(_ *driver, c *command) machine.Op {
		return &machine.AmendQueueOp{Namespace: c.namespace().Name, Name: c.word(), Filter: c.word(), Add: true, Limit: c.numberOr("limit", 100)}
	},
	"remove-filter": func(_ *driver, c *command) machine.Op {
		return &machine.AmendQueueOp{Namespace: c.namespace().Name, Name: c.word(), Filter: c.word()}
	},
	"pause-queue": func(_ *driver, c *command) machine.Op {
		return &machine.PauseQueueOp{Namespace: c.namespace().Name, Name: c.word(), Paused: true}
	},
	"resume-queue": func(_ *driver, c *command) machine.Op {
		return &machine.PauseQueueOp{Namespace: c.namespace().Name, Name: c.word()}
	},
	"delete-queue": func(_ *driver, c *command) machine.Op {
		return &machine.DeleteQueueOp{Namespace: c.namespace().Name, Name: c.word(), IfEmpty: c.flag("if-empty"), AtMost: int64(c.number("at-most"))}
	},
	"purge": sweep(queue.Purge, queue.UnfinishedStates),
	"count": sweep(queue.Count, queue.UnfinishedStates),
	"retry": sweep(queue.Retry, queue.States(api.StateFailed)),
	"replay": func(d *driver, c *command) machine.Op {
		q, from := d.queue(c, c.word()), d.position(c.word())
		return d.inject(c, q, machine.Span{Source: from.Source, Next: from.Offset, End: from.Offset + record.Offset(c.number("count"))})
	},
	"regroup": (*driver).regroup,
	"backfill": func(d *driver, c *command) machine.Op {
		q := d.queue(c, c.word())
		spans, _ := d.machine.View().Of(q).Backfill()
		step, rest := spans[0], slices.Clone(spans)
		step.End = step.Next + record.Offset(c.number("count"))
		rest[0].Next = step.End
		op := d.inject(c, q, step)
		op.IsHistory, op.Rest = true, slices.DeleteFunc(rest, func(s machine.Span) bool { return s.Next == s.End })
		return op
	},

	// Topics.
	"create-topic": func(_ *driver, c *command) machine.Op {
		op := &machine.CreateTopicOp{Name: c.word(), Namespace: c.namespace(), Config: setting.Topic.Defaults()}
		readSettings(c, setting.Topic, &op.Config)
		return op
	},
	"alter-topic": func(d *driver, c *command) machine.Op {
		topic := must(d.namespace(c).Topic(c.word()))
		op := &machine.AlterTopicOp{Namespace: topic.Namespace(), Name: topic.Name(), From: topic.Config(), To: topic.Config()}
		readSettings(c, setting.Topic, &op.To)
		return op
	},
	"delete-topic": func(_ *driver, c *command) machine.Op {
		return &machine.DeleteTopicOp{Namespace: c.namespace().Name, Name: c.word(), Force: c.flag("force"), IfEmpty: c.flag("if-empty")}
	},
	"index-keys": (*driver).indexKeys,
	"compact":    (*driver).compact,
	"truncate": func(d *driver, c *command) machine.Op {
		return &machine.TruncateOp{Starts: []queue.Ref{d.position(c.word())}}
	},

	// Consumer groups.
	"join-group": func(_ *driver, c *command) machine.Op {
		return &machine.JoinGroupOp{Namespace: c.namespace().Name, Name: c.word(), Topics: c.list("topics"), FromLatest: c.list("from-latest")}
	},
	"commit": func(d *driver, c *command) machine.Op {
		return &machine.CommitOp{Namespace: c.namespace().Name, Name: c.word(), Offsets: d.offsets(c), Generation: int64(c.number("generation"))}
	},
	"note-span": func(d *driver, c *command) machine.Op {
		start := d.position(c.word())
		return &machine.NoteSpansOp{Spans: []machine.Span{{Source: start.Source, Next: start.Offset, End: record.Offset(c.number("end"))}}}
	},
	"reset-group": func(d *driver, c *command) machine.Op {
		return &machine.ResetGroupOp{Namespace: c.namespace().Name, Name: c.word(), Offsets: d.offsets(c)}
	},
	"delete-offset": func(d *driver, c *command) machine.Op {
		return &machine.DeleteOffsetsOp{Namespace: c.namespace().Name, Name: c.word(), Sources: []record.Source{d.position(c.word()).Source}}
	},
	"delete-group": func(_ *driver, c *command) machine.Op {
		return &machine.DeleteGroupOp{Namespace: c.namespace().Name, Name: c.word()}
	},

	// MQTT.
	"connect": connect,
	"disconnect": func(d *driver, c *command) machine.Op {
		return &machine.DisconnectSessionOp{Connection: d.connection(c, c.word()), Expiry: c.duration("expiry"), KeepWill: c.flag("keep-will")}
	},
	"subscribe":   subscribe,
	"unsubscribe": subscribe,
	"acknowledge": acknowledge,
	"receive": func(d *driver, c *command) machine.Op {
		return &machine.ReceiveOp{Connection: d.connection(c, c.word()), PublishOp: d.publish(c), IDs: packetIDs(c, "packets"), Stop: stopRules[c.text("stop")]}
	},
	"publish-will": publishWill,
	"cap-sessions": func(_ *driver, c *command) machine.Op { return &machine.CapSessionsOp{Limit: c.duration("limit")} },
	"end-share": func(_ *driver, c *command) machine.Op {
		name := c.word()
		return &machine.EndShareOp{Subscription: machine.QueueName{Namespace: c.namespace().Name, Name: name}, Queue: name}
	},
	"attend-share": func(_ *driver, c *command) machine.Op {
		return &machine.AttendShareOp{
			Queue:   machine.QueueName{Namespace: c.namespace().Name, Name: c.word()},
			Created: c.flag("created"), Connected: c.flag("connected"), Assured: c.number("qos") > 0,
		}
	},

	// Accounts.
	"set-role": func(_ *driver, c *command) machine.Op {
		return &machine.SetRoleOp{Role: api.Role{Name: c.word(), RoleConfig: api.RoleConfig{Queues: c.list("queues"), Groups: c.list("groups")}}}
	},
	"delete-role": func(_ *driver, c *command) machine.Op { return &machine.DeleteRoleOp{Name: c.word()} },
	"set-users": func(_ *driver, c *command) machine.Op {
		op := &machine.SetUsersOp{OnlyNew: c.flag("only-new")}
		for _, user := range c.lines {
			op.Users = append(op.Users, api.UserConfig{Name: user.name, Role: user.text("role"), PasswordHash: user.text("hash")})
		}
		return op
	},
	"delete-user":     func(_ *driver, c *command) machine.Op { return &machine.DeleteUserOp{Name: c.word()} },
	"delete-password": func(_ *driver, c *command) machine.Op { return &machine.DeletePasswordOp{User: c.word()} },
	"create-token": func(d *driver, c *command) machine.Op {
		user, label := c.word(), c.word()
		return &machine.CreateTokenOp{User: user, Token: accounts.Token{Digest: access.Digest(label), Label: label, Created: d.now, Expires: expiry(c)}}
	},
	"revoke-token": func(_ *driver, c *command) machine.Op {
		return &machine.RevokeTokenOp{User: c.word(), ID: access.Digest(c.word()).ID()}
	},
	"had-users": func(*driver, *command) machine.Op { return &machine.HadUsersOp{} },

	// Schemas.
	"register-schema": func(d *driver, c *command) machine.Op {
		subject, text, namespace := c.word(), c.word(), c.namespace()
		submission := registry.Submission{SchemaSource: api.SchemaSource{Type: api.SchemaJSON, Schema: text}, Confluent: c.flag("confluent"), ID: c.number("id")}
		if used := c.text("uses"); used != "" {
			submission.References = []api.SchemaReference{{Name: used, Subject: used, Version: api.Latest}}
		}
		candidate := must(d.machine.Catalog().Namespace(namespace.Name).Schemas().Place(subject, submission))
		must(candidate, candidate.Compile())
		c.report = func(r *machine.Result) { d.printf("version %d, id %d", r.Schema.Version, r.Schema.ID) }
		return &machine.RegisterSchemaOp{Namespace: namespace, Registration: candidate.Registration()}
	},
	"delete-schema": func(d *driver, c *command) machine.Op {
		c.report = func(r *machine.Result) { d.printf("deleted versions %v", r.Versions) }
		how := map[string]registry.Deletion{"soft": registry.Soft, "permanent": registry.Permanent}[c.text("how")]
		return &machine.DeleteSchemaOp{Namespace: c.namespace().Name, Subject: c.word(), Whole: !c.has("version"), Version: c.number("version"), How: how}
	},
	"set-schema-mode": func(_ *driver, c *command) machine.Op {
		return &machine.ConfigureSchemasOp{Namespace: c.namespace(), Subject: c.text("subject"), Change: machine.SetSchemaMode, Mode: registry.Mode(c.word())}
	},
	"configure-schemas": func(_ *driver, c *command) machine.Op {
		config := api.SchemaConfig{Compatibility: api.Compatibility(c.text("compatibility")), Validate: c.flag("validate")}
		return &machine.ConfigureSchemasOp{Namespace: c.namespace(), Subject: c.text("subject"), Config: config}
	},
}

var stopRules = map[string]machine.StopRule{"": machine.StopNever, "qos0": machine.StopAtQoS0, "always": machine.StopAlways}

// settle reads a queue and deliveries. Messages under the command are published with the settlement.
func settle(verb queue.Verb) func(*driver, *command) machine.Op {
	return func(d *driver, c *command) machine.Op {
		name := c.word()
		failure := queue.Failure{Final: c.flag("final"), Error: c.text("error"), RetryAfter: c.duration("retry-after")}
		op := &machine.SettleOp{Queue: d.queueID(c, name), Settlement: queue.Settlement{
			Verb: verb, Failure: failure, Lease: c.duration("lease"), Receipts: d.ranges(c, name, c.words()),
		}}
		if c.lines != nil {
			op.Publish = d.publish(c)
		}
		return op
	}
}

// sweep reads a queue, and the messages to choose if it is not all. With "continue" it takes the next step.
func sweep(action queue.Action, states queue.StateSet) func(*driver, *command) machine.Op {
	return func(d *driver, c *command) machine.Op {
		name := c.word()
		op := &machine.SweepOp{Queue: d.queueID(c, name), Sweep: d.sweeps[name]}
		if !c.flag("continue") {
			op.Sweep = queue.Sweep{
				Action: action, States: cmp.Or(queue.States(api.State(c.text("state"))), states),
				ErrorContains: c.text("error"), Refs: d.refs(c, name),
			}
		}
		c.report = func(r *machine.Result) {
			d.sweeps[name] = *r.Sweep
			d.printf("%s", facts{}.add(true, "met %d", r.Number).add(!r.Sweep.Done(), "more steps to go"))
		}
		return op
	}
}

func queueConfig(c *command, config api.QueueConfig) api.QueueConfig {
	readSettings(c, setting.Queue, &config)
	if c.has("filters") {
		config.Filters = c.list("filters")
	}
	if dead := c.list("dead_letter"); dead != nil {
		config.DeadLetter = api.DeadLetter{Queue: dead[0]}
		for _, reason := range dead[1:] {
			config.DeadLetter.On = append(config.DeadLetter.On, api.DeadReason(reason))
		}
	}
	if match := c.list("match_headers"); match != nil {
		config.MatchHeaders = api.HeaderMatch{match[0]: match[1:]}
	}
	return must(setting.ResolveQueue(config, setting.Queue.Defaults()))
}

func connect(d *driver, c *command) machine.Op {
	client := c.word()
	op := &machine.ConnectSessionOp{User: c.text("user"), Limit: c.duration("cap")}
	op.Anyone, op.Clean, op.Expiry = op.User == "", c.flag("clean"), c.duration("expiry")
	op.Namespace, op.Name = c.namespace(), machine.SessionPrefix+client
	op.Config = queueConfig(c, api.QueueConfig{Syntax: api.SyntaxMQTT, Lease: machine.Forever, MaxAttempts: api.None, KeepCompleted: api.None})
	if will := c.list("will"); will != nil {
		op.Will = &machine.Will{Message: api.Message{Topic: will[0], Value: []byte(will[1])}, Delay: c.duration("will-delay")}
	}
	c.reportsRefusal = true
	c.report = func(r *machine.Result) {
		switch {
		case machine.IsStale(r.Err):
			d.wills[client] = r.Connected.Due
			d.printf("will to publish first: %s", r.Connected.Due.Message.Value)
		case r.Err == nil:
			d.connections[client] = append(d.connections[client], r.Connected.Connection)
			d.printConnected(op.Name, r.Connected)
		}
	}
	return op
}

func subscribe(d *driver, c *command) machine.Op {
	connection := d.connection(c, c.word())
	change := machine.SubscriptionChange{Remove: c.name == "unsubscribe"}
	change.Filter, change.QoS, change.NoLocal, change.SendRetained = c.word(), uint8(c.number("qos")), c.flag("no-local"), c.flag("send-retained")
	c.report = func(r *machine.Result) { d.printSubscriptions(r.Connected.Subscriptions) }
	return &machine.SubscribeSessionOp{Connection: connection, Changes: []machine.SubscriptionChange{change}}
}

// acknowledge reads MQTT's packets: puback, pubrec and pubcomp name deliveries, and pubrel has the client's own packet ids.
func acknowledge(d *driver, c *command) machine.Op {
	client := c.word()
	name, received := machine.SessionPrefix+client, c.list("pubrec")
	op := &machine.AdvanceSessionOp{
		Connection: d.connection(c, client), Completed: d.ranges(c, name, slices.Concat(c.list("puback"), received)), Released: packetIDs(c, "pubrel"),
	}
	for _, message := range received {
		op.Received = append(op.Received, d.receipt(c, name, message).seq)
	}
	for _, message := range c.list("pubcomp") {
		op.Finished = append(op.Finished, d.receipt(c, name, message).seq)
	}
	return op
}

// publishWill takes the will that is due, or else the one that a connect has been told of.
func publishWill(d *driver, c *command) machine.Op {
	client := c.word()
	will, due := d.machine.View().Of(d.queue(c, machine.SessionPrefix+client)).DueWill(d.now)
	if !due {
		will = d.wills[client]
	}
	messages := []message{{Record: record.Record{Topic: will.Message.Topic, Value: will.Message.Value}}}
	return &machine.WillOp{Connection: will.Connection, Publish: d.publishOf(c, messages)}
}

func packetIDs(c *command, key string) (ids []uint16) {
	for _, id := range c.list(key) {
		ids = append(ids, uint16(must(strconv.Atoi(id))))
	}
	return ids
}

// connection is a client's last, or with connection=1 its first.
func (d *driver) connection(c *command, client string) machine.ConnectionID {
	all := d.connections[client]
	return all[c.numberOr("connection", len(all))-1]
}

func (d *driver) namespace(c *command) machine.Namespace {
	return d.machine.Catalog().Namespace(c.namespace().Name)
}

func (d *driver) queue(c *command, name string) machine.Queue {
	q, err := d.namespace(c).Queue(name)
	if err != nil {
		c.fatalf("%v", err)
	}
	return q
}

// queueID also knows the queues that have been deleted.
func (d *driver) queueID(c *command, name string) queue.ID {
	if d.queues[name] == 0 {
		c.fatalf("%q is none of the queues %q", name, slices.Sorted(maps.Keys(d.queues)))
	}
	return d.queues[name]
}

func (d *driver) receipt(c *command, queueName, name string) receipt {
	r, pulled := d.receipts[delivery{queueName, name}]
	if !pulled {
		c.fatalf("%s has not delivered %s", queueName, name)
	}
	return r
}

func (d *driver) ranges(c *command, queueName string, deliveries []string) []queue.Receipts {
	var ids []api.Receipt
	for _, name := range deliveries {
		ids = append(ids, d.receipt(c, queueName, name).id)
	}
	return queue.Ranges(ids)
}

// refs finds the messages of a queue that the rest of a command names.
func (d *driver) refs(c *command, queueName string) (refs []queue.Ref) {
	names := c.words()
	if names == nil {
		return nil
	}
	eachQueued(d.machine.View().Of(d.queue(c, queueName)), func(ref queue.Ref, _ api.Standing) {
		if slices.Contains(names, d.nameOf(ref)) {
			refs = append(refs, ref)
		}
	})
	slices.SortFunc(refs, queue.CompareRefs)
	return slices.Compact(refs)
}

// position reads topic/partition@offset, where the offset is 0 if it is left out.
func (d *driver) position(text string) queue.Ref {
	topic, rest, _ := strings.Cut(text, "/")
	partition, offset, _ := strings.Cut(rest, "@")
	return queue.Ref{
		Source: record.Source{Log: d.topics[topic], Partition: uint32(must(strconv.Atoi(partition)))},
		Offset: record.Offset(must(strconv.Atoi(cmp.Or(offset, "0")))),
	}
}

func (d *driver) offsets(c *command) (offsets []machine.GroupOffset) {
	note := c.text("note")
	for _, text := range c.words() {
		ref := d.position(text)
		offsets = append(offsets, machine.GroupOffset{Source: ref.Source, Next: ref.Offset, Note: note})
	}
	return offsets
}
