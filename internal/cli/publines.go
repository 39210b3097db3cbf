package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/cli/remote"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// A batch is sent at either bound, and whenever the input may have to be waited for.
const (
	batchMessages = 10_000
	batchBytes    = 1 << 20
)

// lineBatcher publishes lines in order, each batch wholly or not at all.
type lineBatcher struct {
	*pub
	s      *session
	source io.Reader
	shared int // the bytes of the key and the headers, which each line repeats

	batch       []byte
	messages    int
	first, last int   // the lines of the batch
	err         error // why the batch could not be sent

	sent, sentThrough    int // how many messages, up to which line
	duplicates, unwanted int
}

func (p *pub) publishLines(s *session, input io.Reader) error {
	b := &lineBatcher{pub: p, s: s, source: input, shared: len(p.topic) + len(p.message.KeyBytes()) + len(strings.Join(p.message.Headers, ""))}
	err := eachLine(b, b.add)
	if err == nil {
		err = b.flush()
	}
	switch {
	case errors.Is(err, api.ErrOutcomeUnknown):
		return fmt.Errorf("published %s before line %d; of lines %[2]d to %d: %w", plural.Count(b.sent, "message"), b.first, b.last, err)
	case err != nil && b.sent > 0:
		return fmt.Errorf("published %s, up to line %d, and none after: %w", plural.Count(b.sent, "message"), b.sentThrough, err)
	case err != nil:
		return fmt.Errorf("published nothing: %w", err)
	case s.format == formatJSON:
		return nil
	case b.duplicates > 0:
		return s.say(nil, "published %s, and left out %s", plural.Count(b.sent-b.duplicates, "message"), plural.Count(b.duplicates, "duplicate"))
	}
	return s.say(nil, "published %s", plural.Count(b.sent, "message"))
}

// Read sends what has gathered before it reads on, so that no line waits for the next.
func (b *lineBatcher) Read(p []byte) (int, error) {
	if err := b.flush(); err != nil {
		return 0, err
	}
	return b.source.Read(p)
}

func (b *lineBatcher) add(number int, line []byte) error {
	if b.messages == 0 {
		// A blank line keeps the door from taking the start of a value for a byte order mark.
		b.batch, b.first = []byte{'\n'}, number
	}
	b.batch, b.messages, b.last = append(append(b.batch, line...), '\n'), b.messages+1, number
	if b.messages < batchMessages && len(b.batch)+b.messages*b.shared < batchBytes {
		return nil
	}
	return b.flush()
}

func (b *lineBatcher) flush() error {
	if b.err == nil && b.messages > 0 {
		b.err = b.send()
	}
	return b.err
}

func (b *lineBatcher) send() error {
	query := jsonform.LinesQuery{PublishQuery: b.message, DedupFrom: b.sent + 1, Results: b.s.format == formatJSON}
	request := b.request("publish-lines", query, b.batch)
	// An interrupt waits for the answer, so that the report of it is exact.
	answer, err := remote.Call[jsonform.LinesResult](context.WithoutCancel(b.s.ctx), b.s.client, request)
	if err != nil {
		return err
	}
	if answer.Unwanted > 0 && b.unwanted == 0 {
		note("warning: nobody gets these messages: %s", b.whyNobody())
	}
	b.sent, b.sentThrough, b.messages = b.sent+b.messages, b.last, 0
	b.duplicates, b.unwanted = b.duplicates+answer.Duplicates, b.unwanted+answer.Unwanted
	for _, result := range answer.Results {
		if err := b.s.json(result); err != nil {
			return err
		}
	}
	return nil
}
