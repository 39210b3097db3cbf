package server

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// Auth says whether clients must log in. By default they must once there has been a
// user or an anonymous role, and always if a door is open beyond this machine.
type Auth string

// The settings of Auth besides the default.
const (
	// AuthRequired refuses to start without a user or an anonymous role.
	AuthRequired Auth = "required"
	// AuthOff lets anyone who can reach a door do anything.
	AuthOff Auth = "off"
)

// UnmarshalText reads "required" or "off".
func (a *Auth) UnmarshalText(text []byte) error {
	*a = Auth(strings.ToLower(string(text)))
	if *a != AuthRequired && *a != AuthOff && *a != "" {
		return api.ErrInvalid.Withf(`%.64q does not say whether to log in: write "required" or "off"`, text)
	}
	return nil
}

// exposed returns the door's address if other machines may reach it, or else "".
func (d *door) exposed(bind string) string {
	address, ok := listenAddress(cmp.Or(d.address, d.defaultPort), bind)
	if d.listener != nil {
		_, ok = d.listener.Addr().(*net.TCPAddr)
		address = d.addr()
	}
	host, _, _ := net.SplitHostPort(address)
	if ip, err := netip.ParseAddr(host); !ok || strings.EqualFold(host, "localhost") || (err == nil && ip.IsLoopback()) {
		return ""
	}
	return address
}

// secure settles Auth for the doors that are to open. Where it is plain that
// nobody could log in, it refuses before anything listens.
func (c *Config) secure(doors []*door) error {
	if err := c.trustIssuer(); err != nil {
		return err
	}
	asksForLogins := c.Auth == AuthRequired
	if asksForLogins {
		c.needsUsers = "--auth required needs users"
	}
	for _, d := range doors {
		switch address := d.exposed(c.Bind); {
		case address == "":
		case c.Auth == AuthOff:
			c.Logger.Warn("anyone who can reach this listener may do anything, since auth is off", "door", d.name, "address", address)
		case c.needsUsers == "":
			c.Auth = AuthRequired
			c.needsUsers = fmt.Sprintf("--%s %s can be reached from other machines, so it needs users", d.name, address)
		}
	}
	if c.declaresAccounts() {
		c.needsUsers = ""
	}
	// A new node may yet get users from its cluster.
	if _, err := os.Stat(cmp.Or(c.Data, DefaultData)); c.needsUsers != "" && !c.inCluster() && (c.Memory || errors.Is(err, fs.ErrNotExist)) {
		return c.noUsers()
	}
	return c.requireTLS(doors, asksForLogins)
}

func (c *Config) declaresUsers() bool {
	return len(c.Users) > 0 || c.AdminPassword != "" || c.issuer != nil
}

func (c *Config) declaresAccounts() bool {
	_, anonymous := c.Roles[api.AnonymousRole]
	return anonymous || c.declaresUsers()
}

func (c *Config) noUsers() error {
	return api.ErrInvalid.Withf(`%s, and there are none. To make the first admin, set FANLOG_ADMIN_PASSWORD, or list users in --config, `+
		`or serve on loopback first and run "fanlog user create admin --role admin". To let anyone do anything, pass --auth off`, c.needsUsers)
}

// checkAccounts holds the config against the users that a broker has stored.
func (c *Config) checkAccounts(b *broker.Broker) error {
	if c.needsUsers != "" && b.Auth().IsLockedOut() {
		return c.noUsers()
	}
	return c.checkLogins(b)
}

// withoutPasswords checks users, and returns them in a form that takes no hashing.
func withoutPasswords(users []api.UserConfig) ([]api.UserConfig, error) {
	users = slices.Clone(users)
	for i, user := range users {
		if err := access.CheckUser(user); err != nil {
			return nil, fmt.Errorf("the configuration's users: %w", err)
		}
		users[i].Password = ""
	}
	return users, nil
}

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
