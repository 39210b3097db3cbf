package auth

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table/accounts"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// Credentials are what a client shows. With none of the first four, it is anonymous.
type Credentials struct {
	// Password may also be a token, for protocols that know only passwords.
	// User must then be the token's, or empty, or "default". Beside a JWT it may be anything.
	User, Password string
	Token          string
	// Certificate is the name in a client certificate that the door has
	// verified. It counts if there is no password or token.
	Certificate string

	// Client is an MQTT client id: the value of $client.
	Client string
	// Door is the protocol, and Remote the client's address, by which failures are counted.
	Door, Remote string
}

// Refusal is a login that has failed.
type Refusal struct {
	// User is given only if it is a user's name, since it may be a password in the wrong place.
	User, Door, Remote string
	Cause              error
}

// report tells of a refusal, but not of another failure, such as a client that has gone.
func (id *Identity) report(ctx context.Context, err error) {
	if errors.Is(err, api.ErrUnauthenticated) || errors.Is(err, api.ErrTooManyLogins) || errors.Is(err, api.ErrUnavailable) {
		id.authority.refused(ctx, Refusal{User: id.user, Door: id.door, Remote: id.remote, Cause: err})
	}
}

var errLoginNeeded = api.ErrUnauthenticated.Withf("this broker needs a login: give a user name and password, a token or a client certificate")

// Login returns a client's identity, or else an [api.ErrUnauthenticated] or an
// [api.ErrTooManyLogins]. It keeps none of the memory that it is given. Only a
// user's first login by password is slow.
func (a *Authority) Login(ctx context.Context, c Credentials) (*Identity, error) {
	id, err := &Identity{authority: a, client: strings.Clone(c.Client), door: c.Door, remote: c.Remote}, error(nil)
	switch {
	case a.anonymous.status().unchecked():
	case a.IsLockedOut():
		err = errNoUsers
	case a.TakesJWT(cmp.Or(c.Token, c.Password)):
		err = id.takeJWT(ctx, cmp.Or(c.Token, c.Password))
	case c.Token != "":
		if !id.takeToken(c.Token, "") {
			err = a.verifier.Fail(c.Remote, "")
		}
	case access.LooksLikeToken(c.Password) && id.takeToken(c.Password, c.User):
	case c.Password == "" && c.Certificate != "" && (c.User == "" || c.User == c.Certificate):
		err = id.takeCertificate(c.Certificate)
	case c.User != "" || c.Password != "":
		err = id.takePassword(ctx, c)
	case c.Client == "":
		id.latest.Store(a.anonymous.status())
	}
	if errors.Is(err, access.ErrWrongLogin) && a.failedLogins.Admits(c.Remote, id.user) {
		// The name is given only if it is a user's, since it may be a password in the wrong place.
		a.logger.Info("a login has failed", "client", c.Remote, "user", id.user)
	}
	if err == nil {
		err = id.Err()
	}
	if err == nil {
		return id, nil
	}
	if cmp.Or(c.User, c.Password, c.Token, c.Certificate, c.Client) != "" { // else it may yet log in
		id.report(ctx, err)
	}
	return nil, err
}

func (id *Identity) takeCertificate(name string) error {
	u := id.authority.User(name)
	if u == nil {
		return api.ErrUnauthenticated.Withf("the client certificate is for %.256q, which is no user: have an admin create it, or log in another way", name)
	}
	id.user = u.Name()
	return nil
}

var errNoUsers = api.ErrUnauthenticated.Withf(`this broker needs a login, but has no users left: restart it with FANLOG_ADMIN_PASSWORD set, ` +
	`which makes the user "admin", or with --auth off, which lets anyone do anything`)

func (id *Identity) takeToken(secret, name string) bool {
	digest := access.DigestOf(secret)
	var u *accounts.User
	id.authority.source.Accounts(func(t *accounts.Table, _ bool) { u = t.OwnerOf(digest) })
	if u == nil || (name != "" && name != "default" && name != u.Name()) {
		return false
	}
	id.user, id.token = u.Name(), digest
	id.expireAt(u.Expiry(digest).Time())
	return true
}

func (id *Identity) takePassword(ctx context.Context, c Credentials) error {
	id.password = new(access.Password) // which fails like any other, and as slowly
	if u := id.authority.User(c.User); u != nil {
		id.user, id.password = u.Name(), u.Password()
	}
	return id.authority.verifier.Verify(ctx, c.Remote, c.User, c.Password, id.password)
}
