package brokertest

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/shard/repair"
	"github.com/fanlog/fanlog/internal/test/pushtest"
)

// ctx is for the calls that no test cancels.
var ctx = context.Background()

// rig is a running broker, with the shorthand that tests share.
type rig struct {
	api.Broker
	t       *testing.T
	target  target
	options broker.Options
	core    *broker.Broker // nil if the target is replicated
	stop    func()
	queues  []*mailbox

	// For a target on the network.
	pipes      pipes
	stopServer func()

	pair pair
	// For a wide target.
	cluster *wideCluster
	narrow  map[string]bool
	// endpoint is where every push leads.
	endpoint *pushtest.Endpoint
}

// each runs a test against every target.
func each(t *testing.T, test func(b *rig)) { run(t, targets, broker.Options{}, test) }

// eachAlone leaves out the target whose stop is a change of leader, and no end.
func eachAlone(t *testing.T, test func(b *rig)) {
	run(t, []target{memory, disk, network}, broker.Options{}, test)
}

// eachDurable runs a test against every target that can restart.
func eachDurable(t *testing.T, test func(b *rig)) { run(t, durableTargets, broker.Options{}, test) }

func run(t *testing.T, targets []target, options broker.Options, test func(b *rig)) {
	t.Parallel()
	for _, target := range targets {
		t.Run(target.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				defer reportFailure(t)
				b := &rig{t: t, target: target, options: options, narrow: map[string]bool{}}
				b.endpoint = pushtest.Start()
				defer b.endpoint.Close()
				b.options.PushDialer = b.endpoint.Dialer()
				b.options.Memory = !target.disk
				if target.disk {
					b.options.Dir = t.TempDir()
				}
				b.start()
				defer b.checkFolder()
				defer b.pair.close(t)
				defer func() { b.cluster.close(t) }()
				defer func() { b.stop() }()
				test(b)
			})
		})
	}
}

// checkFolder wants whatever a test has left on disk to be found sound.
func (b *rig) checkFolder() {
	if !b.target.disk || b.cluster != nil {
		return
	}
	if report, err := repair.Check(ctx, b.options.Dir, repair.Options{}); err != nil {
		b.t.Errorf("%v: %q", err, report.Damage)
	}
}

// restart stops the broker, lets some time pass, and starts it again.
func (b *rig) restart(down time.Duration) {
	synctest.Wait()
	if b.target.killed {
		b.options.Dir = snapshot(b.t, b.options.Dir)
	}
	b.stop()
	b.stop = func() {}
	time.Sleep(down)
	b.start()
	for _, q := range b.queues {
		if reopened, err := b.Queue(ctx, q.Name()); !errors.Is(err, api.ErrNotFound) {
			q.Queue = must(reopened, err)
		}
	}
	synctest.Wait()
}

// pass lets time go by, and the broker finish what it does about that.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// send publishes values to a topic, in one batch.
func (b *rig) send(topic string, values ...string) []api.PublishResult {
	messages := make([]api.Message, len(values))
	for i, value := range values {
		messages[i] = api.Message{Topic: topic, Value: []byte(value)}
	}
	return must(b.PublishBatch(ctx, messages))
}

// sendKeyed publishes each value with its first letter as its key.
func (b *rig) sendKeyed(topic string, values ...string) []api.PublishResult {
	messages := make([]api.Message, len(values))
	for i, value := range values {
		messages[i] = api.Message{Topic: topic, Key: []byte(value[:1]), Value: []byte(value)}
	}
	return must(b.PublishBatch(ctx, messages))
}

func (b *rig) publish(m api.Message) api.PublishResult { return must(b.Publish(ctx, m)) }

func (b *rig) topic(name string, config api.TopicConfig) api.Topic {
	return must(b.CreateTopic(ctx, name, config))
}

// want compares deeply.
func (b *rig) want(what string, got, want any) {
	b.t.Helper()
	if !reflect.DeepEqual(got, want) {
		b.t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// refused checks an error's kind, and that its message has the given words.
func (b *rig) refused(err error, kind *api.Error, words ...string) {
	b.t.Helper()
	skipIfRefusedAsWide(b.t, fmt.Sprint(err))
	if !errors.Is(err, kind) {
		b.t.Fatalf("got error %v, want %s", err, kind.Code)
	}
	b.mentions(err.Error(), words...)
}

// refusal is refused, for a test that goes on to the error's details.
func (b *rig) refusal(err error, kind *api.Error, words ...string) *api.Error {
	b.t.Helper()
	b.refused(err, kind, words...)
	refusal, _ := errors.AsType[*api.Error](err)
	return refusal
}

func (b *rig) mentions(text string, words ...string) {
	b.t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			b.t.Errorf("%q does not mention %q", text, word)
		}
	}
}

// failure carries an unexpected error up to the test.
type failure string

// must and check end the test at an error. Only its own goroutine may call them.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err == nil {
		return
	}
	var trail strings.Builder
	for depth := 1; ; depth++ {
		_, file, line, _ := runtime.Caller(depth)
		if !strings.HasSuffix(file, "_test.go") {
			panic(failure(fmt.Sprint(err, trail.String())))
		}
		fmt.Fprintf(&trail, "\n%s:%d", file, line)
	}
}

func reportFailure(t *testing.T) {
	switch value := recover().(type) {
	case nil:
	case failure:
		skipIfRefusedAsWide(t, string(value))
		t.Fatal(value)
	default:
		panic(value)
	}
}

// skipIfRefusedAsWide ends a test that has asked a wide namespace for what that refuses by name.
func skipIfRefusedAsWide(t *testing.T, refusal string) {
	if line, _, _ := strings.Cut(refusal, "\n"); strings.Contains(line, "a wide namespace cannot have") && !strings.HasPrefix(t.Name(), "TestWide") {
		t.Skip(line)
	}
}

// The other promises that a wide namespace makes only within a slice.
const (
	oneOrder       = "arrival order, priority and fairness hold within a slice"
	oneLimit       = "limits are divided among the slices"
	onePartition   = "what holds for a key holds within one partition, if its publisher chooses that"
	evenPartitions = "partition counts are multiples of the width"
	oneTurn        = "messages without a key take turns among the partitions of one slice"
)

// needs skips the rest of a test that goes beyond one of those.
func (b *rig) needs(promise string) {
	if b.target.shards > 1 {
		b.t.Skip(promise)
	}
}

// errorOf drops a call's result.
func errorOf[T any](_ T, err error) error { return err }

// later starts a call, lets it get as far as it can, and returns a function
// that waits for its result.
func later[T any](call func() (T, error)) func() (T, error) {
	var value T
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		value, err = call()
	}()
	synctest.Wait()
	return func() (T, error) {
		<-done
		return value, err
	}
}

// values joins the values of records with spaces.
func values(records []api.Record) string {
	texts := make([]string, len(records))
	for i, r := range records {
		texts[i] = string(r.Value)
	}
	return strings.Join(texts, " ")
}

// numbers returns "0" to the one before n.
func numbers(n int) []string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = fmt.Sprint(i)
	}
	return texts
}
