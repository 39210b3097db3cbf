package machine_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/machine/table/retained"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// facts is a line of output, which leaves out what does not hold.
type facts []string

func (f facts) add(holds bool, format string, args ...any) facts {
	if !holds {
		return f
	}
	return append(f, fmt.Sprintf(format, args...))
}

func (f facts) String() string { return strings.Join(f, ", ") }

// refusal is an error's code and cause, without the advice that ends its message.
func refusal(err error) string {
	e, ok := errors.AsType[*api.Error](err)
	if !ok {
		return err.Error()
	}
	cause := e.Message
	if end := strings.LastIndex(cause, ": "); end >= 0 {
		cause = cause[:end]
	}
	return e.Code + ": " + cause
}

// printList prints nothing for an empty list. It sorts, since few effects have an order.
func printList[T any](d *driver, label string, items []T, describe func(T) string) {
	var texts []string
	for _, item := range items {
		texts = append(texts, describe(item))
	}
	if texts != nil {
		d.printf("%s: %s", label, strings.Join(slices.Compact(slices.Sorted(slices.Values(texts))), ", "))
	}
}

var useNames = map[machine.UseKind]string{
	machine.Settled: "settled", machine.SettledByID: "settled by id", machine.Left: "left",
	machine.Disconnected: "disconnected", machine.Reconfigured: "reconfigured",
}

// printEffects starts each line with an arrow, which tells it from a result.
func (d *driver) printEffects(e *machine.Effects) {
	topicName := func(t machine.Topic) string { return cmp.Or(t.Name(), "(hidden)") }
	printList(d, "-> appended", e.Appended, topicName)
	printList(d, "-> reshaped", e.Reshaped, topicName)
	printList(d, "-> dropped", e.Dropped, topicName)
	printList(d, "-> evicted", e.Evicted, machine.Group.Name)
	printList(d, "-> touched", e.Touched, func(q machine.Queue) string {
		if q.Deleted() {
			return strings.TrimSpace(q.Name() + " (deleted)")
		}
		return q.Name()
	})
	for _, use := range e.Uses {
		d.printf("-> %s: %s", useNames[use.Kind], facts{use.Queue.Name()}.add(use.Consumer != "", "consumer %s", use.Consumer))
	}
	for _, q := range e.Expired {
		d.printf("-> expired: %s with %d unfinished (%s)", q.Queue, q.Unfinished, q.Cause)
	}
	rest := facts{}.add(e.Started, "started").add(e.Renewed, "renewed").add(e.Rescheduled, "rescheduled").add(e.Digest, "take a digest").
		add(e.PastRetention > 0, "past retention: %d", e.PastRetention).add(e.ExpiredRetained > 0, "retained expired: %d", e.ExpiredRetained)
	if len(rest) > 0 {
		d.printf("-> %s", rest)
	}
}

func (d *driver) printPublished(messages []message, p *machine.Published) {
	if p == nil {
		d.printf("nothing published")
		return
	}
	if p.Refusal != nil {
		d.printf("refused as a whole: %s", refusal(p.Refusal))
	}
	var lines []string
	for place, r := range p.Results {
		topic, _, _ := strings.Cut(messages[place].Topic, "/")
		fate := facts{}.add(r.Duplicate, "duplicate").add(!r.Stored, "not stored").add(r.Stored && r.Offset < 0, "stored").
			add(r.Offset >= 0, "%s/%d@%d", topic, r.Partition, r.Offset).add(r.Queues > 0, "queues=%d", r.Queues)
		if p.Refusals != nil && p.Refusals[place] != nil {
			fate = facts{"refused: " + refusal(p.Refusals[place])}
		}
		lines = append(lines, fmt.Sprintf("%s: %s", cmp.Or(string(messages[place].Value), "-"), fate))
	}
	d.printLines(lines)
}

func (d *driver) printConnected(queueName string, c *machine.Connected) {
	d.printf("%s", facts{}.add(c.Present, "resumed").add(!c.Present && c.Connection.Number != 0, "new session").add(c.Connection.Number == 0, "no session"))
	d.printSubscriptions(c.Subscriptions)
	deliveryName := func(seq queue.DeliverySeq) string {
		for key, r := range d.receipts {
			if key.queue == queueName && r.seq == seq {
				return key.name
			}
		}
		return "unknown"
	}
	var held []queue.DeliverySeq
	for _, h := range c.Held {
		eachGranted(h.Grant, func(_ queue.Ref, seq queue.DeliverySeq) { held = append(held, seq) })
	}
	printList(d, "to send again", held, deliveryName)
	printList(d, "awaiting pubcomp", c.Releasing, deliveryName)
	printList(d, "awaiting pubrel", c.Received, func(id uint16) string { return fmt.Sprint(id) })
}

func (d *driver) printSubscriptions(all []machine.Subscription) {
	for _, s := range all {
		d.printf("subscription: %s", facts{s.Filter}.add(true, "qos=%d", s.QoS).add(s.Ended(), "ended"))
	}
}

var everything api.Page

// views print part of the state, and make no entry.
var views = map[string]func(*driver, *command){
	"show-queue":     showQueue,
	"show-topic":     showTopic,
	"show-group":     showGroup,
	"show-accounts":  showAccounts,
	"show-schemas":   showSchemas,
	"show-schedules": showSchedules,
	"show-catalog":   showCatalog,
	"show-retained": func(d *driver, c *command) {
		namespace, search := d.namespace(c), &retained.Search{Filter: c.word()}
		var lines []string
		for !search.Done {
			for _, r := range d.machine.View().SearchRetained(namespace, search, d.now) {
				lines = append(lines, fmt.Sprintf("%s %s", r.Topic, r.Value))
			}
		}
		d.printf("%s", cmp.Or(strings.Join(lines, "\n"), "nothing"))
	},
	"show-memos": func(d *driver, _ *command) { d.printf("some have expired: %t", d.machine.View().MemosAreDue(d.now)) },
}

