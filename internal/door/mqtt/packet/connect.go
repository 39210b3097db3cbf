package packet

import (
	"bytes"
	"encoding/binary"
	"math"
	"strings"
)

// Connect is a CONNECT, with the defaults of what it leaves out.
type Connect struct {
	Peer
	ClientID   string
	CleanStart bool
	KeepAlive  uint16 // seconds
	// User and Password are empty if they are not given.
	User, Password string
	Will           *Message
	WillDelay      uint32 // seconds
	// SessionExpiry is in seconds. Version 3.1.1 has either 0 or the most.
	SessionExpiry  uint32
	ReceiveMaximum uint16
	AliasMaximum   uint16
	// Authenticates reports a request for enhanced authentication.
	Authenticates bool
	// Bridge reports another broker, which says so by Mosquitto's flag on the level.
	Bridge bool
}

// levelBridge is the flag on the protocol level.
const levelBridge = 0x80

// protocolNames has the name that goes with each level.
var protocolNames = map[Version]string{V31: "MQIsdp", V311: "MQTT", V5: "MQTT"}

const (
	connectReserved   = 1 << 0
	connectCleanStart = 1 << 1
	connectWill       = 1 << 2
	connectWillQoS    = 3 << 3
	connectWillRetain = 1 << 5
	connectPassword   = 1 << 6
	connectUser       = 1 << 7
)

// ParseConnect reads a CONNECT into memory of its own. Even with an error, its
// Peer tells how to answer.
func ParseConnect(f Frame) (Connect, error) {
	c := Connect{Peer: Peer{Version: V311, MaxSize: MaxSize}, ReceiveMaximum: math.MaxUint16}
	f.body = bytes.Clone(f.body)
	r := reader{data: f.body, of: f.Type}
	name, flagged := r.text(), r.byte()
	level := Version(flagged &^ levelBridge)
	switch {
	case r.fault != nil || (name != "MQTT" && name != "MQIsdp"):
		return c, Malformed.Withf("the CONNECT packet does not name the protocol MQTT")
	case name != protocolNames[level]:
		c.ClientID = r.guessClientID(level)
		return c, UnsupportedVersion.Withf("level %d of the protocol %s is not supported: use MQTT 3.1, 3.1.1 or 5", level, name)
	}
	f.body, c.Version, c.Bridge = r.data, level, flagged&levelBridge != 0
	r = f.open(level)
	flags := r.connectFlags()
	c.CleanStart, c.KeepAlive = flags&connectCleanStart != 0, uint16(r.number(2))
	if level != V5 && !c.CleanStart {
		c.SessionExpiry = math.MaxUint32
	}
	seen := r.properties(ofConnect, c.set)
	c.Authenticates = seen.has(propAuthMethod)
	if seen.has(propAuthData) && !c.Authenticates {
		r.fail(ProtocolError, "it has authentication data but no method")
	}
	c.ClientID = strings.Clone(r.text())
	if flags&connectWill != 0 {
		c.readWill(&r, flags)
	}
	// In version 3.1 the packet's length prevails over these two flags.
	if flags&connectUser != 0 && (level != V31 || r.more()) {
		c.User = strings.Clone(r.text())
	}
	if flags&connectPassword != 0 && (level != V31 || r.more()) {
		c.Password = string(r.binary())
	}
	return c, r.finish()
}

// guessClientID reads on as the nearest version would, to name a client in the log.
func (r *reader) guessClientID(level Version) string {
	r.take(3) // the flags and the keep-alive
	if level >= V5 {
		r.take(r.varint())
	}
	return r.text()
}

func (r *reader) connectFlags() byte {
	flags := r.byte()
	switch {
	case r.version == V31 && (flags&connectWill == 0 || flags&connectWillQoS != connectWillQoS):
		// It ignores the flags that it has no use for.
	case flags&connectReserved != 0:
		r.fail(Malformed, "its reserved flag is set") // [MQTT-3.1.2-3]
	case flags&connectWillQoS == connectWillQoS:
		r.fail(Malformed, "its will has QoS 3") // [MQTT-3.1.2-12]
	case flags&connectWill == 0 && flags&(connectWillQoS|connectWillRetain) != 0:
		r.fail(Malformed, "it has a will's QoS or RETAIN flag but no will") // [MQTT-3.1.2-11] [MQTT-3.1.2-13]
	case r.version == V311 && flags&(connectUser|connectPassword) == connectPassword:
		r.fail(Malformed, "it has a password but no user name")
	}
	return flags
}

func (c *Connect) set(p property) {
	switch p.id {
	case propSessionExpiry:
		c.SessionExpiry = p.number
	case propReceiveMaximum:
		c.ReceiveMaximum = uint16(p.number)
	case propAliasMaximum:
		c.AliasMaximum = uint16(p.number)
	case propMaxPacketSize:
		c.MaxSize = int(min(p.number, MaxSize))
	case propRequestProblem:
		c.Terse = p.number == 0
	}
}

