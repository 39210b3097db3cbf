package queue

import (
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/record"
)

func TestATallyVisitsWhatQueuesShareOnce(t *testing.T) {
	const queues, messages = 100, 50
	f := newFixture(t, api.QueueConfig{})
	var scattered []Stored
	for i := range record.Offset(messages) {
		scattered = append(scattered, Stored{Ref{record.Source{Log: 1}, 2 * i}, 10})
	}
	run := f.store.Select(scattered, queues)
	for id := range ID(queues) {
		f.store.Open(id+2, *f.q.Config).Add(f.now, run, 0)
	}
	f.store.Save()
	visits := 0
	err := TallyReferences(f.state, func(_ record.Source, offset record.Offset, count, times int) {
		visits++
		if count != 1 || times != queues {
			t.Errorf("offset %d: got %d messages, %d times", offset, count, times)
		}
	})
	if err != nil || visits != messages {
		t.Errorf("got %d visits for %d messages: %v", visits, messages, err)
	}
}
