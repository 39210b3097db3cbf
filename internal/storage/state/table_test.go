package state

import (
	"bytes"
	"cmp"
	"testing"

	"pgregory.net/rapid"
)

func TestKeysSortAndNestAsTheirFieldsDo(t *testing.T) {
	anyText := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 0xFF}), 0, 3), func(b []byte) string { return string(b) })
	rapid.Check(t, func(t *rapid.T) {
		s1, s2 := anyText.Draw(t, "s1"), anyText.Draw(t, "s2")
		n1, n2 := rapid.Uint64().Draw(t, "n1"), rapid.Uint64().Draw(t, "n2")
		base := Dedup.Key().Uint32(7).Byte(1)
		k1, k2 := base.Text(s1).Uint64(n1), base.Text(s2).Uint64(n2)
		if bytes.Compare(k1, k2) != cmp.Or(cmp.Compare(s1, s2), cmp.Compare(n1, n2)) {
			t.Fatalf("%x and %x are out of order", k1, k2)
		}
		if bytes.HasPrefix(k1, base.Text(s2)) != (s1 == s2) {
			t.Fatalf("%x nests wrongly under %q", k1, s2)
		}
		if got, rest, ok := CutText(k1[len(base):]); !ok || got != s1 || len(rest) != 8 {
			t.Fatalf("CutText = %q, %x, %t", got, rest, ok)
		}
	})
}
