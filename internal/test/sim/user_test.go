package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/crypto/bcrypt"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/auth"
)

var (
	userNames = []string{"u1", "u2"}
	roleNames = []string{"r1", "r1", "r2"}
	passwords = []string{"red", "green"}
)

// hashes are as cheap to verify as any can be.
var hashes = func() map[string]string {
	made := map[string]string{}
	for _, password := range passwords {
		hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
		if err != nil {
			panic(err)
		}
		made[password] = string(hash)
	}
	return made
}()

// accounts is the model of users and roles. A role is the one filter that it may publish to.
type accounts struct {
	roles map[string]string
	users map[string]user
}

type user struct {
	role, password string
	tokens         []string // their labels, in a list that is never changed in place
}

// token is one whose secret the client has been told.
type token struct {
	user, label, secret string
	// held is a login with it, made since the broker's start.
	held *auth.Identity
}

func (a *accounts) honours(t *token) bool { return slices.Contains(a.users[t.user].tokens, t.label) }

func (s *simulation) changeAccounts() {
	known, name := &s.worlds[0].accounts, pick(s, userNames...)
	_, exists := known.users[name]
	switch {
	case known.roles[api.AnonymousRole] == "":
		s.setRole(api.AnonymousRole, "#") // for the device, which does not log in
	case len(known.roles) == 1 || s.oneIn(8):
		s.setRole(pick(s, roleNames...), pick(s, filters...))
	case s.oneIn(12):
		s.deleteRole(pick(s, roleNames...))
	case s.oneIn(10):
		s.deleteUser(name)
	case !exists || s.oneIn(6):
		s.setUser(name)
	case s.oneIn(8) && known.users[name].password != "":
		s.logIn(name, pick(s, passwords...))
	case len(s.tokens) == 0 || s.oneIn(5):
		s.createToken(name)
	case s.oneIn(4):
		s.revokeToken(pick(s, s.tokens...))
	default:
		s.publishWithToken(pick(s, s.tokens...))
	}
}

// callAccounts is [simulation.call] for a change, which the model makes unless it refuses it.
func (s *simulation) callAccounts(do func(context.Context, api.Accounts) error, refuse func(*accounts) error, change func(*accounts)) {
	s.call(api.DefaultNamespace, func(ctx context.Context, b api.Broker) reply {
		return refusal(do(ctx, b.Accounts()))
	}, func(w *world) reply {
		err := refuse(&w.accounts)
		if err == nil {
			w.promise()
			change(&w.accounts)
		}
		return refusal(err)
	})
}

func notFoundUnless(found bool) error {
	if found {
		return nil
	}
	return api.ErrNotFound
}

func (s *simulation) setRole(name, filter string) {
	s.logf("the role %s may publish to %s", name, filter)
	all := []string{"*"}
	config := api.RoleConfig{Publish: api.Rule{Except: []string{filter}}, Subscribe: api.Rule{Default: api.Allow}, Queues: all, Groups: all, Namespaces: all}
	s.callAccounts(func(ctx context.Context, a api.Accounts) error { return a.SetRole(ctx, name, config) },
		func(*accounts) error { return nil },
		func(a *accounts) { a.roles[name] = filter })
}

func (s *simulation) deleteRole(name string) {
	s.logf("delete the role %s", name)
	s.callAccounts(func(ctx context.Context, a api.Accounts) error { return a.DeleteRole(ctx, name) }, func(a *accounts) error {
		for _, u := range a.users {
			if u.role == name {
				return api.ErrInvalid
			}
		}
		return notFoundUnless(a.roles[name] != "")
	}, func(a *accounts) { delete(a.roles, name) })
}

// setUser creates or changes one. What it leaves out stays as it is.
func (s *simulation) setUser(name string) {
	role, password := pick(s, append([]string{""}, roleNames...)...), pick(s, append([]string{""}, passwords...)...)
	s.logf("the user %s gets the role %q and the password %q", name, role, password)
	s.callAccounts(func(ctx context.Context, a api.Accounts) error {
		return a.SetUsers(ctx, api.UserConfig{Name: name, Role: role, PasswordHash: hashes[password]})
	}, func(a *accounts) error {
		if a.roles[cmp.Or(role, a.users[name].role)] == "" {
			return api.ErrInvalid
		}
		return nil
	}, func(a *accounts) {
		u := a.users[name]
		a.users[name] = user{cmp.Or(role, u.role), cmp.Or(password, u.password), u.tokens}
	})
}

func (s *simulation) deleteUser(name string) {
	s.logf("delete the user %s", name)
	s.callAccounts(func(ctx context.Context, a api.Accounts) error { return a.DeleteUser(ctx, name) },
		func(a *accounts) error { return notFoundUnless(a.users[name].role != "") },
		func(a *accounts) { delete(a.users, name) })
}

