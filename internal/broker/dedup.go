package broker

import (
	"crypto/sha256"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/envelope"
	"github.com/fanlog/fanlog/internal/format"
	"github.com/fanlog/fanlog/internal/record"
	"github.com/fanlog/fanlog/internal/state"
)

// Dedup ids are keys of the state store, so that any number can be remembered:
//
//	Dedup        namespace id, [dedupID] ->  expiry, the first message's result
//	DedupExpiry  expiry, serial          ->  namespace id, the dedup ids of one publish

type dedupMemo struct {
	expires record.Time
	result  api.PublishResult
}

func (d *dedupMemo) code(c *codec.Coder) {
	codec.Int(c, &d.expires)
	codeResult(c, &d.result)
}

// codeResult lists what is kept of a result, to answer a repeat with.
func codeResult(c *codec.Coder, r *api.PublishResult) {
	incarnation, source, offset := record.SplitID(r.ID)
	inTopic := r.Partition >= 0
	codec.Uint(c, &incarnation)
	codec.Uint(c, &source.Log)
	codec.Uint(c, &source.Partition)
	codec.Int(c, &offset)
	codec.Bool(c, &inTopic)
	codec.Bool(c, &r.Stored)
	codec.Bool(c, &r.Duplicate)
	codec.Int(c, &r.Queues)
	if c.Reading() {
		r.ID = record.NewID(incarnation, source, offset)
		if r.Partition, r.Offset = -1, -1; inTopic {
			r.Partition, r.Offset = int(source.Partition), int64(offset)
		}
	}
}

// dedupID is a record's id within its scope: its queue, or else its topic, and its user, so
// that users can neither suppress nor learn of each other's messages. The scope is hashed,
// as a topic can be long. The first byte is in no UTF-8, so no id of format 1 starts with it.
//
//	0xff  16 bytes of SHA-256(user  NUL  queue  NUL  topic)  id
func (m *machine) dedupID(r *record.Record) string {
	if m.format == format.V1 {
		return format1DedupID(r)
	}
	topic := r.Topic
	if r.Queue != "" {
		topic = ""
	}
	scope := sha256.Sum256([]byte(r.User + "\x00" + r.Queue + "\x00" + topic))
	return "\xff" + string(scope[:16]) + r.DedupID
}

func dedupKey(space spaceID, id string) state.Key {
	return state.Dedup.Key().Uint32(uint32(space)).Text(id)
}

func (m *machine) dedupMemo(space spaceID, id string) (memo dedupMemo, ok bool) {
	key := dedupKey(space, id)
	value, ok := m.state.Get(key)
	return memo, ok && m.decode(key, value, memo.code)
}

func asDuplicate(first api.PublishResult) api.PublishResult {
	first.Duplicate, first.Queues = true, 0
	return first
}

// original returns the result of the earlier publish that a record repeats.
func (m *machine) original(s *space, r *record.Record, id string) (api.PublishResult, bool) {
	if s == &nowhere {
		return api.PublishResult{}, false
	}
	if memo, ok := m.dedupMemo(s.id(), id); ok && memo.expires > m.now {
		return memo.result, true
	}
	return m.format1Original(s, r)
}

// wouldStore reports whether a log, a queue or the retained messages would keep a record.
func (s *space) wouldStore(p *part, r *record.Record) bool {
	keeps := func(box *mailbox) bool { return box.Keeps(1, int64(r.Size())) }
	if r.Queue != "" {
		box, exists := s.queues.Get(r.Queue)
		return exists && keeps(box)
	}
	if p.topic != nil || (envelope.Retain(r.Envelope) && len(r.Value) > 0) {
		return true
	}
	return slices.ContainsFunc(s.routes.Match(r.Topic, nil), func(box *mailbox) bool {
		return box.selector.Admits(r.Headers, r.From) && keeps(box)
	})
}

// findDuplicates marks the messages whose dedup id is that of a stored one, and takes
// them out of their parts. It answers those that repeat an earlier publish. For those
// that repeat a message of this one, it returns that message's place.
func (m *machine) findDuplicates(s *space, op *publishOp, slots []slot, results []api.PublishResult) (repeats map[int]int) {
	if op.dedupWindow == 0 {
		return nil
	}
	seen, repeats := map[string]int{}, map[int]int{}
	affected := make([]bool, len(op.parts))
	var r, earlier record.Record
	// Routing is costly, and so it is asked only once an id comes again.
	holdsID := func(place int) bool {
		p := &op.parts[slots[place].part]
		p.block.Record(int(slots[place].index), &earlier)
		return m.format == format.V1 || slots[place].duplicate || s.wouldStore(p, &earlier)
	}
	for place := range slots {
		slot := &slots[place]
		op.parts[slot.part].block.Record(int(slot.index), &r)
		if r.DedupID == "" {
			continue
		}
		id := m.dedupID(&r)
		if first, ok := seen[id]; ok && holdsID(first) {
			repeats[place], slot.duplicate = first, true
		} else {
			seen[id] = place
			if result, ok := m.original(s, &r, id); ok {
				results[place], slot.duplicate = asDuplicate(result), true
			}
		}
		affected[slot.part] = affected[slot.part] || slot.duplicate
	}
	for i := range op.parts {
		if affected[i] {
			m.dropDuplicates(&op.parts[i], int32(i), slots)
		}
	}
	return repeats
}

