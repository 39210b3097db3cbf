package httpapi_test

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/fanlog/fanlog/internal/door/httpapi"
)

func TestPutReplacesSettingsAndPatchChangesSome(t *testing.T) {
	c := serve(t, httpapi.Options{})
	c.do("PUT /queues/q", `{"filters": ["a"], "lease": "90s", "max_attempts": 0, "max_bytes": "1MiB"}`).is(201, `{"name": "q",
		"filters": ["a"], "lease": "1m30s", "grace": "30s", "max_attempts": 0, "max_bytes": 1048576, "backoff": {"initial": "1s", "max": "5m"},
		"consumers": 0, "pinned_bytes": 0, "oldest_pending_age": "0s", "counts": {"pending": 0, "purged": 0}, "$schema": null}`)
	c.do("POST /publish/a", "kept").is(200, `{"queues": 1}`)

	c.do("PATCH /queues/q", `{"grace": "0s"}`).is(200, `{"filters": ["a"], "lease": "1m30s", "grace": "0s", "max_attempts": 0}`)
	c.do("PUT /queues/q", `{}`, "If-None-Match: *").refused(412, "exists", `"q"`)
	c.do("PUT /queues/q", `{"lease": "2m"}`).refused(400, "invalid", `reset filters of queue "q": use PATCH`)
	c.do("POST /publish/a", "kept too").is(200, `{"queues": 1}`)
	c.do("PUT /queues/q", `{"filters": [], "ttl": "7d"}`).
		is(200, `{"filters": [], "lease": "30s", "grace": "30s", "max_attempts": 5, "ttl": "7d", "counts": {"pending": 2}}`)

	c.do("PATCH /queues/q", `{"since": "1h"}`).refused(400, "invalid", "/replay")
	c.do("PATCH /queues/q", `{"lease": "0s"}`).refused(400, "invalid", "lease cannot be 0")
	c.do("PATCH /queues/q", `{"order": "random"}`).refused(400, "invalid", "random")
	c.do("DELETE /queues/q", "").is(200, `{}`)
	c.do("PATCH /queues/q", `{}`).refused(404, "not_found", `"q"`)
}

func TestPutErasesOrLowersOnlyWhatItNames(t *testing.T) {
	c := serve(t, httpapi.Options{})
	for name, values := range map[string][2]string{
		"syntax":        {`"smf"`, `"auto"`},
		"match_headers": {`{"k": "v"}`, `{}`},
		"exclude_from":  {`"me"`, `""`},
		"where":         {`"a = 1"`, `""`},
		"kind":          {`"endpoint"`, `"queue"`},
		"access":        {`"exclusive"`, `"shared"`},
		"order":         {`"key"`, `"none"`},
		"max_active":    {`3`, `0`},
		"max_messages":  {`3`, `0`},
		"max_bytes":     {`0`, `"1GiB"`},
		"overflow":      {`"drop_newest"`, `"reject"`},
		"ttl":           {`"1h"`, `0`},
		"expires_after": {`"1h"`, `0`},
	} {
		before := c.do("PUT /queues/"+name, fmt.Sprintf(`{%q: %s}`, name, values[0])).is(201, `{}`).body
		c.do("PUT /queues/"+name, `{"lease": "2m"}`).refused(400, "invalid", "reset "+name+" of")
		c.do("GET /queues/"+name, "").is(200, before)
		c.do("PUT /queues/"+name, fmt.Sprintf(`{%q: %s, "lease": "2m"}`, name, values[1])).is(200, `{"lease": "2m"}`)
	}
}

func TestDescriptionCanBePutBack(t *testing.T) {
	c := serve(t, httpapi.Options{})
	c.do("PUT /queues/q", `{"filters": ["a"], "grace": 0, "order": "key", "on_failure": "skip", "match_headers": {"k": "v"}}`).is(201, `{}`)
	c.do("POST /queues/q/pause", "").is(200, `{}`)
	described := c.do("GET /queues/q", "").body
	if got := c.do("PUT /queues/q", described).is(200, `{}`).body; got != described {
		t.Errorf("the PUT changed %s to %s", described, got)
	}
	c.do("PUT /queues/other", described).refused(400, "invalid", "cannot be renamed")
	c.do("PUT /queues/q", `{"paused": false}`).refused(400, "invalid", "/resume")
	c.do("PUT /queues/other", `{"paused": true}`).refused(400, "invalid", "/pause")
	c.do("PUT /queues/other", `{"name": "other", "paused": false}`).is(201, `{}`)
}

