package fanlog_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog"
)

var ownShard = fanlog.Placement{Shards: 1}

func openIn(t *testing.T, dir string, options ...fanlog.Option) fanlog.Broker {
	t.Helper()
	b, err := fanlog.Open(dir, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { b.Close() })
	return b
}

// fill gives a namespace a queue with one message, which is its name.
func fill(t *testing.T, b fanlog.Broker, namespace string) {
	t.Helper()
	n := b.Namespace(namespace)
	_, err := n.CreateQueue(t.Context(), "q", fanlog.QueueConfig{Filters: []string{"#"}})
	if err == nil {
		_, err = n.Publish(t.Context(), fanlog.Message{Topic: "t", Value: []byte(namespace)})
	}
	if err != nil {
		t.Fatal(err)
	}
}

func expectFilled(t *testing.T, b fanlog.Broker, namespace string) {
	t.Helper()
	q, err := b.Namespace(namespace).Queue(t.Context(), "q")
	if err != nil {
		t.Fatal(err)
	}
	page, err := q.Browse(t.Context(), fanlog.BrowseOptions{})
	if err != nil || len(page.Messages) != 1 || string(page.Messages[0].Value) != namespace {
		t.Fatalf("namespace %s has %+v, %v", namespace, page.Messages, err)
	}
}

func createShards(t *testing.T, b fanlog.Broker, names ...string) {
	t.Helper()
	for _, name := range names {
		if err := b.CreateNamespace(t.Context(), name, ownShard); err != nil {
			t.Fatal(err)
		}
		fill(t, b, name)
	}
}

func TestShardsOutlastARestartAndGoWithTheirNamespaces(t *testing.T) {
	dir := t.TempDir()
	b := openIn(t, dir)
	createShards(t, b, "acme", "bolt", fanlog.DefaultNamespace)
	fill(t, b, "shared")
	if err := errors.Join(b.DeleteNamespace(t.Context(), "bolt"), b.Close()); err != nil {
		t.Fatal(err)
	}
	if left, _ := filepath.Glob(filepath.Join(dir, "shards", "*")); len(left) != 2 {
		t.Errorf("the folders are %q", left)
	}

	b = openIn(t, dir)
	names, err := b.Namespaces(t.Context())
	if want := []string{"acme", "default", "shared"}; err != nil || !slices.Equal(names, want) {
		t.Fatalf("the namespaces are %q, %v", names, err)
	}
	for _, name := range names {
		expectFilled(t, b, name)
	}
	createShards(t, b, "bolt")
	if info, err := b.NamespaceInfo(t.Context(), "bolt"); err != nil || !slices.Equal(info.ShardIDs, []int{4}) {
		t.Errorf("a shard's id is used again: %+v, %v", info, err)
	}
}

func TestAShardThatCannotBeOpenedFailsOnlyItsOwnCalls(t *testing.T) {
	dir := t.TempDir()
	b := openIn(t, dir)
	createShards(t, b, "lost", "sound")
	if err := errors.Join(b.Close(), os.RemoveAll(filepath.Join(dir, "shards", "1"))); err != nil {
		t.Fatal(err)
	}

	b = openIn(t, dir)
	expectFilled(t, b, "sound")
	_, err := b.Namespace("lost").Publish(t.Context(), fanlog.Message{Topic: "t"})
	if !errors.Is(err, fanlog.ErrDamaged) || !strings.Contains(err.Error(), filepath.Join("shards", "1")) {
		t.Errorf("a publish gives %v", err)
	}
	if _, err := b.Namespace("lost").CreateQueue(t.Context(), "q", fanlog.QueueConfig{}); err == nil {
		t.Error("a queue is created in shard 0 in its place")
	}
	if err := b.DeleteNamespace(t.Context(), "lost"); err != nil {
		t.Error(err)
	}
}

func TestTheAuditTrailHasEachEventOfAShardOnce(t *testing.T) {
	dir := t.TempDir()
	for _, queue := range []string{"first", "second"} {
		b := openIn(t, dir, fanlog.WithAudit(fanlog.AuditConfig{}))
		if queue == "first" {
			createShards(t, b, "acme")
		}
		_, err := b.Namespace("acme").CreateQueue(t.Context(), queue, fanlog.QueueConfig{})
		if err := errors.Join(err, b.Close()); err != nil {
			t.Fatal(err)
		}
	}

	b := openIn(t, dir, fanlog.WithAudit(fanlog.AuditConfig{}))
	if err := b.DeleteNamespace(t.Context(), "acme"); err != nil {
		t.Fatal(err)
	}
	page, err := b.Accounts().Audit(t.Context(), fanlog.AuditOptions{Since: time.Now().Add(-time.Hour)})
	var got []string
	for _, e := range slices.Backward(page.Events) {
		got = append(got, e.Action+" "+e.Name)
	}
	want := []string{"namespace.create acme", "queue.create q", "queue.create first", "queue.create second", "namespace.delete acme"}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("the trail has %q, %v", got, err)
	}
}

func TestFoldersThatHaveChangedPlacesAreRefused(t *testing.T) {
	dir := t.TempDir()
	b := openIn(t, dir)
	createShards(t, b, "acme", "bolt")
	one, two, aside := filepath.Join(dir, "shards/1"), filepath.Join(dir, "shards/2"), filepath.Join(dir, "aside")
	if err := errors.Join(b.Close(), os.Rename(one, aside), os.Rename(two, one), os.Rename(aside, two)); err != nil {
		t.Fatal(err)
	}
	_, err := openIn(t, dir).Namespace("acme").Publish(t.Context(), fanlog.Message{Topic: "t"})
	if !errors.Is(err, fanlog.ErrDamaged) || !strings.Contains(err.Error(), `holds namespace "bolt"`) {
		t.Errorf("a publish gives %v", err)
	}
}

func TestTheDefaultNamespaceReturnsToShard0WhenItsLostShardIsDeleted(t *testing.T) {
	dir := t.TempDir()
	b := openIn(t, dir)
	createShards(t, b, fanlog.DefaultNamespace)
	if err := errors.Join(b.Close(), os.RemoveAll(filepath.Join(dir, "shards/1"))); err != nil {
		t.Fatal(err)
	}
	b = openIn(t, dir)
	if err := b.DeleteNamespace(t.Context(), fanlog.DefaultNamespace); err != nil {
		t.Fatal(err)
	}
	fill(t, b, fanlog.DefaultNamespace)
	expectFilled(t, b, fanlog.DefaultNamespace)
	if err := b.DeleteNamespace(t.Context(), fanlog.DefaultNamespace); !errors.Is(err, fanlog.ErrInvalid) {
		t.Errorf("in shard 0, deleting it gives %v", err)
	}
}
