package brokertest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func TestAHandlerThatHangsShowsInStatusUnlessItHasATimeout(t *testing.T) {
	each(t, func(b *rig) {
		running, stop := context.WithCancel(ctx)
		hang := func(context.Context, api.Delivery) error { <-running.Done(); return nil }
		timed, untimed := b.queue("timed", api.QueueConfig{MaxAttempts: 1}), b.queue("untimed", api.QueueConfig{Lease: 6 * time.Second})
		first := later(func() (bool, error) { return true, timed.Consume(running, hang, api.Timeout(50*time.Second)) })
		second := later(func() (bool, error) { return true, untimed.Consume(running, hang, api.ConsumerName("sleepy")) })
		b.send("timed", "x")
		b.send("untimed", "x")
		pass(49 * time.Second)
		timed.has("active=1")
		b.want("the concerns", len(b.concerns()), 0)
		pass(12 * time.Second)
		b.mentions(timed.browse(api.StateFailed)[0].Error, "timeout of 50s")
		b.want("the concerns", b.concerns(), []api.ConcernKind{api.ConcernFailed, api.ConcernStuck})
		b.mentions(must(b.Status(ctx)).Attention[1].Detail, "1m1s", "sleepy")
		stop()
		check(errors.Join(errorOf(first()), errorOf(second())))
		timed.has("failed=1")
	})
}
