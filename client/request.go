package client

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// request is a command for a pooled connection.
type request struct {
	words []string
	// changes marks one that must not be sent twice. Any other is tried again
	// if its connection breaks.
	changes bool
	// waits marks one that may take long.
	waits bool
	// impatient marks one whose "unavailable" is an answer, and not to be waited out.
	impatient bool
	// room, unless nil, is where the reply goes.
	room *[]byte
	err  error // why it cannot be sent
}

// command starts a request that changes nothing.
func command(words ...string) *request { return &request{words: words} }

// change starts a request that is sent at most once.
func change(words ...string) *request { return &request{words: words, changes: true} }

func (r *request) add(words ...string) *request {
	r.words = append(r.words, words...)
	return r
}

// with adds a word of JSON.
func (r *request) with(form any) *request {
	text, err := json.Marshal(form)
	if err != nil {
		r.err = cmp.Or[error](r.err, api.ErrInvalid.Withf("the arguments of %s cannot be sent: %v", r.words[0], err))
	}
	// Package json writes this escape only in place of a byte that is not UTF-8.
	if bytes.Contains(bytes.ReplaceAll(text, []byte(`\\`), nil), []byte(`\ufffd`)) {
		r.err = cmp.Or[error](r.err, api.ErrInvalid.Withf("a filter, name or header condition of %s is not UTF-8: use only text there", r.words[0]))
	}
	return r.add(string(text))
}

func (r *request) waiting(waits bool) *request {
	r.waits = waits
	return r
}

// triesAgainAfter tells a refusal that has changed nothing, and that the broker
// may not give once it is back, or once an outlived token is replaced.
func (r *request) triesAgainAfter(refusal error, outlived bool) bool {
	_, partial := errors.AsType[*wire.PartialError](refusal)
	return (goingAway(refusal) || outlived) && !errors.Is(refusal, api.ErrOutcomeUnknown) && !partial && !r.impatient
}

func (r *request) encode() []byte {
	var w wire.Writer
	w.Strings(r.words...)
	return w.Buf
}

// recordsAnd reads a reply of packed records, into buf if that has room, and one more value.
func recordsAnd(buf []api.Record, reply wire.Reply) ([]api.Record, wire.Reply, error) {
	if len(reply.Items) < 2 {
		return nil, wire.Reply{}, unreadable(fmt.Errorf("it has %d parts, not 2", len(reply.Items)))
	}
	records, err := wire.ParseRecordsInto(buf, reply.Items[0].Bytes)
	return records, reply.Items[1], unreadable(err)
}
