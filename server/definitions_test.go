package server

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/fanlog/fanlog/api"
)

func sampleDefinitions(t *testing.T) string {
	for _, name := range []string{"PASSWORD_ANA", "PUSH_SECRET_EU__HOOKS", "PUSH_HEADER_EU__HOOKS__AUTHORIZATION"} {
		t.Setenv(name, "hush")
	}
	text, err := os.ReadFile("testdata/definitions.yaml")
	succeed(t, err)
	return string(text)
}

func startEmpty(t *testing.T) *Server {
	return start(t.Context(), t, Config{Memory: true, HTTP: Off, RESP: Off, MQTT: Off, Kafka: Off, AMQP: "0"})
}

func applyText(t *testing.T, b api.Broker, text string, options api.ApplyOptions) (api.Plan, error) {
	d, err := ParseDefinitions([]byte(text))
	if err != nil {
		return api.Plan{}, err
	}
	return b.Declarations().Apply(t.Context(), d, options)
}

func wantChanges(t *testing.T, b api.Broker, text string, want ...string) {
	t.Helper()
	plan, err := applyText(t, b, text, api.ApplyOptions{})
	if got := strings.Join(plan.Changes, "\n"); err != nil || got != strings.Join(want, "\n") {
		t.Fatalf("got %v, and the changes:\n%s", err, got)
	}
}

func exportText(t *testing.T, b api.Broker) string {
	d, err := b.Declarations().Export(t.Context(), api.ExportOptions{})
	succeed(t, err)
	text, err := FormatDefinitions(d)
	succeed(t, err)
	return string(text)
}

func TestAnExportMakesTheSameBrokerAgain(t *testing.T) {
	sample, first, second := sampleDefinitions(t), startEmpty(t).Broker(), startEmpty(t).Broker()
	_, err := applyText(t, first, sample, api.ApplyOptions{})
	succeed(t, err)
	wantChanges(t, first, sample)
	exported := exportText(t, first)
	wantChanges(t, first, exported)
	_, err = applyText(t, second, exported, api.ApplyOptions{})
	succeed(t, err)
	if again := exportText(t, second); again != exported || strings.Contains(exported, "hush") {
		t.Fatalf("exported:\n%s\nand then:\n%s", exported, again)
	}
	nightly, err := second.Schedules().Get(t.Context(), "nightly")
	if got := string(nightly.Config.Message.Value); err != nil || got != "  two\n\nlines ${PASSWORD_ANA} \n" {
		t.Fatalf("the value is %q, %v", got, err)
	}

	site := newSite(t)
	site.file(sample)
	if atStart := exportText(t, site); atStart != exported {
		t.Fatalf("the same file at a start makes:\n%s", atStart)
	}
}

func TestPruningTakesBackAllThatAFileMade(t *testing.T) {
	const admin = "owner: shop\nusers: [{name: ana, role: admin}]"
	b := startEmpty(t).Broker()
	_, err := applyText(t, b, sampleDefinitions(t), api.ApplyOptions{})
	succeed(t, err)
	_, err = applyText(t, b, "owner: shop", api.ApplyOptions{Prune: true})
	expectError(t, err, api.ErrInvalid, "no admin would be left")
	options := api.ApplyOptions{Prune: true, DryRun: true}
	plan, err := applyText(t, b, admin, options)
	succeed(t, err)
	for _, loss := range plan.Losses {
		options.DryRun, options.ConfirmDiscard = false, append(options.ConfirmDiscard, loss.ID)
	}
	_, err = applyText(t, b, admin, options)
	succeed(t, err)
	if left := exportText(t, b); left != "users:\n  - name: ana\n    role: admin\n" {
		t.Fatalf("left:\n%s", left)
	}
}

func TestApplyUndoesDriftInWhatTheFileGives(t *testing.T) {
	b := startEmpty(t).Broker()
	wantChanges(t, b, "owner: o\nqueues: [{name: q, lease: 1m, grace: 1m}]", `queue "q" is created`)
	q, err := b.Queue(t.Context(), "q")
	succeed(t, err)
	succeed(t, q.Alter(t.Context(), func(c *api.QueueConfig) error {
		c.Lease, c.MaxAttempts = day, 9
		return nil
	}))
	wantChanges(t, b, "owner: o\nqueues: [{name: q, lease: 1m}]", `queue "q": grace changes from 1m to 30s`, `queue "q": lease changes from 1d to 1m`)
}

