package journal

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

func TestAnyHarmToTheLastSyncedEntryIsDamage(t *testing.T) {
	for _, followed := range []bool{false, true} {
		d := disk.NewMemory()
		j := grow(must(Open(d, dir, 0, small)), 3)
		if followed {
			check(j.Append(entry(4, 1, 100)))
		}
		edit(d, segmentName(1), func(b []byte) []byte {
			clear(b[framesStart+2*grownFrame:][:grownFrame])
			return b
		})
		wantDamage(t, d, 0, "entry 3")
	}
}

func TestARefusedAppendLeavesTheLastEntryKnownAsSynced(t *testing.T) {
	d := disk.NewSim(1)
	j := grow(must(Open(d, dir, 0, Options{})), 3)
	d.SetCapacity(d.Used())
	if j.Append(entry(4, 1, 1<<20)) == nil {
		t.Fatal("the disk is not full")
	}
	d.SetCapacity(-1)
	flip(d, segmentName(1), framesStart+3*grownFrame-1)
	wantDamage(t, d, 0, "entry 3")
}

// An entry that is appended and not synced is as a power cut leaves a synced one.
func TestAFlippedBitIsDamageThoughAPowerCutTookTheMark(t *testing.T) {
	const size = 3 * sectorBytes
	d := disk.NewMemory()
	j := grow(must(Open(d, dir, 0, small)), 1)
	check(j.Append(Entry{Index: 2, Data: [][]byte{bytes.Repeat([]byte("x"), size)}}))
	start := framesStart + grownFrame
	for at := range frameHeaderSize + size {
		flip(d, segmentName(1), start+at)
		wantDamage(t, d, 0, fmt.Sprint("entry 2 at byte ", start))
		flip(d, segmentName(1), start+at)
	}
}

func TestALostSectorIsATornWriteThoughItDiffersByOneBit(t *testing.T) {
	for first := range sectorBytes {
		body := make([]byte, 3*sectorBytes)
		body[len(body)-1-first] = 1
		d := disk.NewMemory()
		j := must(Open(d, dir, 0, Options{}))
		check(j.Append(entry(1, 1, first)))
		check(j.Sync())
		before := append(must(disk.ReadFile(d, segmentName(1))), zeros[:5*sectorBytes]...)
		check(j.Append(Entry{Index: 2, Term: 1, Data: [][]byte{body}}))
		after := must(disk.ReadFile(d, segmentName(1)))
		for at := framesStart; at < len(after); at += sectorBytes {
			torn := bytes.Clone(after)
			copy(torn[at:], before[at:][:sectorBytes])
			check(disk.WriteFile(d, segmentName(1), torn))
			if v := must(Inspect(d, dir, 0, Options{})); v.Damage != nil {
				t.Fatalf("after an entry of %d bytes, without the sector at %d: %v", first, at, v.Damage)
			}
		}
	}
}
