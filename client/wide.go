package client

import (
	"context"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/delivery/wide"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

// The calls that carry messages go straight to the shards of a wide namespace, whose slices
// have names and so are routed as namespaces are. All other calls are for the broker to spread.

// widened reports whether the namespace is wide, and then returns it.
func (r remote) widened(ctx context.Context) (_ wide.Namespace, isWide bool, _ error) {
	width, err := r.router.widthOf(ctx, r.namespace)
	if err != nil || width <= 1 {
		return wide.Namespace{}, false, err
	}
	name := inNamespace(r.namespace).namespace
	return wide.New(wide.Slices{Name: name, Width: width, Home: -1, Memory: r.router.memory, At: func(index int) wide.Slice {
		return remote{slice.Slice{Index: index, Width: width}.Name(name), r.router}
	}}), true, nil
}

// widened is the same for a queue.
func (q queue) widened(ctx context.Context) (_ wide.Queue, isWide bool, _ error) {
	whole, isWide, err := q.remote.widened(ctx)
	if !isWide {
		return wide.Queue{}, false, err
	}
	return whole.QueueNamed(q.name), true, nil
}

func (r remote) SliceOfQueue(name string) wide.QueueSlice { return queue{r, name} }
func (r remote) SliceOfTopic(name string) api.Topic       { return topic{r, name} }
func (remote) IsRemote() bool                             { return true }

func (q queue) Await(ctx context.Context, consumer string, wait time.Duration) (bool, error) {
	reply, err := q.ask(ctx, command("FL.AWAIT", q.namespace, q.name, consumer, wait.String()).waiting(true))
	return reply.Int > 0, err
}

// IsBusy tells a broker that keeps a client for its own calls whether any is waiting or subscribed.
func (c *client) IsBusy() bool { return c.router.calls.Load() > 0 }