func (s *simulation) createToken(name string) {
	s.labels++
	label := fmt.Sprint("t", s.labels)
	s.logf("the user %s gets the token %s", name, label)
	s.callAccounts(func(ctx context.Context, a api.Accounts) error {
		made, err := a.CreateToken(ctx, name, label)
		if err == nil {
			s.tokens = append(s.tokens, &token{user: name, label: label, secret: made.Secret})
		}
		return err
	}, func(a *accounts) error { return notFoundUnless(a.users[name].role != "") }, func(a *accounts) {
		u := a.users[name]
		a.users[name] = user{u.role, u.password, append(slices.Clip(u.tokens), label)}
	})
}

func (s *simulation) revokeToken(t *token) {
	s.logf("revoke the token %s", t.label)
	s.callAccounts(func(ctx context.Context, a api.Accounts) error { return a.RevokeToken(ctx, t.user, t.secret) },
		func(a *accounts) error { return notFoundUnless(a.honours(t)) },
		func(a *accounts) {
			u := a.users[t.user]
			a.users[t.user] = user{u.role, u.password, without(slices.Clone(u.tokens), t.label)}
		})
}

// stranger is an address that no login has failed from.
func (c *client) stranger() string {
	c.logins++
	return fmt.Sprintf("10.0.%d.%d:1", c.logins/256%256, c.logins%256)
}

func (s *simulation) logIn(name, password string) {
	s.logf("%s logs in with %q", name, password)
	s.call(api.DefaultNamespace, func(ctx context.Context, _ api.Broker) reply {
		_, err := s.broker.Login(ctx, auth.Credentials{User: name, Password: password, Remote: s.stranger()})
		return refusal(err)
	}, func(w *world) reply {
		if w.accounts.users[name].password != password {
			return refusal(api.ErrUnauthenticated)
		}
		return reply{}
	})
}

// publishWithToken keeps its login for next time, which must follow each change of the accounts.
func (s *simulation) publishWithToken(t *token) {
	name := pick(s, s.spaces...)
	batch := s.newMessagesLike(name, func(sp *space) api.Message {
		m := s.newEnvelope(sp)
		for m.Queue != "" || m.DedupID != "" {
			m = s.newEnvelope(sp)
		}
		return m
	})
	for _, m := range batch {
		m.user = t.user
	}
	s.logf("publish %v with the token %s", batch, t.label)
	s.call(name, func(ctx context.Context, _ api.Broker) reply {
		var err error
		if t.held == nil {
			t.held, err = s.broker.Login(ctx, auth.Credentials{Token: t.secret, Remote: s.stranger()})
		}
		if err == nil {
			r := published(s.broker.Guard(t.held, name).PublishBatch(ctx, envelopes(batch)))
			s.tally[forbiddenPublish] += int(bit(errors.Is(r.err, api.ErrForbidden)))
			return r
		}
		return refusal(err)
	}, func(w *world) reply {
		a := &w.accounts
		if !a.honours(t) {
			return refusal(api.ErrUnauthenticated)
		}
		if slices.ContainsFunc(batch, func(m *message) bool { return !filterMatches(a.roles[a.users[t.user].role], m.Topic) }) {
			return refusal(api.ErrForbidden)
		}
		return w.publishIfWanted(name, batch)
	})
}

func (v *view) checkAccounts(a *accounts) error {
	roles, err := v.Accounts().Roles(v.ctx, api.Page{})
	filters := map[string]string{}
	for _, r := range roles {
		if !r.Admin {
			filters[r.Name] = r.Publish.Except[0]
		}
	}
	if err != nil || !maps.Equal(filters, a.roles) {
		return fmt.Errorf("the broker has the roles %v, and the model %v: %w", filters, a.roles, err)
	}
	users, err := v.Accounts().Users(v.ctx, api.Page{})
	if err != nil || len(users) != len(a.users) {
		return fmt.Errorf("the broker has the users %v, and the model %v: %w", users, a.users, err)
	}
	for _, got := range users {
		want := a.users[got.Name]
		sameTokens := slices.EqualFunc(got.Tokens, want.tokens, func(t api.Token, label string) bool { return t.Label == label })
		if got.Role != want.role || got.HasPassword != (want.password != "") || !sameTokens {
			return fmt.Errorf("the broker has the user %+v, and the model %+v", got, want)
		}
	}
	for _, t := range v.tokens {
		id, err := v.whole.Login(v.ctx, auth.Credentials{Token: t.secret, Remote: v.stranger()})
		if accepted := err == nil && id.User() == t.user; accepted != a.honours(t) {
			return fmt.Errorf("the token %s is accepted: %v: %w", t.label, accepted, err)
		}
	}
	return nil
}
