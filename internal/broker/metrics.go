package broker

import (
	"context"
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/broker/inspect"
)

// Metrics reads all shards of the process, with up to limit each of queues, topics and groups.
func (b *Broker) Metrics(ctx context.Context, limit int) (inspect.Metrics, error) {
	brokers := b.neighbours()
	m, err := processOf(brokers).Metrics(ctx, limit)
	for i := 0; i < len(m.Namespaces) && err == nil; i++ {
		m.Namespaces[i].Quotas, err = quotasIn(ctx, brokers, m.Namespaces[i].Name)
	}
	return m, err
}

// quotasIn asks the one of the brokers that keeps a namespace, unless it has just closed.
func quotasIn(ctx context.Context, brokers []*Broker, namespace string) (*api.QuotaStatus, error) {
	for _, b := range brokers {
		if _, here := b.Locate(namespace); !here {
			continue
		}
		g := b.Guard(b.auth.Owner(), namespace)
		status, err := g.quotaStatusIfAny(b.shard.Provisional(ctx), g.tenant().Namespace)
		if status != nil { // a slice's use is to be set beside its share
			status.Quotas = g.tenant().Namespace.Quotas
		}
		if len(brokers) == 1 || (!errors.Is(err, api.ErrClosed) && !errors.Is(err, api.ErrUnavailable)) {
			return status, err
		}
	}
	return nil, nil
}

// neighbours returns the broker itself, and then the others that are open in its process.
func (b *Broker) neighbours() []*Broker {
	all := []*Broker{b}
	if !b.Placement().IsUsed() {
		return all
	}
	for _, other := range b.Brokers() {
		if other != nil && other != b && other.shard.Running(context.Background()) == nil {
			all = append(all, other)
		}
	}
	return all
}

func processOf(brokers []*Broker) *inspect.Process {
	p := &inspect.Process{Tally: brokers[0].options.tally}
	var counted []*auth.Authority
	for _, b := range brokers {
		p.Parts = append(p.Parts, inspect.Part{Inspector: b.inspector, Quotas: b.ledger.Total(), Slice: b.Slice(), Serves: b.served})
		if !slices.Contains(counted, b.auth) {
			counted = append(counted, b.auth)
			p.Connections += b.auth.CountConnections()
		}
	}
	return p
}

// served leaves out the namespaces that a machine has only for itself, and those of a follower.
func (b *Broker) served(stored []string) []string {
	switch {
	case b.isControlCopy():
		return nil
	case !b.Placement().IsUsed():
		return stored
	case b.shard.IsFollowing():
		return nil
	case !b.isRoot():
		return []string{b.options.part.namespace}
	}
	return slices.DeleteFunc(stored, func(name string) bool { return b.Placement().Locate(name) != RootShard })
}
