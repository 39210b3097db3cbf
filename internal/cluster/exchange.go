package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"net"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/cause"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
)

// After the handshakes of toExchange, a connection carries requests in JSON, each followed by its
// response. Such connections are kept and used again, whichever shard a request is about.

// maxIdleExchanges bounds those that are kept to one node.
const maxIdleExchanges = 64

// request has at most one field. Without any, it only wants a sign of life.
type request struct {
	// once says that it is not safe to repeat.
	once bool

	// Ask wants the handshake of that shard's group, in full.
	Ask    *placement.ShardID `json:"ask,omitempty"`
	Report bool               `json:"report,omitempty"`
	// Update is answered by a report too.
	Update *update     `json:"update,omitempty"`
	Call   *brokerCall `json:"call,omitempty"`
}

// brokerCall is for [broker.Broker.Answer]: of a shard's leader, or of the node's copy of the control state.
type brokerCall struct {
	Shard  placement.ShardID `json:"shard"`
	ToNode bool              `json:"to_node,omitempty"`
	Body   json.RawMessage   `json:"body"`
}

type response struct {
	Handshake *handshake      `json:"handshake,omitempty"`
	Report    *report         `json:"report,omitempty"`
	Body      json.RawMessage `json:"body,omitempty"`
	Refusal   *refusal        `json:"refusal,omitempty"`
}

type exchangeConn struct {
	net.Conn
	in  *json.Decoder
	out *json.Encoder
}

func newExchangeConn(conn net.Conn) *exchangeConn {
	return &exchangeConn{conn, json.NewDecoder(conn), json.NewEncoder(conn)}
}

// exchange sends a node a request, perhaps twice unless that is marked once.
func (n *Node) exchange(ctx context.Context, id string, req request) (resp response, err error) {
	if id == n.config.ID {
		resp = n.respond(ctx, req)
	} else {
		resp, err = n.exchangeWith(ctx, id, req)
	}
	if err == nil && resp.Refusal != nil {
		err = resp.Refusal.err()
	}
	return resp, err
}

func (n *Node) exchangeWith(ctx context.Context, id string, req request) (response, error) {
	var conn *exchangeConn
	n.idle.change(id, func(idle *[]*exchangeConn) {
		if last := len(*idle) - 1; last >= 0 {
			conn, *idle = (*idle)[last], (*idle)[:last]
		}
	})
	if conn != nil {
		// One that was idle may have broken long ago.
		if resp, err := n.exchangeOn(ctx, id, conn, req); err == nil || ctx.Err() != nil || req.once {
			return resp, err
		}
	}
	socket, err := n.root.call(ctx, id, toExchange, nil)
	if err != nil {
		return response{}, err
	}
	return n.exchangeOn(ctx, id, newExchangeConn(socket), req)
}

// exchangeOn keeps the connection or, after a failure, closes it with all that are idle.
func (n *Node) exchangeOn(ctx context.Context, id string, conn *exchangeConn, req request) (resp response, err error) {
	keep := context.AfterFunc(ctx, func() { conn.Close() })
	err = conn.out.Encode(req)
	if err == nil {
		err = conn.in.Decode(&resp)
	}
	if !keep() {
		err = fmt.Errorf("node %q does not answer", id)
	}
	needless := []*exchangeConn{conn}
	n.idle.change(id, func(idle *[]*exchangeConn) {
		switch {
		case err != nil && ctx.Err() != context.Canceled:
			needless, *idle = append(needless, *idle...), nil
		case err == nil && len(*idle) < maxIdleExchanges:
			needless, *idle = nil, append(*idle, conn)
		}
	})
	for _, conn := range needless {
		conn.Close()
	}
	if err != nil && req.once {
		err = cause.OutcomeUnknown(err)
	}
	return resp, err
}

func (n *Node) serveExchanges(socket net.Conn) {
	for conn := newExchangeConn(socket); ; {
		var req request
		if conn.in.Decode(&req) != nil || conn.out.Encode(n.respond(n.running, req)) != nil {
			return
		}
	}
}

func (n *Node) respond(ctx context.Context, req request) (resp response) {
	var err error
	switch {
	case req.Ask != nil:
		if g := n.group(*req.Ask); g != nil {
			resp.Handshake = new(g.report())
		} else {
			err = n.errNoReplica(*req.Ask)
		}
	case req.Update != nil:
		n.takeUpdate(ctx, req.Update)
		resp.Report = n.report()
	case req.Report:
		resp.Report = n.report()
	case req.Call != nil:
		resp.Body, err = n.answerCall(ctx, req.Call)
	}
	if err != nil {
		resp.Refusal = refuse(err)
	}
	return resp
}

// askAbout is [group.ask] for any shard.
func (n *Node) askAbout(ctx context.Context, id string, shard placement.ShardID) answer {
	ctx, cancel := context.WithTimeout(ctx, handshakeTime)
	defer cancel()
	resp, err := n.exchange(ctx, id, request{Ask: &shard})
	if err == nil && resp.Handshake == nil {
		err = api.ErrUnavailable.Withf("node %q has not understood a question: finish the upgrade", id)
	}
	if err != nil {
		return answer{err: err}
	}
	return answer{handshake: *resp.Handshake}
}
