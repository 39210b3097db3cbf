// Package machine is a broker's durable state, and every operation that changes it.
//
// # Guarantees
//
//   - [Machine.Apply] is deterministic. It reads the machine and the entry, and no clock, option
//     or segment. So replaying a journal gives the same state and the same refusals on every node.
//   - An operation that is refused changes nothing, unless its comment says so.
//   - Apply wakes nobody. It returns [Effects], and its caller acts on them.
//   - The package has no goroutine, channel, clock, context, logger or file of its own.
//
// Others read it through a [Catalog] or a [View]. A field that is marked "catalog" is written
// with the catalog's lock held, so that it can be read beside apply.
package machine

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/tidwall/btree"

	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/machine/table/accounts"
	"github.com/fanlog/fanlog/internal/machine/table/dedup"
	"github.com/fanlog/fanlog/internal/machine/table/keyindex"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/machine/table/retained"
	"github.com/fanlog/fanlog/internal/machine/table/schemas"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/journal"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// Machine is all durable state. Only operations change it. It is not safe for concurrent
// use, but that its [Catalog] can be read during an entry.
type Machine struct {
	state      *table.Store
	logs       *log.Store
	queueStore *queue.Store
	meta

	namespaces map[string]*namespaceState              // catalog
	quotas     atomic.Pointer[map[string]listedQuotas] // of the namespaces that have any
	createdBy  map[string]int                          // counts each user's queues
	queues     map[queue.ID]*queueState
	topics     map[record.LogID]*topicState // catalog; the created ones and the hidden ones
	// deletedTopics are those whose messages are still being purged from queues.
	deletedTopics []*topicState
	// sharers counts the stored sessions that have each shared subscription.
	sharers map[QueueName]int
	// amended are the queues whose filters or sessions have changed since they were saved.
	amended map[*queueState]struct{}

	// alarms has the schedules that will be due.
	alarms *btree.BTreeG[alarm]

	accounts  accounts.Table // catalog
	placement atomic.Pointer[placement.Map]
	// controlIndex is as in [Control].
	controlIndex journal.Index
	dedupIDs     *dedup.IDs
	requests     dedup.Requests
	producers    dedup.Producers
	retained     *retained.Table
	keys         *keyindex.Table

	slice slice.Slice // catalog
	// lastLetter is the number of the last that went into the outbox, and lastDefinition that of the last definition.
	lastLetter, lastDefinition uint64
	doubt                      atomic.Pointer[string] // see [Catalog.Doubt]

	steps int64 // see [Machine.Steps]

	applying
}

// applying is about the entry that is being applied.
type applying struct {
	before  record.Time // what now was when it began
	out     *Effects
	result  *Result // of the operation
	touched []*queueState
	fanout  *fanout
	long    *LongEntry // nil unless it is one
}

// meta is the part of the machine that is saved at every checkpoint.
type meta struct {
	applied     journal.Index
	now         record.Time // the time of the entry that was applied last
	epoch       queue.Epoch
	incarnation record.Incarnation
	// The last of each kind of number that is never used twice.
	lastQueue queue.ID
	lastLog   record.LogID
	serial    uint64
	link      Link           // of the last entry that counted
	format    format.Version // catalog; the active one
	appended  uint64         // see sumAppended
}

func (m *meta) code(c *codec.Coder) {
	codec.Uint(c, &m.applied)
	codec.Int(c, &m.now)
	codec.Uint(c, &m.epoch)
	codec.Uint(c, &m.incarnation)
	codec.Uint(c, &m.lastQueue)
	codec.Uint(c, &m.lastLog)
	codec.Uint(c, &m.serial)
	m.link.code(c)
	codeFormat(c, &m.format, func(c *codec.Coder) { codec.Uint(c, &m.appended) })
}

// New reads the counters of a saved state, which is all that a machine has until
// [Machine.Load]. It takes the catalog's lock for each change to the catalog.
func New(saved *state.Store, catalog sync.Locker) (*Machine, error) {
	m := &Machine{
		meta:       meta{format: format.V1},
		namespaces: map[string]*namespaceState{},
		queues:     map[queue.ID]*queueState{},
		topics:     map[record.LogID]*topicState{},
		sharers:    map[QueueName]int{},
		alarms:     newAlarms(),
		applying:   applying{out: new(Effects), fanout: new(fanout)},
	}
	m.state, m.queueStore = table.New(saved, &m.format, catalog), queue.NewStore(saved, pins{m})
	m.state.Load(state.Meta.Key(), m.meta.code)
	m.loadControl()
	m.loadSlice()
	return m, m.Damage()
}

