package packet

// The properties of MQTT 5. A list of them is its length as a varint, and then
// each one's identifier and value.
const (
	propPayloadFormat    = 0x01
	propMessageExpiry    = 0x02
	propContentType      = 0x03
	propResponseTopic    = 0x08
	propCorrelationData  = 0x09
	propSubscriptionID   = 0x0B
	propSessionExpiry    = 0x11
	propAssignedClientID = 0x12
	propServerKeepAlive  = 0x13
	propAuthMethod       = 0x15
	propAuthData         = 0x16
	propRequestProblem   = 0x17
	propWillDelay        = 0x18
	propRequestResponse  = 0x19
	propServerReference  = 0x1C
	propReasonString     = 0x1F
	propReceiveMaximum   = 0x21
	propAliasMaximum     = 0x22
	propAlias            = 0x23
	propUser             = 0x26
	propMaxPacketSize    = 0x27
	propSharesAvailable  = 0x2A
)

// propertySet has a bit for each identifier.
type propertySet uint64

func (s propertySet) has(id byte) bool { return s&(1<<id) != 0 }

// What each packet may have, beside user properties.
const (
	ofMessage propertySet = 1<<propPayloadFormat | 1<<propMessageExpiry | 1<<propContentType |
		1<<propResponseTopic | 1<<propCorrelationData
	ofConnect propertySet = 1<<propSessionExpiry | 1<<propAuthMethod | 1<<propAuthData | 1<<propRequestProblem |
		1<<propRequestResponse | 1<<propReceiveMaximum | 1<<propAliasMaximum | 1<<propMaxPacketSize
	ofDisconnect propertySet = 1<<propSessionExpiry | 1<<propServerReference | 1<<propReasonString
	ofAck        propertySet = 1 << propReasonString
	ofSubscribe  propertySet = 1 << propSubscriptionID
	ofPublish                = ofMessage | 1<<propAlias | 1<<propSubscriptionID
	ofWill                   = ofMessage | 1<<propWillDelay
)

type property struct {
	id            byte
	number        uint32
	key, text     string
	data, encoded []byte
}

// properties reads a list, if the version has them, and shows visit each one
// that is valid. It returns which there were.
func (r *reader) properties(allowed propertySet, visit func(property)) (seen propertySet) {
	if r.version != V5 {
		return 0
	}
	list := r.take(r.varint())
	rest := r.data
	r.data = list
	seen = r.eachProperty(allowed, visit)
	if r.fault == nil {
		r.data = rest
	}
	return seen
}

// eachProperty reads properties to the end of the data.
func (r *reader) eachProperty(allowed propertySet, visit func(property)) (seen propertySet) {
	for r.more() {
		start := r.data
		p := property{id: r.byte()}
		if p.id != propUser && !allowed.has(p.id) {
			r.fail(Malformed, "it has a property that is unknown or belongs elsewhere")
		} else if p.id != propUser && seen.has(p.id) {
			r.fail(ProtocolError, "it has a property twice")
		}
		r.value(&p)
		if r.fault != nil {
			return seen
		}
		seen, p.encoded = seen|1<<p.id, start[:len(start)-len(r.data)]
		visit(p)
	}
	return seen
}

func ignore(property) {}

func (r *reader) value(p *property) {
	switch p.id {
	case propPayloadFormat, propRequestProblem, propRequestResponse:
		p.number = r.number(1)
		if p.number > 1 {
			r.fail(ProtocolError, "a property that is 0 or 1 has another value")
		}
	case propReceiveMaximum, propAliasMaximum, propAlias:
		p.number = r.number(2)
	case propMessageExpiry, propSessionExpiry, propWillDelay, propMaxPacketSize:
		p.number = r.number(4)
	case propSubscriptionID:
		p.number = uint32(r.varint())
	case propCorrelationData, propAuthData:
		p.data = r.binary()
	case propUser:
		p.key, p.text = r.text(), r.text()
	default:
		p.text = r.text()
	}
	switch {
	case p.number == 0 && p.id == propAlias:
		r.fail(AliasInvalid, "its topic alias is 0") // [MQTT-3.3.2-8]
	case p.number == 0 && (p.id == propReceiveMaximum || p.id == propMaxPacketSize || p.id == propSubscriptionID):
		r.fail(ProtocolError, "its receive maximum, maximum packet size or subscription identifier is 0")
	case p.id == propResponseTopic && (p.text == "" || HasWildcard(p.text)):
		r.fail(ProtocolError, "its response topic is empty or has a wildcard") // [MQTT-3.3.2-14]
	}
}

func appendProperties(dst, list []byte) []byte { return append(appendVarint(dst, len(list)), list...) }
