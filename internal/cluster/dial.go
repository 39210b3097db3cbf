package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
)

// handshakeTime bounds connecting, TLS and both handshakes.
const handshakeTime = 2 * time.Second

// addedPrefix marks a member's address that was given to [Node.Add]. That beats
// [Config.Peers], which beats the addresses that the cluster was formed with.
const addedPrefix = "added:"

// servers are the members as of the newest entry, committed or not.
func servers(r *raft.Raft) []raft.Server { return r.GetConfiguration().Configuration().Servers }

// voters returns the ids of the members that vote.
func voters(members []raft.Server) (ids []string) {
	for _, s := range members {
		if s.Suffrage == raft.Voter {
			ids = append(ids, string(s.ID))
		}
	}
	return ids
}

func (g *group) servers() []raft.Server {
	if m := g.member.Load(); m != nil {
		return servers(m.raft.Load())
	}
	return nil
}

// addresses returns where to call each member or, while it knows no members, each node that should be one.
func (g *group) addresses() map[string]string {
	members := g.servers()
	if len(members) == 0 && g.record() == nil {
		return maps.Clone(g.config.Peers)
	} else if len(members) == 0 {
		return g.node.addressesOf(g.record().Holders())
	}
	addresses, plan := map[string]string{}, g.node.plan()
	for _, s := range members {
		stored := string(s.Address)
		if node := plan.Node(string(s.ID)); node != nil {
			stored = node.Address
		}
		addresses[string(s.ID)] = g.config.resolve(string(s.ID), stored)
	}
	return addresses
}

// contacts are the members, and the nodes that the map has for the shard.
func (g *group) contacts() map[string]string {
	addresses := g.addresses()
	if s := g.record(); s != nil {
		maps.Copy(addresses, g.node.addressesOf(s.Holders()))
	}
	return addresses
}

// addressesOf leaves out a node that the map lacks.
func (n *Node) addressesOf(ids []string) map[string]string {
	addresses, plan := map[string]string{}, n.plan()
	for _, id := range ids {
		if node := plan.Node(id); node != nil {
			addresses[id] = n.config.resolve(id, node.Address)
		}
	}
	return addresses
}

// resolve returns the address to call, given the one that is stored.
func (c *Config) resolve(id, stored string) string {
	address, added := strings.CutPrefix(stored, addedPrefix)
	if given, ok := c.Peers[id]; ok && !added {
		return given
	}
	return address
}

// call connects to a node for a purpose that it has agreed to. Shard 0's group makes the calls that are about no shard.
func (g *group) call(ctx context.Context, id string, p purpose, client *Forwarded) (net.Conn, error) {
	address := cmp.Or(g.node.addressesOf([]string{id})[id], g.addresses()[id])
	if id == g.config.ID {
		address = g.node.Addr().String()
	} else if address == "" {
		return nil, fmt.Errorf("node %q is not a member", id)
	}
	mine := g.handshake()
	mine.Purpose, mine.Forwarded = p, client
	conn, theirs, err := g.node.exchangeHandshakes(ctx, id, address, mine)
	if err != nil {
		return nil, err
	}
	err = mine.incompatibility(theirs)
	switch {
	case err != nil:
	case p == toFetch && theirs.isOfFormat1():
		err = fmt.Errorf("it runs fanlog %.40q, which cannot send blocks: upgrade it", theirs.Version)
	case theirs.Refusal != nil:
		err = theirs.Refusal.err()
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	g.node.noteDoors(theirs, conn)
	conn = g.node.bindToProcess(conn, theirs)
	if g.shard != placement.Root {
		conn = closeWith(g.alive, conn)
	}
	return conn, nil
}

// exchangeHandshakes connects, and exchanges them with the node that should be at an address.
func (n *Node) exchangeHandshakes(ctx context.Context, id, address string, mine handshake) (_ net.Conn, theirs handshake, err error) {
	if n.config.Credentials == nil && !isLoopback(address) {
		return nil, theirs, needsTLS(id, address)
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTime)
	defer cancel()
	socket, err := n.config.Dial(ctx, "tcp", address)
	if err != nil {
		return nil, theirs, err
	}
	keep := context.AfterFunc(ctx, func() { socket.Close() })
	conn := n.secureOutbound(socket, id)
	err = mine.write(conn)
	if err == nil {
		theirs, err = readHandshake(conn)
	}
	switch failed, _ := errors.AsType[*net.OpError](err); {
	case !keep():
		err = fmt.Errorf("%s does not answer", address)
	case errors.Is(err, io.EOF) || (failed != nil && failed.Op == "read"):
		err = fmt.Errorf("%s: %w", address, errNoNode)
	case err == nil && theirs.Node != id:
		err = api.ErrInvalid.Withf("%s is the address of node %q, not of %q: check the ids and the addresses", address, theirs.Node, id)
	}
	if err != nil {
		socket.Close()
		return nil, handshake{}, err
	}
	return conn, theirs, nil
}

// answer is a node's handshake, or why there is none.
type answer struct {
	handshake
	err error
}

func (g *group) ask(ctx context.Context, id, address string) answer {
	if g.shard != placement.Root { // whose nodes are no strangers, and keep connections for this
		return g.node.askAbout(ctx, id, g.shard)
	}
	mine := g.handshake()
	mine.Purpose = toAsk
	conn, theirs, err := g.node.exchangeHandshakes(ctx, id, address, mine)
	if err == nil {
		conn.Close()
	}
	return answer{theirs, err}
}

// askAll asks nodes at once, and waits only as long as a sound one takes.
func (g *group) askAll(ctx context.Context, addresses map[string]string) map[string]answer {
	ctx, cancel := context.WithTimeout(ctx, 2*electionTimeout)
	defer cancel()
	var asking sync.WaitGroup
	var mu sync.Mutex
	answers := map[string]answer{}
	for id, address := range addresses {
		asking.Go(func() {
			a := g.ask(ctx, id, address)
			mu.Lock()
			defer mu.Unlock()
			answers[id] = a
		})
	}
	asking.Wait()
	return answers
}

// askMembers counts a node that cannot work with this one as not reached. It reads this one's own answer last.
func (g *group) askMembers(ctx context.Context) map[string]answer {
	others, mine := g.contacts(), g.handshake()
	delete(others, g.config.ID)
	answers := g.askAll(ctx, others)
	for id, a := range answers {
		if a.err == nil {
			answers[id] = answer{a.handshake, mine.incompatibility(a.handshake)}
		}
	}
	answers[g.config.ID] = answer{handshake: g.report()}
	return answers
}
