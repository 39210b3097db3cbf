package sim

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
)

// message is never changed, and its value is a JSON string that starts with its number.
type message struct {
	api.Message
	number int
	user   string // who has published it
	// key is the one that it is stored with, and size counts that.
	key  []byte
	size int64
	// copied is what sessions get while it is retained.
	copied *message
}

func (m *message) String() string {
	return fmt.Sprintf("#%d(%s%s key=%s %dB p%d after=%v at=%v ttl=%v dedup=%s required=%v retain=%v)", m.number, m.Topic, m.Queue,
		m.key, m.size, m.Priority, m.DeliverAfter, !m.DeliverAt.IsZero(), m.TTL, m.DedupID, m.RequireStored, m.Retain)
}

var (
	// keys serve as second levels of topics too.
	keys = []string{"kafka", "abc", "21"}
	// keyHashes are what Kafka's Java client makes of them.
	keyHashes = map[string]uint32{"kafka": 0xd067cf64, "abc": 479470107, "21": 1<<32 - 973932308}
	// sizes are far enough apart that a queue never counts two as their average.
	sizes = []int{24, 24, 24, 60, 150, 700}
)

// newMessages makes a batch, in which neighbours are often alike.
func (s *simulation) newMessages(space string) []*message {
	return s.newBatch(space, s.newEnvelope, s.script == nil && s.messages < 600 && s.oneIn(6))
}

func (s *simulation) newMessagesLike(space string, newEnvelope func(*space) api.Message) []*message {
	return s.newBatch(space, newEnvelope, false)
}

// newBatch makes the messages of a mixed batch differ in all but their timing, so that queues take it as selections.
func (s *simulation) newBatch(name string, newEnvelope func(*space) api.Message, isMixed bool) []*message {
	sp := s.worlds[0].space(name)
	batch := make([]*message, pick(s, 1, 1, 2, 3, 6))
	isBulk := s.bulky && s.messages < 600 && s.oneIn(2)
	if isBulk {
		batch = make([]*message, 50+s.IntN(150))
	}
	if isMixed && !isBulk {
		batch = make([]*message, 18+s.IntN(12))
	}
	var m api.Message
	var size int
	for i := range batch {
		if i == 0 || isMixed || s.oneIn(3) != isBulk {
			m, size = newEnvelope(sp), pick(s, sizes...)
		}
		// One message in so many would nearly always have the whole refused.
		for (isBulk || isMixed) && (m.Queue != "" || m.RequireStored) {
			m = newEnvelope(sp)
		}
		if isMixed && i > 0 {
			first := batch[0]
			m.DeliverAfter, m.DeliverAt, m.TTL, m.Priority = first.DeliverAfter, first.DeliverAt, first.TTL, first.Priority
		}
		s.messages++
		made := &message{Message: m, number: s.messages, key: m.Key, size: int64(size)}
		if t := sp.storing(&m); t != nil && m.Key == nil && t.config.KeyLevel > 0 {
			made.key = []byte(m.Topic[len(t.name)+1:])
		}
		made.Value = newValue(made.number, size-len(made.key)-2*len(m.Headers))
		batch[i] = made
	}
	return batch
}

