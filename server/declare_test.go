package server

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/storage/format"
)

const day = 24 * time.Hour

// site is a data folder that is served again and again, with one file after another.
type site struct {
	*testing.T
	api.Broker
	server *Server
	data   string
	log    bytes.Buffer
}

func newSite(t *testing.T) *site { return &site{T: t, data: t.TempDir()} }

// tryFile restarts the server. With no text it has no file.
func (s *site) tryFile(text string, changes ...func(*Config)) (err error) {
	s.Helper()
	if s.server != nil {
		succeed(s.T, s.server.Close())
	}
	var config Config
	if text != "" {
		config, err = loadText(s.T, text)
		succeed(s.T, err)
	}
	s.log.Reset()
	config.Data, config.MinFree, config.Logger = s.data, api.None, slog.New(slog.NewTextHandler(&s.log, nil))
	config.HTTP, config.RESP, config.MQTT, config.Kafka, config.AMQP = Off, Off, Off, Off, Off
	for _, change := range changes {
		change(&config)
	}
	server, err := Start(s.Context(), config)
	s.server = server
	if err == nil {
		s.Broker = server.Broker()
		s.Cleanup(func() { server.Close() })
	}
	return err
}

func (s *site) file(text string, changes ...func(*Config)) {
	s.Helper()
	succeed(s.T, s.tryFile(text, changes...))
}

func inFormat1(c *Config) { c.adjust = func(o *broker.Options) { o.Format = format.V1 } }

func (s *site) wantLogin(user, password string, want error) {
	s.Helper()
	_, err := s.server.broker.Login(s.Context(), auth.Credentials{User: user, Password: password})
	expectError(s.T, err, want, "")
}

func (s *site) wantLogged(texts ...string) {
	s.Helper()
	succeed(s.T, s.server.Close())
	for _, text := range texts {
		if !strings.Contains(strings.ReplaceAll(s.log.String(), `\"`, `"`), text) {
			s.Errorf("the log lacks %q:\n%s", text, &s.log)
		}
	}
}

func (s *site) topic(name string) (api.Topic, api.TopicInfo) {
	s.Helper()
	topic, err := s.Topic(s.Context(), name)
	succeed(s.T, err)
	info, err := topic.Info(s.Context())
	succeed(s.T, err)
	return topic, info
}

func (s *site) queue(name string) (api.Queue, api.QueueInfo) {
	s.Helper()
	queue, err := s.Queue(s.Context(), name)
	succeed(s.T, err)
	info, err := queue.Info(s.Context())
	succeed(s.T, err)
	return queue, info
}

func (s *site) publish(topic string) {
	s.Helper()
	_, err := s.Publish(s.Context(), api.Message{Topic: topic})
	succeed(s.T, err)
}

func hasUser(t *testing.T, b api.Broker, name string) bool {
	_, err := b.Accounts().User(t.Context(), name)
	return err == nil
}

func TestAccountsFollowWhatChangesInTheFile(t *testing.T) {
	const ana, bob = "- {name: ana, role: admin, password: first-of-ana}\n", "- {name: bob, role: ops}\n"
	const both = "roles: {ops: {admin: true}}\nusers:\n" + ana + bob
	s, ctx := newSite(t), t.Context()
	s.file(both)
	succeed(t, s.Accounts().SetUsers(ctx, api.UserConfig{Name: "ana", Password: "rotated"}, api.UserConfig{Name: "cy", Role: api.AdminRole}))
	s.file("")
	s.file(both)
	s.wantLogin("ana", "first-of-ana", api.ErrUnauthenticated)
	s.wantLogin("ana", "rotated", nil)
	if !hasUser(t, s.Broker, "bob") {
		t.Error("a start without the file has deleted a user")
	}

	changed := "users:\n" + strings.Replace(ana, "first", "second", 1)
	s.file(changed)
	s.wantLogin("ana", "second-of-ana", nil)
	_, err := s.Accounts().Role(ctx, "ops")
	expectError(t, err, api.ErrNotFound, "")
	if hasUser(t, s.Broker, "bob") || !hasUser(t, s.Broker, "cy") {
		t.Error("just the user that left the file should be gone")
	}
	remembered, err := s.server.broker.Declared(ctx)
	succeed(t, err)
	succeed(t, s.Accounts().DeleteUser(ctx, "ana"))
	s.wantLogged(`user "bob" is deleted`)
	if strings.Contains(string(remembered)+s.log.String(), "-of-ana") || strings.Contains(s.log.String(), "argon") {
		t.Errorf("a secret is in %s or %s", remembered, &s.log)
	}
	s.file(changed)
	s.wantLogin("ana", "second-of-ana", api.ErrUnauthenticated)
}

