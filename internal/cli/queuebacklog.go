package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/protocol/wire"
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
		if len(options.IDs) == 0 && !options.All && options.ErrorContains+options.ErrorGroup+options.Where == "" {
			return usagef("say which messages to retry: give their ids, --error-contains TEXT, --where SELECTOR or --all")
		}
		options.Progress = progressIf(options.Where != "")
		return s.changeBacklog(admin.Retry.HTTP(options, args[0]), options.Progress, options.DryRun, "retried", "would retry")
	})
	cmd.Flags().BoolVar(&options.All, "all", false, "every failed message")
	aText.flag(cmd, &options.ErrorContains, "error-contains", "only those whose error has this text")
	addErrorGroupFlag(cmd, &options.ErrorGroup)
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
		if len(options.IDs) == 0 && !options.All && options.ErrorGroup+options.Where == "" {
			return usagef("say which messages to purge: give their ids, --where SELECTOR or --all")
		}
		if err := s.confirmPurge(args[0], &options); err != nil {
			return err
		}
		options.Progress = progressIf(options.Where != "" && options.AtMost == nil) // a bound is for one call
		return s.changeBacklog(admin.Purge.HTTP(options, args[0]), options.Progress, options.DryRun, "purged", "would purge")
	})
	cmd.Flags().BoolVar(&options.All, "all", false, "every unfinished message, or every one in --state")
	aState.flag(cmd, &options.State, "state", "only that state")
	aCount.setting(cmd, &options.AtMost, "at-most", "refuse if more than so many would go")
	addErrorGroupFlag(cmd, &options.ErrorGroup)
	addWhereFlag(cmd, &options.Where)
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "only count them")
	return confirming(cmd)
}

// confirmPurge asks only a person. In a script, --all or --where is itself the flag that accepts the loss.
func (s *session) confirmPurge(name string, purge *jsonform.PurgeOptions) error {
	options := *purge
	if len(options.IDs) > 0 || options.DryRun || !canAsk() {
		return nil
	}
	options.DryRun, options.Progress = true, progressIf(options.Where != "")
	found, err := s.countInSteps(admin.Purge.HTTP(options, name), options.Progress)
	if err != nil {
		return err
	}
	if purge.AtMost == nil && !s.flagIsOn("yes") {
		purge.AtMost = &found // the yes is to these, and not to what arrives while the question is open
	}
	if found == 0 {
		return nil
	}
	return s.confirm("purging queue %q discards %s", name, plural.Count(found, "message"))
}

func queueReplayCommand() *cobra.Command {
	var options jsonform.ReplayOptions
	cmd := command("replay QUEUE", `Add the stored messages of created topics that match the queue's filters.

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
			if err := s.confirm("queue %q drops its oldest when full, so a replay may discard its %s", info.Name, plural.Count(n, "unfinished message")); err != nil {
				return err
			}
		}
		return s.changeBacklog(admin.Replay.HTTP(options, args[0]), nil, false, "replayed", "")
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

// progressIf returns the start of a search, for a call that is one.
func progressIf(searches bool) *jsonform.Progress {
	if !searches {
		return nil
	}
	return new(jsonform.Progress)
}

// changeBacklog makes a call that counts messages. At is the progress that the request points to, or nil.
func (s *session) changeBacklog(request admin.HTTPRequest[jsonform.Count], at *jsonform.Progress, dryRun bool, did, would string) error {
	if dryRun {
		did = would
	}
	changed, err := s.countInSteps(request, at)
	if err != nil && changed > 0 {
		return fmt.Errorf("stopped after %s: %w", plural.Count(changed, "message"), err)
	} else if err != nil {
		return err
	}
	return s.say(jsonform.Count{Count: changed}, "%s %s", did, plural.Count(changed, "message"))
}

// countInSteps repeats a request until its search has ended. It counts what was done, also before a failure.
func (s *session) countInSteps(request admin.HTTPRequest[jsonform.Count], at *jsonform.Progress) (total int64, err error) {
	bar := progress{doing: "searching", inMessages: true}
	defer bar.clear()
	for {
		answer, err := call(s, request)
		if partial, ok := errors.AsType[*wire.PartialError](err); ok {
			return total + partial.Count, err
		}
		total += answer.Count
		if err != nil || answer.Progress == nil || answer.Progress.Cursor == "" {
			return total, err
		}
		*at = *answer.Progress
		bar.show(at.Examined, -1)
	}
}
