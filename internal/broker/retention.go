package broker

import (
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/log"
	"github.com/fanlog/fanlog/internal/queue"
	"github.com/fanlog/fanlog/internal/record"
)

// enforceRetention moves the start of each partition that has outgrown its
// topic's retention. That hides messages from log readers. Their bytes go once
// no queue needs them either.
func (b *Broker) enforceRetention(now record.Time) error {
	configs := map[*topic]api.TopicConfig{}
	b.catalog.RLock()
	for _, t := range b.topics {
		if t.space != nil && (t.config.Retention > 0 || t.config.RetentionBytes > 0) {
			configs[t] = t.config
		}
	}
	b.catalog.RUnlock()

	op := &retainOp{}
	var errs []error
	for t, config := range configs {
		for i := range config.Partitions {
			p := b.logs.Partition(t.source(i))
			if p == nil || p.Start() == p.End() {
				continue
			}
			if start, err := retainedFrom(p, config, now); err != nil && !errors.Is(err, errGone) {
				errs = append(errs, err)
			} else if start > p.Start() {
				op.starts = append(op.starts, queue.Ref{Source: p.Source(), Offset: start})
			}
		}
	}
	if len(op.starts) > 0 {
		slices.SortFunc(op.starts, queue.CompareRefs) // so that the same run writes the same journal
		errs = append(errs, b.do(b.running, op))
	}
	return errors.Join(errs...)
}

// retainedFrom returns the first offset that both limits keep.
func retainedFrom(p *log.Partition, config api.TopicConfig, now record.Time) (byAge record.Offset, err error) {
	if config.Retention > 0 {
		if byAge, err = p.OffsetAt(now.Add(-config.Retention)); err != nil {
			return 0, err
		}
	}
	if config.RetentionBytes <= 0 {
		return byAge, nil
	}
	bySize, err := p.OffsetWithin(config.RetentionBytes)
	return max(byAge, bySize), err
}

// retainOp moves the starts of partitions.
type retainOp struct{ starts []queue.Ref }

func (*retainOp) kind() opKind { return opRetain }

func (op *retainOp) code(c *codec.Coder) { codec.Slice(c, &op.starts, queue.CodeRef) }

func (op *retainOp) apply(m *machine) error {
	for _, start := range op.starts {
		if p := m.readable(start.Source); p != nil {
			before := p.Start()
			p.SetStart(start.Offset)
			m.deletions.freshCounts.PastRetention += int64(p.Start() - before)
		}
	}
	return nil
}
