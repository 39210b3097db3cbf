package journal

import (
	"bytes"
	"errors"
	"iter"
	"path"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

// Verdict is what [Open] would make of a journal.
type Verdict struct {
	// Damage is the error that it would fail with, which matches [ErrDamaged].
	Damage error
	// StartsLate says that the entries which follow on from the state are in no
	// file, so that the state may be an old one.
	StartsLate bool
	// TornBytes is the length of the tail that it would cut.
	TornBytes int
}

// Inspect verifies a journal as Open does, and changes nothing.
func Inspect(d disk.Disk, dir string, applied Index, o Options) (v Verdict, err error) {
	j := &Journal{disk: d, dir: path.Clean(dir), options: o.withDefaults()}
	defer func() {
		if errors.Is(err, ErrDamaged) {
			v.Damage, err = err, nil
		}
		err = errors.Join(err, closeAll(j.segments))
	}()
	if _, err := j.openChain(); err != nil {
		return v, err
	}
	if len(j.segments) == 0 {
		return v, j.checkUnused(applied)
	}
	t, err := j.verify(applied)
	return Verdict{StartsLate: j.segments[0].first-1 > applied, TornBytes: len(t.torn)}, err
}

// Salvage yields, in order, each entry after an index whose frame is sound,
// whatever lies between them. It is for a journal whose back was never trimmed.
func Salvage(d disk.Disk, dir string, after Index) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		names, err := disk.Names(d, dir)
		if err != nil {
			yield(Entry{}, err)
		}
		for _, name := range names {
			if _, ok := parseName(name, segmentSuffix); !ok {
				continue
			}
			file, err := disk.ReadFile(d, path.Join(dir, name))
			if err != nil {
				yield(Entry{}, err)
				return
			}
			for e := range soundEntries(file) {
				if e.Index <= after {
					continue
				}
				after = e.Index
				if !yield(e, nil) {
					return
				}
			}
		}
	}
}

func soundEntries(file []byte) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		s, ok := saltOf(file)
		if !ok {
			return
		}
		pattern, rest := le.AppendUint64(nil, uint64(s)), file[framesStart:]
		for at := bytes.Index(rest, pattern); at >= 0; at = bytes.Index(rest, pattern) {
			rest = rest[at:]
			step := int64(1)
			if f, ok := parseFrame(rest, s); ok && f.size() <= int64(len(rest)) {
				if e, ok := parseEntry(rest[:f.size()], s, f.index); ok {
					step = f.size()
					if !yield(e) {
						return
					}
				}
			}
			rest = rest[step:]
		}
	}
}

// saltOf asks the file's header, or else its first frame, which no payload can be.
func saltOf(file []byte) (salt, bool) {
	if len(file) < framesStart+frameHeaderSize {
		return 0, false
	}
	if h, ok := parseHeader(file); ok {
		return h.salt, true
	}
	return salt(le.Uint64(file[framesStart:])), hasSum(file[framesStart:], frameHeaderSize)
}
