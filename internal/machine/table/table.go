// Package table is what the machine's tables have in common. Each package below it keeps one
// kind of record in the state store, and needs nothing else: no queue, log or clock.
//
// A value that makes no sense is not an error of the call that meets it. It is noted, and
// [Store.Damage] then stops the broker.
package table

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"strings"
	"sync"

	"github.com/tidwall/btree"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// Store is the state store, as tables read and write it.
type Store struct {
	*state.Store
	format  *format.Version
	catalog sync.Locker
	// undecodable is the first saved value that made no sense.
	undecodable error
}

// New is given where the active format is kept, and the lock that keeps the catalog's readers out.
func New(saved *state.Store, active *format.Version, catalog sync.Locker) *Store {
	return &Store{Store: saved, format: active, catalog: catalog}
}

// Format returns the active format.
func (s *Store) Format() format.Version { return *s.format }

// EditCatalog runs a change to what is read beside apply: names, routes, settings and accounts.
func (s *Store) EditCatalog(edit func()) {
	s.catalog.Lock()
	defer s.catalog.Unlock()
	edit()
}

// Save encodes a value, and puts it.
func (s *Store) Save(key state.Key, code func(*codec.Coder)) {
	value, needs := codec.EncodeVersioned(nil, code)
	if needs > s.Format() { // our own bug, after which this node would differ from an older one
		s.Reject(key, fmt.Errorf("a value of %v was made in %v", needs, s.Format()))
	}
	s.Put(key, value)
}

// Load decodes the value of a key, and reports whether there was one that made sense.
func (s *Store) Load(key state.Key, code func(*codec.Coder)) bool {
	value, ok := s.Get(key)
	return ok && s.Decode(key, value, code)
}

// Decode reads a value, and reports whether it made sense.
func (s *Store) Decode(key, value []byte, code func(*codec.Coder)) bool {
	err := codec.Decode(value, code)
	if err != nil {
		s.Reject(key, err)
	}
	return err == nil
}

// Reject notes that a key's value makes no sense.
func (s *Store) Reject(key []byte, why error) {
	s.undecodable = cmp.Or(s.undecodable, fmt.Errorf("%w: state.db, key %x: %w", state.ErrDamaged, key, why))
}

// Damage returns why the state cannot be trusted, or nil.
func (s *Store) Damage() error { return cmp.Or(s.Err(), s.undecodable) }

// FirstTime returns the time that starts the first key of a table, or zero if it is empty.
func (s *Store) FirstTime(t state.Table) record.Time {
	if key, _, ok := s.Seek(t.Key(), t.Key()); ok {
		return record.Time(KeyNumber(key))
	}
	return 0
}

// KeyNumber returns the number that follows the table in a key.
func KeyNumber(key []byte) uint64 { return binary.BigEndian.Uint64(key[1:]) }

// Page describes the values whose names are on a page, in order.
func Page[V, D any](named *btree.Map[string, V], page api.Page, describe func(V) D) ([]D, error) {
	if page.Limit < 0 {
		return nil, api.ErrInvalid.Withf("limit cannot be %d: it must not be negative", page.Limit)
	}
	var described []D
	named.Ascend(max(page.Prefix, page.After), func(name string, value V) bool {
		if !strings.HasPrefix(name, page.Prefix) {
			return false
		}
		if name != page.After {
			described = append(described, describe(value))
		}
		return page.Limit == 0 || len(described) < page.Limit
	})
	return described, nil
}
