package machine

import (
	"crypto/sha256"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table/dedup"
	"github.com/fanlog/fanlog/internal/storage/envelope"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// dedupID is a record's id within its scope: its queue, or else its topic, and its user, so
// that users can neither suppress nor learn of each other's messages. The scope is hashed,
// as a topic can be long. The first byte is in no UTF-8, so no id of format 1 starts with it.
//
//	0xff  16 bytes of SHA-256(user  NUL  queue  NUL  topic)  id
func (m *Machine) dedupID(r *record.Record) string {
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

func asDuplicate(first api.PublishResult) api.PublishResult {
	first.Duplicate, first.Queues = true, 0
	return first
}

// original returns the result of the earlier publish that a record repeats.
func (m *Machine) original(s *namespaceState, r *record.Record, id string) (api.PublishResult, bool) {
	if s == &nowhere {
		return api.PublishResult{}, false
	}
	if result, ok := m.dedupIDs.Find(s.id(), id, m.now); ok {
		return result, true
	}
	return m.format1Original(s, r)
}

// wouldStore reports whether a log, a queue or the retained messages would keep a record. Its routing counts in the walk's steps.
func (s *namespaceState) wouldStore(p *part, r *record.Record, walk *exchangeWalk) bool {
	keeps := func(q *queueState) bool { return q.Keeps(1, int64(r.Size())) }
	if r.Queue != "" {
		q, exists := s.queues.Get(r.Queue)
		return exists && keeps(q)
	}
	if p.topic != nil || (envelope.Retain(r.Envelope) && len(r.Value) > 0) {
		return true
	}
	kept := false
	s.eachQueueOf(r, walk, MaxComparisons, func(q *queueState) { kept = kept || keeps(q) })
	return kept
}

// findDuplicates marks the messages whose dedup id is that of a stored one, and takes
// them out of their parts. It answers those that repeat an earlier publish. For those
// that repeat a message of this one, it returns that message's place.
func (m *Machine) findDuplicates(s *namespaceState, op *publication, slots []slot, results []api.PublishResult) (repeats map[int]int, err error) {
	if op.DedupWindow == 0 {
		return nil, nil
	}
	seen, repeats := map[string]int{}, map[int]int{}
	affected := make([]bool, len(op.parts))
	var r, earlier record.Record
	var walk exchangeWalk
	// Routing is costly, and so it is asked only once an id comes again, and once for each message.
	stored := map[int]bool{}
	holdsID := func(place int) bool {
		if m.format == format.V1 || slots[place].skipped || stored[place] {
			return true
		}
		p := &op.parts[slots[place].part]
		p.Block.Record(int(slots[place].index), &earlier)
		before := walk.steps
		stored[place] = s.wouldStore(p, &earlier, &walk)
		m.count((walk.steps - before) / cheapPerStep)
		return stored[place]
	}
	for place := range slots {
		m.advance(1)
		slot := &slots[place]
		op.parts[slot.part].Block.Record(int(slot.index), &r)
		if r.DedupID == "" || slot.skipped {
			continue
		}
		id := m.dedupID(&r)
		if first, ok := seen[id]; ok && holdsID(first) {
			repeats[place], slot.skipped = first, true
		} else {
			seen[id] = place
			if result, ok := m.original(s, &r, id); ok {
				results[place], slot.skipped = asDuplicate(result), true
			}
		}
		if walk.steps > MaxComparisons {
			return nil, errTooManyComparisons
		}
		affected[slot.part] = affected[slot.part] || slot.skipped
	}
	for i := range op.parts {
		if affected[i] {
			m.dropDuplicates(&op.parts[i], int32(i), slots)
		}
	}
	return repeats, nil
}

// requiredPlaces returns, in order, the messages that must be stored: a repeat that
// must be is stored as its first.
func (m *Machine) requiredPlaces(op *publication, repeats map[int]int) []int {
	if m.format == format.V1 || len(repeats) == 0 {
		return op.Required
	}
	places := slices.Clone(op.Required)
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
func (m *Machine) dropDuplicates(p *part, number int32, slots []slot) {
	var builder record.Builder
	var r record.Record
	for i := range p.Block.Len() {
		p.Block.Record(i, &r)
		if !slots[r.Place].skipped {
			builder.Add(&r)
		}
	}
	compression := api.CompressionNone
	if p.topic != nil {
		compression = p.topic.config.Compression
	}
	p.Body, p.Block = builder.AppendBody(nil, compression), nil
	if err := p.Decode(); err != nil {
		panic(err) // the body was made just now
	}
	p.fill(number, slots)
	m.advance(p.Block.Len())
}

// remembers reports whether a message's id makes a repeat a duplicate.
func (m *Machine) remembers(r api.PublishResult) bool { return r.Stored || m.format == format.V1 }

func (m *Machine) rememberDedupIDs(s *namespaceState, op *publication, results []api.PublishResult, repeats map[int]int) {
	if op.DedupWindow == 0 {
		return
	}
	var (
		ids  []string
		kept []api.PublishResult
		r    record.Record
	)
	batch := dedup.Batch{Namespace: s.id(), Expires: m.now.Add(op.DedupWindow), Serial: m.serial}
	for place, slot := range op.slots {
		m.advance(1)
		if len(ids) == dedup.MaxBatch && m.format > format.V1 {
			m.dedupIDs.Remember(batch, ids, kept)
			ids, kept = ids[:0], kept[:0]
			batch.Part++
		}
		if first, ok := repeats[place]; ok && m.remembers(results[first]) {
			results[place] = asDuplicate(results[first])
		}
		if slot.skipped || !m.remembers(results[place]) {
			continue
		}
		op.parts[slot.part].Block.Record(int(slot.index), &r)
		if r.DedupID != "" {
			ids, kept = append(ids, m.dedupID(&r)), append(kept, results[place])
		}
	}
	m.dedupIDs.Remember(batch, ids, kept)
}
