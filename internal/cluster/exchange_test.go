package cluster

import (
	"net"
	"testing"
)

func TestAnIdleConnectionCarriesTheNextExchange(t *testing.T) {
	near, far := net.Pipe()
	defer near.Close()
	go (&Node{}).serveExchanges(far)

	var n Node // it has no way to dial
	n.idle.change("b", func(idle *[]*exchangeConn) { *idle = append(*idle, newExchangeConn(near)) })
	for range 3 {
		if _, err := n.exchangeWith(t.Context(), "b", request{}); err != nil {
			t.Fatal(err)
		}
	}
	if idle := n.idle.of("b"); len(idle) != 1 {
		t.Errorf("%d connections are idle", len(idle))
	}
}
