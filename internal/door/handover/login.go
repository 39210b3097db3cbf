package handover

import (
	"context"
	"net"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// Arrived reports whether another door has logged the client in, and returns what that has told of it.
func Arrived(socket net.Conn) (access.Origin, bool) {
	origin, _ := access.OriginOf(socket)
	return origin, origin.Login != nil
}

// Departure is a client that is about to leave a door.
type Departure struct {
	serve func(net.Conn)
}

// Depart reaches the door of a shard for a client that has logged in. The router may be nil.
// Unless it fails, [Departure.Go] or [Departure.Abandon] must follow.
func Depart(ctx context.Context, router Router, to broker.ShardID, door string, origin access.Origin) (*Departure, error) {
	if router == nil {
		return nil, api.ErrUnavailable.Withf("namespace %.200q is kept by shard %d, which this listener cannot reach: connect to the server's own port", origin.Namespace, to)
	}
	serve, err := router.Reach(ctx, to, door, origin)
	if err != nil {
		return nil, err
	}
	return &Departure{serve}, nil
}

// Go serves the client at the other door, and returns when its connection ends. The first door must
// have let go of the socket, and cleared its deadlines. Unread is what it has read and not served.
func (d *Departure) Go(socket net.Conn, unread []byte) { d.serve(Unread(socket, unread)) }

// Abandon is for a connection that the first door has begun to end meanwhile.
func (d *Departure) Abandon() {
	near, far := net.Pipe()
	near.Close()
	d.serve(far)
}
