package clustersim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/delivery/wide"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/shard"
)

// The wide namespace is a pipeline:
//
//	jobs, by key ──▶ queue work ──complete and publish──▶ topic results, by another key
//	                                                  └─▶ queue narrow, or else the undelivered
//	no key ────────▶ queue doomed ──dead letter─────────▶ topic dead, all in one slice
const (
	wideName                = "wide"
	storedJobs, plainJobs   = "jobs", "chores"
	workQueue, doomedQueue  = "work", "doomed"
	resultTopic, deadTopic  = "results", "dead"
	narrowQueue, jobKeyForm = "narrow", "%s-%d"
)

// wideSpace is that namespace, with what its clients have been told.
type wideSpace struct {
	*world
	parts  []*space // by the slice
	memory *wide.Memory
	jobs   *jobBook
	// made has whether each queue of the definer must exist, or must not. It belongs to that client.
	made map[string]outcome
}

func drawWideSettings(r *rand.Rand) settings {
	s := drawShardSettings(r)
	s.nodes, s.shards = 4, pick(r, 2, 2, 2, 3)
	s.pause, s.realigns = s.pause/2, r.IntN(4) == 0
	return s
}

var wideStrikes = []strikeKind{
	{16, strike.move},
	{8, func(s strike) { s.crash(s.sliceLeader(), s.coin(), s.lasts) }},
	{4, func(s strike) { s.crashAtStep(s.sliceLeader(), 1+s.r.IntN(20), s.lasts) }},
	{6, func(s strike) {
		s.sever([]*host{s.sliceLeader()}, s.hosts(), s.coin(), pick(s.r, link{cut: 1}, link{cut: 1}, link{delay: 600 * time.Millisecond}), s.lasts)
	}},
	{4, func(s strike) { // which hands over first
		h := s.sliceLeader()
		s.terminate(h)
		s.crash(h, false, s.lasts/4)
	}},
	{2, strike.drain},
	{2, strike.behead},
	{2, strike.beginBackup},
}

func (s strike) sliceLeader() *host {
	if h := s.lastLeader(pick(s.r, s.wide.parts...).shard)(); slices.Contains(s.hosts(), h) {
		return h
	}
	return s.target
}

// beginBackup holds the outboxes, which must drain whatever becomes of it.
func (s strike) beginBackup() {
	r := s.fork()
	s.task(func() {
		_ = s.atController(r, "begin a backup", func(ctx context.Context, b *broker.Broker) error { // faults may well fail it
			backup, err := b.BeginBackup(ctx)
			if err != nil {
				return err
			}
			return backup.Close()
		})
	})
}

// formWide returns once the nodes are a cluster with the namespace, and that has clients.
func (w *world) formWide() {
	w.form()
	r := w.random("wide")
	if r.IntN(2) == 0 {
		w.keepRootOnThree(r)
	}
	w.insist(r, "create "+wideName, func(ctx context.Context, b api.Broker) error {
		return unless(b.CreateNamespace(ctx, wideName, api.Placement{Shards: w.settings.shards}), api.ErrExists)
	})
	m := w.awaitMap(r, wideName+" to be served", func(m *placement.Map) bool {
		return !slices.ContainsFunc(m.ShardsOf(wideName), func(id broker.ShardID) bool { return m.Unserved(id) != nil })
	})
	s := &wideSpace{world: w, memory: wide.NewMemory(), jobs: newJobBook(w.failf), made: map[string]outcome{}}
	for i, id := range m.ShardsOf(wideName) {
		s.parts = append(s.parts, w.newSpace(w.working, slice.Slice{Index: i, Width: w.settings.shards}.Name(wideName), id))
	}
	if len(s.parts) == 0 {
		return
	}
	w.wide = s
	w.await(mendTime, "declaring the pipeline", s.newClient("admin").declare)
	w.pass(watchInterval, nil) // after which most nodes are known to have their replicas
	s.newClient("write").repeat((*wideClient).write)
	s.newClient("define").repeat((*wideClient).define)
	for i := range s.parts {
		s.newClient(fmt.Sprint("work", i, "-")).repeat(func(c *wideClient) { c.workIn(i) })
	}
}

// wideClient has a client of each slice. The simulated nodes have no doors, so it takes the place of the Go client's router.
type wideClient struct {
	*wideSpace
	in     []*client
	name   string
	random *rand.Rand
}

func (s *wideSpace) newClient(name string) *wideClient {
	c := &wideClient{wideSpace: s, name: name, random: s.world.random(name)}
	for _, part := range s.parts {
		c.in = append(c.in, s.newClientIn(part, name))
	}
	return c
}

func (c *wideClient) repeat(step func(*wideClient)) { c.in[0].repeat(func(*client) { step(c) }) }

