package auth

import (
	"github.com/fanlog/fanlog/internal/rules/access"
)

// Vouch returns what lets another authority with the same accounts know the client, without a second login.
func (id *Identity) Vouch() *access.Voucher {
	v := &access.Voucher{
		Owner: id == id.authority.owner, User: id.user, Client: id.client, Token: []byte(id.token), Role: id.claimed,
		Door: id.door, Remote: id.remote,
	}
	if id.password != nil {
		v.Password = id.password.Hash
	}
	if at := id.expires.Load(); at != nil {
		v.Expires = *at
	}
	return v
}

// Redeem returns the identity that was vouched for. It is held to this authority's accounts as any other is.
func (a *Authority) Redeem(v *access.Voucher) *Identity {
	if v.Owner {
		return a.owner
	}
	id := &Identity{authority: a, user: v.User, client: v.Client, token: access.Digest(v.Token), claimed: v.Role, door: v.Door, remote: v.Remote}
	if v.Password != "" {
		id.password = &access.Password{Hash: v.Password}
	}
	id.expireAt(v.Expires)
	return id
}

// Adopt returns a client's identity under this authority.
func (a *Authority) Adopt(id *Identity) *Identity {
	if id.authority == a {
		return id
	}
	return a.Redeem(id.Vouch())
}
