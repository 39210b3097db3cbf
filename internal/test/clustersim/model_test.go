package clustersim

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/fanlog/fanlog/api"
)

// One queue takes the messages of a created topic, and those of a topic that has no log of its own.
const (
	logTopic   = "events"
	plainTopic = "tasks"
	queueName  = "jobs"
	groupName  = "readers"
	partitions = 2
)

// outcome is what a client knows of a change that it has asked for.
type outcome int

const (
	refused outcome = iota // or never asked for
	unknown
	acknowledged
)

// message is what the clients know of one.
type message struct {
	name  string
	sent  api.Message
	batch []*message // all of its publish, in order
	// offset is -1 until somebody has seen it in a log, and id zero until somebody has seen it at all.
	offset                  int64
	id                      api.ID
	published, completed    outcome
	seen, delivered, purged bool
}

// horizon is what had been acknowledged or seen at some moment. No later answer may fall behind it.
type horizon struct {
	ends, commits       [partitions]int64
	received, completed int64
}

// model judges each answer against all earlier ones.
type model struct {
	failf func(format string, args ...any)

	mu       sync.Mutex
	messages map[string]*message
	logs     [partitions]map[int64]*message
	known    horizon
	// completions numbers the messages in the order in which they were completed, from 1.
	completions map[*message]int64
}

func newModel(failf func(string, ...any)) *model {
	m := &model{failf: failf, messages: map[string]*message{}, completions: map[*message]int64{}}
	for p := range m.logs {
		m.logs[p] = map[int64]*message{}
	}
	return m
}

func (m *model) horizon() horizon {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.known
}

// draft returns a new message for each size, all for one topic and partition.
func (m *model) draft(topic string, partition int, dedup bool, sizes ...int) (batch []*message) {
	m.mu.Lock()
	defer m.mu.Unlock()
	batch = make([]*message, len(sizes))
	for i, size := range sizes {
		name := fmt.Sprint("m", len(m.messages))
		sent := api.Message{Topic: topic, Value: bytes.Repeat([]byte(name+" "), 1+size/(len(name)+1))}
		if topic == logTopic {
			sent.Partition = &partition
		}
		if dedup {
			sent.DedupID = name
		}
		batch[i] = &message{name: name, sent: sent, batch: batch, offset: -1, published: unknown}
		m.messages[name] = batch[i]
	}
	return batch
}

func (m *model) refuse(batch []*message) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, msg := range batch {
		msg.published = refused
		if msg.seen {
			m.failf("%s was refused, but has been seen", msg.name)
		}
	}
}

// acknowledge takes the answer to a publish that was first tried at a horizon.
func (m *model) acknowledge(batch []*message, before horizon, results []api.PublishResult) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, msg := range batch {
		r := results[i]
		msg.published = acknowledged
		m.place(msg, r.ID, r.Partition, r.Offset)
		switch {
		case !r.Stored:
			m.failf("%s was acknowledged, but not stored", msg.name)
		case msg.sent.Partition != nil && r.Offset < before.ends[r.Partition]:
			m.failf("%s got offset %d, but partition %d had reached %d: messages are lost or reordered", msg.name, r.Offset, r.Partition, before.ends[r.Partition])
		}
	}
}

// place notes where a message has been seen.
func (m *model) place(msg *message, id api.ID, partition int, offset int64) {
	if !msg.seen {
		msg.seen, msg.id = true, id
		m.known.received++
	}
	switch {
	case msg.published == refused:
		m.failf("%s was refused, but has been seen", msg.name)
	case msg.id != id:
		m.failf("%s has two ids, %v and %v", msg.name, msg.id, id)
	case msg.sent.Partition == nil:
	case partition != *msg.sent.Partition || (msg.offset >= 0 && msg.offset != offset):
		m.failf("%s was at offset %d of partition %d, and is at %d of %d", msg.name, msg.offset, *msg.sent.Partition, offset, partition)
	case m.logs[partition][offset] != nil && m.logs[partition][offset] != msg:
		m.failf("offset %d of partition %d held %s, which is lost, and holds %s", offset, partition, m.logs[partition][offset].name, msg.name)
	default:
		msg.offset, m.logs[partition][offset] = offset, msg
		m.known.ends[partition] = max(m.known.ends[partition], offset+1)
	}
}

