package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/cluster"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func clusterCommand() *cobra.Command {
	return family("cluster", "List, add, drain, remove and rebalance a cluster's nodes",
		clusterStatusCommand(), clusterAddCommand(), clusterDrainCommand(), clusterRemoveCommand(), clusterRebalanceCommand(),
		clusterTransferCommand(), clusterDetachCommand())
}

// watchCluster shows the cluster's status to reached, until that says yes or fails.
func (s *session) watchCluster(reached func(jsonform.ClusterStatus) (bool, error)) (status jsonform.ClusterStatus, _ error) {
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
		if !backoff.Sleep(s.ctx, 200*time.Millisecond) {
			return status, s.ctx.Err()
		}
	}
}

func clusterAddCommand() *cobra.Command {
	cmd := command("add ID [ADDRESS]", `Admit a running node, give a member a new address, or end its drain.

ID and ADDRESS are the node's --node and --raft. It is a learner while it copies
the data, and then becomes a follower, whether or not this command still waits.

  fanlog cluster add d 10.0.0.4:7000
  fanlog cluster add d=10.0.0.4:7000 --no-wait`, addNode)
	cmd.Flags().Bool("no-wait", false, "return once the node is admitted, before it has caught up")
	return cmd
}

func addNode(s *session, args []string) error {
	id, address, _ := strings.Cut(args[0], "=")
	if len(args) == 2 {
		id, address = args[0], args[1]
	}
	if id == "" || address == "" {
		return usagef("give the node's id and its --raft address: fanlog cluster add ID ADDRESS")
	}
	if err := s.client.Do(s.ctx, admin.AddNode.HTTP(jsonform.NodeAddress{Address: address}, id)); err != nil {
		return err
	}
	if s.flagIsOn("no-wait") {
		return s.say(struct{}{}, `added node %q: "fanlog cluster status" shows it catch up`, id)
	}
	c := catchUp{id: id, listed: time.Now(), nextNote: time.Now().Add(time.Second)}
	status, err := s.watchCluster(c.reached)
	if err != nil {
		return fmt.Errorf("node %q was admitted, but was not seen to catch up: %w", id, err)
	}
	return s.say(status, "added node %q, which has caught up", id)
}

const (
	noteEvery = 3 * time.Second
	// listingTime is how long a follower may take to hear of a new member.
	listingTime = 10 * time.Second
)

// catchUp follows a new node until it votes.
type catchUp struct {
	id               string
	listed, nextNote time.Time
}

func (c *catchUp) reached(status jsonform.ClusterStatus) (bool, error) {
	m := findMember(status, c.id)
	if m == nil {
		if time.Since(c.listed) > listingTime {
			return false, fmt.Errorf(`node %q does not list it: see "fanlog cluster status"`, status.Node)
		}
		return false, nil
	}
	c.listed = time.Now()
	if m.Problem == "" && m.Role != api.NodeLearner {
		return true, nil
	}
	if time.Now().After(c.nextNote) {
		c.nextNote = time.Now().Add(noteEvery)
		if m.Problem != "" {
			note("waiting for node %q: %s", c.id, m.Problem)
		} else {
			note("node %q is catching up: it has %d of %d changes", c.id, m.Applied, m.Applied+m.Lag)
		}
	}
	return false, nil
}

func clusterRemoveCommand() *cobra.Command {
	return command("remove ID", `Take a node out of the cluster. Its data folder is left as it is.

This is refused if too few of the other nodes are reachable to go on. Drain it
first, so that no shard is short of a replica meanwhile.

  fanlog cluster remove c`, func(s *session, args []string) error {
		return say(s, admin.RemoveNode.HTTP(none, args[0]), "removed node %q", args[0])
	})
}

func clusterTransferCommand() *cobra.Command {
	return command("transfer-leader [ID]", `Make a node the leader of shard 0: by default, the follower that is furthest ahead.

The connections of that shard's clients are closed, and they must connect again.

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

func clusterDetachCommand() *cobra.Command {
	var yes bool
	cmd := folderCommand("detach", "Turn a stopped node's data folder into a single broker's", `Turn a stopped node's data folder into a single broker's, for when a majority of
its cluster is gone for good. You can then start a new cluster from it.

The folder keeps all that this node has. What only the lost nodes had is lost with
them, so choose the node that was furthest ahead. It cannot rejoin the old cluster.

If only one shard has lost its majority, name that shard's folder, and start the
node again. That folder, which may be from a backup, replaces all replicas.`, `  fanlog cluster detach --data /var/lib/fanlog --yes
  fanlog cluster detach --data /var/lib/fanlog/shards/3 --yes`,
		func(_ *cobra.Command, out *output, data string, _ []string) error {
			if !yes {
				return usagef("a detached folder can never rejoin its cluster: pass --yes if the cluster is gone for good")
			}
			isShard, err := cluster.Detach(data)
			if err != nil {
				return err
			}
			next := "serve it alone, or with --node and --peers to start a new cluster"
			if isShard {
				next = "start the node, which rebuilds the shard from this folder unless the shard has a leader"
			}
			return out.say(struct {
				Detached string `json:"detached"`
			}{data}, "%s now belongs to no cluster: %s", data, next)
		})
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "go ahead")
	return cmd
}
