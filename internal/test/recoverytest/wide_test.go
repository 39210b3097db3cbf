package recoverytest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/lock"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/shard/repair"
)

// The namespace "wide" has its slices in shards 1 and 2. A job's result goes to the other one.
const width = 2

func keyIn(index int) []byte {
	for n := byte(0); ; n++ {
		if slice.OfKey([]byte{n}, width) == index {
			return []byte{n}
		}
	}
}

func addWide(core *broker.Broker) api.Broker {
	n := core.Namespace("wide")
	ok(n.CreateNamespace(ctx, "wide", api.Placement{Shards: width}))
	must(n.CreateQueue(ctx, "jobs", api.QueueConfig{Filters: []string{"jobs"}, Lease: time.Hour}))
	must(n.CreateQueue(ctx, "results", api.QueueConfig{Filters: []string{"results"}}))
	return n
}

// sendToEach publishes a value with the index of each slice behind it, and returns those.
func sendToEach(n api.Broker, topic, value string) (values []string) {
	for i := range width {
		values = append(values, fmt.Sprint(value, i))
		result := must(n.Publish(ctx, api.Message{Topic: topic, Key: keyIn(i), Value: []byte(values[i])}))
		if result.Stored && slice.OfID(result.ID, width) != i {
			panic(fmt.Sprintf("the id %v is not of slice %d", result.ID, i))
		}
	}
	return values
}

// finishJobs takes up to so many, one at a time.
func finishJobs(n api.Broker, count int) {
	q := must(n.Queue(ctx, "jobs"))
	for range count {
		for _, d := range must(q.Pull(ctx, api.PullOptions{Limit: 1})) {
			own := slice.OfKey(d.Key, width)
			if slice.OfReceipt(&d.Receipt, width) != own {
				panic(fmt.Sprintf("the receipt %v is not of slice %d", d.Receipt, own))
			}
			must(q.CompleteAndPublish(ctx, []api.Receipt{d.Receipt}, []api.Message{{Topic: "results", Key: keyIn(1 - own), Value: d.Value}}))
		}
	}
}

func valuesIn(n api.Broker, queue string) (values []string) {
	for _, m := range must(must(n.Queue(ctx, queue)).Browse(ctx, api.BrowseOptions{Limit: 1000, State: api.StatePending})).Messages {
		values = append(values, string(m.Value))
	}
	slices.Sort(values)
	return values
}

func wantValues(t *testing.T, n api.Broker, queue string, want ...string) {
	t.Helper()
	if got := valuesIn(n, queue); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("queue %s has %q, and not %q", queue, got, want)
	}
}

func sliceOf(core *broker.Broker, index int) api.Broker {
	b := must(core.Local(broker.ShardID(1 + index)))
	return b.Guard(b.Auth().Owner(), slice.Slice{Index: index, Width: width}.Name("wide"))
}

// farNode is the host of a broker that backs up another's slices, as in a cluster.
type farNode struct {
	broker.Host
	mu      lock.Mutex
	leaders map[broker.ShardID]*broker.Broker
	// before runs ahead of each snapshot.
	before func()
}

func (*farNode) Local(broker.ShardID) (*broker.Broker, error) { return nil, nil }

func (n *farNode) Call(ctx context.Context, to broker.Callee, request []byte) ([]byte, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.leaders[to.Shard] == nil {
		return nil, api.ErrUnavailable
	}
	return n.leaders[to.Shard].Answer(ctx, request), nil
}

func (n *farNode) Snapshot(ctx context.Context, id broker.ShardID) (io.ReadCloser, int64, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.before()
	if n.leaders[id] == nil {
		return nil, 0, api.ErrUnavailable
	}
	return n.leaders[id].AnswerSnapshot(ctx)
}

// withFarBackup gives a test the namespace with twelve jobs, and a broker whose backup fetches its slices.
func withFarBackup(t *testing.T, test func(t *testing.T, n api.Broker, jobs []string, node *farNode, far *broker.Broker)) {
	synctest.Test(t, func(t *testing.T) {
		core := must(broker.Open(broker.Options{Memory: true}))
		defer core.Close()
		n, node := addWide(core), &farNode{leaders: map[broker.ShardID]*broker.Broker{}}
		var jobs []string
		for i := range 6 {
			jobs = append(jobs, sendToEach(n, "jobs", fmt.Sprint("job", i, "-"))...)
		}
		far := must(broker.Open(broker.Options{Memory: true, Host: node}))
		defer far.Close()
		ok(far.ChangePlacement(ctx, func(m *placement.Map) error {
			for _, s := range core.Placement().Shards[1:] {
				node.leaders[m.AddShard(s).ID] = must(core.Local(s.ID))
			}
			return nil
		}))
		test(t, n, jobs, node, far)
	})
}

