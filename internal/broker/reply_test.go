package broker

import (
	"testing"
	"testing/synctest"

	"github.com/fanlog/fanlog/api"
)

func TestOnlyAnIssuedReplyAddressNeedsNoRight(t *testing.T) {
	withTenants(t, func(x tenancy) {
		ctx, q := x.Context(), x.queue(x.owner, "bob")
		x.is(errorOf(x.ana.Request(ctx, api.Message{Topic: "bob/ask"})), api.ErrForbidden)
		x.is(q.AddFilter(ctx, "ana/ask"), nil)
		replies := make(chan api.Record, 1)
		go func() {
			reply, _ := x.ana.Request(ctx, api.Message{Topic: "ana/ask"})
			replies <- reply
		}()
		synctest.Wait()
		pulled, err := q.Pull(ctx, api.PullOptions{})
		x.is(err, nil)
		address := pulled[0].ReplyTo
		for _, m := range []api.Message{
			{Topic: "$reply/guess"}, {Topic: address + "/x"}, {Topic: address[:7] + "0" + address[8:]}, {Topic: address, Queue: "ana"},
		} {
			x.is(errorOf(x.bob.Publish(ctx, m)), api.ErrForbidden)
		}
		x.publish(x.bob, pulled[0].Reply([]byte("yes")))
		if reply := <-replies; string(reply.Value) != "yes" || reply.User != "bob" {
			t.Errorf("the reply is %+v", reply)
		}
		x.publish(x.bob, pulled[0].Reply([]byte("late")))
	})
}

func TestASelectorTellsNothingOfMessagesThatTheClientMayNotRead(t *testing.T) {
	withTenants(t, func(x tenancy) {
		ctx, all := x.Context(), x.queue(x.owner, "ana", "ana/#", "bob/#")
		x.publish(x.owner, api.Message{Topic: "bob/secret", Value: []byte("7")})
		x.publish(x.owner, api.Message{Topic: "ana/own", Value: []byte("7")})
		x.is(all.RemoveFilter(ctx, "bob/#"), nil)
		count, err := x.queue(x.ana, "ana").Purge(ctx, api.PurgeOptions{Where: "$value = 7", DryRun: true})
		if err != nil || count != 1 {
			t.Errorf("counted %d: %v", count, err)
		}
	})
}
