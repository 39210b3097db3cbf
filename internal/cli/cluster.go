package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func clusterCommand() *cobra.Command {
	return family("cluster", "See a cluster's nodes, add and remove them, and move the leader",
		clusterStatusCommand(), clusterAddCommand(), clusterRemoveCommand(), clusterTransferCommand(), clusterDetachCommand())
}

// watchCluster shows the cluster's status to reached, until that says yes or fails.
func (s *session) watchCluster(reached func(jsonform.ClusterStatus) (bool, error)) (status jsonform.ClusterStatus, _ error) {
	ticker := time.NewTicker(200 * time.Millisecond)
	defer ticker.Stop()
	for {
		err := s.acrossFailover(s.ctx, func() (err error) {
			status, err = call(s, admin.ShowCluster.HTTP(none))
			return err
		})
		if err != nil {
			return status, err
		}
		if done, err := reached(status); done || err != nil {
			return status, err
		}
		select {
		case <-ticker.C:
		case <-s.ctx.Done():
			return status, s.ctx.Err()
		}
	}
}
