package setting

import (
	"cmp"
	"encoding/base64"
	"errors"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/fanlog/fanlog/api"
)

const (
	defaultPushConcurrency = 8
	maxPushConcurrency     = 256
	defaultPushTimeout     = 30 * time.Second
	maxPushTimeout         = time.Hour
	// maxPushBytes bounds the URL, the secret and the headers together.
	maxPushBytes = 16 << 10
)

// ownHeaders start the names of those that the broker or HTTP itself sets.
var ownHeaders = []string{"webhook-", "fanlog-", "content-length", "transfer-encoding", "connection", "upgrade", "trailer"}

// resolvePush fills in the defaults of a push, if there is one, and checks it. No error repeats a secret.
func resolvePush(p *api.Push) error {
	if len(p.Headers) == 0 {
		p.Headers = nil
	}
	if p.URL == "" {
		if p.Secret != "" || p.Headers != nil || p.Concurrency != 0 || p.Timeout != 0 {
			return api.ErrInvalid.Withf("push.url is missing: give one, or leave out the rest of push")
		}
		return nil
	}
	p.Concurrency, p.Timeout = cmp.Or(p.Concurrency, defaultPushConcurrency), cmp.Or(p.Timeout, defaultPushTimeout)
	bytes := len(p.URL) + len(p.Secret)
	for name, value := range p.Headers {
		bytes += len(name) + len(value)
	}
	switch {
	case bytes > maxPushBytes:
		return api.ErrInvalid.Withf("the url, secret and headers of push have %d bytes, and may have %d", bytes, maxPushBytes)
	case p.Concurrency < 1 || p.Concurrency > maxPushConcurrency:
		return api.ErrInvalid.Withf("push.concurrency cannot be %d: it must be from 1 to %d", p.Concurrency, maxPushConcurrency)
	case p.Timeout < time.Millisecond || p.Timeout > maxPushTimeout:
		return api.ErrInvalid.Withf("push.timeout cannot be %v: it must be from 1ms to %v", p.Timeout, maxPushTimeout)
	}
	_, badURL := PushURL(p.URL)
	_, badSecret := SigningKey(p.Secret)
	return cmp.Or(badURL, badSecret, checkPushHeaders(p.Headers))
}

func checkPushHeaders(headers map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			return api.ErrInvalid.Withf("a name in push.headers is not one that HTTP allows: use letters, digits and dashes")
		case !httpguts.ValidHeaderFieldValue(headers[name]):
			return api.ErrInvalid.Withf("the value of %.64q in push.headers has a line break or another control character: remove it", name)
		case slices.ContainsFunc(ownHeaders, func(own string) bool { return strings.HasPrefix(strings.ToLower(name), own) }):
			return api.ErrInvalid.Withf("push.headers cannot have %.64q, which the broker sets: leave it out", name)
		}
	}
	return nil
}

// PushURL reads and checks that of a push.
func PushURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if malformed, ok := errors.AsType[*url.Error](err); ok {
		return nil, api.ErrInvalid.Withf(`push.url is not a URL such as "https://example.com/hook": %.200v`, malformed.Err)
	}
	address, notAddress := netip.ParseAddr(u.Hostname())
	port, badPort := strconv.ParseUint(cmp.Or(u.Port(), "1"), 10, 16)
	switch {
	case u.Scheme != "http" && u.Scheme != "https":
		return nil, api.ErrInvalid.Withf("push.url must start with http:// or https://")
	case u.Hostname() == "":
		return nil, api.ErrInvalid.Withf("push.url has no host after its %s://", u.Scheme)
	case badPort != nil || port == 0:
		return nil, api.ErrInvalid.Withf("the port of push.url must be from 1 to 65535")
	case u.User != nil:
		return nil, api.ErrInvalid.Withf("push.url has a login before its host, which all who see the queue could read: give an Authorization in push.headers")
	case notAddress == nil && !MayPushTo(address):
		return nil, api.ErrInvalid.Withf("the host of push.url, %s, is link-local, or does not name a single host: give the webhook's own address", address)
	}
	return u, nil
}

var (
	// nat64 has addresses that stand for the IPv4 address in their last four bytes.
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
	// metadataV6 is where a cloud offers over IPv6 what it has at a link-local address.
	metadataV6 = netip.MustParseAddr("fd00:ec2::254")
)

// MayPushTo refuses link-local addresses, where clouds hand out a machine's credentials, in any spelling.
func MayPushTo(address netip.Addr) bool {
	address = address.WithZone("").Unmap()
	if nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return !address.IsLinkLocalUnicast() && !address.IsMulticast() && !address.IsUnspecified() && address != metadataV6
}

// SigningKey returns what a secret stands for: its base64, with or without "whsec_", or else the text itself.
func SigningKey(secret string) ([]byte, error) {
	encoded, prefixed := strings.CutPrefix(secret, "whsec_")
	key, err := base64.StdEncoding.DecodeString(encoded)
	switch {
	case err == nil && len(key) > 0:
		return key, nil
	case prefixed:
		return nil, api.ErrInvalid.Withf("push.secret starts with whsec_, but the rest is not base64: copy it whole")
	}
	return []byte(secret), nil
}

// Shown returns a copy of a queue's settings without those that are secret.
func Shown(c api.QueueConfig) api.QueueConfig {
	c.Push.Secret, c.Push.Headers = "", nil
	return CloneQueue(c)
}

// KeepSecrets completes a push that replaces another. Taking away the URL takes away all.
func KeepSecrets(from, to api.Push) api.Push {
	switch {
	case from.URL != "" && to.URL == "" && to.Secret == "" && len(to.Headers) == 0:
		return api.Push{}
	case from.URL != to.URL:
		return to
	case to.Headers == nil:
		to.Headers = from.Headers
	}
	to.Secret = cmp.Or(to.Secret, from.Secret)
	return to
}
