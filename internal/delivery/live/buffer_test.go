package live

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
)

// costing returns a record that a buffer is charged exactly that much for.
func costing(cost int, topic string) *api.Record {
	return &api.Record{Topic: topic, Value: make([]byte, cost-recordOverhead-len(topic))}
}

func drain(b *Buffer) (topics []string) {
	var one [1]*api.Record
	for b.Take(one[:]) > 0 {
		topics = append(topics, one[0].Topic)
	}
	return topics
}

func wantTopics(t *testing.T, b *Buffer, want ...string) {
	t.Helper()
	if got := drain(b); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWhatDoesNotFitIsDroppedUnlessTheBufferIsEmpty(t *testing.T) {
	b := NewBuffer(1000, nil)
	if taken := b.Offer([]*api.Record{costing(600, "a"), costing(401, "b"), costing(400, "c")}); taken != 2 {
		t.Errorf("took %d, want 2", taken)
	}
	wantTopics(t, b, "a", "c")
	b.Offer([]*api.Record{costing(5000, "huge"), costing(300, "d")})
	wantTopics(t, b, "huge")
	b.AddDropped(5)
	if b.Dropped() != 7 {
		t.Errorf("dropped %d, want 7", b.Dropped())
	}
}

func TestAReaderThatNeverCatchesUpKeepsOrderInASmallQueue(t *testing.T) {
	b := NewBuffer(0, nil)
	for i := range 10_000 {
		b.Offer([]*api.Record{{Topic: strconv.Itoa(i)}})
		if i >= 10 {
			if r, err := b.Next(t.Context()); err != nil || r.Topic != strconv.Itoa(i-10) {
				t.Fatalf("record %d is %q, %v", i-10, r.Topic, err)
			}
		}
	}
	if cap(b.entries) > 100 {
		t.Errorf("room for %d entries to hold 10", cap(b.entries))
	}
}

func TestEveryWaitingReaderIsWoken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBuffer(0, nil)
		results := make(chan error)
		for range 4 {
			go func() {
				_, err := b.Next(context.Background())
				results <- err
			}()
		}
		synctest.Wait()
		b.Offer([]*api.Record{{}, {}})
		if err := errors.Join(<-results, <-results); err != nil {
			t.Error(err)
		}
		b.Close()
		for range 2 {
			if err := <-results; !errors.Is(err, api.ErrClosed) {
				t.Errorf("got %v, want the close", err)
			}
		}
	})
}

func TestNextEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if _, err := NewBuffer(0, nil).Next(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Error(err)
		}
	})
}

func TestFailureComesAfterWhatIsWaiting(t *testing.T) {
	b := NewBuffer(0, nil)
	b.Offer([]*api.Record{{}, {}})
	b.Fail(api.ErrUnavailable)
	b.Fail(api.ErrDamaged)
	if b.Offer([]*api.Record{{}}) != 0 || b.Err() != nil {
		t.Error("want no more taken, and no error yet")
	}
	if n, err := b.Receive(t.Context(), make([]api.Record, 5)); n != 2 || err != nil {
		t.Errorf("got %d, %v", n, err)
	}
	if _, err := b.Next(t.Context()); !errors.Is(err, api.ErrUnavailable) {
		t.Error(err)
	}
}

func TestCloseDiscardsAndCallsBackOnce(t *testing.T) {
	calls := 0
	b := NewBuffer(0, func() { calls++ })
	b.Offer([]*api.Record{{}})
	b.Fail(api.ErrUnavailable)
	b.Close()
	b.Close()
	if _, err := b.Next(t.Context()); !errors.Is(err, api.ErrClosed) || calls != 1 {
		t.Errorf("got %v after %d calls", err, calls)
	}
}
