package server

import (
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

// TLS says whether logins need TLS wherever others could read or bypass them: on a door
// beyond loopback, and between the nodes of a cluster.
type TLS string

// The settings of TLS.
const (
	// TLSRequired is the default.
	TLSRequired TLS = "required"
	// TLSOff allows logins without it. Certificates that are given are still used.
	TLSOff TLS = "off"
)

// UnmarshalText reads "required" or "off".
func (t *TLS) UnmarshalText(text []byte) error {
	*t = TLS(strings.ToLower(string(text)))
	if *t != TLSRequired && *t != TLSOff && *t != "" {
		return api.ErrInvalid.Withf(`%.64q does not say whether logins need TLS: write "required" or "off"`, text)
	}
	return nil
}

// requireTLS works out whether logins would be unsafe, and refuses a config that is sure
// to have some. It comes after Auth is settled.
func (c *Config) requireTLS(doors []*door, asksForLogins bool) error {
	if c.TLS == TLSOff || c.Auth == AuthOff {
		return nil
	}
	if c.inCluster() && c.RaftCert == "" {
		c.unsafeLogins = api.ErrInvalid.Withf("logins need TLS between the nodes, or whoever can reach a --raft port may do anything: " +
			"give each node --raft-cert, --raft-key and --raft-ca, or accept that with --tls off (FANLOG_TLS=off)")
	}
	for _, d := range doors {
		if address := d.exposed(c.Bind); address != "" && c.TLSCert == "" {
			c.unsafeLogins = api.ErrInvalid.Withf("--%s %s can be reached from other machines, so passwords and tokens would cross the network unencrypted: "+
				"give --tls-cert and --tls-key, or, where a proxy or the network protects them, --tls off (FANLOG_TLS=off)", d.name, address)
			break
		}
	}
	// A broker that serves only anonymous clients has no logins until it has a user.
	_, anonymous := c.Roles[api.AnonymousRole]
	if asksForLogins || c.declaresUsers() || (c.Auth == AuthRequired && !anonymous) {
		return c.unsafeLogins
	}
	return nil
}

// checkLogins refuses a broker's stored users if they cannot log in safely. It may be nil.
func (c *Config) checkLogins(b *broker.Broker) error {
	if b != nil && b.Auth().HasUsers() {
		return c.unsafeLogins
	}
	return nil
}
