package broker

import (
	"cmp"
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/broker/declare"
	"github.com/fanlog/fanlog/internal/rules/access"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// declarationsGuard takes no right of its own: each look and each change takes the one that it would by itself.
type declarationsGuard struct {
	b   *Broker
	who *auth.Identity
}

// Declarations implements [api.Broker].
func (g Guard) Declarations() api.Declarations { return declarationsGuard{g.n.b, g.who} }

func (d declarationsGuard) Apply(ctx context.Context, definitions api.Definitions, options api.ApplyOptions) (api.Plan, error) {
	rights, err := d.who.Rights()
	if err == nil && definitions.Owner != "" {
		err = d.b.checkName("owner", definitions.Owner)
	}
	if err != nil {
		return api.Plan{}, err
	}
	request := &declare.Request{Owner: definitions.Owner, Prune: options.Prune, Open: d.who.IsOpen()}
	if !rights.IsAdmin() {
		request.Role = rights.Name()
	}
	declaration := declare.Declaration{Lists: declare.ListsOf(definitions), ConfirmDiscard: options.ConfirmDiscard, Request: request}
	plan, err := d.b.runPlan(ctx, d.who, declaration, options.DryRun)
	if err != nil {
		return api.Plan{}, err
	}
	return api.Plan{Changes: plan.Changes, Warnings: plan.Warnings, Losses: plan.Losses}, nil
}

func (d declarationsGuard) Export(ctx context.Context, options api.ExportOptions) (api.Definitions, error) {
	ctx, err := d.b.shard.Confirm(ctx)
	if err := cmp.Or(d.who.Err(), d.b.checkRoot(), err); err != nil {
		return api.Definitions{}, err
	}
	target := d.b.declarer(d.who)
	defer target.clients.close()
	return declare.Export(ctx, target, options)
}

// Declare applies what a server's configuration says.
func (b *Broker) Declare(ctx context.Context, d declare.Declaration) (declare.Report, error) {
	if b.shard.Format() == format.V1 {
		return declare.ApplyInFormat1(ctx, b.declarer(b.auth.Owner()), d)
	}
	plan, err := b.runPlan(ctx, b.auth.Owner(), d, false)
	if err != nil {
		return declare.Report{}, err
	}
	return plan.Report, nil
}

// runPlan makes a plan and applies it, one at a time. Once begun, it goes on without its caller.
func (b *Broker) runPlan(ctx context.Context, who *auth.Identity, d declare.Declaration, dryRun bool) (*declare.Plan, error) {
	select {
	case b.planning <- struct{}{}:
		defer func() { <-b.planning }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	confirmed, err := b.shard.Confirm(ctx)
	if err := cmp.Or(b.checkRoot(), err); err != nil {
		return nil, err
	}
	target := b.declarer(who)
	defer target.clients.close()
	plan, err := declare.NewPlan(confirmed, target, d)
	if err != nil || dryRun {
		return plan, err
	}
	return plan, plan.Apply(context.WithoutCancel(ctx))
}

// declarer is the broker as a plan uses it for one client.
type declarer struct {
	*Broker
	who      *auth.Identity
	accounts accountsHandle
	clients  shardClients
}

// Declarer returns what a client's plans are made against.
func (b *Broker) Declarer(who *auth.Identity) declare.Broker { return b.declarer(who) }

func (b *Broker) declarer(who *auth.Identity) declarer {
	return declarer{b, who, accountsHandle{b: b, who: who, admitted: who.IsAdmin()}, shardClients{}}
}

func (d declarer) routed(name string) routed { return routed{d.Guard(d.who, name), d.clients} }

func (d declarer) Namespace(name string) api.Broker { return d.routed(name) }
func (d declarer) Space(name string) declare.Space  { return routedSpace{d.routed(name)} }
func (d declarer) Accounts() api.Accounts           { return d.accounts }
func (d declarer) TopicDefaults() api.TopicConfig   { return d.options.TopicDefaults }

func (d declarer) CheckRole(name string, config api.RoleConfig) error {
	_, err := d.accounts.checkRole(name, config)
	return err
}

func (d declarer) CheckUser(user api.UserConfig) error {
	if refusal := d.options.RefuseFirstUser; refusal != nil && !d.auth.HasUsers() {
		return refusal
	}
	return cmp.Or(d.checkName("user", user.Name), access.CheckUser(user))
}
