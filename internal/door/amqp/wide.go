package amqp

import (
	"slices"
	"unicode/utf8"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

// What a wide namespace refuses of a channel. The broker judges a queue's declaration.
var (
	errTxWhenWide       = slice.Refuse("transactions (tx.select)", "their messages and acks may be in several shards", "use confirms, or "+slice.OneShard)
	errSoleWhenWide     = slice.Refuse("exclusive consumers", "each shard would admit one of its own", `use a queue with order "key", or `+slice.OneShard)
	errPriorityWhenWide = slice.Refuse("consumer priorities (x-priority)", "no one shard knows which consumers are busy", "leave it out, or "+slice.OneShard)
	errNotTextWhenWide  = slice.Refuse("a name or a binding key that is not UTF-8", "definitions travel between its shards as text", "use UTF-8, or "+slice.OneShard)
)

func (c *conn) isWide() bool { return c.links != nil }

// exchanges returns those of the whole namespace, for a method that has these names and keys.
func (c *conn) exchanges(names ...string) (api.Exchanges, error) {
	if c.isWide() && slices.ContainsFunc(names, func(name string) bool { return !utf8.ValidString(name) }) {
		return nil, errNotTextWhenWide
	}
	return c.guard.Whole().Exchanges(), nil
}
