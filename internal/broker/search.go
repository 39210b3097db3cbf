package broker

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/inspect"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/rules/selector"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// maxExamined is about how many messages a call with an [api.Progress] passes.
const maxExamined = 1 << 15

// where compiles a selector for the queue's messages, of which it picks only those that the client may read.
func (q queueGuard) where(text, errorGroup string) (inspect.Where, error) {
	condition, err := selector.Compile(text, selector.WithValue)
	return inspect.Where{Condition: condition, ErrorGroup: errorGroup, Sees: q.sees}, err
}

// sees is [queueGuard.shows] for a message as it is stored.
func (q queueGuard) sees(r *record.Record) bool {
	rights, err := q.g.who.Rights()
	return err == nil && (r.Queue == q.q.name || rights.Reads(r.Topic) || isForItsQueues(&api.Record{Topic: r.Topic, Envelope: r.Envelope}))
}

// search reads a queue's messages a stretch at a time, for a job that depends on what they hold.
type search struct {
	queueHandle
	id    queue.ID
	sweep queue.Sweep
	where inspect.Where
	// passes has the states of each walk through the queue, and pass is the one under way.
	passes []queue.StateSet
	pass   uint8

	// take gets each message that is picked. Finish, unless nil, follows each stretch, and gets the sweep as it was before.
	take   func(inspect.Found) error
	finish func(start *queue.Sweep) error
}

// run goes to the end. With progress, it goes on from there, and only for a while.
func (s *search) run(ctx context.Context, progress *api.Progress) error {
	if err := s.resume(progress); err != nil {
		return err
	}
	var examined int64
	for !s.done() && (progress == nil || examined < maxExamined) {
		passed, err := s.stretch(ctx)
		if err != nil {
			return err
		}
		examined += int64(passed)
	}
	if progress == nil {
		return nil
	}
	*progress = api.Progress{Examined: progress.Examined + examined}
	if !s.done() {
		progress.Cursor = inspect.CursorText(s.codePlace)
	}
	return nil
}

func (s *search) done() bool { return int(s.pass) >= len(s.passes) }

func (s *search) resume(progress *api.Progress) error {
	if progress == nil {
		return nil
	}
	id := s.id
	err := inspect.ParseCursor(progress.Cursor, s.codePlace)
	if err == nil && s.id != id {
		return api.ErrInvalid.Withf("the cursor is not of queue %q as it is now: start again without one", s.name)
	}
	return err
}

func (s *search) codePlace(c *codec.Coder) {
	codec.Uint(c, &s.id)
	codec.Uint(c, &s.pass)
	s.sweep.CodePlace(c)
}

func (s *search) stretch(ctx context.Context) (passed int32, err error) {
	s.sweep.States = s.passes[s.pass]
	start := s.sweep
	passed, err = s.b.inspector.Search(ctx, s.fullName(), s.id, &s.sweep, s.where, s.take)
	if err == nil && s.finish != nil {
		err = s.finish(&start)
	}
	if s.sweep.Done() {
		s.sweep.Rewind()
		s.pass++
	}
	return passed, err
}

// sweepWhere is [queueHandle.sweep] for the messages that where picks. It sweeps each stretch for those, once it has read it.
func (q queueHandle) sweepWhere(ctx context.Context, id queue.ID, sweep queue.Sweep, where inspect.Where, progress *api.Progress, atMost int64) (count int64, err error) {
	var picked []queue.Ref
	s := search{queueHandle: q, id: id, sweep: sweep, where: where, passes: []queue.StateSet{sweep.States}}
	s.take = func(f inspect.Found) error {
		picked = append(picked, f.Entry.Ref(f.Place))
		return nil
	}
	s.finish = func(start *queue.Sweep) error {
		refs := picked
		picked = nil
		if sweep.Action == queue.Count || len(refs) == 0 {
			count += int64(len(refs))
			return nil
		}
		if int64(len(refs)) > atMost-count {
			return api.ErrNotEmpty.Withf("more messages of queue %q now match than at_most allows (%d): look at those that are left, or raise at_most", q.name, atMost)
		}
		for stretch := s.sweep.Back(start, refs); !stretch.Done() && !stretch.Reached(&s.sweep); {
			acted, err := q.step(ctx, id, &stretch)
			count += acted
			if err != nil {
				return err
			}
		}
		return nil
	}
	err = s.run(ctx, progress)
	return count, err
}
