package clustertest

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

var (
	duration = flag.Duration("duration", 0, "run one cluster after another for so long, in place of the short form")
	seed     = flag.Uint64("seed", 1, "the seed of the first cluster's faults, or 0 for any")
	only     = flag.String("fault", "", "with -duration, inject only the faults whose names contain this")
	logLevel = flag.String("log-level", "info", "the nodes' level: info, or debug for Raft's own lines")
)

// patience is how long anything may take before it counts as stuck.
const patience = 90 * time.Second

func TestClusterLosesNothingWhileNodesAndLinksFail(t *testing.T) {
	if pauseSignal == nil {
		t.Skip("this system cannot pause a process")
	}
	r, first := newReport(), *seed
	if first == 0 {
		first = rand.Uint64N(1 << 30)
	}
	t.Cleanup(func() { t.Log(r) })
	switch {
	case *duration > 0:
		chosen := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !strings.Contains(f.name, *only) })
		for next, end := first, time.Now().Add(*duration); time.Now().Before(end) && !t.Failed(); next++ {
			t.Run(nameOf(next), func(t *testing.T) { torment(t, next, chosen, r) })
		}
	case testing.Short():
		torment(t, first, faults[:5], r)
	default:
		for i, chosen := range [][]fault{faults[:5], faults[5:9]} {
			t.Run(nameOf(first+uint64(i)), func(t *testing.T) {
				t.Parallel()
				torment(t, first+uint64(i), chosen, r)
			})
		}
	}
}

func sizeOf(seed uint64) int { return 5 - 2*int(seed%2) }

func nameOf(seed uint64) string { return fmt.Sprintf("seed %d, %d nodes", seed, sizeOf(seed)) }

// torment forms a cluster, injects each fault once under load, and audits the result.
func torment(t *testing.T, seed uint64, faults []fault, r *report) {
	c := newCluster(t, sizeOf(seed), rand.New(rand.NewPCG(seed, 0)), r)
	// The ballast makes a snapshot too long to trickle through, and is rewritten as it ages.
	c.ensureTopic(ballastTopic, api.TopicConfig{Partitions: 1, RetentionBytes: 32 * checkpointBytes, Compression: api.CompressionNone})
	c.publishBallast(8, 2*checkpointBytes)
	c.log = c.startLogLoad()
	publisher, worker := c.connect(1), c.connect(2)
	for _, i := range c.random.Perm(len(faults)) {
		q := c.newQueueLoad(worker)
		crew := q.work(publisher)
		c.linger(400 * time.Millisecond)
		c.note("fault: %s", faults[i].name)
		faults[i].inject(c)
		c.recover()
		crew.stop()
		q.audit()
		if t.Failed() {
			return
		}
		r.count("fault: "+faults[i].name, 1)
	}
	c.log.audit()
	c.compareReplicas()
	r.count(fmt.Sprintf("clusters of %d whose replicas were compared", len(c.seats)), 1)
}
