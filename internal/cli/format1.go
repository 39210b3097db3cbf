package cli

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// checkQueueLimitsInFormat1 refuses a --queue-limits that would have no effect: in format 1, exactly
// the roles with queues have that right. The broker cannot tell false from a right that is not named.
func (s *session) checkQueueLimitsInFormat1(c jsonform.RoleConfig) error {
	if !s.cmd.Flags().Changed("queue-limits") || c.QueueLimits == (len(c.Queues) > 0) {
		return nil
	}
	status, err := call(s, admin.ShowCluster.HTTP(none))
	if err != nil || status.Node == "" || status.Format > 1 {
		return err
	}
	return api.ErrInvalid.Withf(`--queue-limits needs format 2, which some nodes of the cluster cannot run yet: finish the upgrade (see "fanlog cluster status")`)
}
