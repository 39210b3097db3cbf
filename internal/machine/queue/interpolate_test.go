package queue

import "testing"

func TestASearchFindsItsPlaceFromAnyGuess(t *testing.T) {
	for n := 1; n < 40; n++ {
		for want := range n + 1 {
			for guess := range n {
				reaches := make([]bool, n)
				for i := want; i < n; i++ {
					reaches[i] = true
				}
				if got := searchFrom(guess, n, func(i int) bool { return reaches[i] }); got != want {
					t.Fatalf("from %d of %d it finds %d, and not %d", guess, n, got, want)
				}
			}
		}
	}
}
