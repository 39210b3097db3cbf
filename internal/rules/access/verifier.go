package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/api"
)

// Verifier checks passwords so that guessing is slow for the guesser alone.
// Hashing never takes more than half of the processors, and the password that
// was right last time is known again without it.
type Verifier struct {
	hashing chan struct{} // holds a token for each hash that is being computed
	waiting atomic.Int32
	pepper  string // for what a Password remembers

	// One guesser behind a shared address locks out just the name it tries.
	byUser, byHost throttle
}

// maxWaiting bounds the logins that wait for their turn to hash.
const maxWaiting = 1024

// The refusals of a login, which say nothing of whether the user exists.
var (
	ErrWrongLogin = api.ErrUnauthenticated.Withf("the user name, password or token is wrong: check them, or ask an admin for new ones")
	errThrottled  = api.ErrTooManyLogins.Withf("too many logins from this address have failed: wait a few seconds, then try again")
	errBusy       = api.ErrTooManyLogins.Withf("too many logins are waiting for their passwords to be checked: try again in a few seconds, or use a token")
)

// NewVerifier returns a verifier, which is safe for concurrent use.
func NewVerifier() *Verifier {
	return &Verifier{
		hashing: make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1)),
		pepper:  rand.Text(),
		byUser:  throttle{burst: 10, interval: 2 * time.Second},
		byHost:  throttle{burst: 50, interval: 200 * time.Millisecond},
	}
}

// Password is a user's hash, with a memory of the password that matched it.
type Password struct {
	Hash  Hash
	known atomic.Pointer[[sha256.Size]byte]
}

// recall compares a guess with the password, if that is known.
func (p *Password) recall(guess *[sha256.Size]byte) (known, right bool) {
	password := p.known.Load()
	return password != nil, password != nil && subtle.ConstantTimeCompare(password[:], guess[:]) == 1
}

// Verify checks the password that a client at a remote address gives for a user.
// If there is no such user, stored is an empty Password.
func (v *Verifier) Verify(ctx context.Context, remote, user, password string, stored *Password) error {
	if len(password) > MaxPasswordBytes {
		return v.Fail(remote, user)
	}
	a, guess := attempt{hostOf(remote), user}, sha256.Sum256([]byte(v.pepper+password))
	// The memory answers at once, so it must count a wrong guess at once.
	counted, right := stored.recall(&guess)
	if !v.byUser.try(a, time.Now(), counted && !right) {
		return errThrottled
	}
	if right {
		return nil
	}
	if !v.byHost.try(attempt{host: a.host}, time.Now(), false) {
		return errThrottled
	}
	defer v.waiting.Add(-1)
	if v.waiting.Add(1) > maxWaiting {
		return errBusy
	}
	return v.inTurn(ctx, func() error {
		// Those who were ahead may have failed, or have made the password known.
		if !v.byHost.try(attempt{host: a.host}, time.Now(), false) || (!counted && !v.byUser.try(a, time.Now(), false)) {
			return errThrottled
		}
		if _, right := stored.recall(&guess); right || stored.Hash.Matches(password) {
			stored.known.Store(new(guess))
			return nil
		}
		v.byUser.try(a, time.Now(), !counted)
		v.byHost.try(attempt{host: a.host}, time.Now(), true)
		return ErrWrongLogin
	})
}

// Fail counts a login that has failed without a hash, and returns its refusal.
func (v *Verifier) Fail(remote, user string) error {
	if !v.byUser.try(attempt{hostOf(remote), user}, time.Now(), true) {
		return errThrottled
	}
	return ErrWrongLogin
}

// Hash is [HashPassword], in turn with the logins.
func (v *Verifier) Hash(ctx context.Context, password string) (h Hash, err error) {
	err = v.inTurn(ctx, func() error {
		h = HashPassword(password)
		return nil
	})
	return h, err
}

func (v *Verifier) inTurn(ctx context.Context, hash func() error) error {
	select {
	case v.hashing <- struct{}{}:
		defer func() { <-v.hashing }()
		return hash()
	case <-ctx.Done():
		return ctx.Err()
	}
}
