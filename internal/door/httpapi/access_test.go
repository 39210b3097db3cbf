package httpapi_test

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/httpapi"
)

// audience says whom a route is for.
type audience int

const (
	everyone audience = iota
	users             // any login; a list shows only what is the user's
	owners            // a login, for the names that its role covers
	tenants           // a login, for the namespaces that its role may enter
	admins
)

const receipts = `{"receipts": ["RECEIPT"]}`

// accessTable has every route. NAME, and each name in the path, is tried as
// "mine", which the limited role covers, "theirs", which it does not, and
// "absent", which it does not cover and which does not exist.
var accessTable = map[string]struct {
	audience
	input string // a query, or a body
}{
	"GET /healthz":      {everyone, ""},
	"GET /readyz":       {everyone, ""},
	"GET /openapi.json": {users, ""},
	"GET /whoami":       {users, ""},
	"GET /settings":     {users, ""},
	"POST /access":      {users, `{"checks": [{"action": "consume", "name": "NAME"}]}`},

	"POST /publish":         {owners, `{"messages": [{"topic": "mine/a"}, {"queue": "NAME"}]}`},
	"POST /publish/{topic}": {owners, "value"},
	"POST /request/{topic}": {owners, "?timeout=1ms"},

	"POST /publish-lines/{topic}": {owners, "one\ntwo"},
	"GET /subscribe":              {owners, "?filter=NAME/%23"},
	"GET /retained":               {owners, "?filter=NAME/%23"},
	"DELETE /retained":            {owners, "?filter=NAME/%23"},
	"GET /why":                    {owners, "?topic=NAME/a"},

	"GET /rankings/queues":          {users, ""},
	"GET /rankings/groups":          {users, ""},
	"GET /queues/{queue}/errors":    {owners, ""},
	"GET /queues":                   {users, ""},
	"GET /queues/{queue}":           {owners, ""},
	"PUT /queues/{queue}":           {owners, `{"filters": ["mine/a"]}`},
	"PATCH /queues/{queue}":         {owners, `{"lease": "1m"}`},
	"POST /queues/{queue}/alter":    {owners, `{"set": {"lease": "1m"}, "if_lossless": true}`},
	"DELETE /queues/{queue}":        {owners, ""},
	"GET /queues/{queue}/tenants":   {owners, ""},
	"GET /queues/{queue}/messages":  {owners, ""},
	"POST /queues/{queue}/pause":    {owners, ""},
	"POST /queues/{queue}/resume":   {owners, ""},
	"POST /queues/{queue}/pull":     {owners, ""},
	"POST /queues/{queue}/complete": {owners, receipts},
	"POST /queues/{queue}/fail":     {owners, receipts},
	"POST /queues/{queue}/release":  {owners, receipts},
	"POST /queues/{queue}/extend":   {owners, receipts},
	"POST /queues/{queue}/leave":    {owners, `{"consumer": "c"}`},
	"POST /queues/{queue}/retry":    {owners, `{"all": true}`},
	"POST /queues/{queue}/purge":    {owners, `{"all": true}`},
	"POST /queues/{queue}/replay":   {owners, `{"since": "1h"}`},

	"POST /queues/{queue}/move": {owners, `{"to": "spare", "all": true}`},

	"GET /exchanges":                     {users, ""},
	"PUT /exchanges/{exchange}":          {owners, `{}`},
	"GET /exchanges/{exchange}":          {owners, ""},
	"DELETE /exchanges/{exchange}":       {owners, ""},
	"GET /exchanges/{exchange}/bindings": {owners, ""},
	"POST /exchanges/{exchange}/bind":    {owners, `{"queue": "mine"}`},
	"POST /exchanges/{exchange}/unbind":  {owners, `{"queue": "mine"}`},

	"GET /schedules":                    {users, ""},
	"PUT /schedules/{schedule}":         {owners, `{"cron": "@daily", "message": {"topic": "NAME/a"}}`},
	"GET /schedules/{schedule}":         {owners, ""},
	"DELETE /schedules/{schedule}":      {owners, ""},
	"POST /schedules/{schedule}/run":    {owners, ""},
	"POST /schedules/{schedule}/pause":  {owners, ""},
	"POST /schedules/{schedule}/resume": {owners, ""},

	"POST /queues/{queue}/filters/add":    {owners, `{"filter": "mine/b"}`},
	"POST /queues/{queue}/filters/remove": {owners, `{"filter": "mine/b"}`},

	"GET /topics":                   {users, ""},
	"POST /topics":                  {admins, `{"name": "NAME"}`},
	"GET /topics/{topic}":           {owners, ""},
	"PATCH /topics/{topic}":         {admins, `{"partitions": 4}`},
	"POST /topics/{topic}/alter":    {admins, `{"set": {"partitions": 4}}`},
	"DELETE /topics/{topic}":        {admins, ""},
	"POST /topics/{topic}/messages": {owners, `{"messages": [{"value": "v"}]}`},

	"GET /topics/{topic}/keys/{key}":                      {owners, ""},
	"GET /topics/{topic}/partitions/{partition}/messages": {owners, ""},

	"GET /groups":                        {users, ""},
	"GET /groups/{group}":                {owners, ""},
	"DELETE /groups/{group}":             {owners, ""},
	"POST /groups/{group}/join":          {owners, `{"topics": ["mine"]}`},
	"POST /groups/{group}/heartbeat":     {owners, `{"member_id": "m"}`},
	"POST /groups/{group}/leave":         {owners, `{"member_id": "m"}`},
	"GET /groups/{group}/poll":           {owners, "?member_id=m"},
	"GET /groups/{group}/offsets":        {owners, ""},
	"POST /groups/{group}/offsets":       {owners, `{"member_id": "m", "generation": 1, "offsets": {"mine": {"0": 0}}}`},
	"POST /groups/{group}/offsets/reset": {owners, `{"to": "earliest"}`},

	"GET /schemas/subjects":                                             {users, ""},
	"DELETE /schemas/subjects/{subject}":                                {admins, ""},
	"GET /schemas/subjects/{subject}/versions":                          {owners, ""},
	"POST /schemas/subjects/{subject}/versions":                         {admins, `{"schema": {}}`},
	"GET /schemas/subjects/{subject}/versions/{version}":                {owners, ""},
	"GET /schemas/subjects/{subject}/versions/{version}/schema":         {owners, ""},
	"DELETE /schemas/subjects/{subject}/versions/{version}":             {admins, ""},
	"GET /schemas/ids/{id}":                                             {owners, ""},
	"POST /schemas/compatibility/subjects/{subject}/versions/{version}": {owners, `{"schema": {}}`},
	"GET /schemas/config":                                               {users, ""},
	"PUT /schemas/config":                                               {admins, `{"compatibility": "NONE"}`},
	"GET /schemas/config/{subject}":                                     {owners, ""},
	"PUT /schemas/config/{subject}":                                     {admins, `{"compatibility": "NONE"}`},

	"GET /subjects":                                             {users, ""},
	"POST /subjects/{subject}":                                  {owners, `{"schemaType": "JSON", "schema": "{}"}`},
	"DELETE /subjects/{subject}":                                {admins, ""},
	"GET /subjects/{subject}/versions":                          {owners, ""},
	"POST /subjects/{subject}/versions":                         {admins, `{"schemaType": "JSON", "schema": "{}"}`},
	"GET /subjects/{subject}/versions/{version}":                {owners, ""},
	"DELETE /subjects/{subject}/versions/{version}":             {admins, ""},
	"GET /subjects/{subject}/versions/{version}/schema":         {owners, ""},
	"GET /subjects/{subject}/versions/{version}/referencedby":   {owners, ""},
	"GET /schemas":                                              {users, ""},
	"GET /schemas/types":                                        {users, ""},
	"GET /schemas/ids/{id}/schema":                              {owners, ""},
	"GET /schemas/ids/{id}/subjects":                            {owners, ""},
	"GET /schemas/ids/{id}/versions":                            {owners, ""},
	"GET /contexts":                                             {users, ""},
	"POST /compatibility/subjects/{subject}/versions":           {owners, `{"schemaType": "JSON", "schema": "{}"}`},
	"POST /compatibility/subjects/{subject}/versions/{version}": {owners, `{"schemaType": "JSON", "schema": "{}"}`},
	"GET /config":                                               {users, ""},
	"PUT /config":                                               {admins, `{"compatibility": "NONE"}`},
	"DELETE /config":                                            {admins, ""},
	"GET /config/{subject}":                                     {owners, ""},
	"PUT /config/{subject}":                                     {admins, `{"compatibility": "NONE"}`},
	"DELETE /config/{subject}":                                  {admins, ""},
	"GET /mode":                                                 {users, ""},
	"PUT /mode":                                                 {admins, `{"mode": "READONLY"}`},
	"GET /mode/{subject}":                                       {owners, ""},
	"PUT /mode/{subject}":                                       {admins, `{"mode": "READONLY"}`},
	"DELETE /mode/{subject}":                                    {admins, ""},

	"GET /quotas":                {users, ""},
	"PUT /quotas":                {admins, `{"queues": 100}`},
	"GET /status":                {users, ""},
	"GET /history":               {owners, "?queue=NAME"},
	"GET /definitions":           {users, ""},
	"POST /definitions":          {owners, `{"queues": [{"name": "NAME", "lease": "1m"}]}`},
	"GET /metrics":               {admins, ""},
	"GET /debug/pprof/{profile}": {admins, ""},

	"GET /ns":                {users, ""},
	"PUT /ns/{namespace}":    {admins, `{"shards": 1}`},
	"GET /ns/{namespace}":    {tenants, ""},
	"DELETE /ns/{namespace}": {admins, ""},

	"GET /users":                       {admins, ""},
	"POST /users":                      {admins, `{"name": "NAME", "role": "admin"}`},
	"PUT /users":                       {admins, `{"users": [{"name": "NAME", "role": "admin"}]}`},
	"GET /users/{user}":                {admins, ""},
	"PUT /users/{user}":                {admins, `{"role": "admin"}`},
	"PATCH /users/{user}":              {admins, `{"role": "admin"}`},
	"DELETE /users/{user}":             {admins, ""},
	"POST /users/{user}/tokens":        {admins, ""},
	"DELETE /users/{user}/tokens/{id}": {admins, ""},
	"GET /roles":                       {admins, ""},
	"POST /roles":                      {admins, `{"name": "NAME"}`},
	"GET /roles/{role}":                {admins, ""},
	"PUT /roles/{role}":                {admins, `{"admin": true}`},
	"DELETE /roles/{role}":             {admins, ""},
	"GET /backup":                      {admins, ""},
	"GET /audit":                       {admins, ""},
	"GET /connections":                 {admins, ""},
	"DELETE /connections/{id}":         {admins, ""},

	"GET /cluster":                      {admins, ""},
	"PUT /cluster/nodes/{id}":           {admins, `{"address": "host:1"}`},
	"DELETE /cluster/nodes/{id}":        {admins, ""},
	"POST /cluster/transfer-leader":     {admins, `{"node": "NAME"}`},
	"POST /cluster/nodes/{id}/drain":    {admins, ""},
	"POST /cluster/rebalance":           {admins, ""},
	"PUT /cluster/shards/{shard}":       {admins, `{"replicas": 3}`},
	"POST /cluster/shards/{shard}/move": {admins, `{"from": "a", "to": "NAME"}`},
}

