package cli

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// why holds the flags of "fanlog why".
type why struct{ jsonform.WhyParameters }

func whyCommand() *cobra.Command {
	var w why
	cmd := command("why [ID]", `Tell where a message went, and why not elsewhere.

Name the message by its id, or as the newest with a topic and a key. A topic
alone is a dry run: where would such a message go now?

  fanlog why "$(fanlog pub orders/eu/created hello -o json | jq -r .id)"
  fanlog why --topic orders/eu/created --key 1
  fanlog why --topic orders/eu/created --header tier:gold`, w.run)
	aText.flag(cmd, &w.Topic, "topic,t", "the message's topic")
	aKey.flag(cmd, &w.Key, "key,k", "the message's key")
	aHeader.list(cmd, &w.Headers, "header,H", "a header, for a dry run")
	aText.flag(cmd, &w.From, "from", "the publisher's label, for a dry run")
	aText.flag(cmd, &w.Queue, "queue,q", "only that queue's verdict")
	return cmd
}

func (w *why) run(s *session, args []string) error {
	if (len(args) == 0) == (w.Topic == "") {
		return usagef("say which message, with either an id or --topic")
	}
	ids, err := parseIDs(args, false)
	if err != nil {
		return usagef("%w; for a topic, write --topic before it", err)
	}
	w.ID = cmp.Or(ids...)
	return show(s, admin.GetWhy.HTTP(w.WhyParameters), func(t *table, e jsonform.Explanation) {
		if m := e.Message; m != nil {
			t.row("message", m.ID)
			t.row("topic", m.Topic)
			t.row("key", clip(string(m.KeyBytes())))
			t.row("value", clip(valueText(m.Value)))
			t.row("timestamp", m.Timestamp.Format(time.RFC3339))
		} else {
			t.row("dry run", w.Topic)
		}
		t.row("created topic", valueOr(&e.Log, "none"))
		t.row("subscribers now", e.Subscribers)
		if e.Refused {
			t.row("refused", "a queue that wants it is full, so nobody would get it")
		}
		t.row()
		if len(e.Queues) == 0 {
			t.row("there are no queues")
			return
		}
		t.row("QUEUE", "VERDICT")
		for _, verdict := range e.Queues {
			t.row(verdict.Queue, verdict.Summary)
		}
	})
}
