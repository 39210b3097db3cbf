package broker

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/access"
	"github.com/fanlog/fanlog/internal/clientlog"
)

// Auth says whether clients of the doors must log in.
type Auth string

// The modes of Auth.
const (
	// AuthOnceSetUp lets anyone do anything, until there has been a user or an anonymous role.
	AuthOnceSetUp Auth = ""
	// AuthRequired holds every client to a role.
	AuthRequired Auth = "required"
	// AuthOff lets anyone do anything, and accepts any login without looking at it.
	AuthOff Auth = "off"
)

// gate is what a broker keeps, beside its accounts, to hold clients to them.
type gate struct {
	verifier     *access.Verifier
	failedLogins *clientlog.Log
	// owner is the program that has opened the broker, which may do everything.
	owner, anonymous *Identity
	permits          permits
	connections      connections
	writingAuthFile  sync.Mutex
}

func (b *Broker) openGate() {
	b.verifier, b.owner, b.anonymous = access.NewVerifier(), &Identity{b: b}, &Identity{b: b}
	b.failedLogins = clientlog.New("", b.logger)
	b.readAuthFile()
	b.workers.Go(b.runReviewer)
}

// Credentials are what a client shows. With none of the first four, it is anonymous.
type Credentials struct {
	// Password may also be a token, for protocols that know only passwords.
	// User must then be the token's, or empty, or "default".
	User, Password string
	Token          string
	// Certificate is the name in a client certificate that the door has
	// verified. It counts if there is no password or token.
	Certificate string

	// Client is an MQTT client id: the value of $client.
	Client string
	// Remote is the client's address, by which failures are counted.
	Remote string
}

var errLoginNeeded = api.ErrUnauthenticated.Withf("this broker needs a login: give a user name and password, a token or a client certificate")

// Anonymous returns the identity of a client that has not logged in. It may be
// one that can do nothing: see [Identity.Err].
func (b *Broker) Anonymous() *Identity { return b.anonymous }

// Login returns a client's identity, or else an [api.ErrUnauthenticated] or an
// [api.ErrTooManyLogins]. It keeps none of the memory that it is given. Only a
// user's first login by password is slow.
func (b *Broker) Login(ctx context.Context, c Credentials) (*Identity, error) {
	if err := cmp.Or(b.ready(ctx), b.confirm(ctx)); err != nil {
		return nil, err
	}
	id, err := &Identity{b: b, client: strings.Clone(c.Client)}, error(nil)
	switch {
	case b.anonymous.status().unchecked():
	case b.IsLockedOut():
		err = errNoUsers
	case c.Token != "":
		if !id.takeToken(c.Token, "") {
			err = b.verifier.Fail(c.Remote, "")
		}
	case access.LooksLikeToken(c.Password) && id.takeToken(c.Password, c.User):
	case c.Password == "" && c.Certificate != "" && (c.User == "" || c.User == c.Certificate):
		err = id.takeCertificate(c.Certificate)
	case c.User != "" || c.Password != "":
		err = id.takePassword(ctx, c)
	case c.Client == "":
		id = b.anonymous
	}
	if errors.Is(err, access.ErrWrongLogin) && b.failedLogins.Admits(c.Remote, id.user) {
		// The name is given only if it is a user's, since it may be a password in the wrong place.
		b.logger.Info("a login has failed", "client", c.Remote, "user", id.user)
	}
	if err == nil {
		err = id.Err()
	}
	if err != nil {
		return nil, err
	}
	return id, nil
}

func (b *Broker) findUser(name string) *user {
	b.catalog.RLock()
	defer b.catalog.RUnlock()
	u, _ := b.accounts.users.Get(name)
	return u
}

func (id *Identity) takeToken(secret, name string) bool {
	digest := access.DigestOf(secret)
	id.b.catalog.RLock()
	defer id.b.catalog.RUnlock()
	u := id.b.accounts.tokens[digest]
	if u == nil || (name != "" && name != "default" && name != u.name) {
		return false
	}
	id.user, id.token = u.name, digest
	return true
}

func (id *Identity) takeCertificate(name string) error {
	u := id.b.findUser(name)
	if u == nil {
		return api.ErrUnauthenticated.Withf("the client certificate is for %.256q, which is no user: have an admin create it, or log in another way", name)
	}
	id.user = u.name
	return nil
}

func (id *Identity) takePassword(ctx context.Context, c Credentials) error {
	u := id.b.findUser(c.User)
	if u == nil {
		u = &user{password: new(access.Password)} // which fails like any other, and as slowly
	}
	id.user, id.password = u.name, u.password
	return id.b.verifier.Verify(ctx, c.Remote, c.User, c.Password, u.password)
}