// secured is a door with an admin, and a limited user named "mine".
type secured struct {
	client
	admin, limited string // headers
}

func serveSecured(t *testing.T) secured {
	c := serveNode(t)
	for _, name := range []string{"mine", "theirs"} {
		c.do("POST /topics", `{"name": "`+name+`"}`).is(201, `{}`)
		c.do("PUT /queues/"+name, `{"filters": ["`+name+`/#"]}`).is(201, `{}`)
		c.do("PUT /schedules/"+name, `{"cron": "@yearly", "message": {"topic": "`+name+`/a"}}`).is(201, `{"timezone": "UTC", "missed": "once"}`)
		c.do("PUT /exchanges/"+name, `{}`).is(201, `{"type": "direct"}`)
		c.do("POST /groups/"+name+"/join", `{"topics": ["`+name+`"]}`).is(200, `{}`)
		c.do("POST /schemas/subjects/"+name+"/versions", `{"schema": {"title": "`+name+`"}}`).is(200, `{}`)
	}
	c.do("PUT /ns/theirs/queues/q", "").is(201, `{}`)
	c.do("PUT /roles/limited", `{"publish": {"except": ["$user/#"]}, "subscribe": {"except": ["$user/#"]}, "queues": ["$user", "spare"], "groups": ["$user"], "exchanges": {"declare": ["$user"], "bind": ["$user"]}}`).is(201, `{}`)
	accounts := c.broker.Accounts()
	if err := accounts.CreateUsers(t.Context(), api.UserConfig{Name: "root", Role: "admin"}, api.UserConfig{Name: "mine", Role: "limited"}); err != nil {
		t.Fatal(err)
	}
	bearer := func(user string) string {
		token, err := accounts.CreateToken(t.Context(), user, "")
		if err != nil {
			t.Fatal(err)
		}
		return "Authorization: Bearer " + token.Secret
	}
	return secured{c, bearer("root"), bearer("mine")}
}

