package httpapi_test

import (
	"fmt"
	"testing"

	"github.com/fanlog/fanlog/internal/door/httpapi"
)

func TestAReplacementWithAnOldTagIsRefused(t *testing.T) {
	c := serve(t, httpapi.Options{})
	for path, form := range map[string]string{
		"/roles/r":     `{"queues": ["q%d"]}`,
		"/quotas":      `{"queues": %d}`,
		"/schedules/s": `{"cron": "%d 2 * * *", "message": {"topic": "t"}}`,
	} {
		body := func(n int) string { return fmt.Sprintf(form, n) }
		c.do("PUT "+path, body(1))
		ifMatch := "If-Match: " + c.do("GET "+path, "").header.Get("ETag")
		c.do("PUT "+path, body(2), ifMatch).is(200, body(2))
		c.do("PUT "+path, body(3), ifMatch).refused(412, "config_mismatch", "read again")
		c.do("GET "+path, "").is(200, body(2))
	}

	// A run changes no setting.
	ifMatch := "If-Match: " + c.do("GET /schedules/s", "").header.Get("ETag")
	c.do("POST /schedules/s/run", "").is(200, `{}`)
	c.do("PUT /schedules/s", `{"cron": "@daily", "message": {"topic": "t"}}`, ifMatch).is(200, `{"runs": 1}`)
	c.do("PUT /schedules/gone", `{"cron": "@daily", "message": {"topic": "t"}}`, ifMatch).refused(404, "not_found", "gone")
}
