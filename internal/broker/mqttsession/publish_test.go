package mqttsession

import (
	"errors"
	"fmt"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

func TestAPipelineThatIsTooLargeGoesInAFewPartsAsFarAsARefusal(t *testing.T) {
	const messages = 200
	for _, room := range []int{messages, 160, 100, 99, 30} {
		b := openBroker(t, broker.Options{Memory: true, Limits: api.Limits{RequestBytes: 64 << 10}})
		in := b.Namespace("")
		_, err := in.CreateQueue(t.Context(), "full", api.QueueConfig{Filters: []string{"full"}, MaxMessages: 1})
		if err != nil {
			t.Fatal(err)
		}
		q, err := in.CreateQueue(t.Context(), "roomy", api.QueueConfig{Filters: []string{"roomy"}})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := in.Publish(t.Context(), api.Message{Topic: "full"}); err != nil {
			t.Fatal(err)
		}
		batch := make([]api.Message, messages)
		for n := range batch {
			batch[n] = api.Message{Topic: "roomy", Value: fmt.Appendf(nil, "%1000d", n)}
			if n == room {
				batch[n].Topic = "full"
			}
		}

		outcomes := New(b).Client(b.NewSession(b.Auth().Owner()), "", StopAlways).Publish(t.Context(), batch)
		if _, err := outcomes.Decided.Wait(t.Context()); err != nil {
			t.Fatal(err)
		}
		for n := range batch {
			if _, err := outcomes.Of(n); (err == nil) != (n < room) || (n == room && !errors.Is(err, api.ErrQueueFull)) {
				t.Fatalf("with a refusal at %d, message %d got %v", room, n, err)
			}
		}
		stored, err := q.Pull(t.Context(), api.PullOptions{Limit: messages})
		if err != nil || len(stored) != room {
			t.Fatalf("with a refusal at %d, %d messages were stored: %v", room, len(stored), err)
		}
		for n, d := range stored {
			if string(d.Value) != string(batch[n].Value) {
				t.Fatalf("with a refusal at %d, message %d is out of order", room, n)
			}
		}
		if m, err := b.Metrics(t.Context(), 1); err != nil || m.Publishes.Count > 10 {
			t.Errorf("with a refusal at %d, it went in %d parts: %v", room, m.Publishes.Count, err)
		}
	}
}