var pathParameter = regexp.MustCompile(`\{\w+\}`)

// try makes a route's request for a name. It leaves a stream unread.
func (s secured) try(route, name string, headers ...string) answer {
	s.Helper()
	id := map[string]string{"mine": "1", "theirs": "2", "absent": "3"}[name]
	line := strings.NewReplacer("{partition}", "0", "{shard}", "0", "{version}", "1", "{id}", id).Replace(route)
	line = pathParameter.ReplaceAllString(line, name)
	body := strings.NewReplacer("NAME", name, "RECEIPT", api.Receipt{1}.String()).Replace(accessTable[strings.Replace(route, " /ns/theirs/", " /", 1)].input)
	if strings.HasPrefix(body, "?") {
		line, body = line+body, ""
	}
	response, err := s.server.Client().Do(s.request(line, body, headers...))
	if err != nil {
		s.Fatal(err)
	}
	defer response.Body.Close()
	if response.Header.Get("Content-Type") == "text/event-stream" {
		return answer{s.T, line, response.StatusCode, response.Header, "{}"}
	}
	return s.read(line, response)
}

// admitted checks that the request got as far as what it asks for.
func (a answer) admitted() answer {
	a.t.Helper()
	if a.status >= http.StatusBadRequest && a.status != http.StatusNotFound && a.status != http.StatusConflict &&
		!strings.Contains(a.body, `"no_reply"`) && !strings.Contains(a.body, "is not compacted") {
		a.t.Fatalf("%s: got %d %s", a.line, a.status, a.body)
	}
	return a
}

