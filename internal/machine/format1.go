package machine

import (
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// format1DedupID spans a namespace, whatever the topic. No user's name has a NUL.
func format1DedupID(r *record.Record) string { return r.User + "\x00" + r.DedupID }

// format1Original finds a stored message from before the upgrade. Its topic was not
// kept, so it stops its id on every topic until its window ends.
func (m *Machine) format1Original(s *namespaceState, r *record.Record) (api.PublishResult, bool) {
	result, ok := m.dedupIDs.Find(s.id(), format1DedupID(r), m.now)
	return result, ok && result.Stored
}

// Format 1 came with these defaults for sessions and shared subscriptions, and
// stored them with each one.
const (
	format1SessionExpiry   = 7 * 24 * time.Hour
	format1SessionMessages = 100_000
)

// liftSessionDefaults frees all that have those defaults from them. A cap that the
// operator has set is put back by a [CapSessionsOp].
func (m *Machine) liftSessionDefaults() {
	for q := range m.mqttQueues {
		if q.Config.MaxMessages == format1SessionMessages && q.Config.Overflow == api.OverflowDropOldest {
			m.reconfigure(q, func(c *api.QueueConfig) { c.MaxMessages, c.Overflow = 0, api.OverflowReject })
		}
		if session := q.session; session != nil && session.expiry == format1SessionExpiry {
			session.expiry = Forever
			m.amend(q)
		} else if session == nil && q.Config.ExpiresAfter == format1SessionExpiry {
			m.reconfigure(q, func(c *api.QueueConfig) { c.ExpiresAfter = 0 })
		}
		m.touch(q)
	}
}

// format1IsOwned reads the accounts, as the operation does not say whether a session's owner exists.
func (m *Machine) format1IsOwned(s *mqttSession) bool {
	_, err := m.accounts.User(s.owner)
	return err == nil
}
