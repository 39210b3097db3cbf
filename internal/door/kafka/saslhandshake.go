package kafka

import "github.com/twmb/franz-go/pkg/kmsg"

// loginStep is how far a connection is with SASL.
type loginStep int

const (
	awaitsHandshake loginStep = iota
	awaitsToken
	awaitsBareToken // in a frame with no header, after a handshake of version 0
	loggedIn
)

func (c *conn) saslHandshake(req *kmsg.SASLHandshakeRequest, resp *kmsg.SASLHandshakeResponse) {
	resp.SupportedMechanisms = []string{"PLAIN"}
	switch {
	case c.login != awaitsHandshake:
		resp.ErrorCode = illegalSASLState
	case req.Mechanism != "PLAIN":
		resp.ErrorCode = unsupportedSASLMechanism
		c.server.Clients.Refused(c.remote(), c.clientID, errUnsupported.Withf("the SASL mechanism %.64q is not supported: use PLAIN", req.Mechanism))
	case req.Version == 0:
		c.login = awaitsBareToken
	default:
		c.login = awaitsToken
	}
}
