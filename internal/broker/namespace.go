package broker

import (
	"context"
	"sync/atomic"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
)

// namespace is the handle on one, which need not exist. It checks no access: a [Guard] is in front of it.
type namespace struct {
	b    *Broker
	name string
	// sliced says that the caller has named this shard's slice of a wide namespace, and not the whole.
	sliced bool
	// user is stamped on what is published through the handle.
	user string
	// who is named in the audit trail for changes. It is nil for the broker's own.
	who *auth.Identity
	// published, unless nil, counts that for its door.
	published *atomic.Int64
}

// lookup runs read on the namespace's part of the catalog, which is empty if the namespace does not exist.
func (n namespace) lookup(ctx context.Context, read func(machine.Namespace) error) error {
	return n.b.shard.Lookup(ctx, func(c machine.Catalog) error {
		s := c.Namespace(n.name)
		if err := n.check(s); err != nil {
			return err
		}
		return read(s)
	})
}

// fromCatalog is lookup for a read that returns a value.
func fromCatalog[T any](ctx context.Context, n namespace, read func(machine.Namespace) (T, error)) (found T, err error) {
	err = n.lookup(ctx, func(s machine.Namespace) error {
		found, err = read(s)
		return err
	})
	return found, err
}

// view is like lookup, with all of the machine locked.
func (n namespace) view(ctx context.Context, read func(shard.View, machine.Namespace) error) error {
	return n.b.shard.ReadIn(ctx, n.name, func(v shard.View) error {
		s := v.Namespace(n.name)
		if err := n.check(s); err != nil {
			return err
		}
		return read(v, s)
	})
}

// check refuses a name that no namespace could have, and another shard's.
func (n namespace) check(s machine.Namespace) error {
	if err := n.b.checkKept(n.name); err != nil || s.ID() != 0 {
		return err
	}
	return n.checkName()
}

func (n namespace) checkName() error {
	if n.name == api.SystemNamespace {
		return nil
	}
	return n.b.checkPlainName("namespace", n.name)
}

// confirm readies a call that is made of several reads.
func (n namespace) confirm(ctx context.Context) (context.Context, error) {
	ctx, err := n.b.shard.Confirm(ctx)
	if err == nil {
		err = n.lookup(ctx, func(machine.Namespace) error { return nil })
	}
	return ctx, err
}

// ref names the namespace in an operation that may have to create it.
func (n namespace) ref() (machine.NamespaceRef, error) {
	return machine.NamespaceRef{Name: n.name, Limit: n.b.options.Limits.Namespaces}, n.checkName()
}
