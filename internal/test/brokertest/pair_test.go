package brokertest

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/journal"
)

// pair is two replicas that agree on everything at once. It stands in for Raft,
// whose heartbeats would fill the days that tests let pass.
type pair struct {
	replicas []*broker.Replica
	terms    int
	last     journal.Index
}

// lead makes the replica that has been following serve.
func (p *pair) lead(b *rig) (stop func()) {
	for options := b.options; len(p.replicas) < 2; options.Dir = b.t.TempDir() {
		p.replicas = append(p.replicas, must(broker.OpenReplica(options, 0)))
	}
	leader, stop := p.elect()
	b.Broker = leader.Namespace(api.DefaultNamespace)
	return stop
}

func (p *pair) elect() (_ *broker.Broker, depose func()) {
	leader := p.replicas[p.terms%2]
	p.terms++
	return must(leader.Lead(p)), func() { check(leader.Follow()) }
}

func (p *pair) Propose(data []byte) func() error {
	p.last++
	for _, r := range p.replicas {
		check(r.Journal().Append(journal.Entry{Index: p.last, Data: [][]byte{data}}))
		r.Apply(p.last, data)
	}
	return func() error { return nil }
}

func (*pair) Confirm() error { return nil }

func (*pair) Format() format.Version { return format.Newest }

// close wants the two to have come to the same state.
func (p *pair) close(t *testing.T) {
	if p.replicas == nil {
		return
	}
	synctest.Wait()
	if must(p.replicas[0].Broker().Shard().Digest(ctx)) != must(p.replicas[1].Broker().Shard().Digest(ctx)) {
		t.Error("the replicas differ")
	}
	check(errors.Join(p.replicas[0].Close(), p.replicas[1].Close()))
}
