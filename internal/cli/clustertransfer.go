package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func clusterTransferCommand() *cobra.Command {
	return command("transfer-leader [ID]", `Make a node the leader: by default, the follower that is furthest ahead.

Every client's connection is closed, and it must connect again.

  fanlog cluster transfer-leader
  fanlog cluster transfer-leader b`, transferLeader)
}

func transferLeader(s *session, args []string) error {
	var choice jsonform.LeaderChoice
	if len(args) > 0 {
		choice.Node = args[0]
	}
	var before jsonform.ClusterStatus
	if choice.Node == "" {
		var err error
		before, err = call(s, admin.ShowCluster.HTTP(none))
		if err != nil {
			return err
		}
	}
	if err := s.client.Do(s.ctx, admin.TransferLeader.HTTP(choice)); err != nil {
		return err
	}
	// The node that is asked may not have heard yet, and a script's next command needs it to.
	end := time.Now().Add(10 * time.Second)
	status, err := s.watchCluster(func(status jsonform.ClusterStatus) (bool, error) {
		moved := status.Leader != "" && status.Leader != before.Leader && (choice.Node == "" || choice.Node == status.Leader)
		if moved && s.client.AwaitReady(s.ctx) {
			return true, nil
		}
		if time.Now().After(end) {
			return false, errors.New(`the leader has stepped down, but its successor was not seen to take over: see "fanlog cluster status"`)
		}
		return false, nil
	})
	if err != nil {
		return err
	}
	return s.say(status, "node %q is the leader", status.Leader)
}
