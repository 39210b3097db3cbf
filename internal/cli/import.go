package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/cli/remote"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// importer holds the flags and the progress of "fanlog import".
type importer struct {
	queue, topic string
	fromLine     int
	repartition  bool

	s *session
	// partitions counts those of the created topics met so far, and has 0 for other names.
	partitions map[string]int
	warned     bool

	batch                []jsonform.Exported
	lines                []int // of each message in the batch
	bytes                int
	imported, duplicates int
}

// lineError is what stops an import. All lines before it have been imported.
type lineError struct {
	line int
	error
}

func (e lineError) Unwrap() error { return e.error }

func importCommand() *cobra.Command {
	im := importer{partitions: map[string]int{}}
	cmd := command("import [FILE]", `Publish messages from JSON lines, such as those of "fanlog export".

Each goes back where it came from: into its queue alone, or to its topic and so to
every queue that matches. It keeps its key, value, headers and properties, and
starts with no attempts. The import stops at a line that is wrong, or that nothing
would keep, and names it. Without FILE it reads stdin.

  fanlog import failed.jsonl
  fanlog import failed.jsonl --queue billing-test
  zcat old.jsonl.gz | fanlog import --topic archive`, im.run)
	cmd.ValidArgsFunction = nil // so that a shell offers files
	aText.flag(cmd, &im.queue, "queue,q", "send every message to this queue alone")
	aText.flag(cmd, &im.topic, "topic,t", "replace the first level of each message's topic with this name")
	aPositive.flag(cmd, &im.fromLine, "from-line", "start at this line, to go on after a failure")
	cmd.Flags().BoolVar(&im.repartition, "repartition", false, "let each key choose its partition again")
	return cmd
}

func (im *importer) run(s *session, args []string) error {
	if err := notBoth(s.cmd, "queue", "topic"); err != nil {
		return err
	}
	path, read := strings.Join(args, ""), tally{bar: progress{doing: "importing"}, total: -1}
	input, err := open(s.ctx, path)
	if err != nil {
		return err
	}
	defer input.Close()
	if file, err := os.Stat(path); err == nil && file.Mode().IsRegular() {
		read.total = file.Size()
	}
	im.s = s
	last := max(im.fromLine-1, 0)
	err = eachLine(io.TeeReader(input, &read), func(number int, line []byte) error {
		last = max(last, number)
		return im.add(number, line)
	})
	if _, named := errors.AsType[lineError](err); err != nil && !named {
		err = lineError{last + 1, err}
	}
	if unsent := im.flush(); unsent != nil {
		err = unsent
	}
	read.bar.clear()
	return im.report(err)
}

func (im *importer) report(err error) error {
	done := plural.Count(im.imported, "message")
	stop, stopped := errors.AsType[lineError](err)
	switch {
	case errors.Is(err, api.ErrOutcomeUnknown):
		return fmt.Errorf("imported %s before line %d, and perhaps some from there on: %w", done, stop.line, err)
	case stopped && im.imported+im.duplicates == 0:
		return fmt.Errorf("line %d: %w; nothing was imported", stop.line, err)
	case stopped:
		return fmt.Errorf("line %d: %w; imported the %s before it, so go on with --from-line %[1]d", stop.line, err, done)
	case im.duplicates > 0:
		done += ", and left out " + plural.Count(im.duplicates, "duplicate")
	}
	return im.s.say(jsonform.LinesResult{Count: im.imported + im.duplicates, Duplicates: im.duplicates}, "imported %s", done)
}

func (im *importer) add(number int, line []byte) error {
	if number < im.fromLine {
		return nil
	}
	m, err := im.parse(line)
	if err != nil {
		return lineError{number, err}
	}
	im.batch, im.lines, im.bytes = append(im.batch, m), append(im.lines, number), im.bytes+len(line)
	if len(im.batch) < batchMessages && im.bytes < batchBytes {
		return nil
	}
	return im.flush()
}

func (im *importer) parse(line []byte) (jsonform.Exported, error) {
	var m jsonform.Exported
	if !utf8.Valid(line) {
		return m, errors.New("it is not UTF-8: save the file as UTF-8, and give other bytes as value_base64")
	}
	if err := jsonform.Decode(line, &m); err != nil {
		return m, err
	}
	if _, err := m.API(); err != nil {
		return m, err
	}
	// JSON's escapes could swell text sixfold, past the limit on a request.
	if value := m.ValueBytes(); len(value) > 0 {
		m.Value = jsonform.Value{ValueBase64: value}
	}
	m.RequireStored = true
	im.address(&m.Message)
	err := im.choosePartition(&m.Message)
	return m, err
}

// address applies --queue and --topic.
func (im *importer) address(m *jsonform.Message) {
	if im.queue != "" {
		m.Queue = im.queue
	}
	if m.Topic == "direct:"+m.Queue {
		m.Topic = "" // the broker gives it that again, and asks for no right to it
	}
	if im.topic != "" {
		first, _, _ := strings.Cut(m.Topic, "/")
		m.Queue, m.Topic = "", im.topic+m.Topic[len(first):]
	}
}

// choosePartition leaves a message in the partition that it had, if its topic has that one.
func (im *importer) choosePartition(m *jsonform.Message) error {
	if m.Partition == nil || m.Queue != "" || im.repartition {
		m.Partition = nil
		return nil
	}
	name, _, _ := strings.Cut(m.Topic, "/")
	if _, known := im.partitions[name]; !known && name != "" {
		info, err := im.s.topic(name)
		if err != nil && !errors.Is(err, api.ErrNotFound) {
			return err
		}
		im.partitions[name] = len(info.PartitionOffsets)
	}
	if *m.Partition < im.partitions[name] {
		return nil
	}
	if im.partitions[name] > 0 && !im.warned {
		note("warning: topic %q has no partition %d, so keys choose among those it has; --repartition does so for all", name, *m.Partition)
		im.warned = true
	}
	m.Partition = nil
	return nil
}

func (im *importer) flush() error {
	batch, lines := im.batch, im.lines
	im.batch, im.lines, im.bytes = nil, nil, 0
	if len(batch) == 0 {
		return nil
	}
	return im.send(batch, lines)
}

func batchOf(lines []jsonform.Exported) (batch jsonform.Batch) {
	for i := range lines {
		batch.Messages, batch.Envelopes = append(batch.Messages, lines[i].Message), append(batch.Envelopes, lines[i].Envelope)
	}
	return batch
}

// send publishes messages, all or none. If they are refused it sends them in halves, to find the line at fault.
func (im *importer) send(batch []jsonform.Exported, lines []int) error {
	// An interrupt waits for the answer, so that the report of it is exact.
	answer, err := remote.Call[jsonform.PublishResults](context.WithoutCancel(im.s.ctx), im.s.client, remote.Post(batchOf(batch), "publish"))
	if _, refused := errors.AsType[*api.Error](err); refused && !api.IsTransient(err) && len(batch) > 1 {
		half := len(batch) / 2
		if err := im.send(batch[:half], lines[:half]); err != nil {
			return err
		}
		return im.send(batch[half:], lines[half:])
	}
	if errors.Is(err, api.ErrNotStored) {
		err = errors.New("no queue or created topic would keep the message: create one, or name one with --queue or --topic")
	}
	if err != nil {
		return lineError{lines[0], err}
	}
	for _, result := range answer.Results {
		if result.Duplicate {
			im.duplicates++
		} else {
			im.imported++
		}
	}
	return nil
}
