package cluster

import (
	"errors"
	"fmt"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// A shard's group forms as a cluster does, but the map names its founder and its first members.
// A replica that is added later joins as an emptied node does.

// formShard returns once the node belongs to the group, or the group stops.
func (g *group) formShard() error {
	for start, pause := time.Now(), pollInterval/5; g.running.Err() == nil; pause = min(2*pause, electionTimeout) {
		s := g.record()
		if s == nil || s.Generation != g.generation { // the keeper is about to stop it
			g.sleep(pollInterval)
			continue
		}
		awaits, err := g.foundOrJoin(s)
		switch {
		case errors.Is(err, disk.ErrFull) || errors.Is(err, api.ErrDiskFull):
			// A folder that is half made would pass for one with data, so the keeper must look at it afresh.
			return errors.Join(errStartAgain, err)
		case err != nil || awaits == nil:
			return err
		}
		g.awaitsVoters.Store(&awaits)
		if time.Since(start) > handOverTime {
			g.waitWarning.report(g.logger, "waiting to form or join the shard", awaits)
		}
		g.sleep(pause)
	}
	return nil
}

// barredError keeps a node out of a group that has been founded, until more of its voters have their data.
type barredError struct{ error }

// errStartAgain ends a group, and not its node.
var errStartAgain = errors.New("the replica is to be started again")

// foundOrJoin returns what it must wait for, if it has done neither.
func (g *group) foundOrJoin(s *placement.Shard) (awaits, _ error) {
	me, name := g.config.ID, g.groupName()
	others := g.node.addressesOf(s.Holders())
	delete(others, me)
	answers := g.askAll(g.running, others)
	awaits = fmt.Errorf("node %q is to found it", s.Founder)
	if s.Founder == me {
		awaits = nil
	}
	for id, a := range answers {
		if a.err == nil && a.Cluster == name {
			f, refusal := planJoining(me, name, answers)
			if refusal != nil {
				return barredError{fmt.Errorf("%w (of this shard alone: --data DIR/%s)", refusal, datadir.ShardDir(s.ID))}, nil
			}
			return nil, g.enter(f)
		}
		// A founder without data may have lost its folder, and must be sure that it has not founded the group before.
		if a.err != nil && g.ownFormat == 0 {
			awaits = fmt.Errorf("node %q: %w", id, a.err)
		}
	}
	switch {
	case s.Founder == "":
		return fmt.Errorf("no node that has its data answers; if all are lost, delete the namespace, or put a backup's folder on a node, %s", howToFound(s.ID)), nil
	case awaits != nil:
		return awaits, nil
	case g.ownFormat == 0 && s.State != placement.Creating:
		return fmt.Errorf("%s, from which it was to be founded, is empty: put its data back, or delete the namespace", g.disk.Path(".")), nil
	}
	if err := g.found(name, g.node.addressesOf(s.Nodes), format.Newest); err != nil {
		return nil, err
	}
	_ = g.disk.Remove(datadir.FoundFile) // most have none, and in a folder that has joined it means nothing
	g.workers.Go(g.standAtOnce)
	return nil, nil
}

func howToFound(id placement.ShardID) string {
	return fmt.Sprintf(`stop that node, run "fanlog cluster detach --data DIR/%s", and start it again`, datadir.ShardDir(id))
}

// standAtOnce spares a founder the wait for its first election, once enough others have joined to elect it.
func (g *group) standAtOnce() {
	m := g.member.Load()
	for start := time.Now(); time.Since(start) < electionTimeout; g.sleep(pollInterval / 5) {
		joined := 0
		for _, a := range g.askMembers(g.running) {
			if a.err == nil && a.Cluster == g.groupName() {
				joined++
			}
		}
		if r := m.raft.Load(); r.CurrentTerm() > foundingTerm || g.running.Err() != nil {
			return
		}
		if joined >= majority(len(g.servers())) {
			m.transport.standNow()
			return
		}
	}
}