// requiredPlaces returns, in order, the messages that must be stored: a repeat that
// must be is stored as its first.
func (m *machine) requiredPlaces(op *publishOp, repeats map[int]int) []int {
	if m.format == format.V1 || len(repeats) == 0 {
		return op.required
	}
	places := slices.Clone(op.required)
	for i, place := range places {
		if first, ok := repeats[place]; ok {
			places[i] = first
		}
	}
	slices.Sort(places)
	return places
}

// dropDuplicates encodes a part again without its duplicates, so that they take
// no offsets.
func (m *machine) dropDuplicates(p *part, number int32, slots []slot) {
	var builder record.Builder
	var r record.Record
	for i := range p.block.Len() {
		if p.block.Record(i, &r); !slots[r.Place].duplicate {
			builder.Add(&r)
		}
	}
	compression := api.CompressionNone
	if p.topic != nil {
		compression = p.topic.config.Compression
	}
	p.body, p.block = builder.AppendBody(nil, compression), nil
	if err := p.decode(); err != nil {
		panic(err) // the body was made just now
	}
	p.fill(number, slots)
}

// dedupBatch is the dedup ids that one publish added.
type dedupBatch struct {
	space spaceID
	ids   []string
}

func (d *dedupBatch) code(c *codec.Coder) {
	codec.Uint(c, &d.space)
	codec.Slice(c, &d.ids, codec.String)
}

// remembers reports whether a message's id makes a repeat a duplicate.
func (m *machine) remembers(r api.PublishResult) bool { return r.Stored || m.format == format.V1 }

func (m *machine) rememberDedupIDs(s *space, op *publishOp, slots []slot, results []api.PublishResult, repeats map[int]int) {
	if op.dedupWindow == 0 {
		return
	}
	batch, expires := dedupBatch{space: s.id()}, m.now.Add(op.dedupWindow)
	var r record.Record
	for place, slot := range slots {
		if first, ok := repeats[place]; ok && m.remembers(results[first]) {
			results[place] = asDuplicate(results[first])
		}
		if slot.duplicate || !m.remembers(results[place]) {
			continue
		}
		op.parts[slot.part].block.Record(int(slot.index), &r)
		if r.DedupID != "" {
			id := m.dedupID(&r)
			m.put(dedupKey(batch.space, id), (&dedupMemo{expires, results[place]}).code)
			batch.ids = append(batch.ids, id)
		}
	}
	if len(batch.ids) > 0 {
		m.put(state.DedupExpiry.Key().Uint64(uint64(expires)).Uint64(m.serial), batch.code)
		if m.firstDedupExpiry == 0 || expires < m.firstDedupExpiry {
			m.firstDedupExpiry = expires
		}
	}
}

// maxForgottenIDs bounds one step of forgetting, beyond its last publish's ids.
const maxForgottenIDs = 4096

// forgetDedupIDs deletes some of the ids whose window has passed.
func (m *machine) forgetDedupIDs() {
	forgotten := 0
	for key, value := range m.state.Scan(state.DedupExpiry.Key(), state.DedupExpiry.Key()) {
		var batch dedupBatch
		if record.Time(keyNumber(key)) > m.now || forgotten >= maxForgottenIDs || !m.decode(key, value, batch.code) {
			break
		}
		for _, id := range batch.ids {
			// The id may have been used again since.
			if memo, ok := m.dedupMemo(batch.space, id); ok && memo.expires <= m.now {
				m.state.Delete(dedupKey(batch.space, id))
			}
		}
		forgotten += len(batch.ids)
		m.state.Delete(key)
	}
	m.findFirstDedupExpiry()
}

func (m *machine) findFirstDedupExpiry() {
	m.firstDedupExpiry = 0
	if key, _, ok := m.state.Seek(state.DedupExpiry.Key(), state.DedupExpiry.Key()); ok {
		m.firstDedupExpiry = record.Time(keyNumber(key))
	}
}

// expireMemos forgets the dedup ids, producers, lanes and retained messages whose time has passed.
// It takes a bounded number of steps, since the janitor has timers to run too.
func (b *Broker) expireMemos(now record.Time) error {
	for range 64 {
		b.mu.Lock()
		first := earliest(b.firstDedupExpiry, b.firstRetainedExpiry)
		due := (first != 0 && first <= now) || b.producers.anyExpired(now) || b.dueLane(now) != nil
		b.mu.Unlock()
		if !due {
			break
		}
		if err := b.do(b.running, &expireMemosOp{}); err != nil {
			return err
		}
	}
	return nil
}

type expireMemosOp struct{}

func (*expireMemosOp) kind() opKind { return opExpireMemos }

func (*expireMemosOp) code(*codec.Coder) {}

func (*expireMemosOp) apply(m *machine) error {
	m.forgetDedupIDs()
	m.forgetProducers()
	m.forgetLanes()
	m.forgetRetained()
	return nil
}
