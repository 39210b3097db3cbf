package frozen

import (
	"regexp"
	"strings"
	"time"
)

// lastPause is how long the story waits after its last entry.
const lastPause = 3 * time.Second

var leaseEnd = regexp.MustCompile(`^(?:active|delayed) .*"Until":"([^"]+)"`)

// allowForDowntime returns a recorded answer with its lease ending later by the story's
// last pause, if that is the answer now. A start cannot tell that pause from downtime.
func allowForDowntime(got, want string) string {
	match := leaseEnd.FindStringSubmatch(want)
	if match == nil {
		return want
	}
	postponed := `"Until":"` + must(time.Parse(time.RFC3339Nano, match[1])).Add(lastPause).Format(time.RFC3339Nano)
	if !strings.Contains(got, postponed) {
		return want
	}
	return strings.Replace(want, `"Until":"`+match[1], postponed, 1)
}
