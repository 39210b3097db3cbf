package jsonform

import (
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
)

// ParseSync reads "always" or a duration, as --sync and its key take them. Always is 0.
func ParseSync(text string) (time.Duration, error) {
	if text == "always" {
		return 0, nil
	}
	interval, err := ParseDuration(text)
	if err != nil || interval < 0 {
		return 0, api.ErrInvalid.Withf(`%.64q does not say when to sync: write "always", or how often, such as "1s"`, text)
	}
	return time.Duration(interval), nil
}

// ParseMinFree reads a size as --min-free and its key take it, with 0 for none.
func ParseMinFree(text string) (int64, error) {
	size, err := ParseSize(text)
	if err == nil && size == 0 {
		return api.None, nil
	}
	return int64(size), err
}

// ParsePeers reads "a=10.0.0.1:7000,b=10.0.0.2:7000", as --peers and its key take it.
func ParsePeers(text string) (map[string]string, error) {
	peers := map[string]string{}
	for _, peer := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(", \t\r\n", r) }) {
		id, address, ok := strings.Cut(peer, "=")
		if !ok {
			return nil, api.ErrInvalid.Withf("%.100q is not a peer: write ID=ADDRESS, such as a=10.0.0.1:7000", peer)
		}
		if _, twice := peers[id]; twice {
			return nil, api.ErrInvalid.Withf("the node id %.80q is there twice: give each node its own", id)
		}
		peers[id] = address
	}
	return peers, nil
}
