package server

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/broker/declare"
	"github.com/fanlog/fanlog/internal/cluster"
	"github.com/fanlog/fanlog/internal/storage/format"
)

func (c *Config) declaration() declare.Declaration {
	d := declare.Declaration{Source: c.Node, AdminPassword: c.AdminPassword, ConfirmDiscard: c.ConfirmDiscard}
	if !c.fromFile && c.Roles == nil && c.Users == nil && c.Topics == nil && c.Queues == nil && c.Schedules == nil && c.Exchanges == nil && c.Namespaces == nil && c.Schemas == nil {
		return d
	}
	d.Lists = declare.ListsOf(c.definitions())
	d.Lists.Unexpanded, d.Lists.TopicDefaults, d.Lists.QueueDefaults = c.unexpanded, c.TopicDefaults, c.QueueDefaults
	return d
}

// declareTo applies the config to a broker that is about to serve.
func (c *Config) declareTo(ctx context.Context, b *broker.Broker) error {
	if err := c.checkAccounts(b); err != nil {
		return err
	}
	report, err := b.Declare(ctx, c.declaration())
	if err != nil {
		return err
	}
	logReport(c.Logger, report)
	if b.Auth().IsLockedOut() {
		c.Logger.Warn("nobody can connect", "reason", b.Auth().Anonymous().Err())
	}
	return nil
}

func logReport(logger *slog.Logger, report declare.Report) {
	for _, text := range report.Changes {
		logger.Info("the configuration is applied", "change", text)
	}
	for _, text := range report.Differences {
		logger.Info("a difference from the configuration is left alone", "difference", text)
	}
	for _, text := range report.Warnings {
		logger.Warn("the configuration differs from what exists, and is not applied", "difference", text)
	}
}

// A node's configuration is applied once for each start: before it serves if it leads, and
// else by the leader, to which it sends its declaration and which answers, both in JSON.

const (
	declareDoor  = "declare"
	declareRetry = 200 * time.Millisecond
)

// declaring is a node's progress with its configuration.
type declaring struct {
	mu sync.Mutex
	// done reports that the cluster has applied and remembered this node's.
	done bool
	// doneInFormat1 reports that it has been applied, but could not be remembered.
	doneInFormat1 bool
	// configured lets the node's brokers run their timers.
	configured func()
	// unfinished has the ids of the shards that were created before that, and may still lack their queues.
	unfinished sync.Map
}

// holdsBack reports whether a shard must turn clients away, since what they published might reach no queue.
func (n *node) holdsBack(id broker.ShardID) bool {
	select {
	case <-n.configured:
		return false
	default:
		_, isUnfinished := n.declaring.unfinished.Load(id)
		return isUnfinished
	}
}

// declareAnswer has a refusal that is final, or else an obstacle that may pass.
type declareAnswer struct {
	Report            declare.Report
	Refusal, Obstacle string
}

func (n *node) declareAsLeader(b *broker.Broker) error {
	d := &n.declaring
	d.mu.Lock()
	defer d.mu.Unlock()
	remembers := b.Shard().Format() > format.V1
	if d.done || (d.doneInFormat1 && !remembers) {
		return nil
	}
	if err := n.config.declareTo(context.Background(), b); err != nil {
		return err
	}
	d.done, d.doneInFormat1 = remembers, !remembers
	d.configured()
	return nil
}

func (c *Config) declaresShards() bool {
	return slices.ContainsFunc(c.Namespaces, func(n api.NamespaceDefinition) bool { return n.Placement != api.Placement{} })
}

// declareFirstShards opens the doors after one try. If that fails, [node.declareAsFollower] tries again, or stops the server.
func (n *node) declareFirstShards(b *broker.Broker) {
	if n.AwaitServing(b) {
		_ = n.declareAsLeader(b)
		n.openDoors(b)
	}
}

// timerHold is how long a node with shards holds their timers back for its configuration, which one shard without a leader can delay.
const timerHold = 10 * time.Second

// declareAsFollower returns once the configuration is applied or refused, or ctx has ended. With shards, a leader goes this way too.
func (n *node) declareAsFollower(ctx context.Context) error {
	for d, start, pause := &n.declaring, time.Now(), declareRetry; ; {
		sharded := n.Placement().IsUsed()
		if sharded && (len(n.config.Topics)+len(n.config.Queues)+len(n.config.Schedules) == 0 || time.Since(start) > timerHold) {
			d.configured()
		}
		d.mu.Lock()
		done := d.done
		d.mu.Unlock()
		if done {
			return nil
		}
		if own := n.ownBroker(); own != nil && own.Shard().Format() > format.V1 && (sharded || n.config.declaresShards() || n.serviceOf(broker.RootShard) == nil) {
			answer, err := n.sendDeclaration(ctx, n.config.declaration())
			if err == nil {
				return n.takeAnswer(answer)
			}
			if answer.Obstacle != "" { // such as a shard without a leader, which may take long
				pause = min(2*pause, timerHold/2)
			}
		}
		if !backoff.Sleep(ctx, pause) {
			return nil
		}
	}
}

func (n *node) sendDeclaration(ctx context.Context, d declare.Declaration) (answer declareAnswer, err error) {
	leader, err := n.Forward(ctx, cluster.Forwarded{Door: declareDoor, Auth: auth.Off})
	if err != nil {
		return answer, err
	}
	defer leader.Close()
	defer context.AfterFunc(ctx, func() { leader.Close() })()
	if err := json.NewEncoder(leader).Encode(d); err != nil {
		return answer, err
	}
	err = json.NewDecoder(leader).Decode(&answer)
	if answer.Obstacle != "" {
		err = api.ErrUnavailable.Withf("%s", answer.Obstacle)
	}
	return answer, err
}

func (n *node) takeAnswer(answer declareAnswer) error {
	if answer.Refusal != "" {
		return api.ErrInvalid.Withf("%s", answer.Refusal)
	}
	logReport(n.config.Logger, answer.Report)
	d := &n.declaring
	d.mu.Lock()
	defer d.mu.Unlock()
	d.done = true
	d.configured()
	return n.config.checkLogins(n.ownBroker())
}

// finalRefusals would be the same if a node tried again.
var finalRefusals = []error{api.ErrInvalid, api.ErrTooLarge, api.ErrIncompatibleSchema, api.ErrSchemaViolation, api.ErrQuotaExceeded}

func (n *node) serveDeclaration(b *broker.Broker, conn net.Conn) {
	defer conn.Close()
	var d declare.Declaration
	if json.NewDecoder(conn).Decode(&d) != nil || b.Shard().Format() == format.V1 {
		return
	}
	report, err := b.Declare(context.Background(), d)
	answer := declareAnswer{Report: report}
	if slices.ContainsFunc(finalRefusals, func(refusal error) bool { return errors.Is(err, refusal) }) {
		answer.Refusal = err.Error()
	} else if err != nil {
		n.config.Logger.Warn("cannot apply a node's configuration yet", "node", d.Source, "error", err)
		answer.Obstacle = err.Error()
	}
	_ = json.NewEncoder(conn).Encode(answer) // without it, the node asks again
}
