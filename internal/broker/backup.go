package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/shard/datadir"
)

const (
	// leaderPatience is how long a backup waits for a shard's leader to answer. The snapshot may then take longer.
	leaderPatience = 5 * time.Second
	// snapshotsAtOnce bounds those that are being made, each of which takes a checkpoint.
	snapshotsAtOnce = 4
)

// Backup is a snapshot of each shard, to be sent once at any pace. It must be closed.
type Backup struct {
	broker *Broker
	parts  []*backupPart
	cancel context.CancelFunc
}

// backupPart is the snapshot of one shard, here or at its leader.
type backupPart struct {
	shard placement.Shard
	size  int64
	send  func(context.Context, io.Writer) error
	// close is nil if there is no snapshot, or none any more.
	close func() error
}

// Backup writes all that every shard has acknowledged. It checks no access.
func (b *Broker) Backup(ctx context.Context, to io.Writer) error {
	backup, err := b.BeginBackup(ctx)
	if err != nil {
		return err
	}
	return cmp.Or(backup.Send(ctx, to), backup.Close())
}

// BeginBackup takes the snapshots. The context must last until they are sent. If the broker is a
// follower of shard 0, the caller has seen to it that it has caught up.
//
// Shard 0's comes first. The others keep their audit events until it has them, so none is lost between two snapshots.
func (b *Broker) BeginBackup(ctx context.Context) (*Backup, error) {
	ctx, cancel := context.WithCancel(ctx)
	backup := &Backup{broker: b, parts: []*backupPart{{}}, cancel: cancel}
	err := backup.take(ctx, backup.parts[0])
	if err == nil {
		err = backup.takeOthers(ctx)
	}
	if err != nil {
		return nil, cmp.Or(err, backup.Close())
	}
	return backup, nil
}

func (k *Backup) takeOthers(ctx context.Context) error {
	shards, err := k.readyShards(ctx)
	if err != nil {
		return k.blame(k.parts[0], err)
	}
	var plain []placement.Shard
	wide := map[string][]placement.Shard{}
	for _, s := range shards {
		if s.Slice.IsWide() {
			wide[s.Namespace] = append(wide[s.Namespace], s)
		} else {
			plain = append(plain, s)
		}
	}
	err = k.takeAll(ctx, plain)
	for _, parts := range wide {
		if err == nil {
			err = k.takeWide(ctx, parts)
		}
	}
	k.parts = slices.DeleteFunc(k.parts, func(p *backupPart) bool { return p.close == nil })
	slices.SortFunc(k.parts, func(a, b *backupPart) int { return cmp.Compare(a.shard.ID, b.shard.ID) })
	return err
}

func (k *Backup) takeAll(ctx context.Context, shards []placement.Shard) error {
	var taking sync.WaitGroup
	turns, failures := make(chan struct{}, snapshotsAtOnce), make(chan error, len(shards))
	for _, s := range shards {
		p := &backupPart{shard: s}
		k.parts = append(k.parts, p)
		turns <- struct{}{}
		taking.Go(func() {
			defer func() { <-turns }()
			if err := k.take(ctx, p); err != nil && !k.isDeleted(ctx, p) {
				failures <- err // before those that the next line causes
				k.cancel()
			}
		})
	}
	taking.Wait()
	close(failures)
	return <-failures
}

func (k *Backup) take(ctx context.Context, p *backupPart) error {
	b, id := k.broker, p.shard.ID
	local, err := b.Local(id)
	switch {
	case err != nil:
	case local != nil && (id == RootShard || !local.shard.IsFollowing()):
		err = p.takeFrom(ctx, local)
	default:
		err = p.fetch(ctx, b)
	}
	return k.blame(p, cmp.Or(err, ctx.Err()))
}

func (p *backupPart) takeFrom(ctx context.Context, b *Broker) error {
	snapshot, err := b.confirmedSnapshot(ctx)
	if err == nil {
		p.size, p.send, p.close = snapshot.Size(), snapshot.Send, snapshot.Close
	}
	return err
}

