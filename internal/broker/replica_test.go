package broker_test

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/journal"
)

// council is a replica's consensus, which commits at once what it does not refuse.
type council struct {
	*broker.Replica
	dir       string
	committed [][]byte
	// refusal, once set, is the answer to each entry, and to Confirm.
	refusal error
	format  format.Version
}

func newCouncil(t *testing.T) *council {
	c := &council{dir: t.TempDir()}
	c.Replica = must(broker.OpenReplica(broker.Options{Dir: c.dir}, 0))
	t.Cleanup(func() { c.Close() })
	return c
}

func (c *council) Propose(data []byte) func() error {
	refusal := c.refusal
	if refusal == nil {
		c.commit(data)
	}
	return func() error { return refusal }
}

func (c *council) Format() format.Version { return cmp.Or(c.format, format.Newest) }

func (c *council) Confirm() error { return c.refusal }

func (c *council) commit(data []byte) {
	c.committed = append(c.committed, data)
	index := c.Journal().Last() + 1
	ok(c.Journal().Append(journal.Entry{Index: index, Data: [][]byte{data}}))
	c.Apply(index, data)
}

// leadWith makes a queue, and gives it one message an entry.
func (c *council) leadWith(t *testing.T, count int) (*rig, api.Queue) {
	b := must(c.Lead(c))
	r := &rig{b.Namespace(""), t, t.Context(), b}
	q := r.createQueue("q", api.QueueConfig{})
	for n := range count {
		must(r.Publish(r.ctx, numbered(n, 10)))
	}
	return r, q
}

func (c *council) pending(t *testing.T) int64 {
	t.Helper()
	b := must(c.Lead(c))
	defer func() { ok(c.Follow()) }()
	return must(must(b.Namespace("").Queue(t.Context(), "q")).Info(t.Context())).Counts.Pending
}

func TestAnEntryCountsOnlyIfThoseOfItsLeaderBeforeItDid(t *testing.T) {
	leader, follower := newCouncil(t), newCouncil(t)
	leader.leadWith(t, 4)
	ok(leader.Follow())
	for i, data := range leader.committed {
		if i != len(leader.committed)-2 {
			follower.commit(bytes.Clone(data))
		}
	}
	if got := follower.pending(t); got != 2 {
		t.Errorf("%d messages count, want the 2 before the one that was lost", got)
	}
}

func TestADeposedLeaderAnswersNothingFromWhatItKnows(t *testing.T) {
	for refusal, want := range map[error]error{api.ErrUnavailable: api.ErrUnavailable, errors.New("leadership lost"): api.ErrOutcomeUnknown} {
		c := newCouncil(t)
		r, q := c.leadWith(t, 0)
		c.refusal = refusal
		if _, err := q.Pull(r.ctx, api.PullOptions{}); !errors.Is(err, api.ErrUnavailable) {
			t.Errorf("an empty pull gives %v", err)
		}
		if _, err := q.Info(r.ctx); !errors.Is(err, api.ErrUnavailable) {
			t.Errorf("a look at the queue gives %v", err)
		}
		// The next leader may have a queue that wants it.
		if _, err := r.Publish(r.ctx, api.Message{Topic: "unwanted"}); !errors.Is(err, want) {
			t.Errorf("a publish gives %v, want %v", err, want)
		}
		<-r.broker.Done()
	}
}

func snapshotOf(t *testing.T, count int) (stream []byte, dir string) {
	c := newCouncil(t)
	r, _ := c.leadWith(t, count)
	var all bytes.Buffer
	ok(r.broker.Shard().Backup(r.ctx, &all))
	ok(c.Close())
	return all.Bytes(), c.dir
}

func TestOnlyAWholeAndNewerSnapshotIsInstalled(t *testing.T) {
	older, _ := snapshotOf(t, 1)
	newer, _ := snapshotOf(t, 20)
	c := newCouncil(t)
	c.leadWith(t, 3)
	ok(c.Follow())
	flipped := bytes.Clone(newer)
	flipped[len(flipped)-10] ^= 1
	for _, bad := range [][]byte{newer[:len(newer)/2], newer[:len(newer)-1], flipped} {
		if c.Install(bytes.NewReader(bad)) == nil {
			t.Error("a damaged snapshot was taken")
		}
	}
	ok(c.Install(bytes.NewReader(older)))
	if got := c.pending(t); got != 3 {
		t.Fatalf("%d are pending, want its own 3", got)
	}
	ok(c.Install(bytes.NewReader(newer)))
	ok(c.Journal().Reset(c.Applied() + 1))
	if got := c.pending(t); got != 20 {
		t.Errorf("%d are pending, want the snapshot's 20", got)
	}
}

func TestAnInstallThatWasCutShortIsFinishedOrUndone(t *testing.T) {
	moves := [][2]string{
		{"incoming/state.db.draft", "incoming/state.db"}, {"logs", "incoming/old"}, {"incoming/logs", "logs"}, {"incoming/state.db", "state.db"},
	}
	for done := range len(moves) + 1 {
		_, dir := snapshotOf(t, 3)
		_, newer := snapshotOf(t, 20)
		ok(os.Mkdir(filepath.Join(dir, "incoming"), 0o700))
		ok(os.Rename(filepath.Join(newer, "logs"), filepath.Join(dir, "incoming/logs")))
		ok(os.Rename(filepath.Join(newer, "state.db"), filepath.Join(dir, moves[0][0])))
		for _, move := range moves[:done] {
			ok(os.Rename(filepath.Join(dir, move[0]), filepath.Join(dir, move[1])))
		}
		c := &council{Replica: must(broker.OpenReplica(broker.Options{Dir: dir}, 0))}
		ok(c.Journal().Reset(c.Applied() + 1))
		want := 20
		if done == 0 {
			want = 3
		}
		q := must(must(c.Lead(c)).Namespace("").Queue(t.Context(), "q"))
		if got := must(q.Pull(t.Context(), api.PullOptions{Limit: 100})); len(got) != want || numberOf(got[want-1].Record) != want-1 {
			t.Errorf("after %d moves there are %d messages, want %d", done, len(got), want)
		}
		if _, err := os.Stat(filepath.Join(dir, "incoming")); err == nil {
			t.Errorf("after %d moves, what came in is left", done)
		}
		ok(c.Close())
	}
}
