package queue

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/record"
)

var seeds = flag.Int("seeds", 40, "how many random runs to compare with the model")

// The runs are long enough to split and empty pages, which is where a shelf
// could go wrong.
func TestRandomOperationsAgreeWithTheModel(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(uint64(seed), 0))
			p := &pair{fixture: newFixture(t, randomConfig(r)), r: r}
			p.model.config = p.q.Whole()
			p.store.MemoryLimit = pick(r, 0, 1<<20)
			for step := range 150 {
				pick(r, p.add, p.addSelection, p.pull, p.pull, p.settle, p.settle, p.wait, p.retry, p.purge, p.restart)()
				p.store.Trim()
				if step%5 == 0 {
					p.compare()
				}
			}
			p.q.Discard()
			p.advance(0)
			if !p.q.Empty() || len(p.pins) > 0 || p.q.Bytes() != 0 || p.q.sizes != [shelfCount]int64{} {
				t.Fatalf("a discarded queue is left with %d pins, %d bytes and shelves of %v", len(p.pins), p.q.Bytes(), p.q.sizes)
			}
			p.restart() // whose audit finds a selection that is left over
		})
	}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomConfig(r *rand.Rand) api.QueueConfig {
	c := api.QueueConfig{
		Order:         pick(r, api.OrderNone, api.OrderKey),
		Grace:         pick(r, api.None, 20*time.Second),
		MaxAttempts:   pick(r, 1, 3),
		Backoff:       api.Backoff{Initial: 10 * time.Second, Max: 15 * time.Second},
		MaxActive:     pick(r, 0, 0, 40),
		TTL:           pick(r, 0, 0, 3*time.Minute),
		KeepCompleted: pick(r, api.None, 7, 300),
		Overflow:      pick(r, api.OverflowReject, api.OverflowReject, api.OverflowDropOldest, api.OverflowDropNewest),
	}
	if c.Overflow != api.OverflowReject {
		c.MaxMessages = pick[int64](r, 30, 400)
	}
	if c.Order == api.OrderKey {
		c.OnFailure = pick(r, api.OnFailureBlock, api.OnFailureSkip)
	}
	return c
}

// pair does the same to a queue and to its model.
type pair struct {
	*fixture
	model model
	r     *rand.Rand
	ends  [3]record.Offset
}

func (p *pair) add() {
	for range pick(p.r, 1, 10, 80) {
		partition := p.r.IntN(len(p.ends))
		run := Run{Source: sourceOf(partition), Offset: p.ends[partition], Count: pick[int32](p.r, 1, 1, 1, 9)}
		if p.q.Config.Order == api.OrderKey {
			run.Count, run.Key = 1, KeyHash(p.r.IntN(pick(p.r, 3, 200)))
		}
		run.Bytes, run.Priority = uint32(int(run.Count)*p.r.IntN(300)), pick[uint8](p.r, 0, 0, 0, 4, 9)
		run.Expires = pick(p.r, 0, 0, 0, p.now.Add(time.Minute))
		due := pick(p.r, 0, 0, 0, p.now.Add(time.Duration(1+p.r.IntN(90))*time.Second))
		p.ends[partition] += record.Offset(run.Count)
		p.q.Add(p.now, run, due)
		for i := range record.Offset(run.Count) {
			p.model.add(p.now, &message{ref: Ref{run.Source, run.Offset + i}, key: run.Key, priority: run.Priority, expires: run.Expires}, due)
		}
		p.model.dropExcess()
	}
}

// addSelection adds messages of several logs, with gaps and of any size.
func (p *pair) addSelection() {
	if p.q.Config.Order == api.OrderKey {
		p.add()
		return
	}
	messages := make([]Stored, pick(p.r, 1, 5, 150))
	priority, due := pick[uint8](p.r, 0, 0, 4), pick(p.r, 0, 0, 0, p.now.Add(time.Duration(1+p.r.IntN(90))*time.Second))
	for i := range messages {
		partition := p.r.IntN(len(p.ends))
		p.ends[partition] += pick[record.Offset](p.r, 0, 0, 0, 7)
		messages[i] = Stored{Ref{sourceOf(partition), p.ends[partition]}, uint32(p.r.IntN(pick(p.r, 2, 3000)))}
		p.ends[partition]++
	}
	if p.r.IntN(4) == 0 {
		p.r.Shuffle(len(messages), func(i, j int) { messages[i], messages[j] = messages[j], messages[i] })
	}
	for _, m := range messages {
		p.model.add(p.now, &message{ref: m.Ref, priority: priority}, due)
	}
	run := p.store.Select(messages, 1)
	run.Priority = priority
	p.q.Add(p.now, run, due)
	p.model.dropExcess()
}

func sourceOf(partition int) record.Source {
	return record.Source{Log: record.LogID(1 + partition/2), Partition: uint32(partition % 2)}
}

