package packet

import (
	"encoding/binary"
	"strings"
)

// SharePrefix starts the filter of a shared subscription.
const SharePrefix = "$share/"

// Subscribe is a SUBSCRIBE or an UNSUBSCRIBE.
type Subscribe struct {
	ID ID
	// SubscriptionID is 0 if there is none.
	SubscriptionID uint32
	Requests       []Request
}

// Request is one filter of a [Subscribe]. In an UNSUBSCRIBE it has no options.
type Request struct {
	Filter                     string
	QoS                        uint8
	NoLocal, RetainAsPublished bool
	RetainHandling             RetainHandling
}

// RetainHandling says when a subscription is sent the retained messages.
type RetainHandling uint8

// The kinds of retain handling.
const (
	RetainAlways RetainHandling = iota
	RetainIfNew
	RetainNever
)

// ParseSubscribe reads a SUBSCRIBE or an UNSUBSCRIBE into memory of its own. It
// refuses one with more than limit filters, and leaves their wildcards unchecked.
func ParseSubscribe(v Version, f Frame, limit int) (Subscribe, error) {
	r := f.open(v)
	s := Subscribe{ID: r.id()}
	allowed := ofSubscribe
	if f.Type == TypeUnsubscribe {
		allowed = 0
	}
	r.properties(allowed, func(p property) { s.SubscriptionID = max(s.SubscriptionID, p.number) })
	if !r.more() {
		r.fail(ProtocolError, "it has no filter") // [MQTT-3.8.3-2] [MQTT-3.10.3-2]
	}
	for r.more() {
		request := Request{Filter: strings.Clone(r.text())}
		if f.Type == TypeSubscribe {
			r.options(&request)
		}
		if request.Filter == "" {
			r.fail(ProtocolError, "a filter is empty") // [MQTT-4.7.3-1]
		} else if len(s.Requests) == limit {
			r.fail(QuotaExceeded, "it has more filters than a client may have")
		}
		s.Requests = append(s.Requests, request)
	}
	return s, r.finish()
}

// options reads a byte of: reserved:2  retain handling:2  as published:1  no local:1  QoS:2.
func (r *reader) options(into *Request) {
	b := r.byte()
	into.QoS, into.NoLocal, into.RetainAsPublished, into.RetainHandling = b&3, b&4 != 0, b&8 != 0, RetainHandling(b>>4&3)
	switch {
	case b>>6 != 0 || (r.version != V5 && b>>2 != 0):
		r.fail(Malformed, "a reserved option is set") // [MQTT-3.8.3-5]
	case into.QoS == 3 || into.RetainHandling > RetainNever:
		r.fail(ProtocolError, "it asks for QoS 3 or retain handling 3")
	case into.NoLocal && strings.HasPrefix(into.Filter, SharePrefix):
		r.fail(ProtocolError, "a shared subscription cannot have No Local") // [MQTT-3.8.3-4]
	}
}

// AppendSuback appends a SUBACK or an UNSUBACK, with a reason for each filter.
// That of a subscription which is granted is its QoS.
func (p Peer) AppendSuback(dst []byte, t Type, id ID, reasons []Reason, text string) []byte {
	body := binary.BigEndian.AppendUint16(nil, uint16(id))
	if p.Terse {
		text = ""
	}
	if p.Version == V5 {
		body = appendProperties(body, p.explain(text, len(body)+len(reasons)))
	}
	for _, reason := range reasons {
		if p.Version == V5 {
			body = append(body, byte(reason))
		} else if t == TypeSuback {
			body = append(body, byte(min(reason, Unspecified)))
		}
	}
	return append(appendHeader(dst, t, 0, len(body)), body...)
}
