package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/broker/quota"
	"github.com/fanlog/fanlog/internal/machine"
)

// SplitLogin reads "user" or "user/namespace", for the protocols that have no other place for a
// namespace. No user's name has a slash.
func SplitLogin(name string) (user, namespace string) {
	user, namespace, _ = strings.Cut(name, "/")
	return user, namespace
}

// Home returns the namespace of a client whose calls name none: the one that its login
// has named, or else its role's only one, or else the default one.
func (b *Broker) Home(ctx context.Context, who *auth.Identity, named string) (string, error) {
	rights, err := who.Rights()
	if err != nil {
		return "", err
	}
	if named == "" {
		only, ok := rights.OnlyNamespace()
		if !ok {
			return api.DefaultNamespace, nil
		}
		return only, nil
	}
	if who.IsUnchecked() {
		has, err := b.hasNamespace(ctx, named)
		if errors.Is(err, api.ErrUnavailable) {
			return "", err
		}
		if !has {
			return api.DefaultNamespace, nil // any name logs in, so the slash may mean nothing
		}
	}
	return strings.Clone(named), cmp.Or(rights.Enter(named), b.namespace(named).checkName())
}

func (b *Broker) hasNamespace(ctx context.Context, name string) (bool, error) {
	if id, _ := b.Locate(name); id != RootShard {
		return true, nil
	}
	return callHasNamespace.at(ctx, b.Guard(b.auth.Owner(), name), nothing{})
}

var callHasNamespace = declareCall("has namespace", func(ctx context.Context, g Guard, _ nothing) (bool, error) {
	return fromCatalog(g.n.b.shard.Provisional(ctx), g.n, func(n machine.Namespace) (bool, error) { return n.ID() != 0, nil })
})

// Seat is a connection's place in the quotas of connections: its user's, and those of
// the namespaces that it uses. It is for one goroutine, and its zero value is no place.
type Seat struct {
	ledger     *quota.Ledger
	user       quota.Key
	namespaces []string
}

// maxSeated bounds the namespaces that one connection counts in. They are those that it came to last.
const maxSeated = 16

// LogIn counts the connection for a user, in place of the one before. A refusal changes nothing.
func (s *Seat) LogIn(b *Broker, who *auth.Identity) error {
	user := b.shareOfUser(who)
	if user.Key == s.user || who == b.auth.Owner() {
		return nil
	}
	if err := b.checkRoleQuotas(api.Quotas{Connections: userOf(who).Connections}); err != nil {
		return err
	}
	if err := b.ledger.Connect(user); err != nil {
		return err
	}
	s.Leave()
	s.ledger, s.user = &b.ledger, user.Key
	return nil
}

// Has reports whether the connection counts in a namespace.
func (s *Seat) Has(namespace string) bool {
	return slices.Contains(s.namespaces, cmp.Or(namespace, api.DefaultNamespace))
}

// Take counts the connection for a guard's user and in its namespace, unless it has been. A
// client that may not be there takes no room, and is refused by each of its calls.
func (s *Seat) Take(g Guard) error {
	if g.who.Err() != nil {
		return nil //nolint:nilerr // it has yet to log in
	}
	if err := s.LogIn(g.n.b, g.who); err != nil {
		return err
	}
	if s.ledger == nil || s.Has(g.n.name) || g.MayEnter() != nil || len(g.n.name) > g.n.b.options.Limits.NameBytes {
		return nil //nolint:nilerr // its calls say why
	}
	if err := s.ledger.Connect(g.tenant().Namespace); err != nil {
		return err
	}
	if len(s.namespaces) == maxSeated {
		s.ledger.Disconnect(quota.Key{Name: s.namespaces[0]})
		s.namespaces = s.namespaces[1:]
	}
	s.namespaces = append(s.namespaces, strings.Clone(g.n.name))
	return nil
}

// Leave gives up the place. It is safe twice.
func (s *Seat) Leave() {
	if s.ledger == nil {
		return
	}
	s.ledger.Disconnect(s.user)
	for _, name := range s.namespaces {
		s.ledger.Disconnect(quota.Key{Name: name})
	}
	*s = Seat{}
}
