package clustersim

import (
	"strings"
	"time"

	"github.com/fanlog/fanlog/internal/broker"
)

// The lines that the nodes log as a replica moves, and as a shard is created. Some are Raft's.
var (
	moveSteps = []string{
		"initial configuration", "command=AddNonvoter", "a node is getting a replica",
		"sending a node the cluster's data", "copying the cluster's data", "the cluster's data has been copied", "this node has caught up",
		"command=AddVoter", "a node has caught up", handOverStep,
		"command=RemoveServer", "a node has given up its replica", "dropping this node's replica",
	}
	creationSteps = []string{
		"founding a cluster", "initial configuration", "entering candidate state", "entering leader state",
		"copying the cluster's data", "the cluster's data has been copied",
	}
)

// handOverStep is taken only by a move from the leader.
const handOverStep = "handing over the lead"

// trap crashes a host at the moment when any node logs a line about a shard.
type trap struct {
	shard broker.ShardID
	line  string
	// victim is called at that moment.
	victim func() *host
	// steps, unless zero, lets the victim's disk take so many more before the power fails.
	steps    int
	powerCut bool

	// sprung carries the victim. Doomed is its process, if the disk is yet to fail.
	sprung chan *host
	doomed *process
}

func just(h *host) func() *host { return func() *host { return h } }

// lastLeader gives the controller while the shard has had no leader.
func (w *world) lastLeader(id broker.ShardID) func() *host {
	return func() *host {
		w.mu.Lock()
		defer w.mu.Unlock()
		if s := w.shards[id]; s != nil && s.leader != nil {
			return s.leader
		}
		return w.elected.Load()
	}
}

// spring runs on the goroutine that logs, which therefore gets no further.
func (w *world) spring(id broker.ShardID, line string) {
	t := w.trap.Load()
	if t == nil || t.shard != id || !strings.Contains(line, t.line) || !w.trap.CompareAndSwap(t, nil) {
		return
	}
	h := t.victim()
	w.notef(byFault, "shard %d has reached %q", id, t.line)
	if t.steps > 0 {
		t.doomed = w.doom(h, t.steps)
	} else {
		w.locked(func() { w.kill(h, t.powerCut) })
	}
	t.sprung <- h
}

// ambush sets a trap, begins something, and waits for a while. It returns the victim, if any, which stays down for so long.
func (w *world) ambush(t *trap, wait, down time.Duration, begin func()) *host {
	t.sprung = make(chan *host, 1)
	w.trap.Store(t)
	begin()
	h := w.pass(wait, t.sprung)
	if h == nil && w.trap.Swap(nil) == nil {
		h = <-t.sprung
	}
	switch {
	case h == nil:
	case t.steps > 0:
		w.crashOnceEnded(h, t.doomed, down)
	default:
		w.crash(h, t.powerCut, down)
	}
	return h
}
