package resp

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/wire"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// audience says whom a command is for.
type audience int

const (
	everyone audience = iota
	users             // any login; a list shows only what is the user's
	owners            // a login, for the names that its role covers
	admins
)

// accessTable has every command, with its arguments. NAME is tried as "mine",
// which the limited role covers, "theirs", which it does not, and "absent",
// which it does not cover and which does not exist.
var accessTable = map[audience][]string{
	everyone: {"HELLO 3 AUTH default TOKEN", "AUTH TOKEN", "QUIT", "FL.PROVE a"},
	users: {
		"MULTI", "EXEC", "DISCARD", "WATCH key", "UNWATCH",
		"PING", "ECHO a", "INFO", "CLIENT ID", "SELECT 0", "COMMAND", "UNSUBSCRIBE", "PUNSUBSCRIBE", "FL.WHOAMI",
		"FL.LOCATE default", "FL.SHARD 0", "FL.LEADER 0",
		"FL.PACKING 2", "FL.RECEIVE", "FL.UNSUBSCRIBE", "FL.UNTIE default mine c", "FL.NAMESPACE.LIST", "CONSUMER.LIST",
		"FL.QUEUE.LIST default", "FL.QUEUE.WITHFILTER default theirs/#", "FL.TOPIC.LIST default", "FL.GROUP.LIST default",
		"FL.SCHEMA.SUBJECTS default", "FL.SCHEDULE.LIST default", "FL.EXCHANGE.LIST default", "FL.STATUS default", "FL.DEFINITIONS.EXPORT", "FL.QUOTAS.GET default", "FL.NAMESPACE.INFO default",
		"FL.QUEUE.RANK default", "FL.GROUP.RANK default", `FL.ACCESS {"checks":[{"action":"consume"}]}`,
	},
	owners: {
		"PUBLISH NAME/a v", "SUBSCRIBE NAME/a", "PSUBSCRIBE NAME/*",

		"CONSUMER.CREATE NAME mine/a 1", "CONSUMER.EXISTS NAME", "CONSUMER.DESTROY NAME", "CONSUMER.INFO NAME",
		"CONSUMER.TOPICS.GET NAME", "CONSUMER.TOPICS.SET mine NAME/a", "CONSUMER.CONCURRENCY.OK NAME", "CONSUMER.CONCURRENCY.SET NAME 1",
		"CONSUMER.FLUSH.COMPLETE NAME", "CONSUMER.FLUSH.FAILED NAME",
		"MSG.PUSH.TOPIC NAME/a v", "MSG.PUSH.CONSUMER NAME v", "MSG.PULL NAME", "MSG.COMPLETE NAME MSGID", "MSG.FAIL NAME MSGID why",
		"MSG.RETRY NAME MSGID", "MSG.RETRYALL NAME", "MSG.DEL NAME pending MSGID", "MSG.COUNTS NAME", "MSG.KEYS NAME", "MSG.LIST.JSON NAME pending",

		"FL.PUBLISH default MESSAGES", "FL.REQUEST default MESSAGES 1ms", `FL.SUBSCRIBE default {"filters":["NAME/#"]}`, `FL.WHY default {"topic":"NAME"}`,
		`FL.RETAINED.LIST default {"filter":"NAME/#"}`, `FL.RETAINED.DELETE default {"filter":"NAME/#"}`,
		`FL.HISTORY default {"queue":"NAME"}`, `FL.DEFINITIONS.APPLY {"queues":[{"name":"NAME","lease":"1m"}]}`,
		"FL.PULL default NAME", "FL.AWAIT default NAME c 0s", "FL.TIE default NAME c", "FL.LEAVE default NAME c",
		"FL.COMPLETE default NAME RECEIPTS", "FL.COMPLETE default mine RECEIPTS PUBLISH MESSAGES", "FL.FAIL default NAME RECEIPTS why",
		"FL.RELEASE default NAME RECEIPTS", "FL.EXTEND default NAME RECEIPTS",

		"FL.QUEUE.CREATE default NAME", "FL.QUEUE.ENSURE default NAME", "FL.QUEUE.OPEN default NAME", "FL.QUEUE.DELETE default NAME",
		"FL.QUEUE.INFO default NAME", `FL.QUEUE.ALTER default mine {"filters":["NAME/a"]}`, "FL.QUEUE.SWAP default NAME {} {}",
		"FL.QUEUE.ADDFILTER default mine NAME/a", "FL.QUEUE.REMOVEFILTER default NAME a",
		"FL.QUEUE.PAUSE default NAME", "FL.QUEUE.RESUME default NAME", "FL.QUEUE.BROWSE default NAME", "FL.QUEUE.TENANTS default NAME", "FL.QUEUE.ERRORS default NAME",
		`FL.QUEUE.RETRY default NAME {"all":true}`, `FL.QUEUE.PURGE default NAME {"all":true}`, `FL.QUEUE.REPLAY default NAME {"since":"1h"}`,

		`FL.QUEUE.MOVE default NAME {"to":"spare","all":true}`, `FL.SCHEDULE.SET default NAME {"cron":"@daily","message":{"topic":"NAME/a"}}`,
		"FL.SCHEDULE.INFO default NAME", "FL.SCHEDULE.DELETE default NAME", "FL.SCHEDULE.RUN default NAME",
		"FL.SCHEDULE.PAUSE default NAME", "FL.SCHEDULE.RESUME default NAME",

		"FL.EXCHANGE.ENSURE default NAME {}", "FL.EXCHANGE.INFO default NAME", "FL.EXCHANGE.DELETE default NAME", "FL.EXCHANGE.BINDINGS default NAME",
		`FL.EXCHANGE.BIND default NAME {"queue":"mine"}`, `FL.EXCHANGE.UNBIND default mine {"queue":"NAME"}`,

		"FL.TOPIC.INFO default NAME", "FL.TOPIC.READ default NAME", "FL.TOPIC.GET default NAME k",
		"FL.GROUP.DELETE default NAME", "FL.GROUP.INFO default NAME", `FL.GROUP.JOIN default mine {"topics":["NAME"]}`,
		"FL.GROUP.HEARTBEAT default NAME m", "FL.GROUP.POLL default NAME m", "FL.GROUP.LEAVE default NAME m", "FL.GROUP.OFFSETS default NAME",
		`FL.GROUP.COMMIT default mine {"member_id":"m","generation":1,"offsets":{"NAME":{"0":0}}}`, `FL.GROUP.RESET default NAME {"to":"earliest"}`,
		"FL.SCHEMA.CHECK default NAME 1 {}", "FL.SCHEMA.GET default NAME 1", "FL.SCHEMA.BYID default NUMBER",
		`FL.SCHEMA.CHECKSOURCE default NAME 1 {"schema":{}}`, "FL.SCHEMA.VERSIONS default NAME", "FL.SCHEMA.CONFIG default NAME",
	},
	admins: {
		"PUBSUB CHANNELS", "FL.NAMESPACE.DELETE NAME", "FL.QUOTAS.SET default {}",
		"FL.TOPIC.CREATE default NAME", "FL.TOPIC.ENSURE default NAME", "FL.TOPIC.DELETE default NAME",
		"FL.TOPIC.ALTER default mine {}", "FL.TOPIC.SWAP default mine {} {}",
		`FL.SCHEMA.REGISTERSOURCE default NAME {"schema":{}}`,
		"FL.SCHEMA.REGISTER default NAME {}", "FL.SCHEMA.DELETE default NAME", `FL.SCHEMA.CONFIG default mine {"validate":true}`,
		"FL.ROLE.SET NAME {}", "FL.ROLE.INFO NAME", "FL.ROLE.LIST", "FL.ROLE.DELETE NAME",
		`FL.USER.CREATE {"users":[{"name":"NAME","role":"admin"}]}`, `FL.USER.SET {"users":[{"name":"NAME","role":"admin"}]}`,
		"FL.USER.INFO NAME", "FL.USER.LIST", "FL.USER.DELETE NAME", "FL.TOKEN.CREATE NAME", "FL.TOKEN.REVOKE NAME id",
		"FL.TOKEN.ISSUE NAME", "FL.AUDIT", "FL.CONNECTION.LIST", "FL.CONNECTION.CLOSE NAME",
		"FL.CLUSTER.STATUS", "FL.CLUSTER.ADD NAME host:1", "FL.CLUSTER.REMOVE NAME", "FL.CLUSTER.TRANSFER NAME",
		"FL.NAMESPACE.CREATE NAME", "FL.CLUSTER.DRAIN NAME", "FL.CLUSTER.REBALANCE", `FL.CLUSTER.MOVE 0 {"from":"a","to":"b"}`, `FL.CLUSTER.REPLICAS 0 {"replicas":3}`,
	},
}

