package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

// tour is a small run that goes through new segments, checkpoints, retention, a
// rewrite, and a topic that is deleted and created again.
func tour() []func(*simulation) {
	const space = api.DefaultNamespace
	queue := setting.Queue.Defaults()
	queue.Filters, queue.KeepCompleted = []string{"#"}, 1
	topic := api.TopicConfig{Partitions: 2, Retention: 2 * time.Second, RetentionBytes: api.None, Compression: api.CompressionNone, Cleanup: api.CleanupDelete, DeleteRetention: 24 * time.Hour}

	create := func(s *simulation) { s.createTopicWith(space, "a", topic) }
	publish := slices.Repeat([]func(*simulation){(*simulation).publish}, 5)
	work := func(s *simulation) {
		known := len(s.deliveries)
		s.pullWith(space, "q1", api.PullOptions{Limit: 8})
		if st := (settlement{}); !s.check(false) && len(s.deliveries) > known+1 {
			for _, d := range s.deliveries[known+1:] {
				st.Verb, st.turns, st.Receipts = broker.Complete, append(st.turns, d.turn), append(st.Receipts, d.receipt)
			}
			s.settleWith(space, "q1", &st)
		}
	}
	return slices.Concat(
		[]func(*simulation){create, func(s *simulation) { s.createQueueWith(space, "q1", queue) }},
		publish, publish,
		[]func(*simulation){work, work, work, (*simulation).commit, (*simulation).idle},
		[]func(*simulation){func(s *simulation) { s.deleteTopicWith(space, "a", true) }, create},
		publish[:2],
		[]func(*simulation){(*simulation).idle},
	)
}

func TestPowerCutAtEveryWriteAndAgainInRecovery(t *testing.T) {
	sc := scenario{seed: 1, script: tour()}
	whole := play(t, sc)
	for sc.seed < 50 && whole.failure == "" && whole.tally[rewriteDone] == 0 { // that depends on the random messages
		sc.seed++
		whole = play(t, sc)
	}
	if whole.failure != "" {
		t.Fatal(whole.failure)
	}
	var total tally
	for sc.cutAt = 1; sc.cutAt <= whole.disk.Steps(); sc.cutAt++ {
		s := play(t, sc)
		total.add(s.tally)
		if s.failure != "" || s.tally[powerCut] == 0 {
			t.Fatalf("with %d cuts from step %d on: %s", s.tally[powerCut], sc.cutAt, s.failure)
		}
	}
	t.Logf("%d steps: %v", whole.disk.Steps(), total)
	for _, e := range []event{cutInCheckpoint, cutInRewrite, cutInRecovery, unknownOutcome} {
		if total[e] == 0 {
			t.Errorf("the run has no %s", eventNames[e])
		}
	}
}
