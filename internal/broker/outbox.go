package broker

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/base/cause"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
)

// The leader of a slice has a sender for each slice, its own too, which drains that part of
// the outbox in order: see [machine.Letter]. A slice that is away holds up only its own letters.

const (
	// These bound one call, beyond its first letter.
	maxLettersAtOnce = 256
	maxLetterBytes   = 1 << 20

	// answerTime is how long a publish waits to hear what another slice has made of its messages.
	answerTime = time.Second
	// definitionTime is how long a definition waits for a slice that does not answer, which outlasts an election.
	definitionTime = 5 * time.Second
)

// sender is the progress of one.
type sender struct {
	mu sync.Mutex
	// through is the last letter that its slice is known to have accepted.
	through uint64
	// answers are the results of recent letters, for their publishers to take.
	answers map[uint64]letterAnswer
	// failure is that of the last try, and failing is when those began.
	failure error
	failing time.Time
	warned  bool
	// news is closed after each try.
	news chan struct{}
}

type letterAnswer struct {
	results []api.PublishResult
	at      time.Time
}

func (b *Broker) makeSenders() {
	b.senders = make([]sender, b.Slice().Width)
	for i := range b.senders {
		b.senders[i].answers, b.senders[i].news = map[uint64]letterAnswer{}, make(chan struct{})
	}
}

// runSender runs for as long as the broker serves.
func (b *Broker) runSender(to int) {
	ctx := b.shard.Context()
	for pause := backoff.ForConnecting(); ctx.Err() == nil; {
		var letters []machine.Letter
		err := b.shard.Read(b.shard.Provisional(ctx), func(v shard.View) error {
			letters = v.Letters(to, maxLettersAtOnce, maxLetterBytes)
			return nil
		})
		if err == nil && letters == nil {
			select {
			case <-b.shard.Posted(to):
			case <-ctx.Done():
			}
			continue
		}
		if err == nil {
			err = b.sendLetters(ctx, to, letters)
		}
		if err == nil {
			pause.Reset()
		} else {
			pause.Wait(ctx)
		}
	}
}

func (b *Broker) sendLetters(ctx context.Context, to int, letters []machine.Letter) error {
	// What passes either wait was posted, or accepted, before any later hold began.
	if err := b.holds.await(ctx); err != nil {
		return err
	}
	receipt, err := callAccept.inSlice(ctx, b, to, mail{b.Slice().Index, to, letters})
	if b.senders[to].note(receipt, err) && ctx.Err() == nil {
		b.options.Logger.Warn("another shard of the namespace does not accept changes from this one, so they wait in the outbox", "slice", to, "error", err)
	}
	if err == nil {
		err = b.holds.await(ctx)
	}
	if err != nil {
		return err
	}
	// A slice that has been restored may have lost letters which the other has seen.
	return b.shard.Do(ctx, &machine.TrimOutboxOp{To: to, Through: min(receipt.Through, letters[len(letters)-1].Seq)})
}

// note takes the outcome of a try, and reports whether it is the failure that has made trouble of a hitch.
func (s *sender) note(receipt mailReceipt, err error) (lasts bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if s.failure == nil {
		s.failing, s.warned = now, false
	}
	lasts = err != nil && !s.warned && now.Sub(s.failing) > definitionTime
	s.through, s.failure, s.warned = max(s.through, receipt.Through), err, s.warned || lasts
	maps.DeleteFunc(s.answers, func(_ uint64, a letterAnswer) bool { return now.Sub(a.at) > answerTime })
	for seq, results := range receipt.Results {
		s.answers[seq] = letterAnswer{results, now}
	}
	close(s.news)
	s.news = make(chan struct{})
	return lasts
}

// await returns once a letter has been accepted, or else when the tries have failed for so long.
func (s *sender) await(ctx context.Context, seq uint64, patience time.Duration) ([]api.PublishResult, error) {
	for {
		s.mu.Lock()
		through, answer, failure, failing, news := s.through, s.answers[seq], s.failure, s.failing, s.news
		delete(s.answers, seq)
		s.mu.Unlock()
		if through >= seq {
			return answer.results, nil
		}
		if failure != nil && time.Since(failing) >= patience {
			return nil, failure
		}
		select {
		case <-news:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// awaitPosted is the sequel of a publish that has left messages in the outbox. They are safe there, but as a
// rule its caller should see them in their slices, and be told their results.
func (b *Broker) awaitPosted(published *machine.Published, before shard.Sequel) shard.Sequel {
	wait := func(done func()) {
		go func() {
			defer done()
			ctx, cancel := context.WithTimeout(b.shard.Context(), answerTime)
			defer cancel()
			for _, posted := range published.Posted {
				results, _ := b.senders[posted.To].await(ctx, posted.Seq, 0)
				for i, result := range results {
					published.Results[posted.Places[i]] = result
				}
			}
		}()
	}
	if before == nil {
		return wait
	}
	return func(done func()) { before(func() { wait(done) }) }
}

// define changes a definition, and returns once every slice has that.
func (b *Broker) define(ctx context.Context, op machine.Op) (*machine.Result, error) {
	result, err := b.shard.Ask(ctx, op)
	if err != nil {
		return result, err
	}
	return result, b.awaitChange(ctx)
}

// redefine is define for an operation that has no result.
func (b *Broker) redefine(ctx context.Context, op machine.Op) error {
	_, err := b.define(ctx, op)
	return err
}

// awaitChange ends a call that has changed a definition.
func (b *Broker) awaitChange(ctx context.Context) error {
	return b.awaitSlices(ctx, "the change has been made, but not every shard of the namespace has it yet, and each gets it as soon as it can be reached")
}

// awaitDefinitions ends a call that finds its change made already, since another's may still be on its way.
func (b *Broker) awaitDefinitions(ctx context.Context) error {
	return b.awaitSlices(ctx, "not every shard of the namespace has the latest definitions yet, and each gets them as soon as it can be reached")
}

func (b *Broker) awaitSlices(ctx context.Context, otherwise string) error {
	if !b.Slice().IsWide() {
		return nil
	}
	owed := make([]uint64, len(b.senders))
	err := b.shard.Read(b.shard.Provisional(ctx), func(v shard.View) error {
		for to := range owed {
			owed[to] = v.OwedDefinition(to)
		}
		return nil
	})
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(b.shard.Context(), func() { cancel(context.Cause(b.shard.Context())) })()
	for to := 0; to < len(owed) && err == nil; to++ {
		_, err = b.senders[to].await(ctx, owed[to], definitionTime)
	}
	if err != nil {
		return cause.Tag(cmp.Or[error](ctx.Err(), api.ErrOutcomeUnknown), api.ErrOutcomeUnknown.Withf("%s: %v", otherwise, err))
	}
	return nil
}
