package codec

import (
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/internal/storage/format"
)

type sample struct {
	Small  uint8
	Signed int64
	Flag   bool
	Names  []string
	Inner  struct{ Text string }
	Last   []byte
}

func (s *sample) code(c *Coder) {
	Uint(c, &s.Small)
	Int(c, &s.Signed)
	Bool(c, &s.Flag)
	Slice(c, &s.Names, String)
	Nested(c, func(c *Coder) { String(c, &s.Inner.Text) })
	Bytes(c, &s.Last)
}

func TestFieldsReadBackAsWritten(t *testing.T) {
	want := sample{Small: 200, Signed: math.MinInt64, Flag: true, Names: []string{"a", ""}, Last: []byte{0}}
	want.Inner.Text = strings.Repeat("x", 300)
	var got sample
	if err := Decode(Encode(nil, want.code), got.code); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestAFieldAddedAtTheEndReadsAsZero(t *testing.T) {
	first, added, after := 1, 9, 3
	old := Encode(nil, func(c *Coder) {
		Nested(c, func(c *Coder) { Int(c, &first) })
		Int(c, &after)
	})
	first, after = 0, 0
	err := Decode(old, func(c *Coder) {
		Nested(c, func(c *Coder) { Int(c, &first); Int(c, &added) })
		Int(c, &after)
	})
	if err != nil || first != 1 || added != 0 || after != 3 {
		t.Fatalf("got %d, %d, %d, %v; want 1, 0, 3", first, added, after, err)
	}
}

func TestFieldsOfALaterFormatAreWrittenOnlyWhenUsed(t *testing.T) {
	type value struct{ old, added, after int }
	code := func(v *value) func(*Coder) {
		return func(c *Coder) {
			Nested(c, func(c *Coder) {
				Int(c, &v.old)
				Since(c, format.V2, func(c *Coder) { Int(c, &v.added) })
			})
			Int(c, &v.after)
		}
	}
	for _, tc := range []struct {
		value value
		bytes string
		needs format.Version
	}{
		{value{1, 0, 3}, "\x01\x02\x06", format.V1},
		{value{1, 2, 3}, "\x02\x02\x04\x06", format.V2},
	} {
		data, needs := EncodeVersioned(nil, code(&tc.value))
		var back value
		if err := Decode(data, code(&back)); string(data) != tc.bytes || needs != tc.needs || err != nil || back != tc.value {
			t.Errorf("%v is %q in %v, and reads as %v, %v", tc.value, data, needs, back, err)
		}
	}
}

func TestAFieldBehindThoseOfALaterFormatIsOurBug(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("it was written")
		}
	}()
	Encode(nil, func(c *Coder) {
		Since(c, format.V2, func(c *Coder) { Int(c, new(int)) })
		Int(c, new(int))
	})
}

func TestBadBytesAreAnError(t *testing.T) {
	for name, src := range map[string][]byte{
		"number too large for its field": {0x80, 0x02},
		"number cut short":               {0x80},
		"more items than bytes":          {0, 0, 0, 0xff, 0xff, 0xff, 0x7f},
		"bytes left unread":              {0, 0, 0, 0, 0, 0, 7},
		"nested bytes left unread":       {0, 0, 0, 0, 2, 0, 7},
		"text cut short":                 {0, 0, 0, 1, 5, 'a'},
	} {
		if err := Decode(src, new(sample).code); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
