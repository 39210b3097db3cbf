package sim

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/shard"
)

// reply is an answer, in a form that the broker and the model can both give.
type reply struct {
	err     error
	numbers []int64
	// The broker gives ids, and the model says which messages they must name.
	ids      []api.ID
	messages []*message
}

func refusal(err error) reply { return reply{err: err} }

func counted(n int64, err error) reply {
	if err != nil {
		return refusal(err)
	}
	return reply{numbers: []int64{n}}
}

func (r *reply) fits(want *reply) bool {
	return errors.Is(r.err, want.err) && slices.Equal(r.numbers, want.numbers)
}

// call does one thing to a namespace of the broker, and the same to the worlds.
func (s *simulation) call(space string, do func(context.Context, api.Broker) reply, expect func(*world) reply) {
	s.advance()
	var got reply
	s.await(func(ctx context.Context) { got = do(ctx, s.broker.Namespace(space)) }, shard.Checkpointer)
	s.logf("  in %s: %v %v", space, got.numbers, got.err)

	change := func(w *world) { expect(w) }
	switch {
	case s.isFull(got.err):
		s.tally[fullDisk]++
		s.fork(change, butTheLast)
	case s.stopped() && errors.Is(got.err, api.ErrOutcomeUnknown):
		s.tally[unknownOutcome]++
		s.fork(change, whole)
	case s.stopped() && isOutage(got.err):
		s.fork(change, butTheLast)
	default:
		s.agree(&got, expect)
	}
	s.tally[schemaViolation] += int(bit(errors.Is(got.err, api.ErrSchemaViolation)))
	s.serveWaiters()
	if len(s.worlds) > 1 {
		s.check(true)
	}
}

// isOutage tells the errors of a broker that has stopped from its answers.
func isOutage(err error) bool {
	return err != nil && (errors.Is(err, api.ErrUnavailable) || !errors.As(err, new(*api.Error)))
}

// agree drops the worlds that would have given another reply.
func (s *simulation) agree(got *reply, expect func(*world) reply) {
	var want, agreed reply
	s.worlds = slices.DeleteFunc(s.worlds, func(w *world) bool {
		want = expect(w)
		if !got.fits(&want) {
			return true
		}
		agreed = want
		return false
	})
	if len(s.worlds) == 0 {
		s.failf("the broker answers %v %v, and the model %v %v", got.numbers, got.err, want.numbers, want.err)
	}
	for i := 0; i < len(got.ids) && len(s.worlds) == 1; i++ {
		if err := s.identify(agreed.messages[i], got.ids[i]); err != nil {
			s.failf("%v", err)
		}
	}
}

// extent says how many of a change's journal entries may have been made.
type extent bool

const (
	whole      extent = true
	butTheLast extent = false
)

// fork replaces each world by those in which a change has got so far, or less far.
func (s *simulation) fork(change func(*world), upTo extent) {
	var forks []*world
	for _, w := range s.worlds {
		known := len(w.past)
		w.inDoubt = true
		change(w)
		w.inDoubt = false
		for _, stage := range w.past[known:] {
			forks = append(forks, stage.clone())
		}
		if upTo == whole || len(w.past) == known {
			forks = append(forks, w)
		}
	}
	s.worlds = forks
}

// merge makes one of the worlds that differ in their pasts alone.
func (s *simulation) merge() {
	var distinct []*world
	for _, w := range s.worlds {
		i := slices.IndexFunc(distinct, func(d *world) bool { return reflect.DeepEqual(&d.model, &w.model) })
		if i < 0 {
			distinct = append(distinct, w)
			continue
		}
		for _, earlier := range w.past {
			if !slices.Contains(distinct[i].past, earlier) {
				distinct[i].past = append(slices.Clip(distinct[i].past), earlier)
			}
		}
	}
	s.worlds = distinct
}
