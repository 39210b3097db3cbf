package state

// limits says when to merge, and in what steps.
type limits struct {
	budget     int64 // of the overlay in memory, and of the deltas in the backend
	staleFloor int64 // deltas smaller than this are not worth a merge
	sliceKeys  int   // each key of a slice may dirty a page of its own
	sliceBytes int64
}

var defaultLimits = limits{budget: 32 << 20, staleFloor: 256 << 10, sliceKeys: 4096, sliceBytes: 4 << 20}

func (l limits) wantMerge(v *version) bool {
	// A few keys written over and over are cheap to merge, and a small state
	// should have a small file.
	mostlyStale := v.deltaBytes > max(l.staleFloor, 4*v.overlay.size)
	return mostlyStale || max(v.overlay.size, v.deltaBytes) > l.budget
}

// merge moves the overlay into main, slice by slice, and then drops the deltas.
// It may stop at any step: until the last, the deltas hide all that it wrote.
func (s *Store) merge() error {
	last := s.last.Load()
	var (
		slice []entry
		size  int64
	)
	for e := range last.overlay.tree.Scan {
		if len(slice) >= s.limits.sliceKeys || size >= s.limits.sliceBytes {
			if err := s.mergeSlice(slice); err != nil {
				return err
			}
			slice, size = slice[:0], 0
		}
		slice, size = append(slice, e), size+e.size()
	}
	if err := s.mergeSlice(slice); err != nil {
		return err
	}
	drops := make([]entry, last.pieces)
	for p := range last.pieces {
		drops[p].key = p.key()
	}
	if err := s.backend.write(deltaBucket, append(drops, trailer(0))); err != nil {
		return err
	}
	s.last.Store(&version{serial: last.serial, overlay: newLayer()})
	return nil
}

func (s *Store) mergeSlice(slice []entry) error {
	// A snapshot taken after this point has the whole slice in its overlay.
	for _, snapshot := range s.openSnapshots() {
		snapshot.preserve(slice)
	}
	if err := s.Err(); err != nil {
		return err
	}
	return s.backend.write(mainBucket, slice)
}
