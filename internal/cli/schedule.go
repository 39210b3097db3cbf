package cli

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func scheduleCommand() *cobra.Command {
	return family("schedule", "Manage schedules: messages that the broker publishes at set times",
		scheduleSetCommand(), scheduleListCommand(), scheduleShowCommand(), scheduleRunCommand(),
		schedulePauseCommand(), scheduleResumeCommand(), scheduleDeleteCommand())
}

func scheduleSetCommand() *cobra.Command {
	var config jsonform.ScheduleConfig
	var headers []string
	m := &config.Message
	cmd := command("set SCHEDULE CRON [TOPIC] [VALUE]", `Create a schedule, or replace its settings.

CRON is five fields (minute, hour, day of the month, month, day of the week), or
@hourly, @daily, @weekly, @monthly, @yearly, or such as "@every 10s".

With --queue the topic may be left out, so a lone argument after CRON is the value.

  fanlog schedule set nightly '30 2 * * *' reports/daily '{"full":true}' --timezone Europe/Berlin
  fanlog schedule set sweep '@every 10m' --queue chores sweep --missed skip`, func(s *session, args []string) error {
		name, rest := args[0], args[2:]
		config.Cron = args[1]
		if m.Queue == "" && len(rest) == 0 {
			return usagef("TOPIC is missing: give one after CRON, or name a queue with --queue")
		} else if m.Queue == "" || len(rest) == 2 {
			m.Topic, rest = rest[0], rest[1:]
		}
		if len(rest) > 0 {
			m.Value = jsonform.FromValue([]byte(rest[0]))
		}
		parsed, err := jsonform.ParseHeaders(headers)
		if err := cmp.Or(err, checkText(config.Cron, m.Topic)); err != nil {
			return err
		}
		m.Headers = jsonform.Headers(parsed)
		return show(s, admin.PutSchedule.HTTP(jsonform.ScheduleReplacement{ScheduleConfig: config}, name), sayNext("is set"))
	})
	cmd.Aliases = []string{"create"}
	aText.flag(cmd, &config.Timezone, "timezone", "the zone of its times, such as Europe/Berlin (UTC)")
	oneOf(api.MissedOnce, api.MissedAll, api.MissedSkip).flag(cmd, &config.Missed, "missed", "what to publish for the times that passed during downtime (once)")
	aText.flag(cmd, &m.Queue, "queue,q", "send the message to this queue alone, whatever its filters")
	aKey.flag(cmd, &m.Key, "key,k", "the message's key")
	aHeader.list(cmd, &headers, "header,H", "a header")
	aText.flag(cmd, &m.From, "from", "the publisher's label")
	aDuration.flag(cmd, &m.TTL, "ttl", "how long the message may wait in a queue")
	aNumber.flag(cmd, &m.Priority, "priority", "from 0 to 9; the highest goes first")
	cmd.Flags().BoolVar(&m.RequireStored, "require-stored", false, "keep trying while no queue or created topic would keep it")
	cmd.Flags().BoolVar(&m.Retain, "retain", false, "keep it for new MQTT subscribers")
	return cmd
}

// sayNext says what has happened to a schedule, and when it is due.
func sayNext(happened string) func(*table, jsonform.ScheduleInfo) {
	return func(t *table, info jsonform.ScheduleInfo) {
		t.say("schedule %q %s; next: %s", info.Name, happened, nextTime(info))
	}
}

func nextTime(info jsonform.ScheduleInfo) string {
	if len(info.Next) == 0 {
		return "none while paused"
	}
	return inZoneOf(info, info.Next[0])
}

// inZoneOf words a time as a schedule's clocks show it.
func inZoneOf(info jsonform.ScheduleInfo, t time.Time) string {
	if zone, err := time.LoadLocation(info.Timezone); err == nil {
		t = t.In(zone)
	}
	return t.Format(time.RFC3339)
}

func targetOf(m jsonform.Message) string {
	if m.Queue != "" {
		return "queue " + m.Queue
	}
	return m.Topic
}

func scheduleListCommand() *cobra.Command {
	return command("list [PREFIX]", `List the schedules, with their next times.

  fanlog schedule list`, func(s *session, args []string) error {
		return showAll(s, admin.ListSchedules.HTTP, args, func(t *table, list jsonform.ScheduleList) {
			t.row("NAME", "CRON", "TO", "RUNS", "NEXT", "USER", "ERROR")
			for _, info := range list.Schedules {
				t.row(info.Name, info.Cron, targetOf(info.Message), info.Runs, nextTime(info), info.User, info.Error)
			}
		})
	})
}

func scheduleShowCommand() *cobra.Command {
	return command("show SCHEDULE", `Show a schedule's settings, and its next times.

  fanlog schedule show nightly`, func(s *session, args []string) error {
		return show(s, admin.ShowSchedule.HTTP(none, args[0]), func(t *table, info jsonform.ScheduleInfo) {
			t.row("name", info.Name)
			t.row("cron", info.Cron)
			t.row("timezone", info.Timezone)
			t.row("missed", string(info.Missed))
			m := info.Message
			t.row("message", messageLine(jsonform.Record{Topic: targetOf(m), Key: m.Key, Value: m.Value, Headers: m.Headers}))
			if info.User != "" {
				t.row("set by", info.User)
			}
			t.row("paused", info.Paused)
			t.row("runs", info.Runs)
			if !info.LastRun.IsZero() {
				t.row("last run", inZoneOf(info, info.LastRun))
			}
			if info.Error != "" {
				t.row("error", info.Error)
			}
			for _, next := range info.Next {
				t.row("next", inZoneOf(info, next))
			}
		})
	})
}

func scheduleRunCommand() *cobra.Command {
	return command("run SCHEDULE", `Publish a schedule's message now. Its next time stays as it is.

  fanlog schedule run nightly`, func(s *session, args []string) error {
		return show(s, admin.RunSchedule.HTTP(none, args[0]), func(t *table, r jsonform.PublishResult) { t.say("%s", describeResult(r)) })
	})
}

func schedulePauseCommand() *cobra.Command {
	return command("pause SCHEDULE", `Stop publishing a schedule's message, until it is resumed.

  fanlog schedule pause nightly`, func(s *session, args []string) error {
		return say(s, admin.PauseSchedule.HTTP(none, args[0]), "paused schedule %q", args[0])
	})
}

func scheduleResumeCommand() *cobra.Command {
	return command("resume SCHEDULE", `Resume a paused schedule. The times that it skipped are not published.

  fanlog schedule resume nightly`, func(s *session, args []string) error {
		return show(s, admin.ResumeSchedule.HTTP(none, args[0]), sayNext("runs again"))
	})
}

func scheduleDeleteCommand() *cobra.Command {
	return command("delete SCHEDULE", `Delete a schedule. What it has published stays.

  fanlog schedule delete nightly`, func(s *session, args []string) error {
		return s.remove(admin.DeleteSchedule.HTTP(none, args[0]), "schedule", args[0])
	})
}