func TestAPasswordThatLeavesTheFileEndsUnlessItWasRotated(t *testing.T) {
	s := newSite(t)
	s.file("users: [{name: ana, role: admin, password: of-ana}, {name: bob, role: admin, password: of-bob}]")
	succeed(t, s.Accounts().SetUsers(t.Context(), api.UserConfig{Name: "bob", Password: "rotated"}))
	for range 2 {
		s.file("users: [{name: ana, role: admin}, {name: bob, role: admin}]")
		s.wantLogin("ana", "of-ana", api.ErrUnauthenticated)
		s.wantLogin("bob", "rotated", nil)
	}
	s.file("users: [{name: ana, role: admin, password: of-ana}]")
	s.wantLogin("ana", "of-ana", nil)
}

func TestTheAdminPasswordIsAppliedWhenItIsNewOrNoAdminIsLeft(t *testing.T) {
	s, ctx := newSite(t), t.Context()
	variable := func(c *Config) { c.AdminPassword = "first" }
	s.file("", variable)
	succeed(t, s.Accounts().SetUsers(ctx, api.UserConfig{Name: "admin", Password: "rotated"}))
	s.file("", variable)
	s.wantLogin("admin", "rotated", nil)
	s.file("")
	s.wantLogin("admin", "rotated", nil)
	s.file("", variable)
	s.wantLogin("admin", "first", nil)

	succeed(t, s.Accounts().DeleteUser(ctx, "admin"))
	s.file("", variable)
	s.wantLogin("admin", "first", nil)
}

func TestARaisedRetentionAppliesBeforeTheOldOneIsEnforced(t *testing.T) {
	for _, text := range []string{"topics: [{name: t, partitions: 1, retention: %s}]", "defaults: {topic: {retention: %s}}\ntopics: [{name: t, partitions: 1}]"} {
		synctest.Test(t, func(t *testing.T) {
			s := newSite(t)
			s.file(fmt.Sprintf(text, "7d"))
			s.publish("t")
			succeed(t, s.server.Close())
			time.Sleep(8 * day)
			s.file(fmt.Sprintf(text, "30d"), func(c *Config) { c.AdminPassword = "which takes time to hash" })
			time.Sleep(time.Hour)
			if _, info := s.topic("t"); info.Config.Retention != 30*day || info.Partitions[0].Messages != 1 {
				t.Errorf("got %+v", info)
			}
		})
	}
}

func TestAQueueChangesSettingBySetting(t *testing.T) {
	s, ctx := newSite(t), t.Context()
	s.file("queues: [{name: q, filters: [a], lease: 1m, max_attempts: 2, ttl: 1h, backoff: {max: 1m}}, gone, deleted]")
	q, _ := s.queue("q")
	succeed(t, q.Alter(ctx, func(c *api.QueueConfig) error {
		c.Lease, c.Backoff.Initial = time.Hour, 2*time.Second
		return nil
	}))
	succeed(t, s.DeleteQueue(ctx, "deleted", api.DeleteQueueOptions{}))
	s.file("queues: [{name: q, filters: [a, b], lease: 1m, grace: 0, backoff: {max: 2m}}, deleted]")
	_, info := s.queue("q")
	if c := info.Config; !slices.Equal(c.Filters, []string{"a", "b"}) || c.Lease != time.Hour || c.MaxAttempts != 5 || c.TTL != 0 || c.Grace != api.None ||
		c.Backoff != (api.Backoff{Initial: 2 * time.Second, Max: 2 * time.Minute}) {
		t.Errorf("got %+v", c)
	}
	s.queue("gone")
	_, err := s.Queue(ctx, "deleted")
	expectError(t, err, api.ErrNotFound, "")
	s.wantLogged(`queue "gone" is no longer in`, `queue "deleted" is in the configuration, but`, `queue "q": lease is 1h, and not 1m`)
}

func TestAChangeThatDiscardsMessagesStopsTheStartUntilItIsConfirmed(t *testing.T) {
	const before = "users: [{name: ana, role: admin}]\ntopics: [{name: t, retention: 30d}]\nqueues: [{name: q, filters: [t], kind: endpoint}]"
	for _, c := range []struct{ name, from, to string }{
		{"t", "30d", "1h"}, {"t", ", retention: 30d", ""}, {"q", "[t]", "[u]"}, {"q", "endpoint", "endpoint, max_messages: 1, overflow: drop_oldest"},
	} {
		s, after := newSite(t), strings.NewReplacer(c.from, c.to, "ana", "bob").Replace(before)
		s.file(before)
		s.publish("t")
		s.publish("t")
		refusal := s.tryFile(after)
		expectError(t, refusal, api.ErrInvalid, `--confirm-discard "`+c.name+"@")
		expectError(t, s.tryFile(after, func(config *Config) { config.ConfirmDiscard = []string{c.name} }), api.ErrInvalid, "")
		s.file("")
		if _, info := s.queue("q"); info.Counts.Pending != 2 || !hasUser(t, s.Broker, "ana") || hasUser(t, s.Broker, "bob") {
			t.Errorf("the refused start has changed something: %+v", info)
		}
		s.file(after, confirming(refusal))
		s.wantLogged(fmt.Sprintf("%q: ", c.name), `user "ana" is deleted`)
		s.file(after)
	}
}