func TestAWrongFileChangesNothingAndNamesTheLine(t *testing.T) {
	b := startEmpty(t).Broker()
	wantChanges(t, b, "schemas: [{name: s, schema: {type: string}}]\nexchanges: [x]", `exchange "x" is created`, `schema "s" is created`)
	before := exportText(t, b)
	for text, want := range map[string]string{
		"queues: [{name: q, leese: 1m}]":                                                                     `"lease"`,
		"queues: [{name: q, order: KEY}]":                                                                    "order cannot be",
		"queues: [{name: q, namespace: 'a b'}]":                                                              "use only letters",
		"queues: [{name: q, dead_letter: {queue: none}}]":                                                    "not among the queues",
		"queues: [{name: q, dead_letter: {queue: q}}]":                                                       "itself",
		"queues: [{name: q, push: {secret: '${NOT_SET}'}}]":                                                  "NOT_SET",
		"exchanges: [{name: x, type: topic}]":                                                                "cannot change",
		"exchanges: [{name: y, type: odd}]":                                                                  "type cannot be",
		"exchanges: [{name: y, bindings: [{key: k}]}]":                                                       "a queue or to an exchange",
		"schedules: [{name: s, cron: never, message: {topic: t}}]":                                           "cron",
		"schemas: [{name: s, schema: {type: object}}]":                                                       "not backward compatible",
		"schemas: [{name: n, type: AVRO, schema: nonsense}]":                                                 `schema "n"`,
		"schedules: [{name: s, cron: '@hourly', message: {topic: fine, partition: 99}}]":                     "no partition 99",
		"schedules: [{name: s, cron: '@hourly', message: {topic: other, partition: 0}}]":                     "created topic",
		"schedules: [{name: s, cron: '@hourly', message: {topic: $exchange/none/k}}]":                        `exchange "none"`,
		"schedules: [{name: s, namespace: '@system', cron: '@hourly', message: {topic: t}}]":                 "audit trail",
		"namespaces: ['@system']":                                                                            "audit trail",
		"exchanges: [{name: x, bindings: [{queue: e}]}]\nqueues: [{name: e, kind: endpoint, filters: [a]}]":  "an endpoint",
		"exchanges: [{name: y, type: headers, bindings: [{exchange: x, arguments: {x-match: some}}]}]":       "x-match",
		"schemas: [{name: n, versions: [{version: 2, schema: '{}'}, {version: 2, schema: {type: string}}]}]": "cannot be version 2",
		"roles: {admin: {monitor: true}}":                                                                    "built in",
		"roles: {anonymous: {admin: true}}":                                                                  "cannot be an admin",
		"users: [{name: u, role: none}]":                                                                     `role "none" does not exist`,
		"namespaces: [{name: n, quotas: {publish_rate: fast}}]":                                              "publish_rate",
		"schemas: [{name: n, schema: '{}', references: [{name: r, subject: none, version: 1}]}]":             "does not exist",
	} {
		_, err := applyText(t, b, "topics: [fine]\n"+text, api.ApplyOptions{})
		if err == nil || !strings.Contains(err.Error(), "line 2") || !strings.Contains(err.Error(), want) || exportText(t, b) != before {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
	_, err := applyText(t, b, "namespaces: [{name: default, quotas: {queues: 1}}]\nqueues: [a, b]", api.ApplyOptions{DryRun: true})
	expectError(t, err, api.ErrQuotaExceeded, "2 queues")
}

func TestAScheduleMayPublishToWhatTheSameFileMakes(t *testing.T) {
	wantChanges(t, startEmpty(t).Broker(), `
topics: [{name: t, partitions: 9}]
exchanges: [x]
schedules:
  - {name: a, cron: "@hourly", message: {topic: t/sub, partition: 8}}
  - {name: b, cron: "@hourly", message: {topic: $exchange/x/k}}
`, `topic "t" is created`, `exchange "x" is created`, `schedule "a" is created`, `schedule "b" is created`)
}

func TestAFileWithTooManyNamespacesChangesNothing(t *testing.T) {
	b := start(t.Context(), t, Config{Memory: true, HTTP: Off, RESP: Off, MQTT: Off, Kafka: Off, AMQP: "0", Limits: api.Limits{Namespaces: 3}}).Broker()
	_, err := applyText(t, b, "namespaces: [a, b]\nqueues: [{name: q, namespace: c}]", api.ApplyOptions{})
	expectError(t, err, api.ErrTooLarge, "4 namespaces")
	wantChanges(t, b, "namespaces: [a, b]", `namespace "a" is created`, `namespace "b" is created`)
}

func TestPruningKeepsAccountsThatWereMadeAgainByHand(t *testing.T) {
	b, ctx := startEmpty(t).Broker(), t.Context()
	wantChanges(t, b, "owner: o\nroles: {r: {monitor: true}, s: {monitor: true}}\nusers: [{name: u, role: admin}, {name: v, role: admin}]",
		`user "u" is created`, `user "v" is created`, `role "r" is created`, `role "s" is created`)
	succeed(t, b.Accounts().DeleteUser(ctx, "u"))
	succeed(t, b.Accounts().DeleteRole(ctx, "r"))
	succeed(t, b.Accounts().CreateUsers(ctx, api.UserConfig{Name: "u", Role: "admin"}))
	succeed(t, b.Accounts().SetRole(ctx, "r", api.RoleConfig{}))
	plan, err := applyText(t, b, "owner: o", api.ApplyOptions{Prune: true})
	if got := strings.Join(plan.Changes, ", "); err != nil || got != `user "v" is deleted, role "s" is deleted` {
		t.Fatalf("got %s, %v", got, err)
	}
}

func TestAnExportQuotesWhatOlderYAMLTakesForABoolean(t *testing.T) {
	b := startEmpty(t).Broker()
	wantChanges(t, b, "topics: [no]", `topic "no" is created`)
	if got := exportText(t, b); got != "topics:\n  - name: \"no\"\n" {
		t.Fatalf("got %s", got)
	}
}

func TestATeamAppliesByItsOwnRights(t *testing.T) {
	s := startEmpty(t)
	_, err := applyText(t, s.Broker(), "owner: platform\nroles: {shop: {queues: ['shop-*']}}\nusers: [{name: ci, role: shop}]", api.ApplyOptions{})
	succeed(t, err)
	team := s.broker.Guard(s.broker.Auth().As("ci", "", ""), "")
	for _, text := range []string{
		"queues: [shop-a, bank]", "queues: [shop-a]\ntopics: [t]", "queues: [shop-a]\nroles: {shop: {admin: true}}",
		"queues: [shop-a, {name: shop-b, filters: ['#']}]", "queues: [shop-a]\nnamespaces: [eu]", "owner: platform\nqueues: [shop-a]",
	} {
		_, err := applyText(t, team, text, api.ApplyOptions{})
		expectError(t, err, api.ErrForbidden, "")
	}
	wantChanges(t, team, "owner: shop\nqueues: [shop-a]", `queue "shop-a" is created`)
	if got := exportText(t, team); got != "queues:\n  - name: shop-a\n" {
		t.Fatalf("the team sees:\n%s", got)
	}
}

func TestNeitherAStartNorAPruneDeletesWhatTheOtherLists(t *testing.T) {
	const schedule = "schedules: [{name: s, cron: '@yearly', message: {topic: t}}]\n"
	s := newSite(t)
	s.file(schedule)
	wantChanges(t, s, "owner: o\nqueues: [q]\n"+schedule, `queue "q" is created`)
	s.file("queues: [q]")
	plan, err := applyText(t, s, "owner: o\n"+schedule, api.ApplyOptions{Prune: true})
	if err != nil || len(plan.Changes) > 0 {
		t.Fatalf("got %v, %v", plan, err)
	}
}

func TestAnEmptyFileIsNeitherAppliedNorReloaded(t *testing.T) {
	s := startEmpty(t)
	for _, text := range []string{"", "# nothing\n", "---\n"} {
		_, applied := applyText(t, s.Broker(), text, api.ApplyOptions{})
		config, err := load(t, text)
		succeed(t, err)
		if reloaded := s.Reload(t.Context(), config); !errors.Is(applied, errEmptyFile) || !errors.Is(reloaded, errEmptyFile) {
			t.Errorf("%q: got %v and %v", text, applied, reloaded)
		}
	}
	wantChanges(t, s.Broker(), "{}")
}

func TestAFollowerAndItsLeaderReload(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	c.start("a", "b", "c")
	for _, id := range []string{c.settle(), c.follower()} {
		s := c.running[id]
		config := s.given
		config.Queues = []Queue{{Name: id}}
		succeed(t, s.Reload(t.Context(), config))
		_, err := s.Broker().Queue(t.Context(), id)
		succeed(t, err)
	}
}

func TestTheSchemaTakesOurFilesAndNoWrongOne(t *testing.T) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(ConfigSchema()))
	succeed(t, err)
	compiler := jsonschema.NewCompiler()
	succeed(t, compiler.AddResource("schema.json", document))
	schema, err := compiler.Compile("schema.json")
	succeed(t, err)
	for text, valid := range map[string]bool{
		sampleFile: true, sampleDefinitions(t): true, "queues: [{name: q, max_attempts: '${N}'}]": true,
		"queus: []": false, "queues: [{name: q, order: keys}]": false, "queues: [{lease: 1m}]": false, "roles: {r: {admin: 3}}": false,
	} {
		var value any
		succeed(t, yaml.Unmarshal([]byte(text), &value))
		if err := schema.Validate(value); (err == nil) != valid {
			t.Errorf("%.40q: got %v", text, err)
		}
	}
}

