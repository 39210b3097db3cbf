package broker

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/delivery/wide"
)

// Get needs the right to the whole log, since the key's message may have any topic in it.
func (h topicHandle) Get(ctx context.Context, key []byte) (api.Record, error) {
	if err := h.guard.MayReadLog(h.name); err != nil {
		return api.Record{}, err
	}
	ctx, err := h.b.shard.Confirm(ctx)
	if err != nil {
		return api.Record{}, err
	}
	t, _, err := h.find(ctx)
	if err != nil {
		return api.Record{}, err
	}
	r, found, err := h.b.shard.Newest(ctx, t, key)
	switch {
	case err != nil:
		return api.Record{}, err
	case !found:
		return api.Record{}, api.ErrNotFound.Withf("topic %q has no message with key %.256q", h.name, key)
	case r.Value == nil && !h.sliced: // for another slice may have an older value
		return api.Record{}, wide.ErrTombstone(h.name, &r)
	}
	request := budget.From(ctx)
	if err := request.NeedToDeliver(ctx, len(r.Value)+request.EncodedSize(r.Value)); err != nil {
		return api.Record{}, err
	}
	return r, nil
}
