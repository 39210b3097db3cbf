package amqpform

import "encoding/binary"

// Properties are those of a message. One that is present may be empty, so Has says which are.
type Properties struct {
	Has Property

	ContentType, ContentEncoding string
	Headers                      Table
	DeliveryMode, Priority       uint8
	CorrelationID, ReplyTo       string
	Expiration, MessageID        string
	Timestamp                    uint64
	Type, UserID, AppID          string
	ClusterID                    string
}

// Property is a set of them.
type Property uint16

// The properties, in the order in which they follow their flags.
const (
	ContentType Property = 1 << (15 - iota)
	ContentEncoding
	Headers
	DeliveryMode
	Priority
	CorrelationID
	ReplyTo
	Expiration
	MessageID
	Time
	Type
	UserID
	AppID
	ClusterID
)

// text returns the field of a property that is a short string, and else nil.
func (p *Properties) text(which Property) *string {
	switch which {
	case ContentType:
		return &p.ContentType
	case ContentEncoding:
		return &p.ContentEncoding
	case CorrelationID:
		return &p.CorrelationID
	case ReplyTo:
		return &p.ReplyTo
	case Expiration:
		return &p.Expiration
	case MessageID:
		return &p.MessageID
	case Type:
		return &p.Type
	case UserID:
		return &p.UserID
	case AppID:
		return &p.AppID
	case ClusterID:
		return &p.ClusterID
	}
	return nil
}

// ParseProperties reads the flags and what follows them, and reports whether that made sense.
func ParseProperties(encoded string) (p Properties, ok bool) {
	r := Reader{Rest: encoded}
	p.Has = Property(r.Short())
	for which := ContentType; which >= ClusterID; which >>= 1 {
		switch p.Has & which {
		case 0:
		case Headers:
			p.Headers = r.Table()
		case DeliveryMode:
			p.DeliveryMode = r.Octet()
		case Priority:
			p.Priority = r.Octet()
		case Time:
			p.Timestamp = r.LongLong()
		default:
			*p.text(which) = r.ShortString()
		}
	}
	return p, r.Done()
}

// Append is the opposite of [ParseProperties].
func (p *Properties) Append(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, uint16(p.Has))
	for which := ContentType; which >= ClusterID; which >>= 1 {
		switch p.Has & which {
		case 0:
		case Headers:
			dst = AppendLongString(dst, p.Headers)
		case DeliveryMode:
			dst = append(dst, p.DeliveryMode)
		case Priority:
			dst = append(dst, p.Priority)
		case Time:
			dst = binary.BigEndian.AppendUint64(dst, p.Timestamp)
		default:
			dst = AppendShortString(dst, *p.text(which))
		}
	}
	return dst
}

// SetText sets a property that is a short string, unless the text is empty or too long for one.
func (p *Properties) SetText(which Property, text string) {
	if text != "" && len(text) <= MaxShort {
		p.Has, *p.text(which) = p.Has|which, text
	}
}

// SetHeader adds a header, or replaces it.
func (p *Properties) SetHeader(name string, v Value) {
	p.Has, p.Headers = p.Has|Headers, p.Headers.With(name, v)
}

// The headers that list more routing keys. No consumer sees the second.
const (
	CC  = "CC"
	BCC = "BCC"
)

// Copies yields the routing keys in a message's CC and BCC.
func (t Table) Copies(yield func(key string) bool) {
	for _, name := range [...]string{CC, BCC} {
		list, _ := t.Get(name)
		for item := range list.Items {
			if item.Type == TypeText && !yield(item.Data) {
				return
			}
		}
	}
}

// HasCopies reports whether there is a CC or a BCC.
func (t Table) HasCopies() bool {
	for name := range t.All {
		if name == CC || name == BCC {
			return true
		}
	}
	return false
}
