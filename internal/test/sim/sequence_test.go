package sim

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/machine/table/dedup"
)

// One of Kafka's idempotent producers writes to the first partition of this topic.
const (
	laneTopic = "a"
	// laneProducer was issued in the far future, so the broker knows that it has not forgotten it.
	laneProducer = 1 << 62
)

// sequenced is a batch of that producer.
type sequenced struct {
	batch []*message
	first int32
}

// lane is what the model remembers of the batch that was stored last.
type lane struct {
	first, count int32
	offset       int64
}

// appendInSequence sends the next batch, or the last one again, or one too far ahead.
func (s *simulation) appendInSequence() {
	if last := s.worlds[0].lane; s.sequenced.batch == nil || !s.oneIn(3) {
		s.sequenced = sequenced{s.newMessagesLike(api.DefaultNamespace, s.newLaneEnvelope), last.first + last.count + pick[int32](s, 0, 0, 0, 0, 1)}
	}
	sent := s.sequenced
	s.logf("append %v from sequence %d", sent.batch, sent.first)
	s.call(api.DefaultNamespace, func(ctx context.Context, _ api.Broker) reply {
		session := s.broker.NewSession(s.broker.Auth().Owner())
		defer session.Close(false)
		batch := broker.Batch{Topic: laneTopic, Messages: envelopes(sent.batch), Sequence: &dedup.Sequence{Producer: laneProducer, First: sent.first}}
		results, err := session.Append(ctx, api.DefaultNamespace, batch).Wait(ctx)
		if err != nil {
			return refusal(err)
		}
		s.tally[repeatedBatch] += int(bit(results[0].Duplicate))
		return reply{numbers: []int64{bit(results[0].Duplicate), results[0].Offset}}
	}, func(w *world) reply { return w.appendInSequence(sent) })
}

func (s *simulation) newLaneEnvelope(sp *space) api.Message {
	m := s.newEnvelope(sp)
	return api.Message{Topic: laneTopic + "/" + pick(s, keys...), Key: m.Key, Headers: m.Headers, Partition: new(0)}
}

func (w *world) appendInSequence(sent sequenced) reply {
	count := int32(len(sent.batch))
	switch last := w.lane; {
	case w.space(api.DefaultNamespace).topic(laneTopic) == nil:
		return refusal(api.ErrNotFound)
	case w.space(api.DefaultNamespace).violated(sent.batch):
		return refusal(api.ErrSchemaViolation)
	case sent.first == last.first && count == last.count:
		return reply{numbers: []int64{1, last.offset}}
	case sent.first != last.first+last.count:
		return refusal(dedup.ErrOutOfSequence)
	}
	results, err := w.publish(api.DefaultNamespace, sent.batch)
	if err != nil {
		return refusal(err)
	}
	w.lane = lane{sent.first, count, results[0].offset}
	return reply{numbers: []int64{0, results[0].offset}}
}
