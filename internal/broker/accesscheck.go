package broker

import (
	"cmp"
	"context"
	"errors"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/table/accounts"
	"github.com/fanlog/fanlog/internal/rules/access"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/shard"
)

const maxAccessChecks = 100

// callCheckAccess runs where the namespace's queues and groups are.
var callCheckAccess = declareCall("check access", func(ctx context.Context, g Guard, query api.AccessQuery) (api.AccessReport, error) {
	return accountsHandle{b: g.n.b, who: g.who}.checkAccess(ctx, query)
})

func (h accountsHandle) CheckAccess(ctx context.Context, query api.AccessQuery) (api.AccessReport, error) {
	if err := h.who.Err(); err != nil {
		return api.AccessReport{}, err
	}
	return callCheckAccess.at(ctx, h.b.Guard(h.who, query.Namespace), query)
}

func (h accountsHandle) checkAccess(ctx context.Context, query api.AccessQuery) (api.AccessReport, error) {
	rights, err := h.rightsToCheck(ctx, query)
	if err != nil {
		return api.AccessReport{}, err
	}
	if len(query.Checks) > maxAccessChecks {
		return api.AccessReport{}, api.ErrTooLarge.Withf("checks has %d items, and may have %d: ask in several calls", len(query.Checks), maxAccessChecks)
	}
	n := h.b.namespace(cmp.Or(query.Namespace, api.DefaultNamespace))
	report := api.AccessReport{Home: api.DefaultNamespace}
	if only, ok := rights.OnlyNamespace(); ok {
		report.Home = only
	}
	for _, check := range query.Checks {
		switch err := n.checkAccess(h.b.shard.Provisional(ctx), rights, check); {
		case err == nil:
			report.Results = append(report.Results, api.AccessResult{Allowed: true})
		case errors.Is(err, api.ErrForbidden):
			report.Results = append(report.Results, api.AccessResult{Reason: err.Error()})
		default:
			return api.AccessReport{}, err
		}
	}
	return report, nil
}

func (h accountsHandle) rightsToCheck(ctx context.Context, query api.AccessQuery) (*access.Rights, error) {
	if query.Role != "" {
		role, err := fromAccounts(ctx, h, func(a *accounts.Table) (*access.Role, error) { return a.Role(query.Role) })
		if err != nil {
			return nil, err
		}
		return role.Bind(query.User, query.Client), nil
	}
	own, err := h.who.Rights()
	if err != nil {
		return nil, err
	}
	if query.User+query.Client != "" {
		return nil, api.ErrInvalid.Withf("user and client fill in a role's $user and $client: give the role too")
	}
	return own.Rights, h.b.shard.Leads(ctx)
}

// checkAccess judges as a [Guard] does: the namespace, then the name, and only then what a queue or a group of that name reads.
func (n namespace) checkAccess(ctx context.Context, rights *access.Rights, c api.AccessCheck) error {
	if err := n.checkSpelling(c); err != nil {
		return err
	}
	err := rights.Check(c.Action, c.Name)
	if c.Action == api.ActionMonitor || c.Action == api.ActionAdminister || errors.Is(err, api.ErrInvalid) {
		return err
	}
	if err := cmp.Or(rights.Enter(n.name), err); err != nil || c.Name == "" || rights.ReadsAll() {
		return err
	}
	switch c.Action {
	case api.ActionConsume, api.ActionManageQueue:
		_, config, err := queueHandle{n, c.Name}.find(ctx)
		if err == nil && len(config.Filters) > 0 && rights.Subscribe(config.Filters, config.Syntax) != nil {
			return api.ErrForbidden.Withf("queue %q has filters that the subscribe rule of role %q refuses: have an admin change one of the two", c.Name, rights.Name())
		}
		return err
	case api.ActionUseGroup:
		var topics []string
		err := n.view(ctx, func(v shard.View, s machine.Namespace) error {
			if group, missing := v.Group(s, c.Name); missing == nil {
				topics = group.Topics()
			}
			return nil
		})
		for _, topic := range topics {
			if rights.ReadLog(topic) != nil {
				return api.ErrForbidden.Withf("group %q reads a topic that the subscribe rule of role %q refuses: use a group with another name", c.Name, rights.Name())
			}
		}
		return err
	}
	return nil
}

// checkSpelling also bounds the work of judging a name.
func (n namespace) checkSpelling(c api.AccessCheck) error {
	switch {
	case c.Name == "":
		return nil
	case c.Action == api.ActionSubscribe:
		return route.Spec{Filters: []string{c.Name}, Syntax: api.SyntaxAuto}.Check(n.b.options.Limits)
	case c.Action == api.ActionPublish:
		return route.CheckTopic(c.Name, n.b.options.Limits)
	}
	return n.b.checkName("name", c.Name)
}
