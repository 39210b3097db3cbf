package inspect

import (
	"bytes"
	"context"
	"errors"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// maxKeySearch is how far back in a partition a message is looked for by its key.
const maxKeySearch = 1 << 22

// subject is the message that a why is about. In a dry run it has no block.
type subject struct {
	record.Record
	ref     queue.Ref
	block   *record.Block
	index   int
	routing machine.Routing
	// undelivered says that it is kept in [api.UndeliveredQueue]. Queue is then the one that it was addressed to, if any.
	undelivered bool
}

func (in *Inspector) findSubject(ctx context.Context, namespace string, q api.WhyQuery) (*subject, error) {
	switch {
	case q.ID.IsZero() && q.Topic == "":
		return nil, api.ErrInvalid.Withf("why needs to know which message: give an id, or a topic with or without a key")
	case !q.ID.IsZero() && (q.Topic != "" || q.Key != nil):
		return nil, api.ErrInvalid.Withf("id names a message, and so do topic and key: give one or the other")
	case !q.ID.IsZero():
		return in.subjectByID(ctx, namespace, q.ID)
	}
	if err := route.CheckTopic(q.Topic, in.limits); err != nil {
		return nil, err
	}
	if q.Key == nil {
		return &subject{Record: record.Record{Topic: q.Topic, Headers: q.Headers, From: q.From}}, nil
	}
	return in.subjectByKey(ctx, namespace, q.Topic, q.Key)
}

func (in *Inspector) subjectByID(ctx context.Context, namespace string, id api.ID) (*subject, error) {
	incarnation, source, offset := record.SplitID(id)
	s := &subject{ref: queue.Ref{Source: source, Offset: offset}}
	err := in.lookup(ctx, namespace, func(c machine.Catalog, n machine.Namespace) error {
		if t, exists := c.Log(source.Log); !exists || !t.In(n) {
			return log.ErrGone
		}
		return nil
	})
	if err == nil {
		s.block, s.index, err = in.shard.Reader().Find(s.ref)
	}
	if err == nil {
		s.block.Record(s.index, &s.Record)
	}
	if errors.Is(err, log.ErrGone) || (err == nil && (s.block.Incarnation != incarnation || isReply(&s.Record))) {
		return nil, api.ErrNotFound.Withf("message %s is gone, or was never in namespace %q: no queue holds it, and no log keeps it", id, namespace)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// isReply tells a message that is stored only because it shares a block with others, and is not to be shown.
func isReply(r *record.Record) bool { return r.Queue == "" && route.IsReplyAddress(r.Topic) }

// subjectByKey finds the newest message with a topic and a key. It looks first
// where such a message would be stored now, and then wherever it may have been.
func (in *Inspector) subjectByKey(ctx context.Context, namespace string, name string, key []byte) (*subject, error) {
	var partitions, hidden []record.Source
	var keepsUndelivered bool
	err := in.lookup(ctx, namespace, func(c machine.Catalog, n machine.Namespace) error {
		if t, stored := n.Storing(name); stored {
			likely := int(route.PartitionOf(key, uint32(t.Config().Partitions)))
			for p := range t.Config().Partitions {
				partitions = append(partitions, t.Source((likely+p)%t.Config().Partitions))
			}
		}
		if n.ID() != 0 {
			hidden = []record.Source{{Log: n.ID()}}
		}
		if c.Slice().IsWide() && c.Slice().IsFirst() {
			_, missing := n.Queue(api.UndeliveredQueue)
			keepsUndelivered = missing == nil
		}
		return nil
	})
	var found, other *subject
	if err == nil {
		found, err = in.searchByKey(ctx, partitions, name, key)
	}
	if err == nil && (found == nil || keepsUndelivered) { // an undelivered message is in the hidden log, whatever its topic
		other, err = in.searchByKey(ctx, hidden, name, key)
	}
	switch {
	case err != nil:
		return nil, err
	case other != nil && (found == nil || other.block.Time > found.block.Time):
		return other, nil
	case found != nil:
		return found, nil
	}
	return nil, api.ErrNotFound.Withf("no stored message has topic %.256q and key %.256q, among the last %d of each partition: check both, or leave out the key to see where such a message would go",
		name, key, maxKeySearch)
}

// searchByKey returns the newest in the first of the partitions that has any, or else nil.
func (in *Inspector) searchByKey(ctx context.Context, sources []record.Source, name string, key []byte) (*subject, error) {
	for _, source := range sources {
		p := in.shard.Partition(source)
		if p == nil {
			continue
		}
		// Blocks read forwards only, so go back in stretches that double.
		end := p.End()
		for to, size := end, record.Offset(1024); to > max(0, end-maxKeySearch); to, size = to-size, 2*size {
			if s, err := lastWithKey(ctx, p, max(0, to-size), to, name, key); s != nil || err != nil {
				return s, err
			}
		}
	}
	return nil, nil
}

func lastWithKey(ctx context.Context, p *log.Partition, from, to record.Offset, topic string, key []byte) (last *subject, err error) {
	var r record.Record
	for from < to && ctx.Err() == nil {
		block, err := p.Read(from)
		if after, damaged := shard.SkipDamage(err); damaged {
			from = after
			continue
		}
		if errors.Is(err, log.ErrGone) || (err == nil && block == nil) {
			break
		} else if err != nil {
			return nil, err
		}
		for i := block.Find(from); i < block.Len() && block.Offset(i) < to; i++ {
			block.Record(i, &r)
			if r.Topic == topic && r.Key != nil && bytes.Equal(r.Key, key) && !isReply(&r) {
				last = &subject{Record: r, ref: queue.Ref{Source: p.Source(), Offset: r.Offset}, block: block, index: i}
			}
		}
		from = block.End()
	}
	return last, ctx.Err()
}

// Message returns a stored one of the namespace.
func (in *Inspector) Message(ctx context.Context, namespace string, id api.ID) (*record.Record, error) {
	s, err := in.subjectByID(ctx, namespace, id)
	if err != nil {
		return nil, err
	}
	return &s.Record, nil
}