// sliceDoor is as much of a [wide.Slice] as a publish needs.
type sliceDoor struct {
	wide.Slice
	client *client
}

func (d sliceDoor) PublishBatch(_ context.Context, messages []api.Message) ([]api.PublishResult, error) {
	what := fmt.Sprintf("publish %d from %s", len(messages), messages[0].Value)
	return ask(d.client, what, func(ctx context.Context, b api.Broker) ([]api.PublishResult, error) {
		return b.PublishBatch(ctx, messages)
	})
}

func (c *wideClient) whole() wide.Namespace {
	return wide.New(wide.Slices{Name: wideName, Width: len(c.in), Home: -1, Memory: c.memory, At: func(i int) wide.Slice { return sliceDoor{client: c.in[i]} }})
}

func (c *wideClient) declare() error {
	return c.in[0].call("declare", func(ctx context.Context, b api.Broker) (err error) {
		width := len(c.in)
		for _, name := range []string{storedJobs, resultTopic, deadTopic} {
			if _, err := b.EnsureTopic(ctx, name, api.TopicConfig{Partitions: width, KeyLevel: 2}); err != nil {
				return err
			}
		}
		patient := api.QueueConfig{Lease: time.Second, Grace: time.Second, MaxAttempts: 1000, Backoff: api.Backoff{Initial: api.None}}
		work, doomed := patient, patient
		work.Filters, work.Order = []string{storedJobs, plainJobs}, api.OrderKey
		doomed.DeadLetter = api.DeadLetter{Topic: deadTopic + "/all"}
		for i, config := range []api.QueueConfig{work, doomed, {Filters: []string{narrowQueue}, MaxMessages: int64(width)}} {
			if _, err := b.EnsureQueue(ctx, []string{workQueue, doomedQueue, narrowQueue}[i], config); err != nil {
				return err
			}
		}
		return nil
	})
}

// keyIn returns the first key of a series that belongs to a slice.
func (s *wideSpace) keyIn(series string, index int) string {
	for n := 0; ; n++ {
		if key := fmt.Sprintf(jobKeyForm, series, n); slice.OfKey([]byte(key), len(s.parts)) == index {
			return key
		}
	}
}

// write publishes a batch, which as a rule spans slices. Only this client uses its keys.
func (c *wideClient) write() {
	var jobs []*job
	for range 1 + c.random.IntN(6) {
		if c.random.IntN(5) == 0 {
			jobs = append(jobs, c.jobs.draft(api.Message{Queue: doomedQueue}))
			continue
		}
		key := c.keyIn(pick(c.random, "a", "b"), c.random.IntN(len(c.in)))
		jobs = append(jobs, c.jobs.draft(api.Message{Topic: pick(c.random, storedJobs, plainJobs), Key: []byte(key)}))
	}
	_ = c.publish(jobs) // the book has the outcome
}

func (c *wideClient) publish(jobs []*job) error {
	var messages []api.Message
	for _, j := range jobs {
		messages = append(messages, j.sent)
	}
	results, err := c.whole().PublishBatch(c.running, messages)
	var stored []int
	if partial, ok := errors.AsType[*api.Error](err); ok {
		stored = partial.Stored
	}
	c.notef(c.name, "the batch from %s has stored %v: %v", messages[0].Value, stored, err)
	for i, j := range jobs {
		told := outcomeOf(err)
		if slices.Contains(stored, i) {
			told = acknowledged
		}
		c.jobs.note(j, told)
		if key := j.sent.Key; err == nil && key != nil && slice.OfID(results[i].ID, len(c.in)) != slice.OfKey(key, len(c.in)) {
			c.failf("job %s has the id %v, which is not of its key's slice", j.sent.Value, results[i].ID)
		}
	}
	return err
}

func inQueue[T any](c *client, what, name string, request func(context.Context, api.Queue) (T, error)) (T, error) {
	return ask(c, what+" "+name, func(ctx context.Context, b api.Broker) (result T, _ error) {
		q, err := b.Queue(ctx, name)
		if err != nil {
			return result, err
		}
		return request(ctx, q)
	})
}

func (c *wideClient) workIn(index int) {
	if c.random.IntN(3) == 0 {
		c.condemn(index)
	} else {
		c.finishJobs(index, 1+c.random.IntN(6), c.random.IntN(10) == 0)
	}
}

func (c *wideClient) pull(index int, name string, limit int) (deliveries []api.Delivery, receipts []api.Receipt) {
	deliveries, _ = inQueue(c.in[index], "pull", name, func(ctx context.Context, q api.Queue) ([]api.Delivery, error) { // an error gives none
		return q.Pull(ctx, api.PullOptions{Limit: limit, Consumer: c.name})
	})
	for i := range deliveries {
		receipts = append(receipts, deliveries[i].Receipt)
	}
	return deliveries, receipts
}

