package recoverytest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/shard/repair"
)

// stock gives a namespace a queue with one message, which is its name.
func stock(core *broker.Broker, namespace string) {
	n := core.Namespace(namespace)
	must(n.CreateQueue(ctx, "q", api.QueueConfig{Filters: []string{"#"}}))
	must(n.Publish(ctx, api.Message{Topic: "t", Value: []byte(namespace)}))
}

func addShards(core *broker.Broker, namespaces ...string) {
	for _, name := range namespaces {
		ok(core.Namespace("").CreateNamespace(ctx, name, api.Placement{Shards: 1}))
		stock(core, name)
	}
}

// openSharded has "acme" in shard 1, "bolt" in shard 2, and the default namespace in shard 0.
func openSharded(t *testing.T) (core *broker.Broker, dir string) {
	dir = t.TempDir()
	core = open(dir)
	t.Cleanup(func() { core.Close() })
	stock(core, api.DefaultNamespace)
	addShards(core, "acme", "bolt")
	return core, dir
}

func closedSharded(t *testing.T) string {
	core, dir := openSharded(t)
	ok(core.Close())
	return dir
}

// wantStocked wants exactly those namespaces.
func wantStocked(t *testing.T, dir string, paused bool, namespaces ...string) {
	t.Helper()
	core := open(dir)
	defer core.Close()
	if got := must(core.Namespace("").Namespaces(ctx)); !slices.Equal(got, namespaces) {
		t.Fatalf("the namespaces are %q", got)
	}
	for _, name := range namespaces {
		n := core.Namespace(name)
		page := must(must(n.Queue(ctx, "q")).Browse(ctx, api.BrowseOptions{}))
		if info := must(n.Queues(ctx, api.Page{}))[0]; info.Paused != paused || len(page.Messages) != 1 || string(page.Messages[0].Value) != name {
			t.Errorf("namespace %s has %+v, and paused is %v", name, page.Messages, info.Paused)
		}
	}
}

func wantSaid(t *testing.T, sentences []string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(sentences, "\n"), filepath.FromSlash(part)) {
			t.Errorf("%q lacks %q", sentences, part)
		}
	}
}

func TestABackupRestoresEveryShard(t *testing.T) {
	core, _ := openSharded(t)
	backup := must(core.BeginBackup(ctx))
	var stream strings.Builder
	ok(errors.Join(backup.Send(ctx, &stream), backup.Close()))
	if int64(stream.Len()) != backup.Size() {
		t.Errorf("%d bytes were promised, and %d sent", backup.Size(), stream.Len())
	}
	var done, total int64
	file, dir := filepath.Join(files{"b": stream.String()}.write(t), "b"), t.TempDir()
	report := must(datadir.Restore(ctx, file, dir, func(d, t int64) { done, total = d, t }))
	if report.Queues != 3 || done != total {
		t.Errorf("the report is %+v, after %d of %d bytes", report, done, total)
	}
	if checked := must(repair.Check(ctx, dir, repair.Options{})); checked.Queues != 3 || checked.Messages != 3 || len(checked.Notes) > 0 {
		t.Errorf("the check gives %+v", checked)
	}
	wantStocked(t, dir, true, "acme", "bolt", "default")
}

func TestABackupWithoutShardsIsOneSnapshot(t *testing.T) {
	core := open(t.TempDir())
	defer core.Close()
	stock(core, api.DefaultNamespace)
	var snapshot strings.Builder
	ok(core.Shard().Backup(ctx, &snapshot))
	if backUp(core) != snapshot.String() {
		t.Error("they differ")
	}
}

func TestNoChangedOrShortBackupOfShardsIsAccepted(t *testing.T) {
	core, _ := openSharded(t)
	backup := backUp(core)
	for at := range len(backup) {
		for _, bad := range []string{backup[:at], flip(backup, at, 1)} {
			if err := datadir.VerifyBackup("b", strings.NewReader(bad)); !errors.Is(err, api.ErrDamaged) && !errors.Is(err, api.ErrInvalid) {
				t.Fatalf("damage at byte %d gives %v", at, err)
			}
		}
	}
}

