package setting

import (
	"strconv"
	"strings"

	"github.com/fanlog/fanlog/api"
)

// maxFairByBytes leaves room for any sensible name of a header.
const maxFairByBytes = 256

// Tenancy is a queue's fair_by, worked out. Its zero value goes by key.
type Tenancy struct {
	header string
	level  int
}

// ParseTenancy reads a fair_by that is not empty.
func ParseTenancy(fairBy string) (Tenancy, error) {
	kind, argument, _ := strings.Cut(fairBy, ":")
	argument = strings.TrimSpace(argument)
	switch {
	case fairBy == "key":
		return Tenancy{}, nil
	case len(fairBy) > maxFairByBytes:
		return Tenancy{}, api.ErrInvalid.Withf("fair_by has %d bytes, and may have %d", len(fairBy), maxFairByBytes)
	case kind == "header" && argument != "":
		return Tenancy{header: argument}, nil
	case kind != "level":
		return Tenancy{}, api.ErrInvalid.Withf(`fair_by cannot be %.64q: use "key", "header:NAME" or "level:N"`, fairBy)
	}
	level, err := strconv.ParseInt(argument, 10, 32)
	if err != nil || level < 1 {
		return Tenancy{}, api.ErrInvalid.Withf(`fair_by %.64q needs the number of a topic's level after its colon, from 1, as in "level:2"`, fairBy)
	}
	return Tenancy{level: int(level)}, nil
}

// ByKey reports whether a message's tenant is its key.
func (t Tenancy) ByKey() bool { return t == Tenancy{} }

// Of returns a message's tenant, which is empty if it lacks what would name one.
func (t Tenancy) Of(topic string, key []byte, headers api.Headers) string {
	switch {
	case t.ByKey():
		return string(key)
	case t.header != "":
		return headers.Get(t.header)
	}
	for before := t.level - 1; before > 0 && topic != ""; before-- {
		_, topic, _ = strings.Cut(topic, "/")
	}
	level, _, _ := strings.Cut(topic, "/")
	return level
}

func checkFairness(c *api.QueueConfig) (err error) {
	if c.FairBy != "" {
		_, err = ParseTenancy(c.FairBy)
	} else if c.MaxActiveEach > 0 {
		err = api.ErrInvalid.Withf("max_active_each has no meaning without fair_by: set fair_by, or set max_active_each to 0")
	}
	return err
}
