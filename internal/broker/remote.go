package broker

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// A few calls span shards: a plan, the list of connections, collecting the audit trail. What they
// need of another shard beyond package api is a remoteCall. It is a plain call if that shard's broker is
// at hand, and else it travels to the shard's leader, with the caller's identity.
type remoteCall[In, Out any] struct {
	name string
	run  func(context.Context, Guard, In) (Out, error)
}

// Both travel as JSON, as definitions do.
type (
	callRequest struct {
		Name, Namespace string
		Who             *access.Voucher
		In              json.RawMessage
	}
	callAnswer struct {
		Out     json.RawMessage
		Refusal *api.Error
	}
)

// nothing is the argument or the result of a call that has none.
type nothing struct{}

var answerers = map[string]func(ctx context.Context, g Guard, in []byte) (out []byte, _ error){}

func declareCall[In, Out any](name string, run func(context.Context, Guard, In) (Out, error)) remoteCall[In, Out] {
	answerers[name] = func(ctx context.Context, g Guard, text []byte) ([]byte, error) {
		var in In
		if err := json.Unmarshal(text, &in); err != nil {
			return nil, err
		}
		out, err := run(ctx, g, in)
		if err != nil {
			return nil, err
		}
		return json.Marshal(out)
	}
	return remoteCall[In, Out]{name, run}
}

// at makes the call as a guard's client, in the shard of its namespace.
func (c remoteCall[In, Out]) at(ctx context.Context, g Guard, in In) (Out, error) {
	id, _ := g.n.b.Locate(g.n.name)
	return c.in(ctx, Callee{Shard: id}, g, in)
}

// in makes the call in a given shard or node.
func (c remoteCall[In, Out]) in(ctx context.Context, to Callee, g Guard, in In) (out Out, _ error) {
	if to.Node == "" {
		b, err := g.n.b.Local(to.Shard)
		if err != nil {
			return out, err
		}
		if b != nil {
			return c.run(ctx, b.Guard(b.auth.Adopt(g.who), g.n.name), in)
		}
	}
	text, err := json.Marshal(in)
	if err == nil {
		text, err = json.Marshal(callRequest{c.name, g.n.name, g.who.Vouch(), text})
	}
	if err == nil {
		text, err = g.n.b.host.Call(ctx, to, text)
	}
	var answer callAnswer
	if err == nil {
		err = json.Unmarshal(text, &answer)
	}
	switch {
	case err != nil:
		return out, err
	case answer.Refusal != nil:
		return out, answer.Refusal
	}
	err = json.Unmarshal(answer.Out, &out)
	return out, err
}

// Answer serves a request that another node's broker has given to [Host.Call].
func (b *Broker) Answer(ctx context.Context, request []byte) []byte {
	out, err := b.answer(ctx, request)
	answer := callAnswer{Out: out}
	if err != nil {
		answer.Refusal = refusalToSend(err)
	}
	text, _ := json.Marshal(answer) // it has only text and JSON
	return text
}

// refusalToSend returns an error as another shard's client is to get it.
func refusalToSend(err error) *api.Error {
	refusal := api.ErrUnavailable.Withf("%v", err)
	if known, ok := errors.AsType[*api.Error](err); ok && !errors.Is(err, api.ErrClosed) {
		refusal.Code = known.Code
	}
	return refusal
}

func (b *Broker) answer(ctx context.Context, text []byte) ([]byte, error) {
	var request callRequest
	if err := json.Unmarshal(text, &request); err != nil {
		return nil, err
	}
	answerer := answerers[request.Name]
	if answerer == nil || request.Who == nil {
		return nil, api.ErrInvalid.Withf("a node does not know the call %.40q: finish the upgrade", request.Name)
	}
	return answerer(ctx, b.Guard(b.auth.Redeem(request.Who), request.Namespace), request.In)
}
