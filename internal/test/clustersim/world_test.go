package clustersim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/test/pushtest"
)

// minFree is each node's reserve, scaled down like its files.
const minFree = 16 << 10

// settings are what stays the same throughout a run.
type settings struct {
	nodes                         int
	old                           bool // the nodes start in format 1
	syncTime, latency             time.Duration
	segmentBytes, checkpointBytes int64
	publishWeight                 int
	// pause is how long a client rests between calls, on average.
	pause time.Duration

	// shards is how many namespaces begin with one of their own. The rest is only for a run that has some.
	shards, zones int
	rebuildAfter  time.Duration
	moveRate      int64
	// realigns has the slices of a wide namespace mend their definitions now and then, as after a restore.
	realigns bool
}

func drawSettings(r *rand.Rand) settings {
	const ms = time.Millisecond
	return settings{
		nodes:           pick(r, 3, 3, 5),
		old:             r.IntN(3) == 0,
		syncTime:        pick(r, 0, ms, ms, 5*ms, 20*ms),
		latency:         pick(r, ms/10, ms, 10*ms),
		segmentBytes:    pick[int64](r, 4<<10, 16<<10),
		checkpointBytes: pick[int64](r, 2<<10, 8<<10, 64<<10),
		pause:           pick(r, 200*ms, 400*ms, 800*ms),
		publishWeight:   pick(r, 1, 20_000, 100_000),
	}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func between(r *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(r.Int64N(int64(most-least)))
}

// world is one run: a cluster, its clients, and what they have been promised.
type world struct {
	*history
	*space   // the default namespace, in shard 0
	seed     uint64
	settings settings
	network  *network
	errander *errander  // nil unless it has been started
	wide     *wideSpace // nil unless the run has one
	// endpoint is where every push leads.
	endpoint *pushtest.Endpoint

	// running ends with the run, at the latest with its first failure as the cause.
	running                      context.Context
	stop                         context.CancelCauseFunc
	processes, clients, operator sync.WaitGroup

	// elected is the host that has last won an election. Elections and remarks carry a host
	// at the moment when it wins one, and when it logs anything but Raft's chatter.
	elected            atomic.Pointer[host]
	elections, remarks chan *host

	// trap is nil unless a crash waits for a line of a log.
	trap atomic.Pointer[trap]

	// repairs belongs to the goroutine that makes the faults.
	repairs []repair

	mu    sync.Mutex // never held while waiting
	hosts []*host    // all that there have been
	disks uint64
	// members are the hosts that may be in the cluster, and voters each set that the operator's plan may make its voters.
	members []*host
	voters  [][]*host
	shards  map[broker.ShardID]*shardHistory
	sharding
}

func newWorld(h *history, seed uint64, s settings) *world {
	h.start = time.Now()
	w := &world{history: h, seed: seed, settings: s, elections: make(chan *host), remarks: make(chan *host)}
	w.running, w.stop = context.WithCancelCause(context.Background())
	w.space, w.shards = w.newSpace(w.running, "", broker.RootShard), map[broker.ShardID]*shardHistory{}
	w.network = newNetwork(w.random("network"), s.latency)
	w.endpoint = pushtest.Start()
	w.notef(byFault, "seed %d: %+v", seed, s)
	for range s.nodes {
		w.members = append(w.members, w.addHost(s.old))
	}
	w.voters = [][]*host{slices.Clone(w.members)}
	w.elected.Store(w.members[0])
	return w
}

// random returns the seed's numbers for one purpose, which no other can disturb.
func (w *world) random(purpose string) *rand.Rand {
	var key [32]byte
	copy(key[:], fmt.Sprint(w.seed, " ", purpose))
	return rand.New(rand.NewChaCha8(key))
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *world) failf(format string, args ...any) {
	if w.running.Err() == nil {
		w.notef(byCheck, "FAILED: "+format, args...)
		w.stop(fmt.Errorf(format, args...))
	}
}

// await fails the run unless check returns nil within the limit.
func (w *world) await(limit time.Duration, what string, check func() error) {
	start := time.Now()
	for err := check(); err != nil && sleep(w.running, 100*time.Millisecond); err = check() {
		if time.Since(start) > limit {
			w.failf("%s has not happened within %v: %v", what, limit, err)
		}
	}
}

func (w *world) currentMembers() []*host {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.members)
}

// leader is a broker that takes itself for the leader's.
type leader struct {
	*process
	broker *broker.Broker
}

// leaders are those of shard 0.
func (w *world) leaders() []leader { return w.leadersOf(broker.RootShard) }

// leadersOf may include some that have been deposed, and do not know yet.
func (w *world) leadersOf(id broker.ShardID) (all []leader) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, h := range w.hosts {
		if p := h.process; p != nil && p.serving[id] != nil {
			select {
			case <-p.serving[id].Done():
			default:
				all = append(all, leader{p, p.serving[id]})
			}
		}
	}
	return all
}

// shutDown kills all that runs, and returns the run's failure.
func (w *world) shutDown() error {
	failure := context.Cause(w.running)
	w.stop(nil)
	w.locked(func() {
		for _, h := range w.hosts {
			w.kill(h, false)
		}
	})
	ended := make(chan struct{})
	go func() {
		w.operator.Wait() // which starts clients
		w.clients.Wait()
		w.processes.Wait()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(5 * time.Minute):
		w.notef(byCheck, "these are stuck:\n%s", stacks())
		if failure == nil {
			failure = errors.New("a node or a call never ends, although every disk and connection fails")
		}
	}
	w.endpoint.Close()
	time.Sleep(time.Minute) // for the last timers
	return failure
}
