package cluster

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// A new node asks its peers. If one is in a cluster, it joins that. If all are new,
// one of them founds it: the one with data, or else the first by id. It waits for
// all, and not for a majority, so that data is never left out, and so that nodes
// which have lost their folders never form a second cluster.
//
// The founder's state is the first snapshot, which the others are then sent.

// foundingTerm is that snapshot's. The first election is for the next.
const foundingTerm = 1

// form returns once the node belongs to a cluster, or stops.
func (g *group) form() error {
	if g.shard != placement.Root {
		return g.formShard()
	}
	for ; g.running.Err() == nil; g.sleep(pollInterval) {
		mine, answers := g.handshake(), g.askAll(g.running, g.config.Peers)
		if err := g.checkBelonging(mine, answers); err != nil {
			return err
		}
		plan, err := planFormation(mine, answers)
		switch {
		case err != nil:
			return err
		case plan.cluster != "":
			g.askOtherMembers(plan.cluster, answers)
			f, err := planJoining(g.config.ID, plan.cluster, answers)
			if err == nil {
				g.logger.Info("joining a cluster", "cluster", plan.cluster)
				return g.enter(f)
			}
			plan.awaits = err
			g.awaitsVoters.Store(&err)
		case plan.founds:
			return g.found(strings.ToLower(rand.Text()[:12]), g.config.Peers, commonFormat(mine, answers))
		}
		g.waitWarning.report(g.logger, "waiting to form or join the cluster", plan.awaits)
	}
	return nil
}

// formation is what a new node does next: it joins a cluster, founds one, or waits.
type formation struct {
	cluster string
	founds  bool
	awaits  error
}

// planFormation is given an answer for each of the node's peers.
func planFormation(mine handshake, answers map[string]answer) (f formation, _ error) {
	ids := slices.Sorted(maps.Keys(answers))
	var withData []string
	if _, listed := answers[mine.Node]; !listed {
		f.awaits = fmt.Errorf("node %q is not among its --peers, and none of those is in a cluster", mine.Node)
	}
	for _, id := range ids {
		a := answers[id]
		if id == mine.Node {
			a = answer{handshake: mine}
		} else if a.err == nil {
			a.err = mine.incompatibility(a.handshake)
		}
		switch {
		case a.err != nil:
			f.awaits = fmt.Errorf("node %q: %w", id, a.err)
		case a.Cluster != "" && f.cluster != "" && a.Cluster != f.cluster:
			return formation{awaits: errors.New("the peers are in different clusters: check their data folders")}, nil
		case a.Cluster != "":
			f.cluster = a.Cluster
		case id != mine.Node && !slices.Equal(slices.Sorted(maps.Keys(a.Peers)), ids):
			f.awaits = fmt.Errorf("node %q lists other nodes in its --peers: give all the same list", id)
		case a.HasData:
			withData = append(withData, id)
		}
	}
	if len(withData) > 1 && mine.HasData {
		return f, api.ErrInvalid.Withf("nodes %s each have data of their own, and a cluster can start from only one: give the others empty data folders", strings.Join(withData, " and "))
	}
	if founder := slices.Concat(withData, ids)[0]; f.awaits == nil {
		f.founds, f.awaits = founder == mine.Node, fmt.Errorf("node %q is to found it", founder)
	}
	return f, nil
}

func (g *group) found(cluster string, members map[string]string, v format.Version) error {
	options := g.config.Broker
	options.Format = v
	index, err := shard.Seed(options.Shard())
	if err != nil {
		return err
	}
	f := metadata{cluster: cluster, snapshot: snapshotMark{index: index, term: foundingTerm, membersIndex: uint64(index)}}
	f.founder = true
	f.values = []value{{key: termKey, number: foundingTerm}} // as Raft's own bootstrap does
	for _, id := range slices.Sorted(maps.Keys(members)) {
		f.snapshot.members = append(f.snapshot.members, raft.Server{Suffrage: raft.Voter, ID: raft.ServerID(id), Address: raft.ServerAddress(members[id])})
	}
	g.logger.Info("founding a cluster", "cluster", f.cluster, "with_data", g.ownFormat != 0)
	return g.enter(f)
}

func (g *group) enter(f metadata) error {
	f.node = g.config.ID
	l, err := createMetaStore(g.disk, f)
	if err != nil {
		return err
	}
	g.waitWarning.clear()
	return g.join(l)
}

func (g *group) sleep(d time.Duration) bool { return backoff.Sleep(g.running, d) }
