package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func clusterAddCommand() *cobra.Command {
	cmd := command("add ID [ADDRESS]", `Admit a running node, or give a member a new address.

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
	at := slices.IndexFunc(status.Members, func(m jsonform.ClusterMember) bool { return m.ID == c.id })
	if at < 0 {
		if time.Since(c.listed) > listingTime {
			return false, fmt.Errorf(`node %q does not list it: see "fanlog cluster status"`, status.Node)
		}
		return false, nil
	}
	c.listed = time.Now()
	m := status.Members[at]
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