// confirming does as a refused start says.
func confirming(refusal error) func(*Config) {
	_, changes, _ := strings.Cut(refusal.Error(), "--confirm-discard ")
	return func(c *Config) { c.ConfirmDiscard = strings.Split(strings.Trim(changes, `"`), ",") }
}

func TestAConfirmationThatIsLeftInPlaceFitsNoOtherChange(t *testing.T) {
	s := newSite(t)
	s.file("topics: [{name: t, retention: 30d}]")
	s.publish("t")
	confirm := confirming(s.tryFile("topics: [{name: t, retention: 7d}]"))
	s.file("topics: [{name: t, retention: 7d}]", confirm)
	s.file("topics: [{name: t, retention: 7d}]", confirm)
	expectError(t, s.tryFile("topics: [{name: t, retention: 1h}]", confirm), api.ErrInvalid, "--confirm-discard")
}

func TestTheFirstStartAfterFormat1ShortensAndDeletesNothing(t *testing.T) {
	const roles = "roles: {reader: {subscribe: {default: allow}%s}}\n"
	const users = "users:\n- {name: ana, role: reader, password: listed}\n- name: app\n  role: reader\n  password: %s\n"
	s, ctx := newSite(t), t.Context()
	t.Setenv("APP_PASSWORD", "expanded")
	s.file(fmt.Sprintf(roles+users, "", "$${APP_PASSWORD}")+"- {name: left, role: admin}\ntopics: [short, long]", inFormat1)
	succeed(t, s.Accounts().SetUsers(ctx, api.UserConfig{Name: "ana", Password: "rotated"}))
	s.publish("short")

	file := func(more string) string {
		return fmt.Sprintf(roles+users, more, "${APP_PASSWORD}") + "topics: [{name: short, retention: 1s}, {name: long, retention: 30d}, new]"
	}
	wantGroups := func(want ...string) {
		t.Helper()
		if role, err := s.Accounts().Role(ctx, "reader"); err != nil || !slices.Equal(role.Groups, want) {
			t.Errorf("got %+v, %v", role, err)
		}
	}
	s.file(file(""))
	s.wantLogin("ana", "rotated", nil)
	s.wantLogin("app", "expanded", nil)
	wantGroups("*")
	s.topic("new")
	_, short := s.topic("short")
	_, long := s.topic("long")
	if short.Config.Retention != 7*day || long.Config.Retention != 30*day || !hasUser(t, s.Broker, "left") {
		t.Errorf("got %+v and %+v", short.Config, long.Config)
	}
	s.wantLogged(`topic "short": retention is 7d, and not 1s`, `user "left" is not in the`, `user "ana": the password is not`, `role "reader": groups is`)

	s.file(file(", queues: [q]"))
	wantGroups("*")
	s.file(file(", queues: [q], groups: []"))
	wantGroups()
}

