package httpapi_test

import (
	"strings"
	"testing"

	"github.com/fanlog/fanlog/internal/door/httpapi"
)

func TestAChangeHoldsToWhatWasReadAndAgreed(t *testing.T) {
	c := serve(t, httpapi.Options{})
	c.do("PUT /queues/q", `{"filters": ["a"]}`).is(201, `{}`)
	c.do("POST /queues/q/alter", `{"set": {"ttl": "1h"}, "expected": {"ttl": 0, "filters": ["a"], "where": "", "dead_letter": {}}}`).is(200, `{"ttl": "1h"}`)
	c.do("POST /queues/q/alter", `{"set": {"ttl": "2h"}, "expected": {"ttl": 0}}`).refused(409, "config_mismatch", "ttl changed")
	c.do("POST /queues/q/alter", `{"set": {"filters": ["b"]}, "expected": {"filters": []}}`).refused(409, "config_mismatch", "filters changed")
	c.do("POST /publish-lines/a", "1\n2").is(200, `{"count": 2}`)
	c.do("POST /queues/q/alter", `{"set": {"max_messages": 1, "overflow": "drop_oldest"}, "if_lossless": true}`).refused(409, "not_empty", "discard the oldest")
	c.do("DELETE /queues/q?at_most=1", "").refused(409, "not_empty", "has 2")

	c.do("POST /topics", `{"name": "t"}`).is(201, `{}`)
	c.do("POST /publish/t", "1").is(200, `{}`)
	c.do("POST /topics/t/alter", `{"set": {"partitions": 5}, "expected": {"partitions": 4}}`).refused(409, "config_mismatch", "partitions changed")
	c.do("POST /topics/t/alter", `{"set": {"retention": "1h"}, "if_lossless": true}`).refused(409, "not_empty", "shorter retention")
	c.do("POST /topics/t/alter", `{"set": {"retention": "9d"}, "if_lossless": true, "expected": {"retention": "7d", "retention_bytes": 0}}`).is(200, `{"retention": "9d"}`)
}

func TestListsCutValuesBetweenCharacters(t *testing.T) {
	c := serve(t, httpapi.Options{})
	c.do("POST /topics", `{"name": "t", "partitions": 1}`).is(201, `{}`)
	c.do("PUT /queues/q", `{"filters": ["t"]}`).is(201, `{}`)
	c.do("POST /publish/t?retain&key=k", "aéé").is(200, `{}`)
	for _, path := range []string{"/queues/q/messages?", "/topics/t/partitions/0/messages?", "/retained?", "/why?topic=t&key=k&"} {
		if body := c.do("GET "+path+"value_bytes=4", "").is(200, `{}`).body; !strings.Contains(body, `"value":"aé","value_size":5`) {
			t.Errorf("%s gives %s", path, body)
		}
		if body := c.do("GET "+path+"value_bytes=5", "").is(200, `{}`).body; strings.Contains(body, "value_size") {
			t.Errorf("%s cuts a value that fits: %s", path, body)
		}
	}
}

func TestOnlyAnAdminTriesAnotherRole(t *testing.T) {
	s := serveSecured(t)
	s.do("POST /access", `{"role": "admin"}`, s.limited).refused(403, "forbidden", "only an admin")
	s.do("POST /access", `{"role": "limited"}`, s.admin).is(200, `{"home": "default"}`)
}
