package sim

import (
	"context"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

const dedupWindow = 10 * time.Second

// producer is a client that can send its last publish again.
type producer struct {
	sequence uint64
	space    string
	batch    []*message
	sent     time.Time
	// Since its start, the broker has heard of the publish, and kept it from the journal.
	heard, skipped bool
}

// answer is what the model remembers of a producer's last publish.
type answer struct {
	sequence uint64
	results  []result
}

// result is an [api.PublishResult] in the model.
type result struct {
	stored              *message
	duplicate, retained bool
	queues              int
	partition, offset   int64
}

type memo struct {
	result
	expires time.Time
}

func (s *simulation) publish() {
	space := pick(s, s.spaces...)
	if s.script == nil && len(s.worlds[0].space(space).queues) == 0 && s.oneIn(2) {
		s.createQueue()
		return
	}
	batch := s.newMessages(space)
	s.logf("publish %v", batch)
	if i := s.IntN(2 * len(s.producers)); i < len(s.producers) {
		s.producers[i] = producer{sequence: s.producers[i].sequence + 1, space: space, batch: batch, sent: s.broker.Now()}
		s.send(i)
		return
	}
	s.publishWith(space, batch)
}

func (s *simulation) publishWith(space string, batch []*message) {
	s.call(space, func(ctx context.Context, b api.Broker) reply {
		return published(b.PublishBatch(ctx, envelopes(batch)))
	}, func(w *world) reply { return w.publishIfWanted(space, batch) })
}

func (w *world) publishIfWanted(space string, batch []*message) reply {
	if !w.space(space).wants(batch) {
		return replyOf(unstored(batch), nil)
	}
	return replyOf(w.publish(space, batch))
}

func (s *simulation) resend() {
	i := s.IntN(len(s.producers))
	if p := &s.producers[i]; p.batch != nil && s.broker.Now().Sub(p.sent) < time.Minute {
		s.logf("resend %v", p.batch)
		s.send(i)
	}
}

// forgetResends follows changes of topics and schemas, after which a batch would be
// placed or judged in ways that it was not made for.
func (s *simulation) forgetResends() {
	for i := range s.producers {
		s.producers[i].batch = nil
	}
	s.sequenced.batch = nil
}

func (s *simulation) send(i int) {
	p := &s.producers[i]
	if !p.heard {
		p.heard, p.skipped = true, !s.worlds[0].space(p.space).wants(p.batch)
	}
	sent := *p
	merges := len(p.batch) == 1 && !p.skipped && s.oneIn(2)
	s.logf("  as producer %d, merged: %v", i, merges)
	s.call(p.space, func(ctx context.Context, _ api.Broker) reply {
		session := s.broker.NewSession(s.broker.Auth().Owner())
		defer session.Close(false)
		from := broker.RequestID{ID: uint64(i + 1), Sequence: p.sequence, Unanswered: p.sequence}
		batch := envelopes(p.batch)
		if merger := s.broker.NewMerger(p.space); merges && merger.Add(session, &batch[0], from) {
			if outcomes, ok := merger.Propose(ctx); ok {
				return published(outcomes.Await(ctx, 0).Wait(ctx))
			}
		}
		return published(session.Publish(ctx, p.space, batch, from).Wait(ctx))
	}, func(w *world) reply {
		if sent.skipped {
			return replyOf(unstored(sent.batch), nil)
		}
		if last := w.producers[i]; last.sequence == sent.sequence {
			return replyOf(last.results, nil)
		}
		results, err := w.publish(sent.space, sent.batch)
		if err == nil {
			w.producers[i] = answer{sent.sequence, results}
		}
		return replyOf(results, err)
	})
}

func published(results []api.PublishResult, err error) reply {
	r := refusal(err)
	for _, got := range results {
		r.ids = append(r.ids, got.ID)
		r.numbers = append(r.numbers, bit(got.Stored), bit(got.Duplicate), int64(got.Queues), int64(got.Partition), got.Offset)
	}
	return r
}

func replyOf(results []result, err error) reply {
	r := refusal(err)
	for _, want := range results {
		r.messages = append(r.messages, want.stored)
		r.numbers = append(r.numbers, bit(want.stored != nil || want.retained), bit(want.duplicate), int64(want.queues), want.partition, want.offset)
	}
	return r
}

func bit(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

func unstored(batch []*message) []result {
	return slices.Repeat([]result{{partition: -1, offset: -1}}, len(batch))
}

// wants reports whether a batch has to go through the journal, or is refused before that.
func (sp *space) wants(batch []*message) bool {
	return sp.violated(batch) || slices.ContainsFunc(batch, func(m *message) bool {
		return m.Queue != "" || m.DedupID != "" || m.RequireStored || m.Retain || sp.storing(&m.Message) != nil ||
			slices.ContainsFunc(sp.queues, func(q *queue) bool { return q.takes(m) })
	})
}

func (w *world) publish(space string, batch []*message) ([]result, error) {
	sp := w.space(space)
	if sp.violated(batch) {
		return nil, api.ErrSchemaViolation
	}
	var fresh, required []*message
	for _, m := range batch {
		first := slices.IndexFunc(fresh, func(earlier *message) bool { return earlier.scopedID() == m.scopedID() && sp.wouldStore(earlier) })
		switch {
		case m.DedupID == "" || (first < 0 && !sp.dedup[m.scopedID()].expires.After(w.now)):
			fresh = append(fresh, m)
		case first >= 0 && m.RequireStored && !m.Retain:
			required = append(required, fresh[first])
		}
	}
	targets, err := sp.route(fresh, required)
	if err != nil {
		return nil, err
	}

	w.promise()
	results := unstored(batch)
	for i, m := range batch {
		if m.DedupID != "" || m.Retain {
			sp = w.ensureSpace(space)
		}
		if !slices.Contains(fresh, m) {
			if first := sp.dedup[m.scopedID()]; first.expires.After(w.now) {
				results[i] = first.result
				results[i].duplicate, results[i].queues = true, 0
			}
			continue
		}
		w.store(sp, m, targets[m], &results[i])
		if m.DedupID != "" && (results[i].stored != nil || results[i].retained) {
			if sp.dedup == nil {
				sp.dedup = map[string]memo{}
			}
			sp.dedup[m.scopedID()] = memo{results[i], w.now.Add(dedupWindow)}
		}
	}
	return results, nil
}

// scopedID is a dedup id within its queue, or else its topic.
func (m *message) scopedID() string {
	if m.Queue != "" {
		return "queue " + m.Queue + " " + m.DedupID
	}
	return "topic " + m.Topic + " " + m.DedupID
}

// wouldStore reports whether anything would keep the message, were it published alone.
func (sp *space) wouldStore(m *message) bool {
	return m.Retain || sp.storing(&m.Message) != nil || slices.ContainsFunc(sp.queues, func(q *queue) bool {
		return (m.Queue == q.name || (m.Queue == "" && q.takes(m))) && q.keeps(load{1, m.size})
	})
}

// route finds each message's queues, or the reason to refuse them all. Those that
// are required must be stored for the sake of a repeat.
func (sp *space) route(batch, required []*message) (map[*message][]*queue, error) {
	targets, demands := map[*message][]*queue{}, map[*queue]load{}
	for _, m := range batch {
		if q := sp.queue(m.Queue); m.Queue != "" && q == nil {
			return nil, api.ErrNotFound
		} else if q != nil && q.config.Kind == api.KindEndpoint {
			return nil, api.ErrInvalid
		}
		for _, q := range sp.queues {
			if m.Queue == q.name || (m.Queue == "" && q.takes(m)) {
				targets[m], demands[q] = append(targets[m], q), demands[q].plus(load{1, m.size})
			}
		}
	}
	for q, demand := range demands {
		if q.rejects(demand) {
			return nil, api.ErrQueueFull
		}
	}
	for _, m := range batch {
		kept := slices.ContainsFunc(targets[m], func(q *queue) bool { return q.keeps(demands[q]) })
		if ((m.RequireStored && !m.Retain) || slices.Contains(required, m)) && !kept && sp.storing(&m.Message) == nil {
			return nil, api.ErrNotStored
		}
	}
	return targets, nil
}

func (w *world) store(sp *space, m *message, queues []*queue, r *result) {
	w.serial++
	s := stored{message: m, serial: w.serial, at: w.now}
	if t := sp.storing(&m.Message); t != nil {
		t.append(&s)
		r.stored, r.partition, r.offset = m, int64(s.partition), s.offset
	}
	r.retained = m.Retain
	if m.Retain {
		w.retain(sp, m)
	}
	for _, q := range queues {
		q.lastSeq++
		if q.admit(w, s, q.lastSeq) {
			r.stored, r.queues = m, r.queues+1
		}
	}
}
