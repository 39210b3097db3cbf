package log

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fanlog/fanlog/internal/storage/record"
)

const (
	// An attempt that meets an obstacle is repeated after a pause that doubles from
	// shortestPause to longestPause. A reader cuts that back to the shortest.
	shortestPause = time.Second
	longestPause  = 30 * time.Second
	// hopelessPause follows an attempt that found no whole copy anywhere.
	hopelessPause = 10 * time.Minute
)

var errNotTried = errors.New("the other nodes are being asked")

// RunMender mends damaged segments from [Options.Replicas] until ctx ends. A store
// that has those must run it once, since its readers wait for it. It hands to rebuild
// each segment that cannot be mended in place.
func (s *Store) RunMender(ctx context.Context, rebuild func(*Rebuild) error) {
	defer close(s.damaged.stopped)
	for ctx.Err() == nil {
		d, attempted, next := s.damaged.takeDue()
		if d != nil {
			s.attempt(ctx, d, rebuild)
			close(attempted)
			continue
		}
		select {
		case <-s.damaged.wake:
		case <-next:
		case <-ctx.Done():
		}
	}
}

// takeDue returns a segment to mend and the channel to close then, or else one that
// tells when the next is due.
func (l *damageList) takeDue() (_ *damagedSegment, attempted chan struct{}, next <-chan time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	known := l.current()
	if len(known) == 0 {
		return nil, nil, nil
	}
	first := slices.MinFunc(known, func(a, b *damagedSegment) int { return cmp.Or(a.due.Compare(b.due), a.tried.Compare(b.tried)) })
	if first.due.After(time.Now()) {
		return nil, nil, time.After(time.Until(first.due))
	}
	attempted = first.attempted
	first.attempted, first.due = make(chan struct{}), time.Now().Add(longestPause)
	return first, attempted, nil
}

// attempt mends what it can of a segment, and notes what is left.
func (s *Store) attempt(ctx context.Context, d *damagedSegment, rebuild func(*Rebuild) error) {
	seg := d.segment
	left, edition, err := seg.findDamage()
	for _, e := range left {
		s.noteDamage(seg, e)
	}
	var obstacle error
	if len(left) > 0 && s.replicas != nil {
		obstacle = seg.mend(ctx, left, edition, rebuild)
		left, _, err = seg.findDamage()
	}
	if ctx.Err() != nil || errors.Is(err, ErrGone) {
		return
	}
	if err != nil {
		s.damaged.postpone(d, err)
		return
	}
	mended, isNews := s.damaged.settle(d, left, obstacle)
	if mended > 0 {
		s.logger.Info("mended damage in a segment", "file", seg.file(), "stretches", mended)
		s.spent.offerAgain(seg) // in case the damage has stopped a rewrite
	}
	switch {
	case len(left) == 0 || !isNews:
	case obstacle != nil:
		s.logger.Warn("damage cannot be mended yet; its messages wait", "file", seg.file(), "reason", obstacle)
	default:
		s.logger.Error(`damage cannot be mended, as there is no whole copy: restore a backup, or run "fanlog check --repair"`, "file", seg.file())
	}
}

// settle notes the result of an attempt, and whether that differs in kind from the last.
func (l *damageList) settle(d *damagedSegment, left []extent, obstacle error) (mended int, isNews bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	mended = max(len(d.extents)-len(left), 0)
	isNews = d.tried.IsZero() || (d.obstacle == nil) != (obstacle == nil)
	l.mended += int64(mended)
	for i := range left {
		left[i].body = nil
	}
	d.extents = left
	d.schedule(obstacle)
	if len(left) == 0 {
		l.remove(d)
	}
	return mended, isNews
}

func (l *damageList) postpone(d *damagedSegment, obstacle error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	d.schedule(obstacle)
}

func (d *damagedSegment) schedule(obstacle error) {
	d.tried, d.obstacle = time.Now(), obstacle
	d.pause = min(max(2*d.pause, shortestPause), longestPause)
	switch {
	case d.due.IsZero(): // a reader has asked meanwhile
	case obstacle == nil:
		d.due = d.tried.Add(hopelessPause)
	default:
		d.due = d.tried.Add(d.pause)
	}
}