// secured is a door with an admin, and a limited user named "mine".
type secured struct {
	*door
	admin, limited string // tokens
	key            api.ID
}

func openSecured(t *testing.T) secured {
	s, ctx := secured{door: openDoor(t)}, t.Context()
	check := func(_ any, err error) { must(t, err) }
	for _, name := range []string{"mine", "theirs"} {
		check(s.api.CreateTopic(ctx, name, api.TopicConfig{}))
		check(s.api.CreateQueue(ctx, name, api.QueueConfig{Filters: []string{name + "/#"}}))
		check(s.api.Schedules().Set(ctx, name, api.ScheduleConfig{Cron: "@yearly", Message: api.Message{Topic: name + "/a"}}))
		must(t, s.api.Exchanges().Ensure(ctx, name, api.ExchangeConfig{}))
		check(s.api.Group(name).Join(ctx, api.JoinOptions{Topics: []string{name}}))
		check(s.api.Schemas().Register(ctx, name, `{"title": "`+name+`"}`))
	}
	check(s.api.Namespace("theirs").CreateQueue(ctx, "q", api.QueueConfig{}))
	published, err := s.api.Publish(ctx, api.Message{Topic: "mine/a"})
	must(t, err)
	own, accounts := api.Rule{Except: []string{"$user/#"}}, s.api.Accounts()
	must(t, accounts.SetRole(ctx, "limited", api.RoleConfig{Publish: own, Subscribe: own, Queues: []string{"$user", "spare"}, Groups: []string{"$user"},
		Exchanges: api.ExchangeRights{Declare: []string{"$user"}, Bind: []string{"$user"}}}))
	must(t, accounts.CreateUsers(ctx, api.UserConfig{Name: "root", Role: "admin"}, api.UserConfig{Name: "mine", Role: "limited"}))
	token := func(user string) string {
		token, err := accounts.CreateToken(ctx, user, "")
		must(t, err)
		return token.Secret
	}
	s.admin, s.limited, s.key = token("root"), token("mine"), published.ID
	return s
}

