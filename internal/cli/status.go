package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func statusCommand() *cobra.Command {
	return command("status", `Show the disk, the backlog, what needs attention, and what holds the most bytes.

It covers one namespace, and only the queues and topics that you may use. Only
an admin or a monitor sees the disk and the traffic of the namespace's shard.

  fanlog status
  fanlog status -o json | jq -e '.concerns == 0'`, func(s *session, _ []string) error {
		return show(s, admin.Status.HTTP(none), func(t *table, status jsonform.Status) {
			showTotals(t, status)
			showAttention(t, status)
			showQuotas(t, "QUOTA", status.Quotas)
			showQuotas(t, "YOUR QUOTA", status.UserQuotas)
			showLargest(t, "QUEUE", "PINNED", status.LargestQueues)
			showLargest(t, "TOPIC", "STORED", status.LargestTopics)
		})
	})
}

func showTotals(t *table, s jsonform.Status) {
	if server := s.Server; server != nil {
		t.row("up", roughAge(jsonform.Duration(max(1, s.Time.Sub(server.Started)))))
		used := fmt.Sprintf("%s of logs, %s of journal", roughSize(server.LogBytes), roughSize(server.JournalBytes))
		if server.Memory {
			t.row("memory", used+"; nothing is saved")
		} else {
			t.row("disk", fmt.Sprintf("%s, %s of state; %s free, of which %s is the reserve",
				used, roughSize(server.StateBytes), roughSize(server.FreeBytes), roughSize(server.MinFreeBytes)))
		}
		t.row("buffers", fmt.Sprintf("%s of %s", roughSize(server.BufferedBytes), roughSize(server.BufferedLimitBytes)))
		t.row("traffic", fmt.Sprintf("%s published, %d dropped by slow subscribers, %s",
			plural.Count(server.Published, "message"), server.SubscriberDrops, plural.Count(server.Connections, "connection")))
	}
	c := s.Counts
	t.row("namespace", fmt.Sprintf("%s, with %s and %s", s.Namespace, plural.Count(s.Queues, "queue"), plural.Count(s.Consumers, "consumer")))
	t.row("backlog", fmt.Sprintf("%d scheduled, %d pending, %d active, %d delayed, %d failed; %s pinned",
		c.Scheduled, c.Pending, c.Active, c.Delayed, c.Failed, roughSize(s.PinnedBytes)))
}

func showAttention(t *table, s jsonform.Status) {
	t.row()
	if s.Concerns == 0 {
		t.row("nothing needs attention")
		return
	}
	t.row("NEEDS ATTENTION", "WHY")
	for _, concern := range s.Attention {
		subject := cmp.Or(concern.Queue, "the disk")
		switch {
		case concern.Kind == api.ConcernUnreachable:
			subject = string(concern.Kind)
		case concern.Group != "":
			subject = "group " + concern.Group
		case concern.Schedule != "":
			subject = "schedule " + concern.Schedule
		}
		t.row(subject, concern.Detail)
	}
	if more := s.Concerns - len(s.Attention); more > 0 {
		t.row(fmt.Sprintf("and %d more", more))
	}
}

func showLargest(t *table, noun, held string, largest []jsonform.Usage) {
	if len(largest) == 0 {
		return
	}
	t.row()
	t.row(noun, held, "MESSAGES")
	for _, usage := range largest {
		t.row(usage.Name, roughSize(usage.Bytes), usage.Messages)
	}
}
