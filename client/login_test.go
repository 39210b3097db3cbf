package client_test

import (
	"context"
	"errors"
	"net"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/client"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/resp"
)

func expectError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// serveWithAdmin returns a door's address, and its broker's own accounts.
func serveWithAdmin(t *testing.T) (string, api.Accounts) {
	b, err := broker.Open(broker.Options{Memory: true})
	expectError(t, err, nil)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	expectError(t, err, nil)
	door, served := resp.New(b, resp.Options{}), make(chan error, 1)
	go func() { served <- door.Serve(l) }()
	t.Cleanup(func() { expectError(t, errors.Join(door.Shutdown(context.Background()), <-served, b.Close()), nil) })
	accounts := b.Namespace("").Accounts()
	expectError(t, accounts.CreateUsers(t.Context(), api.UserConfig{Name: "ana", Role: api.AdminRole, Password: "s3cret"}), nil)
	return l.Addr().String(), accounts
}

func dialAs(t *testing.T, address string, login client.Option) api.Broker {
	t.Helper()
	b, err := client.Dial(t.Context(), address, login)
	expectError(t, err, nil)
	t.Cleanup(func() { b.Close() })
	return b
}

func TestAWrongLoginIsNoPassingFault(t *testing.T) {
	address, _ := serveWithAdmin(t)
	_, err := client.Dial(t.Context(), "ana:hunter2@"+address)
	expectError(t, err, api.ErrUnauthenticated)
	if api.IsTransient(err) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestAccountsAreTheSameOverTheNetwork(t *testing.T) {
	address, local := serveWithAdmin(t)
	ctx, remote := t.Context(), dialAs(t, address, client.Login("ana", "s3cret")).Accounts()
	rule := api.Rule{Default: api.Allow, Except: []string{"a/>"}, Syntax: api.SyntaxSMF}
	expectError(t, remote.SetRole(ctx, "r", api.RoleConfig{Publish: rule, Queues: []string{"q*"}, Groups: []string{"g"}}), nil)
	expectError(t, remote.CreateUsers(ctx, api.UserConfig{Name: "d1", Role: "r"}), nil)
	expectError(t, remote.CreateUsers(ctx, api.UserConfig{Name: "d1", Role: "r"}), api.ErrExists)
	token, err := remote.CreateToken(ctx, "d1", "label")
	expectError(t, err, nil)

	describe := func(a api.Accounts) (api.Role, []api.Role, api.User, []api.User) {
		role, roleErr := a.Role(ctx, "r")
		roles, rolesErr := a.Roles(ctx, api.Page{After: "admin"})
		user, userErr := a.User(ctx, "d1")
		users, usersErr := a.Users(ctx, api.Page{Limit: 1})
		expectError(t, errors.Join(roleErr, rolesErr, userErr, usersErr), nil)
		user.Tokens[0].Created = user.Tokens[0].Created.UTC()
		return role, roles, user, users
	}
	all := func(values ...any) []any { return values }
	if got, want := all(describe(remote)), all(describe(local)); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if me, err := dialAs(t, address, client.Token(token.Secret)).Accounts().WhoAmI(ctx); err != nil || me.Name != "d1" {
		t.Errorf("the token is for %+v, %v", me, err)
	}
	expectError(t, errors.Join(remote.RevokeToken(ctx, "d1", token.ID), remote.DeleteUser(ctx, "d1"), remote.DeleteRole(ctx, "r")), nil)
}

func TestALoginThatEndsFailsItsCallsWithoutRetrying(t *testing.T) {
	address, accounts := serveWithAdmin(t)
	b := dialAs(t, address, client.Login("ana", "s3cret"))
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second) // less than the client would retry for
	defer cancel()
	subscription, err := b.Subscribe(ctx, api.SubscribeConfig{Filters: []string{"a"}})
	expectError(t, err, nil)
	q, err := b.CreateQueue(ctx, "q", api.QueueConfig{})
	expectError(t, err, nil)
	consumed := make(chan error, 1)
	go func() { consumed <- q.Consume(ctx, func(context.Context, api.Delivery) error { return nil }) }()
	_, err = b.Publish(ctx, api.Message{Topic: "a"})
	expectError(t, err, nil)
	if r, err := subscription.Next(ctx); err != nil || r.User != "ana" {
		t.Fatalf("got %+v, %v", r, err)
	}

	expectError(t, accounts.SetUsers(ctx, api.UserConfig{Name: "ana", Password: "another"}), nil)
	_, err = subscription.Next(ctx)
	expectError(t, err, api.ErrUnauthenticated)
	_, err = b.Publish(ctx, api.Message{Topic: "a"})
	expectError(t, err, api.ErrUnauthenticated)
	expectError(t, <-consumed, api.ErrUnauthenticated)
}
