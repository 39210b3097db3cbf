package cluster

import (
	"fmt"
	"slices"
	"time"

	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/journal"
)

// The leader has all replicas take a digest at one entry. Each then asks the others for
// theirs, and judges only itself.

const (
	// firstDigest follows a start. After it there is one each digestInterval, or after
	// digestRestFactor times as long as the last took, if that is longer.
	firstDigest      = 10 * time.Second
	digestInterval   = 30 * time.Second
	digestRestFactor = 20
	// A node asks for the others' digests after pauses that double up to longestDigestWait.
	longestDigestWait = 2 * time.Minute
)

// compareDigests requests digests while the node leads, and judges each of its own.
func (n *Node) compareDigests(m *member) {
	request := time.NewTimer(firstDigest)
	defer request.Stop()
	var (
		requested time.Time        // zero unless it waits for the digest that it has requested
		ask       <-chan time.Time // nil unless a digest waits to be judged
		wait      time.Duration
	)
	for {
		select {
		case <-n.running.Done():
			return
		case <-request.C:
			request.Reset(digestInterval)
			requested = time.Now()
			if !n.requestDigests(m) {
				requested = time.Time{}
			}
		case <-m.replica.Digested():
			if !requested.IsZero() {
				request.Reset(max(digestInterval, digestRestFactor*time.Since(requested)))
			}
			requested, wait = time.Time{}, electionTimeout
			ask = time.After(wait)
		case <-ask:
			ask, wait = nil, 2*wait
			if !n.judgeDigests(m) && wait <= longestDigestWait {
				ask = time.After(wait)
			}
		}
	}
}

// requestDigests reports whether it has.
func (n *Node) requestDigests(m *member) bool {
	b := m.replica.Broker()
	return n.serving.Load() != nil && b.Shard().Format() > format.V1 && len(n.servers()) > 1 && b.Shard().RequestDigests(n.running) == nil
}

// judgeDigests reports whether there is nothing left to wait for.
func (n *Node) judgeDigests(m *member) bool {
	answers := n.askMembers(n.running)
	mine := answers[n.config.ID] // read last, as its digests go with its data
	for i, own := range mine.Digests {
		v := countDigests(own, mine.Voters, answers)
		switch {
		case len(v.rivals) >= majority(len(mine.Voters)):
			m.replica.CountComparison(shard.DigestDifferent)
			n.dispute.Store(nil)
			n.copyAgain(fmt.Errorf("at entry %d its digest differs from that of nodes %q", own.Index, v.rivals))
			return true
		case v.same >= majority(len(mine.Voters)):
			n.dispute.Store(nil)
			if i == 0 {
				m.replica.CountComparison(shard.DigestEqual)
			}
			return i == 0
		case len(v.rivals) > 0:
			n.noteDispute(m, own.Index, v.rivals)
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

func (n *Node) noteDispute(m *member, index journal.Index, rivals []string) {
	d := &dispute{index, fmt.Errorf("at entry %d the digest of node %q differs from that of nodes %q, and none has a majority: "+
		"bring back any node that is away, or empty the folder of the one that is wrong", index, n.config.ID, rivals)}
	if last := n.dispute.Swap(d); last == nil || last.index != index {
		m.replica.CountComparison(shard.DigestDisputed)
		n.logger.Error("the replicas differ, and it is not known which is right", "reason", d.error)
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
