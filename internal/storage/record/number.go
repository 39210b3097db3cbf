package record

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/fanlog/fanlog/api"
)

// LogID names a log. No two logs ever share one, even if they share a name.
type LogID uint32

// Offset is a record's position in its partition, counted from 0.
type Offset int64

// Incarnation tells apart the runs of a broker, so that an id handed out for a
// record that a crash then lost never names a later record.
type Incarnation uint32

// Source is one partition of one log.
type Source struct {
	Log       LogID
	Partition uint32
}

// Time is a moment, in microseconds since 1970. Zero stands for none.
type Time int64

// farTime bounds every Time, at some 146,000 years from 1970, so that the
// difference of two never overflows.
const farTime = math.MaxInt64 / 2

// TimeOf converts t, clamping dates too far off to count. Only the zero time
// gives 0: the first microsecond of 1970 gives the one after it.
func TimeOf(t time.Time) Time {
	if t.IsZero() { // as most are, which this keeps inline
		return 0
	}
	return clamp(t)
}

func clamp(t time.Time) Time {
	switch seconds := t.Unix(); {
	case seconds >= farTime/1_000_000:
		return farTime
	case seconds <= -farTime/1_000_000:
		return -farTime
	}
	if micros := t.UnixMicro(); micros != 0 {
		return Time(micros)
	}
	return 1
}

// Time converts t, giving the zero time for 0.
func (t Time) Time() time.Time {
	if t == 0 {
		return time.Time{}
	}
	return time.UnixMicro(int64(t)).UTC()
}

// Add returns the moment d after t.
func (t Time) Add(d time.Duration) Time {
	return min(max(t+Time(d.Microseconds()), -farTime), farTime)
}

// Earliest returns the first of two times, where zero stands for never.
func Earliest(a, b Time) Time {
	if a == 0 || (b != 0 && b < a) {
		return b
	}
	return a
}

// Between returns the time from one moment to another.
func Between(from, to Time) time.Duration { return to.Time().Sub(from.Time()) }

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
