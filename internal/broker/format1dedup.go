package broker

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/record"
)

// format1DedupID spans a namespace, whatever the topic. No user's name has a NUL.
func format1DedupID(r *record.Record) string { return r.User + "\x00" + r.DedupID }

// format1Original finds a stored message from before the upgrade. Its topic was not
// kept, so it stops its id on every topic until its window ends.
func (m *machine) format1Original(s *space, r *record.Record) (api.PublishResult, bool) {
	memo, ok := m.dedupMemo(s.id(), format1DedupID(r))
	return memo.result, ok && memo.expires > m.now && memo.result.Stored
}
