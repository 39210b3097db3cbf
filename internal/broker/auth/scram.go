package auth

import (
	"context"
	"errors"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/access"
)

var errNoSCRAM = api.ErrUnauthenticated.Withf("this broker checks no logins, and SCRAM cannot succeed without the user's keys: create the user, or connect with PLAIN or without SASL")

// SCRAMLogin is a login that waits for the client's proof.
type SCRAMLogin struct {
	exchange *access.Exchange
	user     string
	id       *Identity
}

// Challenge answers the first message of a login as a user.
func (a *Authority) Challenge(exchange *access.Exchange, user string) (_ *SCRAMLogin, challenge string, _ error) {
	id := &Identity{authority: a, password: new(access.Password)}
	if u := a.User(user); u != nil {
		id.user, id.password = u.Name(), u.Password()
	}
	switch {
	case a.IsLockedOut():
		return nil, "", errNoUsers
	case a.anonymous.IsUnchecked() && !id.password.Hash.HasSCRAM():
		return nil, "", errNoSCRAM
	}
	return &SCRAMLogin{exchange, user, id}, a.verifier.Challenge(exchange, user, id.password.Hash), nil
}

// Finish is [Authority.Login] with the client's proof. It also returns the server's.
func (l *SCRAMLogin) Finish(ctx context.Context, door, remote, proof string) (_ *Identity, signature string, _ error) {
	a, id := l.id.authority, l.id
	id.door, id.remote = door, remote
	signature, err := a.verifier.VerifyProof(remote, l.user, l.exchange, proof)
	switch {
	case err == nil && a.anonymous.IsUnchecked():
		return a.AnonymousAt(door, remote), signature, nil
	case err == nil:
		return id, signature, id.Err()
	case !errors.Is(err, access.ErrWrongLogin) || !a.failedLogins.Admits(remote, id.user):
	case id.user != "" && !id.password.Hash.HasSCRAM():
		a.logger.Info(`a login by SCRAM has failed, since the user has no keys for it: set its password again, with "fanlog user alter"`, "client", remote, "user", id.user)
	default:
		a.logger.Info("a login has failed", "client", remote, "user", id.user)
	}
	id.report(ctx, err)
	return nil, "", err
}
