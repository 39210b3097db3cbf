package record

import (
	"encoding/binary"

	"github.com/fanlog/fanlog/api"
)

// NewID returns the id of the record at an offset. Its parts are big-endian:
//
//	incarnation:4  log:4  partition:4  offset:8
func NewID(incarnation Incarnation, src Source, o Offset) (id api.ID) {
	putID(&id, incarnation, src, o)
	return id
}

func putID(id *api.ID, incarnation Incarnation, src Source, o Offset) {
	binary.BigEndian.PutUint32(id[0:], uint32(incarnation))
	binary.BigEndian.PutUint32(id[4:], uint32(src.Log))
	binary.BigEndian.PutUint32(id[8:], src.Partition)
	binary.BigEndian.PutUint64(id[12:], uint64(o))
}

// SplitID undoes [NewID]. A made-up id may give a negative offset.
func SplitID(id api.ID) (Incarnation, Source, Offset) {
	src := Source{
		Log:       LogID(binary.BigEndian.Uint32(id[4:])),
		Partition: binary.BigEndian.Uint32(id[8:]),
	}
	return Incarnation(binary.BigEndian.Uint32(id[0:])), src, Offset(binary.BigEndian.Uint64(id[12:]))
}
