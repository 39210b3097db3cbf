package bystander

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// leased has a call begin with 10,000 leases, whose receipts are its word RECEIPTS.
func leased(c call) call {
	run := c.run
	c.run = func(s *stage) error {
		q, err := s.Broker().Queue(s.t.Context(), "small")
		s.must(err)
		s.leases, err = q.Pull(s.t.Context(), api.PullOptions{Limit: api.MaxPull, Consumer: "c"})
		s.must(err)
		return run(s)
	}
	return c
}

var respCalls = []call{
	command("HELLO 2"),
	command("AUTH nobody nothing"),
	command("PING $value"),
	command("ECHO $value"),
	command("INFO"),
	command("CLIENT ID"),
	command("COMMAND DOCS"),
	command("SELECT 0"),
	command("FL.PACKING 1"),
	command("FL.LOCATE default"),
	command("FL.LEADER 0"),
	command("FL.PROVE challenge"),
	command("FL.SHARD 0"),

	command("FL.SUBSCRIBE default {\"filters\":$filters}"),
	command("FL.PUBLISH default MESSAGES"),
	command("FL.UNSUBSCRIBE"),
	command(`FL.SUBSCRIBE default {"filters":["#"]}`),
	command("PUBLISH fan/x $value"),
	command("FL.RECEIVE"),
	command("FL.UNSUBSCRIBE"),
	command("FL.REQUEST default MESSAGE 1ms").refused("reply"),
	command("MULTI"),
	command("FL.PUBLISH default MESSAGES"),
	command("EXEC"),
	command("MULTI"),
	command("DISCARD"),
	command("WATCH PATTERNS").refused("WATCH"),
	command("UNWATCH").refused("WATCH"),

	command(`FL.TOPIC.READ default large {"limit":10000}`),
	command(`FL.QUEUE.BROWSE default large {"limit":10000}`),
	command(`FL.PULL default large {"limit":10000}`),
	command(`FL.QUEUE.BROWSE default spare {"limit":10000}`),
	command(`FL.QUEUE.PURGE default spare {"ids":$ids}`),
	command(`FL.PULL default spare {"limit":10000,"consumer":"c"}`),
	command("FL.AWAIT default spare c 1ms"),
	command("FL.TIE default spare c"),
	command("FL.UNTIE default spare c"),
	command("FL.LEAVE default spare c"),
	leased(command("FL.EXTEND default small RECEIPTS")),
	command("FL.RELEASE default small RECEIPTS"),
	leased(command("FL.FAIL default small RECEIPTS no FINAL")),
	command(`FL.QUEUE.RETRY default small {"all":true}`),
	leased(command("FL.COMPLETE default small RECEIPTS PUBLISH MESSAGES")),
	command(`FL.QUEUE.PURGE default small {"all":true}`),
	command(`FL.QUEUE.REPLAY default small {"since":"2000-01-01T00:00:00Z"}`),
	command(`FL.QUEUE.MOVE default spare {"to":"small","all":true}`),
	command(`FL.QUEUE.CREATE default fair {"filters":["fan/#"],"fair_by":"key"}`),
	command("FL.PUBLISH default MESSAGES"),
	command(`FL.QUEUE.TENANTS default fair {"limit":1000}`),
	command("FL.QUEUE.PAUSE default small"),
	command("FL.QUEUE.RESUME default small"),
	command("FL.QUEUE.ADDFILTER default filtered one/more"),
	command("FL.QUEUE.REMOVEFILTER default filtered one/more"),
	command(`FL.QUEUE.CREATE default new {"filters":$filters}`),
	command(`FL.QUEUE.ENSURE default new {"filters":$filters}`),
	command(`FL.QUEUE.ALTER default filtered {"filters":$filters}`),
	command(`FL.QUEUE.SWAP default new {"filters":$filters} {"filters":$filters}`),
	command("FL.QUEUE.OPEN default new"),
	command("FL.QUEUE.INFO default new"),
	command("FL.QUEUE.LIST default"),
	command("FL.QUEUE.WITHFILTER default fan/#"),
	command(`FL.WHY default {"topic":"fan/x"}`),
	command("FL.STATUS default"),
	command("FL.QUEUE.ERRORS default small"),
	command(`FL.QUEUE.RANK default {"by":"age","limit":1000}`),
	command(`FL.GROUP.RANK default {"limit":1000}`),
	command(`FL.HISTORY default {"span":"24h"}`),
	command("FL.DEFINITIONS.EXPORT"),
	command(`FL.DEFINITIONS.APPLY {"owner":"o","queues":[{"name":"applied","filters":$filters}]}`),
	command("FL.QUOTAS.GET default"),
	command(`FL.QUOTAS.SET default {"queues":100000000}`),
	command("FL.QUEUE.DELETE default spare"),

	command("CONSUMER.CREATE crimson TOPICS 1"),
	command("CONSUMER.TOPICS.SET crimson small/#"),
	command("CONSUMER.TOPICS.GET crimson"),
	command("CONSUMER.CONCURRENCY.SET crimson 10"),
	command("CONSUMER.CONCURRENCY.OK crimson"),
	command("CONSUMER.EXISTS crimson"),
	command("CONSUMER.INFO crimson"),
	command("CONSUMER.LIST"),
	command("MSG.PUSH.TOPIC fan/x $value"),
	command("MSG.PUSH.CONSUMER crimson $value"),
	command("FL.QUEUE.BROWSE default crimson"),
	command("MSG.PULL crimson"),
	command("MSG.FAIL crimson $id no"),
	command("MSG.RETRY crimson $id"),
	command("MSG.PULL crimson"),
	command("MSG.COMPLETE crimson $id"),
	command("MSG.DEL crimson completed $id"),
	command("MSG.RETRYALL crimson"),
	command("MSG.COUNTS small"),
	command("MSG.KEYS fan-0").refused("past the limit"),
	command("MSG.LIST.JSON small pending").refused("past the limit"),
	command("CONSUMER.FLUSH.COMPLETE small"),
	command("CONSUMER.FLUSH.FAILED small"),
	command("CONSUMER.DESTROY crimson"),

	command(`FL.SCHEDULE.SET default s {"cron":"@yearly","message":{"topic":"fan/x","value":"x"}}`),
	command("FL.SCHEDULE.RUN default s"),
	command("FL.SCHEDULE.PAUSE default s"),
	command("FL.SCHEDULE.RESUME default s"),
	command("FL.SCHEDULE.INFO default s"),
	command("FL.SCHEDULE.LIST default"),
	command("FL.SCHEDULE.DELETE default s"),

	command(`FL.EXCHANGE.ENSURE default e {"type":"topic"}`),
	command(`FL.EXCHANGE.BIND default e {"queue":"small","key":"#.a.#.b.#"}`),
	command("FL.EXCHANGE.BINDINGS default e"),
	command("FL.EXCHANGE.INFO default e"),
	command("FL.EXCHANGE.LIST default"),
	command(`FL.EXCHANGE.UNBIND default e {"queue":"small","key":"#.a.#.b.#"}`),
	command("FL.EXCHANGE.DELETE default e"),

	command(`FL.GROUP.JOIN default g {"topics":["wide","large"],"session_timeout":"5m"}`),
	command(`FL.GROUP.HEARTBEAT default g $member_id`),
	command(`FL.GROUP.POLL default g $member_id {"limit":10000}`),
	command(`FL.GROUP.COMMIT default g {"member_id":"$member_id","generation":1,"offsets":$offsets}`),
	command("FL.GROUP.OFFSETS default g"),
	command("FL.GROUP.INFO default g"),
	command("FL.GROUP.LIST default"),
	command(`FL.GROUP.LEAVE default g $member_id`),
	command(`FL.GROUP.RESET default g {"since":"2000-01-01T00:00:00Z"}`),
	command("FL.GROUP.DELETE default g"),

	command(`FL.TOPIC.CREATE default new {"partitions":1024}`),
	command(`FL.TOPIC.ENSURE default new {"partitions":1024}`),
	command(`FL.TOPIC.ALTER default small {"partitions":1024}`),
	command(`FL.TOPIC.SWAP default new {} {}`),
	command("FL.TOPIC.INFO default wide"),
	command("FL.TOPIC.LIST default"),
	command(`FL.TOPIC.CREATE default table {"partitions":1,"cleanup":"compact"}`),
	command("FL.PUBLISH default KEYED"),
	command("FL.TOPIC.GET default table k"),
	command(`FL.TOPIC.DELETE default wide {"force":true}`),

	command(`FL.SCHEMA.REGISTER default s {"schema":$schema}`),
	command(`FL.SCHEMA.CHECK default s 1 {"schema":$schema}`),
	command(`FL.SCHEMA.REGISTERSOURCE default t {"schema":$schema}`),
	command(`FL.SCHEMA.CHECKSOURCE default t 1 {"schema":$schema}`),
	command("FL.SCHEMA.SUBJECTS default"),
	command("FL.SCHEMA.VERSIONS default s"),
	command("FL.SCHEMA.GET default s 1"),
	command("FL.SCHEMA.BYID default 1"),
	command(`FL.SCHEMA.CONFIG default s {"compatibility":"NONE"}`),
	command("FL.SCHEMA.DELETE default s"),

	command(`FL.RETAINED.LIST default {"limit":10000}`),
	command(`FL.RETAINED.DELETE default {"filter":"#"}`),

	command(`FL.ROLE.SET many {"admin":true}`),
	command(`FL.ROLE.SET other {"publish":{"default":"deny","except":$rules}}`),
	command("FL.ROLE.INFO other"),
	command(`FL.ACCESS {"role":"other","checks":[{"action":"publish","name":"fan/x"}]}`),
	command("FL.ROLE.LIST"),
	command("FL.ROLE.DELETE other"),
	command(`FL.USER.CREATE {"users":$users}`),
	command(`FL.USER.SET {"users":$users}`),
	command("FL.TOKEN.CREATE user-1"),
	command("FL.TOKEN.REVOKE user-1 $id"),
	command(`FL.TOKEN.ISSUE user-1 {"expires_in":"1h"}`),
	command("FL.USER.INFO user-1"),
	command("FL.USER.LIST"),
	command("FL.USER.DELETE user-1"),
	command("FL.WHOAMI"),
	command(`FL.AUDIT {"limit":10000}`),
	command("FL.CONNECTION.LIST"),
	command("FL.CONNECTION.CLOSE 999999").refused("NOT_FOUND"),

	command("FL.CLUSTER.STATUS"),
	command("FL.CLUSTER.ADD n 127.0.0.1:1").refused("cluster"),
	command("FL.CLUSTER.REMOVE n").refused("cluster"),
	command("FL.CLUSTER.TRANSFER").refused("cluster"),
	command("FL.CLUSTER.DRAIN n").refused("cluster"),
	command("FL.CLUSTER.REBALANCE").refused("cluster"),
	command(`FL.CLUSTER.MOVE 0 {"from":"n","to":"m"}`).refused("cluster"),
	command(`FL.CLUSTER.REPLICAS 0 {"replicas":3}`),

	command(`FL.QUEUE.CREATE doomed q {"filters":$filters}`),
	command("FL.NAMESPACE.CREATE created"),
	command("FL.NAMESPACE.INFO created"),
	command("FL.NAMESPACE.LIST"),
	command("FL.NAMESPACE.DELETE doomed"),

	command("PUBSUB NUMSUB PATTERNS"),
	command("SUBSCRIBE PATTERNS"),
	command("UNSUBSCRIBE PATTERNS"),
	command("PSUBSCRIBE PATTERNS"),
	{covers: "PUBLISH", run: publishPastSubscribers},
	command("PUNSUBSCRIBE PATTERNS"),
	command("QUIT"),
}

