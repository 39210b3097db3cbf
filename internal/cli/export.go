package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/cli/remote"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// exporter holds the flags and the progress of "fanlog export".
type exporter struct {
	queue, topic string
	state        api.State
	query        jsonform.ReadQuery

	s                *session
	lines            output
	bar              progress
	written, damaged int
}

func exportCommand() *cobra.Command {
	e := exporter{bar: progress{doing: "exporting", inMessages: true}}
	cmd := command("export [FILE]", `Write a queue's or a created topic's messages as JSON lines, or the definitions.

Nothing is changed or consumed, and "fanlog import" reads the lines back, byte for
byte. They go to stdout, or to a new FILE, which appears only once it is whole.
For a queue it writes every unfinished message: pause the queue for an exact copy.

With --definitions it writes the set-up as YAML for "fanlog apply": that of all
namespaces, or of the one that is named. Each secret is written as ${NAME}.

  fanlog export --definitions > broker.yaml
  fanlog export --queue billing --state failed failed.jsonl
  fanlog export --topic orders --since 24h --where 'version = 1' | gzip > old.jsonl.gz`, e.run)
	cmd.ValidArgsFunction = nil // so that a shell offers files
	cmd.Flags().Bool("definitions", false, "export topics, queues, roles and the rest, and no message")
	aText.flag(cmd, &e.queue, "queue,q", "the queue to export")
	aText.flag(cmd, &e.topic, "topic,t", "the created topic to export")
	aState.flag(cmd, &e.state, "state", "for a queue, only messages in that state")
	aMoment.flag(cmd, &e.query.Since, "since", "for a topic, only messages since a time, or a duration ago")
	addWhereFlag(cmd, &e.query.Where)
	return cmd
}

func (e *exporter) run(s *session, args []string) (err error) {
	if s.flagIsOn("definitions") {
		return exportDefinitions(s, args)
	}
	if (e.queue == "") == (e.topic == "") {
		return usagef("say what to export, with one of --queue NAME, --topic NAME and --definitions")
	}
	if err := cmp.Or(notBoth(s.cmd, "queue", "since"), notBoth(s.cmd, "topic", "state")); err != nil {
		return err
	}
	e.s = s
	if len(args) == 0 || args[0] == "-" {
		err = e.writeTo(s.stdout)
	} else {
		err = writeNewFile(args[0], func(f *os.File) error { return e.writeTo(f) })
	}
	if err != nil {
		return err
	}
	if e.damaged > 0 {
		return fmt.Errorf(`exported %s, but left out %d that cannot be read: see "fanlog status"`, plural.Count(e.written, "message"), e.damaged)
	}
	note("exported %s", plural.Count(e.written, "message"))
	return nil
}

func (e *exporter) writeTo(to io.Writer) error {
	defer e.bar.clear()
	buffered := bufio.NewWriterSize(to, readSize)
	e.lines.stdout = buffered
	export := e.exportTopic
	if e.queue != "" {
		export = e.exportQueue
	}
	return cmp.Or(export(), buffered.Flush())
}

func (e *exporter) write(line jsonform.Exported) error {
	e.written++
	return e.lines.json(line)
}

func (e *exporter) exportQueue() error {
	info, err := e.s.queue(e.queue)
	if err != nil {
		return err
	}
	if info.Consumers > 0 && !info.Paused {
		note(`warning: queue %q has consumers, so messages may be missed or repeated: "fanlog queue pause" it first`, e.queue)
	}
	// Those that hold a key come before those that wait behind it, so that an import keeps their order.
	states, n := []api.State{api.StateFailed, api.StateDelayed, api.StateActive, api.StateScheduled, api.StatePending}, info.Counts
	total := unfinished(n)
	if e.state != "" {
		states, total = []api.State{e.state}, map[api.State]int64{
			api.StateFailed: n.Failed, api.StateDelayed: n.Delayed, api.StateActive: n.Active,
			api.StateScheduled: n.Scheduled, api.StatePending: n.Pending, api.StateCompleted: n.Completed,
		}[e.state]
	}
	var done int64
	for _, state := range states {
		options := jsonform.BrowseOptions{State: state, Where: e.query.Where, Limit: api.MaxPull, Extras: true}
		for more := true; more; more = options.Cursor != "" {
			page, err := call(e.s, admin.GetMessages.HTTP(jsonform.BrowseQuery{BrowseOptions: options}, e.queue))
			if err := cmp.Or(err, e.writeQueued(&page)); err != nil {
				return err
			}
			options.Cursor, done = page.NextCursor, done+int64(len(page.Messages)+page.Skipped)
			e.bar.show(min(done, total), total)
		}
	}
	return nil
}

func (e *exporter) writeQueued(page *jsonform.BrowsePage) error {
	now := time.Now()
	for i, m := range page.Messages {
		if m.Topic == "" {
			e.damaged++
		} else if err := e.write(m.ExportFrom(e.queue, page.Extras[i], now)); err != nil {
			return err
		}
	}
	return nil
}

// exportTopic writes each partition in turn, up to the end that it has now.
func (e *exporter) exportTopic() error {
	info, err := e.s.topic(e.topic)
	if err != nil {
		return err
	}
	e.query.Since, e.query.Limit, e.query.Extras = jsonform.FromTime(e.query.Since.Time()), api.MaxPull, true
	var done, total int64
	for _, p := range info.PartitionOffsets {
		total += p.Latest - p.Earliest
	}
	for partition := range len(info.PartitionOffsets) {
		stored := info.PartitionOffsets[partition]
		err := e.exportPartition(partition, stored.Latest, func(next int64) { e.bar.show(done+next-stored.Earliest, total) })
		if errors.Is(err, api.ErrOffsetOutOfRange) {
			return fmt.Errorf("retention has overtaken the export: %w", err)
		} else if err != nil {
			return err
		}
		done += stored.Latest - stored.Earliest
	}
	return nil
}

func (e *exporter) exportPartition(partition int, end int64, reached func(next int64)) error {
	for query := e.query; ; {
		page, err := remote.Call[jsonform.ReadPage](e.s.ctx, e.s.client, remote.Get(query, "topics", e.topic, "partitions", strconv.Itoa(partition), "messages"))
		for i := 0; err == nil && i < len(page.Messages) && *page.Messages[i].Offset < end; i++ {
			err = e.write(page.Messages[i].Export(page.Extras[i]))
		}
		if err != nil || page.NextOffset >= end {
			return err
		}
		reached(page.NextOffset)
		query.Since, query.Offset = jsonform.Moment{}, new(jsonform.Offset(page.NextOffset))
	}
}
