package datadir

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// The backup of a broker that has only shard 0 is that shard's snapshot. With more shards, it has
// a snapshot's header with index 0 and state size 0, and then a part for each shard, 0 first.
//
//	| header | part | part | … | sum |
//
//	part   | shard | size | snapshot | kept |
//	           4      8       size      1
//
// Kept is 0 if the shard was deleted while it was sent. The rest of its snapshot is then zeros.
const partOverhead = 4 + 8 + 1

type partHeader struct {
	Shard placement.ShardID
	Size  int64
}

// Part is one shard's snapshot, on its way into a backup.
type Part struct {
	Shard placement.ShardID
	Size  int64
	// Send writes the snapshot, or else as much as it can. It may return [ErrDeleted].
	Send func(context.Context, io.Writer) error
}

// ErrDeleted leaves a [Part] out of a backup that is whole without it.
var ErrDeleted = errors.New("the shard has been deleted")

// Backup is the parts of one, in the order of their shards.
type Backup []Part

// Size is the length of the stream.
func (b Backup) Size() int64 {
	if len(b) == 1 {
		return b[0].Size
	}
	size := int64(snapshotHeaderSize + crc32.Size)
	for _, p := range b {
		size += partOverhead + p.Size
	}
	return size
}

// Send writes the stream.
func (b Backup) Send(ctx context.Context, to io.Writer) error {
	if len(b) == 1 {
		return b[0].Send(ctx, to)
	}
	sum := newSnapshotSum()
	w := io.MultiWriter(meter{ctx: ctx}, sum, to)
	if _, err := w.Write(snapshotHeader{Format: uint32(format.V2), Size: b.Size()}.encode()); err != nil {
		return err
	}
	for _, p := range b {
		if err := p.write(ctx, w); err != nil {
			return err
		}
	}
	_, err := to.Write(sum.Sum(nil))
	return err
}

func (p Part) write(ctx context.Context, w io.Writer) error {
	if err := binary.Write(w, binary.BigEndian, partHeader{p.Shard, p.Size}); err != nil {
		return err
	}
	left := p.Size
	err := p.Send(ctx, io.MultiWriter(w, meter{ctx, func(bytes int) { left -= int64(bytes) }}))
	kept := !errors.Is(err, ErrDeleted)
	if !kept {
		_, err = io.CopyN(w, zeros{}, left)
	}
	if err != nil {
		return err
	}
	return binary.Write(w, binary.BigEndian, kept)
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// extent is where a backup has a shard's snapshot.
type extent struct {
	partHeader
	at int64
}

// VerifyBackup reads a stream to its end, and refuses by name one that is not a
// whole backup.
func VerifyBackup(name string, r io.Reader) error {
	_, err := verifyBackup(name, r)
	return err
}

// verifyBackup returns the snapshots that are kept, shard 0's first.
func verifyBackup(name string, r io.Reader) (kept []extent, _ error) {
	// A stream that is cut short or garbled says so itself, and better than its parts can.
	var badPart error
	err := readSnapshot(name, r, func(h snapshotHeader, body io.Reader) error {
		if h.Index != 0 || h.StateSize != 0 {
			kept = []extent{{partHeader{placement.Root, h.Size}, 0}}
			return nil
		}
		watched := &watchedReader{r: body}
		kept, badPart = verifyParts(name, watched, h.Size-crc32.Size)
		return watched.err
	})
	if err != nil {
		return nil, err
	}
	return kept, badPart
}

// verifyParts reads those that lie between the header and a position.
func verifyParts(name string, body io.Reader, end int64) (kept []extent, _ error) {
	garbled := api.ErrDamaged.Withf("the list of the shards in %s makes no sense: take another backup", name)
	for at := int64(snapshotHeaderSize); at < end; {
		var h partHeader
		if binary.Read(body, binary.BigEndian, &h) != nil || h.Size < 0 || h.Size > end-at-partOverhead {
			return nil, garbled
		}
		if len(kept) > 0 && h.Shard <= kept[len(kept)-1].Shard {
			return nil, garbled
		}
		snapshot := io.LimitReader(body, h.Size)
		verdict := readSnapshot(partName(name, h.Shard), snapshot, func(snapshotHeader, io.Reader) error { return nil })
		var isKept bool
		if _, err := io.Copy(io.Discard, snapshot); err != nil || binary.Read(body, binary.BigEndian, &isKept) != nil {
			return nil, garbled
		}
		if isKept && verdict != nil {
			return nil, verdict
		}
		if isKept {
			kept = append(kept, extent{h, at + int64(binary.Size(h))})
		}
		at += partOverhead + h.Size
	}
	if len(kept) == 0 || kept[0].Shard != placement.Root {
		return nil, garbled
	}
	return kept, nil
}

func partName(backup string, id placement.ShardID) string {
	return fmt.Sprintf("shard %d in %s", id, backup)
}

// watchedReader remembers a failure to read, which is not the fault of the bytes.
type watchedReader struct {
	r   io.Reader
	err error
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.r.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.err = err
	}
	return n, err
}