// publishPastSubscribers publishes stored messages that the subscriptions have to look at, and do not want.
func publishPastSubscribers(s *stage) error {
	s.fill(many(), many(), func(i int) api.Message { return api.Message{Topic: "small/nobody/" + strconv.Itoa(i)} })
	return nil
}

// command makes the call of a line of words. Those in capitals below stand for what has no text.
func command(line string) call {
	words := strings.Fields(line)
	return call{covers: words[0], run: func(s *stage) error {
		var w wire.Writer
		count, replies := len(words), 1
		for _, word := range words {
			switch word {
			case "MESSAGE":
				w.Messages([]api.Message{{Topic: "fan/x", Value: []byte(s.expand("$value"))}})
			case "KEYED":
				w.Messages([]api.Message{{Topic: "table", Key: []byte("k"), Value: []byte(s.expand("$value"))}})
			case "MESSAGES":
				messages := make([]api.Message, s.mostMessages())
				for i := range messages {
					messages[i].Topic, messages[i].Key = "fan/"+strconv.Itoa(i), []byte(strconv.Itoa(i))
				}
				w.Messages(messages)
			case "RECEIPTS":
				receipts := make([]api.Receipt, len(s.leases))
				for i, d := range s.leases {
					receipts[i] = d.Receipt
				}
				w.Receipts(receipts)
			case "TOPICS":
				w.String(strings.Join(numbered("a/%d", s.limits.Filters), ","))
			case "PATTERNS":
				for _, pattern := range numbered("*/user-%d/*", s.limits.Filters) {
					w.String(pattern)
				}
				count += s.limits.Filters - 1
				if strings.HasSuffix(words[0], "SUBSCRIBE") {
					replies = s.limits.Filters
				}
			default:
				w.String(s.expand(word))
			}
		}
		c := s.conn(s.RESPAddr())
		_, err := c.Write(append(fmt.Appendf(nil, "*%d\r\n", count), w.Buf...))
		for ; replies > 0 && err == nil; replies-- {
			err = c.readReply(s.keep)
		}
		return err
	}}
}

func respCommand(words ...string) []byte {
	var w wire.Writer
	w.Strings(words...)
	return w.Buf
}

// readReply reads one of RESP2, shows each its bulk strings, and returns any error in it.
func (c *conn) readReply(each func([]byte)) (refusal error) {
	line, err := c.in.ReadBytes('\n')
	if err != nil {
		return err
	}
	n, _ := strconv.Atoi(string(bytes.TrimSpace(line[1:]))) // of the kinds that have a number
	switch {
	case line[0] == '-':
		return errors.New(string(line))
	case line[0] == '+':
		each(line[1:])
	case line[0] == '$' && n >= 0:
		bulk := make([]byte, n+2)
		_, refusal = io.ReadFull(c.in, bulk)
		each(bulk[:n])
	case line[0] == '*':
		for range n {
			refusal = errors.Join(refusal, c.readReply(each))
		}
	}
	return refusal
}

func respCommands(s *stage) (names []string) {
	c := s.conn(s.RESPAddr())
	_, err := c.Write(respCommand("COMMAND", "LIST"))
	s.must(err)
	s.must(c.readReply(func(name []byte) { names = append(names, strings.ToUpper(string(name))) }))
	return names
}
