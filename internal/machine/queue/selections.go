package queue

import (
	"fmt"

	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// openSelection is a selection while it is in memory, which is until the store is next flushed.
type openSelection struct {
	*selection
	// uses counts the references of all queues to its messages. It is deleted when none is left.
	uses    int64
	stored  bool // the state store has it
	changed bool
}

// The table of selections has the last id under its own key.
var lastSelectionKey = state.Selections.Key()

func selectionKey(id selectionID) state.Key { return state.Selections.Key().Uint64(uint64(id)) }

func usesKey(id selectionID) state.Key { return state.SelectionUses.Key().Uint64(uint64(id)) }

func encodeNumber[T ~uint64 | ~int64](n T) []byte {
	return codec.Encode(nil, func(c *codec.Coder) { codec.Uint(c, new(uint64(n))) })
}

// savedNumber reads as zero what is missing or malformed.
func savedNumber(saved state.Reader, key state.Key) (n uint64) {
	encoded, _ := saved.Get(key)
	if codec.Decode(encoded, func(c *codec.Coder) { codec.Uint(c, &n) }) != nil {
		return 0
	}
	return n
}

// Reservation is ids that are set aside for selections. Its zero value has none.
type Reservation struct{ last, end selectionID }

// Reserve sets so many aside.
func (s *Store) Reserve(count int) Reservation {
	if s.lastSelection == 0 {
		s.lastSelection = selectionID(savedNumber(s.state, lastSelectionKey))
	}
	s.lastSelection += selectionID(count)
	return Reservation{s.lastSelection - selectionID(count), s.lastSelection}
}

func (s *Store) nextSelection() selectionID {
	if s.Reserved.last == s.Reserved.end {
		return s.Reserve(1).end
	}
	s.Reserved.last++
	return s.Reserved.last
}

// Select returns a run of up to [MaxSelection] messages and [MaxRunBytes], which the caller must
// add to exactly so many queues.
func (s *Store) Select(messages []Stored, queues int) Run {
	id, made := s.nextSelection(), newSelection(messages)
	made.shared = queues > 1
	s.keep(id, &openSelection{selection: made})
	run := Run{selection: id, Count: int32(len(messages)), Bytes: uint32(made.bytesBefore(len(messages)))}
	s.addUses(&run, int64(queues))
	return run
}

func (s *Store) keep(id selectionID, open *openSelection) {
	if s.selections == nil {
		s.selections = map[selectionID]*openSelection{}
	}
	s.selections[id] = open
	s.memory += open.footprint()
}

// selectionOf returns that of a run which has one. If it is damaged, that is the store's
// error, and a stand-in lets the operation come to its end.
func (s *Store) selectionOf(r *Run) *openSelection {
	open := s.selections[r.selection]
	if open != nil && !open.has(r) {
		s.reject(fmt.Errorf("a run lies outside selection %d", r.selection))
		return &openSelection{selection: standIn(r)}
	}
	if open == nil {
		found, err := savedSelection(s.state, r)
		if err != nil {
			s.reject(err)
			return &openSelection{selection: standIn(r)}
		}
		open = &openSelection{selection: found, uses: int64(savedNumber(s.state, usesKey(r.selection))), stored: true}
		found.shared = open.uses > int64(len(found.messages))
		s.keep(r.selection, open)
	}
	return open
}

// standIn makes a damaged run one of a selection that refers to nothing.
func standIn(r *Run) *selection {
	r.Offset, r.Count = 0, min(max(r.Count, 1), MaxSelection)
	return newSelection(make([]Stored, MaxSelection))
}

func savedSelection(saved state.Reader, r *Run) (*selection, error) {
	encoded, _ := saved.Get(selectionKey(r.selection))
	found, err := decodeSelection(encoded)
	if err != nil || !found.has(r) {
		return nil, fmt.Errorf("selection %d is missing or malformed", r.selection)
	}
	return found, nil
}

func (s *selection) has(r *Run) bool {
	return r.Offset >= 0 && r.Count >= 0 && r.Offset+record.Offset(r.Count) <= record.Offset(len(s.messages))
}

// addUses takes or gives up so many references to each message of a run of a selection.
func (s *Store) addUses(r *Run, each int64) {
	open := s.selectionOf(r)
	if s.err != nil {
		return
	}
	for source, offsets := range open.offsets(r) {
		s.pins.AddPins(source, offsets, each)
	}
	s.chargeFor(r)
	open.uses, open.changed = open.uses+each*int64(r.Count), true
	if open.uses > 0 {
		return
	}
	delete(s.selections, r.selection)
	s.memory -= open.footprint()
	if open.stored {
		s.state.Delete(selectionKey(r.selection))
		s.state.Delete(usesKey(r.selection))
	}
}

// unloadSelections saves those in memory, and forgets them.
func (s *Store) unloadSelections() {
	for id, open := range s.selections {
		if !open.stored {
			s.state.Put(selectionKey(id), open.encode())
		}
		if open.changed {
			s.state.Put(usesKey(id), encodeNumber(open.uses))
		}
	}
	if s.lastSelection != 0 {
		s.state.Put(lastSelectionKey, encodeNumber(s.lastSelection))
	}
	s.selections, s.lastSelection = nil, 0
}

// cut takes the first n messages off r, and returns them.
func (s *Store) cut(r *Run, n int32) Run {
	if r.selection == 0 || n == r.Count {
		return r.cut(n, r.averageOf(n))
	}
	list := s.selectionOf(r)
	return r.cut(n, uint32(list.bytesBefore(int(r.Offset)+int(n))-list.bytesBefore(int(r.Offset))))
}

// refs returns where a run's messages are stored.
func (s *Store) refs(r *Run) Refs {
	var list *selection
	if r.selection != 0 {
		list = s.selectionOf(r).selection
	}
	return Refs{Ref{r.Source, r.Offset}, list}
}