func TestARestoreHasEachResultOnceThatWasBetweenSlices(t *testing.T) {
	withFarBackup(t, func(t *testing.T, n api.Broker, jobs []string, node *farNode, far *broker.Broker) {
		node.before = func() {
			finishJobs(n, 3)
			synctest.Wait()
		}
		dir := must(restore(t, backUp(far)))
		synctest.Wait()
		if got := valuesIn(n, "results"); len(got) != 6 {
			t.Errorf("after the backup, the original has the results %q", got)
		}
		wantSaid(t, must(repair.Check(ctx, dir, repair.Options{})).Notes, "the outbox held")
		core := open(dir)
		defer core.Close()
		n = core.Namespace("wide")
		for i := range width {
			if !must(must(sliceOf(core, i).Queue(ctx, "jobs")).Info(ctx)).Paused {
				t.Errorf("slice %d is not paused", i)
			}
		}
		ok(must(n.Queue(ctx, "jobs")).Resume(ctx))
		jobs = append(jobs, sendToEach(n, "jobs", "later")...)
		finishJobs(n, len(jobs))
		time.Sleep(time.Second) // for a sender that was turned away during the start
		wantValues(t, n, "results", jobs...)
	})
}

func TestABackupFailsIfASliceChangesItsLeader(t *testing.T) {
	withFarBackup(t, func(t *testing.T, _ api.Broker, _ []string, node *farNode, far *broker.Broker) {
		next := must(broker.Open(broker.Options{Memory: true}))
		defer next.Close()
		node.before = func() { node.leaders[2] = next }
		if err := far.Backup(ctx, io.Discard); !errors.Is(err, api.ErrUnavailable) || !strings.Contains(err.Error(), `shard 2 (namespace "wide"): its leader has changed`) {
			t.Errorf("the backup gives %v", err)
		}
	})
}

func TestTheOutboxesGoOnWhenABackupHasDied(t *testing.T) {
	withFarBackup(t, func(t *testing.T, n api.Broker, _ []string, node *farNode, far *broker.Broker) {
		node.before = func() { clear(node.leaders) }
		if far.Backup(ctx, io.Discard) == nil {
			t.Fatal("the backup has not failed")
		}
		finishJobs(n, 1)
		wantValues(t, n, "results")
		time.Sleep(10 * time.Second)
		if got := valuesIn(n, "results"); len(got) != 1 {
			t.Errorf("the results are %q", got)
		}
	})
}

func TestAWideNamespaceThatIsDeletedBetweenItsSlicesIsLeftOutWhole(t *testing.T) {
	core := must(broker.Open(broker.Options{Memory: true}))
	defer core.Close()
	stock(core, api.DefaultNamespace)
	addWide(core)
	var backup datadir.Backup
	for _, b := range core.Brokers() {
		snapshot := must(b.Shard().Snapshot(ctx))
		defer snapshot.Close()
		backup = append(backup, datadir.Part{Shard: b.ID(), Size: snapshot.Size(), Send: snapshot.Send})
	}
	backup[2].Send = func(context.Context, io.Writer) error { return datadir.ErrDeleted }
	var stream strings.Builder
	ok(backup.Send(ctx, &stream))
	dir := must(restore(t, stream.String()))
	wantSound(t, dir)
	wantStocked(t, dir, true, api.DefaultNamespace)
}

func TestABackupLeavesOutAWideNamespaceThatIsNotAllThereYet(t *testing.T) {
	withFarBackup(t, func(t *testing.T, _ api.Broker, _ []string, _ *farNode, far *broker.Broker) {
		ok(far.ChangePlacement(ctx, func(m *placement.Map) error {
			m.Shard(2).State = placement.Creating
			return nil
		}))
		stock(far, api.DefaultNamespace)
		wantStocked(t, must(restore(t, backUp(far))), true, api.DefaultNamespace)
	})
}

// putBack replaces one slice's folder by that in another data folder.
func putBack(dir, from string, index int) {
	name := filepath.Join("shards", fmt.Sprint(1+index))
	ok(os.RemoveAll(filepath.Join(dir, name)))
	ok(os.CopyFS(filepath.Join(dir, name), os.DirFS(filepath.Join(from, name))))
}

func TestASliceFromThePastGetsTheDefinitionsThatItLacks(t *testing.T) {
	for _, how := range []string{"restored", "copied"} {
		for index := range width {
			t.Run(fmt.Sprint(how, index), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { bringBackASlice(t, how, index) })
			})
		}
	}
}