func TestFiltersAreAddedRemovedAndLookedUp(t *testing.T) {
	c := serve(t, httpapi.Options{})
	for _, name := range []string{"b2", "a", "b3", "b1", "b4"} {
		c.do("PUT /queues/"+name, `{"filters": ["own"]}`).is(201, `{}`)
		c.do("POST /queues/"+name+"/filters/add", `{"filter": "x/+/#"}`).is(200, `{}`)
	}
	c.do("POST /publish/x/1", "v").is(200, `{"queues": 5}`)
	c.do("POST /queues/b2/filters/remove", `{"filter": "x/+/#"}`).is(200, `{}`)
	c.do("GET /queues/b2", "").is(200, `{"filters": ["own"], "counts": {"pending": 1}}`)

	const list = "GET /queues?filter=x/+/%23&prefix=b&limit=2"
	cursor := c.do(list, "").is(200, `{"queues": [{"name": "b1", "filters": ["own", "x/+/#"]}, {"name": "b3"}]}`).get("next_cursor")
	c.do(list+"&cursor="+cursor, "").is(200, `{"queues": [{"name": "b4"}], "next_cursor": null}`)
	c.do("GET /queues?filter=x/1", "").is(200, `{"queues": []}`)

	c.do("POST /queues/a/filters/remove", "").refused(400, "invalid", "filter is missing")
	c.do("POST /queues/a/filters/add", `{"filter": "a/#/b"}`).refused(400, "invalid", "a/#/b")
}

func TestFarDatesSpoilNoAnswer(t *testing.T) {
	const first, last = "0000-01-01T00:00:00Z", "9999-12-31T23:59:59.999999999Z"
	c := serve(t, httpapi.Options{})
	c.do("PUT /queues/q", `{"filters": ["t"]}`).is(201, `{}`)
	c.do("POST /publish/t?timestamp=9999-12-31T23:59:59-01:00", "").is(200, `{}`)
	c.do("POST /publish/t?timestamp=0000-01-01T00:00:00+01:00", "").is(200, `{}`)
	c.do("POST /queues/q/pull", `{"limit": 2}`).is(200, `{"messages": [{"timestamp": "`+last+`"}, {"timestamp": "`+first+`"}]}`)

	id := c.do("POST /publish/t?deliver_at=9999-12-31T23:59:59-01:00&ttl=1h", "").get("id")
	c.do("GET /queues/q/messages?state=scheduled", "").is(200, `{"messages": [{"until": "`+last+`", "expires_at": "`+last+`"}]}`)
	c.do("GET /why?id="+id, "").is(200, `{"queues": [{"held": {"until": "`+last+`"}}]}`)
}

func TestQueueNamesHoldAnyText(t *testing.T) {
	c := serve(t, httpapi.Options{})
	for _, name := range []string{"a/b", "/", "../a", "é ?#%+", "x/pull", "<b>"} {
		path := "/queues/" + url.PathEscape(name)
		c.do("PUT "+path, "").is(201, fmt.Sprintf(`{"name": %q}`, name))
		c.do("POST "+path+"/pull", "").is(200, `{"messages": []}`)
	}
	c.answerOn(c.raw("PUT /queues/é%2F> HTTP/1.1\nHost: localhost\n\n")).is(201, `{"name": "é/>"}`)
	c.do("PUT /queues/a%0Ab", "").refused(400, "invalid", "")
}

func TestListsArePaged(t *testing.T) {
	c := serve(t, httpapi.Options{})
	for _, list := range []string{"queues", "topics", "groups"} {
		c.do("GET /"+list, "").is(200, fmt.Sprintf(`{%q: [], "next_cursor": null}`, list))
	}
	for _, name := range []string{"b2", "a", "b1", "b3", "b4"} {
		c.do("PUT /queues/"+name, "").is(201, `{}`)
	}
	cursor := c.do("GET /queues?prefix=b&limit=2", "").is(200, `{"queues": [{"name": "b1"}, {"name": "b2"}]}`).get("next_cursor")
	c.do("GET /queues?prefix=b&limit=2&cursor="+cursor, "").is(200, `{"queues": [{"name": "b3"}, {"name": "b4"}], "next_cursor": null}`)
	c.do("GET /queues?limit=-1", "").refused(400, "invalid", "limit -1")
}

// pullOne pulls the message with that value, and returns its receipt as a JSON list.
func (c client) pullOne(value string, attempt int) string {
	c.Helper()
	a := c.do("POST /queues/q/pull", `{"consumer": "w", "wait": "10s"}`).
		is(200, fmt.Sprintf(`{"messages": [{"value": %q, "attempt": %d}]}`, value, attempt))
	return fmt.Sprintf(`[%q]`, a.get("messages.0.receipt"))
}

