package declare_test

import (
	"context"
	"errors"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/declare"
)

var errCrash = errors.New("crashed")

// crashing fails to remember for the second time, which is after a plan's steps.
type crashing struct {
	declare.Broker
	calls int
}

func (c *crashing) SetDeclared(ctx context.Context, value []byte) error {
	c.calls++
	if c.calls == 2 {
		return errCrash
	}
	return c.Broker.SetDeclared(ctx, value)
}

func admins(source string, names ...string) declare.Declaration {
	d := declare.Declaration{Source: source, Lists: &declare.Lists{}}
	for _, name := range names {
		d.Lists.Users = append(d.Lists.Users, api.UserConfig{Name: name, Role: api.AdminRole})
	}
	return d
}

func open(t *testing.T) declare.Broker {
	b, err := broker.Open(broker.Options{Memory: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { b.Close() })
	return b.Declarer(b.Auth().Owner())
}

// apply checks the error, and the names of the users afterwards.
func apply(t *testing.T, b declare.Broker, d declare.Declaration, wantErr error, wantUsers string) {
	t.Helper()
	plan, err := declare.NewPlan(t.Context(), b, d)
	if err == nil {
		err = plan.Apply(t.Context())
	}
	users, _ := b.Namespace("").Accounts().Users(t.Context(), api.Page{})
	var names string
	for _, user := range users {
		names += user.Name
	}
	if !errors.Is(err, wantErr) || names != wantUsers {
		t.Fatalf("got %v and users %q, want %v and %q", err, names, wantErr, wantUsers)
	}
}

func TestAChangeThatACrashLeftUnrememberedCanBeTakenBack(t *testing.T) {
	b := open(t)
	apply(t, b, admins("", "a", "b"), nil, "ab")
	apply(t, &crashing{Broker: b}, admins("", "a", "c"), errCrash, "ac")
	apply(t, b, admins("", "a", "b"), nil, "ab")
}

func TestANewNodesStaleFileBringsNobodyBack(t *testing.T) {
	b := open(t)
	apply(t, b, admins("first", "a", "b"), nil, "ab")
	apply(t, b, admins("first", "a"), nil, "a")
	apply(t, b, admins("new", "a", "b", "c"), nil, "ac")
	apply(t, b, admins("new", "a", "b", "c"), nil, "ac")
}

func TestANodeRemembersWhatItsFileSaidWhileItRanAlone(t *testing.T) {
	b := open(t)
	apply(t, b, admins("", "a", "b"), nil, "ab")
	apply(t, b, admins("founder", "a"), nil, "a")
}