func TestARestoreOfShardsThatIsStoppedLeavesNothing(t *testing.T) {
	core, _ := openSharded(t)
	file, dir := filepath.Join(files{"b": backUp(core)}.write(t), "b"), t.TempDir()
	stopping, stop := context.WithCancel(ctx)
	defer stop()
	_, err := datadir.Restore(stopping, file, dir, func(_, _ int64) {
		if _, err := os.Stat(filepath.Join(dir, "shards", "2")); err == nil {
			stop()
		}
	})
	if left := must(os.ReadDir(dir)); !errors.Is(err, context.Canceled) || len(left) > 0 {
		t.Errorf("it gives %v, and leaves %v", err, left)
	}
}

func TestNamespacesThatComeAndGoWhileABackupIsSentAreLeftOut(t *testing.T) {
	core, _ := openSharded(t)
	backup := must(core.BeginBackup(ctx))
	defer backup.Close()
	ok(core.Namespace("").DeleteNamespace(ctx, "acme"))
	addShards(core, "late")
	var stream strings.Builder
	ok(backup.Send(ctx, &stream))
	dir := must(restore(t, stream.String()))
	wantSound(t, dir)
	wantStocked(t, dir, true, "bolt", "default")
}

func TestABackupRestoresWhileNamespacesComeAndGo(t *testing.T) {
	core, _ := openSharded(t)
	changed := make(chan struct{})
	go func() {
		defer close(changed)
		for range 5 {
			ok(core.Namespace("").CreateNamespace(ctx, "brief", api.Placement{Shards: 1}))
			ok(core.Namespace("").DeleteNamespace(ctx, "brief"))
		}
	}()
	var backups []string
	for range 8 {
		backups = append(backups, backUp(core))
	}
	<-changed
	for _, backup := range backups {
		dir := must(restore(t, backup))
		if report := must(repair.Check(ctx, dir, repair.Options{})); len(report.Notes) > 0 || report.Queues != 3 {
			t.Errorf("the check gives %+v", report)
		}
	}
}

// otherNode is the host of a broker that reaches shard 1 as in a cluster.
type otherNode struct {
	broker.Host
	leader *broker.Broker
	silent bool
}

func (*otherNode) Local(broker.ShardID) (*broker.Broker, error) { return nil, nil }