// see returns the message that a record holds, or nil after a failure.
func (m *model) see(r api.Record) *message {
	name, _, _ := strings.Cut(string(r.Value), " ")
	msg := m.messages[name]
	if msg == nil || !bytes.Equal(r.Value, msg.sent.Value) || r.Topic != msg.sent.Topic {
		m.failf("nobody has published %.40q to %q", r.Value, r.Topic)
		return nil
	}
	m.place(msg, r.ID, r.Partition, r.Offset)
	return msg
}

// read takes the page that a read of a partition has returned.
func (m *model) read(before horizon, partition int, from int64, page api.ReadPage) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(page.Messages) == 0 && page.NextOffset < before.ends[partition] {
		m.failf("a read finds that partition %d ends at %d, but it had reached %d: it is stale, or messages are lost", partition, page.NextOffset, before.ends[partition])
	}
	for i, r := range page.Messages {
		m.see(r)
		if from >= 0 && r.Offset != from+int64(i) {
			m.failf("a read of partition %d from %d has offset %d in place %d", partition, from, r.Offset, i)
		}
	}
}

// poll takes the records that a member of the group has been given.
func (m *model) poll(before horizon, records []api.Record) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range records {
		if m.see(r) != nil && r.Offset < before.commits[r.Partition] {
			m.failf("the group is given offset %d of partition %d, but had committed %d", r.Offset, r.Partition, before.commits[r.Partition])
		}
	}
}

func (m *model) commit(offsets api.Offsets) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for partition, offset := range offsets[logTopic] {
		m.known.commits[partition] = offset
	}
}

// deliver takes the answer to a pull.
func (m *model) deliver(before horizon, deliveries []api.Delivery) (messages []*message) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, d := range deliveries {
		msg := m.see(d.Record)
		if msg == nil {
			return nil
		}
		if n := m.completions[msg]; msg.purged || (n > 0 && n <= before.completed) {
			m.failf("%s was completed or purged, and has come back", msg.name)
		}
		msg.delivered, messages = true, append(messages, msg)
	}
	return messages
}

func (m *model) complete(messages []*message, o outcome) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, msg := range messages {
		if o == acknowledged && msg.completed != acknowledged {
			m.known.completed++
			m.completions[msg] = m.known.completed
		}
		msg.completed = max(msg.completed, o)
	}
}

// purge is for when the queue has been purged of all messages, and no publish is in doubt.
func (m *model) purge() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, msg := range m.messages {
		msg.purged = msg.seen
	}
}

// audit is for when the whole log has been read, which ends there, and the queue is drained.
func (m *model) audit(ends [partitions]int64, counts api.Counts) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if ends != m.known.ends {
		m.failf("the partitions end at %v, but had reached %v: messages are lost", ends, m.known.ends)
	}
	for _, msg := range m.messages {
		first := msg.batch[0]
		switch {
		case msg.seen != first.seen:
			m.failf("of one batch, only one of %s and %s is stored", first.name, msg.name)
		case msg.seen && !msg.purged && (!msg.delivered || msg.completed == refused):
			m.failf("%s was stored and never completed, but the queue has lost it", msg.name)
		case msg.offset >= 0 && msg.offset != first.offset+int64(slices.Index(msg.batch, msg)):
			m.failf("%s is at offset %d, in a batch that starts at %d", msg.name, msg.offset, first.offset)
		}
	}
	if counts.TotalReceived != m.known.received || counts.TotalCompleted+counts.Purged != m.known.received {
		m.failf("%d messages were stored and completed, but the queue counts %+v", m.known.received, counts)
	}
}
