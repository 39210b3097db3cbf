package clustertest

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

const folderFile = `
dedup_window: 1h
topics:
  - {name: orders, partitions: 2, retention: 7d}
  - {name: longer, retention: 1h}
  - {name: packed, compression: lz4}
queues:
  - {name: billing, filters: ["orders/#"], lease: 1h}
  - {name: audit, filters: ["orders/#"], max_messages: 1000}
  - {name: copies, namespace: eu, filters: ["#"]}
roles:
  reader:
    subscribe: {default: deny, except: ["orders/#", "commands/#"]}
    queues: ["own-*"]
  team:
    publish: {default: deny, except: ["orders/#"]}
    subscribe: {default: deny, except: ["orders/#"]}
    queues: [billing]
    groups: ["team-*"]
  widened:
    subscribe: {default: deny, except: ["commands/#"]}
  narrowed:
    publish: {default: allow}
    subscribe: {default: allow}
    namespaces: ["*"]
  anonymous:
    subscribe: {default: deny, except: ["commands/#"]}
users:
  - {name: root, role: admin, password: root-secret}
  - {name: reader, role: reader, password: reader-secret}
  - {name: team, role: team, password: team-secret}
  - {name: widened, role: widened, password: widened-secret}
  - {name: narrowed, role: narrowed, password: narrowed-secret}
  - {name: rotated, role: team, password: rotated-secret}
  - {name: demoted, role: admin, password: demoted-secret}
`

// changesSinceTheFile are made by an admin, and the file knows nothing of them.
var changesSinceTheFile = []webCall{
	{http.MethodPatch, "/topics/longer", object{"retention": "30d"}},
	{http.MethodPatch, "/topics/packed", object{"config": object{"compression": "zstd"}}},
	{http.MethodPatch, "/queues/audit", object{"max_messages": 5000, "filters": []string{"orders/#", "longer/#"}}},
	{http.MethodPut, "/queues/unlisted", object{"filters": []string{"orders/#"}}},
	{http.MethodPut, "/roles/widened", object{"subscribe": object{"default": "allow"}, "queues": []string{"*"}}},
	{http.MethodPut, "/roles/narrowed", object{"subscribe": object{"default": "deny", "except": []string{"orders/#"}}, "groups": []string{"team-a"}}},
	{http.MethodPut, "/roles/unlisted", object{"subscribe": object{"default": "allow"}}},
	{http.MethodPut, "/users/unlisted", object{"role": "unlisted", "password": "unlisted-secret"}},
	{http.MethodPatch, "/users/rotated", object{"password": "another-secret"}},
	{http.MethodPatch, "/users/demoted", object{"role": "reader"}},
	{http.MethodPost, "/schemas/subjects/invoices/versions", object{"schema": `{"type": "object"}`}},
}

// offlineSessions have these filters, by client id.
var offlineSessions = map[string]string{"away": "commands/#", "sharing": "$share/crew/commands/#"}

// upgradeFolder fills a single node of the first release, and starts this program with the same file.
func upgradeFolder(t *testing.T, old string, end func(*node)) {
	c := newIdleCluster(t, 1, nil, newReport())
	c.configure(old, folderFile)
	n := c.nodes()[0]
	n.start("")
	busy := c.putOffCheckpoints()
	must(t, c.requestEach(changesSinceTheFile...))
	token, err := c.admin.Accounts().CreateToken(t.Context(), "team", "deploy")
	must(t, err)
	logins := []login{{}, {"rotated", "another-secret"}, {"team", token.Secret}}
	for _, user := range []string{"root", "reader", "team", "widened", "narrowed", "rotated", "demoted", "unlisted"} {
		logins = append(logins, loginOf(user))
	}
	rights := c.rights(logins)
	deduplicated, commands := c.fill()
	lease := c.lease("billing")
	contents := c.contents()
	busy.stop()

	// The second start is the first that remembers the file.
	for _, start := range []string{"first", "second"} {
		end(n)
		n.program = ""
		n.start("")
		must(t, n.checkFormat(2))
		if changes := differences(contents, c.contents()); changes != "" {
			t.Errorf("the %s start has changed what the broker holds:\n%s", start, changes)
		}
		if changes := differences(rights, c.rights(logins)); changes != "" {
			t.Errorf("the %s start has changed rights:\n%s", start, changes)
		}
		for _, m := range deduplicated {
			c.expectDuplicate(m)
		}
		contents = c.contents() // to which trying the rights has added
	}
	c.complete("billing", lease)
	for id := range offlineSessions {
		c.collect(loginOf("reader"), id, newLedger(commands...))
	}
	n.terminate()
	n.program = old
	n.expectFolderRefused("")
}

