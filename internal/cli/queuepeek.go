package cli

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// peek holds the flags of "fanlog queue peek".
type peek struct{ jsonform.BrowseOptions }

func queuePeekCommand() *cobra.Command {
	p := peek{jsonform.BrowseOptions{Limit: 20}}
	cmd := command("peek QUEUE", `List a queue's messages without changing them.

The table shortens values and errors; -o json has all, with each message's history.

  fanlog queue peek billing
  fanlog queue peek billing --where '$value.order.id = 1042'
  fanlog queue peek billing --state failed --limit 100 -o json`, p.run)
	cmd.Annotations = printsValues
	aState.flag(cmd, &p.State, "state", "only that state")
	aKey.flag(cmd, &p.Key, "key,k", "only messages with this key")
	addErrorGroupFlag(cmd, &p.ErrorGroup)
	addWhereFlag(cmd, &p.Where)
	aPositive.flag(cmd, &p.Limit, "limit", "the most messages to list (default 20)")
	aText.flag(cmd, &p.Cursor, "cursor", "go on where an earlier list stopped")
	return cmd
}

func (p *peek) run(s *session, args []string) error {
	all, err := p.browse(s, args[0])
	if err != nil {
		return err
	}
	if all.NextCursor != "" && s.format != formatJSON {
		defer note("there may be more: raise --limit, or go on with --cursor %s", all.NextCursor)
	}
	if s.format == formatRaw {
		for _, m := range all.Messages {
			if err := s.message(m.Record); err != nil {
				return err
			}
		}
		return nil
	}
	return s.show(all, func(t *table) {
		t.row("ID", "STATE", "ATTEMPT", "TOPIC", "KEY", "VALUE", "NOTE")
		for _, m := range all.Messages {
			t.row(m.ID, m.State, m.Attempt, clip(m.Topic), clip(string(m.KeyBytes())), clip(valueText(m.Value)), standingNote(m.Standing))
		}
	})
}

// browse joins pages up to the limit, since any page may be short.
func (p *peek) browse(s *session, queue string) (jsonform.BrowsePage, error) {
	all := jsonform.BrowsePage{Messages: []jsonform.QueuedMessage{}, NextCursor: p.Cursor}
	bar := progress{doing: "searching", inMessages: true}
	defer bar.clear()
	for {
		options := p.BrowseOptions
		options.Cursor, options.Limit = all.NextCursor, min(p.Limit-len(all.Messages), api.MaxPull)
		page, err := call(s, admin.GetMessages.HTTP(jsonform.BrowseQuery{BrowseOptions: options}, queue))
		all.Messages, all.NextCursor = append(all.Messages, page.Messages...), page.NextCursor
		all.Skipped += page.Skipped
		if err != nil || all.NextCursor == "" || len(all.Messages) >= p.Limit {
			return all, err
		}
		bar.show(int64(all.Skipped+len(all.Messages)), -1)
	}
}

// standingNote is what most needs knowing of a message in its state.
func standingNote(m jsonform.Standing) string {
	switch {
	case m.State == api.StateScheduled && m.Error != "":
		return "due " + m.Until.Format(time.RFC3339) + ", after " + clip(m.Error)
	case m.State == api.StateScheduled:
		return "due " + m.Until.Format(time.RFC3339)
	case m.State == api.StateActive && m.Until.IsZero():
		return "with " + m.Consumer + " until its channel closes"
	case m.State == api.StateActive, m.State == api.StateDelayed:
		return "with " + cmp.Or(m.Consumer, "a consumer") + " until " + m.Until.Format(time.RFC3339)
	case m.Blocked:
		return "waits behind its key"
	}
	return clip(m.Error)
}
