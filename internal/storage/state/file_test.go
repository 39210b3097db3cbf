package state

import (
	"errors"
	"testing"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

func openOn(d disk.Disk) (*Store, error) {
	backend, err := OpenFile(d, "state.db")
	if err != nil {
		return nil, err
	}
	return Open(backend)
}

// commitOn reports the last of the values that it has committed under one key.
func commitOn(d disk.Disk, values ...string) (last string) {
	s, err := openOn(d)
	for i := 0; err == nil && i < len(values); i++ {
		s.Put([]byte("k"), []byte(values[i]))
		err = s.Freeze().Commit()
		if err == nil {
			last = values[i]
		}
	}
	return last
}

func TestAFileOnASimulatedDiskHoldsOneCheckpointAfterAPowerCut(t *testing.T) {
	next := map[string]string{"": "1", "1": "2", "2": "2"}
	for step := range 20 {
		d := disk.NewSim(uint64(step))
		d.CutAfter(step)
		last := commitOn(d, "1", "2")
		for range 20 {
			s, err := openOn(d.Reboot())
			if err != nil {
				t.Fatalf("after a cut at step %d: %v", step, err)
			}
			if got, _ := s.Get([]byte("k")); string(got) != last && string(got) != next[last] {
				t.Fatalf("a cut at step %d left %q, after %q was committed", step, got, last)
			}
		}
	}
}

func TestAFileOnASimulatedDiskNoticesAFlippedBit(t *testing.T) {
	for bit := range int64(8 * 30) {
		d := disk.NewSim(1)
		commitOn(d, "1")
		if err := d.FlipBit("state.db", bit); err != nil {
			t.Fatal(err)
		}
		if _, err := openOn(d); !errors.Is(err, ErrDamaged) {
			t.Fatalf("with bit %d flipped, opening gives %v", bit, err)
		}
	}
}
