package broker

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/auth"
)

// tenancy is a broker whose users, ana and bob, may each use what has their name.
type tenancy struct {
	*testing.T
	b        *Broker
	owner    api.Broker
	accounts api.Accounts
	ana, bob Guard
}

var ownTopics = api.Rule{Except: []string{"$user/#", "shared/$user/#"}}

var tenant = api.RoleConfig{Publish: ownTopics, Subscribe: ownTopics, Queues: []string{"$user*"}, Groups: []string{"g"}}

func withTenants(t *testing.T, test func(tenancy)) {
	synctest.Test(t, func(t *testing.T) {
		b, err := Open(Options{Memory: true})
		if err != nil {
			t.Fatal(err)
		}
		defer b.Close()
		x := tenancy{T: t, b: b, owner: b.Namespace(""), accounts: b.Namespace("").Accounts()}
		x.is(x.accounts.SetRole(t.Context(), "tenant", tenant), nil)
		x.is(x.accounts.CreateUsers(t.Context(), api.UserConfig{Name: "ana", Role: "tenant"}, api.UserConfig{Name: "bob", Role: "tenant"}), nil)
		x.ana, x.bob = x.b.Guard(x.login(auth.Credentials{Certificate: "ana"}), ""), x.b.Guard(x.login(auth.Credentials{Certificate: "bob"}), "")
		test(x)
	})
}

