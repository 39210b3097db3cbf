package jsonform

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

// checkParser maps each text to its usual spelling, or to "" if it is refused.
func checkParser[T fmt.Stringer](t *testing.T, parse func(string) (T, error), cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		got, err := parse(text)
		if want == "" && !errors.Is(err, api.ErrInvalid) || want != "" && (err != nil || got.String() != want) {
			t.Errorf("%q reads as %v, %v; want %q", text, got, err, want)
		}
	}
}

func TestDurationsNeedAUnit(t *testing.T) {
	checkParser(t, ParseDuration, map[string]string{
		"30s": "30s", "300s": "5m", "90m": "1h30m", "168h": "7d", "1.5d": "36h", "1d12h": "36h", "-2d": "-2d",
		"0": "0s", "10ms": "10ms", "1h0m10s": "1h0m10s",
		"": "", "30": "", "d": "", "1d2": "", "1w": "", "200000d": "", "106751d24h": "",
	})
}

func TestSizesTakeBinaryAndDecimalUnits(t *testing.T) {
	checkParser(t, ParseSize, map[string]string{
		"10GiB": "10GiB", "10 gib": "10GiB", "10737418240": "10GiB", "1.5KiB": "1536B", "1kB": "1000B", "0": "0B", "010": "10B",
		"": "", "0.5": "", "0.0001KB": "", "10G": "", "1,5GB": "", "9000000TiB": "",
	})
}

func TestMomentsAreTimesOrDurationsAgo(t *testing.T) {
	checkParser(t, ParseMoment, map[string]string{
		"2026-01-31T09:00:00+01:00": "2026-01-31T08:00:00Z", "2026-01-31": "2026-01-31T00:00:00Z", "120m": "2h", "0s": "0s",
		"": "", "-2h": "", "yesterday": "", "01/02/2026": "", "2026-01-31T09:00:00": "",
	})
	moment, _ := ParseMoment("2h")
	before := time.Now()
	if got := moment.Time().Add(2 * time.Hour); got.Before(before) || got.After(time.Now()) {
		t.Errorf("2h after 2h ago is %v, and it is %v", got, before)
	}
}

func TestOffsetsHaveNamedEnds(t *testing.T) {
	checkParser(t, ParseOffset, map[string]string{"12": "12", "earliest": "earliest", "-1": "latest", "first": "", "1.5": ""})
}
