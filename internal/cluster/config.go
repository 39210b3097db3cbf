package cluster

import (
	"context"
	"crypto/tls"
	"maps"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

// Config says which node to run.
type Config struct {
	ID       string
	Listener net.Listener
	// Dial connects to another node. By default it is that of [net.Dialer].
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Peers are nodes' addresses by id. Those who form a cluster all list the same ids.
	Peers map[string]string
	// Credentials, unless nil, returns the node's certificate, with the authorities
	// of all nodes' certificates as ClientCAs.
	Credentials func() *tls.Config
	// Broker needs a Dir or a Disk, and a Logger.
	Broker  broker.Options
	Version string
	// Kafka is the address of its Kafka door, for [Node.KafkaDoors]. It is empty if that is shut.
	Kafka string
	// RESP is the same for that door, and Zone is where the node stands.
	RESP, Zone string
	// MoveRate bounds the bytes a second that the node sends for moves (64 MiB).
	MoveRate int64
	// RebuildAfter lets tests shorten [balance.RebuildAfter].
	RebuildAfter time.Duration

	// Lead is given each broker that is about to serve, of any shard. It serves until it is done.
	// An error stops the node, unless the broker is done by then.
	Lead func(*broker.Broker) error
	// Admit judges a client that a node passes on, and says who is to serve it.
	Admit func(Forwarded) (serve func(net.Conn), err error)
}

// An id must do as a name in a certificate.
var validID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$`)

// Check refuses ids and addresses that cannot work, or would not be safe, before
// the node listens.
func (c *Config) Check(listen string) error {
	if err := checkID(c.ID); err != nil {
		return err
	}
	if c.Zone != "" && !validID.MatchString(c.Zone) {
		return api.ErrInvalid.Withf("%.80q cannot be a zone: use up to 63 letters, digits, '-', '_' and '.', starting with a letter or a digit", c.Zone)
	}
	owners := map[string]string{}
	for _, id := range slices.Sorted(maps.Keys(c.Peers)) {
		address := c.Peers[id]
		if err := c.checkPeer(id, address); err != nil {
			return err
		}
		if other, taken := owners[address]; taken {
			return api.ErrInvalid.Withf("nodes %q and %q have the same address, %s: give each its own", other, id, address)
		}
		owners[address] = id
	}
	if c.Credentials != nil {
		if err := c.checkOwnCertificate(); err != nil {
			return api.ErrInvalid.Withf("--raft-cert: %v", err)
		}
	} else if !isLoopback(listen) {
		return needsTLS(c.ID, listen)
	}
	return nil
}

func checkID(id string) error {
	if !validID.MatchString(id) {
		return api.ErrInvalid.Withf("%.80q cannot be a node's id: use up to 63 letters, digits, '-', '_' and '.', starting with a letter or a digit", id)
	}
	return nil
}

func (c *Config) checkPeer(id, address string) error {
	if err := checkID(id); err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(address)
	number, _ := strconv.ParseUint(port, 10, 16)
	if host == "" || port != strconv.FormatUint(number, 10) || number == 0 || net.ParseIP(host).IsUnspecified() || strings.ContainsAny(host, " /=") {
		return api.ErrInvalid.Withf("%.100q is not an address at which others can reach node %q: give a host and a port, such as 10.0.0.1:7000", address, id)
	}
	if c.Credentials == nil && !isLoopback(address) {
		return needsTLS(id, address)
	}
	return nil
}

func needsTLS(id, address string) error {
	return api.ErrInvalid.Withf("node %q is at %s, beyond loopback, where nodes must prove who they are: give each --raft-cert, --raft-key and --raft-ca", id, address)
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && ip.IsLoopback())
}
