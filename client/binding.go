package client

import (
	"context"
	"maps"
	"slices"
)

// consumerBinding names a consumer that leaves its queue when the pipeline's connection
// ends. Pulls come and go on pooled connections, whose end means nothing.
type consumerBinding struct{ namespace, queue, consumer string }

// bind binds a consumer to this link and to those that follow it.
func (p *pipeline) bind(ctx context.Context, b consumerBinding) error {
	p.mu.Lock()
	confirmed := p.bindings[b]
	p.bindings[b] = confirmed // from here on, a new link binds it
	p.mu.Unlock()
	if confirmed {
		return nil
	}
	if _, err := p.do(ctx, newCall(4, "FL.TIE", b.namespace, b.queue, b.consumer)); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.bindings[b] = true
	return nil
}

// unbind is for a consumer that leaves, whose name another client may then take.
func (p *pipeline) unbind(ctx context.Context, b consumerBinding) error {
	p.mu.Lock()
	_, bound := p.bindings[b]
	delete(p.bindings, b)
	p.mu.Unlock()
	if !bound {
		return nil
	}
	_, err := p.do(ctx, newCall(4, "FL.UNTIE", b.namespace, b.queue, b.consumer))
	return err
}

func (p *pipeline) rebind(ctx context.Context, c *conn) error {
	p.mu.Lock()
	bindings := slices.Collect(maps.Keys(p.bindings))
	p.mu.Unlock()
	for _, b := range bindings {
		if _, err := c.exchangeWithin(ctx, command("FL.TIE", b.namespace, b.queue, b.consumer).encode()); err != nil {
			return err
		}
	}
	return nil
}
