// Package handover takes a client from the door that it has reached to that of its namespace's shard.
//
// Every shard's leader has doors of its own, which know nothing of the others. A client begins at any
// door, which logs it in and so learns its namespace. If another shard keeps that, the connection goes
// there with the login: as it is within a process, and else relayed byte for byte.
package handover

import (
	"context"
	"net"
	"net/netip"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// Router finds the doors of other shards. Each call waits out an election, but fails quickly, with
// an [api.ErrUnavailable], for a shard that has lost its majority or has been deleted.
type Router interface {
	// Reach returns what serves a client at a door, such as "mqtt", until its connection ends. Serve
	// must be called, once. The context should be that of the caller's [accept.Loop].
	Reach(ctx context.Context, to broker.ShardID, door string, origin access.Origin) (serve func(net.Conn), err error)
	// Dial is Reach for a door that passes on only some of its client's requests. The connection has a CloseWrite.
	Dial(ctx context.Context, to broker.ShardID, door string, origin access.Origin) (net.Conn, error)
	// Leader tells where a client could connect to save the hop.
	Leader(ctx context.Context, of broker.ShardID) (Leader, error)
	// Self is this process. Its Address is empty.
	Self() Leader
}

// Leader is the node that leads a shard. For a broker that runs alone it is zero.
type Leader struct {
	// Cluster and Node tell it from any other process that a client might find at the address.
	Cluster, Node string
	// Address is that of its RESP door, or empty if that is shut.
	Address string
}

// OriginOf describes a connection, with what [access.Peer] has told of it. One that has been passed
// on before keeps what its first node saw.
func OriginOf(socket net.Conn, certificate string, secure bool) access.Origin {
	before, _ := access.OriginOf(socket)
	o := access.Origin{Secure: secure, Certificate: certificate, Owner: before.Owner, Node: before.Node, Advertise: before.Advertise}
	// An address that is not TCP's is left out.
	o.Remote, _ = netip.ParseAddrPort(socket.RemoteAddr().String())
	o.Local, _ = netip.ParseAddrPort(socket.LocalAddr().String())
	return o
}