func TestEveryRouteIsHeldToItsAudience(t *testing.T) {
	var document struct {
		Paths map[string]map[string]json.RawMessage
	}
	if err := json.Unmarshal([]byte(serve(t, httpapi.Options{}).do("GET /openapi.json", "").body), &document); err != nil {
		t.Fatal(err)
	}
	for path, methods := range document.Paths {
		for method := range methods {
			route := strings.ToUpper(method) + " " + path
			if _, ok := accessTable[strings.Replace(route, " /ns/{namespace}/", " /", 1)]; !ok {
				t.Errorf("%s is missing from accessTable", route)
			}
		}
	}
	for route, row := range accessTable {
		t.Run(route, func(t *testing.T) {
			s := serveSecured(t)
			if row.audience == everyone {
				s.try(route, "mine").admitted()
				return
			}
			s.try(route, "mine").refused(401, "unauthenticated", "needs a login")
			if _, path, _ := strings.Cut(route, " "); document.Paths["/ns/{namespace}"+path] != nil {
				s.try(strings.Replace(route, " /", " /ns/theirs/", 1), "mine", s.limited).refused(403, "forbidden", "")
			}
			s.checkLimited(route, row.audience)
			s.try(route, "theirs", s.admin).admitted()
		})
	}
}

func (s secured) checkLimited(route string, audience audience) {
	s.Helper()
	if audience == users {
		if a := s.try(route, "mine", s.limited).admitted(); a.status != 200 || strings.Contains(a.body, "theirs") {
			s.Fatalf("%s shows the limited user %d %s", route, a.status, a.body)
		}
		return
	}
	theirs := s.try(route, "theirs", s.limited).refused(403, "forbidden", "").get("detail")
	absent := s.try(route, "absent", s.limited).refused(403, "forbidden", "").get("detail")
	if strings.NewReplacer("theirs", "absent", "schema 2", "schema 3").Replace(theirs) != absent {
		s.Fatalf("%s tells what exists:\n%s\n%s", route, theirs, absent)
	}
	if audience == tenants {
		s.try(route, "default", s.limited).is(200, `{}`)
		return
	}
	if mine := s.try(route, "mine", s.limited); audience == owners {
		mine.admitted()
	} else {
		mine.refused(403, "forbidden", "only an admin")
	}
}