func (s secured) login(token string) *peer {
	p := s.connect()
	if token != "" {
		must(s.t, p.do("AUTH", token).Err())
	}
	return p
}

func (s secured) try(token, line, name string) wire.Reply {
	number := map[string]string{"mine": "1", "theirs": "2", "absent": "3"}[name]
	words := strings.Fields(strings.NewReplacer("NAME ", name+" ", "NAME/", name+"/", `NAME"`, name+`"`,
		"NUMBER", number, " TOKEN", " "+s.limited, "MSGID", s.key.String()).Replace(line + " "))
	for i, word := range words {
		var w wire.Writer
		switch word {
		case "MESSAGES":
			w.Messages([]api.Message{{Topic: name + "/a"}})
		case "RECEIPTS":
			w.Receipts([]api.Receipt{{1}})
		default:
			continue
		}
		packed, err := wire.NewReader(bytes.NewReader(w.Buf), len(w.Buf)).ReadReply()
		must(s.t, err)
		words[i] = string(packed.Bytes)
	}
	p := s.login(token)
	defer p.Close()
	return p.do(words...)
}

// admitted checks that a command got as far as what it asks for.
func admitted(t *testing.T, who string, reply wire.Reply) {
	t.Helper()
	err := reply.Err()
	if err != nil && (strings.Contains(err.Error(), "runs alone") || strings.Contains(err.Error(), "is not compacted")) {
		return
	}
	if errors.Is(err, api.ErrUnauthenticated) || errors.Is(err, api.ErrForbidden) || errors.Is(err, api.ErrInvalid) ||
		(err != nil && strings.Contains(err.Error(), "wrong number")) {
		t.Errorf("%s: %v", who, err)
	}
}

func refusal(t *testing.T, who string, reply wire.Reply, want error) string {
	t.Helper()
	if err := reply.Err(); !errors.Is(err, want) {
		t.Fatalf("%s got %q, %v; want %v", who, reply.Bytes, err, want)
	}
	return reply.Err().Error()
}

func flatten(reply wire.Reply) string {
	text := string(reply.Bytes)
	for _, item := range reply.Items {
		text += " " + flatten(item)
	}
	return text
}

func TestEveryCommandIsHeldToItsAudience(t *testing.T) {
	listed := map[string]bool{}
	for audience, lines := range accessTable {
		for _, line := range lines {
			listed[strings.Fields(line)[0]] = true
			t.Run(line, func(t *testing.T) { openSecured(t).checkAccess(t, line, audience) })
		}
	}
	for name := range commands {
		if !listed[name] {
			t.Errorf("%s is missing from accessTable", name)
		}
	}
}

