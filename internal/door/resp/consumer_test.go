package resp

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// seen is a message as a client reads it.
type seen struct {
	Key, Topic, Value, Status, Error string
	StatusHistory                    map[string]time.Time
}

func (p *peer) decode(into any, words ...string) {
	p.t.Helper()
	reply := p.do(words...)
	must(p.t, reply.Err())
	must(p.t, json.Unmarshal(reply.Bytes, into))
}

func (p *peer) pullValue(consumer, want string) (m seen) {
	p.t.Helper()
	p.decode(&m, "msg.pull", consumer)
	if m.Value != want || m.Status != "active" {
		p.t.Fatalf("pulled %+v, want %q", m, want)
	}
	return m
}

func (p *peer) list(consumer, status string) (messages []seen) {
	p.t.Helper()
	p.decode(&messages, "msg.list.json", consumer, status)
	return messages
}

func (m seen) expectHistory(t *testing.T, entered ...string) {
	t.Helper()
	for _, status := range entered {
		if m.StatusHistory[status+"_at"].IsZero() || len(m.StatusHistory) != len(entered) {
			t.Fatalf("the history is %v, want %v", m.StatusHistory, entered)
		}
	}
}

func TestConsumerWalksThroughAllStatesAcrossRestarts(t *testing.T) {
	dir := t.TempDir()
	var ahead atomic.Int64
	at := func(hours time.Duration, name string, step func(*testing.T, *peer)) {
		t.Run(name, func(t *testing.T) {
			passed := make(chan struct{})
			d := openDoorWith(t, broker.Options{
				Dir: dir, QueueDefaults: api.QueueConfig{Lease: time.Hour, Grace: 2 * time.Hour},
				// The timers sleep by the real clock, so they first look once the hours have passed.
				Pace:  func(shard.Job) { <-passed },
				Clock: func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) },
			})
			// Time passes in small steps while the broker runs: neither a stop nor a jump costs a lease anything.
			for ahead.Load() < int64(hours*time.Hour) {
				ahead.Add(int64(time.Second))
				d.broker.Now()
			}
			close(passed)
			must(t, d.api.DeleteQueue(t.Context(), "q", api.DeleteQueueOptions{})) // each start makes it
			step(t, d.connect())
		})
	}
	var first, second seen
	at(0, "pending while nobody listens", func(_ *testing.T, p *peer) {
		p.expect("Created:c", "consumer.create", "c", "a/+,b/#", "2")
		p.expect("Ok", "msg.push.topic", "a/x", "first")
		p.expect("Ok", "msg.push.consumer", "c", "second")
		p.expect("Ok", "msg.push.topic", "b", "third")
		p.expect("Ok", "msg.push.topic", "elsewhere", "nobody's")
	})
	at(0, "active", func(t *testing.T, p *peer) {
		first, second = p.pullValue("c", "first"), p.pullValue("c", "second")
		first.expectHistory(t, "created", "pending", "active")
		if first.Topic != "a/x" || second.Topic != "direct:c" {
			t.Fatalf("got %+v and %+v", first, second)
		}
		p.expect("false", "consumer.concurrency.ok", "c")
		p.expect("005:pull_exceeded_concurrency", "msg.pull", "c")
		p.expect("pending:1 active:2 delayed:0 completed:0 failed:0", "msg.counts", "c")
	})
	at(2, "delayed, and completed late", func(t *testing.T, p *peer) {
		eventually(t, "the leases run out", func() bool { return len(p.list("c", "delayed")) == 2 })
		p.expect("true", "consumer.concurrency.ok", "c")
		p.expect("Ok", "msg.complete", "c", second.Key)
		p.expect("LEASE_LOST…", "msg.complete", "c", second.Key)
	})
	at(9, "failed, and retried", func(t *testing.T, p *peer) {
		eventually(t, "the grace runs out", func() bool { return len(p.list("c", "FAILED")) == 1 })
		p.expect("pending:1 active:0 delayed:0 completed:1 failed:1", "msg.counts", "c")
		p.expect("ERR the consumer has no failed…", "msg.retry", "c", second.Key)
		p.expect("Ok", "msg.retry", "c", "failed:"+first.Key)
		p.pullValue("c", "first").expectHistory(t, "created", "pending", "active", "delayed", "failed")
		p.expect("Ok", "msg.complete", "c", first.Key)
		p.list("c", "completed")[0].expectHistory(t, "created", "pending", "active", "delayed", "completed")
	})
}

