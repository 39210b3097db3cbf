package cli

import (
	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func queueAddFilterCommand() *cobra.Command {
	return command("add-filter QUEUE FILTER", `Add one filter to those that a queue has. A repeat changes nothing.

Exclusions, and an endpoint's filter, are set with "fanlog queue alter".

  fanlog queue add-filter billing 'refunds/#'`, amendFilters(admin.AddFilter.HTTP, "queue %q has the filter %s"))
}

func queueRemoveFilterCommand() *cobra.Command {
	return command("remove-filter QUEUE FILTER", `Remove one of a queue's filters, and keep the backlog. A repeat changes nothing.

  fanlog queue remove-filter billing 'refunds/#'`, amendFilters(admin.RemoveFilter.HTTP, "queue %q is without the filter %s"))
}

func amendFilters(amend func(jsonform.QueueFilter, ...string) admin.HTTPRequest[admin.Nothing], outcome string) func(*session, []string) error {
	return func(s *session, args []string) error {
		name, filter := args[0], args[1]
		if err := checkText(filter); err != nil {
			return err
		}
		return say(s, amend(jsonform.QueueFilter{Filter: filter}, name), outcome, name, filter)
	}
}
