package broker

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/shard/repair"
	"github.com/fanlog/fanlog/internal/storage/format"
)

var allTopics = api.Rule{Default: api.Allow}

func (x *tenancy) reopen(dir string, options Options) {
	x.Helper()
	if x.b != nil {
		x.is(x.b.Close(), nil)
	}
	options.Dir, options.MinFree, options.SegmentBytes = dir, api.None, 1<<20
	b, err := Open(options)
	x.is(err, nil)
	x.Cleanup(func() { b.Close() })
	x.b, x.owner, x.accounts = b, b.Namespace(""), b.Namespace("").Accounts()
}

func TestGroupsAndSharesTakeAGrant(t *testing.T) {
	withTenants(t, func(x tenancy) {
		ctx, role := x.Context(), api.RoleConfig{Subscribe: allTopics, Queues: []string{"*"}}
		x.is(x.accounts.SetRole(ctx, "tenant", role), nil)
		ana := x.b.Guard(x.login(auth.Credentials{Certificate: "ana", Client: "c"}), "")
		share := func(filter string) (Channel, error) { return ana.Channel("jobs", api.SyntaxMQTT, filter) }
		x.is(x.ana.DeleteGroup(ctx, "g"), api.ErrForbidden)
		x.is(errorOf(x.ana.Group("g").Reset(ctx, api.ResetOptions{To: api.Latest})), api.ErrForbidden)
		x.is(errorOf(share("$share/ana/jobs")), api.ErrForbidden)

		role.Groups = []string{"$share/$user", "bob"}
		x.is(x.accounts.SetRole(ctx, "tenant", role), nil)
		x.is(errorOf(share("$share/ana/jobs")), nil)
		x.is(errorOf(share("$share/bob/jobs")), api.ErrForbidden)
		x.is(errorOf(x.owner.CreateQueue(ctx, "$share/ana/jobs", api.QueueConfig{})), nil)
		x.is(errorOf(x.ana.Queue(ctx, "$share/ana/jobs")), nil)
		x.is(errorOf(x.bob.Queue(ctx, "$share/ana/jobs")), api.ErrForbidden)
		x.is(errorOf(x.bob.Publish(ctx, api.Message{Queue: "$share/ana/jobs"})), api.ErrForbidden)

		channel, err := share("$share/ana/jobs")
		x.is(err, nil)
		var ended error
		x.is(errorOf(channel.Permit(func(err error) { ended = err })), nil)
		role.Groups = nil
		x.is(x.accounts.SetRole(ctx, "tenant", role), nil)
		x.is(ended, api.ErrForbidden)
	})
}

func TestMakingAQueueRefusePublishesSoonerTakesAGrant(t *testing.T) {
	withTenants(t, func(x tenancy) {
		ctx, own := x.Context(), []string{"ana/#"}
		for _, tight := range []api.QueueConfig{{Filters: own, MaxMessages: 1}, {MaxBytes: 1}} {
			x.is(errorOf(x.ana.CreateQueue(ctx, "ana", tight)), api.ErrForbidden)
			x.is(errorOf(x.ana.EnsureQueue(ctx, "ana", tight)), api.ErrForbidden)
		}
		alter := func(q api.Queue, change func(*api.QueueConfig)) error {
			return q.Alter(ctx, func(c *api.QueueConfig) error { change(c); return nil })
		}
		dropping, err := x.ana.CreateQueue(ctx, "ana-dropping", api.QueueConfig{Filters: own, MaxMessages: 1, Overflow: api.OverflowDropOldest})
		x.is(err, nil)
		x.is(alter(dropping, func(c *api.QueueConfig) { c.Overflow = api.OverflowReject }), api.ErrForbidden)

		// Limits that an admin has set can be kept and raised, but not turned on more topics.
		small := api.QueueConfig{Filters: []string{"ana/a/#", "!ana/a/b"}, MaxMessages: 10, ExcludeFrom: "busy"}
		x.is(errorOf(x.owner.CreateQueue(ctx, "ana-small", small)), nil)
		q, err := x.ana.EnsureQueue(ctx, "ana-small", small)
		x.is(err, nil)
		x.is(alter(q, func(c *api.QueueConfig) { c.MaxMessages, c.MaxAttempts = 20, 1 }), nil)
		x.is(alter(q, func(c *api.QueueConfig) { c.MaxMessages = 19 }), api.ErrForbidden)
		x.is(alter(q, func(c *api.QueueConfig) { c.ExcludeFrom = "" }), api.ErrForbidden)
		x.is(q.AddFilter(ctx, "ana/#"), api.ErrForbidden)
		x.is(q.RemoveFilter(ctx, "!ana/a/b"), api.ErrForbidden)
		x.is(errorOf(x.owner.CreateQueue(ctx, "ana-endpoint", api.QueueConfig{Kind: api.KindEndpoint, MaxMessages: 1})), nil)
		endpoint, err := x.ana.Queue(ctx, "ana-endpoint")
		x.is(err, nil)
		x.is(errorOf(endpoint.Pull(ctx, api.PullOptions{Filter: "ana/#"})), api.ErrForbidden)

		granted := tenant
		granted.QueueLimits = true
		x.is(x.accounts.SetRole(ctx, "tenant", granted), nil)
		x.is(alter(q, func(c *api.QueueConfig) { c.MaxMessages = 1 }), nil)
	})
}

