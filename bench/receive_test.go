package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/bench/contestant"
)

func TestFaultyDeliveryFailsTheRun(t *testing.T) {
	w := batches()
	w.keys, w.batch = 2, 4
	var v [][]byte // keys 0, 1, 0, 1
	for _, m := range newSource(w, 1).next() {
		v = append(v, m.Value)
	}
	damaged := slices.Clone(v[3])
	damaged[valueSize-1]++

	for name, c := range map[string]struct {
		values [][]byte
		finish error
		want   string
	}{
		"keys swapped": {values: [][]byte{v[1], v[0], v[3], v[2]}},
		"out of order": {values: [][]byte{v[2], v[1], v[0], v[3]}, want: "message 1 in place of 0"},
		"repeated":     {values: [][]byte{v[0], v[1], v[2], v[2]}, want: "message 1 in place of 2"},
		"lost":         {values: v[:3], want: "1 never did"},
		"damaged":      {values: [][]byte{v[0], v[1], v[2], damaged}, want: "damaged"},
		"cut short":    {values: [][]byte{v[0][:9]}, want: "9 bytes"},
		"not finished": {values: v, finish: errors.New("refused"), want: "refused"},
	} {
		t.Run(name, func(t *testing.T) {
			read := func(_ context.Context, _ int, see func(contestant.Received)) (func() error, error) {
				for _, value := range c.values {
					see(contestant.Received{Value: value})
				}
				c.values = nil
				return func() error { return c.finish }, nil
			}
			err := drain(t.Context(), read, w.newCheck(), int64(len(v)))
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}
