package packet

import "fmt"

// Reason is a reason code of MQTT 5.
type Reason uint8

// The reasons that this server gives or acts on.
const (
	Success                 Reason = 0x00
	NoSubscription          Reason = 0x11
	Unspecified             Reason = 0x80
	Malformed               Reason = 0x81
	ProtocolError           Reason = 0x82
	ImplementationSpecific  Reason = 0x83
	UnsupportedVersion      Reason = 0x84
	ClientIDNotValid        Reason = 0x85
	BadLogin                Reason = 0x86
	NotAuthorized           Reason = 0x87
	ServerUnavailable       Reason = 0x88
	ShuttingDown            Reason = 0x8B
	BadAuthenticationMethod Reason = 0x8C
	KeepAliveTimeout        Reason = 0x8D
	TakenOver               Reason = 0x8E
	FilterInvalid           Reason = 0x8F
	TopicInvalid            Reason = 0x90
	IDNotFound              Reason = 0x92
	ReceiveMaximumExceeded  Reason = 0x93
	AliasInvalid            Reason = 0x94
	PacketTooLarge          Reason = 0x95
	QuotaExceeded           Reason = 0x97
	AdministrativeAction    Reason = 0x98
	PayloadInvalid          Reason = 0x99
	RetainNotSupported      Reason = 0x9A
	SharesNotSupported      Reason = 0x9E
)

// Failed reports whether the reason is a refusal.
func (r Reason) Failed() bool { return r >= Unspecified }

// Fault is a refusal, with a text for people.
type Fault struct {
	Reason Reason
	Text   string
}

// Withf returns a fault with that reason.
func (r Reason) Withf(format string, args ...any) *Fault {
	return &Fault{r, fmt.Sprintf(format, args...)}
}

func (f *Fault) Error() string { return f.Text }

// Peer is what a client has said of the packets that it can take.
type Peer struct {
	Version Version
	// MaxSize bounds each of them.
	MaxSize int
	// Terse leaves reason strings out of acknowledgements.
	Terse bool
}

// CheckAnswer refuses a request whose answer the peer could not take. [MQTT-3.1.2-24]
func (p Peer) CheckAnswer(answer []byte) error {
	if len(answer) > p.MaxSize {
		return PacketTooLarge.Withf("the %v would have %d bytes: raise the maximum packet size", Type(answer[0]>>4), len(answer))
	}
	return nil
}

// maxExplanation bounds a reason string.
const maxExplanation = 1024

// explain returns the property that gives a reason string, or nil if that would
// not fit beside so many other bytes of a body. [MQTT-3.4.2-2]
func (p Peer) explain(text string, others int) []byte {
	if text == "" || len(text) > maxExplanation || !Carries(text) {
		return nil
	}
	property := appendField([]byte{propReasonString}, text)
	if sizeOf(others+varintSize(len(property))+len(property)) > p.MaxSize {
		return nil
	}
	return property
}
