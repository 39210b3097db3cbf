package cli

import (
	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func queueRetryCommand() *cobra.Command {
	var options jsonform.RetryOptions
	cmd := command("retry QUEUE [ID...]", `Make failed messages pending again, in this queue only.

They go back to their old place, with their attempts reset.

  fanlog queue retry billing --all
  fanlog queue retry billing --error-contains timeout --dry-run`, func(s *session, args []string) (err error) {
		options.IDs, err = parseIDs(args[1:], options.All)
		if err != nil {
			return err
		}
		if len(options.IDs) == 0 && !options.All && options.ErrorContains == "" && options.Where == "" {
			return usagef("say which messages to retry: give their ids, --error-contains TEXT, --where SELECTOR or --all")
		}
		return s.changeBacklog(admin.Retry.HTTP(options, args[0]), options.DryRun, "retried", "would retry")
	})
	cmd.Flags().BoolVar(&options.All, "all", false, "every failed message")
	aText.flag(cmd, &options.ErrorContains, "error-contains", "only those whose error has this text")
	addWhereFlag(cmd, &options.Where)
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "only count them")
	return cmd
}

func queuePurgeCommand() *cobra.Command {
	var options jsonform.PurgeOptions
	cmd := command("purge QUEUE [ID...]", `Remove messages from a queue, for good.

This is also how to cancel a scheduled message. "fanlog queue peek" lists the ids.
At a terminal, --all and --where ask first.

  fanlog queue purge billing --all --state failed
  fanlog queue purge billing --where "tenant = 'acme'" --dry-run`, func(s *session, args []string) (err error) {
		options.IDs, err = parseIDs(args[1:], options.All)
		if err != nil {
			return err
		}
		if len(options.IDs) == 0 && !options.All && options.Where == "" {
			return usagef("say which messages to purge: give their ids, --where SELECTOR or --all")
		}
		if err := s.confirmPurge(args[0], options); err != nil {
			return err
		}
		return s.changeBacklog(admin.Purge.HTTP(options, args[0]), options.DryRun, "purged", "would purge")
	})
	cmd.Flags().BoolVar(&options.All, "all", false, "every unfinished message, or every one in --state")
	aState.flag(cmd, &options.State, "state", "only that state")
	addWhereFlag(cmd, &options.Where)
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "only count them")
	return confirming(cmd)
}

// confirmPurge asks only a person. In a script, --all or --where is itself the flag that accepts the loss.
func (s *session) confirmPurge(name string, options jsonform.PurgeOptions) error {
	if len(options.IDs) > 0 || options.DryRun || !canAsk() {
		return nil
	}
	options.DryRun = true
	found, err := call(s, admin.Purge.HTTP(options, name))
	if err != nil || found.Count == 0 {
		return err
	}
	return s.confirm("purging queue %q discards %s", name, count(found.Count, "message"))
}

func queueReplayCommand() *cobra.Command {
	var options jsonform.ReplayOptions
	cmd := command("replay QUEUE", `Add what created topics have stored, and the queue's filters match.

A time is written 2026-01-31T08:00:00Z, as a date (UTC), or as a duration ago.

  fanlog queue replay billing --since 2h
  fanlog queue replay billing --since 2026-01-30 --until 2026-01-31`, func(s *session, args []string) error {
		if options.Since.IsZero() {
			return usagef("say where to start, as with --since 2h")
		}
		info, err := s.queue(args[0])
		if err != nil {
			return err
		}
		if n := unfinished(info.Counts); n > 0 && valueOr(info.Overflow, "") == string(api.OverflowDropOldest) {
			if err := s.confirm("queue %q drops its oldest when full, so a replay may discard its %s", info.Name, count(n, "unfinished message")); err != nil {
				return err
			}
		}
		return s.changeBacklog(admin.Replay.HTTP(options, args[0]), false, "replayed", "")
	})
	aMoment.flag(cmd, &options.Since, "since", "the start")
	aMoment.flag(cmd, &options.Until, "until", "the end (default now)")
	return confirming(cmd)
}

func parseIDs(texts []string, all bool) (ids []api.ID, err error) {
	if all && len(texts) > 0 {
		return nil, usagef("both ids and --all are given: keep one")
	}
	ids = make([]api.ID, len(texts))
	for i, text := range texts {
		ids[i], err = api.ParseID(text)
		if err != nil {
			return nil, err
		}
	}
	return ids, nil
}

func (s *session) changeBacklog(request admin.HTTPRequest[jsonform.Count], dryRun bool, did, would string) error {
	if dryRun {
		did = would
	}
	return show(s, request, func(t *table, changed jsonform.Count) { t.say("%s %s", did, count(changed.Count, "message")) })
}
