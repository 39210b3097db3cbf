package server

import (
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

func TestSilentCallersOfTheClustersPortGiveUpTheirSockets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &socketBudget{forClients: 2, total: 3}
		var held []net.Conn
		for b.take(b.total) {
			conn, _ := net.Pipe()
			held = append(held, b.strangers.add(b.hold(conn)))
		}
		held[0].(interface{ Identified() }).Identified()
		if b.take(b.forClients) {
			t.Fatal("a caller had no time for its handshake")
		}
		time.Sleep(strangerGrace)
		if !b.take(b.forClients) || !b.take(b.total) || b.take(b.total) {
			t.Errorf("%d sockets are open, want the node, a client and one more node", b.open.Load())
		}
		for i, conn := range held {
			if closed := errors.Is(conn.SetDeadline(time.Time{}), io.ErrClosedPipe); closed != (i > 0) {
				t.Errorf("caller %d is closed: %v", i, closed)
			}
		}
	})
}
