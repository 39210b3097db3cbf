package clustertest

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

// link is one direction between two nodes.
type link struct{ from, to string }

type cut string

const (
	// blackHole holds the link's bytes, which arrive late if it heals in time.
	blackHole cut = "black hole"
	// reset ends and refuses the connections that are dialled along the link.
	reset cut = "reset"
)

// A throttled snapshot moves just enough not to be given up.
const (
	trickleBytes = 1 << 10
	tricklePause = 250 * time.Millisecond
)

// network is a proxy in front of each node, which tells the callers apart by their greetings.
type network struct {
	*diary
	proxies sync.WaitGroup

	mu        sync.Mutex
	changed   sync.Cond
	cuts      map[link]cut
	throttled bool
	calls     map[*call]bool
}

// call is a connection through a proxy.
type call struct {
	link
	isSnapshot     bool
	caller, callee *net.TCPConn
}

func newNetwork(d *diary) *network {
	w := &network{diary: d, cuts: map[link]cut{}, calls: map[*call]bool{}}
	w.changed.L = &w.mu
	d.t.Cleanup(func() {
		w.heal()
		w.proxies.Wait()
	})
	return w
}

// front returns the address of a new proxy.
func (w *network) front(n *node) string {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(w.t, err)
	w.t.Cleanup(func() { listener.Close() })
	w.proxies.Go(func() {
		for {
			caller, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			w.proxies.Go(func() { w.connect(caller, n) })
		}
	})
	return listener.Addr().String()
}

func (w *network) connect(caller *net.TCPConn, n *node) {
	defer caller.Close()
	said, from, purpose := readGreeting(caller)
	at := n.listeners.Load()
	if said == nil || at == nil {
		return
	}
	callee, err := net.Dial("tcp", at.Raft)
	if err != nil {
		return
	}
	defer callee.Close()
	c := &call{link{from, n.id}, purpose == "copy", caller, callee.(*net.TCPConn)}
	w.change(func() { w.calls[c] = true })
	defer w.change(func() { delete(w.calls, c) })
	w.awaitPassage(c.link)
	if _, err := callee.Write(said); err != nil {
		return
	}
	var back sync.WaitGroup
	back.Go(func() { w.pump(c, link{n.id, from}, c.callee, c.caller) })
	w.pump(c, c.link, c.caller, c.callee)
	back.Wait()
}

// readGreeting returns nil unless a whole one comes.
func readGreeting(r io.Reader) (said []byte, node, purpose string) {
	head := make([]byte, len("fanlog node\n")+2)
	if _, err := io.ReadFull(r, head); err != nil {
		return nil, "", ""
	}
	text := make([]byte, binary.BigEndian.Uint16(head[len(head)-2:]))
	var greeting struct{ Node, Purpose string }
	if _, err := io.ReadFull(r, text); err != nil || json.Unmarshal(text, &greeting) != nil {
		return nil, "", ""
	}
	return append(head, text...), greeting.Node, greeting.Purpose
}

func (w *network) pump(c *call, along link, from, to *net.TCPConn) {
	buffer := make([]byte, 16<<10)
	for {
		limit := len(buffer)
		if c.isSnapshot && along == c.link && w.isThrottled() {
			limit = trickleBytes
		}
		n, err := from.Read(buffer[:limit])
		w.awaitPassage(along)
		if errors.Is(err, io.EOF) && to.CloseWrite() == nil {
			return
		} else if err == nil {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			c.reset()
			return
		}
		if limit < len(buffer) && n == limit {
			time.Sleep(tricklePause)
		}
	}
}

func (c *call) reset() {
	for _, conn := range []*net.TCPConn{c.caller, c.callee} {
		_ = conn.SetLinger(0) // It fails only if the connection has gone.
		conn.Close()
	}
}

func (w *network) awaitPassage(along link) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.cuts[along] == blackHole {
		w.changed.Wait()
	}
}

func (w *network) isThrottled() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.throttled
}

func (w *network) change(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	for c := range w.calls {
		if w.cuts[c.link] == reset {
			c.reset()
		}
	}
	w.changed.Broadcast()
}

// cutOneWay cuts the links from each of some nodes to each of others.
func (w *network) cutOneWay(how cut, from, to []*node) {
	w.note("a %s from %v to %v", how, from, to)
	w.change(func() {
		for _, a := range from {
			for _, b := range to {
				w.cuts[link{a.id, b.id}] = how
			}
		}
	})
}

func (w *network) partition(how cut, some, others []*node) {
	w.cutOneWay(how, some, others)
	w.cutOneWay(how, others, some)
}

func (w *network) throttleSnapshots(on bool) { w.change(func() { w.throttled = on }) }

// snapshotSender returns the id of a node whose snapshot is on its way to n, or "".
func (w *network) snapshotSender(n *node) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	for c := range w.calls {
		if c.isSnapshot && c.to == n.id {
			return c.from
		}
	}
	return ""
}

func (w *network) heal() {
	w.note("the network heals")
	w.change(func() {
		clear(w.cuts)
		w.throttled = false
	})
}
