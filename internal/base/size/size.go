// Package size writes sizes for people.
package size

import "strconv"

// Text writes a size as people would have typed it in the settings.
func Text[T int | int64](size T) string {
	n, unit := int64(size), " bytes"
	for _, larger := range [...]string{" KiB", " MiB", " GiB", " TiB"} {
		if n == 0 || n%1024 != 0 {
			break
		}
		n, unit = n/1024, larger
	}
	return strconv.FormatInt(n, 10) + unit
}
