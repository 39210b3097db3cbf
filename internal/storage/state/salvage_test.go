package state

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

// mergedFile returns a file with branches, leaves and deltas, and its records.
func mergedFile(t *testing.T) (file []byte, records map[string]string) {
	path := filepath.Join(t.TempDir(), "state.db")
	backend, err := OpenBolt(path)
	if err != nil {
		t.Fatal(err)
	}
	s, err := Open(backend)
	if err != nil {
		t.Fatal(err)
	}
	s.limits.budget, records = 10<<10, map[string]string{}
	for _, count := range []int{600, 3, 3} {
		for range count {
			key, value := Dedup.Key().Uint32(uint32(len(records))), fmt.Sprintf("%040d", len(records))
			s.Put(key, []byte(value))
			records[string(key)] = value
		}
		s.Put(Meta.Key(), []byte("meta"))
		err = errors.Join(err, s.Freeze().Commit())
	}
	records[string(Meta.Key())] = "meta"
	err = errors.Join(err, s.Close())
	file, readErr := os.ReadFile(path)
	if err := errors.Join(err, readErr); err != nil {
		t.Fatal(err)
	}
	return file, records
}

func TestFlippedBitIsHarmlessOrFoundAndCostsAPageAtMost(t *testing.T) {
	file, records := mergedFile(t)
	path, random, found := filepath.Join(t.TempDir(), "state.db"), rand.New(rand.NewPCG(1, 2)), 0
	for range 150 {
		// Most flips go to the slots at the start of a page, which no checksum covers.
		page := random.IntN(len(bytes.TrimRight(file, "\x00")) / os.Getpagesize())
		at := page*os.Getpagesize() + random.IntN(16<<random.IntN(9))
		spoiled := bytes.Clone(file)
		spoiled[at] ^= 1 << random.IntN(8)
		if err := os.WriteFile(path, spoiled, 0o600); err != nil {
			t.Fatal(err)
		}
		backend, verdict := ViewBolt(path)
		if verdict == nil {
			verdict = Verify(backend, func(int64) error { return nil })
			backend.Close()
		}
		s, _ := Open(NewMemory(nil))
		if _, err := Salvage(bytes.NewReader(spoiled), s); err != nil || verdict != nil && !errors.Is(verdict, ErrDamaged) {
			t.Fatalf("byte %d: %v, %v", at, verdict, err)
		}
		kept := 0
		for key, value := range s.Scan(nil, nil) {
			kept++
			if records[string(key)] != string(value) {
				t.Fatalf("byte %d: key %x is salvaged as %q", at, key, value)
			}
		}
		const perPage = 64
		if lost := len(records) - kept; verdict == nil && lost > 0 || lost > perPage*os.Getpagesize()/4096 {
			t.Errorf("byte %d (%d of its page): %d records are lost, and the verdict is %v", at, at%os.Getpagesize(), lost, verdict)
		}
		if verdict != nil {
			found++
		}
	}
	if found < 50 {
		t.Errorf("only %d flips were found", found)
	}
}
