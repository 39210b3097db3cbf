package setting

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
)

const (
	// maxBurst is also the highest rate, by the second.
	maxBurst = 1_000_000
	// maxInterval keeps a burst's worth of time within a Duration.
	maxInterval = time.Hour
)

var rateUnits = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour}

// Pace is a queue's rate and burst, worked out.
type Pace struct {
	// Interval is the time that one delivery takes of the rate. It is zero without one.
	Interval time.Duration
	Burst    int64
}

// PaceOf reads a queue's rate and burst.
func PaceOf(c *api.QueueConfig) (Pace, error) {
	if c.Rate == "" {
		return Pace{}, nil
	}
	number, unit, _ := strings.Cut(c.Rate, "/")
	count, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	period := rateUnits[strings.TrimSpace(unit)]
	switch {
	case err != nil || math.IsNaN(count):
		return Pace{}, api.ErrInvalid.Withf(`rate %.64q does not start with a number: write one as in "100/s"`, c.Rate)
	case period == 0:
		return Pace{}, api.ErrInvalid.Withf(`rate %.64q needs /s, /m or /h after its number, as in "100/s"`, c.Rate)
	case count < float64(period)/float64(maxInterval) || count > maxBurst*period.Seconds():
		return Pace{}, api.ErrInvalid.Withf(`rate %.64q is out of range: give from 1/h to %d/s, or "" for no limit`, c.Rate, maxBurst)
	}
	pace := Pace{Interval: time.Duration(math.Ceil(float64(period) / count)), Burst: int64(c.Burst)}
	if pace.Burst <= 0 {
		pace.Burst = max(1, int64(count/period.Seconds()))
	}
	return pace, nil
}

func checkRate(c *api.QueueConfig) error {
	switch {
	case c.Burst > 0 && c.Rate == "":
		return api.ErrInvalid.Withf("burst has no meaning without a rate: set rate, or set burst to 0")
	case c.Burst > maxBurst:
		return api.ErrInvalid.Withf("burst cannot be %d: it must be at most %d", c.Burst, maxBurst)
	}
	_, err := PaceOf(c)
	return err
}
