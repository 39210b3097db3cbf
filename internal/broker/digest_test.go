package broker_test

import (
	"bytes"
	"testing"
	"testing/cryptotest"
	"testing/synctest"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/shard"
)

func TestDigestIsThatOfTheJournalAndOfNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		digestAfter := func(value byte, change func(*rig)) shard.Digest {
			cryptotest.SetGlobalRandom(t, 1)
			r := newHost(t, broker.Options{}).open()
			r.createQueue("orders", api.QueueConfig{})
			must(r.Publish(r.ctx, api.Message{Topic: "orders", Value: bytes.Repeat([]byte{value}, 10)}))
			change(r)
			_, entries, err := r.broker.Shard().Entries(1)
			ok(err)
			live := must(r.broker.Shard().Digest(r.ctx))
			if replayed := must(shard.DigestOf(entries)); replayed != live {
				t.Fatalf("the broker has %x, and its journal gives %x", live, replayed)
			}
			return live
		}
		pause := func(r *rig) { ok(r.queue().Pause(r.ctx)) }
		resume := func(r *rig) { ok(r.queue().Resume(r.ctx)) }
		switch digestAfter('a', pause) {
		case digestAfter('b', pause):
			t.Error("a message's value does not count")
		case digestAfter('a', resume):
			t.Error("a queue's state does not count")
		case digestAfter('a', pause):
		default:
			t.Error("the same run gives another digest")
		}
	})
}
