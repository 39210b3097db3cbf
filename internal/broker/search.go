package broker

import (
	"context"

	"github.com/fanlog/fanlog/internal/broker/inspect"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/rules/selector"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// where compiles a selector for the queue's messages, of which it picks only those that the client may read.
func (q queueGuard) where(text string) (inspect.Where, error) {
	condition, err := selector.Compile(text, selector.WithValue)
	return inspect.Where{Condition: condition, Sees: func(r *record.Record) bool {
		rights, err := q.g.who.Rights()
		return err == nil && (r.Queue == q.q.name || rights.Reads(r.Topic))
	}}, err
}

// search is [queueHandle.sweep] for the messages that where picks. It goes through the queue once, a
// stretch at a time: it reads the stretch's messages, and then sweeps it for those that were picked.
func (q queueHandle) search(ctx context.Context, id queue.ID, s queue.Sweep, where inspect.Where) (count int64, err error) {
	for !s.Done() {
		start := s
		picked, err := q.b.inspector.Search(ctx, q.fullName(), id, &s, where)
		if err != nil {
			return count, err
		}
		if s.Action == queue.Count || len(picked) == 0 {
			count += int64(len(picked))
			continue
		}
		for stretch := s.Back(&start, picked); !stretch.Done() && !stretch.Reached(&s); {
			acted, err := q.step(ctx, id, &stretch)
			count += acted
			if err != nil {
				return count, err
			}
		}
	}
	return count, nil
}
