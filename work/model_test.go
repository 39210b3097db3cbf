package work_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/fanlog/fanlog/work"
)

// A modelWorker is what a gated probe should do, told in three lists. The
// topic's capacity is small, so a take is always all that is unread.
type modelWorker struct {
	probe *probe
	sub   work.Subscription[int] // the latest

	subscribed, halted     bool
	keep                   int
	concurrency, running   int
	unread, taken, started []int
	takenByOldSub          bool
	counts                 counts
}

func (m *modelWorker) settle() {
	for !m.halted && m.running < m.concurrency {
		if len(m.taken) == 0 {
			m.taken, m.unread, m.takenByOldSub = m.unread, nil, false
		}
		if len(m.taken) == 0 {
			return
		}
		m.started, m.taken = append(m.started, m.taken[0]), m.taken[1:]
		m.running++
	}
}

func (m *modelWorker) drop(list *[]int, n int) {
	m.counts.dropped += uint64(n)
	*list = (*list)[n:]
}

// act makes one random call on both the probe and the model.
func (m *modelWorker) act(t *testing.T, random *rand.Rand, topic work.Topic[int]) {
	switch choice := random.IntN(20); {
	case choice < 3 && !m.subscribed:
		var option work.SubscriptionConfigFunc
		m.keep = max(0, random.IntN(8)-4)
		if m.keep > 0 {
			option = work.WithDropOldest(m.keep)
		}
		m.sub, m.subscribed, m.takenByOldSub = m.probe.WithTopic(topic, option), true, true
	case choice == 3 && m.sub != nil:
		m.sub.Unsubscribe()
		m.subscribed = false
		m.drop(&m.unread, len(m.unread))
	case choice == 4 && m.sub != nil:
		m.sub.Purge()
		m.drop(&m.unread, len(m.unread))
		if !m.takenByOldSub {
			m.drop(&m.taken, len(m.taken))
		}
	case choice == 5:
		_ = m.probe.Pause() // refused if stopped, which is halted too
		m.halted = true
	case choice == 6:
		must(t, m.probe.Stop())
		m.halted = true
	case choice == 7, choice == 8:
		m.halted = m.probe.Resume() != nil && m.probe.Start() != nil
		equal(t, "halted though nothing runs", m.halted && m.running == 0, false)
	case choice == 9:
		m.concurrency = 1 + random.IntN(4)
		_ = m.probe.TunePool(m.concurrency)
	case m.running > 0:
		m.probe.finishOne()
		m.running--
		m.counts.successful++
	}
}

func (m *modelWorker) compare(t *testing.T) {
	// Jobs that start together note themselves in any order.
	sequence(t, "started", slices.Sorted(slices.Values(m.probe.started.all())), m.started...)
	equal(t, "NumProcessing", m.probe.NumProcessing(), m.running)
	equal(t, "NumPending", m.probe.NumPending(), len(m.unread)+len(m.taken))
	equal(t, "metrics", countsOf(m.probe), m.counts)
	if m.sub != nil {
		equal(t, "Len", m.sub.Len(), len(m.unread))
	}
}

const modelCapacity = 6

func modelPublish(workers []*modelWorker, payloads []int) error {
	subscribers := slices.DeleteFunc(slices.Clone(workers), func(m *modelWorker) bool { return !m.subscribed })
	if len(subscribers) == 0 {
		return work.ErrNoSubscribers
	}
	for _, m := range subscribers {
		if m.keep == 0 && len(m.unread)+len(payloads) > modelCapacity {
			return work.ErrFull
		}
	}
	for _, m := range subscribers {
		m.unread = append(m.unread, payloads...)
		m.counts.submitted += uint64(len(payloads))
		if m.keep > 0 {
			m.drop(&m.unread, max(0, len(m.unread)-m.keep))
		}
	}
	return nil
}

func TestRandomCallsAgreeWithTheModel(t *testing.T) {
	for seed := range uint64(150) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			topic := work.NewTopic[int](work.WithTopicCapacity(modelCapacity))
			var workers []*modelWorker
			for range 1 + random.IntN(3) {
				m := &modelWorker{probe: newGatedProbe(), concurrency: 1}
				defer m.probe.openGate()
				workers = append(workers, m)
			}
			for step := range 300 {
				if random.IntN(5) == 0 {
					payloads := []int{3 * step, 3*step + 1, 3*step + 2}[:1+random.IntN(3)]
					isError(t, topic.PublishAll(payloads), modelPublish(workers, payloads))
				} else {
					workers[random.IntN(len(workers))].act(t, random, topic)
				}
				synctest.Wait()
				for _, m := range workers {
					m.settle()
					m.compare(t)
				}
				if t.Failed() {
					t.Fatalf("seed %d, step %d", seed, step)
				}
			}
		})
	}
}
