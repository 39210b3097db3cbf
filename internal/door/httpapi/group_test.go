package httpapi_test

import (
	"fmt"
	"testing"

	"github.com/fanlog/fanlog/internal/door/httpapi"
)

func TestGroupSharesCommitsAndResets(t *testing.T) {
	c := serve(t, httpapi.Options{})
	c.do("POST /topics", `{"name": "t", "partitions": 2}`).is(201, `{}`)
	c.do("POST /publish/t?partition=1", "v").is(200, `{}`)
	first := c.do("POST /groups/g/join", `{"client_id": "a", "topics": ["t"]}`).is(200, `{"assignment": {"t": [0, 1]}}`)
	member := fmt.Sprintf(`"member_id": %q, "generation": %s`, first.get("member_id"), first.get("generation"))

	poll := "GET /groups/g/poll?member_id=" + first.get("member_id")
	lost := c.do(poll+"&wait=10s", "").is(200, `{"messages": [{"value": "v"}]}`)
	c.do(poll, "").is(200, `{"messages": [{"value": "v"}], "next_offsets": {"t": {"1": 1}}, `+member+`}`)
	c.do(poll+"&position="+lost.get("position"), "").is(200, `{"messages": [], "next_offsets": {"t": {"1": 1}}}`)
	c.do("GET /groups/g", "").is(200, `{"lag": 1, "members": [{"client_id": "a"}], "partitions": [{"lag": 0}, {"lag": 1, "committed": null}]}`)
	commit := `{"offsets": {"t": {"1": 1}}, ` + member + `}`
	c.do("POST /groups/g/offsets", commit).is(200, `{}`)
	c.do("GET /groups/g/offsets", "").is(200, `{"offsets": {"t": {"1": 1}}}`)

	second := c.do("POST /groups/g/join", `{"topics": ["t"]}`)
	c.do("POST /groups/g/offsets", commit).refused(409, "stale_generation", "")
	c.do("POST /groups/g/heartbeat", `{`+member+`}`).is(200, `{"generation": `+second.get("generation")+`}`)
	c.do("POST /groups/g/offsets/reset", `{"to": "earliest"}`).refused(409, "group_active", "")
	c.do("POST /groups/g/leave", `{`+member+`}`).is(200, `{}`)
	c.do("POST /groups/g/leave", fmt.Sprintf(`{"member_id": %q}`, second.get("member_id"))).is(200, `{}`)
	c.do("POST /groups/g/heartbeat", `{`+member+`}`).refused(404, "unknown_member", "")
	c.do("GET /groups/g/poll", "").refused(400, "invalid", "member_id is missing")

	c.do("POST /groups/g/offsets/reset", "").refused(400, "invalid", "earliest")
	c.do("POST /groups/g/offsets/reset", `{"to": "earliest"}`).is(200, `{"offsets": {"t": {"1": 0}}}`)
	c.do("GET /groups", "").is(200, `{"groups": ["g"]}`)
	c.do("DELETE /groups/g", "").is(200, `{}`)
	c.do("GET /groups", "").is(200, `{"groups": []}`)
}
