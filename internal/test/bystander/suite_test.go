package bystander

import (
	"bytes"
	"fmt"
	"regexp"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/server"
)

// door is a protocol's part of the suite. A new door adds one to doors.
type door struct {
	name string
	// served asks the door for the names of all that it serves.
	served func(*stage) []string
	// calls run in order, on a stage that has been furnished.
	calls []call
}

var doors = []door{
	{"HTTP", httpRoutes, httpCalls},
	{"RESP", respCommands, respCalls},
	{"MQTT", mqttPackets, mqttCalls},
	{"Kafka", kafkaRequests, kafkaCalls},
	{"AMQP", amqpMethods, amqpCalls},
}

// call is a line of a door's table.
type call struct {
	covers string
	// run returns the broker's refusal, if any.
	run func(*stage) error
	// refusal is in the text of the one that it must get, if it must.
	refusal string
}

// refused marks a call whose heaviest form, or whose only form on this stage, ends in a refusal.
func (c call) refused(text string) call {
	c.refusal = text
	return c
}

const maxWait = 250 * time.Millisecond

// maxSteps bounds one hold of the lock, however large a call is.
const maxSteps = 90_000

func TestHeaviestCallsLeaveABystanderAlone(t *testing.T) {
	for _, d := range doors {
		t.Run(d.name, func(t *testing.T) {
			var s *stage
			if *full {
				s = onStage(t, startProgram(t), api.Limits{ValueBytes: 16 << 20, RequestBytes: memoryBytes / 16, Filters: 10_000})
			} else {
				s = open(t, server.Config{Memory: true, Limits: api.Limits{ValueBytes: 256 << 10, RequestBytes: 1 << 20, Filters: 1000}})
			}
			for _, name := range d.served(s) {
				if !slices.ContainsFunc(d.calls, func(c call) bool { return c.covers == name }) {
					t.Errorf("%s is served and has no line: add its heaviest call to the table in %s_test.go", name, strings.ToLower(d.name))
				}
			}
			s.furnish()
			b, worst := s.startBystander(), time.Duration(0)
			for _, c := range d.calls {
				worst = max(worst, s.judge(c, b))
			}
			b.stop()
			for address := range s.conns {
				s.hangUp(address)
			}
			s.awaitIdleBudget()
			t.Logf("the bystander's worst wait was %v", worst)
		})
	}
}

// judge makes a call, and returns the bystander's worst wait meanwhile.
func (s *stage) judge(c call, b *bystander) time.Duration {
	before := allocated()
	err := c.run(s)
	bytes := allocated() - before
	switch {
	case err != nil && strings.Contains(err.Error(), "buffered_bytes") && *full: // at 512 MiB, some must be
	case c.refusal == "" && err != nil, c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal)):
		s.t.Errorf("%s: got %.300v, and expected the refusal %q", c.covers, err, c.refusal)
	}
	m, wait := s.metrics(), b.worstWait()
	steps := m["lock_most_steps"]
	s.t.Logf("%-60s %4d MiB allocated, %7d steps so far, waited %v", c.covers, bytes>>20, steps, wait.Round(time.Millisecond))
	if steps > maxSteps && strconv.FormatInt(steps, 10) != s.kept["most steps"] {
		s.t.Errorf("%s: %d steps were taken in one hold of the lock", c.covers, steps)
	}
	s.kept["most steps"] = strconv.FormatInt(steps, 10)
	// This counts garbage, and the client's part too.
	if !*full && bytes > memoryBytes/2 {
		s.t.Errorf("%s: %d MiB were allocated", c.covers, bytes>>20)
	}
	if m["buffered_peak_bytes"] > m["buffered_limit_bytes"]/2*3 {
		s.t.Fatalf("%s: %d bytes were held", c.covers, m["buffered_peak_bytes"])
	}
	if *full && wait > maxWait {
		s.t.Errorf("%s: the bystander waited %v", c.covers, wait)
	}
	return wait
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// many is how many there are of things that have no limit of their own.
func many() int {
	if *full {
		return 4000
	}
	return 100
}

