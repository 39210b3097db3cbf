package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func quotaCommand() *cobra.Command {
	return family("quota", "Limit how much of the broker a namespace may use", quotaShowCommand(), quotaSetCommand())
}

// quotaFlags holds the quotas of a namespace or a role.
type quotaFlags struct {
	storedBytes, publishRate string
	queues, connections      int
}

var quotaFlagNames = []string{"stored-bytes", "max-queues", "connections", "publish-rate"}

func (f *quotaFlags) add(cmd *cobra.Command, whose string) {
	cmd.Flags().StringVar(&f.storedBytes, "stored-bytes", "", "the most that "+whose+" may store, such as 10GiB, or 0 for no limit")
	cmd.Flags().IntVar(&f.queues, "max-queues", 0, "the most queues that "+whose+" may have, or 0 for no limit")
	cmd.Flags().IntVar(&f.connections, "connections", 0, "the most connections that "+whose+" may have, or 0 for no limit")
	cmd.Flags().StringVar(&f.publishRate, "publish-rate", "", "the messages that "+whose+" may publish, such as 100/s, or 0 for no limit")
}

func hasQuotaFlags(cmd *cobra.Command) bool {
	return slices.ContainsFunc(quotaFlagNames, cmd.Flags().Changed)
}

func (f *quotaFlags) apply(cmd *cobra.Command, q *jsonform.Quotas) (err error) {
	override(&q.Queues, f.queues, cmd.Flags().Changed("max-queues"))
	override(&q.Connections, f.connections, cmd.Flags().Changed("connections"))
	if cmd.Flags().Changed("publish-rate") {
		err = q.PublishRate.UnmarshalText([]byte(f.publishRate))
	}
	if cmd.Flags().Changed("stored-bytes") {
		err = cmp.Or(err, q.StoredBytes.UnmarshalText([]byte(f.storedBytes)))
	}
	return err
}

func quotaShowCommand() *cobra.Command {
	return command("show", `Show the namespace's quotas, and how much of them is used.

  fanlog quota show --namespace acme`, func(s *session, _ []string) error {
		return show(s, admin.ShowQuotas.HTTP(none), func(t *table, status jsonform.QuotaStatus) { quotaTable(t, "QUOTA", status) })
	})
}

func quotaSetCommand() *cobra.Command {
	var flags quotaFlags
	cmd := command("set", `Set the namespace's quotas. Each flag replaces one, and the others stay.

Publishers that are too fast are throttled. The other quotas refuse what exceeds
them. Nothing is removed. For a role's users, see "fanlog role alter".

  fanlog quota set --namespace acme --stored-bytes 10GiB --publish-rate 1000/s
  fanlog quota set --namespace acme --max-queues 100 --connections 0`, func(s *session, _ []string) error {
		if !hasQuotaFlags(s.cmd) {
			return usagef("there is nothing to change: give a quota, such as --publish-rate")
		}
		status, err := call(s, admin.ShowQuotas.HTTP(none))
		if err == nil {
			err = flags.apply(s.cmd, &status.Quotas)
		}
		if err != nil {
			return err
		}
		return show(s, admin.PutQuotas.HTTP(status), func(t *table, status jsonform.QuotaStatus) { quotaTable(t, "QUOTA", status) })
	})
	flags.add(cmd, "it")
	return cmd
}

func quotaTable(t *table, title string, s jsonform.QuotaStatus) {
	bound := func(isSet bool, text string) string {
		if isSet {
			return text
		}
		return "none"
	}
	t.row(title, "BOUND", "USED")
	t.row("stored_bytes", bound(s.StoredBytes > 0, s.StoredBytes.String()), roughSize(s.Used.StoredBytes))
	t.row("queues", bound(s.Queues > 0, fmt.Sprint(s.Queues)), fmt.Sprint(s.Used.Queues))
	t.row("connections", bound(s.Connections > 0, fmt.Sprint(s.Connections)), fmt.Sprint(s.Used.Connections))
	t.row("publish_rate", bound(s.PublishRate != "", string(s.PublishRate)), fmt.Sprintf("slowed %s", plural.Count(s.Used.Throttled, "time")))
}

// showQuotas is a part of the status.
func showQuotas(t *table, title string, s *jsonform.QuotaStatus) {
	if s != nil {
		t.row()
		quotaTable(t, title, *s)
	}
}

// quotasText is for a role's row.
func quotasText(q jsonform.Quotas) string {
	var parts []string
	if q.StoredBytes > 0 {
		parts = append(parts, q.StoredBytes.String())
	}
	if q.Queues > 0 {
		parts = append(parts, plural.Count(q.Queues, "queue"))
	}
	if q.Connections > 0 {
		parts = append(parts, plural.Count(q.Connections, "connection"))
	}
	if q.PublishRate != "" {
		parts = append(parts, string(q.PublishRate))
	}
	return strings.Join(parts, ", ")
}
