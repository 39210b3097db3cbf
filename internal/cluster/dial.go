package cluster

import (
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

func (n *Node) servers() []raft.Server {
	if m := n.member.Load(); m != nil {
		return servers(m.raft.Load())
	}
	return nil
}

// addresses returns where to call each member, or each peer while it knows no members.
func (n *Node) addresses() map[string]string {
	members := n.servers()
	if len(members) == 0 {
		return maps.Clone(n.config.Peers)
	}
	addresses := map[string]string{}
	for _, s := range members {
		address, added := strings.CutPrefix(string(s.Address), addedPrefix)
		if given, ok := n.config.Peers[string(s.ID)]; ok && !added {
			address = given
		}
		addresses[string(s.ID)] = address
	}
	return addresses
}

// call connects to a node for a purpose that it has agreed to.
func (n *Node) call(ctx context.Context, id string, p purpose, client *Forwarded) (net.Conn, error) {
	address, known := n.addresses()[id]
	if id == n.config.ID {
		address = n.Addr().String()
	} else if !known {
		return nil, fmt.Errorf("node %q is not a member", id)
	}
	mine := n.handshake()
	mine.Purpose, mine.Forwarded = p, client
	conn, theirs, err := n.exchangeHandshakes(ctx, id, address, mine)
	if err != nil {
		return nil, err
	}
	err = mine.incompatibility(theirs)
	switch {
	case err != nil:
	case p == toFetch && theirs.isOfFormat1():
		err = fmt.Errorf("it runs fanlog %.40q, which cannot send blocks: upgrade it", theirs.Version)
	case theirs.Refusal != nil:
		err = &api.Error{Code: theirs.Refusal.Code, Message: theirs.Refusal.Message}
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	n.noteKafkaAddress(theirs, conn.RemoteAddr())
	return n.bindToProcess(conn, theirs), nil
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

func (n *Node) ask(ctx context.Context, id, address string) answer {
	mine := n.handshake()
	mine.Purpose = toAsk
	conn, theirs, err := n.exchangeHandshakes(ctx, id, address, mine)
	if err == nil {
		conn.Close()
	}
	return answer{theirs, err}
}

// askAll asks nodes at once, and waits only as long as a sound one takes.
func (n *Node) askAll(ctx context.Context, addresses map[string]string) map[string]answer {
	ctx, cancel := context.WithTimeout(ctx, 2*electionTimeout)
	defer cancel()
	var asking sync.WaitGroup
	var mu sync.Mutex
	answers := map[string]answer{}
	for id, address := range addresses {
		asking.Go(func() {
			a := n.ask(ctx, id, address)
			mu.Lock()
			defer mu.Unlock()
			answers[id] = a
		})
	}
	asking.Wait()
	return answers
}

// askMembers counts a node that cannot work with this one as not reached. It reads this one's own answer last.
func (n *Node) askMembers(ctx context.Context) map[string]answer {
	others, mine := n.addresses(), n.handshake()
	delete(others, n.config.ID)
	answers := n.askAll(ctx, others)
	for id, a := range answers {
		if a.err == nil {
			answers[id] = answer{a.handshake, mine.incompatibility(a.handshake)}
		}
	}
	answers[n.config.ID] = answer{handshake: n.report()}
	return answers
}