func (c *Connect) readWill(r *reader, flags byte) {
	c.Will = &Message{QoS: flags & connectWillQoS >> 3, Retain: flags&connectWillRetain != 0}
	r.messageProperties(c.Will, ofWill, func(delay property) { c.WillDelay = delay.number })
	c.Will.Topic, c.Will.Payload = r.text(), r.binary()
	if c.Will.Topic == "" || HasWildcard(c.Will.Topic) {
		r.fail(TopicInvalid, "its will's topic is empty or has a wildcard")
	}
}

// Connack is a CONNACK that accepts. Version 3.1.1 is told only SessionPresent,
// and 3.1 nothing.
type Connack struct {
	SessionPresent               bool
	ReceiveMaximum, AliasMaximum uint16
	MaxSize                      int
	// Each of these is sent unless it is zero.
	AssignedID    string
	KeepAlive     uint16
	SessionExpiry uint32
	// NoShares says that shared subscriptions are not available.
	NoShares bool
}

// AppendConnack appends a CONNACK that accepts.
func (p Peer) AppendConnack(dst []byte, c Connack) []byte {
	body := []byte{0, byte(Success)}
	if c.SessionPresent && p.Version != V31 {
		body[0] = 1
	}
	if p.Version == V5 {
		var list []byte
		if c.AssignedID != "" {
			list = appendField(append(list, propAssignedClientID), c.AssignedID)
		}
		if c.KeepAlive != 0 {
			list = binary.BigEndian.AppendUint16(append(list, propServerKeepAlive), c.KeepAlive)
		}
		if c.SessionExpiry != 0 {
			list = binary.BigEndian.AppendUint32(append(list, propSessionExpiry), c.SessionExpiry)
		}
		// A client that takes only tiny packets goes without the server's limits.
		all := binary.BigEndian.AppendUint16(append(list, propReceiveMaximum), c.ReceiveMaximum)
		all = binary.BigEndian.AppendUint16(append(all, propAliasMaximum), c.AliasMaximum)
		all = binary.BigEndian.AppendUint32(append(all, propMaxPacketSize), uint32(c.MaxSize))
		if c.NoShares {
			all = append(all, propSharesAvailable, 0)
		}
		if sizeOf(len(body)+varintSize(len(all))+len(all)) <= p.MaxSize {
			list = all
		}
		body = appendProperties(body, list)
	}
	return append(appendHeader(dst, TypeConnack, 0, len(body)), body...)
}

// returnCodes are the refusals that a CONNACK of version 3.1.1 can give.
var returnCodes = map[Reason]byte{
	UnsupportedVersion: 1, ClientIDNotValid: 2, ServerUnavailable: 3, QuotaExceeded: 3, BadLogin: 4, NotAuthorized: 5,
}

// AppendRefusal appends a CONNACK that refuses, or nothing if the peer's version
// has no code for the reason.
func (p Peer) AppendRefusal(dst []byte, f *Fault) []byte {
	if p.Version == V5 {
		body := appendProperties([]byte{0, byte(f.Reason)}, p.explain(f.Text, 2))
		return append(appendHeader(dst, TypeConnack, 0, len(body)), body...)
	}
	if code, ok := returnCodes[f.Reason]; ok {
		return append(appendHeader(dst, TypeConnack, 0, 2), 0, code)
	}
	return dst
}

// Disconnect is a DISCONNECT from a client.
type Disconnect struct {
	Reason Reason
	// SessionExpiry, in seconds, replaces that of the CONNECT if SetsExpiry.
	SessionExpiry uint32
	SetsExpiry    bool
}

var disconnectReasons = []Reason{
	0x00, 0x04, 0x80, 0x81, 0x82, 0x83, 0x87, 0x89, 0x8B, 0x8C, 0x8D, 0x8E, 0x8F, 0x90,
	0x93, 0x94, 0x95, 0x96, 0x97, 0x98, 0x99, 0x9A, 0x9B, 0x9C, 0x9D, 0x9E, 0x9F, 0xA0, 0xA1, 0xA2,
}

// ParseDisconnect reads a DISCONNECT.
func ParseDisconnect(v Version, f Frame) (Disconnect, error) {
	r := f.open(v)
	d := Disconnect{Reason: r.reason(disconnectReasons)}
	if r.more() {
		r.properties(ofDisconnect, func(p property) {
			if p.id == propSessionExpiry {
				d.SessionExpiry, d.SetsExpiry = p.number, true
			}
		})
	}
	return d, r.finish()
}

// AppendDisconnect appends a DISCONNECT, or nothing for version 3.1.1, whose
// servers only close the connection.
func (p Peer) AppendDisconnect(dst []byte, f *Fault) []byte {
	if p.Version != V5 {
		return dst
	}
	body := appendProperties([]byte{byte(f.Reason)}, p.explain(f.Text, 1))
	return append(appendHeader(dst, TypeDisconnect, 0, len(body)), body...)
}
