// Package format numbers the versions of all that fanlog stores, and that nodes send
// each other: the bytes, and what they mean.
//
// A broker runs one version, its active one, which is part of its journalled state. It
// only ever rises: on a single node at the first start of a newer program, and in a
// cluster once every member can run the next.
package format

import (
	"fmt"

	"github.com/fanlog/fanlog/api"
)

// Version is a storage format.
type Version uint8

// The versions, which docs/storage.md describes.
const (
	V1 Version = iota + 1
	V2

	// Oldest and Newest bound the versions that this program can run.
	Oldest = V1
	Newest = V2
)

func (v Version) String() string { return fmt.Sprintf("format %d", uint8(v)) }

// Refuse returns the error for what holds a format that is newer than v.
func (v Version) Refuse(holder string, found int) error {
	return api.ErrInvalid.Withf("%s holds format %d, but this fanlog reads only up to %d: upgrade fanlog", holder, found, v)
}
