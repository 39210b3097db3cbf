package mqttsession

import (
	"context"
	"errors"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

// A wide namespace has no session or shared subscription, since each would be a queue in one slice only.
var (
	ErrKeptWhenWide   = slice.Refuse("MQTT sessions that are kept", "a session is a queue in one shard", "connect with a clean session that has no expiry, or "+slice.OneShard)
	ErrSharedWhenWide = slice.Refuse("MQTT's shared subscriptions", "each is a queue in one shard", "consume a queue over another protocol, or "+slice.OneShard)
)

// IsWide reports whether the client's namespace is.
func (c *Client) IsWide() bool { return c.broker.Slice().IsWide() }

// AwaitListening is [broker.Guard.AwaitListening].
func (c *Client) AwaitListening(ctx context.Context) error { return c.guard.AwaitListening(ctx) }

// publishWideWill publishes it with its envelope. One for another slice goes by the outbox, since nobody could send it again.
func (c *Client) publishWideWill(ctx context.Context, m api.Message) error {
	err := (&pipeline{ctx: ctx, client: c, messages: []api.Message{m}}).publish().Await(ctx, 0).Refusal()
	if errors.Is(err, api.ErrQueueFull) {
		return c.guard.PostWill(ctx, m)
	}
	return err
}
