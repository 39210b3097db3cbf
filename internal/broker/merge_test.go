package broker_test

import (
	"testing"
	"testing/synctest"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

func TestMergedPublishesShareAnEntryAndCountAsTheirOwn(t *testing.T) {
	const clients = 10
	synctest.Test(t, func(t *testing.T) {
		r := newHost(t, broker.Options{}).open()
		r.createQueue("q", api.QueueConfig{})
		merger, session := r.broker.NewMerger(""), r.broker.NewSession(r.broker.Auth().Owner())
		add := func(m api.Message, client int) bool {
			return merger.Add(session, &m, broker.RequestID{ID: uint64(client + 1), Sequence: 1, Unanswered: 1})
		}
		for i := range clients {
			if !add(numbered(i, 16), i) {
				t.Fatalf("message %d is not taken", i)
			}
		}
		if add(numbered(0, 16), 0) || add(api.Message{}, clients) {
			t.Fatal("a repeat or a message without a topic is taken")
		}
		before := r.lastEntry()
		outcomes, ok := merger.Propose(r.ctx)
		if !ok {
			t.Fatal("they are not proposed")
		}
		for place := range clients {
			must(outcomes.Of(place))
		}
		if entries, timed := r.lastEntry()-before, must(r.broker.Metrics(r.ctx, 1)).Publishes.Count; entries != 1 || timed != clients {
			t.Errorf("they took %d entries, and %d were timed", entries, timed)
		}
		r.want("the queue", r.drain(must(r.Queue(r.ctx, "q"))), upTo(0, clients))
	})
}
