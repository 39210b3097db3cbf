package machine

import (
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/codec"
)

// expiryCap returns the operator's cap that a session or a shared subscription is under.
func (q *queueState) expiryCap() time.Duration {
	if q.session != nil {
		return q.session.limit
	}
	return q.share.limit
}

// CapSessionsOp sets, changes or lifts the cap on every session's expiry. The new
// one counts from now, so that a change of it deletes nothing at once.
type CapSessionsOp struct{ Limit time.Duration }

func (op *CapSessionsOp) code(c *codec.Coder) { codec.Int(c, &op.Limit) }

func (op *CapSessionsOp) apply(m *Machine) error {
	for q := range m.mqttQueues {
		if q.expiryCap() == op.Limit {
			continue
		}
		if session := q.session; session != nil {
			session.limit, session.limitedAt = op.Limit, m.now
		} else {
			if q.Config.ExpiresAfter == q.share.limit { // else it has been altered by hand
				m.reconfigure(q, func(c *api.QueueConfig) { c.ExpiresAfter = op.Limit })
			}
			q.share.limit = op.Limit
			m.out.use(q, Reconfigured, "")
		}
		m.amend(q)
		m.touch(q)
	}
	return nil
}
