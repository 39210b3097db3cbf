package cluster

import (
	"context"
	"encoding/binary"
	"io"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/fanlog/fanlog/internal/storage/log"
)

// After the handshakes of toFetch the caller sends a range, and is sent its blocks.
//
//	| log:4 | partition:4 | from:8 | to:8 |      big-endian

// fetchStall is how long either side of a fetch waits for the other.
const fetchStall = 5 * time.Second

// replicas are the other members, as [log.Replicas].
type replicas struct{ group *group }

func (r replicas) Others() []string {
	others := r.group.addresses()
	delete(others, r.group.config.ID)
	return slices.Sorted(maps.Keys(others))
}

func (r replicas) Fetch(ctx context.Context, id string, blocks log.Range) (io.ReadCloser, error) {
	socket, err := r.group.call(ctx, id, toFetch, nil)
	if err != nil {
		return nil, err
	}
	conn := stallingConn{closeWith(ctx, socket), fetchStall}
	if err := binary.Write(conn, binary.BigEndian, blocks); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (g *group) serveFetch(m *member, socket net.Conn) {
	conn := stallingConn{socket, fetchStall}
	var blocks log.Range
	err := binary.Read(conn, binary.BigEndian, &blocks)
	if err == nil {
		err = m.replica.SendRange(conn, blocks)
	}
	if err != nil {
		g.logger.Warn("cannot send blocks to a node that mends its own", "address", socket.RemoteAddr(), "error", err)
	}
}