func TestConsumerAdministration(t *testing.T) {
	p := openDoor(t).connect()
	p.expect("false", "consumer.exists", "c")
	p.expect("null", "consumer.info", "c")
	p.expect("INVALID…", "consumer.create", "c", "a", "many")
	p.expect("INVALID…", "consumer.create", "c\r\n+OK", "a", "1")
	p.expect("Created:c", "Consumer.Create", "c", "a,b", "-1")
	p.expect("004:consumer_exists", "consumer.create", "c", "a", "1")
	p.expect("true", "consumer.exists", "c")
	p.expect("false", "consumer.exists", "C")
	p.expect("c q", "consumer.list")
	p.expect("null", "msg.pull", "c")
	p.expect("Ok", "msg.push.topic", "a", "kept")
	p.expect("ok", "consumer.topics.set", "c", "x/#,y")
	p.expect("ok", "consumer.concurrency.set", "c", "3")
	p.expect("x/# y", "consumer.topics.get", "c")
	p.pullValue("c", "kept")
	var info consumerInfo
	p.decode(&info, "consumer.info", "c")
	if info.ID != "c" || info.Concurrency != 3 || len(info.Topics) != 2 || time.Since(info.LastActive) > patience {
		t.Fatalf("got %+v", info)
	}
	p.expect("ok", "consumer.destroy", "c")
	for _, cmd := range slices.Concat(consumerCommands, msgCommands) {
		words := strings.Fields(cmd.usage)
		if len(words) > 1 && words[1] == "consumerId" && !slices.Contains([]string{"CONSUMER.CREATE", "CONSUMER.EXISTS", "CONSUMER.INFO"}, words[0]) {
			p.expect("001:incorrect_consumer_id", words...)
		}
	}
}

func TestMessagesAreFailedListedAndDeletedByKey(t *testing.T) {
	d := openDoor(t)
	p := d.connect()
	p.expect("Created:c", "consumer.create", "c", "", "0")
	for _, m := range []api.Message{{Value: []byte("a")}, {Value: []byte("b")}, {Value: []byte("\xff"), DeliverAfter: time.Hour}} {
		m.Queue = "c"
		_, err := d.api.Publish(t.Context(), m)
		must(t, err)
	}
	all := p.list("c", "pending")
	a, b, later := all[0].Key, all[1].Key, all[2].Key
	if text := plain(p.do("msg.list.json", "c", "pending")); !strings.Contains(text, `"value_base64":"/w==","status":"pending"`) {
		t.Fatalf("got %s", text)
	}
	p.expect("LEASE_LOST…", "msg.complete", "c", a)
	p.expect("INVALID…", "msg.complete", "c", "nonsense")
	p.pullValue("c", "a")
	p.expect("Ok", "msg.fail", "c", a, "broke")
	p.expect("Ok", "msg.fail", "c", b, "unwanted")
	p.expect("LEASE_LOST…", "msg.fail", "c", b, "again")
	p.expect("pending:"+later+" failed:"+a+" failed:"+b, "msg.keys", "c")
	if failed := p.list("c", "failed"); failed[0].Error != "broke" || failed[1].Error != "unwanted" {
		t.Fatalf("got %+v", failed)
	}
	p.expect("003:incorrect_status", "msg.list.json", "c", "scheduled")
	p.expect("003:incorrect_status", "msg.del", "c", "", a)
	p.expect("Ok", "msg.del", "c", "active", a)
	p.expect("Ok", "msg.del", "c", "pending", later)
	p.expect("Ok", "msg.retryall", "c")
	p.expect("Ok", "msg.complete", "c", p.pullValue("c", "a").Key)
	p.expect("Ok", "msg.fail", "c", b, "")
	p.expect("Ok", "consumer.flush.complete", "c")
	p.expect("failed:"+b, "msg.keys", "c")
	p.expect("Ok", "consumer.flush.failed", "c")
	p.expect("[]", "msg.list.json", "c", "failed")
}

// notice returns the next notice that is not a count.
func (p *peer) notice() string {
	p.t.Helper()
	for {
		if reply := p.reply(); len(reply.Items) != 3 {
			p.t.Fatalf("got %q", plain(reply))
		} else if text := plain(reply.Items[2]); !strings.HasPrefix(text, "pendingCount:") {
			return text
		}
	}
}

func TestEachNoticeIsGoodForOnePull(t *testing.T) {
	for _, c := range []struct{ concurrency, burst int }{{1, 5}, {3, 50}, {0, 2*1024 + 1}} {
		d := openDoor(t)
		p, sub := d.connect(), d.connect()
		sub.expect("subscribe c 1", "SUBSCRIBE", "c") // before it exists, as CrimsonQ's client does
		p.expect("Created:c", "consumer.create", "c", "a", strconv.Itoa(c.concurrency))
		var burst []api.Message
		for i := range c.burst {
			burst = append(burst, api.Message{Topic: "a", Value: []byte(strconv.Itoa(i))})
		}
		_, err := d.api.PublishBatch(t.Context(), burst)
		must(t, err)
		for i := range c.burst {
			id := sub.notice()
			if m := p.pullValue("c", strconv.Itoa(i)); m.Key != id {
				t.Fatalf("%+v: notice %d named %s, not %s", c, i, id, m.Key)
			}
			p.expect("Ok", "msg.complete", "c", id)
		}
		p.expect("1", "PUBLISH", "c", "end")
		if extra := sub.notice(); extra != "end" {
			t.Fatalf("%+v: a notice too many: %s", c, extra)
		}
	}
}

