package httpapi_test

import (
	"testing"

	"github.com/fanlog/fanlog/internal/door/httpapi"
)

func TestTopicIsCreatedGrownAndDeleted(t *testing.T) {
	c := serve(t, httpapi.Options{})
	const metrics = `{"name":"metrics","partitions":12,"retention_hours":24,"config":{"compression":"lz4"}}`
	c.do("POST /topics", metrics).is(201, metrics)
	c.do("POST /topics", metrics).refused(409, "exists", "metrics")
	c.do("POST /topics", `{"name": "a b"}`).refused(400, "invalid", "a b")
	c.do("POST /topics", `{"name": "a", "config": {"compression": "rar"}}`).refused(400, "invalid", "rar")
	c.do("GET /topics", "").is(200, `{"topics": ["metrics"]}`)

	c.do("PATCH /topics/metrics", `{"name": "other"}`).refused(400, "invalid", "cannot be renamed")
	c.do("PATCH /topics/metrics", `{"name": "metrics", "retention": "2d"}`).is(200, `{"partitions": 12, "retention_hours": 48, "warning": null}`)
	c.do("PATCH /topics/metrics", `{"partitions": 2}`).refused(400, "invalid", "")
	c.do("PATCH /topics/metrics", `{"num_partitions": 13}`).is(200, `{"partitions": 13, "config": {"compression": "lz4"}}`).get("warning")

	c.do("POST /topics", `{"name": "flat", "compression": "zstd"}`).is(201, `{"config": {"compression": "zstd"}}`)
	c.do("PATCH /topics/flat", `{"compression": "gzip"}`).is(200, `{"config": {"compression": "gzip"}}`)
	c.do("PATCH /topics/flat", `{"compression": "lz4", "config": {"compression": "gzip"}}`).refused(400, "invalid", "differ")

	c.do("PUT /queues/q", `{"filters": ["metrics"]}`).is(201, `{}`)
	c.do("POST /publish/metrics", "v").is(200, `{"queues": 1}`)
	c.do("DELETE /topics/metrics", "").refused(409, "topic_in_use", "").is(409, `{"queues": ["q"]}`)
	c.do("DELETE /topics/metrics?force=", "").refused(400, "invalid", "force")
	c.do("DELETE /topics/metrics", `{"force": true}`).refused(400, "invalid", "in the query")
	c.do("DELETE /topics/metrics?force=true", "").is(200, `{}`)
	c.do("GET /topics/metrics", "").refused(404, "not_found", "metrics")
}

func TestPartitionIsWrittenAndRead(t *testing.T) {
	c := serve(t, httpapi.Options{})
	c.do("POST /topics/t/messages", `{"messages": [{"value": "a"}]}`).refused(404, "not_found", `"t"`)
	c.do("POST /topics", `{"name": "t", "partitions": 2}`).is(201, `{}`)
	c.do("POST /topics/t/messages", `{"messages": [{"value": "a"}, {"topic": "tt/eu"}]}`).refused(400, "invalid", "messages[1]")
	c.do("POST /topics/t/messages", `{"messages": [{"queue": "q"}]}`).refused(400, "invalid", "names a queue")
	c.do("POST /topics/t/messages", `{"messages": [
		{"value": "a", "partition": 1}, {"value": "b", "partition": 1, "topic": "t/eu", "headers": {"h": "1"}}]}`).
		is(200, `{"results": [{"partition": 1, "offset": 0}, {"partition": 1, "offset": 1}]}`)
	c.do("GET /topics/t", "").is(200, `{"total_messages": 2, "partition_offsets": {"0": {"latest": 0}, "1": {"earliest": 0, "latest": 2}}}`)

	const read = "GET /topics/t/partitions/1/messages"
	c.do(read, "").is(200, `{"messages": [{"topic": "t", "offset": 0}, {"topic": "t/eu", "offset": 1}], "next_offset": 2}`)
	c.do(read+"?since=1h&limit=1", "").is(200, `{"messages": [{"value": "a"}], "next_offset": 1}`)
	for _, query := range []string{"offset=1", "filter=t/+", "header=h:1"} {
		c.do(read+"?"+query, "").is(200, `{"messages": [{"value": "b"}], "next_offset": 2}`)
	}
	c.do(read+"?offset=latest&wait=1ms", "").is(200, `{"messages": [], "next_offset": 2}`)
	c.do(read+"?offset=9", "").refused(400, "offset_out_of_range", "").is(400, `{"range": {"earliest": 0, "latest": 2}}`)
	c.do(read+"?offset=0&since=1h", "").refused(400, "invalid", "both offset and since")
	c.do("GET /topics/t/partitions/one/messages", "").refused(400, "invalid", "not a valid partition")
}