func (s secured) checkAccess(t *testing.T, line string, audience audience) {
	if audience == everyone {
		admitted(t, "anonymous", s.try("", line, "mine"))
		return
	}
	refusal(t, "anonymous", s.try("", line, "mine"), api.ErrUnauthenticated)
	if elsewhere := strings.Replace(line, " default", " theirs", 1); elsewhere != line && !strings.HasPrefix(line, "FL.UNTIE") {
		refusal(t, "another namespace", s.try(s.limited, elsewhere, "mine"), api.ErrForbidden)
	}
	if audience != users {
		theirs := refusal(t, "theirs", s.try(s.limited, line, "theirs"), api.ErrForbidden)
		absent := refusal(t, "absent", s.try(s.limited, line, "absent"), api.ErrForbidden)
		if strings.NewReplacer("theirs", "absent", "schema 2", "schema 3").Replace(theirs) != absent {
			t.Errorf("the refusal tells what exists:\n%s\n%s", theirs, absent)
		}
	}
	mine := s.try(s.limited, line, "mine")
	if audience == admins {
		refusal(t, "limited", mine, api.ErrForbidden)
	} else {
		admitted(t, "limited", mine)
		if strings.Contains(flatten(mine), "theirs") {
			t.Errorf("the limited user is shown %s", flatten(mine))
		}
	}
	admitted(t, "admin", s.try(s.admin, line, "theirs"))
}

func TestRedisClientsKnowTheRefusals(t *testing.T) {
	s, ctx := openSecured(t), t.Context()
	must(t, s.api.Accounts().SetUsers(ctx, api.UserConfig{Name: "mine", Password: "s3cret"}))
	connect := func(options redis.Options) *redis.Client {
		options.Addr, options.MaxRetries = s.addr, -1
		r := redis.NewClient(&options)
		t.Cleanup(func() { r.Close() })
		return r
	}
	for _, options := range []redis.Options{{}, {Username: "mine", Password: "guess"}} {
		if err := connect(options).Ping(ctx).Err(); !redis.IsAuthError(err) {
			t.Errorf("user %q got %v", options.Username, err)
		}
	}
	for _, options := range []redis.Options{{Username: "mine", Password: "s3cret"}, {Password: s.limited, Protocol: 2}} {
		r := connect(options)
		must(t, r.Publish(ctx, "mine/a", "v").Err())
		if err := r.Publish(ctx, "theirs/a", "v").Err(); !redis.IsPermissionError(err) {
			t.Errorf("a refused publish got %v", err)
		}
	}
}

func TestARefusedPublishFailsNoNeighbourAndAFailedAuthKeepsTheLogin(t *testing.T) {
	s := openSecured(t)
	p := s.login(s.limited)
	refusal(t, "a wrong token", p.do("AUTH", "flt_guess"), api.ErrUnauthenticated)
	p.send(frame("PUBLISH", "mine/a", "1") + frame("PUBLISH", "theirs/a", "2") + frame("PUBLISH", "mine/b", "3"))
	must(t, p.reply().Err())
	refusal(t, "the second", p.reply(), api.ErrForbidden)
	must(t, p.reply().Err())
}

func TestAConnectionWithoutALoginGetsLittleRoomAndLittleTime(t *testing.T) {
	s := openSecured(t)
	large := frame("ECHO", strings.Repeat("x", access.LoginBytes))
	p := s.connect()
	p.send(large)
	refusal(t, "a large command", p.reply(), api.ErrTooLarge)
	p.expectEnd()

	p = s.connect()
	p.send(frame("AUTH", s.limited) + large)
	must(t, p.reply().Err())
	must(t, p.reply().Err())

	s.conns.Lock() // which each new connection takes before it starts
	s.loginTime = time.Millisecond
	s.conns.Unlock()
	s.connect().expectEnd()
}

func TestAConnectionEndsWithItsRights(t *testing.T) {
	for name, end := range map[string]func(secured, api.Accounts) error{
		"user deleted":  func(s secured, a api.Accounts) error { return a.DeleteUser(s.t.Context(), "mine") },
		"token revoked": func(s secured, a api.Accounts) error { return a.RevokeToken(s.t.Context(), "mine", s.limited) },
		"role narrowed": func(s secured, a api.Accounts) error { return a.SetRole(s.t.Context(), "limited", api.RoleConfig{}) },
		"closed by an admin": func(s secured, a api.Accounts) error {
			list, err := a.Connections(s.t.Context(), api.Page{})
			if err != nil || len(list) != 1 || list[0].User != "mine" || list[0].Client != "probe" {
				s.t.Fatalf("the connections are %+v, %v", list, err)
			}
			return a.CloseConnection(s.t.Context(), list[0].ID)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := openSecured(t)
			p := s.login(s.limited)
			must(t, p.do("CLIENT", "SETNAME", "probe").Err())
			must(t, p.do("PSUBSCRIBE", "mine/*").Err())
			must(t, end(s, s.api.Accounts()))
			p.expectEnd()
		})
	}
}
