package cluster

import (
	"fmt"
	"slices"
	"time"

	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/journal"
)

// The leader has all replicas take a digest at one entry. Each then asks the others for
// theirs, and judges only itself.

const (
	// firstDigest follows a start. After it there is one each digestInterval, or after
	// digestRestFactor times as long as the last took, if that is longer.
	firstDigest        = 10 * time.Second
	digestInterval     = 30 * time.Second
	digestRestFactor   = 20
	idleDigestInterval = time.Hour
	// A node asks for the others' digests after pauses that double up to longestDigestWait.
	longestDigestWait = 2 * time.Minute
)

// compareDigests requests digests while the node leads, and judges each of its own.
func (g *group) compareDigests(m *member) {
	request := time.NewTimer(firstDigest)
	defer request.Stop()
	var (
		requested     time.Time        // zero unless it waits for the digest that it has requested
		ask           <-chan time.Time // nil unless a digest waits to be judged
		wait          time.Duration
		lastRequested time.Time
	)
	for {
		select {
		case <-g.running.Done():
			return
		case <-request.C:
			request.Reset(digestInterval)
			requested = time.Now()
			if g.isAsDigested(m, lastRequested) || !g.requestDigests(m) {
				requested = time.Time{}
			} else {
				lastRequested = requested
			}
		case <-m.replica.Digested():
			if !requested.IsZero() {
				request.Reset(max(digestInterval, digestRestFactor*time.Since(requested)))
			}
			requested, wait = time.Time{}, electionTimeout
			ask = time.After(wait)
		case <-ask:
			ask, wait = nil, 2*wait
			if !g.judgeDigests(m) && wait <= longestDigestWait {
				ask = time.After(wait)
			}
		}
	}
}

// isAsDigested spares an idle shard other than 0 the entry and the checkpoints, for up to idleDigestInterval.
func (g *group) isAsDigested(m *member, lastRequested time.Time) bool {
	digests := m.replica.Digests()
	return g.shard != placement.Root && len(digests) > 0 && digests[0].Index == m.replica.Applied() && time.Since(lastRequested) < idleDigestInterval
}

// requestDigests reports whether it has.
func (g *group) requestDigests(m *member) bool {
	b := m.replica.Broker()
	return g.serving.Load() != nil && b.Shard().Format() > format.V1 && len(g.servers()) > 1 && b.Shard().RequestDigests(g.running) == nil
}

// judgeDigests reports whether there is nothing left to wait for.
func (g *group) judgeDigests(m *member) bool {
	answers := g.askMembers(g.running)
	mine := answers[g.config.ID] // read last, as its digests go with its data
	for i, own := range mine.Digests {
		v := countDigests(own, mine.Voters, answers)
		switch {
		case len(v.rivals) >= majority(len(mine.Voters)):
			m.replica.CountComparison(shard.DigestDifferent)
			g.dispute.Store(nil)
			g.copyAgain(fmt.Errorf("at entry %d its digest differs from that of nodes %q", own.Index, v.rivals))
			return true
		case v.same >= majority(len(mine.Voters)):
			g.dispute.Store(nil)
			if i == 0 {
				m.replica.CountComparison(shard.DigestEqual)
			}
			return i == 0
		case len(v.rivals) > 0:
			g.noteDispute(m, own.Index, v.rivals)
			return v.silent == 0 && i == 0
		}
	}
	return len(mine.Digests) == 0
}

// dispute is a difference that no majority settles.
type dispute struct {
	index journal.Index
	error
}

func (g *group) noteDispute(m *member, index journal.Index, rivals []string) {
	d := &dispute{index, fmt.Errorf("at entry %d the digest of node %q differs from that of nodes %q, and none has a majority: "+
		"bring back any node that is away, or empty the folder of the one that is wrong", index, g.config.ID, rivals)}
	if last := g.dispute.Swap(d); last == nil || last.index != index {
		m.replica.CountComparison(shard.DigestDisputed)
		g.logger.Error("the replicas differ, and it is not known which is right", "reason", d.error)
	}
}

// digestCount is how the voters stand to one digest.
type digestCount struct {
	same, silent int
	// rivals are the largest group that shares another.
	rivals []string
}

func countDigests(own shard.IndexedDigest, voters []string, answers map[string]answer) (c digestCount) {
	groups := map[shard.Digest][]string{}
	for _, id := range voters {
		a := answers[id]
		i := slices.IndexFunc(a.Digests, func(d shard.IndexedDigest) bool { return d.Index == own.Index })
		switch {
		case a.err != nil || i < 0:
			c.silent++
		case a.Digests[i] == own:
			c.same++
		default:
			sum := a.Digests[i].Sum
			groups[sum] = append(groups[sum], id)
			if len(groups[sum]) > len(c.rivals) {
				c.rivals = groups[sum]
			}
		}
	}
	return c
}
