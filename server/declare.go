package server

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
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
	if !c.fromFile && c.Roles == nil && c.Users == nil && c.Topics == nil && c.Queues == nil && c.Schedules == nil && c.Exchanges == nil {
		return d
	}
	d.Lists = &declare.Lists{
		Roles: c.Roles, Users: c.Users, Unexpanded: c.unexpanded, TopicDefaults: c.TopicDefaults, QueueDefaults: c.QueueDefaults,
	}
	for _, t := range c.Topics {
		d.Lists.Topics = append(d.Lists.Topics, declare.Topic{Entry: declare.Entry{Namespace: t.Namespace, Name: t.Name, Line: t.line}, Config: t.Config})
	}
	for _, q := range c.Queues {
		d.Lists.Queues = append(d.Lists.Queues, declare.Queue{Entry: declare.Entry{Namespace: q.Namespace, Name: q.Name, Line: q.line}, Config: q.Config})
	}
	for _, x := range c.Exchanges {
		d.Lists.Exchanges = append(d.Lists.Exchanges, declare.Exchange{Entry: declare.Entry{Namespace: x.Namespace, Name: x.Name, Line: x.line}, Config: x.Config, Bindings: x.Bindings})
	}
	for _, s := range c.Schedules {
		d.Lists.Schedules = append(d.Lists.Schedules, declare.Schedule{Entry: declare.Entry{Namespace: s.Namespace, Name: s.Name, Line: s.line}, Config: s.Config})
	}
	return d
}

// declareTo applies the config to a broker that is about to serve.
func (c *Config) declareTo(ctx context.Context, b *broker.Broker) error {
	if err := c.checkAccounts(b); err != nil {
		return err
	}
	report, err := applyDeclaration(ctx, b, c.declaration())
	if err != nil {
		return err
	}
	logReport(c.Logger, report)
	if b.Auth().IsLockedOut() {
		c.Logger.Warn("nobody can connect", "reason", b.Auth().Anonymous().Err())
	}
	return nil
}

func applyDeclaration(ctx context.Context, b *broker.Broker, d declare.Declaration) (declare.Report, error) {
	if b.Shard().Format() == format.V1 {
		return declare.ApplyInFormat1(ctx, b, d)
	}
	plan, err := declare.NewPlan(ctx, b, d)
	if err != nil {
		return declare.Report{}, err
	}
	return plan.Report, plan.Apply(ctx)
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
	// mu is held from the making of a plan, for whichever node, to its end.
	mu sync.Mutex
	// done reports that the cluster has applied and remembered this node's.
	done bool
	// doneInFormat1 reports that it has been applied, but could not be remembered.
	doneInFormat1 bool
	// configured lets the node's brokers run their timers.
	configured func()
}

// declareAnswer has a refusal only if it is final.
type declareAnswer struct {
	Report  declare.Report
	Refusal string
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

// declareAsFollower returns once the configuration is applied or refused, or ctx has ended.
func (n *node) declareAsFollower(ctx context.Context) error {
	for d := &n.declaring; ; {
		d.mu.Lock()
		done := d.done
		d.mu.Unlock()
		if done {
			return nil
		}
		if own := n.Broker(); own != nil && own.Shard().Format() > format.V1 && n.service.Load() == nil {
			if answer, err := n.sendDeclaration(ctx); err == nil {
				return n.takeAnswer(answer)
			}
		}
		if !backoff.Sleep(ctx, declareRetry) {
			return nil
		}
	}
}

func (n *node) sendDeclaration(ctx context.Context) (answer declareAnswer, err error) {
	leader, err := n.Forward(ctx, cluster.Forwarded{Door: declareDoor, Auth: auth.Off})
	if err != nil {
		return answer, err
	}
	defer leader.Close()
	defer context.AfterFunc(ctx, func() { leader.Close() })()
	if err := json.NewEncoder(leader).Encode(n.config.declaration()); err != nil {
		return answer, err
	}
	err = json.NewDecoder(leader).Decode(&answer)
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
	return n.config.checkLogins(n.Broker())
}

// serveDeclaration hangs up without an answer where the other node should try again.
func (n *node) serveDeclaration(b *broker.Broker, conn net.Conn) {
	defer conn.Close()
	var d declare.Declaration
	if json.NewDecoder(conn).Decode(&d) != nil || b.Shard().Format() == format.V1 {
		return
	}
	n.declaring.mu.Lock()
	report, err := applyDeclaration(context.Background(), b, d)
	n.declaring.mu.Unlock()
	answer := declareAnswer{Report: report}
	if errors.Is(err, api.ErrInvalid) || errors.Is(err, api.ErrTooLarge) {
		answer.Refusal = err.Error()
	} else if err != nil {
		n.config.Logger.Warn("cannot apply a node's configuration yet", "node", d.Source, "error", err)
		return
	}
	_ = json.NewEncoder(conn).Encode(answer) // without it, the node asks again
}
