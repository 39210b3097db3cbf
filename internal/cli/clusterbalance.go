package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func clusterDrainCommand() *cobra.Command {
	cmd := command("drain ID", `Move all of a node's replicas to the others, so that it can be removed.

The drain goes on whether or not this command waits. "fanlog cluster add" ends it.

  fanlog cluster drain c
  fanlog cluster drain c --wait && fanlog cluster remove c`, func(s *session, args []string) error {
		id := args[0]
		if err := s.client.Do(s.ctx, admin.DrainNode.HTTP(none, id)); err != nil {
			return err
		}
		if !s.flagIsOn("wait") {
			return s.say(struct{}{}, `draining node %q: "fanlog cluster status" shows the progress`, id)
		}
		d := drain{id: id, draining: time.Now(), nextNote: time.Now().Add(time.Second)}
		status, err := s.watchCluster(d.reached)
		if err != nil {
			return fmt.Errorf("the drain of node %q began, but was not seen to finish: %w", id, err)
		}
		return s.say(status, "drained node %q, which now holds nothing", id)
	})
	cmd.Flags().Bool("wait", false, "return only when the node holds nothing")
	return cmd
}

func findMember(status jsonform.ClusterStatus, id string) *jsonform.ClusterMember {
	if at := slices.IndexFunc(status.Members, func(m jsonform.ClusterMember) bool { return m.ID == id }); at >= 0 {
		return &status.Members[at]
	}
	return nil
}

// drain follows a node until no shard has a replica on it.
type drain struct {
	id                 string
	draining, nextNote time.Time
}

func (d *drain) reached(status jsonform.ClusterStatus) (bool, error) {
	m := findMember(status, d.id)
	switch {
	case m == nil:
		return false, errors.New("it has been removed from the cluster")
	case m.Draining:
		d.draining = time.Now()
	case time.Since(d.draining) > listingTime:
		return false, errors.New("someone has ended it")
	default: // the node that answers may not have heard yet
		return false, nil
	}
	var held int
	var news []string
	for _, s := range status.Shards {
		if !involves(s, d.id) {
			continue
		}
		held++
		for _, move := range s.Moves {
			news = append(news, fmt.Sprintf("; shard %d: %s", s.ID, describeMove(move)))
		}
		if s.Problem != "" {
			news = append(news, fmt.Sprintf("; shard %d: %s", s.ID, s.Problem))
		}
	}
	if held > 0 && time.Now().After(d.nextNote) {
		d.nextNote = time.Now().Add(noteEvery)
		note("node %q still has %s%s", d.id, plural.Count(held, "replica"), strings.Join(news[:min(len(news), 3)], ""))
	}
	return held == 0, nil
}

func clusterRebalanceCommand() *cobra.Command {
	var options jsonform.RebalanceOptions
	cmd := command("rebalance", `Unpin all shards, and show the moves that will balance the nodes.

The cluster also balances by itself, but leaves out pinned shards: those that were
moved by hand. This command returns once the moves are planned.

  fanlog cluster rebalance --dry-run
  fanlog cluster rebalance`, func(s *session, _ []string) error {
		return show(s, admin.Rebalance.HTTP(options), func(t *table, plan jsonform.ShardMoves) { describePlan(t, plan.Moves, options.DryRun) })
	})
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "only show the moves")
	return cmd
}

func describePlan(t *table, moves []jsonform.ShardMove, dryRun bool) {
	if len(moves) == 0 {
		t.say("the nodes are even: no replica needs to move")
		return
	}
	var copied int64
	t.row("SHARD", "NAMESPACE", "FROM", "TO", "SIZE")
	for _, m := range moves {
		t.row(m.Shard, cmp.Or(m.Namespace, sharedShard), m.From, m.To, roughSize(m.Bytes))
		if m.To != "" {
			copied += m.Bytes
		}
	}
	t.row()
	if dryRun {
		t.say("would make %s, and copy %s", plural.Count(len(moves), "move"), roughSize(copied))
	} else {
		t.say(`planned %s, with %s to copy: "fanlog cluster status" shows the progress`, plural.Count(len(moves), "move"), roughSize(copied))
	}
}
