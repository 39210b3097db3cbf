package broker

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
)

// namespace is the API's handle on a namespace, which need not exist.
type namespace struct {
	b    *Broker
	name string
	// user is stamped on what is published through the handle.
	user string
}

// Namespace returns one of the broker's namespaces, with no limit on access: a
// door uses [Broker.Guard]. Closing it does nothing.
func (b *Broker) Namespace(name string) api.Broker { return b.namespace(name) }

func (b *Broker) namespace(name string) namespace {
	if name == "" {
		name = api.DefaultNamespace
	}
	return namespace{b: b, name: name}
}

func (n namespace) Namespace(name string) api.Broker { return n.b.Namespace(name) }

func (n namespace) Close() error { return nil }

func (n namespace) Namespaces(ctx context.Context) (names []string, err error) {
	err = n.b.shard.Lookup(ctx, func(c machine.Catalog) error {
		names = c.Namespaces()
		return nil
	})
	return names, err
}

func (n namespace) DeleteNamespace(ctx context.Context, name string) error {
	if name == api.DefaultNamespace {
		return api.ErrInvalid.Withf("the namespace %q cannot be deleted: delete its queues and topics instead", name)
	}
	if err := n.b.checkPlainName("namespace", name); err != nil {
		return err
	}
	return n.b.shard.Do(ctx, &machine.DeleteNamespaceOp{Name: name})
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

// view is like lookup, with all of the machine locked.
func (n namespace) view(ctx context.Context, read func(shard.View, machine.Namespace) error) error {
	return n.b.shard.Read(ctx, func(v shard.View) error {
		s := v.Namespace(n.name)
		if err := n.check(s); err != nil {
			return err
		}
		return read(v, s)
	})
}

// check refuses a name that no namespace could have.
func (n namespace) check(s machine.Namespace) error {
	if s.ID() != 0 {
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
	return machine.NamespaceRef{Name: n.name, Limit: n.b.options.Limits.Namespaces}, n.b.checkPlainName("namespace", n.name)
}
