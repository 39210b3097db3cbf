package jsonform

import (
	"encoding/json"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
)

// Duration is written as text: "250ms", "30s", "1h30m", "7d".
type Duration time.Duration

const day = 24 * time.Hour

var leadingDays = regexp.MustCompile(`^(-?)(\d+(?:\.\d+)?)d(\d.*)?$`)

// ParseDuration is [time.ParseDuration] with the unit "d", for 24 hours.
func ParseDuration(text string) (Duration, error) {
	d, ok := parseDuration(strings.TrimSpace(text))
	if !ok {
		return 0, api.ErrInvalid.Withf(`%.64q is not a duration: write a number and a unit (ms, s, m, h or d), such as "30s" or "7d"`, text)
	}
	return Duration(d), nil
}

func parseDuration(text string) (time.Duration, bool) {
	parts := leadingDays.FindStringSubmatch(text)
	if parts == nil {
		d, err := time.ParseDuration(text)
		return d, err == nil
	}
	hourPerDay, err := time.ParseDuration(parts[2] + "h")
	if err != nil {
		return 0, false
	}
	var rest time.Duration
	if parts[3] != "" {
		rest, err = time.ParseDuration(parts[3])
		if err != nil {
			return 0, false
		}
	}
	if hourPerDay > (math.MaxInt64-rest)/24 {
		return 0, false
	}
	if parts[1] == "-" {
		return -(24*hourPerDay + rest), true
	}
	return 24*hourPerDay + rest, true
}

// String returns the shortest usual spelling.
func (d Duration) String() string {
	span := time.Duration(d)
	if span != 0 && span%day == 0 {
		return strconv.FormatInt(int64(span/day), 10) + "d"
	}
	text := span.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText returns the same text as String.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads what [ParseDuration] does.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDuration(string(text))
	return err
}

// UnmarshalJSON also takes the number 0, which needs no unit.
func (d *Duration) UnmarshalJSON(data []byte) error { return unmarshalScalar(data, d.UnmarshalText) }

// unmarshalScalar hands parse the content of a JSON string, or any other value
// as it is written, so that one parser words the refusal of both.
func unmarshalScalar(data []byte, parse func([]byte) error) error {
	if string(data) == "null" {
		return nil
	}
	var text string
	if json.Unmarshal(data, &text) == nil {
		data = []byte(text)
	}
	return parse(data)
}