func (s *simulation) newEnvelope(sp *space) (m api.Message) {
	m.Topic = pick(s, "a", "a", "b", "x") + "/" + pick(s, keys...)
	if s.oneIn(8) {
		m.Topic, m.Queue = pick(s, "", m.Topic), s.queueIn(sp)
	}
	if !s.oneIn(3) {
		m.Key = []byte(pick(s, keys...))
	}
	// Where round robin has got to is not durable, so the model leaves it out.
	if t := sp.storing(&m); t != nil && (s.oneIn(6) || (m.Key == nil && t.config.KeyLevel == 0)) {
		m.Partition = new(s.IntN(len(t.partitions)))
	}
	if s.oneIn(2) {
		m.Headers, m.From = api.Headers{{Key: "h", Value: pick(s, "1", "1", "2")}}, pick(s, "", "me")
	}
	switch s.IntN(12) {
	case 0:
		m.DeliverAfter = pick(s, time.Second, 4*time.Second, time.Hour)
	case 1:
		m.DeliverAt = s.wall().Add(pick(s, -time.Second, 2*time.Second))
	case 3:
		m.ReplyTo, m.CorrelationID = "answers", pick(s, "", "\xff")
	case 2:
		m.Timestamp = time.Date(pick(s, 1971, 2099), 1, 1, 0, 0, 0, 0, time.UTC)
	}
	m.TTL = pick(s, 0, 0, 0, 0, 0, time.Second, 5*time.Second)
	m.Priority = pick(s, 0, 0, 0, 0, 1, 9)
	m.DedupID = pick(s, "", "", "", "", "", "", "", "", "d1", "d2")
	m.RequireStored, m.Retain = s.oneIn(16), m.Queue == "" && s.oneIn(6)
	return m
}

func envelopes(batch []*message) []api.Message {
	messages := make([]api.Message, len(batch))
	for i, m := range batch {
		messages[i] = m.Message
	}
	return messages
}

const numberDigits = 6

func newValue(number, size int) []byte {
	filling := bytes.Repeat([]byte{'a' + byte(number%26)}, size-numberDigits-len(`""`))
	return fmt.Appendf(nil, `"%0*d%s"`, numberDigits, number, filling)
}

// numberOf is 0 for a value that has none.
func numberOf(r *api.Record) int {
	if len(r.Value) <= numberDigits {
		return 0
	}
	number, _ := strconv.Atoi(string(r.Value[1:][:numberDigits]))
	return number
}

// verify compares a record with the message that it should be.
func (c *client) verify(m *message, r *api.Record) error {
	if !bytes.Equal(r.Value, m.Value) || !bytes.Equal(r.Key, m.key) || r.Topic != cmp.Or(m.Topic, "direct:"+m.Queue) ||
		r.ReplyTo != m.ReplyTo || r.CorrelationID != m.CorrelationID || r.From != m.From || r.User != m.user || !slices.Equal(r.Headers, m.Headers) || (!m.Timestamp.IsZero() && !r.Timestamp.Equal(m.Timestamp)) {
		return fmt.Errorf("found #%d (%s key=%s) in the place of %v", numberOf(r), r.Topic, r.Key, m)
	}
	return c.identify(m, r.ID)
}

// identify requires that a message keeps one id, which no other ever has.
func (c *client) identify(m *message, id api.ID) error {
	if (m == nil) != id.IsZero() {
		return fmt.Errorf("%v has the id %q", m, id)
	}
	if known, ok := c.ids[m]; m == nil || known == id {
		return nil
	} else if ok || c.named[id] != nil {
		return fmt.Errorf("%v had the id %q and now has %q, which was that of %v", m, known, id, c.named[id])
	}
	c.ids[m], c.named[id] = id, m
	return nil
}

var filters = []string{"#", "#", "a/#", "a/#", "b/#", "x/#", "*/kafka", "a/abc"}

const exclusion = "!*/21"

func filterMatches(filter, topic string) bool {
	first, second, _ := strings.Cut(topic, "/")
	wantFirst, wantSecond, _ := strings.Cut(filter, "/")
	return filter == "#" || ((wantFirst == "*" || wantFirst == first) && (wantSecond == "#" || wantSecond == second))
}

func (q *queue) attracts(m *message) bool {
	c := &q.config
	return slices.ContainsFunc(c.Filters, func(filter string) bool { return filterMatches(filter, m.Topic) }) &&
		(!slices.Contains(c.Filters, exclusion) || !filterMatches(exclusion[1:], m.Topic)) &&
		(c.MatchHeaders == nil || slices.Contains(c.MatchHeaders["h"], m.Headers.Get("h"))) &&
		(c.ExcludeFrom == "" || c.ExcludeFrom != m.From) && selectors[c.Where](m)
}