func TestMessageGoesThroughItsStates(t *testing.T) {
	c := serve(t, httpapi.Options{})
	c.do("PUT /queues/q", `{"filters": ["t"]}`).is(201, `{}`)
	id := c.do("POST /publish/t?key=k", "v").get("id")

	released := c.pullOne("v", 1)
	c.do("POST /queues/q/extend", `{"lease": "1h", "receipts": `+released+`}`).is(200, `{}`)
	c.do("POST /queues/q/release", `{"receipts": `+released+`}`).is(200, `{}`)
	c.pullOne("v", 1)
	c.do("POST /queues/q/complete", `{"receipts": `+released+`}`).refused(409, "lease_lost", "").is(409, `{"receipts": `+released+`}`)
	c.do("POST /queues/q/leave", `{"consumer": "w"}`).is(200, `{}`)
	c.do("POST /queues/q/fail", `{"retry_after": "1ms", "receipts": `+c.pullOne("v", 2)+`}`).is(200, `{}`)
	c.do("POST /queues/q/fail", `{"error": "no card", "final": true, "receipts": `+c.pullOne("v", 3)+`}`).is(200, `{}`)

	c.do("GET /queues/q/messages?state=failed&key=k", "").
		is(200, `{"messages": [{"value": "v", "state": "failed", "attempt": 3, "error": "no card"}], "next_cursor": ""}`).get("messages.0.history.0.at")
	c.do("GET /queues/q/messages?key=other", "").is(200, `{"messages": []}`)
	c.do("POST /queues/q/retry", ``).refused(400, "invalid", "")
	c.do("POST /queues/q/retry", `{"error_contains": "card", "dry_run": true}`).is(200, `{"count": 1}`)
	c.do("POST /queues/q/retry", `{"ids": ["`+id+`"]}`).is(200, `{"count": 1}`)
	c.do("POST /queues/q/complete", `{"receipts": `+c.pullOne("v", 1)+`}`).is(200, `{"results": []}`)
	c.do("GET /queues/q", "").is(200, `{"counts": {"completed": 1, "pending": 0, "failed": 0}}`)
}

func TestRepeatedCompletePublishesOnce(t *testing.T) {
	c := serve(t, httpapi.Options{})
	c.do("PUT /queues/q", `{"filters": ["t"]}`).is(201, `{}`)
	c.do("POST /publish/t", "v").is(200, `{}`)
	body := `{"publish": [{"topic": "t", "value": "result"}], "receipts": ` + c.pullOne("v", 1) + `}`
	c.do("POST /queues/q/complete", body).is(200, `{"results": [{"stored": true}]}`)
	c.do("POST /queues/q/complete", body).is(200, `{"results": []}`)
	c.do("GET /queues/q", "").is(200, `{"counts": {"completed": 1, "pending": 1}}`)
	for _, verb := range []string{"complete", "fail", "release", "extend"} {
		c.do("POST /queues/q/"+verb, "").refused(400, "invalid", "receipts is missing")
	}
}

func TestPausedQueueKeepsItsBacklogUntilPurged(t *testing.T) {
	c := serve(t, httpapi.Options{})
	c.do("PUT /queues/q", `{"filters": ["t"]}`).is(201, `{}`)
	c.do("POST /publish/t", "v").is(200, `{}`)
	c.do("POST /queues/q/pause", "").is(200, `{"count": 1}`)
	c.do("POST /queues/q/pull", "").is(200, `{"messages": []}`)
	c.do("POST /queues/q/resume", "").is(200, `{"count": 1}`)
	c.do("POST /queues/q/purge", "").refused(400, "invalid", "")
	c.do("POST /queues/q/purge", `{"all": true, "state": "pending"}`).is(200, `{"count": 1}`)
	c.do("GET /queues/q", "").is(200, `{"paused": false, "counts": {"pending": 0, "purged": 1}}`)
}

func TestSinceAndReplayBringHistory(t *testing.T) {
	c := serve(t, httpapi.Options{})
	c.do("POST /topics", `{"name": "t"}`).is(201, `{}`)
	c.do("POST /publish/t/a", "old").is(200, `{"stored": true}`)
	c.do("PUT /queues/q", `{"filters": ["t/#"], "since": "1h"}`).is(201, `{}`)
	c.pullOne("old", 1)
	c.do("PUT /queues/q", `{"filters": ["t/#"], "since": "1h"}`).is(200, `{"counts": {"pending": 0, "active": 1}}`)
	c.do("PUT /queues/later", `{"filters": ["t/#"]}`).is(201, `{}`)
	c.do("POST /queues/later/replay", "").refused(400, "invalid", "since is missing")
	c.do("POST /queues/later/replay", `{"since": "2h", "until": "1h"}`).is(200, `{"count": 0}`)
	c.do("POST /queues/later/replay", `{"since": "2020-01-01T00:00:00Z"}`).is(200, `{"count": 1}`)
}

func TestWhyKeepsFactsApartFromInference(t *testing.T) {
	c := serve(t, httpapi.Options{})
	c.do("PUT /queues/q", `{"filters": ["t"], "match_headers": {"type": "paid"}}`).is(201, `{}`)
	id := c.do("POST /publish/t?key=k&header=type:paid", "v").get("id")
	for _, query := range []string{"id=" + id, "topic=t&key=k"} {
		c.do("GET /why?"+query, "").
			is(200, `{"message": {"value": "v"}, "queues": [{"queue": "q", "held": {"state": "pending"}, "inferred": {"matches": true}}]}`)
	}
	c.do("GET /why?topic=t&header=type:new", "").is(200, `{"message": null, "queues": [{"held": null, "inferred": {"matches": false}}]}`)
	c.do("GET /why?id=7", "").refused(400, "invalid", "not a message id")
}