func bringBackASlice(t *testing.T, how string, index int) {
	dir := t.TempDir()
	core := open(dir)
	n := addWide(core)
	must(n.CreateQueue(ctx, "deleted", api.QueueConfig{Filters: []string{"old"}}))
	must(n.CreateQueue(ctx, "unused", api.QueueConfig{}))
	old := sendToEach(n, "old", "old")
	synctest.Wait()
	past := readFiles(dir).write(t)
	if how == "restored" {
		past = must(restore(t, backUp(core)))
	}
	time.Sleep(time.Second)
	ok(errors.Join(n.DeleteQueue(ctx, "deleted", api.DeleteQueueOptions{}), n.DeleteQueue(ctx, "unused", api.DeleteQueueOptions{})))
	must(n.CreateQueue(ctx, "new", api.QueueConfig{Filters: []string{"new"}}))
	must(n.CreateTopic(ctx, "new", api.TopicConfig{Partitions: width}))
	ok(must(n.Queue(ctx, "jobs")).AddFilter(ctx, "new"))
	schema := must(n.Schemas().Register(ctx, "typed", `{"type":"string"}`))
	kept := sendToEach(n, "new", "before")[1-index]
	synctest.Wait()
	ok(core.Close())
	putBack(dir, past, index)
	time.Sleep(time.Second)

	core = open(dir)
	defer core.Close()
	n = core.Namespace("wide")
	want := append(sendToEach(n, "new", "after"), kept)
	wantValues(t, n, "new", want...)
	wantValues(t, n, "jobs", want...)
	wantValues(t, n, "deleted", old[index])
	next := must(n.Schemas().Register(ctx, "other", `{"type":"array"}`))
	for i := range width {
		part := sliceOf(core, i)
		var names []string
		for _, q := range must(part.Queues(ctx, api.Page{})) {
			names = append(names, fmt.Sprint(q.Name, " ", q.Paused))
		}
		if paused := how == "restored"; fmt.Sprint(names) != fmt.Sprintf("[deleted %v jobs %[1]v new false results %[1]v]", paused) {
			t.Errorf("slice %d has the queues %q", i, names)
		}
		if a, b := must(part.Schemas().Get(ctx, "typed", 1)), must(part.Schemas().Get(ctx, "other", 1)); a.ID != schema.ID || b.ID != next.ID {
			t.Errorf("slice %d has the schemas %+v and %+v", i, a, b)
		}
	}
}

func TestASliceWhoseQueueDoesNotFitSaysSoAndTakesNoMessages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		core := open(dir)
		n := addWide(core)
		sendToEach(n, "jobs", "old")
		past := must(restore(t, backUp(core)))
		ok(n.DeleteQueue(ctx, "jobs", api.DeleteQueueOptions{}))
		must(n.CreateQueue(ctx, "jobs", api.QueueConfig{Filters: []string{"jobs"}, Order: api.OrderKey}))
		synctest.Wait()
		ok(core.Close())
		putBack(dir, past, 1)

		core = open(dir)
		defer core.Close()
		n = core.Namespace("wide")
		if _, err := n.Publish(ctx, api.Message{Topic: "nobody", Key: keyIn(1)}); !errors.Is(err, api.ErrUnavailable) {
			t.Errorf("a publish gives %v", err)
		}
		wantSaid(t, []string{must(n.Cluster().Status(ctx)).Shards[2].Problem}, `queue "jobs"`)
		wantSaid(t, []string{fmt.Sprint(must(sliceOf(core, 1).Status(ctx)).Attention)}, "takes no messages")
		wantValues(t, n, "jobs", "old1")

		must(must(n.Queue(ctx, "jobs")).Purge(ctx, api.PurgeOptions{All: true}))
		time.Sleep(5 * time.Second)
		wantValues(t, n, "jobs", sendToEach(n, "jobs", "new")...)
	})
}

func TestASliceThatLosesItsStateGetsTheDefinitionsAndSharesWhatIsFound(t *testing.T) {
	for index := range width {
		synctest.Test(t, func(t *testing.T) {
			dir := t.TempDir()
			core := open(dir)
			n := addWide(core)
			must(n.CreateTopic(ctx, "log", api.TopicConfig{Partitions: width}))
			jobs, logged := sendToEach(n, "jobs", "job"), sendToEach(n, "log", "logged")
			ok(core.Close())
			ok(os.Remove(filepath.Join(dir, "shards", fmt.Sprint(1+index), "state.db")))
			wantSaid(t, must(repair.Check(ctx, dir, repairing)).Repairs, "compares this shard's definitions")
			wantSound(t, dir)
			time.Sleep(time.Second)

			core = open(dir)
			defer core.Close()
			n = core.Namespace("wide")
			wantValues(t, n, "jobs", append(sendToEach(n, "jobs", "later"), jobs[1-index])...)
			topics := must(n.Topics(ctx, api.Page{}))
			if other := must(sliceOf(core, 1).Topics(ctx, api.Page{})); !slices.Equal(other, topics) {
				t.Errorf("the slices have the topics %q and %q", topics, other)
			}
			var found []string
			for _, name := range topics {
				for p := range width {
					for _, m := range must(must(n.Topic(ctx, name)).Read(ctx, api.ReadOptions{Partition: p, Offset: api.Earliest})).Messages {
						found = append(found, string(m.Value))
					}
				}
			}
			wantSaid(t, found, jobs[index], logged[0], logged[1])
		})
	}
}

func TestACheckFindsASliceThatIsGoneOrInAnothersPlace(t *testing.T) {
	dir := t.TempDir()
	core := open(dir)
	addWide(core)
	ok(core.Close())
	whole := readFiles(dir)

	dir = whole.write(t)
	ok(errors.Join(os.Remove(filepath.Join(dir, "state.db")), os.RemoveAll(filepath.Join(dir, "shards", "2"))))
	report, _ := repair.Check(ctx, dir, repairing)
	wantSaid(t, report.Damage, "no folder has")

	whole["shards/2/state.db"] = whole["shards/1/state.db"]
	report, _ = repair.Check(ctx, whole.write(t), repair.Options{})
	wantSaid(t, report.Damage, "put the right folder there")
}
