package cluster

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// drainTime is how long a connection to a leader outlasts its leadership, for the
// answers that are on their way.
const drainTime = 250 * time.Millisecond

// leaderView is a period in which this node takes one node for the leader, or none.
type leaderView struct {
	leader string
	since  time.Time
	// lasting ends with the view, and lingering drainTime later.
	lasting, lingering context.Context
	end, cut           context.CancelFunc
}

// leaderTracker knows the current view.
type leaderTracker struct {
	mu     sync.Mutex
	view   *leaderView
	closed bool
	// forwarded counts the open forwarded connections.
	forwarded atomic.Int64
}

func (lt *leaderTracker) current() *leaderView {
	lt.mu.Lock()
	defer lt.mu.Unlock()
	return lt.view
}

// begin reports whether anything has changed.
func (lt *leaderTracker) begin(leader string) bool {
	lt.mu.Lock()
	defer lt.mu.Unlock()
	if old := lt.view; old != nil {
		if old.leader == leader || (lt.closed && leader != "") {
			return false
		}
		old.end()
		time.AfterFunc(drainTime, old.cut)
	}
	view := &leaderView{leader: leader, since: time.Now()}
	view.lingering, view.cut = context.WithCancel(context.Background())
	view.lasting, view.end = context.WithCancel(view.lingering)
	lt.view = view
	return true
}

// follow begins a view whenever Raft's leader changes.
func (lt *leaderTracker) follow(r *raft.Raft, logger *slog.Logger) {
	var looking sync.Mutex
	look := func() {
		looking.Lock()
		defer looking.Unlock()
		_, leader := r.LeaderWithID()
		switch {
		case !lt.begin(string(leader)):
		case leader == "":
			logger.Info("the leader has gone")
		default:
			logger.Info("the cluster has a leader", "leader", leader)
		}
	}
	// A filter runs for each event, so there is no channel to fall behind on.
	r.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		if _, ok := o.Data.(raft.LeaderObservation); ok {
			look()
		}
		return false
	}))
	look()
}

// close ends the last view, and lets its connections drain.
func (lt *leaderTracker) close() {
	lt.mu.Lock()
	lt.closed = true
	lt.mu.Unlock()
	lt.begin("")
	for start := time.Now(); lt.forwarded.Load() > 0 && time.Since(start) < drainTime; {
		time.Sleep(drainTime / 25)
	}
}
