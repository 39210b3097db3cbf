package broker

import (
	"cmp"
	"context"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/delivery/live"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/route"
)

// Channel is a topic or a glob that a client has been found fit to listen to.
type Channel struct {
	guard    Guard
	spec     route.Spec
	selector *route.Selector
	tag      string
	// share is the whole filter of a shared subscription, or empty.
	share string
	// isCounted marks one of Redis's, which [Guard.Channels] and its like tell of.
	isCounted bool
}

// Channel checks one topic, or with glob one of Redis's patterns.
func (s *Session) Channel(ctx context.Context, namespace, filter string, glob bool) (Channel, error) {
	c := Channel{guard: s.Namespace(strings.Clone(namespace)), isCounted: true}
	spec := route.Spec{Filters: []string{strings.Clone(filter)}, Syntax: api.SyntaxExact, AllowGlob: true}
	if glob {
		spec.Syntax, c.tag = route.SyntaxGlob, spec.Filters[0]
	}
	err := c.guard.MaySubscribe(spec.Filters, spec.Syntax)
	if err == nil {
		err = c.guard.n.lookup(ctx, func(machine.Namespace) error { return spec.Check(s.b.options.Limits) })
	}
	c.spec = spec
	if err == nil {
		c.selector, err = route.Compile(spec)
	}
	return c, err
}

// Listen sends a buffer what the channel matches, until cancel returns. The
// buffer gets a message once for each of its channels that match, and those
// that a glob matched have it as their tag. It fails if the client loses the
// right to the channel. [Guard.AwaitListening] must come before the client is answered.
func (c Channel) Listen(buffer *live.Buffer) (cancel func()) {
	release, err := c.guard.WhileSubscribed(c.spec.Filters, c.spec.Syntax, buffer.Fail)
	if err != nil {
		buffer.Fail(err)
	}
	stop := c.guard.listen(c.spec, c.selector, buffer, c.tag)
	c.count(+1)
	return func() {
		c.count(-1)
		stop()
		release()
	}
}

func (c Channel) count(delta int) {
	if c.isCounted {
		c.guard.n.b.channels.add(channelScope{c.guard.n.name, c.spec.Syntax == route.SyntaxGlob}, c.spec.Filters[0], delta)
	}
}

// Channel checks one filter. Share, unless empty, is the shared subscription that it is of.
func (g Guard) Channel(filter string, syntax api.Syntax, share string) (c Channel, err error) {
	c = Channel{guard: g, share: share, spec: route.Spec{Filters: []string{filter}, Syntax: syntax}}
	if err := cmp.Or(c.spec.Check(g.n.b.options.Limits), c.judge()); err != nil {
		return c, err
	}
	c.selector, err = route.Compile(c.spec)
	return c, err
}

// Filters returns the one that it matches by.
func (c Channel) Filters() []string { return c.spec.Filters }

// MayCreate checks that the client may make and end the shared subscription, and not only consume it.
func (c Channel) MayCreate() error {
	rights, err := c.guard.enter()
	if err != nil {
		return err
	}
	return rights.JoinShare(c.share)
}

// Permit is [Guard.WhileSubscribed] for a channel that a queue listens to.
func (c Channel) Permit(end func(error)) (release func(), err error) {
	return c.guard.who.Permit(c.judge, end)
}

// judge checks the channel's filter, and its group if it is shared.
func (c Channel) judge() error {
	rights, err := c.guard.enter()
	if err != nil {
		return err
	}
	return cmp.Or(rights.ConsumeShare(c.share), c.guard.MaySubscribe(c.spec.Filters, c.spec.Syntax))
}
