package broker

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/base/cause"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/broker/quota"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// SetQuotas implements [api.Broker].
func (g Guard) SetQuotas(ctx context.Context, quotas api.Quotas) error {
	ref, err := g.n.ref()
	if err := cmp.Or(g.who.Administer("set quotas"), g.n.mayWrite(), err, setting.CheckQuotas(quotas), setting.CheckWideQuotas(quotas, g.n.b.Slice().Width)); err != nil {
		return err
	}
	ctx = g.n.audit(ctx, "namespace.set_quotas", g.n.name, describe(jsonform.From[jsonform.Quotas](quotas)))
	return g.n.b.redefine(ctx, &machine.SetQuotasOp{Namespace: ref, Quotas: quotas})
}

// Quotas implements [api.Broker].
func (g Guard) Quotas(ctx context.Context) (api.QuotaStatus, error) {
	_, err := g.watch()
	if err == nil {
		ctx, err = g.n.confirm(ctx)
	}
	if err != nil {
		return api.QuotaStatus{}, err
	}
	return g.quotaStatus(ctx, g.tenant().Namespace)
}

func (g Guard) quotaStatus(ctx context.Context, s quota.Subject) (api.QuotaStatus, error) {
	// It tells the whole quotas, and not this shard's share of them.
	status := api.QuotaStatus{Quotas: g.n.b.shard.Quotas(g.n.name), Used: g.n.b.ledger.Usage(s.Key)}
	if s.IsUser {
		status.Quotas = userOf(g.who).Quotas
	}
	survey, err := g.n.b.inspector.Holdings(ctx, g.n.name)
	if err != nil {
		return status, err
	}
	status.Used.StoredBytes = survey.Total()
	if s.IsUser {
		status.Used.StoredBytes = g.share(ctx, &survey)
	}
	err = g.n.view(ctx, func(v shard.View, n machine.Namespace) error {
		status.Used.Queues = n.CountQueues()
		if s.IsUser {
			status.Used.Queues = v.CreatedBy(s.Name)
		}
		return nil
	})
	return status, err
}

// quotaStatusIfAny is nil for a subject that has no quotas.
func (g Guard) quotaStatusIfAny(ctx context.Context, s quota.Subject) (*api.QuotaStatus, error) {
	if s.Quotas == (api.Quotas{}) {
		return nil, nil
	}
	status, err := g.quotaStatus(ctx, s)
	return &status, err
}

// anonymousUser stands for all who do not log in. No user's name has a slash.
const anonymousUser = "n/a"

func userOf(who *auth.Identity) quota.Subject {
	user := quota.Subject{Key: quota.Key{IsUser: true, Name: cmp.Or(who.User(), anonymousUser)}}
	if rights, err := who.Rights(); err == nil {
		user.Quotas = rights.Quotas()
	}
	return user
}

// shareOfUser is userOf with the part of its quotas that this shard holds it to.
func (b *Broker) shareOfUser(who *auth.Identity) quota.Subject {
	user := userOf(who)
	if own := b.Slice(); own.IsWide() {
		user.Quotas = setting.ShareOfQuotas(user.Quotas, own)
	}
	return user
}

// checkRoleQuotas refuses the use of a wide namespace under those that are too small to divide. They
// cannot be refused when they are set, since a role is also for other namespaces.
func (b *Broker) checkRoleQuotas(quotas api.Quotas) error {
	if quotas == (api.Quotas{}) {
		return nil
	}
	if err := setting.CheckWideQuotas(quotas, b.Slice().Width); err != nil {
		return api.ErrQuotaExceeded.Withf("the quotas of the user's role do not fit: %v", err)
	}
	return nil
}

// tenant takes no lock.
func (g Guard) tenant() quota.Tenant {
	return quota.Tenant{Namespace: quota.Subject{Key: quota.Key{Name: g.n.name}, Quotas: g.n.b.shard.ShareOfQuotas(g.n.name)}, User: g.n.b.shareOfUser(g.who)}
}

// creator is for the queues that the client makes.
func (g Guard) creator() machine.Creator {
	if g.who.IsAdmin() || g.n.b.shard.Format() == format.V1 {
		return machine.Creator{}
	}
	user := userOf(g.who)
	return machine.Creator{Name: user.Name, Quota: user.Queues}
}

