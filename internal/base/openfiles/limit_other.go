//go:build !unix

package openfiles

import "math"

// Limit is out of reach, as the system sets none.
func Limit() int64 { return math.MaxInt32 }

func isExhausted(error) bool { return false }
