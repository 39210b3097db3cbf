package quota

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/size"
)

// Holding is a queue or a created topic that has messages.
type Holding struct {
	Name  string
	Bytes int64
	// Queue is nil for a topic.
	Queue *api.QueueConfig
}

// Survey is what a namespace stores.
type Survey struct {
	Holdings []Holding
	// Retained is the bytes of the retained messages.
	Retained int64
	// Steps counts the queues and partitions that were looked at.
	Steps int
}

// Total adds up all of it.
func (s *Survey) Total() int64 { return s.Retained + s.Sum(func(*Holding) bool { return true }) }

// Sum adds up the holdings that count.
func (s *Survey) Sum(counts func(*Holding) bool) (bytes int64) {
	for i := range s.Holdings {
		if counts(&s.Holdings[i]) {
			bytes += s.Holdings[i].Bytes
		}
	}
	return bytes
}

// Store is a publish that wants room.
type Store struct {
	Bytes int64
	// Survey measures the namespace, and Share tells how much of that counts for the user.
	Survey func() (Survey, error)
	Share  func(*Survey) int64
}

// Claim is room for a publish that a survey may not see yet.
type Claim struct {
	bytes   int64
	applied atomic.Pointer[func() bool]
}

// Until says how to tell that the publish has been applied or refused. Each claim must be
// told, unless it is nil.
func (c *Claim) Until(applied func() bool) { c.applied.Store(&applied) }

func (c *Claim) isOver() bool {
	applied := c.applied.Load()
	return applied != nil && (*applied)()
}

// meter knows what a namespace stores, as its last survey and all that was let in since. So
// apply counts nothing, and a publish far below the quota costs an addition.
type meter struct {
	mu       sync.Mutex
	survey   Survey
	surveyed time.Time
	total    int64
	shares   map[string]int64 // of the total, by user, as far as they were asked for
	added    int64
	claims   []*Claim
}

const (
	// A survey is trusted for so long. It cannot foresee how many queues a message will be in.
	surveyLife = 100 * time.Millisecond
	// For each so many of its steps, a survey is not repeated for a millisecond, whatever clients do.
	stepsPerMillisecond = 64
)

// Admit refuses a publish that would take a tenant past stored_bytes.
func (l *Ledger) Admit(t *Tenant, store Store) (*Claim, error) {
	l.mu.Lock()
	a := l.account(t.Namespace.Key)
	if a.meter == nil {
		a.meter = new(meter)
	}
	m := a.meter
	l.mu.Unlock()

	m.mu.Lock()
	defer m.mu.Unlock()
	full, used := m.firstFull(t, store)
	age, rest := time.Since(m.surveyed), time.Duration(m.survey.Steps/stepsPerMillisecond)*time.Millisecond
	if age >= rest && (full != nil || age >= surveyLife) {
		if err := m.measure(store.Survey); err != nil {
			return nil, err
		}
		full, used = m.firstFull(t, store)
	}
	if full == nil {
		m.forgetApplied()
		claim := &Claim{bytes: store.Bytes}
		m.added, m.claims = m.added+store.Bytes, append(m.claims, claim)
		return claim, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return nil, l.refuse(full.Key, "stores %d bytes, and %d more would pass its quota stored_bytes of %s: consume or purge queues, shorten retention, delete retained messages, or have an admin raise the quota",
		used, store.Bytes, size.Text(full.StoredBytes))
}

// forgetApplied lets go of the oldest claims, which would keep their publishes in memory. Their bytes stay added.
func (m *meter) forgetApplied() {
	for len(m.claims) > 0 && m.claims[0].isOver() {
		m.claims[0], m.claims = nil, m.claims[1:]
	}
}

func (m *meter) measure(take func() (Survey, error)) error {
	m.claims = slices.DeleteFunc(m.claims, (*Claim).isOver) // first, so that no publish is missed by both
	survey, err := take()
	if err != nil {
		return err
	}
	m.survey, m.surveyed, m.total, m.shares, m.added = survey, time.Now(), survey.Total(), nil, 0
	for _, claim := range m.claims {
		m.added += claim.bytes
	}
	return nil
}

// firstFull returns the subject that has no room, if any, and what it stores.
func (m *meter) firstFull(t *Tenant, store Store) (_ *Subject, used int64) {
	passes := func(s *Subject, used int64) bool { return s.StoredBytes > 0 && used+store.Bytes > s.StoredBytes }
	used = m.total + m.added
	if passes(&t.Namespace, used) {
		return &t.Namespace, used
	}
	if !passes(&t.User, used) {
		return nil, 0
	}
	used = m.share(t.User.Name, store.Share) + m.added
	if passes(&t.User, used) {
		return &t.User, used
	}
	return nil, 0
}

func (m *meter) share(user string, measure func(*Survey) int64) int64 {
	share, known := m.shares[user]
	if known {
		return share
	}
	if m.shares == nil {
		m.shares = map[string]int64{}
	}
	m.shares[user] = measure(&m.survey)
	return m.shares[user]
}