func (n *otherNode) Call(ctx context.Context, _ broker.Callee, request []byte) ([]byte, error) {
	if n.silent {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return n.leader.Answer(ctx, request), nil
}

func (n *otherNode) Snapshot(ctx context.Context, _ broker.ShardID) (io.ReadCloser, int64, error) {
	return n.leader.AnswerSnapshot(ctx)
}

func TestABackupFetchesAShardFromItsLeaderOrNamesIt(t *testing.T) {
	var backup string
	synctest.Test(t, func(t *testing.T) {
		node := &otherNode{leader: must(broker.Open(broker.Options{Memory: true}))}
		defer node.leader.Close()
		stock(node.leader, "acme")
		core := must(broker.Open(broker.Options{Memory: true, Host: node}))
		defer core.Close()
		stock(core, api.DefaultNamespace)
		ok(core.ChangePlacement(ctx, func(m *placement.Map) error {
			m.AddShard(placement.Shard{Namespace: "acme"})
			return nil
		}))
		backup = backUp(core)

		node.silent = true
		if err := core.Backup(ctx, io.Discard); !errors.Is(err, api.ErrUnavailable) || !strings.Contains(err.Error(), `shard 1 (namespace "acme")`) {
			t.Errorf("without its leader, the backup gives %v", err)
		}
	})
	wantStocked(t, must(restore(t, backup)), true, "acme", "default")
}

func TestDamageInOneShardIsFoundAndRepairedThere(t *testing.T) {
	dir := closedSharded(t)
	segment := must(filepath.Glob(filepath.Join(dir, "shards", "2", "logs", "*", "0", "*.log")))[0]
	ok(os.WriteFile(segment, bytes.Replace(must(os.ReadFile(segment)), []byte("bolt"), []byte("colt"), 1), 0o600))
	var done, total int64
	report, err := repair.Check(ctx, dir, repair.Options{Progress: func(d, all int64) {
		if d < done || (total != 0 && all != total) {
			t.Errorf("the progress goes from %d of %d to %d of %d", done, total, d, all)
		}
		done, total = d, all
	}})
	if !errors.Is(err, api.ErrDamaged) || done != total {
		t.Errorf("the check gives %v, after %d of %d bytes", err, done, total)
	}
	repaired := must(repair.Check(ctx, dir, repairing))
	for _, sentence := range slices.Concat(report.Damage, repaired.Repairs) {
		wantSaid(t, []string{filepath.FromSlash(sentence)}, "shards/2")
	}
	wantSaid(t, []string{repaired.SetAside}, "shards/2/set-aside/1")
	wantSound(t, dir)
}

func TestARepairThatLosesTheMapKeepsTheShards(t *testing.T) {
	dir := closedSharded(t)
	ok(os.Remove(filepath.Join(dir, "state.db")))
	wantSaid(t, must(repair.Check(ctx, dir, repairing)).Notes, `shards/1 is not in the map of the shards: the next start adds it as namespace "acme"`)
	core := open(dir)
	stock(core, api.DefaultNamespace)
	ok(errors.Join(core.Namespace("").DeleteNamespace(ctx, "lost-and-found"), core.Close()))
	wantStocked(t, dir, false, "acme", "bolt", "default")
}

func TestWhatAShardHasLostIsFoundInItsOwnNamespace(t *testing.T) {
	dir := closedSharded(t)
	ok(os.Remove(filepath.Join(dir, "shards", "1", "state.db")))
	wantSaid(t, must(repair.Check(ctx, dir, repairing)).Repairs, `of namespace "acme"`)
	core := open(dir)
	defer core.Close()
	n := core.Namespace("acme")
	topics := must(n.Topics(ctx, api.Page{}))
	if len(topics) != 1 || !strings.HasPrefix(topics[0], "lost-and-found.") {
		t.Fatalf("the topics are %+v", topics)
	}
	if got := must(must(n.Topic(ctx, topics[0])).Read(ctx, api.ReadOptions{})).Messages; len(got) != 1 || string(got[0].Value) != "acme" {
		t.Errorf("it has %+v", got)
	}
}

func TestAMissingShardAndAStrayOneAreReportedAndLeftAlone(t *testing.T) {
	dir := closedSharded(t)
	ok(os.Rename(filepath.Join(dir, "shards", "1"), filepath.Join(dir, "shards", "9")))
	before := len(readFiles(dir))
	for _, options := range []repair.Options{{}, repairing} {
		report, err := repair.Check(ctx, dir, options)
		if !errors.Is(err, api.ErrDamaged) || len(readFiles(dir)) != before {
			t.Fatalf("the check gives %v, or has changed the files", err)
		}
		wantSaid(t, report.Damage, `shards/1, the folder of shard 1 (namespace "acme"), is missing`)
		wantSaid(t, report.Notes, "shards/9 is not in the map")
	}
}

func TestShardsThatOnlyTheJournalKnowsOfAreNoFinding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // so that no checkpoint is taken
		dir := closedSharded(t)
		core := open(dir)
		defer core.Close()
		ok(core.Namespace("").DeleteNamespace(ctx, "acme"))
		addShards(core, "late")
		synctest.Wait()
		if report := must(repair.Check(ctx, readFiles(dir).write(t), repair.Options{})); len(report.Notes) > 0 {
			t.Errorf("the notes are %q", report.Notes)
		}
	})
}