func basic(user, password string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

func TestTheFirstUserTurnsLoginsOnAndMustBeAnAdmin(t *testing.T) {
	c := serve(t, httpapi.Options{})
	c.do("GET /whoami", "", basic("anyone", "anything")).is(200, `{"name": "", "role": "admin"}`)
	c.do("POST /roles", `{"name": "device"}`).is(201, `{"publish": {"default": "deny"}, "namespaces": ["default"]}`)
	c.do("POST /users", `{"name": "d1", "role": "device", "password": "p"}`).refused(400, "invalid", "fanlog user create")
	c.do("PUT /roles/anonymous", `{}`).refused(400, "invalid", "no admin")
	c.do("PUT /users/ana", `{"role": "admin", "password": "s3cret: é"}`).is(201, `{"name": "ana", "has_password": true, "password": null}`)

	refusal := c.do("GET /queues", "").refused(401, "unauthenticated", "needs a login")
	if got := refusal.header.Values("WWW-Authenticate"); len(got) != 2 || !strings.HasPrefix(got[0], "Basic ") {
		t.Errorf("WWW-Authenticate is %q", got)
	}
	wrong := c.do("GET /queues", "", basic("ana", "guess")).refused(401, "unauthenticated", "wrong")
	for _, header := range []string{basic("nobody", "guess"), "Authorization: Bearer flt_x", "Authorization: Basic !", "Authorization: Digest x"} {
		if got := c.do("GET /queues", "", header); got.body != wrong.body {
			t.Errorf("%s got %s", header, got.body)
		}
	}
	ana := basic("ana", "s3cret: é")
	c.do("PUT /queues/q", `{"filters": ["#"]}`, ana).is(201, `{}`)
	c.do("POST /publish/a?from=bob", "v", ana).is(200, `{"stored": true}`)
	c.do("POST /queues/q/pull", "", ana).is(200, `{"messages": [{"from": "bob", "user": "ana"}]}`)
}

func TestATokenIsShownOnceAndWorksUntilItIsRevoked(t *testing.T) {
	s := serveSecured(t)
	made := s.do("POST /users/mine/tokens", `{"label": "ci"}`, s.admin).is(201, `{"label": "ci"}`)
	token := made.get("token")
	if shown := s.do("GET /users/mine", "", s.admin).is(200, `{"tokens": [{}, {"label": "ci", "token": null}]}`); strings.Contains(shown.body, token) {
		t.Fatalf("the user shows its token: %s", shown.body)
	}
	s.do("GET /whoami", "", "Authorization: bearer "+token).is(200, `{"name": "mine"}`)
	s.do("GET /whoami", "", basic("", token)).is(200, `{"name": "mine"}`)
	s.do("GET /whoami", "", basic("root", token)).refused(401, "unauthenticated", "wrong")
	s.do("DELETE /users/mine/tokens/"+made.get("id"), "", s.admin).is(200, `{}`)
	s.do("GET /whoami", "", "Authorization: Bearer "+token).refused(401, "unauthenticated", "wrong")
}

func TestRepeatedFailuresAreToldToWait(t *testing.T) {
	s := serveSecured(t)
	var last answer
	for i := 0; i < 100 && last.status != 429; i++ {
		last = s.do("GET /whoami", "", "Authorization: Bearer flt_guess")
	}
	last.refused(429, "too_many_logins", "wait")
	if last.header.Get("Retry-After") == "" {
		t.Error("there is no Retry-After")
	}
	s.do("GET /whoami", "", s.limited).is(200, `{"name": "mine"}`)
}

func TestAWaitingRequestIsListedAndCanBeEnded(t *testing.T) {
	for _, tc := range []struct {
		line, body, code string
		status           int
	}{
		{"", "", "unavailable", 503},
		{"DELETE /users/mine", "", "unauthenticated", 401},
		{"PUT /roles/limited", `{"queues": ["mine"]}`, "forbidden", 403},
	} {
		s := serveSecured(t)
		conn := s.raw("POST /queues/mine/pull HTTP/1.1\nHost: localhost\nUser-Agent: probe\n" + s.limited + "\nContent-Length: 13\n\n" + `{"wait":"1h"}`)
		s.until("the pull waits", func() bool { return s.do("GET /queues/mine", "", s.admin).get("consumers") == "1" })
		id := s.do("GET /connections", "", s.admin).is(200, `{"connections": [{"door": "http", "user": "mine", "client": "probe"}]}`).get("connections.0.id")
		s.do(cmp.Or(tc.line, "DELETE /connections/"+id), tc.body, s.admin).is(200, `{}`)
		s.answerOn(conn).refused(tc.status, tc.code, "")
		s.do("GET /connections", "", s.admin).is(200, `{"connections": []}`)
	}
}

// A request by password should cost about what one without a login does.
func BenchmarkLogin(b *testing.B) {
	for _, login := range []string{"none", "basic"} {
		b.Run(login, func(b *testing.B) {
			running, err := broker.Open(broker.Options{Memory: true})
			if err != nil {
				b.Fatal(err)
			}
			defer running.Close()
			door, r := httpapi.New(running, httpapi.Options{}), httptest.NewRequest(http.MethodGet, "/whoami", nil)
			if login == "basic" {
				r.SetBasicAuth("ana", "s3cret")
				if err := running.Namespace("").Accounts().CreateUsers(b.Context(), api.UserConfig{Name: "ana", Role: "admin", Password: "s3cret"}); err != nil {
					b.Fatal(err)
				}
			}
			for b.Loop() {
				w := httptest.NewRecorder()
				door.ServeHTTP(w, r)
				if w.Code != http.StatusOK {
					b.Fatal(w.Body)
				}
			}
		})
	}
}
