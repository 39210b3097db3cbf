package broker

import (
	"bytes"
	"context"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/access"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/state"
)

// The broker keeps one value for package declare: what configurations have said.

var declaredKey = state.Meta.Key().Text("declared")

// Declared returns what [Broker.SetDeclared] was last given, or nil.
func (b *Broker) Declared(ctx context.Context) (value []byte, err error) {
	err = b.view(ctx, func() error {
		saved, _ := b.state.Get(declaredKey)
		value = bytes.Clone(saved)
		return nil
	})
	return value, err
}

// SetDeclared replaces that value, durably and on every node.
func (b *Broker) SetDeclared(ctx context.Context, value []byte) error {
	return b.do(ctx, &setDeclaredOp{value})
}

type setDeclaredOp struct{ value []byte }

func (*setDeclaredOp) kind() opKind { return opSetDeclared }

func (op *setDeclaredOp) code(c *codec.Coder) { codec.Bytes(c, &op.value) }

func (op *setDeclaredOp) apply(m *machine) error {
	m.state.Put(declaredKey, bytes.Clone(op.value))
	return nil
}

// PasswordHash returns a user's, which is empty if there is no such user or password.
func (b *Broker) PasswordHash(user string) access.Hash {
	if u := b.findUser(user); u != nil {
		return u.password.Hash
	}
	return ""
}

// ResolveQueue returns the settings that altering a queue would give it, or why they are invalid.
func (b *Broker) ResolveQueue(from, to api.QueueConfig) (api.QueueConfig, error) {
	return b.resolveQueue(to, keepOff(b.options.QueueDefaults, &from))
}

// ResolveTopic is [Broker.ResolveQueue] for a topic.
func (b *Broker) ResolveTopic(name string, from, to api.TopicConfig) (api.TopicConfig, error) {
	defaults, limits := b.options.TopicDefaults, b.options.Limits
	defaults.KeyLevel = 0
	limits.Partitions = max(limits.Partitions, from.Partitions)
	to, err := resolveTopic(to, defaults, limits)
	if err == nil && to.Partitions < from.Partitions {
		err = api.ErrInvalid.Withf("topic %q has %d partitions, and cannot shrink to %d: create a new topic for fewer", name, from.Partitions, to.Partitions)
	}
	return to, err
}

// runJanitorOnceConfigured lets nothing expire by settings that are about to change.
func (b *Broker) runJanitorOnceConfigured() {
	if configured := b.options.Configured; configured != nil {
		began := time.Now()
		select {
		case <-configured:
		case <-b.Done():
			return
		}
		// No door was open meanwhile, so no consumer could renew a lease.
		if err := b.excuseStall(time.Since(began)); err != nil && b.running.Err() == nil {
			b.logger.Warn("cannot renew the leases after a slow start", "error", err)
		}
	}
	b.runJanitor()
}
