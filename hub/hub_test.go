package hub_test

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/hub"
	"github.com/fanlog/fanlog/internal/broker"
)

func TestBroadcastReachesEachMatchingInboxOnce(t *testing.T) {
	each(t, func(r *rig) {
		r.say("room:a", "history")
		r.subscribe("room:a", "alice", "alice", "bob")
		r.subscribe("room:*", "alice", "carol")
		r.subscribe("*", "alice")
		r.say("room:a", "1")
		r.ok(r.LocalBroadcastSync(ctx, "room:b/c", []byte("2")))
		r.ok(r.BroadcastFrom(ctx, "alice", "room:a", []byte("3")))
		r.ok(r.BroadcastFrom(ctx, "stranger", "$hall", []byte("4")))
		r.ok(hub.Named(r.connect(), "other").Broadcast(ctx, "room:a", []byte("elsewhere")))
		r.wantInbox("alice", "1 2 4")
		r.wantInbox("bob", "1 3")
		r.wantInbox("bob", "1 3")
		r.wantInbox("carol", "1 2 3")
		r.wantInbox("stranger", "")
	})
}

func TestUnsubscribeKeepsTheInboxAndClearKeepsTheSubscriptions(t *testing.T) {
	each(t, func(r *rig) {
		r.subscribe("a", "alice")
		r.subscribe("b*", "alice")
		r.say("a", "1")
		r.ok(errors.Join(r.Unsubscribe(ctx, "a", "alice"), r.Unsubscribe(ctx, "b", "alice"), r.Unsubscribe(ctx, "", "alice"),
			r.Unsubscribe(ctx, "a", "nobody"), r.ClearInbox(ctx, "nobody")))
		r.say("a", "2")
		r.say("b", "3")
		r.wantInbox("alice", "1 3")
		r.ok(r.ClearInbox(ctx, "alice"))
		r.say("b", "4")
		r.wantInbox("alice", "4")
		if err := r.Subscribe(ctx, "", "alice"); !errors.Is(err, api.ErrInvalid) {
			r.t.Fatalf("an empty topic got %v", err)
		}
	})
}

func TestSubscribersAreOldestFirstAcrossClients(t *testing.T) {
	each(t, func(r *rig) {
		other := hub.Named(r.connect(), "chat")
		r.subscribe("earlier", "amy", "bob")
		r.subscribe("a", "zed")
		r.ok(other.Subscribe(ctx, "a", "bob"))
		r.subscribe("a", "new", "amy", "zed")
		r.subscribe("a*", "pat")
		r.wantSubscribers("a", "zed", "bob", "new", "amy")
		r.ok(other.Unsubscribe(ctx, "a", "zed"))
		r.subscribe("a", "zed")
		r.wantSubscribers("a", "bob", "new", "amy", "zed")
		r.wantSubscribers("a*", "pat")
		r.wantSubscribers("ab")
		r.wantSubscribers("")
	})
}

func TestAllSurvivesARestartAndACrash(t *testing.T) {
	dir, crashed := t.TempDir(), t.TempDir()
	r := start(t, broker.Options{Dir: dir}, false)
	r.subscribe("gone", "amy", "bob")
	r.subscribe("a", "zed", "bob", "new", "amy")
	r.ok(r.Unsubscribe(ctx, "gone", "amy"))
	r.say("a", "1")
	r.ok(os.CopyFS(crashed, os.DirFS(dir)))
	r.stop()
	for _, dir := range []string{dir, crashed} {
		r := start(t, broker.Options{Dir: dir}, false)
		r.subscribe("a", "last")
		r.wantSubscribers("a", "zed", "bob", "new", "amy", "last")
		r.wantSubscribers("gone", "bob")
		r.say("a", "2")
		r.wantInbox("amy", "1 2")
	}
}

func TestAnyTextIsAnID(t *testing.T) {
	long := strings.Repeat("é", 5000)
	ids := []string{"", "%", "%%", "%25", ".", "a\nb", "a%0Ab", "\x00", "\xff", "\ufffd", "a/b c", long, long + "!"}
	each(t, func(r *rig) {
		r.subscribe("a", ids...)
		r.subscribe("a", ids...)
		r.wantSubscribers("a", ids...)
		for _, from := range ids {
			r.ok(r.BroadcastFrom(ctx, from, "a", nil))
			for _, id := range ids {
				got, err := r.Take(ctx, id, 0)
				r.ok(err)
				if (len(got) == 0) != (id == from) || id != from && got[0].From != from {
					r.t.Fatalf("from %.20q, %.20q got %d messages", from, id, len(got))
				}
			}
		}
	})
}

