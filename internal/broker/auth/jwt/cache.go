package jwt

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/fanlog/fanlog/api"
)

const (
	// maxKeyAge is when keys are loaded anew, so that one which was withdrawn stops counting.
	maxKeyAge = 5 * time.Minute
	// loadPause follows a load that has failed, or that a token without a known key has caused.
	loadPause   = 5 * time.Second
	loadTimeout = 5 * time.Second
)

var (
	errSignature = api.ErrUnauthenticated.Withf(`the token's signature is not by a key of its issuer: check its "kid", or get a new token`)
	errNoKeys    = api.ErrUnavailable.Withf("the token cannot be checked, since the broker cannot get its issuer's keys: try again, or see the broker's log")
)

// keyCache loads keys when a login needs them, once at a time. It keeps the last for as long as loading fails.
type keyCache struct {
	load   source
	logger *slog.Logger

	mu          sync.Mutex
	keys        []jose.JSONWebKey
	loaded      time.Time
	pausedUntil time.Time
	failing     bool
	loading     chan struct{} // closed at the end of the load that is under way; nil without one
}

// verify checks a signature. One that no key fits may be by a key that is new.
func (c *keyCache) verify(ctx context.Context, token *jose.JSONWebSignature) error {
	keys, fresh, _ := c.get(ctx, false)
	if isSignedBy(token, keys) {
		return nil
	}
	keys, _, failing := c.get(ctx, !fresh)
	switch {
	case isSignedBy(token, keys):
		return nil
	case len(keys) == 0, failing && !slices.ContainsFunc(keys, func(k jose.JSONWebKey) bool { return mayHaveSigned(k, token) }):
		return errNoKeys
	}
	return errSignature
}

func mayHaveSigned(key jose.JSONWebKey, token *jose.JSONWebSignature) bool {
	header := token.Signatures[0].Header
	return (key.KeyID == "" || header.KeyID == "" || key.KeyID == header.KeyID) && (key.Algorithm == "" || key.Algorithm == header.Algorithm)
}

func isSignedBy(token *jose.JSONWebSignature, keys []jose.JSONWebKey) bool {
	return slices.ContainsFunc(keys, func(key jose.JSONWebKey) bool {
		if !mayHaveSigned(key, token) {
			return false
		}
		_, err := token.Verify(key.Key)
		return err == nil
	})
}

// get returns the keys, and whether it has just loaded them, which it does if they are old or have
// missed. Only a caller whose keys have missed waits for another's load.
func (c *keyCache) get(ctx context.Context, missed bool) (keys []jose.JSONWebKey, fresh, failing bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch loading := c.loading; {
	case loading != nil && missed:
		c.mu.Unlock()
		select {
		case <-loading:
		case <-ctx.Done():
		}
		c.mu.Lock()
	case loading == nil && (missed || time.Since(c.loaded) > maxKeyAge) && !time.Now().Before(c.pausedUntil):
		c.reload(ctx, missed)
		fresh = true
	}
	return c.keys, fresh, c.failing
}

// reload lets go of the lock while it loads.
func (c *keyCache) reload(ctx context.Context, missed bool) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loadTimeout) // others may be waiting for it
	defer cancel()
	c.loading = make(chan struct{})
	c.mu.Unlock()
	keys, err := c.load(ctx)
	c.mu.Lock()
	close(c.loading)
	if err == nil {
		c.keys, c.loaded = keys, time.Now()
	} else if !c.failing {
		c.logger.Warn("cannot get the keys for JWTs; any that are known still count", "error", err)
	}
	c.loading, c.failing = nil, err != nil
	if missed || c.failing {
		c.pausedUntil = time.Now().Add(loadPause)
	}
}