func showQueue(d *driver, c *command) {
	q := d.machine.View().Of(d.queue(c, c.word()))
	var lines []string
	eachQueued(q, func(ref queue.Ref, s api.Standing) {
		lines = append(lines, fmt.Sprintf("%s: %s", d.nameOf(ref), facts{string(s.State)}.
			add(s.Blocked, "blocked").add(s.Consumer != "", "with %s", s.Consumer).
			add(!s.Until.IsZero() && q.Settings().Lease != machine.Forever, "until %v", clock(record.TimeOf(s.Until))).
			add(s.Attempt > 0, "attempts=%d", s.Attempt).add(s.Priority > 0, "priority=%d", s.Priority).
			add(!s.ExpiresAt.IsZero(), "expires at %v", clock(record.TimeOf(s.ExpiresAt))).add(s.Error != "", "error %q", s.Error)))
	})
	d.printLines(lines)
	next := q.NextTick()
	since, offline := q.Offline()
	d.printf("(%s)", totals(q.Counts()).add(q.Paused(), "paused").add(offline, "offline since %v", clock(since)).
		add(next != 0 && next <= d.now, "a tick is due").add(next > d.now && clock(next) < machine.Forever, "next tick at %v", clock(next)))
}

func totals(c api.Counts) facts {
	return facts{}.add(true, "received=%d", c.TotalReceived).add(c.TotalCompleted > 0, "completed=%d", c.TotalCompleted).
		add(c.Expired > 0, "expired=%d", c.Expired).add(c.Dropped > 0, "dropped=%d", c.Dropped).add(c.Purged > 0, "purged=%d", c.Purged).
		add(c.DeadLettered > 0, "dead letters=%d", c.DeadLettered).add(c.Moved > 0, "moved=%d", c.Moved)
}

func showTopic(d *driver, c *command) {
	topic := must(d.namespace(c).Topic(c.word()))
	for index := range topic.Config().Partitions {
		p := d.logs.Partition(topic.Source(index))
		var names []string
		for offset := p.Start(); offset < p.End(); offset++ {
			names = append(names, d.nameOf(queue.Ref{Source: p.Source(), Offset: offset}))
		}
		d.printf("%s/%d: %s", topic.Name(), index, facts{}.add(true, "%v", names).add(p.Start() > 0, "from offset %d", p.Start()).add(p.Pinned() > 0, "pinned=%d", p.Pinned()))
	}
}

func showGroup(d *driver, c *command) {
	g := must(d.machine.View().Group(d.namespace(c), c.word()))
	notes := map[string]string{}
	for topic, commit := range g.Commits {
		notes[fmt.Sprintf("%s/%d", topic, commit.Source.Partition)] = commit.Note
	}
	info := g.Describe(g.SavedGeneration(), nil)
	for _, p := range info.Partitions {
		name := fmt.Sprintf("%s/%d", p.Topic, p.Partition)
		d.printf("%s: %s", name, facts{}.add(p.Committed < 0, "no commit").add(p.Committed >= 0, "committed=%d", p.Committed).
			add(true, "lag=%d", p.Lag).add(p.Gap > 0, "gap=%d", p.Gap).add(notes[name] != "", "note %q", notes[name]))
	}
	d.printf("(generation=%d, missed=%d)", info.Generation, info.Missed)
}

func showAccounts(d *driver, _ *command) {
	table := d.machine.Catalog().Accounts()
	for _, r := range must(table.Roles(everything)) {
		d.printf("role %s", facts{r.Name}.add(len(r.Queues) > 0, "queues=%v", r.Queues).add(r.QueueLimits, "queue-limits").add(len(r.Groups) > 0, "groups=%v", r.Groups))
	}
	for _, user := range must(table.Users(everything)) {
		line := facts{user.Name, "role=" + user.Role}.add(user.HasPassword, "hash=%s", must(table.User(user.Name)).Password().Hash)
		for _, token := range user.Tokens {
			line = append(line, "token "+token.Label)
		}
		d.printf("user %s", line)
	}
	d.printf("(has had users: %t)", table.HadUsers())
}

func showSchemas(d *driver, c *command) {
	registry := d.namespace(c).Schemas()
	for _, subject := range registry.Subjects(false) {
		config := registry.Settings(subject)
		var versions []int
		for _, v := range must(registry.Versions(subject, false)) {
			versions = append(versions, v.Version)
		}
		d.printf("%s: %s", subject, facts{}.add(true, "versions %v", versions).add(true, "%s", config.Compatibility).add(config.Validate, "validate"))
	}
}

func showCatalog(d *driver, _ *command) {
	view := d.machine.View()
	d.printf("%s", facts{}.add(true, "format %d", view.Format()).add(view.Declared() != nil, "declared %s", view.Declared()))
	for _, name := range view.Namespaces() {
		n := view.Namespace(name)
		d.printf("namespace %s", name)
		for _, q := range must(n.Queues(everything)) {
			config := q.Config()
			d.printf("  queue %s", facts{q.Name()}.add(len(config.Filters) > 0, "filters=%v", config.Filters).
				add(config.MaxMessages > 0, "max_messages=%d", config.MaxMessages).add(config.ExpiresAfter > 0, "expires_after=%v", config.ExpiresAfter))
		}
		printList(d, "  topics", must(n.Topics(everything)), strings.Clone)
		printList(d, "  groups", must(view.Groups(n, everything)), strings.Clone)
		if deleted := view.DeletedTotals(n); deleted.TotalReceived > 0 {
			d.printf("  deleted queues: %s", totals(deleted))
		}
	}
}
