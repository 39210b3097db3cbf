package broker

import (
	"net"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/delivery/wide"
)

// otherSlices is a broker's way to those of wide namespaces. One on another node is reached by a
// client for each login, so that it judges and records every call as if that had come straight to it.
type otherSlices struct {
	memory *wide.Memory

	mu      sync.Mutex
	clients map[clientKey]*sliceClient
	closed  bool
}

// clientKey is all of a login but its port, since each HTTP request is one.
type clientKey struct {
	shard                                           ShardID
	owner                                           bool
	user, client, password, token, role, door, host string
	expires                                         int64
}

type sliceClient struct {
	api.Broker
	// used is whether it has been handed out since the last look.
	used bool
}

// clientLinger is the least that a client outlasts its last call.
const clientLinger = time.Minute

func (o *otherSlices) client(host Host, id ShardID, who *auth.Identity) api.Broker {
	v := who.Vouch()
	address, _, _ := net.SplitHostPort(v.Remote) // one that is no address is left out
	key := clientKey{id, v.Owner, v.User, v.Client, string(v.Password), string(v.Token), v.Role, v.Door, address, v.Expires.Unix()}
	o.mu.Lock()
	defer o.mu.Unlock()
	c := o.clients[key]
	if c == nil {
		c = &sliceClient{Broker: host.Client(id, v)}
		o.clients[key] = c
		if o.closed {
			_ = c.Close()
		}
	}
	c.used = true
	return c.Broker
}

// closeIdle closes the clients that nobody needs, or in the end all.
func (o *otherSlices) closeIdle(all bool) {
	var closing sync.WaitGroup
	defer closing.Wait()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = all
	for key, c := range o.clients {
		if all || (!c.used && !c.Broker.(interface{ IsBusy() bool }).IsBusy()) {
			delete(o.clients, key)
			closing.Go(func() { _ = c.Close() })
		}
		c.used = false
	}
}

// tendOtherSlices runs for as long as the broker does.
func (b *Broker) tendOtherSlices() {
	defer b.others.memory.Close()
	defer b.others.closeIdle(true)
	var tick <-chan time.Time
	if b.Slice().IsWide() && b.shard.IsReplica() {
		tick = time.Tick(clientLinger)
	}
	for {
		select {
		case <-tick:
			b.others.closeIdle(false)
		case <-b.Done():
			return
		}
	}
}