// putOffCheckpoints keeps the broker from going quiet, so that a kill leaves a journal to replay.
func (c *cluster) putOffCheckpoints() *crew {
	w := newCrew(c.t)
	w.hire(20*time.Millisecond, func() {
		if _, err := c.admin.Namespace("noise").Publish(c.t.Context(), api.Message{Topic: "noise", Retain: true, Value: []byte("x")}); err != nil {
			c.failUnlessOver("a publish", err)
		}
	})
	return w
}

// fill returns the messages that have dedup ids, and the values that wait for the sessions.
func (c *cluster) fill() (deduplicated []api.Message, commands []string) {
	ctx := c.t.Context()
	for id, filter := range offlineSessions {
		must(c.t, c.subscribeAndLeave(loginOf("reader"), id, filter, 1))
	}
	must(c.t, c.visit(keptSession(c.login, "sender"), func(m *mqttClient) (err error) {
		for i := range 30 {
			commands = append(commands, fmt.Sprint("command ", i))
			err = errors.Join(err, m.publish("commands/all", byte(i%3), commands[i]))
		}
		return err
	}))
	for i, topic := range []string{"orders/created", "orders/paid", "longer", "packed"} {
		deduplicated = append(deduplicated, api.Message{Topic: topic, Key: []byte("k"), Value: []byte(topic), DedupID: fmt.Sprint("id-", i)})
	}
	deduplicated = append(deduplicated, api.Message{Queue: "unlisted", DedupID: "direct"})
	_, err := c.admin.PublishBatch(ctx, append([]api.Message{{Topic: "orders/late", DeliverAfter: time.Hour}}, deduplicated...))
	must(c.t, err)
	_, err = c.admin.Namespace("eu").Publish(ctx, api.Message{Topic: "a", Value: []byte("abroad")})
	must(c.t, err)
	_, err = c.admin.Group("team-books").Reset(ctx, api.ResetOptions{Topics: []string{"orders"}, To: api.Latest})
	must(c.t, err)
	return deduplicated, commands
}

// contents lists all that the broker holds, but for what it may do.
func (c *cluster) contents() listing {
	ctx, found := c.t.Context(), listing{}
	c.listQueues(found, api.DefaultNamespace)
	c.listQueues(found, "eu")
	c.listTopics(found)
	groups, err := c.admin.Groups(ctx, api.Page{})
	must(c.t, err)
	for _, name := range groups {
		offsets, err := c.admin.Group(name).Offsets(ctx)
		must(c.t, err)
		found["group "+name] = fmt.Sprint(offsets)
	}
	users, err := c.admin.Accounts().Users(ctx, api.Page{})
	must(c.t, err)
	for _, u := range users {
		found["user "+u.Name] = fmt.Sprintf("%+v", u)
	}
	schema, err := c.admin.Schemas().Get(ctx, "invoices", api.Latest)
	must(c.t, err)
	found["schema"] = fmt.Sprintf("%+v", schema)
	return found
}

func (c *cluster) listQueues(found listing, space string) {
	ctx, b := c.t.Context(), c.admin.Namespace(space)
	infos, err := b.Queues(ctx, api.Page{})
	must(c.t, err)
	for _, info := range infos {
		name := fmt.Sprintf("queue %s in %s", info.Name, space)
		found[name] = fmt.Sprintf("%v %+v", info.Config.Filters, info.Counts)
		// Sessions and shares lose the bounds that dropped their messages.
		if !strings.HasPrefix(info.Name, "mqtt:") && !strings.HasPrefix(info.Name, "$share/") {
			found[name+": settings"] = fmt.Sprintf("%+v", info.Config)
		}
		q, err := b.Queue(ctx, info.Name)
		must(c.t, err)
		page, err := q.Browse(ctx, api.BrowseOptions{Limit: 1000})
		must(c.t, err)
		for _, m := range page.Messages {
			found[fmt.Sprint(name, ": ", m.ID)] = fmt.Sprintf("%s, attempt %d: %+v", m.State, m.Attempt, m.Record)
		}
	}
}

func (c *cluster) listTopics(found listing) {
	ctx := c.t.Context()
	names, err := c.admin.Topics(ctx, api.Page{})
	must(c.t, err)
	for _, name := range names {
		topic, err := c.admin.Topic(ctx, name)
		must(c.t, err)
		info, err := topic.Info(ctx)
		must(c.t, err)
		defaults := setting.Topic.Defaults()
		setting.Topic.Inherit(&info.Config, &defaults) // the first release has fewer settings
		found["topic "+name] = fmt.Sprintf("%+v", info.Config)
		for partition := range info.Partitions {
			page, err := topic.Read(ctx, api.ReadOptions{Partition: partition, Offset: api.Earliest, Limit: api.MaxPull})
			must(c.t, err)
			for _, r := range page.Messages {
				found[fmt.Sprint("topic ", name, ": ", r.ID)] = fmt.Sprintf("%+v", r)
			}
		}
	}
}
