package console_test

import (
	"fmt"
	"net"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/server"
)

// freezer is the listener of a broker that answers nothing while it is locked, as one whose process is paused.
type freezer struct {
	net.Listener
	sync.RWMutex
}

type freezingConn struct {
	net.Conn
	freezer *freezer
}

func (f *freezer) Accept() (net.Conn, error) {
	conn, err := f.Listener.Accept()
	return freezingConn{conn, f}, err
}

func (c freezingConn) Write(p []byte) (int, error) {
	c.freezer.RLock()
	defer c.freezer.RUnlock()
	return c.Conn.Write(p)
}

func frozenBroker(t *tab) {
	f := &freezer{Listener: must(net.Listen("tcp", "127.0.0.1:0"))}
	t.serve(server.Config{HTTPListener: f})
	for i := range 40 {
		t.queue(fmt.Sprint("q", i))
	}
	t.open("queues")
	t.see("tbody", "q39")
	t.run("scrollTo(0, document.body.scrollHeight)")
	f.Lock()
	thaw := sync.OnceFunc(f.Unlock)
	defer thaw()
	t.see(".outage", "does not answer")
	t.until(`scrollY > 0 && document.querySelector('.outage').getBoundingClientRect().top >= 0`)
	t.queue("newer")
	thaw()
	t.see("tbody", "newer")
	t.lack(".outage", "does not answer")
}

func tailOverARestart(t *tab) {
	t.open("tail")
	t.see(".badge", "live")
	t.publish(api.Message{Topic: "before"})
	t.see("tbody", "before")
	address := t.server.HTTPAddr()
	t.server.Close()
	t.see(".badge", "reconnecting")
	t.serve(server.Config{HTTP: address})
	t.see("tbody", "Gap")
	t.publish(api.Message{Topic: "after"})
	t.until(`/after.*Gap.*before/.test(document.querySelector('tbody').textContent)`)
}

// serveCluster starts three nodes, and turns the tab to one of them.
func (t *tab) serveCluster() map[string]*server.Server {
	listeners, peers, nodes := map[string]net.Listener{}, map[string]string{}, map[string]*server.Server{}
	for _, id := range []string{"a", "b", "c"} {
		listeners[id] = must(net.Listen("tcp", "127.0.0.1:0"))
		peers[id] = listeners[id].Addr().String()
	}
	for id, l := range listeners {
		nodes[id] = t.serve(server.Config{Data: t.TempDir(), Node: id, RaftListener: l, Peers: peers})
	}
	return nodes
}

func watchACluster(t *tab) {
	nodes := t.serveCluster()
	t.queue("billing", "orders")
	t.flood("orders", 3)
	others := map[string][2]string{"a": {"b", "c"}, "b": {"c", "a"}, "c": {"a", "b"}}[must(t.Cluster().Status(t.ctx)).Leader]
	mine, next := others[0], others[1]
	t.use(nodes[mine])
	t.open("cluster")
	t.click("button", "Make "+next+" the leader")
	t.agree("Transfer")
	t.see(".tile", "Leader"+next)

	t.move("queues/billing")
	t.click("button", "Purge all")
	t.see("dialog", "Purge 3")
	nodes[next].Close()
	t.flood("orders", 1) // which waits for the next leader
	t.refresh()
	t.see(".tile", "Pending4")
	t.click("dialog button", "Purge")
	t.see("dialog", "Purge 4")
	t.agree("Purge")
	t.see(".tile", "Pending0")

	for id, s := range nodes {
		if id != mine {
			s.Close()
		}
	}
	t.click(".outage a", "See the nodes")
	t.see(".notice", "It reaches 1 of the 3 nodes", "Node "+next+" cannot be reached")
}
