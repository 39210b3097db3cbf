package broker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/log"
)

// deadLetterStep is some dead letters of one queue, on their way.
type deadLetterStep struct {
	queueHandle
	id      queue.ID
	target  api.DeadLetter
	classic bool
	// noRoom reports a queue whose length limit is zero.
	noRoom  bool
	letters []outgoing
	sent    *Pending
	// refused has, by cause, those that will stay.
	refused map[string][]queue.Claim
}

// SendDeadLetters takes one step for each queue. The steps share a commit.
func (b *Broker) SendDeadLetters(ctx context.Context, queues []machine.Queue) error {
	steps, errs := make([]deadLetterStep, len(queues)), make([]error, len(queues))
	for i, q := range queues {
		errs[i] = steps[i].start(ctx, b, q)
	}
	for i := range steps {
		errs[i] = cmp.Or(steps[i].finish(ctx), errs[i])
	}
	return errors.Join(errs...)
}

// start proposes the first dead letters, up to one that cannot be read for now.
func (s *deadLetterStep) start(ctx context.Context, b *Broker, q machine.Queue) error {
	var found []claimed
	err := b.shard.Read(b.shard.Provisional(ctx), func(v shard.View) error {
		if !q.Deleted() {
			s.queueHandle, s.id, s.target = queueHandle{b.namespace(q.FullName().Namespace), q.Name()}, q.ID(), q.Settings().DeadLetter
			s.classic, s.noRoom = q.Settings().Kind == api.KindClassic, hasNoRoom(q.Declaration())
			found = claimStep(v.Of(q), new(queue.DeadLetterCursor()), queue.States(api.StateFailed))
		}
		return nil
	})
	s.refused = map[string][]queue.Claim{}
	reader := b.shard.Reader()
	for i := 0; i < len(found) && err == nil; i++ {
		err = s.add(reader, found[i])
	}
	if len(s.letters) > 0 {
		s.sent = s.forward(ctx, machine.ForwardOp{Queue: s.id}, s.letters)
	}
	return err
}

func (s *deadLetterStep) add(reader *shard.Reader, c claimed) error {
	block, index, err := reader.Find(c.ref)
	if errors.Is(err, log.ErrGone) {
		err = api.ErrNotFound.Withf("the message is no longer stored")
	}
	if err != nil {
		return s.note(c.claim, err)
	}
	letter := copyOf(c.claim, block, index)
	if (s.classic || s.target.Exchange != "") && s.target.Takes(c.entry.DeadReason()) {
		s.addressAsAMQP(&letter, c.entry, block, index)
	} else if err := s.address(&letter, c.entry); err != nil {
		return s.note(c.claim, err)
	}
	s.letters = append(s.letters, letter)
	return nil
}

// maxDeadLetterHops bounds the queues that one message can be a dead letter of.
const maxDeadLetterHops = 16

// address makes a copy the dead letter of its original: it decides where that goes
// and what it says. An error leaves the original failed.
func (s *deadLetterStep) address(letter *outgoing, e *queue.Entry) error {
	passed := strings.Split(letter.deadIn, "\n") // which no name has
	switch {
	case !s.target.Takes(e.DeadReason()):
		return api.ErrInvalid.Withf("the queue's dead_letter has changed since")
	case slices.Contains(passed, s.name):
		return api.ErrInvalid.Withf("it has come back to this queue as a dead letter, and a cycle ends here")
	case len(passed) > maxDeadLetterHops:
		return api.ErrTooLarge.Withf("it has been a dead letter of %d queues, which is the limit", maxDeadLetterHops)
	}
	letter.deadIn += s.name + "\n"
	m := &letter.message
	told := api.Headers{
		{Key: api.HeaderDeadQueue, Value: s.name},
		{Key: api.HeaderDeadReason, Value: string(e.DeadReason())},
		{Key: api.HeaderDeadError, Value: e.History.LastError()},
		{Key: api.HeaderDeadAttempts, Value: strconv.Itoa(int(e.Attempts))},
	}
	m.Queue = s.target.Queue
	if s.target.Topic != "" {
		told = append(told, api.Header{Key: api.HeaderDeadTopic, Value: m.Topic})
		m.Topic = s.target.Topic
	}
	m.Headers, m.Envelope = withHeaders(m.Headers, told), withAMQPHeaders(m.Envelope, told)
	return nil
}

// withHeaders returns headers in which each of the others is set. Those that it had keep their places.
func withHeaders(headers, others api.Headers) api.Headers {
	headers = slices.Grow(slices.Clone(headers), len(others))
	for _, h := range others {
		if i := slices.IndexFunc(headers, func(own api.Header) bool { return own.Key == h.Key }); i >= 0 {
			headers[i] = h
		} else {
			headers = append(headers, h)
		}
	}
	return headers
}

// note takes the outcome of one letter, and returns it if the letter should be tried again later.
func (s *deadLetterStep) note(claim queue.Claim, outcome error) error {
	switch {
	case isRefusal(outcome):
		cause := causeOf(outcome, s.target.Queue)
		s.refused[cause] = append(s.refused[cause], claim)
	case !machine.IsStale(outcome):
		return outcome
	}
	return nil
}

// finish waits for the letters. If they are refused together, each has to find out for itself.
func (s *deadLetterStep) finish(ctx context.Context) (err error) {
	if s.sent != nil {
		_, err = s.sent.Wait(ctx)
	}
	if isRefusal(err) || machine.IsStale(err) {
		outcomes := []error{err}
		if len(s.letters) > 1 {
			outcomes = s.forwardEach(ctx, machine.ForwardOp{Queue: s.id}, s.letters)
		}
		err = nil
		for i, outcome := range outcomes {
			err = cmp.Or(s.note(s.letters[i].claim, outcome), err)
		}
	}
	var calls []*shard.Call
	for _, cause := range slices.Sorted(maps.Keys(s.refused)) {
		calls = append(calls, s.b.shard.Propose(&machine.KeepDeadLettersOp{Queue: s.id, Claims: s.refused[cause], Cause: cause}))
	}
	for _, call := range calls {
		_, failure := call.Wait(ctx)
		err = cmp.Or(err, failure)
	}
	return err
}
