package cli

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func queueTenantsCommand() *cobra.Command {
	limit := 20
	cmd := command("tenants QUEUE", `List the tenants of a fair queue that have the longest backlogs.

  fanlog queue tenants reports
  fanlog queue tenants reports --limit 1000 -o json`, func(s *session, args []string) error {
		info, err := s.queue(args[0])
		if err != nil {
			return err
		}
		if info.FairBy == nil {
			return api.ErrInvalid.Withf("queue %q has no tenants: set its fair_by first", args[0])
		}
		longest, all := jsonform.TenantPage{Tenants: []jsonform.Tenant{}}, 0
		for options, more := (jsonform.TenantOptions{Limit: api.MaxPull}), true; more; more = options.Cursor != "" {
			page, err := call(s, admin.ListTenants.HTTP(options, args[0]))
			if err != nil {
				return err
			}
			tenants := slices.Concat(longest.Tenants, page.Tenants)
			slices.SortFunc(tenants, func(a, b jsonform.Tenant) int {
				return cmp.Or(cmp.Compare(backlogOf(b), backlogOf(a)), cmp.Compare(a.Name, b.Name))
			})
			longest.Tenants, options.Cursor = jsonform.List(tenants[:min(len(tenants), limit)]), page.NextCursor
			all += len(page.Tenants)
		}
		if all > limit {
			defer note("these are %d of %d tenants: raise --limit for more", limit, all)
		}
		return s.show(longest, func(t *table) {
			t.row("TENANT", "PENDING", "ACTIVE", "DELAYED", "SCHEDULED", "FAILED")
			for _, tenant := range longest.Tenants {
				t.row(clip(tenant.Name), tenant.Pending, tenant.Active, tenant.Delayed, tenant.Scheduled, tenant.Failed)
			}
		})
	})
	aPositive.flag(cmd, &limit, "limit", "the most tenants to list (default 20)")
	return cmd
}

func backlogOf(t jsonform.Tenant) int64 {
	return t.Scheduled + t.Pending + t.Active + t.Delayed + t.Failed
}