// finishJobs gives each job a result, and those that the book says a note, which is always for another slice.
func (c *wideClient) finishJobs(index, limit int, abandon bool) (worked bool) {
	deliveries, receipts := c.pull(index, workQueue, limit)
	if len(deliveries) == 0 || abandon {
		return false
	}
	what, width := "finish", len(c.in)
	var results []api.Message
	for _, d := range deliveries {
		what += " " + string(d.Value)
		results = append(results, api.Message{Topic: resultTopic, Key: []byte(c.keyIn("of "+string(d.Key), (index+int(d.Key[0]))%width)), Value: d.Value})
		if hasNote(string(d.Value)) {
			results = append(results, api.Message{Topic: narrowQueue, Key: []byte(c.keyIn("note", (index+1)%width)), Value: d.Value})
		}
	}
	placed, _ := inQueue(c.in[index], what+" in", workQueue, func(ctx context.Context, q api.Queue) ([]api.PublishResult, error) { // an error gives none
		return q.CompleteAndPublish(ctx, receipts, results)
	})
	for i, result := range placed {
		if results[i].Topic == resultTopic && result.Offset >= 0 {
			c.jobs.noteResult(string(results[i].Value), result.ID)
		}
	}
	return placed != nil
}

func (c *wideClient) condemn(index int) {
	if _, receipts := c.pull(index, doomedQueue, api.MaxPull); len(receipts) > 0 {
		_, _ = inQueue(c.in[index], "fail", doomedQueue, func(ctx context.Context, q api.Queue) (struct{}, error) { // or else they come again
			return struct{}{}, q.Fail(ctx, api.Failure{Final: true}, receipts...)
		})
	}
}

// define makes a queue, and looks for it in a slice. Then it may change it, or delete it.
func (c *wideClient) define() {
	if c.settings.realigns && c.random.IntN(8) == 0 {
		c.realign()
	}
	if c.random.IntN(4) > 0 {
		return
	}
	name := fmt.Sprint("made-", len(c.made))
	c.made[name] = outcomeOf(c.in[0].call("create "+name, func(ctx context.Context, b api.Broker) error {
		_, err := b.CreateQueue(ctx, name, api.QueueConfig{})
		return err
	}))
	if c.made[name] != acknowledged {
		return
	}
	// No fault excuses its not being found. The rest may be refused.
	_, _ = inQueue(pick(c.random, c.in[1:]...), "look for", name, func(ctx context.Context, q api.Queue) (api.QueueInfo, error) { return q.Info(ctx) })
	if c.random.IntN(2) == 0 {
		_, _ = inQueue(c.in[0], "alter", name, func(ctx context.Context, q api.Queue) (struct{}, error) {
			return struct{}{}, q.Alter(ctx, func(config *api.QueueConfig) error { config.Filters = []string{name}; return nil })
		})
		return
	}
	err := c.in[0].call("delete "+name, func(ctx context.Context, b api.Broker) error {
		return b.DeleteQueue(ctx, name, api.DeleteQueueOptions{})
	})
	c.made[name] = map[outcome]outcome{acknowledged: refused, refused: acknowledged, unknown: unknown}[outcomeOf(err)]
}

// realign offers the first slice its own definitions as newer ones, which puts all others in doubt.
func (c *wideClient) realign() {
	for _, l := range c.in[0].leaders() {
		ctx, cancel := context.WithTimeout(l.alive, callTime)
		op := &machine.AdoptOp{From: 1}
		err := l.broker.Shard().Read(ctx, func(v shard.View) error {
			op.Offer = v.Definitions(wideName)
			op.Offer.Last++
			return nil
		})
		if err == nil {
			err = l.broker.Shard().Do(ctx, op)
		}
		cancel()
		c.notef(c.name, "realign, at %s: %v", l.host.id, err)
	}
}

// expectWrites wants each slice with a sound majority to take one, whatever has become of the others.
func (s *wideSpace) expectWrites() {
	c := s.newClient("probe")
	for i, part := range s.parts {
		s.await(resumeTime, fmt.Sprint("a write to a sound majority of slice ", i), func() error {
			if !s.hasSoundMajority(part.shard) {
				return nil
			}
			if len(c.in[i].leaders()) == 0 {
				return errNoLeader
			}
			err := c.publish([]*job{s.jobs.draft(api.Message{Topic: plainJobs, Key: []byte(s.keyIn("probe", i))})})
			isInDoubt := s.settings.realigns && strings.Contains(fmt.Sprint(err), "compared its definitions")
			if isInDoubt || (errors.Is(err, api.ErrDiskFull) && s.hasFullDisk()) {
				return nil
			}
			return err
		})
	}
}
