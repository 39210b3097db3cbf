package sim

import (
	"fmt"
	"math/rand/v2"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/mqttsession"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/journal"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// scenario is all that decides a run.
type scenario struct {
	seed   uint64
	traced bool
	// script stands in for random actions and faults.
	script []func(*simulation)
	// cutAt is the step of the disk at which power fails. It then fails again at
	// the first step of recovery, the second of the next try, and so on.
	cutAt int
}

// simulation is one run.
type simulation struct {
	scenario
	*rand.Rand
	// bulky runs have queues of several pages.
	bulky   bool
	tally   tally
	trace   []string
	failure string

	broker  *broker.Broker
	options broker.Options
	turns   [shard.JobCount]chan struct{}
	disk    *disk.Sim
	skew    time.Duration // of the wall clock
	// The faults that the disk has been given, and what they excuse.
	syncWillFail, tight bool
	rewriting           bool

	worlds  []*world
	journal [][]byte      // every entry, from the first
	copied  journal.Index // how many of them this process has confirmed
	// trimmedUnseen says that a start on a full disk has taken a checkpoint, before
	// there was a broker to copy the entries from.
	trimmedUnseen bool
	client
}

// client is what a user of the broker would remember.
type client struct {
	spaces     []string
	messages   int
	ids        map[*message]api.ID
	named      map[api.ID]*message
	pulls      int
	deliveries []delivery
	producers  [2]producer
	sequenced  sequenced
	errands    errands
	device     device
	visits     int
	mqtt       *mqttsession.Service
	members    map[string]*mqttsession.Share
	waiters    []*waiter
	tokens     []*token
	labels     int
	logins     int
}

// action is something that can happen next.
type action struct {
	weight int
	do     func(*simulation)
}

var actions = []action{
	{30, (*simulation).publish},
	{3, (*simulation).resend},
	{6, (*simulation).appendInSequence},
	{22, (*simulation).pull},
	{22, (*simulation).settle},
	{3, (*simulation).waitForMessages},
	{4, (*simulation).changeSchemas},
	{12, (*simulation).changeAccounts},
	{2, (*simulation).leave},
	{16, (*simulation).useDevice},
	{10, (*simulation).useShare},
	{3, (*simulation).createQueue},
	{5, (*simulation).alterQueue},
	{2, (*simulation).changeBinding},
	{1, (*simulation).pauseQueue},
	{1, (*simulation).deleteQueue},
	{8, (*simulation).useErrands},
	{3, (*simulation).retry},
	{3, (*simulation).purge},
	{2, (*simulation).replay},
	{1, (*simulation).deleteRetained},
	{2, (*simulation).createTopic},
	{2, (*simulation).alterTopic},
	{1, (*simulation).deleteTopic},
	{2, (*simulation).commit},
	{1, (*simulation).deleteGroup},
	{1, (*simulation).deleteNamespace},
	{1, (*simulation).setQuotas},
	{10, (*simulation).passTime},
	{3, (*simulation).idle},
	{1, (*simulation).jumpClock},
	{1, (*simulation).restart},
	{1, (*simulation).cutNow},
	{3, (*simulation).cutSoon},
	{1, (*simulation).failSync},
	{1, (*simulation).fillDisk},
}

func newSimulation(sc scenario) *simulation {
	s := &simulation{scenario: sc, Rand: rand.New(rand.NewPCG(sc.seed, 1)), worlds: []*world{newWorld()}}
	s.disk = disk.NewSim(sc.seed + uint64(sc.cutAt))
	s.client = client{ids: map[*message]api.ID{}, named: map[api.ID]*message{}}
	s.spaces = []string{api.DefaultNamespace, api.DefaultNamespace, "other"}[:pick(s, 1, 1, 3)]
	s.bulky = sc.script == nil && s.oneIn(40)
	for job := range s.turns {
		s.turns[job] = make(chan struct{})
	}
	s.options = broker.Options{
		State:           state.NewMemory(s.commitState),
		Clock:           s.wall,
		SegmentBytes:    pick[int64](s, 1500, 3000, 8000),
		CheckpointBytes: pick[int64](s, 1000, 4000, 1<<20),
		MinFree:         pick[int64](s, api.None, 1000),
		DedupWindow:     dedupWindow,
		PublishWeight:   []int{1, 10_000, 100_000}[sc.seed%3],
	}
	return s
}

// failure is the panic that ends a run.
type failure string

func (s *simulation) failf(format string, args ...any) { panic(failure(fmt.Sprintf(format, args...))) }

func (s *simulation) logf(format string, args ...any) {
	if s.traced {
		at := time.Now().Format("15:04:05.000")
		s.trace = append(s.trace, fmt.Sprintf("%s disk %d/%d  ", at, s.disk.Steps(), s.disk.Written())+fmt.Sprintf(format, args...))
	}
}

func (s *simulation) run() {
	defer s.end()
	if s.cutAt > 0 {
		s.disk.CutAfter(s.cutAt)
	}
	s.start()
	for _, do := range s.plan() {
		do(s)
		s.proceed()
	}
	s.logf("the end")
	s.tally[dueWill] = s.worlds[0].wills
	s.compareWithReplay()
}

// plan leaves some kinds of action out of each run, which lets the others go deeper.
func (s *simulation) plan() []func(*simulation) {
	if s.script != nil {
		return s.script
	}
	var choices []func(*simulation)
	for _, a := range actions {
		if a.weight > 20 || !s.oneIn(4) {
			for range a.weight {
				choices = append(choices, a.do)
			}
		}
	}
	plan := []func(*simulation){(*simulation).createQueue, pick(s, (*simulation).createQueue, (*simulation).createTopic)}
	for range pick(s, 40, 60, 60, 140) {
		plan = append(plan, pick(s, choices...))
	}
	return plan
}

func (s *simulation) end() {
	switch cause := recover().(type) {
	case nil:
	case failure:
		s.failure = string(cause)
	default:
		panic(cause)
	}
	s.disk.Cut()
	for _, turns := range s.turns {
		close(turns) // a failure may have left a call that waits for a job
	}
	synctest.Wait()
	if s.broker != nil {
		s.broker.Close()
	}
}

func (s *simulation) oneIn(n int) bool { return s.IntN(n) == 0 }

func pick[T any](s *simulation, choices ...T) T { return choices[s.IntN(len(choices))] }