func TestForgetLeavesNothingOfASubscriber(t *testing.T) {
	long := strings.Repeat("x", 500)
	each(t, func(r *rig) {
		r.subscribe("a", "amy", long, "bob")
		r.say("a", "1")
		for _, id := range []string{"amy", long, "nobody"} {
			r.ok(r.Forget(ctx, id))
			r.wantInbox(id, "")
		}
		r.wantSubscribers("a", "bob")
		if queues, err := r.connect().Namespace("chat").Queues(ctx, api.Page{}); err != nil || len(queues) != 1 {
			r.t.Fatalf("%d queues are left, %v", len(queues), err)
		}
	})
}

func TestInboxAndTakeHaveNoCap(t *testing.T) {
	batch, texts := make([]api.Message, 2*api.MaxPull+1), make([]string, 2*api.MaxPull+1)
	for i := range batch {
		texts[i] = strconv.Itoa(i)
		batch[i] = api.Message{Topic: "a", Value: []byte(texts[i])}
	}
	each(t, func(r *rig) {
		r.subscribe("a", "alice")
		_, err := r.connect().Namespace("chat").PublishBatch(ctx, batch)
		r.ok(err)
		r.wantInbox("alice", strings.Join(texts, " "))
		if taken, err := r.Take(ctx, "alice", 0); err != nil || values(taken) != strings.Join(texts, " ") {
			r.t.Fatalf("took %d, %v", len(taken), err)
		}
		r.wantInbox("alice", "")
	})
}

func TestTakeWaitsAndMissesNothing(t *testing.T) {
	const n = 200
	each(t, func(r *rig) {
		var sender sync.WaitGroup
		defer sender.Wait()
		sender.Go(func() {
			err := r.Subscribe(ctx, "a", "alice")
			for i := 0; i < n && err == nil; i++ {
				err = r.Broadcast(ctx, "a", []byte(strconv.Itoa(i)))
			}
			if err != nil {
				r.t.Error(err)
			}
		})
		for next := 0; next < n; {
			taken, err := r.Take(ctx, "alice", 20*time.Second)
			r.ok(err)
			if len(taken) == 0 {
				r.t.Fatalf("message %d never came", next)
			}
			for _, m := range taken {
				next++
				if string(m.Value) != strconv.Itoa(next-1) {
					r.t.Fatalf("message %d is %s", next-1, m.Value)
				}
			}
		}
	})
}

func TestBrokerDefaultsLoseNoMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, broker.Options{Memory: true, QueueDefaults: api.QueueConfig{
			TTL: time.Second, ExpiresAfter: time.Minute, MaxMessages: 1, Overflow: api.OverflowDropOldest, MaxActive: 1,
		}}, false)
		r.subscribe("a", "alice")
		r.say("a", "1")
		r.say("a", "2")
		time.Sleep(time.Hour)
		r.wantInbox("alice", "1 2")
	})
}

func TestTopicMatchesIsTheBrokersRule(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"a", "a"}: true, {"a", "ab"}: false, {"a*", "a"}: true, {"a*", "ab/c"}: true, {"a*", "ba"}: false,
		{"*", "$x"}: true, {"a*b", "axb"}: false, {"a*b", "a*b"}: true, {"#", "a"}: false, {"!a", "!a"}: true,
	} {
		r := start(t, broker.Options{Memory: true}, false)
		r.subscribe(pair[0], "alice")
		r.say(pair[1], "hello")
		delivered, err := r.Inbox(ctx, "alice")
		if got := hub.TopicMatches(pair[0], pair[1]); err != nil || got != want || (len(delivered) == 1) != want {
			t.Errorf("TopicMatches%q = %v, and the inbox has %d, %v", pair, got, len(delivered), err)
		}
	}
}

// BenchmarkAmongSubscriptions should take as long a call among many as among few.
func BenchmarkAmongSubscriptions(b *testing.B) {
	for _, size := range []struct{ subscriptions, ids int }{{100, 100}, {100_000, 100_000}, {100_000, 10}} {
		b.Run(fmt.Sprintf("%d of %d ids", size.subscriptions, size.ids), func(b *testing.B) {
			r, began := start(b, broker.Options{Memory: true}, false), time.Now()
			for i := range size.subscriptions {
				r.subscribe("room:"+strconv.Itoa(i), strconv.Itoa(i%size.ids))
			}
			built := time.Since(began)
			for b.Loop() {
				r.say("room:7", "hello")
				r.wantSubscribers("room:7", "7")
			}
			b.ReportMetric(float64(built)/float64(size.subscriptions), "ns/subscribe")
		})
	}
}