func TestRolesOfFormat1KeepWhatTheyCouldDo(t *testing.T) {
	ctx, dir, x := t.Context(), t.TempDir(), &tenancy{T: t}
	x.reopen(dir, Options{Format: format.V1})
	x.is(x.accounts.SetRole(ctx, "reader", api.RoleConfig{Subscribe: allTopics}), nil)
	x.is(x.accounts.SetRole(ctx, "worker", api.RoleConfig{Subscribe: allTopics, Queues: []string{"q*"}, Groups: []string{"g"}}), nil)
	x.is(x.accounts.CreateUsers(ctx, api.UserConfig{Name: "reader", Role: "reader"}, api.UserConfig{Name: "worker", Role: "worker"}), nil)
	for _, queue := range []string{"q-before", "q-at-the-rise", "q-after"} {
		worker := x.login(auth.Credentials{Certificate: "worker", Client: "c"})
		x.is(errorOf(x.b.Guard(worker, "").Channel("t", api.SyntaxMQTT, "$share/any/t")), nil)
		x.is(errorOf(x.b.Guard(worker, "").CreateQueue(ctx, queue, api.QueueConfig{MaxMessages: 1})), nil)
		x.is(x.b.Guard(worker, "").MayUseGroup(ctx, "other"), api.ErrForbidden)
		x.is(x.b.Guard(x.login(auth.Credentials{Certificate: "reader"}), "").MayUseGroup(ctx, "other"), nil)
		x.reopen(dir, Options{})
	}
	if role, err := x.accounts.Role(ctx, "worker"); err != nil || !role.QueueLimits || !slices.Equal(role.Groups, []string{"g", "$share/*"}) {
		t.Errorf("got %+v, %v", role, err)
	}
}

func TestABrokerThatHasHadUsersStaysClosed(t *testing.T) {
	for name, mishap := range map[string]func(x *tenancy, dir string){
		"its last user is deleted": func(x *tenancy, _ string) {
			x.is(x.accounts.DeleteUser(x.Context(), "ana"), nil)
			x.is(x.b.Auth().Anonymous().Err(), api.ErrUnauthenticated)
		},
		"its state is lost": func(x *tenancy, dir string) {
			x.is(x.b.Close(), nil)
			x.is(os.Remove(filepath.Join(dir, datadir.StateFile)), nil)
			if x.b.Shard().Format() == format.V1 { // whose release made no such file
				x.is(os.Remove(filepath.Join(dir, datadir.AuthFile)), nil)
			}
			x.is(errorOf(repair.Check(x.Context(), dir, repair.Options{Repair: true})), nil)
		},
	} {
		for _, v := range []format.Version{format.V1, format.V2} {
			t.Run(name+" in "+v.String(), func(t *testing.T) {
				ctx, dir, x := t.Context(), t.TempDir(), &tenancy{T: t}
				wantClosed := func() {
					t.Helper()
					for _, c := range []auth.Credentials{{}, {User: "ana", Password: "p"}} {
						err := errorOf(x.b.Login(ctx, c))
						x.is(err, api.ErrUnauthenticated)
						if !strings.Contains(err.Error(), "--auth off") {
							t.Errorf("the refusal names no way in: %v", err)
						}
					}
				}
				x.reopen(dir, Options{Format: v})
				x.is(x.accounts.CreateUsers(ctx, api.UserConfig{Name: "ana", Role: api.AdminRole}), nil)
				mishap(x, dir)
				x.reopen(dir, Options{})
				wantClosed()

				var backup bytes.Buffer
				file, restored := filepath.Join(t.TempDir(), "backup"), t.TempDir()
				x.is(x.b.Shard().Backup(ctx, &backup), nil)
				x.is(os.WriteFile(file, backup.Bytes(), 0o600), nil)
				x.is(errorOf(datadir.Restore(ctx, file, restored, nil)), nil)
				x.reopen(restored, Options{Auth: auth.Off})
				x.is(x.b.Auth().Anonymous().Err(), nil)
				x.reopen(restored, Options{})
				wantClosed()
			})
		}
	}
}

func TestARepairLeavesOpenABrokerThatNeverHadUsers(t *testing.T) {
	dir, x := t.TempDir(), &tenancy{T: t}
	x.reopen(dir, Options{})
	x.is(x.b.Close(), nil)
	x.is(os.Remove(filepath.Join(dir, datadir.StateFile)), nil)
	x.is(errorOf(repair.Check(t.Context(), dir, repair.Options{Repair: true})), nil)
	x.reopen(dir, Options{})
	x.is(x.b.Auth().Anonymous().Err(), nil)
}