func (x tenancy) is(got, want error) {
	x.Helper()
	if !errors.Is(got, want) {
		x.Fatalf("got %v, want %v", got, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func (x tenancy) login(c auth.Credentials) *auth.Identity {
	x.Helper()
	id, err := x.b.Login(x.Context(), c)
	x.is(err, nil)
	return id
}

func (x tenancy) queue(by api.Broker, name string, filters ...string) api.Queue {
	x.Helper()
	q, err := by.EnsureQueue(x.Context(), name, api.QueueConfig{Filters: filters})
	x.is(err, nil)
	return q
}

func (x tenancy) publish(by api.Broker, m api.Message) api.PublishResult {
	x.Helper()
	result, err := by.Publish(x.Context(), m)
	x.is(err, nil)
	return result
}

func TestAQueueIsNoWayRoundTheSubscribeRule(t *testing.T) {
	withTenants(t, func(x tenancy) {
		ctx, wide := x.Context(), api.QueueConfig{Filters: []string{"#"}, Since: time.Unix(1, 0)}
		x.is(errorOf(x.ana.CreateQueue(ctx, "ana-wide", wide)), api.ErrForbidden)
		q := x.queue(x.ana, "ana", "ana/#")
		x.is(q.Alter(ctx, func(c *api.QueueConfig) error { c.Filters = wide.Filters; return nil }), api.ErrForbidden)
		x.is(q.AddFilter(ctx, "bob/#"), api.ErrForbidden)

		endpoint, err := x.ana.CreateQueue(ctx, "ana-endpoint", api.QueueConfig{Kind: api.KindEndpoint})
		x.is(err, nil)
		x.is(errorOf(endpoint.Pull(ctx, api.PullOptions{Filter: "bob/#"})), api.ErrForbidden)
		x.is(errorOf(endpoint.Pull(ctx, api.PullOptions{Filter: "ana/#"})), nil)

		// The handle was got, and its answer remembered, before the queue grew wider.
		x.is(errorOf(q.Info(ctx)), nil)
		x.is(x.queue(x.owner, "ana", "ana/#").AddFilter(ctx, "secret/#"), nil)
		err = errorOf(q.Replay(ctx, api.ReplayOptions{Since: wide.Since}))
		x.is(err, api.ErrForbidden)
		if strings.Contains(err.Error(), "secret") {
			t.Errorf("the refusal tells the filters: %v", err)
		}
		x.is(q.RemoveFilter(ctx, "secret/#"), api.ErrForbidden)
	})
}

func TestABacklogFromWiderFiltersIsNeitherShownNorLost(t *testing.T) {
	withTenants(t, func(x tenancy) {
		ctx, all := x.Context(), x.queue(x.owner, "ana", "ana/#", "bob/#")
		x.publish(x.owner, api.Message{Topic: "bob/secret"})
		x.publish(x.owner, api.Message{Topic: "ana/own"})
		x.publish(x.owner, api.Message{Queue: "ana", Topic: "sent/by/name"})
		x.is(all.RemoveFilter(ctx, "bob/#"), nil)

		q := x.queue(x.ana, "ana", "ana/#")
		page, err := q.Browse(ctx, api.BrowseOptions{})
		x.is(err, nil)
		pulled, err := q.Pull(ctx, api.PullOptions{Limit: 10})
		x.is(err, nil)
		if len(page.Messages) != 2 || len(pulled) != 2 || pulled[0].Topic != "ana/own" || pulled[1].Topic != "sent/by/name" {
			t.Fatalf("browsed %+v and pulled %+v", page.Messages, pulled)
		}
		x.is(errorOf(q.Pull(ctx, api.PullOptions{})), api.ErrForbidden)
		pulled, err = all.Pull(ctx, api.PullOptions{})
		if err != nil || len(pulled) != 1 || pulled[0].Topic != "bob/secret" || pulled[0].Attempt != 1 {
			t.Fatalf("the owner pulled %+v, %v", pulled, err)
		}
	})
}

func TestASharedLogIsReadOnlyThroughFilters(t *testing.T) {
	withTenants(t, func(x tenancy) {
		ctx := x.Context()
		x.is(errorOf(x.owner.CreateTopic(ctx, "shared", api.TopicConfig{Partitions: 1})), nil)
		x.publish(x.bob, api.Message{Topic: "shared/bob/a"})
		x.publish(x.ana, api.Message{Topic: "shared/ana/a"})
		log, err := x.ana.Topic(ctx, "shared")
		x.is(err, nil)
		x.is(errorOf(log.Read(ctx, api.ReadOptions{})), api.ErrForbidden)
		x.is(errorOf(log.Get(ctx, []byte("k"))), api.ErrForbidden)
		x.is(errorOf(log.Read(ctx, api.ReadOptions{Filters: []string{"shared/+/a"}})), api.ErrForbidden)
		x.is(errorOf(x.ana.Group("g").Join(ctx, api.JoinOptions{Topics: []string{"shared"}})), api.ErrForbidden)
		page, err := log.Read(ctx, api.ReadOptions{Filters: []string{"shared/ana/#"}})
		x.is(err, nil)
		if len(page.Messages) != 1 || page.Messages[0].User != "ana" {
			t.Fatalf("read %+v", page.Messages)
		}
	})
}

func TestAGroupOnAnothersTopicCannotBeDisturbed(t *testing.T) {
	withTenants(t, func(x tenancy) {
		ctx := x.Context()
		for _, name := range []string{"ana", "bob"} {
			x.is(errorOf(x.owner.CreateTopic(ctx, name, api.TopicConfig{})), nil)
		}
		member, err := x.bob.Group("g").Join(ctx, api.JoinOptions{Topics: []string{"bob"}})
		x.is(err, nil)
		x.is(errorOf(x.ana.Group("g").Join(ctx, api.JoinOptions{Topics: []string{"ana"}})), api.ErrForbidden)
		x.is(errorOf(x.ana.Group("g").Poll(ctx, member.MemberID, api.PollOptions{})), api.ErrForbidden)

		x.is(x.bob.Group("g").Commit(ctx, member.MemberID, member.Generation, api.Offsets{"bob": {0: 0}}), nil)
		x.is(x.bob.Group("g").Leave(ctx, member.MemberID), nil)
		x.is(x.ana.DeleteGroup(ctx, "g"), api.ErrForbidden)
		x.is(errorOf(x.ana.Group("g").Reset(ctx, api.ResetOptions{To: api.Latest})), api.ErrForbidden)
	})
}

func TestWhyTellsNothingOfOthersMessagesAndQueues(t *testing.T) {
	withTenants(t, func(x tenancy) {
		ctx := x.Context()
		x.queue(x.owner, "audit", "#")
		x.queue(x.ana, "ana", "ana/#")
		own := x.publish(x.ana, api.Message{Topic: "ana/a"})
		why, err := x.ana.Why(ctx, api.WhyQuery{ID: own.ID})
		x.is(err, nil)
		if len(why.Queues) != 1 || why.Queues[0].Queue != "ana" {
			t.Fatalf("the verdicts are %+v", why.Queues)
		}
		x.is(errorOf(x.bob.Why(ctx, api.WhyQuery{ID: own.ID})), api.ErrForbidden)

		private := x.publish(x.owner, api.Message{Queue: "audit", Topic: "ana/a", Key: []byte("k")})
		x.is(errorOf(x.ana.Why(ctx, api.WhyQuery{ID: private.ID})), api.ErrForbidden)
		x.is(errorOf(x.ana.Why(ctx, api.WhyQuery{Topic: "ana/a", Key: []byte("k")})), api.ErrForbidden)
	})
}

func TestPublishersCannotSuppressOrPoseAsEachOther(t *testing.T) {
	withTenants(t, func(x tenancy) {
		ctx, q := x.Context(), x.queue(x.owner, "audit", "#")
		x.queue(x.ana, "ana")
		x.is(errorOf(x.ana.Publish(ctx, api.Message{Queue: "ana", Topic: "bob/a"})), api.ErrForbidden)
		for _, by := range []Guard{x.ana, x.bob, x.bob} {
			x.publish(by, api.Message{Topic: by.who.User(), DedupID: "1", From: "root"})
			session := x.b.NewSession(by.who)
			x.is(errorOf(session.Publish(ctx, "", []api.Message{{Topic: by.who.User()}}, RequestID{ID: 1, Sequence: 1, Unanswered: 1}).Wait(ctx)), nil)
		}
		pulled, err := q.Pull(ctx, api.PullOptions{Limit: 10})
		x.is(err, nil)
		var users []string
		for _, d := range pulled {
			users = append(users, d.User)
		}
		if !slices.Equal(users, []string{"ana", "ana", "bob", "bob"}) {
			t.Errorf("the messages are from %q", users)
		}
	})
}

func TestAFullQueueIsNotNamedToAPublisher(t *testing.T) {
	withTenants(t, func(x tenancy) {
		ctx, m := x.Context(), api.Message{Topic: "ana/a"}
		x.is(errorOf(x.owner.CreateQueue(ctx, "wiretap", api.QueueConfig{Filters: []string{"#"}, MaxMessages: 1})), nil)
		x.publish(x.ana, m)
		each := x.b.NewSession(x.ana.who).PublishEach(ctx, "", []api.Message{m})
		x.is(errorOf(each.Decided.Wait(ctx)), nil)
		for _, err := range []error{errorOf(x.ana.Publish(ctx, m)), errorOf(each.Of(0))} {
			x.is(err, api.ErrQueueFull)
			if strings.Contains(err.Error(), "wiretap") {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestAPageIsFilledFromBehindWhatIsHidden(t *testing.T) {
	withTenants(t, func(x tenancy) {
		for i := range 1100 {
			x.queue(x.owner, fmt.Sprint("ana-", i))
		}
		x.queue(x.bob, "bob-1")
		x.queue(x.bob, "bob-2")
		page, err := x.bob.Queues(x.Context(), api.Page{Limit: 1})
		x.is(err, nil)
		if len(page) != 1 || page[0].Name != "bob-1" {
			t.Errorf("the page is %+v", page)
		}
	})
}

func TestAClientMayUseItsOwnSessionWithinItsRule(t *testing.T) {
	withTenants(t, func(x tenancy) {
		ctx, device := x.Context(), x.b.Guard(x.login(auth.Credentials{Certificate: "ana", Client: "c1"}), "")
		x.queue(device, "mqtt:c1", "ana/#")
		x.is(errorOf(device.CreateQueue(ctx, "mqtt:c2", api.QueueConfig{})), api.ErrForbidden)
		x.is(errorOf(x.ana.Queue(ctx, "mqtt:c1")), api.ErrForbidden)
		x.is(errorOf(x.b.Guard(x.login(auth.Credentials{Certificate: "bob", Client: "c1"}), "").Queue(ctx, "mqtt:c1")), api.ErrForbidden)
	})
}

func TestAChangeOfRightsEndsJustWhatItForbids(t *testing.T) {
	withTenants(t, func(x tenancy) {
		ctx := x.Context()
		subscribe := func(filter string) api.Subscription {
			s, err := x.ana.Subscribe(ctx, api.SubscribeConfig{Filters: []string{filter}})
			x.is(err, nil)
			return s
		}
		lost, kept, q := subscribe("ana/#"), subscribe("shared/ana/#"), x.queue(x.ana, "ana", "ana/#")
		x.is(errorOf(x.owner.CreateTopic(ctx, "ana", api.TopicConfig{})), nil)
		log, err := x.ana.Topic(ctx, "ana")
		x.is(err, nil)
		member, err := x.ana.Group("g").Join(ctx, api.JoinOptions{Topics: []string{"ana"}})
		x.is(err, nil)
		waits := make(chan error)
		go func() { waits <- errorOf(q.Pull(ctx, api.PullOptions{Wait: time.Hour})) }()
		go func() { waits <- errorOf(log.Read(ctx, api.ReadOptions{Wait: time.Hour})) }()
		go func() {
			waits <- errorOf(x.ana.Group("g").Poll(ctx, member.MemberID, api.PollOptions{Wait: time.Hour}))
		}()
		synctest.Wait()

		x.is(x.accounts.SetRole(ctx, "tenant", api.RoleConfig{Subscribe: api.Rule{Except: []string{"shared/$user/#"}}, Queues: tenant.Queues}), nil)
		x.publish(x.owner, api.Message{Topic: "ana/a"})
		x.publish(x.owner, api.Message{Topic: "shared/ana/a"})
		for range 3 {
			x.is(<-waits, api.ErrForbidden)
		}
		x.is(errorOf(lost.Next(ctx)), api.ErrForbidden)
		x.is(errorOf(kept.Next(ctx)), nil)

		x.is(x.accounts.DeleteUser(ctx, "ana"), nil)
		x.is(errorOf(kept.Next(ctx)), api.ErrUnauthenticated)
		x.is(x.bob.MayEnter(), nil)
		if n := reflect.ValueOf(x.b.auth).Elem().FieldByName("permits").FieldByName("open").Len(); n != 0 {
			t.Errorf("%d permits are left", n)
		}
	})
}

func TestTheAnonymousRoleAppliesToThoseWithoutALoginOnly(t *testing.T) {
	withTenants(t, func(x tenancy) {
		ctx := x.Context()
		x.is(errorOf(x.b.Login(ctx, auth.Credentials{})), api.ErrUnauthenticated)
		x.is(x.accounts.SetRole(ctx, api.AnonymousRole, api.RoleConfig{Admin: true}), api.ErrInvalid)
		x.is(x.accounts.SetRole(ctx, api.AnonymousRole, api.RoleConfig{Publish: api.Rule{Except: []string{"public", "$user/#"}}}), nil)
		guest := x.b.Guard(x.login(auth.Credentials{}), "")
		x.is(guest.MayPublish(api.Message{Topic: "public"}), nil)
		x.is(guest.MayPublish(api.Message{Topic: "/a"}), api.ErrForbidden)
		for _, c := range []auth.Credentials{{User: "ana"}, {Password: "p"}, {Token: "t"}, {Certificate: "eve"}, {User: "ana", Certificate: "bob"}} {
			x.is(errorOf(x.b.Login(ctx, c)), api.ErrUnauthenticated)
		}
		x.is(x.accounts.DeleteRole(ctx, api.AnonymousRole), nil)
		x.is(guest.MayEnter(), api.ErrUnauthenticated)
	})
}

func TestUsersAreMadeAllOrNone(t *testing.T) {
	withTenants(t, func(x tenancy) {
		ctx, good := x.Context(), api.UserConfig{Name: "cy", Role: "tenant"}
		x.is(x.accounts.CreateUsers(ctx, good, api.UserConfig{Name: "ana", Role: "tenant"}), api.ErrExists)
		for _, bad := range []api.UserConfig{good, {Name: "d"}, {Name: "d", Role: "typo"}, {Name: "a/b", Role: "tenant"}, {Name: "a\x00", Role: "tenant"}} {
			x.is(x.accounts.SetUsers(ctx, good, bad), api.ErrInvalid)
		}
		x.is(errorOf(x.accounts.User(ctx, "cy")), api.ErrNotFound)
		x.is(x.accounts.DeleteRole(ctx, "tenant"), api.ErrInvalid)
		x.is(x.accounts.SetRole(ctx, api.AdminRole, tenant), api.ErrInvalid)
	})
}

func TestAccountsOutlastARestartAndLeaveNoSecretOnDisk(t *testing.T) {
	ctx, dir, x := t.Context(), filepath.Join(t.TempDir(), "data"), tenancy{T: t}
	open := func() {
		b, err := Open(Options{Dir: dir, MinFree: api.None, SegmentBytes: 1 << 20})
		x.is(err, nil)
		t.Cleanup(func() { b.Close() })
		x.b, x.accounts = b, b.Namespace("").Accounts()
	}
	open()
	x.is(x.accounts.SetRole(ctx, "tenant", tenant), nil)
	x.is(x.accounts.CreateUsers(ctx, api.UserConfig{Name: "ana", Role: "tenant", Password: "correct horse"}), nil)
	token, err := x.accounts.CreateToken(ctx, "ana", "")
	x.is(err, nil)
	x.is(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path) // a folder has no data
		if text := string(data); strings.Contains(text, "correct horse") || strings.Contains(text, token.Secret) {
			t.Errorf("%s holds a secret", path)
		}
		if info, err := entry.Info(); err == nil && info.Mode().Perm()&0o077 != 0 && filepath.Separator == '/' {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return nil
	}), nil)
	x.is(x.b.Close(), nil)

	open()
	byPassword, byToken := x.login(auth.Credentials{User: "ana", Password: "correct horse"}), x.login(auth.Credentials{Token: token.Secret})
	x.is(x.b.Guard(byPassword, "").MayPublish(api.Message{Topic: "ana"}), nil)
	x.is(x.b.Guard(byToken, "").MayPublish(api.Message{Topic: "bob"}), api.ErrForbidden)
	x.is(x.accounts.SetUsers(ctx, api.UserConfig{Name: "ana", Password: "another"}), nil)
	x.is(byPassword.Err(), api.ErrUnauthenticated)
	x.is(errorOf(x.b.Login(ctx, auth.Credentials{User: "ana", Password: "correct horse"})), api.ErrUnauthenticated)
	x.is(byToken.Err(), nil)
}