const rabbitMQDefinitions = `{
"vhosts": [{"name": "/"}, {"name": "/eu"}, {"name": "a/b"}],
"users": [{"name": "guest", "password_hash": "x"}],
"policies": [
	{"vhost": "/", "name": "low", "pattern": ".*", "apply-to": "all", "priority": 0, "definition": {"message-ttl": 5}},
	{"vhost": "/", "name": "cap", "pattern": "^(?!amq\\.).*", "apply-to": "queues", "priority": 1, "definition": {"max-length": 2, "ha-mode": "all"}}],
"queues": [
	{"vhost": "/", "name": "tasks", "durable": true, "auto_delete": false, "arguments": {"x-max-length": 100, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "later"}},
	{"vhost": "/", "name": "events", "durable": true, "arguments": {"x-queue-type": "stream"}},
	{"vhost": "/eu", "name": "tasks", "durable": true, "arguments": []}],
"exchanges": [
	{"vhost": "/", "name": "work", "type": "topic", "durable": true, "arguments": {}},
	{"vhost": "/", "name": "ring", "type": "x-consistent-hash", "durable": true}],
"bindings": [
	{"vhost": "/", "source": "work", "destination": "tasks", "destination_type": "queue", "routing_key": "a.*", "arguments": {}},
	{"vhost": "/", "source": "amq.fanout", "destination": "work", "destination_type": "exchange", "routing_key": ""},
	{"vhost": "/", "source": "ring", "destination": "tasks", "destination_type": "queue", "routing_key": "1"}]
}`