// findDamage reads a whole segment.
func (seg *segment) findDamage() (damaged []extent, edition uint32, _ error) {
	v, err := seg.view()
	if err != nil {
		return nil, 0, err
	}
	defer v.close()
	for e, err := range v.extents() {
		if err != nil {
			return nil, 0, err
		}
		if e.decode() == nil {
			damaged = append(damaged, e)
		}
	}
	return damaged, v.edition, nil
}

// mend fetches the damaged extents. It returns why some may be left that a later
// attempt could mend.
func (seg *segment) mend(ctx context.Context, damaged []extent, edition uint32, rebuild func(*Rebuild) error) (obstacle error) {
	f, r := newFetcher(seg.partition.store.replicas, seg), &Rebuild{marks: Rewrite{segment: seg}}
	var patched, reindex, worthRebuilding bool
	for _, e := range damaged {
		got := f.fetch(ctx, e, edition)
		if got.exact {
			if err := seg.patch(e, got.blocks); err != nil {
				return err
			}
			patched, reindex = true, reindex || e.body == nil
			continue
		}
		r.fetched = append(r.fetched, got.blocks...)
		worthRebuilding = worthRebuilding || len(got.blocks) > 0 || e.offset < max(seg.partition.Start(), seg.partition.Horizon())
		if got.obstacle != nil {
			obstacle = got.obstacle
		}
	}
	if patched {
		if err := seg.finishPatches(reindex); err != nil {
			return err
		}
	}
	if worthRebuilding && f.answered {
		if err := rebuild(r); err != nil {
			return err
		}
	}
	return obstacle
}

// patch writes an extent's own blocks over it. A crash leaves it no worse than it was.
func (seg *segment) patch(e extent, blocks []*record.Block) error {
	v, err := seg.view()
	if err != nil {
		return err
	}
	defer v.close()
	if v.edition != 0 {
		return errors.New("the segment has been rewritten meanwhile")
	}
	out := gatherer{position: e.position, write: func(p []byte, at int64) error {
		return v.store.files.write(seg.stem+logSuffix, orCreate, p, at)
	}}
	for _, b := range blocks {
		if err := out.add(seg, b); err != nil {
			return err
		}
	}
	return out.flush()
}

// finishPatches makes them durable. Indexes that were made while headers were damaged
// lack those blocks.
func (seg *segment) finishPatches(reindex bool) error {
	v, err := seg.view()
	if err != nil {
		return err
	}
	defer v.close()
	if reindex {
		if _, err := v.repairIndexes(); err != nil {
			return err
		}
	}
	return errors.Join(v.store.syncFile(seg.stem+logSuffix), v.store.syncFolder(seg.partition.folder))
}

// recentlyLeft returns the stretch around an offset, if an attempt has only just left it.
func (l *damageList) recentlyLeft(file string, o record.Offset) (DamageLeft, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	d := l.byFile[file]
	if d == nil || time.Since(d.tried) >= shortestPause {
		return DamageLeft{}, false
	}
	for _, e := range d.extents {
		if e.offset <= o && o < e.end {
			return DamageLeft{DamageError{file, e.offset, e.end}, d.obstacle}, true
		}
	}
	return DamageLeft{}, false
}

// awaitAttempt has the mender try a file, if that is still damaged, and waits for it.
func (l *damageList) awaitAttempt(ctx context.Context, file string) {
	l.mu.Lock()
	d := l.byFile[file]
	if d == nil {
		l.mu.Unlock()
		return
	}
	attempted := d.attempted
	l.hurry(d)
	l.mu.Unlock()
	select {
	case <-attempted:
	case <-l.stopped:
	case <-ctx.Done():
	}
}

// MendAll has another look at all known damage, and returns the error of the first
// that is left.
func (s *Store) MendAll(ctx context.Context) error {
	s.damaged.mu.Lock()
	known := s.damaged.current()
	s.damaged.mu.Unlock()
	for _, d := range known {
		if s.replicas == nil {
			s.attempt(ctx, d, nil)
		} else {
			s.damaged.awaitAttempt(ctx, d.segment.file())
		}
	}
	if left := s.Damage().Left; len(left) > 0 && ctx.Err() == nil {
		return left[0].Err()
	}
	return ctx.Err()
}
