package client

import (
	"cmp"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/fanlog/fanlog/api"
)

const defaultPort = "9001"

// address is what Dial is told.
type address struct {
	hostPorts      string // with commas between them
	user, password string
	namespace      string
}

// parseAddress reads [fanlog://][user:password@]host[:port][,host[:port]...][/namespace].
//
// It does without url.Parse, whose errors quote their input, and which takes
// half of a password with a slash in it for the host. Its own errors quote
// nothing: in a mistyped address, any part may be the password.
func parseAddress(text string) (address, error) {
	text, _ = strings.CutPrefix(strings.TrimSpace(text), "fanlog://")
	if scheme, _, ok := strings.Cut(text, "://"); ok && !strings.Contains(scheme, ":") {
		return address{}, badAddress("its scheme is not fanlog")
	}
	var a address
	if at := strings.LastIndexByte(text, '@'); at >= 0 {
		user, password, _ := strings.Cut(text[:at], ":")
		var userErr, passwordErr error
		a.user, userErr = url.PathUnescape(user)
		a.password, passwordErr = url.PathUnescape(password)
		if userErr != nil || passwordErr != nil {
			return address{}, badAddress("a % in its user or password must be written %25")
		}
		text = text[at+1:]
	}
	if strings.ContainsAny(text, "?# ") {
		return address{}, badAddress("it can have no query, fragment or space")
	}
	hosts, namespace, _ := strings.Cut(strings.TrimSuffix(text, "/"), "/")
	if strings.Contains(namespace, "/") {
		return address{}, badAddress("its path is more than a namespace")
	}
	a.namespace = cmp.Or(namespace, api.DefaultNamespace)

	hostPorts := strings.Split(hosts, ",")
	for i, host := range hostPorts {
		var err error
		hostPorts[i], err = withPort(host)
		if err != nil {
			return address{}, err
		}
	}
	a.hostPorts = strings.Join(hostPorts, ",")
	return a, nil
}

// withPort checks a host, and gives it the usual port if it has none.
func withPort(hostPort string) (string, error) {
	if hostPort == "" {
		return "", badAddress("a host is missing")
	}
	if !strings.Contains(hostPort, ":") || strings.HasSuffix(hostPort, "]") {
		hostPort += ":" + defaultPort
	}
	_, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		return "", badAddress("its host is malformed (an IPv6 address goes in brackets)")
	}
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return "", badAddress("its port is not a number from 1 to 65535")
	}
	return hostPort, nil
}

func badAddress(problem string) error {
	return api.ErrInvalid.Withf("the broker's address is not valid, since %s: write host:port or fanlog://user:password@host:port/namespace, with commas between the hosts of a cluster", problem)
}
