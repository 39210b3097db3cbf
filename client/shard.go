package client

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"

	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// shardDialer makes connections that are served by one shard's leader.
type shardDialer struct {
	*dialer
	shard shardID
	// leader is where that was last reached without a hop, or nil.
	leader atomic.Pointer[node]
}

func (d *dialer) to(shard shardID) *shardDialer { return &shardDialer{dialer: d, shard: shard} }

// dialFirst tries each address once. Unless the broker has shards, the connection is for shard 0, and else plain.
func (d *dialer) dialFirst(ctx context.Context) (*conn, error) {
	return d.race(ctx, racing{finish: func(ctx context.Context, c *conn) (*conn, error) {
		if c.sharded {
			return c, nil
		}
		return d.to(rootShard).bind(ctx, c)
	}})
}

// dialPatiently tries until ctx ends, the login is refused or the shard is found deleted, and then
// returns the last failures. Meanwhile it tells them to report, unless that is nil.
func (d *shardDialer) dialPatiently(ctx context.Context, report func(error)) (*conn, error) {
	return d.race(ctx, racing{patient: true, favourite: d.leader.Load(), report: report, finish: d.bind})
}

// bind takes a plain connection over, and returns it or a shorter one to the shard.
func (d *shardDialer) bind(ctx context.Context, c *conn) (*conn, error) {
	if d.shard == anyShard {
		return c, nil
	}
	if !c.sharded || !d.mayDialLeaders() {
		return d.pin(ctx, c)
	}
	told, err := d.askLeader(ctx, c)
	if err != nil {
		c.close()
		return nil, err
	}
	if told.key == told.ownKey {
		d.leader.Store(c.node)
		return d.pin(ctx, c)
	}
	if direct := d.dialLeader(ctx, told, c.setUp); direct != nil {
		c.close()
		return direct, nil
	}
	c, err = d.pin(ctx, c)
	if err != nil {
		return nil, err
	}
	// The leader that was named may have died, and the wait have been for the next.
	now, err := d.askLeader(ctx, c)
	if err != nil {
		c.close()
		return nil, err
	}
	if now.key != told.key && now.key != told.ownKey {
		if direct := d.dialLeader(ctx, now, c.setUp); direct != nil {
			c.close()
			return direct, nil
		}
	}
	return c, nil
}

// pin has the connection handed over to the shard, and closes it if that fails.
func (d *shardDialer) pin(ctx context.Context, c *conn) (_ *conn, err error) {
	var requests [][]byte
	if c.packs { // replies say how they are packed, so the answer does not matter
		requests = append(requests, command("FL.PACKING", strconv.Itoa(wire.Packing)).encode())
	}
	if c.knowsShards {
		requests = append(requests, d.about("FL.SHARD"))
	}
	reply, err := c.exchangeWithin(ctx, requests...)
	switch {
	case err != nil:
	case c.knowsShards:
		err = movedOrText(reply.Err())
	case d.shard != rootShard:
		err = wire.ErrMoved
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (d *shardDialer) about(name string) []byte {
	return command(name, strconv.FormatInt(int64(d.shard), 10)).encode()
}

// movedOrText keeps the code of a refusal during the handshake from passing for that of a call.
func movedOrText(refusal error) error {
	if refusal == nil || errors.Is(refusal, wire.ErrMoved) {
		return refusal
	}
	return errors.New(refusal.Error())
}
