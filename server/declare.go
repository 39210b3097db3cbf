package server

import (
	"context"
	"log/slog"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/declare"
	"github.com/fanlog/fanlog/internal/storage/format"
)

func (c *Config) declaration() declare.Declaration {
	d := declare.Declaration{Source: c.Node, AdminPassword: c.AdminPassword, ConfirmDiscard: c.ConfirmDiscard}
	if !c.fromFile && c.Roles == nil && c.Users == nil && c.Topics == nil && c.Queues == nil {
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
