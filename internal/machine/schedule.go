package machine

import (
	"cmp"

	"github.com/tidwall/btree"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// The machine knows no calendar, since the zones of two nodes may differ. The broker works out
// each change of a schedule, and apply only checks that it has not changed meanwhile.

// MaxSchedules bounds those of a namespace.
const MaxSchedules = 100_000

// Schedule is one as it is stored.
type Schedule struct {
	api.ScheduleConfig
	// User has set it, and is stamped on its messages.
	User   string
	Paused bool
	// Next is the first due time that has not been dealt with, or zero if there is none.
	Next    record.Time
	Runs    int64
	LastRun record.Time
	// Error is why its last publish was refused, and RetryAt when it is tried again.
	Error   string
	RetryAt record.Time
	// Version is given by apply. It is never used twice, and zero stands for no schedule.
	Version uint64
}

// Code lists the fields of a schedule.
func (s *Schedule) Code(c *codec.Coder) {
	for _, text := range []*string{&s.Cron, &s.Timezone, (*string)(&s.Missed), &s.User, &s.Error} {
		codec.String(c, text)
	}
	codec.Nested(c, func(c *codec.Coder) { codeScheduled(c, &s.Message) })
	codec.Bool(c, &s.Paused)
	for _, t := range []*record.Time{&s.Next, &s.LastRun, &s.RetryAt} {
		codec.Int(c, t)
	}
	codec.Int(c, &s.Runs)
	codec.Uint(c, &s.Version)
}

func codeScheduled(c *codec.Coder, m *api.Message) {
	for _, text := range []*string{&m.Topic, &m.Queue, &m.From, &m.ReplyTo, &m.CorrelationID} {
		codec.String(c, text)
	}
	codeNullable(c, &m.Key)
	codeNullable(c, &m.Value)
	codec.Slice(c, (*[]api.Header)(&m.Headers), func(c *codec.Coder, h *api.Header) {
		codec.String(c, &h.Key)
		codec.String(c, &h.Value)
	})
	codeOptional(c, &m.Partition, func(p *int, c *codec.Coder) { codec.Int(c, p) })
	codec.Int(c, &m.DeliverAfter)
	codec.Int(c, &m.TTL)
	codec.Int(c, &m.Priority)
	codec.Bool(c, &m.RequireStored)
	codec.Bool(c, &m.Retain)
}

// codeNullable keeps nil apart from empty, and shares no memory with what it reads.
func codeNullable(c *codec.Coder, field *[]byte) {
	present, bytes := *field != nil, *field
	codec.Bool(c, &present)
	codec.Bytes(c, &bytes)
	if c.Reading() && present {
		*field = append([]byte{}, bytes...)
	}
}

// wakeAt returns when the schedule next needs the broker, or zero.
func (s *Schedule) wakeAt() record.Time {
	if s.Paused || s.Next == 0 {
		return 0
	}
	return max(s.Next, s.RetryAt)
}

// scheduleIndex is all that stays in memory of a namespace's schedules.
type scheduleIndex struct {
	wakeAt  btree.Map[string, record.Time]
	refused btree.Set[string]
}

// alarm is a schedule among those of all namespaces, which are sorted by when they wake.
type alarm struct {
	at        record.Time
	namespace *namespaceState
	name      string
}

func newAlarms() *btree.BTreeG[alarm] {
	return btree.NewBTreeGOptions(func(a, b alarm) bool {
		return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.namespace.id(), b.namespace.id()), cmp.Compare(a.name, b.name)) < 0
	}, btree.Options{NoLocks: true})
}

func scheduleKey(s *namespaceState, name string) state.Key {
	return state.Schedules.Key().Uint64(uint64(s.id())).Text(name)
}

// schedule returns a zero one if there is none of that name.
func (m *Machine) schedule(s *namespaceState, name string) (found Schedule) {
	if _, exists := s.schedules.wakeAt.Get(name); exists {
		m.state.Load(scheduleKey(s, name), found.Code)
	}
	return found
}

func (m *Machine) indexSchedule(s *namespaceState, name string, schedule *Schedule) {
	at := schedule.wakeAt()
	s.schedules.wakeAt.Set(name, at)
	if at != 0 {
		m.alarms.Set(alarm{at, s, name})
	}
	if schedule.Error != "" {
		s.schedules.refused.Insert(name)
	}
}

func (m *Machine) deleteSchedule(s *namespaceState, name string) {
	m.dropSchedule(s, name)
	m.unmark(s.id(), ScheduleObject, name)
}

// dropSchedule leaves its mark, for the version that replaces it.
func (m *Machine) dropSchedule(s *namespaceState, name string) {
	if at, existed := s.schedules.wakeAt.Delete(name); existed {
		m.alarms.Delete(alarm{at, s, name})
		s.schedules.refused.Delete(name)
		m.state.Delete(scheduleKey(s, name))
	}
}

func (m *Machine) loadSchedules(namespaces map[NamespaceID]*namespaceState) {
	for key, value := range m.state.Scan(state.Schedules.Key(), state.Schedules.Key()) {
		var schedule Schedule
		name, _, _ := state.CutText(key[1+8:])
		if s := namespaces[NamespaceID(table.KeyNumber(key))]; s != nil && m.state.Decode(key, value, schedule.Code) {
			m.indexSchedule(s, name, &schedule)
		}
	}
}

// ScheduleOp replaces a schedule, and publishes its messages in the same step. It is stale
// unless the schedule is still at that version, so no due time is published twice.
type ScheduleOp struct {
	Namespace NamespaceRef
	Name      string
	Version   uint64
	To        *Schedule  // nil deletes it
	Publish   *PublishOp // may be nil
}

func (op *ScheduleOp) code(c *codec.Coder) {
	op.Namespace.code(c)
	codec.String(c, &op.Name)
	codec.Uint(c, &op.Version)
	codeOptional(c, &op.To, (*Schedule).Code)
	codeOptional(c, &op.Publish, (*PublishOp).code)
}

func (op *ScheduleOp) messages() *PublishOp { return op.Publish }

func (op *ScheduleOp) apply(m *Machine) error {
	s := m.namespace(op.Namespace.Name)
	if m.schedule(s, op.Name).Version != op.Version {
		return ErrStale
	}
	if op.Version == 0 && s.schedules.wakeAt.Len() >= MaxSchedules {
		return api.ErrTooLarge.Withf("the namespace has %d schedules, which is the limit: delete one", MaxSchedules)
	}
	s, err := m.ensureNamespace(op.Namespace)
	if err == nil && op.Publish != nil {
		err = op.Publish.apply(m)
	}
	if err != nil {
		return err
	}
	if op.To == nil {
		m.deleteSchedule(s, op.Name)
	} else {
		m.dropSchedule(s, op.Name)
		m.serial++
		to := *op.To
		to.Version = m.serial
		m.state.Save(scheduleKey(s, op.Name), to.Code)
		m.indexSchedule(s, op.Name, &to)
	}
	m.out.Rescheduled = true
	return nil
}
