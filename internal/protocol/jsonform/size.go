package jsonform

import (
	"math/big"
	"regexp"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/size"
)

// Size is a count of bytes. It is written as a number, and read from a number
// or from text such as "10GiB".
type Size int64

var sizeText = regexp.MustCompile(`^(-?\d{1,20}(?:\.\d{1,20})?) ?([a-z]*)$`)

var sizeUnits = map[string]int64{
	"": 1, "b": 1,
	"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
	"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
}

// ParseSize reads a number of bytes, with an optional unit: KiB, MiB, GiB and
// TiB count in 1024s, and KB, MB, GB and TB in 1000s.
func ParseSize(text string) (Size, error) {
	if parts := sizeText.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text))); parts != nil {
		number, _ := new(big.Rat).SetString(parts[1])
		// Half a byte is a forgotten unit; rounded to 0, it would mean no limit.
		if unit, ok := sizeUnits[parts[2]]; ok && (unit > 1 || number.IsInt()) {
			number.Mul(number, big.NewRat(unit, 1))
			if bytes := new(big.Int).Quo(number.Num(), number.Denom()); bytes.IsInt64() && bytes.Sign() == number.Sign() {
				return Size(bytes.Int64()), nil
			}
		}
	}
	return 0, api.ErrInvalid.Withf(`%.64q is not a size: write a whole number of bytes, or a number and a unit, such as "512KiB", "10GiB" or "1GB"`, text)
}

// String returns the size in the largest unit that holds it exactly.
func (s Size) String() string { return compact.Replace(size.Text(int64(s))) }

var compact = strings.NewReplacer(" bytes", "B", " ", "")

// UnmarshalText reads what [ParseSize] does.
func (s *Size) UnmarshalText(text []byte) (err error) {
	*s, err = ParseSize(string(text))
	return err
}

// UnmarshalJSON reads a number or a string.
func (s *Size) UnmarshalJSON(data []byte) error { return unmarshalScalar(data, s.UnmarshalText) }