func (p *backupPart) fetch(ctx context.Context, b *Broker) error {
	if _, err := askLeader(ctx, b, p.shard.ID); err != nil {
		return err
	}
	stream, size, err := b.host.Snapshot(ctx, p.shard.ID)
	if err != nil {
		return err
	}
	p.size, p.close = size, stream.Close
	p.send = func(_ context.Context, to io.Writer) error {
		_, err := io.CopyN(to, stream, size)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return api.ErrUnavailable.Withf("its leader has broken off the snapshot: see that node's log, and try again")
		}
		return err
	}
	return nil
}

func (b *Broker) confirmedSnapshot(ctx context.Context) (shard.Snapshot, error) {
	if _, err := b.shard.Confirm(ctx); err != nil {
		return shard.Snapshot{}, err
	}
	return b.shard.Snapshot(ctx)
}

// AnswerSnapshot serves another node's [Host.Snapshot], at the shard's leader.
func (b *Broker) AnswerSnapshot(ctx context.Context) (io.ReadCloser, int64, error) {
	snapshot, err := b.confirmedSnapshot(ctx)
	if err != nil {
		return nil, 0, err
	}
	return snapshot.Reader(), snapshot.Size(), nil
}

// callReadyShards confirms the lead. Shard 0 also answers with the other shards whose namespaces are served.
var callReadyShards = declareCall("ready shards", func(ctx context.Context, g Guard, _ nothing) (ready []placement.Shard, _ error) {
	s := g.n.b.shard
	if err := s.Leads(ctx); err != nil {
		return nil, err
	}
	m := s.Placement()
	isUnserved := func(id ShardID) bool { return id != placement.Lost && m.Unserved(id) != nil }
	for _, other := range m.Shards {
		if other.ID != RootShard && !slices.ContainsFunc(m.ShardsOf(other.Namespace), isUnserved) {
			ready = append(ready, other)
		}
	}
	return ready, nil
})

var errSilentLeader = api.ErrUnavailable.Withf(`its leader has not answered within %v: see "fanlog cluster status", and try again`, leaderPatience)

func askLeader(ctx context.Context, b *Broker, id ShardID) ([]placement.Shard, error) {
	brief, cancel := context.WithTimeout(ctx, leaderPatience)
	defer cancel()
	ready, err := callReadyShards.in(brief, Callee{Shard: id}, b.Guard(b.auth.Owner(), ""), nothing{})
	if err != nil && brief.Err() != nil && ctx.Err() == nil {
		err = errSilentLeader
	}
	return ready, err
}

func (k *Backup) readyShards(ctx context.Context) ([]placement.Shard, error) {
	return askLeader(ctx, k.broker, RootShard)
}

// isDeleted reports whether a part has failed because its namespace has gone since the backup began.
func (k *Backup) isDeleted(ctx context.Context, p *backupPart) bool {
	if p.shard.ID == RootShard || ctx.Err() != nil {
		return false
	}
	ready, err := k.readyShards(ctx)
	return err == nil && !slices.ContainsFunc(ready, func(s placement.Shard) bool { return s.ID == p.shard.ID })
}

// blame names the shard in an error, if there are several.
func (k *Backup) blame(p *backupPart, err error) error {
	if err == nil || len(k.broker.Placement().Shards) <= 1 {
		return err
	}
	return fmt.Errorf("the backup has failed at %s: %w", p.shard.Describe(), err)
}

func (k *Backup) stream() (stream datadir.Backup) {
	for _, p := range k.parts {
		stream = append(stream, datadir.Part{Shard: p.shard.ID, Size: p.size, Send: func(ctx context.Context, to io.Writer) error {
			err := cmp.Or(p.send(ctx, to), p.release())
			if err != nil && k.isDeleted(ctx, p) {
				return datadir.ErrDeleted
			}
			return k.blame(p, err)
		}})
	}
	return stream
}

// Size is the length of what [Backup.Send] writes.
func (k *Backup) Size() int64 { return k.stream().Size() }

// Send writes the backup. After an error, what it has written is of no use.
func (k *Backup) Send(ctx context.Context, to io.Writer) error { return k.stream().Send(ctx, to) }

// Close lets the shards free what they have kept for it.
func (k *Backup) Close() (err error) {
	defer k.cancel()
	for _, p := range k.parts {
		err = errors.Join(err, p.release())
	}
	return err
}

func (p *backupPart) release() error {
	closeIt := p.close
	if closeIt == nil {
		return nil
	}
	p.close = nil
	return closeIt()
}
