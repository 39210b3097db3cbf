package calendar

import (
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // a container may have no zones of its own

	"github.com/robfig/cron/v3"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
)

// maxBytes bounds a cron line, and the name of a zone.
const maxBytes = 1024

var fieldNames = []string{"minute", "hour", "day of the month", "month", "day of the week"}

// Parse reads a cron line, as the clocks of a time zone show it. A mistake is an [api.ErrInvalid]
// that names its place.
func Parse(line, timezone string) (Calendar, error) {
	zone, err := loadZone(timezone)
	if err != nil {
		return Calendar{}, err
	}
	c, fields := Calendar{zone: zone}, strings.Fields(strings.ToLower(line))
	switch {
	case len(line) > maxBytes:
		err = api.ErrInvalid.Withf("cron has %d bytes, past the limit of %d: shorten it", len(line), maxBytes)
	case len(fields) == 0:
		err = api.ErrInvalid.Withf(`cron is empty: give five fields, such as "30 2 * * *", or "@daily", or "@every 10s"`)
	case strings.Contains(fields[0], "="):
		err = api.ErrInvalid.Withf("cron starts with %.64q: name the zone in timezone instead", strings.Fields(line)[0])
	case fields[0] == "@every":
		c.every, err = parseInterval(strings.Join(fields[1:], " "))
	default:
		c.spec, err = parseFields(fields)
	}
	return c, err
}

// parseInterval does not ask the library, which would round a wrong one in silence.
func parseInterval(text string) (time.Duration, error) {
	every, err := time.ParseDuration(text)
	if err != nil || every < time.Second || every > maxInterval {
		return 0, api.ErrInvalid.Withf(`cron has %.64q after @every: give a duration from 1s to 87600h, such as "10s" or "1h30m"`, text)
	}
	return every, nil
}

const maxInterval = 87600 * time.Hour

func parseFields(fields []string) (*cron.SpecSchedule, error) {
	if !strings.HasPrefix(fields[0], "@") {
		if err := checkFields(fields); err != nil {
			return nil, err
		}
	}
	parsed, err := cron.ParseStandard(strings.Join(fields, " "))
	spec, ok := parsed.(*cron.SpecSchedule)
	if err != nil || !ok {
		return nil, api.ErrInvalid.Withf("cron cannot be %.64q: use @hourly, @daily, @weekly, @monthly, @yearly, @every with a duration, or five fields", strings.Join(fields, " "))
	}
	return spec, nil
}

// checkFields gives the library one at a time, since its errors do not say which is wrong.
func checkFields(fields []string) error {
	if len(fields) != len(fieldNames) {
		return api.ErrInvalid.Withf("cron has %s, and needs 5: %s", plural.Count(len(fields), "field"), strings.Join(fieldNames, ", "))
	}
	fields[4] = withSundayAsZero(fields[4])
	for i, field := range fields {
		alone := slices.Repeat([]string{"*"}, len(fields))
		alone[i] = field
		_, err := cron.ParseStandard(strings.Join(alone, " "))
		if slices.Contains(strings.Split(field, ","), "") {
			err = api.ErrInvalid.Withf("its list has an empty item")
		}
		if err != nil {
			return api.ErrInvalid.Withf("cron's field %d (%s) cannot be %.64q: %.200v", i+1, fieldNames[i], field, err)
		}
	}
	return nil
}

// withSundayAsZero rewrites the 7 that crontabs allow, and the library does not.
func withSundayAsZero(days string) string {
	items := strings.Split(days, ",")
	for i, item := range items {
		if first, ends := strings.CutSuffix(item, "-7"); item == "7" || item == "7-7" {
			items[i] = "0"
		} else if ends {
			items[i] = first + "-6,0"
		}
	}
	return strings.Join(items, ",")
}

// zones has those that have been loaded, by name.
var zones sync.Map

func loadZone(name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	// The nodes of a cluster need not agree on what is local.
	if len(name) <= maxBytes && fs.ValidPath(name) && name != "Local" && name != "localtime" {
		if zone, err := time.LoadLocation(name); err == nil {
			zones.Store(name, zone)
			return zone, nil
		}
	}
	return nil, api.ErrInvalid.Withf(`timezone cannot be %.64q: give a name from the IANA database, such as "Europe/Berlin" or "UTC"`, name)
}
