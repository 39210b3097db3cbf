package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/cli/remote"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// pub holds the flags of "fanlog pub".
type pub struct {
	message jsonform.PublishQuery
	topic   string
	file    string
	lines   bool
	null    bool
}

func pubCommand() *cobra.Command {
	var p pub
	cmd := command("pub [TOPIC] [VALUE]", `Publish a message.

Without VALUE, all of --file or stdin is the value, byte for byte. With --lines,
each line of it that is not blank is a message.

With --queue the topic may be left out, so a lone argument is the value.

  fanlog pub orders/eu/created '{"id":1}' --key 1 --header tier:gold
  fanlog pub images/new --file cat.png
  tail -f app.log | fanlog pub logs/app --lines
  fanlog pub --queue reminders 'call back' --deliver-after 2h`, p.run)
	cmd.Aliases = []string{"publish"}
	p.addMessageFlags(cmd)
	m := &p.message
	cmd.Flags().BoolVarP(&p.lines, "lines", "l", false, "publish each line as a message")
	cmd.Flags().BoolVar(&p.null, "null", false, "publish a null value, which is a tombstone")
	aText.flag(cmd, &m.ReplyTo, "reply-to", "the topic to publish an answer to")
	aTime.flag(cmd, &m.Timestamp, "timestamp", "the publisher's own time, such as 2026-01-31T08:00:00Z")
	aNumber.setting(cmd, &m.Partition, "partition,p", "the partition of a created topic, whatever the key")
	aTime.flag(cmd, &m.DeliverAt, "deliver-at", "delay its delivery from queues until this time")
	aDuration.flag(cmd, &m.DeliverAfter, "deliver-after", "delay its delivery from queues for this long")
	aText.flag(cmd, &m.DedupID, "dedup-id", "an id by which the broker drops duplicates; --lines adds -1, -2 and so on")
	cmd.Flags().BoolVar(&m.RequireStored, "require-stored", false, "fail if no queue or created topic would keep it")
	cmd.Flags().BoolVar(&m.Retain, "retain", false, "keep it for new MQTT subscribers; an empty value removes what is kept")
	return cmd
}

// addMessageFlags adds those that a request has too.
func (p *pub) addMessageFlags(cmd *cobra.Command) {
	m := &p.message
	cmd.Flags().StringVarP(&p.file, "file", "f", "", "read the value from this `file`, or from stdin for -")
	aText.flag(cmd, &m.Queue, "queue,q", "send it to this queue alone, whatever its filters")
	aKey.flag(cmd, &m.Key, "key,k", "the key, which chooses the partition, and orders messages in a queue with --order key")
	aHeader.list(cmd, &m.Headers, "header,H", "a header")
	aText.flag(cmd, &m.From, "from", "a label for the publisher, which subscribers can exclude with --exclude-from")
	aText.flag(cmd, &m.CorrelationID, "correlation-id", "tells which request an answer belongs to")
	aDuration.flag(cmd, &m.TTL, "ttl", "how long it may wait in a queue, once due")
	aNumber.flag(cmd, &m.Priority, "priority", "from 0 to 9; the highest goes first")
}

// openValue takes the topic from the arguments, and opens the value.
func (p *pub) openValue(s *session, args []string) (io.ReadCloser, error) {
	if p.message.Queue == "" || len(args) == 2 || len(args) == 1 && p.file != "" {
		if len(args) == 0 || args[0] == "" {
			return nil, usagef("TOPIC is missing: write %s TOPIC [VALUE], or name a queue with --queue", s.cmd.CommandPath())
		}
		p.topic, args = args[0], args[1:]
	}
	if err := checkText(p.topic); err != nil {
		return nil, err
	}
	return p.input(s, args)
}

func (p *pub) run(s *session, args []string) error {
	if err := notBoth(s.cmd, "deliver-at", "deliver-after"); err != nil {
		return err
	}
	input, err := p.openValue(s, args)
	if err != nil {
		return err
	}
	defer input.Close()
	if p.lines {
		return p.publishLines(s, input)
	}
	value, err := readValue(input)
	if err != nil {
		return err
	}
	return p.publish(s, value)
}

func (p *pub) input(s *session, value []string) (io.ReadCloser, error) {
	switch {
	case p.null && (len(value) > 0 || p.file != "" || p.lines):
		return nil, usagef("--null is the value: leave out VALUE, --file and --lines")
	case p.null:
		return io.NopCloser(strings.NewReader("")), nil
	case s.cmd.Flags().Changed("file") && p.file == "":
		return nil, usagef("--file is empty: name a file, or - for stdin")
	case len(value) == 0:
		return open(s.ctx, p.file)
	case p.file != "":
		return nil, usagef("both VALUE and --file are given: keep one")
	}
	return io.NopCloser(strings.NewReader(value[0])), nil
}

// request sends values as the body, where JSON would be slow and could swell them past a limit.
func (p *pub) request(route string, query any, body []byte) remote.Request {
	request := remote.Post(body, append([]string{route}, strings.Split(p.topic, "/")...)...)
	request.Query = query
	return request
}

func (p *pub) publish(s *session, value []byte) error {
	result, err := remote.Call[jsonform.PublishResult](s.ctx, s.client, p.request("publish", jsonform.ValueQuery{PublishQuery: p.message, Null: p.null}, value))
	if err != nil {
		return err
	}
	if result.Unwanted() {
		note("warning: nobody got the message: %s", p.whyNobody())
	}
	return s.say(result, "%s", describeResult(result))
}

func (p *pub) whyNobody() string {
	if p.message.Queue != "" {
		return fmt.Sprintf("queue %q is full, and drops new messages", p.message.Queue)
	}
	return fmt.Sprintf(`no queue, subscriber or created topic took %q; "fanlog why --topic" tells why, and "fanlog queue create" makes a queue`, p.topic)
}

func describeResult(r jsonform.PublishResult) string {
	if r.Duplicate {
		return strings.TrimSpace("not published again: a duplicate " + r.ID.String())
	}
	text := strings.TrimSpace("published " + r.ID.String())
	text += fmt.Sprintf(" to %s and %s", plural.Count(r.Queues, "queue"), plural.Count(r.Subscribers, "subscriber"))
	if r.Partition != nil && r.Offset != nil {
		text += fmt.Sprintf(", at partition %d, offset %d", *r.Partition, *r.Offset)
	}
	return text
}
