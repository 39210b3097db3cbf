// Package client connects to a fanlog broker over the network. [Dial] returns
// the same [api.Broker] as the embedded broker, without linking its storage.
//
// # Guarantees
//
// Concurrent publishes and settles share one connection and do not wait for
// each other. Calls that wait, and administration, each borrow another. Broken
// connections are replaced, with back-off. What a break means to a call:
//
//   - A publish is sent again, in order and with a sequence number, so that the
//     broker stores it once. So is a settle, which is safe to repeat. If there is
//     still no answer after [RetryFor], or when the context ends, the call fails
//     with [api.ErrOutcomeUnknown].
//   - Any other change that was under way, pulls and polls included, fails with
//     [api.ErrOutcomeUnknown] at once. A call that only reads is tried again.
//   - A call that was never sent waits for a connection for as long, and then
//     fails with [api.ErrUnavailable].
//   - If the broker no longer accepts the login, calls fail with
//     [api.ErrUnauthenticated], and subscriptions end with it. With a [TokenSource],
//     it first connects again with a new token.
//   - A subscription is made again. What was published meanwhile is missed,
//     which its Breaks tells, and not its Dropped.
//
// A broker that is stopping, or has lost its leadership, answers what is under
// way with [api.ErrUnavailable] or [api.ErrOutcomeUnknown]. For a publish or a
// settle either counts as a break. Any other call is tried again after the first,
// which says that nothing has changed.
//
// Of several addresses, the client keeps to one for as long as it works. A node
// that is silent for a second and a half loses all of its connections.
//
// All of this holds for each shard by itself: it has connections of its own, straight
// to its leader where that can be reached, so its failover holds up no other's calls.
//
// A pull whose context ends releases what the broker had leased to it. A call
// that fails because its context ended matches the context's error too.
package client

import (
	"context"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
)

// Dial connects to the broker's RESP door at "host:port", or at
// "fanlog://user:password@host:port/namespace", where all but the host may be
// left out. For a cluster, name several hosts: "a:9001,b:9001,c:9001", or
// "fanlog://user:password@a,b,c/namespace". It makes one attempt at each, which
// is all that the context covers. No error ever contains the password.
func Dial(ctx context.Context, address string, options ...Option) (api.Broker, error) {
	a, err := parseAddress(address)
	if err != nil {
		return nil, err
	}
	chosen := settings{retryFor: defaultRetryFor}
	for _, option := range options {
		option(&chosen)
	}
	d := newDialer(a, chosen)
	if d.retryFor <= 0 || d.retryFor > maxRetryFor {
		return nil, api.ErrInvalid.Withf("RetryFor is %v: give more than 0 and at most %v, after which the broker may no longer know a repeat", d.retryFor, maxRetryFor)
	}
	var first *conn
	if !d.later {
		first, err = d.dialFirst(ctx)
		if err != nil {
			return nil, d.unavailable(alongside(ctx, err))
		}
	}
	return &client{remote: remote{a.namespace, newRouter(d, first)}}, nil
}

// client is the namespace that was dialled, which owns the connections.
type client struct {
	remote
	closing sync.Once
}

func (c *client) Close() error {
	c.closing.Do(c.router.close)
	return nil
}

// remote is one namespace of the broker.
type remote struct {
	namespace string
	router    *router
}

func (r remote) Close() error { return nil }

func (r remote) Namespace(name string) api.Broker {
	r.namespace = name
	return r
}

func (r remote) Namespaces(ctx context.Context) ([]string, error) {
	return fetch(ctx, r, admin.AllNamespaces.RESP(none))
}

func (r remote) CreateNamespace(ctx context.Context, name string, where api.Placement) error {
	defer r.router.forget(name)
	return r.run(ctx, admin.CreateNamespace.RESP(where, name))
}

func (r remote) NamespaceInfo(ctx context.Context, name string) (api.NamespaceInfo, error) {
	return fetch(ctx, r, admin.ShowNamespace.RESP(none, name))
}

func (r remote) DeleteNamespace(ctx context.Context, name string) error {
	defer r.router.forget(name) // or the next change could go into a connection that is closing, and be left in doubt
	return r.run(ctx, admin.DeleteNamespace.RESP(none, name))
}

func (r remote) Status(ctx context.Context) (api.Status, error) {
	return fetch(ctx, r, admin.Status.RESP(none))
}

func (r remote) History(ctx context.Context, query api.HistoryQuery) (api.History, error) {
	return fetch(ctx, r, admin.History.RESP(query))
}

func (r remote) RankQueues(ctx context.Context, options api.QueueRankOptions) (api.QueueRanking, error) {
	return fetch(ctx, r, admin.RankQueues.RESP(options))
}

func (r remote) RankGroups(ctx context.Context, options api.GroupRankOptions) (api.GroupRanking, error) {
	return fetch(ctx, r, admin.RankGroups.RESP(options))
}

func (r remote) Why(ctx context.Context, query api.WhyQuery) (api.Explanation, error) {
	return fetch(ctx, r, admin.Why.RESP(query))
}
