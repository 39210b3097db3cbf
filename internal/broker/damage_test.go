package broker_test

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"
	"testing/synctest"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/log"
)

// killedFolder has 100 acknowledged messages in its journal alone. In a bubble, no
// checkpoint comes between.
func killedFolder(t *testing.T) *folder {
	f := newFolder(t)
	r := f.open()
	r.createOrders(api.TopicConfig{}, api.QueueConfig{})
	r.publishEach(0, 100, 200)
	synctest.Wait()
	return f.copy()
}

func label(n int) []byte { return numbered(n, 0).Value }

func TestTornJournalTailIsCutAndLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		killed := killedFolder(t)
		journal := must(os.ReadFile(killed.only("journal/*.journal")))
		frameSize := bytes.Index(journal, label(99)) - bytes.Index(journal, label(98))
		salt := journal[32:40] // it starts each frame, and the mark after the last
		end := bytes.LastIndex(journal, salt)
		halfFrame, zeros, garbage := journal[end-frameSize:][:frameSize/2], make([]byte, 4096), bytes.Repeat([]byte("garbage"), 99)

		for _, tail := range [][]byte{halfFrame, slices.Concat(halfFrame, zeros), slices.Concat(halfFrame, zeros, garbage), slices.Concat(zeros, garbage)} {
			f := killed.copy()
			edit(f.only("journal/*.journal"), func(b []byte) []byte { return append(b[:end], tail...) })
			r := f.open()
			r.wantLog(0, 100)
			if setAside := must(os.ReadFile(f.only("journal/*.torn"))); !f.log.has("torn tail") || !bytes.HasPrefix(tail, setAside) {
				t.Errorf("%d bytes are set aside, and the log reads %q", len(setAside), &f.log.text)
			}
			r.publishEach(100, 110, 200)
			synctest.Wait()
			r = f.copy().open()
			r.wantLog(0, 110)
			r.want("the queue", r.drain(r.queue()), upTo(0, 110))
		}
	})
}

func TestFlippedBitInTheSyncedJournalStopsTheStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := killedFolder(t)
		name := f.only("journal/*.journal")
		edit(name, func(b []byte) []byte { b[bytes.Index(b, label(49))] ^= 1; return b })
		f.refuses(api.ErrDamaged, name)
	})
}

var spoilers = map[string]func([]byte) []byte{
	"zeroed":  func(b []byte) []byte { return make([]byte, len(b)) },
	"emptied": func([]byte) []byte { return nil },
	"halved":  func(b []byte) []byte { return b[:len(b)/2] },
}

func TestSpoiledIndexesAreRebuilt(t *testing.T) {
	whole := storedFolder(t)
	for _, pattern := range []string{"logs/orders*/0/*.idx", "logs/orders*/0/*.timeIdx"} {
		sound := must(os.ReadFile(whole.only(pattern)))
		for how, spoil := range spoilers {
			f := whole.copy()
			edit(f.only(pattern), spoil)
			r := f.open()
			last := must(r.topic().Read(r.ctx, api.ReadOptions{Offset: 99})).Messages[0]
			since := must(r.topic().Read(r.ctx, api.ReadOptions{Since: last.Timestamp})).Messages
			if len(since) == 0 || !since[0].Timestamp.Equal(last.Timestamp) {
				t.Errorf("with %s %s, a read by time gives %d messages", pattern, how, len(since))
			}
			r.wantLog(0, 100)
			r.want("the queue", r.drain(r.queue()), upTo(0, 100))
			// The index of the broker's times is for retention, which asks about the oldest block.
			must(r.broker.Guard(r.broker.Auth().Owner(), "").Expire(r.ctx, "orders", 0, 99))
			must(r.topic().Info(r.ctx))
			if !bytes.Equal(must(os.ReadFile(f.only(pattern))), sound) || !f.log.has("rebuilt") {
				t.Errorf("%s was %s, and is not rebuilt", pattern, how)
			}
		}
	}
}

func TestSpoiledStateStopsTheStartAndDeletesNothing(t *testing.T) {
	whole := storedFolder(t)
	for how, spoil := range map[string]func([]byte) []byte{
		"zeroed":    spoilers["zeroed"],
		"emptied":   spoilers["emptied"],
		"truncated": func(b []byte) []byte { return b[:2*os.Getpagesize()] },
		"flipped": func(b []byte) []byte {
			return bytes.ReplaceAll(b, []byte("orders"), []byte("ordurs"))
		},
	} {
		t.Run(how, func(t *testing.T) {
			f := whole.copy()
			f.t = t
			edit(f.only("state.db"), spoil)
			f.refuses(api.ErrDamaged, "state.db")
		})
	}
}

func TestOlderStateStopsTheStart(t *testing.T) {
	f := storedFolder(t)
	older := must(os.ReadFile(f.only("state.db")))
	r := f.open()
	r.publishEach(100, 110, 1000)
	ok(r.broker.Close())
	edit(f.only("state.db"), func([]byte) []byte { return older })
	f.refuses(api.ErrDamaged, "the state is old")
}

func TestShortenedSegmentStopsTheStart(t *testing.T) {
	f := storedFolder(t)
	name := f.only("logs/orders*/0/*.log")
	edit(name, spoilers["halved"])
	f.refuses(api.ErrDamaged, name)
}

// Every byte before the payload is tried, so the length is among them.
func TestFlippedBitInABlockCostsThatBlockAlone(t *testing.T) {
	const name = "logs/orders@2/0/00000000000000000000.log"
	stored := func() *host {
		cryptotest.SetGlobalRandom(t, 1) // a header is as long as its random numbers
		m := newHost(t, broker.Options{})
		r := m.open()
		r.createOrders(api.TopicConfig{}, api.QueueConfig{})
		r.publishEach(0, 100, 100)
		ok(r.broker.Close())
		return m
	}
	beforePayload := bytes.Index(must(disk.ReadFile(stored().disk, name)), label(0))
	for _, back := range append(upTo(1, beforePayload+1), -50) {
		m := stored()
		segment, file := must(disk.ReadFile(m.disk, name)), must(m.disk.Open(name))
		at := bytes.Index(segment, label(49)) - back
		must(file.WriteAt([]byte{segment[at] ^ 1<<(at%8)}, int64(at)))
		r := m.open()

		r.want("reading up to the damage", must(r.read(0)), upTo(0, 49))
		_, err := r.read(49)
		if gap, is := errors.AsType[*log.DamageError](err); !is || gap.From != 49 || gap.To != 50 || !errors.Is(err, api.ErrDamaged) {
			t.Fatalf("with a bit flipped %d bytes before its payload, reading the block gives %v", back, err)
		}
		r.want("reading on", must(r.read(50)), upTo(50, 100))
		r.want("the queue", r.drain(r.queue()), append(upTo(0, 49), upTo(50, 100)...))
		failed := must(r.queue().Browse(r.ctx, api.BrowseOptions{State: api.StateFailed})).Messages
		if len(failed) != 1 || failed[0].Value != nil || !strings.Contains(failed[0].Error, ".log") {
			t.Fatalf("the failed messages are %+v", failed)
		}
		if size := must(file.Size()); size != int64(len(segment)) {
			t.Fatalf("the segment has %d bytes of %d", size, len(segment))
		}
		ok(r.broker.Close())
	}
}
