package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func (q *queueSettings) addDeadLetterFlags(cmd *cobra.Command) {
	given := func() *jsonform.DeadLetter {
		q.DeadLetter = cmp.Or(q.DeadLetter, new(jsonform.DeadLetter))
		return q.DeadLetter
	}
	aText.add(cmd, "dead-letter-queue", `send dead letters to this queue ("" for none)`, func(name string) { given().Queue = name })
	aText.add(cmd, "dead-letter-topic", "publish dead letters to this topic", func(name string) { given().Topic = name })
	aText.add(cmd, "dead-letter-exchange", "publish dead letters to this exchange, each with its own routing key", func(name string) { given().Exchange = name })
	aText.add(cmd, "dead-letter-on", "which messages become dead letters: any of failed, expired and dropped, with commas (failed)", func(reasons string) {
		for reason := range strings.SplitSeq(reasons, ",") {
			given().On = append(given().On, api.DeadReason(strings.TrimSpace(reason)))
		}
	})
}

func showDeadLetter(t *table, d *jsonform.DeadLetter) {
	if d == nil {
		return
	}
	target := "queue " + d.Queue
	if d.Topic != "" {
		target = "topic " + d.Topic
	} else if d.Exchange != "" {
		target = "exchange " + d.Exchange
	}
	reasons := make([]string, len(d.On))
	for i, reason := range d.On {
		reasons[i] = string(reason)
	}
	t.row("dead-letter", target+", when "+strings.Join(reasons, " or "))
}
