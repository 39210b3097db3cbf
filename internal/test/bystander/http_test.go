package bystander

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
)

const jsonSchema = `{"schemaType":"JSON","schema":$schema}`

var pullMany = route("POST /queues/{queue=small}/pull", `{"limit":10000,"consumer":"c"}`)

var httpCalls = []call{
	route("POST /publish/{topic=fan/x}", "$value"),
	route("POST /publish-lines/{topic=fan/x}", "$lines"),
	route("POST /publish", `{"messages":$batch}`),
	route("POST /topics/{topic=fan}/messages", `{"messages":$batch}`),
	route("POST /request/{topic=fan/x}?timeout=1ms", "$value").refused("reply"),
	route("GET /subscribe?filter=%23", ""),
	route("GET /topics/{topic=large}/partitions/{partition=0}/messages?limit=10000", ""),
	route("GET /topics/{topic=small}/partitions/{partition=0}/messages?limit=10000&filter=small/none", ""),
	route("GET /queues/{queue=large}/messages?limit=10000", ""),
	route("GET /queues/{queue=small}/messages?key=none", ""),
	route("POST /queues/{queue=large}/pull", `{"limit":10000}`),
	pullMany,
	route("POST /queues/{queue=small}/extend", `{"receipts":$receipts}`),
	route("POST /queues/{queue=small}/release", `{"receipts":$receipts}`),
	pullMany,
	route("POST /queues/{queue=small}/fail", `{"receipts":$receipts,"error":"no","final":true}`),
	route("GET /queues/{queue=small}/errors", ""),
	route("GET /queues/{queue=small}/messages?error_group=none", ""),
	route("POST /queues/{queue=small}/retry", `{"all":true}`),
	pullMany,
	route("POST /queues/{queue=small}/complete", `{"receipts":$receipts,"publish":$batch}`),
	route("POST /queues/{queue=spare}/pull", `{"limit":10000,"consumer":"c"}`),
	route("POST /queues/{queue=spare}/leave", `{"consumer":"c"}`),
	route("POST /queues/{queue=spare}/purge", `{"ids":$ids}`),
	route("POST /queues/{queue=small}/purge", `{"all":true}`),
	route("POST /queues/{queue=small}/replay", `{"since":"2000-01-01T00:00:00Z"}`),
	route("POST /queues/{queue=small}/purge", `{"all":true,"at_most":100000000}`),
	route("POST /queues/{queue=spare}/move", `{"to":"small","all":true}`),
	route("PUT /queues/{queue=fair}", `{"filters":["fan/#"],"fair_by":"key"}`),
	route("POST /publish", `{"messages":$batch}`),
	route("GET /queues/{queue=fair}/tenants?limit=1000", ""),
	route("POST /queues/{queue=small}/pause", ""),
	route("POST /queues/{queue=small}/resume", ""),
	route("POST /queues/{queue=filtered}/filters/add", `{"filter":"one/more"}`),
	route("POST /queues/{queue=filtered}/filters/remove", `{"filter":"one/more"}`),
	route("PUT /queues/{queue=new}", `{"filters":$filters}`),
	route("PATCH /queues/{queue=filtered}", `{"filters":$filters}`),
	route("POST /queues/{queue=filtered}/alter", `{"set":{"filters":$filters},"expected":{"filters":$filters},"if_lossless":true}`),
	route("GET /queues/{queue=filtered}", ""),
	route("GET /queues?limit=1000", ""),
	route("GET /rankings/queues?by=age&limit=1000", ""),
	route("GET /settings", ""),
	route("GET /why?topic=fan/x", ""),
	route("GET /status", ""),
	route("GET /history?span=24h", ""),
	route("GET /definitions", ""),
	route("POST /definitions", `{"owner":"o","queues":[{"name":"applied","filters":$filters}]}`),
	route("GET /quotas", ""),
	route("PUT /quotas", `{"queues":100000000}`),
	route("DELETE /queues/{queue=spare}", ""),

	route("PUT /schedules/{schedule=s}", `{"cron":"0 0 29 2 *","message":{"topic":"fan/x","value":"x"}}`),
	route("POST /schedules/{schedule=s}/run", ""),
	route("POST /schedules/{schedule=s}/pause", ""),
	route("POST /schedules/{schedule=s}/resume", ""),
	route("GET /schedules/{schedule=s}", ""),
	route("GET /schedules", ""),
	route("DELETE /schedules/{schedule=s}", ""),

	route("PUT /exchanges/{exchange=e}", `{"type":"topic"}`),
	route("POST /exchanges/{exchange=e}/bind", `{"queue":"small","key":"#.a.#.b.#"}`),
	route("GET /exchanges/{exchange=e}/bindings", ""),
	route("GET /exchanges/{exchange=e}", ""),
	route("GET /exchanges", ""),
	route("POST /exchanges/{exchange=e}/unbind", `{"queue":"small","key":"#.a.#.b.#"}`),
	route("DELETE /exchanges/{exchange=e}", ""),

	route("POST /groups/{group=g}/join", `{"topics":["wide","large"],"session_timeout":"5m"}`),
	route("POST /groups/{group=g}/heartbeat", `{"member_id":"$member_id"}`),
	route("GET /groups/{group=g}/poll?member_id=$member_id&limit=10000", ""),
	route("POST /groups/{group=g}/offsets", `{"member_id":"$member_id","generation":1,"offsets":$offsets}`),
	route("GET /groups/{group=g}/offsets", ""),
	route("GET /groups/{group=g}", ""),
	route("GET /groups", ""),
	route("GET /rankings/groups?limit=1000", ""),
	route("POST /groups/{group=g}/leave", `{"member_id":"$member_id"}`),
	route("POST /groups/{group=g}/offsets/reset", `{"since":"2000-01-01T00:00:00Z"}`),
	route("DELETE /groups/{group=g}", ""),

	route("POST /topics", `{"name":"new","partitions":1024}`),
	route("PATCH /topics/{topic=small}", `{"partitions":1024}`),
	route("POST /topics/{topic=small}/alter", `{"set":{"retention":0},"expected":{"partitions":1024},"if_lossless":true}`),
	route("GET /topics/{topic=wide}", ""),
	route("GET /topics", ""),
	route("POST /topics", `{"name":"table","partitions":1,"cleanup":"compact"}`),
	route("POST /publish/{topic=table}?key=k", "$value"),
	route("GET /topics/{topic=table}/keys/{key=k}", ""),
	route("DELETE /topics/{topic=wide}?force=true", ""),

	route("POST /schemas/subjects/{subject=s}/versions", `{"schema":$schema}`),
	route("POST /schemas/compatibility/subjects/{subject=s}/versions/{version=1}", `{"schema":$schema}`),
	route("GET /schemas/subjects", ""),
	route("GET /schemas/subjects/{subject=s}/versions", ""),
	route("GET /schemas/subjects/{subject=s}/versions/{version=1}", ""),
	route("GET /schemas/subjects/{subject=s}/versions/{version=1}/schema", ""),
	route("GET /schemas/ids/{id=1}", ""),
	route("PUT /schemas/config", `{"compatibility":"NONE"}`),
	route("GET /schemas/config", ""),
	route("PUT /schemas/config/{subject=s}", `{"compatibility":"NONE"}`),
	route("GET /schemas/config/{subject=s}", ""),

	route("POST /subjects/{subject=c}/versions", jsonSchema),
	route("POST /subjects/{subject=c}", jsonSchema),
	route("POST /compatibility/subjects/{subject=c}/versions", jsonSchema),
	route("POST /compatibility/subjects/{subject=c}/versions/{version=1}", jsonSchema),
	route("GET /subjects", ""),
	route("GET /subjects/{subject=c}/versions", ""),
	route("GET /subjects/{subject=c}/versions/{version=1}", ""),
	route("GET /subjects/{subject=c}/versions/{version=1}/schema", ""),
	route("GET /subjects/{subject=c}/versions/{version=1}/referencedby", ""),
	route("GET /schemas", ""),
	route("GET /schemas/types", ""),
	route("GET /schemas/ids/{id=1}/schema", ""),
	route("GET /schemas/ids/{id=1}/subjects", ""),
	route("GET /schemas/ids/{id=1}/versions", ""),
	route("GET /contexts", ""),
	route("PUT /config", `{"compatibility":"NONE"}`),
	route("GET /config", ""),
	route("DELETE /config", ""),
	route("PUT /config/{subject=c}", `{"compatibility":"NONE"}`),
	route("GET /config/{subject=c}", ""),
	route("DELETE /config/{subject=c}", ""),
	route("PUT /mode", `{"mode":"READWRITE"}`),
	route("GET /mode", ""),
	route("PUT /mode/{subject=c}", `{"mode":"READWRITE"}`),
	route("GET /mode/{subject=c}", ""),
	route("DELETE /mode/{subject=c}", ""),
	route("POST /subjects/{subject=c}/versions", `{"schemaType":"JSON","schema":"{}"}`),
	route("DELETE /subjects/{subject=c}/versions/{version=1}", ""),
	route("DELETE /subjects/{subject=c}", ""),
	route("POST /schemas/subjects/{subject=s}/versions", `{"schema":"{}"}`),
	route("DELETE /schemas/subjects/{subject=s}/versions/{version=1}", ""),
	route("DELETE /schemas/subjects/{subject=s}", ""),

	route("GET /retained?limit=10000", ""),
	route("DELETE /retained?filter=%23", ""),

	route("POST /roles", `{"name":"many","admin":true}`),
	route("PUT /roles/{role=other}", `{"publish":{"default":"deny","except":$rules}}`),
	route("GET /roles/{role=other}", ""),
	route("GET /roles", ""),
	route("POST /access", `{"role":"other","checks":[{"action":"publish","name":"fan/x"},{"action":"consume","name":"filtered"}]}`),
	route("POST /users", `{"users":$users}`),
	route("PUT /users", `{"users":$users}`),
	route("PUT /users/{user=u}", `{"role":"other"}`),
	route("PATCH /users/{user=u}", `{"role":"many"}`),
	route("POST /users/{user=u}/tokens", `{}`),
	route("DELETE /users/{user=u}/tokens/{id=$id}", ""),
	route("GET /users/{user=u}", ""),
	route("GET /users?limit=1000", ""),
	route("DELETE /users/{user=u}", ""),
	route("DELETE /roles/{role=other}", ""),
	route("GET /whoami", ""),
	route("GET /audit?limit=10000", ""),
	route("GET /connections", ""),
	route("DELETE /connections/{id=999999}", "").refused("not_found"),

	route("GET /cluster", ""),
	route("PUT /cluster/nodes/{id=n}", `{"address":"127.0.0.1:1"}`).refused("cluster"),
	route("DELETE /cluster/nodes/{id=n}", "").refused("cluster"),
	route("POST /cluster/transfer-leader", "").refused("cluster"),
	route("POST /cluster/nodes/{id=n}/drain", "").refused("cluster"),
	route("POST /cluster/rebalance", "").refused("cluster"),
	route("POST /cluster/shards/{shard=0}/move", `{"from":"a","to":"b"}`).refused("cluster"),

	route("GET /metrics", ""),
	route("GET /debug/pprof/{profile=heap}", ""),
	route("GET /backup", ""),
	route("GET /healthz", ""),
	route("GET /readyz", ""),
	route("GET /openapi.json", ""),
	route("GET /ns", ""),
	route("PUT /ns/doomed/queues/{queue=q}", `{"filters":$filters}`),
	route("DELETE /ns/{namespace=doomed}", ""),
	route("PUT /ns/{namespace=apart}", `{"shards":1}`),
	route("GET /ns/{namespace=apart}", ""),
	route("PUT /cluster/shards/{shard=1}", `{"replicas":5}`),
	route("DELETE /ns/{namespace=apart}", ""),
}

