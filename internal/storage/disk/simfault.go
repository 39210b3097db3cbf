package disk

import (
	"io/fs"
	"math"
	"time"
)

// Forever is the sync time of a disk that hangs.
const Forever = time.Duration(math.MaxInt64)

// SetSyncTime makes each Sync and SyncDir take so long, including those that have
// begun. They end at once if the power is cut. Other calls go on meanwhile.
func (s *Sim) SetSyncTime(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.syncTime = d
	s.wakeSyncs()
}

func (s *Sim) wakeSyncs() {
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// slowStep runs a sync either before its time has passed or after. So a power cut
// meanwhile may lose what it was to save, and it may miss what is written meanwhile.
func (s *Sim) slowStep(call func() error) error {
	s.mu.Lock()
	early := s.syncTime > 0 && s.random.IntN(2) == 0
	s.mu.Unlock()
	if !early {
		s.awaitSyncTime()
		return s.step(call)
	}
	err := s.step(call)
	s.awaitSyncTime()
	return s.powered(func() error { return err })
}

func (s *Sim) awaitSyncTime() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for start := time.Now(); !s.cut && time.Since(start) < s.syncTime; {
		if s.changed == nil {
			s.changed = make(chan struct{})
		}
		changed, due := s.changed, time.After(s.syncTime-time.Since(start))
		s.mu.Unlock()
		select {
		case <-changed:
		case <-due:
		}
		s.mu.Lock()
	}
}

// FlipBit inverts one bit of a file, on the drive as well. Bits count from the
// lowest of the first byte.
func (s *Sim) FlipBit(name string, bit int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, err := s.files.existing(name)
	if err == nil && (bit < 0 || bit/8 >= p.node.content.size) {
		err = fs.ErrInvalid
	}
	if err != nil {
		return pathError("flip a bit of", name, err)
	}
	for _, content := range []*pages{&p.node.content, &p.node.past().content} {
		if bit/8 < content.size {
			var b [1]byte
			content.read(b[:], bit/8)
			b[0] ^= 1 << (bit % 8)
			content.write(b[:], bit/8)
		}
	}
	return nil
}
