package jsonform

import (
	"strconv"

	"github.com/fanlog/fanlog/api"
)

// Offset is a place in a partition: a number, "earliest" or "latest".
type Offset int64

// ParseOffset reads a number, "earliest" or "latest".
func ParseOffset(text string) (Offset, error) {
	switch text {
	case "earliest":
		return api.Earliest, nil
	case "latest":
		return api.Latest, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, api.ErrInvalid.Withf(`%.64q is not an offset: write a number, "earliest" or "latest"`, text)
	}
	return Offset(n), nil
}

// String returns text that [ParseOffset] reads.
func (o Offset) String() string {
	switch o {
	case api.Earliest:
		return "earliest"
	case api.Latest:
		return "latest"
	}
	return strconv.FormatInt(int64(o), 10)
}

// MarshalJSON writes the two ends by name, and any other offset as a number.
func (o Offset) MarshalJSON() ([]byte, error) {
	if o == api.Earliest || o == api.Latest {
		return strconv.AppendQuote(nil, o.String()), nil
	}
	return []byte(o.String()), nil
}

// UnmarshalText reads what [ParseOffset] does.
func (o *Offset) UnmarshalText(text []byte) (err error) {
	*o, err = ParseOffset(string(text))
	return err
}

// UnmarshalJSON reads a number or a string.
func (o *Offset) UnmarshalJSON(data []byte) error { return unmarshalScalar(data, o.UnmarshalText) }

// OffsetRange is the shape of [api.OffsetRange].
type OffsetRange struct {
	Earliest int64 `json:"earliest"`
	Latest   int64 `json:"latest" doc:"The next offset to be written."`
}

// Place is where a message lies in a created topic. Other messages have none.
type Place struct {
	Partition *int   `json:"partition,omitempty"`
	Offset    *int64 `json:"offset,omitempty"`
}

func fromPlace(partition int, offset int64) Place {
	return Place{present(partition), present(offset)}
}

func (p Place) position() (partition int, offset int64) {
	return orAbsent(p.Partition), orAbsent(p.Offset)
}

// present leaves out the -1 that package api has for "there is none".
func present[N int | int64](n N) *N {
	if n == -1 {
		return nil
	}
	return &n
}

func orAbsent[N int | int64](n *N) N {
	if n == nil {
		return -1
	}
	return *n
}