var filledIn = regexp.MustCompile(`\{(\w+)=([^}]*)\}`)

// route makes the call of a pattern in which each {name} is written as {name=value}.
func route(pattern, body string) call {
	covers, _, _ := strings.Cut(filledIn.ReplaceAllString(pattern, "{$1}"), "?")
	return call{covers: covers, run: func(s *stage) error {
		method, path, _ := strings.Cut(s.expand(filledIn.ReplaceAllString(pattern, "$2")), " ")
		request, err := http.NewRequest(method, "http://"+s.HTTPAddr()+path, strings.NewReader(s.expand(body)))
		s.must(err)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.Header.Get("Content-Type") == "text/event-stream" {
			_, err := bufio.NewReader(response.Body).ReadString('\n')
			return err
		}
		answer := make([]byte, max(response.ContentLength, 0))
		_, err = io.ReadFull(response.Body, answer)
		s.must(err)
		_, err = io.Copy(io.Discard, response.Body)
		s.must(err)
		if response.StatusCode >= http.StatusBadRequest {
			return fmt.Errorf("%s", answer)
		}
		s.keep(answer)
		return nil
	}}
}

func httpRoutes(s *stage) (routes []string) {
	var description struct {
		Paths map[string]map[string]json.RawMessage
	}
	s.must(json.Unmarshal(s.get("/openapi.json"), &description))
	for path, methods := range description.Paths {
		for method := range methods {
			// Those under /ns/{namespace}/ are the same again.
			if method != "parameters" && method != "servers" && !strings.HasPrefix(path, "/ns/{namespace}/") {
				routes = append(routes, strings.ToUpper(method)+" "+path)
			}
		}
	}
	return routes
}