// Load reads all else that stays in memory.
func (m *Machine) Load(logs *log.Store) error {
	m.logs = logs
	byID := m.loadNamespaces()
	m.loadTopics(byID)
	m.loadKeyIndexes()
	m.loadQueues(byID)
	m.loadExchanges(byID)
	m.loadGroups(byID)
	m.loadSchedules(byID)
	registries := map[NamespaceID]*schemas.Registry{}
	for id, s := range byID {
		registries[id] = &s.schemas
	}
	schemas.Load(m.state, registries)
	m.accounts.Load(m.state)
	m.dedupIDs, m.requests, m.producers = dedup.LoadIDs(m.state), dedup.LoadRequests(m.state), dedup.LoadProducers(m.state)
	m.retained = retained.Load(m.state, pins{m})
	return m.Damage()
}

// Apply applies each of an entry's operations, and overwrites out. A refusal is a result.
// An error means that the state cannot be trusted any more.
func (m *Machine) Apply(e Entry, out *Effects) error {
	if e.Long {
		return m.Begin(e).Apply(out, nil)
	}
	return m.applyOps(e.Ops, m.enter(e), out)
}

// enter makes an entry the last that was applied, and reports whether it counts: see [Link].
func (m *Machine) enter(e Entry) (inChain bool) {
	m.before = m.now
	m.now, m.applied = max(m.now, e.Time), e.Index
	if e.Link == (Link{}) {
		return true
	}
	if !e.Link.follows(m.link) {
		return false
	}
	m.link = e.Link
	return true
}

func (m *Machine) applyOps(ops []Op, inChain bool, out *Effects) error {
	out.reset(len(ops))
	m.count(len(ops))
	m.out = out
	if !inChain {
		for i := range out.Results {
			out.Results[i].Err = ErrOutOfChain
		}
		return nil
	}
	accounts := m.accounts.Version()
	for i := 0; i < len(ops); {
		m.queueStore.Format = m.format
		i += m.applyFirst(ops[i:], out.Results[i:])
		m.queueStore.Trim()
	}
	if m.accounts.Version() != accounts && !out.Control && m.placement.Load().IsUsed() {
		m.setControlIndex(m.applied)
	}
	for _, q := range m.touched {
		q.touched = false
		out.Touched = append(out.Touched, Queue{q})
		m.advance(1)
	}
	clear(m.touched)
	m.touched = m.touched[:0]
	return m.Damage()
}

// Applied is the index of the entry that was applied last.
func (m *Machine) Applied() journal.Index { return m.applied }

// Time is that of the same entry.
func (m *Machine) Time() record.Time { return m.now }

// Damage returns why the state cannot be trusted, or nil.
func (m *Machine) Damage() error { return cmp.Or(m.state.Damage(), m.queueStore.Err()) }

// LimitPages sets how many bytes of queues' pages stay in memory, which changes no result.
func (m *Machine) LimitPages(bytes int) { m.queueStore.MemoryLimit = bytes }

// Trim lets go of the pages that a [View] has loaded beyond the budget.
func (m *Machine) Trim() { m.queueStore.Trim() }

// Save puts in the state store what is not put there as it changes.
func (m *Machine) Save() {
	m.queueStore.Save()
	m.saveAmended()
	m.requests.Save(m.state)
	m.state.Save(state.Meta.Key(), m.meta.code)
}

// pins counts the queues' references into the logs.
type pins struct{ m *Machine }

func (p pins) Pin(source record.Source, offset record.Offset, count int) {
	p.m.logs.Partition(source).Pin(offset, count)
}

func (p pins) AddPins(source record.Source, offsets []record.Offset, each int64) {
	p.m.logs.Partition(source).AddPins(offsets, each)
}

func (p pins) Unpin(source record.Source, offset record.Offset, count int) {
	p.m.logs.Partition(source).Unpin(offset, count)
}

// Catalog reads what may be read beside an entry.
func (m *Machine) Catalog() Catalog { return Catalog{m} }

// View reads all of the state, between entries.
func (m *Machine) View() View { return View{Catalog{m}} }

// Offline is for a machine that no broker serves.
func (m *Machine) Offline() Offline { return Offline{m} }
