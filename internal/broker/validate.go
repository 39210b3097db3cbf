package broker

import (
	"cmp"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/size"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/storage/envelope"
)

// messageOverhead is what a message counts for beside its own bytes, so that the
// limit on a request also bounds the number of its messages.
const messageOverhead = 16

// checkMessages checks all that does not depend on the broker's state, and
// returns about how many bytes the messages will take.
func (b *Broker) checkMessages(messages []api.Message) (bytes int, err error) {
	limits := &b.options.Limits
	checked := "" // the last topic that passed
	for i := range messages {
		m := &messages[i]
		own, err := checkMessage(m, limits)
		if err == nil && m.Topic != checked {
			checked, err = m.Topic, checkTopic(m, limits)
		}
		if err != nil {
			return 0, machine.InBatch(err, i, len(messages))
		}
		bytes += own + messageOverhead
		if bytes > limits.RequestBytes {
			return 0, api.ErrTooLarge.Withf("the messages of one publish are past the limit request_bytes of %s: send them in smaller batches", size.Text(limits.RequestBytes))
		}
	}
	return bytes, nil
}

func checkTopic(m *api.Message, limits *api.Limits) error {
	if m.Topic == "" {
		return nil
	}
	return route.CheckTopic(m.Topic, *limits)
}

func checkMessage(m *api.Message, limits *api.Limits) (size int, err error) {
	headers := max(len(m.Envelope)-1, 0) + len(m.ReplyTo) + len(m.CorrelationID) // all are its properties
	listed := 0
	for _, h := range m.Headers {
		listed += len(h.Key) + len(h.Value) + 2
		if h.Key == "" || !utf8.ValidString(h.Key) {
			return 0, api.ErrInvalid.Withf("the header name %.64q is empty or not UTF-8: use plain text", h.Key)
		}
	}
	if envelope.IsAMQP(m.Envelope) { // which has them too
		headers = max(headers, listed)
	} else {
		headers += listed
	}
	switch {
	case m.Topic == "" && m.Queue == "":
		return 0, api.ErrInvalid.Withf("the message has no topic: give a topic, or a queue to send it to")
	case len(m.Value) > limits.ValueBytes:
		return 0, tooLarge("value", len(m.Value), "value_bytes", limits.ValueBytes)
	case len(m.Key) > limits.ValueBytes:
		return 0, tooLarge("key", len(m.Key), "value_bytes", limits.ValueBytes)
	case headers > limits.HeaderBytes:
		return 0, tooLarge("set of headers", headers, "header_bytes", limits.HeaderBytes)
	case len(m.From) > limits.NameBytes:
		return 0, tooLarge("sender's label (from)", len(m.From), "name_bytes", limits.NameBytes)
	case len(m.DedupID) > limits.NameBytes:
		return 0, tooLarge("dedup_id", len(m.DedupID), "name_bytes", limits.NameBytes)
	case m.From != "" && !utf8.ValidString(m.From):
		return 0, api.ErrInvalid.Withf("from is %q, which is not UTF-8: use plain text", m.From)
	case m.ReplyTo != "" && !utf8.ValidString(m.ReplyTo):
		return 0, api.ErrInvalid.Withf("reply_to is %.200q, which is not UTF-8: give the topic to answer to", m.ReplyTo)
	case m.Priority < 0 || m.Priority > math.MaxUint8 || (m.Priority > api.MaxPriority && !envelope.IsAMQP(m.Envelope)):
		return 0, api.ErrInvalid.Withf("priority cannot be %d: it must be from 0 to %d", m.Priority, api.MaxPriority)
	case m.TTL < 0:
		return 0, api.ErrInvalid.Withf("ttl cannot be %v: it must not be negative", m.TTL)
	case m.DeliverAfter < 0:
		return 0, api.ErrInvalid.Withf("deliver_after cannot be %v: it must not be negative", m.DeliverAfter)
	case m.DeliverAfter > 0 && !m.DeliverAt.IsZero():
		return 0, api.ErrInvalid.Withf("deliver_after and deliver_at both say when the message is due: give one or the other")
	case m.Retain && isReply(m):
		return 0, api.ErrInvalid.Withf("a reply goes only to whoever asked, so it cannot be retained: leave out retain")
	case m.Queue != "" && m.Retain:
		return 0, api.ErrInvalid.Withf("a message that is sent to a queue by name cannot be retained, so queue and retain conflict: give one or the other")
	case m.Queue != "" && m.Partition != nil:
		return 0, api.ErrInvalid.Withf("a message that is sent to a queue by name goes to no partition, so queue and partition conflict: give one or the other")
	}
	return len(m.Topic) + len(m.Queue) + len(m.Key) + len(m.Value) + headers + len(m.From) + len(m.DedupID), nil
}

func tooLarge(what string, bytes int, limit string, bound int) error {
	return api.ErrTooLarge.Withf("the %s has %d bytes, past the limit %s of %s: send less, or raise the limit", what, bytes, limit, size.Text(bound))
}

// checkName checks the name of a queue, a group or a consumer: any text that
// can be shown on one line.
func (b *Broker) checkName(what, name string) error {
	switch limit := b.options.Limits.NameBytes; {
	case name == "":
		return api.ErrInvalid.Withf("the %s's name is empty: give one", what)
	case len(name) > limit:
		return api.ErrTooLarge.Withf("the %s's name has %d bytes, past the limit name_bytes of %d: shorten it", what, len(name), limit)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return api.ErrInvalid.Withf("the %s's name %q has a control character or is not UTF-8: use plain text", what, name)
	case name == "." || name == "..":
		return api.ErrInvalid.Withf("a %s cannot be named %q, which has a meaning in paths: choose another name", what, name)
	}
	return nil
}

// checkPlainName checks the name of a created topic or a namespace, which must
// also do as part of a file's name.
func (b *Broker) checkPlainName(what, name string) error {
	if err := b.checkName(what, name); err != nil {
		return err
	}
	for _, r := range name {
		if r >= utf8.RuneSelf || (!unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '_' && r != '.') {
			return api.ErrInvalid.Withf(`the %s's name %q has %q: use only letters, digits, "-", "_" and "."`, what, name, r)
		}
	}
	return nil
}

// resolveLimit checks how many messages a call asks for.
func resolveLimit(limit, fallback int) (int, error) {
	switch {
	case limit < 0:
		return 0, api.ErrInvalid.Withf("limit cannot be %d: it must not be negative", limit)
	case limit > api.MaxPull:
		return 0, api.ErrTooLarge.Withf("limit cannot be %d: one call gives at most %d messages", limit, api.MaxPull)
	case limit == 0:
		return fallback, nil
	}
	return limit, nil
}

// compileNew holds a caller's filters to the limits and the reserved prefixes, as stored ones are not.
func compileNew(spec route.Spec, limits api.Limits) (*route.Selector, error) {
	if err := cmp.Or(spec.Check(limits), route.CheckPrefixes(spec.Syntax, spec.Filters...)); err != nil {
		return nil, err
	}
	return route.Compile(spec)
}