// fillers is how many small messages there are: enough for three pulls, or for many steps.
func fillers() int {
	if *full {
		return 600_000
	}
	return 31_000
}

// furnish makes what the calls work on:
//
//	large     a topic and a queue with more than an answer's bytes
//	small     a topic, and the queues small and spare, with more messages than an answer takes
//	wide      a topic with the most partitions, and messages in all
//	fan       a topic that many queues want, which are called fan-0 and so on
//	filtered  a queue with nearly the most filters
//	kept/…    many retained messages
func (s *stage) furnish() {
	s.createTopic("large", 1)
	s.createTopic("small", 1)
	s.createTopic("wide", 1024)
	s.createTopic("fan", 3)
	s.createQueue("large", "large/#")
	s.createQueue("small", "small/#")
	s.createQueue("spare", "small/#")
	s.createQueue("filtered", numbered("filtered/%d/#", s.limits.Filters-1)...)
	var creating sync.WaitGroup
	for _, name := range numbered("fan-%d", many()) {
		creating.Go(func() { s.createQueue(name, "fan/#") })
	}
	creating.Wait()
	value := bytes.Repeat([]byte{0xFF}, s.limits.ValueBytes)
	s.fill(16<<20/len(value)+2, 1, func(int) api.Message { return api.Message{Topic: "large", Value: value} })
	s.fill(fillers(), 10_000, func(int) api.Message { return api.Message{Topic: "small", Value: value[:8]} })
	s.fill(1024, 1024, func(i int) api.Message { return api.Message{Topic: "wide", Partition: &i, Value: value[:8]} })
	s.fill(10*many(), 1000, func(i int) api.Message {
		return api.Message{Topic: "kept/" + strconv.Itoa(i), Value: value[:100], Retain: true}
	})
}

// parts are the large parts of calls, which the tables write as $name. Any other $name is the
// string that an earlier answer had for that field.
var parts = map[string]func(*stage) string{
	"value":   func(s *stage) string { return strings.Repeat("x", s.limits.ValueBytes) },
	"lines":   func(s *stage) string { return strings.Repeat("x\n", s.mostMessages()) },
	"filters": func(s *stage) string { return quoted(numbered("+/a/+/%d/#", s.limits.Filters)) },
	"rules":   func(*stage) string { return quoted(numbered("a/%d/#", 100)) },
	// Neighbours differ in topic and key, so that none is routed with another.
	"batch": func(s *stage) string {
		return "[" + strings.Join(numbered(`{"topic":"fan/%d","key":"%[1]d"}`, s.mostMessages()), ",") + "]"
	},
	"users": func(*stage) string {
		return "[" + strings.Join(numbered(`{"name":"user-%d","role":"many"}`, 1000), ",") + "]"
	},
	"offsets": func(*stage) string { return `{"wide":{` + strings.Join(numbered(`"%d":1`, 1024), ",") + "}}" },
	"schema": func(*stage) string {
		return strconv.Quote(`{"type":"object","properties":{` + strings.Join(numbered(`"p%d":{"type":"string"}`, 1000), ",") + "}}")
	},
}

// mostMessages is how many of the smallest messages fit in a request.
func (s *stage) mostMessages() int { return min(s.limits.RequestBytes/100, 250_000) }

func quoted(texts []string) string { return `["` + strings.Join(texts, `","`) + `"]` }

var placeholder = regexp.MustCompile(`\$[a-z_]+`)

func (s *stage) expand(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(name string) string {
		if part := parts[name[1:]]; part != nil {
			return part(s)
		}
		return s.kept[name[1:]]
	})
}

// keep remembers what later calls need of an answer in JSON.
func (s *stage) keep(answer []byte) {
	for _, name := range []string{"member_id", "id", "receipt"} {
		var found []string
		for rest, ok := answer, true; ok; {
			_, rest, ok = bytes.Cut(rest, fmt.Appendf(nil, "%q:\"", name))
			if value, _, _ := bytes.Cut(rest, []byte(`"`)); ok {
				found = append(found, string(value))
			}
		}
		if len(found) > 0 {
			s.kept[name], s.kept[name+"s"] = found[0], quoted(found)
		}
	}
}
