package access

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/fanlog/fanlog/api"
)

const here, there = "192.0.2.1:4000", "192.0.2.2:4000"

func quickHash(t *testing.T, password string) *Password {
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	if err != nil {
		t.Fatal(err)
	}
	return &Password{Hash: Hash(hash)}
}

func expect(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func TestAHashMatchesItsPasswordAlone(t *testing.T) {
	ours := HashPassword("password")
	if ours == HashPassword("password") {
		t.Error("two hashes of one password are the same")
	}
	for _, h := range []Hash{ours, quickHash(t, "password").Hash} {
		if err := h.Check(); err != nil || !h.Matches("password") || h.Matches("Password") || h.Matches("") {
			t.Errorf("%s: %v, or the wrong passwords match", h, err)
		}
	}
	if Hash("").Matches("") {
		t.Error("a user without a password can log in with none")
	}
}

func TestAnUnusableHashIsRefusedUnquoted(t *testing.T) {
	const rest = "$c29tZXNhbHQ$AAAAAAAAAAAAAAAAAAAAAA"
	for _, h := range []Hash{
		"hunter2", "$argon2i$v=19$m=8,t=1,p=1" + rest, "$argon2id$v=19$m=8,t=0,p=1" + rest, "$argon2id$v=19$m=8,t=1,p=0" + rest,
		"$argon2id$v=19$m=4194304,t=1,p=1" + rest, "$argon2id$v=19$m=8,t=1,p=1$c29tZXNhbHQ$", Hash("$2b$31$" + strings.Repeat("a", 53)),
	} {
		if err := h.Check(); !errors.Is(err, api.ErrInvalid) || strings.Contains(err.Error(), string(h)) {
			t.Errorf("%s: got %v", h, err)
		}
	}
}

func TestAKnownPasswordNeedsNoTurnToHash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v, stored := NewVerifier(), quickHash(t, "right")
		expect(t, "the first login", v.Verify(t.Context(), here, "ana", "right", stored), nil)
		for range cap(v.hashing) {
			v.hashing <- struct{}{}
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var waiting sync.WaitGroup
		for i := range maxWaiting {
			waiting.Go(func() {
				if err := v.Verify(ctx, there, fmt.Sprint(i), "guess", new(Password)); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("a login that never had its turn got %v", err)
				}
			})
		}
		synctest.Wait()
		expect(t, "one more", v.Verify(ctx, there, "bob", "guess", new(Password)), api.ErrTooManyLogins)
		expect(t, "the second login", v.Verify(ctx, here, "ana", "right", stored), nil)
		waiting.Wait()
	})
}

func TestGuessingLocksOutOneNameAtOneAddressForAWhile(t *testing.T) {
	for _, known := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			ctx, v, stored := t.Context(), NewVerifier(), quickHash(t, "right")
			if known {
				expect(t, "the first login", v.Verify(ctx, here, "ana", "right", stored), nil)
			}
			for port := range v.byUser.burst {
				expect(t, "a guess", v.Verify(ctx, fmt.Sprint("192.0.2.1:", port), "ana", "guess", stored), api.ErrUnauthenticated)
			}
			expect(t, "a lucky guess", v.Verify(ctx, here, "ana", "right", stored), api.ErrTooManyLogins)
			expect(t, "a neighbour", v.Verify(ctx, here, "bob", "right", quickHash(t, "right")), nil)
			expect(t, "another address", v.Verify(ctx, there, "ana", "right", stored), nil)
			time.Sleep(v.byUser.interval)
			expect(t, "later", v.Verify(ctx, here, "ana", "right", stored), nil)
		})
	}
}

func TestGuessingAtManyNamesStopsAnAddressFromHashing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, v, known, other := t.Context(), NewVerifier(), quickHash(t, "right"), quickHash(t, "right")
		expect(t, "the first login", v.Verify(ctx, "[2001:db8::1]:1", "ana", "right", known), nil)
		for i := range v.byHost.burst {
			expect(t, "a guess", v.Verify(ctx, fmt.Sprintf("[2001:db8::%x]:1", i), fmt.Sprint(i), "guess", other), api.ErrUnauthenticated)
		}
		expect(t, "one more", v.Verify(ctx, "[2001:db8::ffff]:1", "bob", "guess", other), api.ErrTooManyLogins)
		expect(t, "a known password", v.Verify(ctx, "[2001:db8::1]:1", "ana", "right", known), nil)
	})
}