// Pace takes so many messages from the client's rates, and returns how long its door must hold
// them back. A door calls it or [Guard.TryPace] for all that it gives to a [Session].
func (g Guard) Pace(messages int) time.Duration {
	// A door wakes for a handful of messages, which share a commit, and not for each.
	const shortest = 20 * time.Millisecond
	t := g.tenant()
	if !t.HasRate() || g.MayPublish() != nil { // one who is refused must not use up a namespace's rate
		return 0
	}
	if wait := g.n.b.ledger.Reserve(&t, messages); wait > 0 {
		return max(wait, shortest)
	}
	return 0
}

// TryPace is Pace for a client that will wait by itself, on an [api.ErrRateLimited].
func (g Guard) TryPace(messages int) error {
	t := g.tenant()
	if !t.HasRate() || g.MayPublish() != nil {
		return nil
	}
	return g.n.b.ledger.Take(&t, messages)
}

// paceCall paces a publish that comes through no session. Only an embedded one waits.
func (g Guard) paceCall(ctx context.Context, messages int) error {
	for {
		err := g.TryPace(messages)
		wait := cause.RetryIn(err)
		if wait == 0 || g.who != g.n.b.auth.Owner() {
			return err
		}
		if !backoff.Sleep(ctx, min(wait, time.Second)) { // the quota may be raised meanwhile
			return ctx.Err()
		}
		if err := g.n.b.shard.Running(ctx); err != nil {
			return err
		}
	}
}

// claimRoom refuses a publish that would store more than a quota allows. Its claim is nil if none applies.
func (g Guard) claimRoom(ctx context.Context, d *preparedPublish, carrier machine.Op) (*quota.Claim, error) {
	t := g.tenant()
	if t.Namespace.StoredBytes == 0 && t.User.StoredBytes == 0 {
		return nil, nil
	}
	if !d.wanted || isOwed(carrier) || !slices.ContainsFunc(d.messages, takesRoom) {
		return nil, nil
	}
	if g.n.b.shard.IsReplica() && !d.mayBeStored(ctx) { // in a cluster, the others go through the journal too
		return nil, nil
	}
	return g.n.b.ledger.Admit(&t, quota.Store{
		Bytes: int64(d.bytes),
		Survey: func() (quota.Survey, error) {
			return g.n.b.inspector.Holdings(g.n.b.shard.Provisional(ctx), g.n.name)
		},
		Share: func(s *quota.Survey) int64 { return g.share(ctx, s) },
	})
}

// mayBeStored is false if only subscriptions can get the messages.
func (d *preparedPublish) mayBeStored(ctx context.Context) bool {
	stored := d.destinations != nil
	for i := 0; !stored && i < len(d.messages); i += maxRoutedAtOnce {
		part := preparedPublish{messages: d.messages[i:min(len(d.messages), i+maxRoutedAtOnce)]}
		wanted, err := fromCatalog(d.namespace.b.shard.Provisional(ctx), d.namespace, func(s machine.Namespace) (bool, error) { return part.isWanted(s), nil })
		stored = wanted || err != nil
	}
	return stored
}

// isOwed tells the publishes that no quota refuses: a will, which was accepted with its
// connection, and what a consumer publishes as it settles.
func isOwed(op machine.Op) bool {
	switch op := op.(type) {
	case *machine.WillOp:
		return true
	case *machine.TransactionOp:
		return len(op.Settlements) > 0
	}
	return false
}

// takesRoom is false for a reply, and for a message that deletes a retained one.
func takesRoom(m api.Message) bool { return !isReply(&m) && (!m.Retain || len(m.Value) > 0) }

// share is what counts towards the client's own stored_bytes: all that it can publish to, and the messages that it has retained.
func (g Guard) share(ctx context.Context, s *quota.Survey) int64 {
	bytes := s.Sum(g.feeds)
	if s.Retained > 0 {
		// It is not the caller's alone, so it must not end with it. Only a broker that has stopped refuses.
		_ = g.n.view(g.n.b.shard.Provisional(context.WithoutCancel(ctx)), func(v shard.View, n machine.Namespace) error {
			bytes += v.RetainedBytesBy(n, g.who.User())
			return nil
		})
	}
	return bytes
}

// feeds reports whether the client can publish to a queue or a log.
func (g Guard) feeds(h *quota.Holding) bool {
	rights, err := g.who.Rights()
	switch {
	case err != nil:
		return false
	case h.Queue == nil:
		return rights.FeedsLog(h.Name)
	case len(h.Queue.Filters) == 0:
		return rights.UseQueue(h.Name) == nil || rights.FeedsExchanges()
	}
	return rights.UseQueue(h.Name) == nil || rights.FeedsQueue(h.Queue.Filters, h.Queue.Syntax)
}
