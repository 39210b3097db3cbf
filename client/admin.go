package client

import (
	"context"
	"errors"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// none is the argument of a call that takes none.
var none admin.Nothing

// fetch makes an administrative call.
func fetch[Value any](ctx context.Context, r remote, call admin.RESPRequest[Value]) (value Value, err error) {
	request := &request{
		words: []string{call.Name()}, changes: !call.Is(admin.Repeatable),
		waits: call.Is(admin.Slow | admin.InSteps), impatient: call.Is(admin.Impatient),
	}
	where := inNamespace(r.namespace)
	switch {
	case call.Is(admin.Local):
		where = place{shard: anyShard}
	case call.Is(admin.Global):
		where = place{shard: rootShard}
	default:
		request.add(r.namespace)
	}
	request.add(call.Words...)
	if call.Document != nil {
		request.with(call.Document)
	}
	reply, err := r.router.ask(ctx, where, request)
	if err != nil {
		return value, err
	}
	value, err = call.Read(reply)
	return value, unreadable(err)
}

// run is fetch for a call that has no answer.
func (r remote) run(ctx context.Context, call admin.RESPRequest[admin.Nothing]) error {
	_, err := fetch(ctx, r, call)
	return err
}

// inSteps is fetch for a call that counts what it does, also if it fails on the way.
func (r remote) inSteps(ctx context.Context, call admin.RESPRequest[int64]) (int64, error) {
	return orPartial(fetch(ctx, r, call))
}

// search is inSteps for a call that updates its progress, if it has one.
func (r remote) search(ctx context.Context, call admin.RESPRequest[admin.Counted], progress *api.Progress) (int64, error) {
	answer, err := fetch(ctx, r, call)
	if progress != nil && answer.Progress != nil {
		*progress = *answer.Progress
	}
	return orPartial(answer.Count, err)
}

func orPartial(count int64, err error) (int64, error) {
	if partial, ok := errors.AsType[*wire.PartialError](err); ok {
		return partial.Count, err
	}
	return count, err
}

// alter edits the settings that read gives, and has the swap command store them
// unless another call has got in between. It then starts again.
func alter[Form, Config any](ctx context.Context, r remote, swap, name string, read func() (Config, error), edit func(*Config) error) error {
	for {
		config, err := read()
		if err != nil {
			return err
		}
		request := change(swap, r.namespace, name).with(jsonform.From[Form](config))
		if err := edit(&config); err != nil {
			return err
		}
		swapped, err := r.ask(ctx, request.with(jsonform.From[Form](config)))
		if err != nil || swapped.Int == 1 {
			return err
		}
	}
}