func TestNoticesFollowRetriesFreedSlotsAndNewConsumers(t *testing.T) {
	d := openDoor(t)
	p, sub := d.connect(), d.connect()
	p.expect("Created:c", "consumer.create", "c", "a", "1")
	p.expect("Ok", "msg.push.topic", "a", "first")
	p.expect("Ok", "msg.push.topic", "a", "second")
	sub.expect("subscribe c 1", "SUBSCRIBE", "c")
	sub.expect("message c pendingCount:2")
	first := p.pullValue("c", "first")

	p.expect("ok", "consumer.concurrency.set", "c", "2")
	sub.expect("message c " + p.list("c", "pending")[0].Key)
	p.pullValue("c", "second")
	p.expect("Ok", "msg.fail", "c", first.Key, "oops")
	p.expect("Ok", "msg.retry", "c", first.Key)
	sub.expect("message c " + first.Key)

	p.expect("ok", "consumer.destroy", "c")
	p.expect("Created:c", "consumer.create", "c", "a", "1")
	result, err := d.api.Publish(t.Context(), api.Message{Topic: "a", DeliverAfter: time.Millisecond})
	must(t, err)
	sub.expect("message c " + result.ID.String())
}

func TestNoticesKeepToARate(t *testing.T) {
	d := openDoor(t)
	p, sub := d.connect(), d.connect()
	p.expect("Created:c", "consumer.create", "c", "a", "0")
	q, err := d.api.Queue(t.Context(), "c")
	must(t, err)
	must(t, q.Alter(t.Context(), func(c *api.QueueConfig) error { c.Rate, c.Burst = "50/s", 2; return nil }))
	sub.expect("subscribe c 1", "SUBSCRIBE", "c")
	var burst []api.Message
	for i := range 6 {
		burst = append(burst, api.Message{Topic: "a", Value: []byte(strconv.Itoa(i))})
	}
	_, err = d.api.PublishBatch(t.Context(), burst)
	must(t, err)
	for i := range burst {
		if id, m := sub.notice(), p.pullValue("c", strconv.Itoa(i)); m.Key != id {
			t.Fatalf("notice %d named %s, not %s", i, id, m.Key)
		}
	}
}

func TestOnlyConsumersSendCounts(t *testing.T) {
	d := openDoor(t)
	d.heartbeat = 5 * time.Millisecond
	p, sub := d.connect(), d.connect()
	p.expect("Created:c", "consumer.create", "c", "", "0")
	sub.expect("subscribe q 1", "SUBSCRIBE", "q")
	p.expect("Ok", "msg.push.consumer", "q", "for a plain queue")
	sub.expect("subscribe c 2", "SUBSCRIBE", "c")
	for range 3 {
		sub.expect("message c pendingCount:0")
	}
}

func TestAQueueThatIsGivenAConsumersSettingsSendsCounts(t *testing.T) {
	d := openDoor(t)
	d.heartbeat = 5 * time.Millisecond
	q, err := d.api.CreateQueue(t.Context(), "c", api.QueueConfig{Syntax: api.SyntaxMQTT})
	must(t, err)
	must(t, q.Alter(t.Context(), func(c *api.QueueConfig) error {
		c.MaxAttempts = 1
		return nil
	}))
	sub := d.connect()
	sub.expect("subscribe c 1", "SUBSCRIBE", "c")
	sub.expect("message c pendingCount:0")
}

func TestPipelinedSingleCommandsShareCommits(t *testing.T) {
	const n = 500
	slow := &slowDisk{Disk: disk.NewMemory()}
	p := openDoorWith(t, broker.Options{Disk: slow, State: state.NewMemory(nil)}).connect()
	pipeline := func(commands string, replies ...string) {
		t.Helper()
		before := slow.syncs.Load()
		p.send(commands)
		for _, want := range slices.Repeat(replies, n) {
			p.expect(want)
		}
		if syncs := slow.syncs.Load() - before; syncs == 0 || syncs > n/4 {
			t.Fatalf("%d times %.40q took %d syncs", n, commands, syncs)
		}
	}
	pipeline(strings.Repeat(frame("PUBLISH", "t/a", "x"), n), "0")
	pipeline(strings.Repeat(frame("msg.push.topic", "t/a", "x"), n), "Ok")
	var mixed strings.Builder
	for range n {
		mixed.WriteString(frame("msg.complete", "q", p.pullValue("q", "x").Key) + frame("PUBLISH", "t/a", "x"))
	}
	pipeline(mixed.String(), "Ok", "0")
}

func TestCommandListsOnlyRequiredArguments(t *testing.T) {
	p := openDoor(t).connect()
	var listed []string
	for _, item := range p.do("COMMAND").Items {
		listed = append(listed, plain(item))
	}
	for _, want := range []string{"msg.fail [consumerId] [messageId] [errMsg]", "consumer.list", "subscribe [channel]", "ping [text]"} {
		if !slices.Contains(listed, want) {
			t.Errorf("%q lacks %q", listed, want)
		}
	}
	p.expect(strconv.Itoa(len(listed)), "COMMAND", "COUNT")
	p.expect("subscribe -2 …", "COMMAND", "INFO", "subscribe", "get")
	p.expect("echo summary ECHO text group fanlog", "COMMAND", "DOCS", "echo", "get")
}
