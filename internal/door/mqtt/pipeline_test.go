package mqtt

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

func TestNothingIsPublishedAfterARefusalThatCloses(t *testing.T) {
	// The first is refused in the journal, and the second before it.
	refused := []string{"full", strings.Repeat("long", 2000)}
	for _, format1 := range []bool{false, true} {
		inVersions(t, func(r *rig) {
			if format1 {
				r.inFormat1(broker.SessionDefaults{})
			}
			must(r.CreateQueue(r.ctx, "full", api.QueueConfig{Filters: []string{"full"}, MaxMessages: 1}))
			roomy := must(r.CreateQueue(r.ctx, "roomy", api.QueueConfig{Filters: []string{"roomy"}, KeepCompleted: api.None}))
			r.publish("full", "x")
			watcher := r.clean("watcher").subscribe("live", 0)
			for i := range 24 {
				first, second, qos, keep := refused[i%2], refused[i/2%2], []int{qos0, qos1, qos2}[i/4%3], i >= 12
				closing := qos
				if r.version == 5 {
					closing = qos0
				}
				p := r.connect(hello{id: fmt.Sprint("p", i), keep: keep}, false)
				packets := []parts{
					publish(qos, "roomy", 1, "before"), publish(closing, first, 2, ""), publish(qos, "roomy", 3, "after"),
					publish(qos0, "live", 0, "after"), publish(closing, second, 4, ""), publish(qos|retain, "roomy", 5, "after"),
				}
				// A long packet makes the next read large enough for all of them.
				p.send(publish(qos0, "nowhere", 0, raw(strings.Repeat("x", 100_000)))).expect()
				answers := len(p.send(packets...).closes())
				if want := min(qos, 1) + int(r.version)/5; answers != want {
					r.t.Errorf("case %d: %d answers, want %d", i, answers, want)
				}
				watcher.expect()
				if got := r.values("roomy", 9); fmt.Sprint(got) != "[before]" {
					r.t.Fatalf("case %d: the queue has %q", i, got)
				}
				ok(roomy.Complete(r.ctx, must(roomy.Pull(r.ctx, api.PullOptions{}))[0].Receipt))
			}
			r.kill()
			r.wantCounts("roomy", api.Counts{})
		}, 3, 4, 5)
	}
}

func TestAResendAfterARefusalKeepsItsOrder(t *testing.T) {
	inVersions(t, func(r *rig) {
		q := must(r.CreateQueue(r.ctx, "q", api.QueueConfig{Filters: []string{"t"}, MaxBytes: 100}))
		large := raw(strings.Repeat("1", 200))
		r.connect(kept, false).send(publish(qos2, "t", 1, large), publish(qos2, "t", 2, "2")).expectEnd(0)
		ok(q.Alter(r.ctx, func(c *api.QueueConfig) error {
			c.MaxBytes = 1000
			return nil
		}))
		r.connect(kept, true).send(publish(qos2|dup, "t", 1, large), publish(qos2|dup, "t", 2, "2")).expect(pubrec(1), pubrec(2))
		if got := r.values("q", 9); len(got) != 2 || got[1] != "2" {
			r.t.Errorf("the queue has %q", got)
		}
	}, 4)
}