func TestAClusterFollowsEachNodesChangesOnce(t *testing.T) {
	c, ctx := planNodes(t, "a", "b", "c"), t.Context()
	users := func(role string, names ...string) (list []api.UserConfig) {
		for _, name := range names {
			list = append(list, api.UserConfig{Name: name, Role: role})
		}
		return list
	}
	for _, config := range c.configs {
		config.TLS, config.Users = TLSOff, users(api.AdminRole, "ana", "bob")
		config.Topics = []Topic{{Name: "t"}}
	}
	restart := func(id string) {
		c.stop(id)
		c.start(id)
	}
	awaitDeclared := func() {
		for _, s := range c.running {
			eventually(t, "the file is applied", func() bool {
				s.node.declaring.mu.Lock()
				defer s.node.declaring.mu.Unlock()
				return s.node.declaring.done
			})
		}
	}
	exists := func(id, user string) (found bool) {
		eventually(t, "the users are listed", func() bool {
			all, err := c.running[id].Broker().Accounts().Users(ctx, api.Page{})
			found = slices.ContainsFunc(all, func(u api.User) bool { return u.Name == user })
			return err == nil
		})
		return found
	}
	c.start("a", "b", "c")
	awaitDeclared()

	changed := c.follower()
	c.configs[changed].Users = users(api.AdminRole, "ana")
	restart(changed)
	awaitDeclared()
	if exists(changed, "bob") {
		t.Fatal("the user that left a follower's file is still there")
	}

	stale := c.settle()
	for id := range c.running {
		if id != changed {
			stale = id
		}
	}
	restart(stale)
	eventually(t, "the node with the stale file leads", func() bool {
		return c.settle() == stale || (c.running[stale].Broker().Cluster().TransferLeader(ctx, stale) == nil && c.settle() == stale)
	})
	awaitDeclared()
	if exists(stale, "bob") {
		t.Fatal("a stale file has brought the user back")
	}

	eventually(t, "the user is made again", func() bool {
		return c.running[stale].Broker().Accounts().SetUsers(ctx, users(api.AdminRole, "bob")...) == nil
	})
	c.configs[stale].Users = users(api.AdminRole, "ana")
	restart(stale)
	awaitDeclared()
	if !exists(stale, "bob") {
		t.Fatal("the same change was applied twice")
	}

	fill(t, c.running[stale].Broker(), "kept")
	refused := c.follower()
	c.configs[refused].Topics = []Topic{{Name: "t", Config: api.TopicConfig{Retention: time.Second}}}
	restart(refused)
	expectError(t, c.running[refused].Wait(), api.ErrInvalid, "--confirm-discard")
}

func TestAClusterBeginsToRememberWhenItsFormatRises(t *testing.T) {
	c := planNodes(t, "a")
	config := c.configs["a"]
	config.TLS, config.Users = TLSOff, []api.UserConfig{{Name: "ana", Role: api.AdminRole}, {Name: "bob", Role: api.AdminRole}}
	inFormat1(config)
	c.start("a")
	eventually(t, "format 1 has the users", func() bool { return hasUser(t, c.running["a"].Broker(), "bob") })
	c.stop("a")

	config.adjust = nil
	c.start("a")
	eventually(t, "the file is remembered", func() bool {
		remembered, _ := c.running["a"].node.Broker().Declared(t.Context())
		return len(remembered) > 0
	})
	c.stop("a")
	config.Users = config.Users[:1]
	c.start("a")
	eventually(t, "the user is deleted", func() bool {
		users, _ := c.running["a"].Broker().Accounts().Users(t.Context(), api.Page{})
		return len(users) == 1
	})
}

func TestVariablesAndHomeAreExpandedButNeverParsed(t *testing.T) {
	const hostile = `x", role: admin} # ${OTHER} “a”` + "\n- b"
	home := t.TempDir()
	t.Chdir(t.TempDir())
	for name, value := range map[string]string{"HOME": home, "USERPROFILE": home, "P": hostile, "N": "null", "DAYS": "30", "EMPTY": ""} {
		t.Setenv(name, value)
	}
	config, err := loadText(t, `# ${UNSET}
data: ~/fanlog
tls_key: "~"
topics: [{name: t, retention: ${DAYS}d${EMPTY}}]
roles: {${N}: {queues: [$user-${N}, ~x]}}
users:
- {name: a, role: ${N}, password: ${P}}
- {name: b, role: admin, password: $${P}$$}
`)
	succeed(t, err)
	got := fmt.Sprint(config.Data, config.TLSKey, config.Topics[0].Config.Retention, config.Roles["null"].Queues, config.Users)
	want := fmt.Sprint(filepath.Join(home, "fanlog"), home, 30*day, []string{"$user-null", "~x"},
		[]api.UserConfig{{Name: "a", Role: "null", Password: hostile}, {Name: "b", Role: "admin", Password: "${P}$$"}})
	if got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}

	succeed(t, os.MkdirAll("~/old", 0o700))
	for text, want := range map[string]string{
		"users:\n- {name: a, role: admin, password: ${UNSET}}": "line 2: the variable UNSET is not set",
		"data: ${DATA:-x}":   `line 1: a "${" is not followed`,
		"data: ~ana/data":    `only "~/"`,
		"data: ${EMPTY}":     "line 1: the variable EMPTY is empty",
		"auth: ${EMPTY}":     "line 1: the variable EMPTY is empty",
		"data: $HOME/fanlog": "line 1: a variable needs braces",
		"users:\n- {name: a, role: admin, password: $P}": "line 2: this password names a variable without braces",
		"data: ~/old": "move it there",
	} {
		_, err := loadText(t, text)
		expectError(t, err, api.ErrInvalid, want)
	}
}
