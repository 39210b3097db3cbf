package broker

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/format"
	"github.com/fanlog/fanlog/internal/journal"
	"github.com/fanlog/fanlog/internal/log"
	"github.com/fanlog/fanlog/internal/queue"
	"github.com/fanlog/fanlog/internal/record"
	"github.com/fanlog/fanlog/internal/state"
)

// machine is all durable state. Only operations change it.
type machine struct {
	mu      sync.Mutex
	catalog sync.RWMutex

	state  *state.Store
	logs   *log.Store
	queues *queue.Store
	meta
	// before is what now was when the entry that is being applied began.
	before record.Time

	spaces    map[string]*space // catalog
	mailboxes map[queue.ID]*mailbox
	topics    map[record.LogID]*topic // catalog; the created ones and the hidden ones
	// sharers counts the stored sessions that have each shared subscription.
	sharers map[queueName]int
	// doomed are deleted topics whose messages are still being purged from queues.
	doomed    []*topic
	producers producers
	accounts  accounts // catalog
	// firstDedupExpiry is when the oldest dedup id may be forgotten, or zero.
	firstDedupExpiry record.Time
	// firstRetainedExpiry is zero, or no later than any retained message expires.
	firstRetainedExpiry record.Time

	// touched are the queues that have changed since they were last attended to.
	touched []*mailbox
	// amended are those whose filters or sessions have changed since they were saved.
	amended map[*mailbox]struct{}
	digests digests
	posts   posts
	timers  timers
	fanout  fanout

	deletions deletions
	// undecodable is the first saved value that made no sense.
	undecodable error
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
	link      link           // of the last entry that counted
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
	codeFormat(c, &m.format, &m.appended)
}

func newMachine(saved *state.Store) *machine {
	m := &machine{
		state:     saved,
		meta:      meta{format: format.V1},
		spaces:    map[string]*space{},
		mailboxes: map[queue.ID]*mailbox{},
		topics:    map[record.LogID]*topic{},
		sharers:   map[queueName]int{},
	}
	m.queues = queue.NewStore(saved, m)
	m.accounts.init()
	return m
}

// applyEntry applies each of an entry's operations, and notes its refusal in
// its call. An error means that the state cannot be trusted any more.
func (m *machine) applyEntry(e *entry) error {
	m.before = m.now
	m.now, m.applied = max(m.now, e.time), e.index
	m.deletions.forgetFresh()
	if e.link != (link{}) {
		if !e.link.follows(m.link) {
			for _, c := range e.calls {
				c.err = errDeposed
			}
			return nil
		}
		m.link = e.link
	}
	for _, c := range e.calls {
		m.queues.Format = m.format
		c.err = c.op.apply(m)
		m.queues.Trim()
	}
	return m.damage()
}

func (m *machine) damage() error { return cmp.Or(m.state.Err(), m.queues.Err(), m.undecodable) }

// Pin implements [queue.Pins].
func (m *machine) Pin(source record.Source, offset record.Offset, count int) {
	m.logs.Partition(source).Pin(offset, count)
}

// Unpin implements [queue.Pins].
func (m *machine) Unpin(source record.Source, offset record.Offset, count int) {
	m.logs.Partition(source).Unpin(offset, count)
}

// editCatalog runs edit with the second lock too.
func (m *machine) editCatalog(edit func()) {
	m.catalog.Lock()
	defer m.catalog.Unlock()
	edit()
}

// put saves a value in the state store.
func (m *machine) put(key state.Key, code func(*codec.Coder)) {
	value, needs := codec.EncodeVersioned(nil, code)
	if needs > m.format { // our own bug, after which this node would differ from an older one
		m.reject(key, fmt.Errorf("a value of %v was made in %v", needs, m.format))
	}
	m.state.Put(key, value)
}

// decode reads a value of the state store, and reports whether it made sense.
func (m *machine) decode(key, value []byte, code func(*codec.Coder)) bool {
	err := codec.Decode(value, code)
	if err != nil {
		m.reject(key, err)
	}
	return err == nil
}

func (m *machine) reject(key []byte, why error) {
	m.undecodable = cmp.Or(m.undecodable, fmt.Errorf("%w: %s, key %x: %w", state.ErrDamaged, stateFile, key, why))
}

// keyNumber returns the number that follows the table in a key.
func keyNumber(key []byte) uint64 { return binary.BigEndian.Uint64(key[1:]) }

func (m *machine) loadMeta() error {
	if value, ok := m.state.Get(state.Meta.Key()); ok {
		m.decode(state.Meta.Key(), value, m.meta.code)
	}
	return m.damage()
}

// loadCatalog loads all else that stays in memory.
func (m *machine) loadCatalog() error {
	spaces := m.loadSpaces()
	m.loadTopics(spaces)
	m.loadMailboxes(spaces)
	m.loadGroups(spaces)
	m.loadSchemas(spaces)
	m.loadProducers()
	m.loadAccounts()
	m.findFirstDedupExpiry()
	m.findFirstRetainedExpiry()
	return m.damage()
}

// save puts in the state store what is not put there as it changes.
func (m *machine) save() {
	m.queues.Save()
	m.saveAmended()
	m.saveProducers()
	m.put(state.Meta.Key(), m.meta.code)
}