func (p *pair) pull() {
	p.wait() // so that neither has expired messages left to find
	limit := pick(p.r, 1, 20, 200)
	var want []Ref
	for _, msg := range p.model.pull(p.now, limit) {
		want = append(want, msg.ref)
	}
	if got, _ := p.fixture.pull(limit); !slices.Equal(got, want) {
		p.t.Fatalf("pulled %v, want %v", got, want)
	}
}

func (p *pair) settle() {
	verb, share := pick(p.r, Complete, Complete, Fail, Release), pick(p.r, 0.3, 1)
	var receipts []api.Receipt
	var lost int
	leased := map[DeliverySeq]*message{}
	for _, msg := range p.model.in(api.StateActive, api.StateDelayed) {
		leased[msg.deliverySeq] = msg
	}
	for deliverySeq := range p.model.deliverySeqs {
		if msg := leased[deliverySeq]; msg != nil && p.r.Float64() < share {
			p.model.settle(p.now, verb, msg)
		} else if msg != nil || p.r.IntN(50) > 0 {
			continue
		} else {
			lost++
		}
		receipts = append(receipts, Receipt(p.q.ID(), 1, deliverySeq))
	}
	p.r.Shuffle(len(receipts), func(i, j int) { receipts[i], receipts[j] = receipts[j], receipts[i] })
	u := p.q.Settle(p.now, &Settlement{Verb: verb, Receipts: Ranges(receipts)})
	if got := len(Expand(u.Lost)) + len(Expand(u.Repeated)); got != lost {
		p.t.Fatalf("%d receipts had no lease, want %d", got, lost)
	}
}

func (p *pair) wait() {
	p.advance(pick(p.r, time.Second, 4*time.Second, 25*time.Second))
	p.model.tick(p.now)
}

// choose returns some of the messages, and their references for a sweep.
func (p *pair) choose(messages []*message) (chosen []*message, refs []Ref) {
	share := pick(p.r, 0.05, 0.5)
	for _, msg := range messages {
		if p.r.Float64() < share {
			chosen, refs = append(chosen, msg), append(refs, msg.ref)
		}
	}
	return chosen, slices.SortedFunc(slices.Values(append(refs, Ref{})), CompareRefs)
}

func (p *pair) retry() {
	chosen, refs := p.choose(p.model.in(api.StateFailed))
	for _, msg := range chosen {
		msg.attempts = 0
		p.model.offer(msg)
	}
	if got := p.sweep(Sweep{Action: Retry, States: States(api.StateFailed), Refs: refs}); got != int64(len(chosen)) {
		p.t.Fatalf("retried %d, want %d", got, len(chosen))
	}
}

func (p *pair) purge() {
	state := pick(p.r, stateNames[1:]...)
	chosen, refs := p.choose(p.model.listed(state))
	for _, msg := range chosen {
		p.model.remove(msg, &p.model.counts.Purged)
	}
	if got := p.sweep(Sweep{Action: Purge, States: States(state), Refs: refs}); got != int64(len(chosen)) {
		p.t.Fatalf("purged %d, want %d", got, len(chosen))
	}
}

func (p *pair) restart() {
	p.fixture.restart()
	saved := pinCounts{}
	if err := References(p.state, saved.Pin); err != nil || !maps.Equal(saved, p.pins) {
		p.t.Fatalf("the saved state has %d references and there are %d pins: %v", len(saved), len(p.pins), err)
	}
	tallied := pinCounts{}
	err := TallyReferences(p.state, func(source record.Source, offset record.Offset, count, times int) {
		for range times {
			tallied.Pin(source, offset, count)
		}
	})
	if err != nil || !maps.Equal(tallied, p.pins) {
		p.t.Fatalf("the tally has %d references and there are %d pins: %v", len(tallied), len(p.pins), err)
	}
	if miscounts, err := AuditSelections(p.state); err != nil || !miscounts.None() {
		p.t.Fatalf("the selections' uses should be %+v: %v", miscounts, err)
	}
	p.audit()
}

func (p *pair) compare() {
	if got, want := p.q.Counts(), p.model.recount(); got != want {
		p.t.Fatalf("counts are\n%+v, want\n%+v", got, want)
	}
	var cursor Cursor
	var bytes int64
	for _, state := range stateNames[1:] {
		for _, want := range p.model.listed(state) {
			e, _ := p.q.Next(&cursor, AllStates, 1)
			if e.Ref(0) != want.ref || e.state.name() != state || e.Attempts != want.attempts || e.Blocked() != want.blocked() {
				p.t.Fatalf("listed %+v, want %+v", e, want)
			}
		}
	}
	if e, more := p.q.Next(&cursor, AllStates, 1); more || len(p.pins) != len(p.model.messages) {
		p.t.Fatalf("listed %+v past the end, or %d pins are not %d", e, len(p.pins), len(p.model.messages))
	}
	for _, e := range p.entries(UnfinishedStates) {
		bytes += int64(e.Bytes)
	}
	if bytes != p.q.Bytes() {
		p.t.Fatalf("the runs have %d bytes, and the queue counts %d", bytes, p.q.Bytes())
	}
}