func TestRabbitMQsDefinitionsSuitItsClients(t *testing.T) {
	s := startEmpty(t)
	d, leftOut, err := ParseRabbitMQDefinitions([]byte(rabbitMQDefinitions), "")
	succeed(t, err)
	for _, want := range []string{"vhost 'a/b'", "'ha-mode'", "queue 'events'", "'x-consistent-hash'", "binding from exchange 'ring'", "user 'guest'"} {
		if len(leftOut) != 6 || !strings.Contains(strings.Join(leftOut, "\n"), want) {
			t.Fatalf("%s is not among %q", want, leftOut)
		}
	}
	for _, changes := range []int{6, 0} {
		plan, err := s.Broker().Declarations().Apply(t.Context(), d, api.ApplyOptions{})
		if err != nil || len(plan.Changes) != changes {
			t.Fatalf("got %q, %v", plan.Changes, err)
		}
	}
	wantChanges(t, s.Broker(), exportText(t, s.Broker()))

	ch := connectAMQP(t, s)
	succeed(t, ch.ExchangeDeclare("work", "topic", true, false, false, false, nil))
	_, err = ch.QueueDeclare("tasks", true, false, false, false, amqp091.Table{"x-max-length": int32(100), "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "later"})
	succeed(t, err)
	for _, body := range []string{"1", "2", "3"} {
		publishAMQP(t, ch, "amq.fanout", "a.b", body)
	}
	expectByAMQP(t, ch, "tasks", "amq.fanout a.b 2 false", "amq.fanout a.b 3 false")
	if _, err := ch.QueueDeclare("tasks", true, false, false, false, nil); err == nil || !strings.Contains(err.Error(), "inequivalent arg") {
		t.Fatalf("another declaration got %v", err)
	}
}
