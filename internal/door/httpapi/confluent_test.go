package httpapi_test

import (
	"fmt"
	"testing"

	"github.com/fanlog/fanlog/internal/door/httpapi"
)

// avroRecord is the body that gives a record of those fields.
func avroRecord(fields string) string {
	return fmt.Sprintf(`{"schema": %q, "references": []}`, `{"type":"record","name":"Order","fields":[`+fields+`]}`)
}

func (a answer) coded(status, code int) {
	a.t.Helper()
	a.is(status, fmt.Sprintf(`{"error_code": %d}`, code)).get("message")
}

func TestRegistryRegistersLooksUpAndDeletes(t *testing.T) {
	c, order := serve(t, httpapi.Options{}), avroRecord(`{"name":"id","type":"long"}`)
	c.do("POST /subjects/orders-value", order).coded(404, 40401)
	c.do("POST /subjects/orders-value/versions?normalize=False&new=1", order).is(200, `{"id": 1}`)
	c.do("POST /subjects/refunds-value/versions", order).is(200, `{"id": 1, "version": 1}`)
	c.do("POST /subjects/orders-value?deleted=false", avroRecord(`{"type":{"type":"long"},"name":"id"}`)).is(200, `{"id": 1, "version": 1, "subject": "orders-value"}`)
	c.do("POST /subjects/orders-value", avroRecord(``)).coded(404, 40403)
	c.do("POST /subjects/orders-value/versions", avroRecord(`{"name":"note","type":"string"}`)).coded(409, 409)
	c.do("POST /subjects/orders-value/versions", `{"schema": "{"}`).coded(422, 42201)
	c.do("POST /subjects/orders-value/versions", `{"schema": "\"int\"", "ruleSet": {"domainRules": [{}]}}`).coded(422, 42201)
	c.do("POST /subjects/orders-value/versions", `[`).coded(400, 400)
	c.do("GET /subjects/orders-value/versions/0", "").coded(422, 42202)
	c.do("GET /subjects/orders-value/versions/2", "").coded(404, 40402)
	c.do("GET /schemas/ids/9", "").coded(404, 40403)
	c.do("GET /schemas/ids/1/versions", "").is(200, `[{"subject": "orders-value", "version": 1}, {"subject": "refunds-value"}]`)
	c.do("GET /schemas?subjectPrefix=ref", "").is(200, `[{"subject": "refunds-value", "schemaType": "AVRO"}]`)

	c.do("DELETE /subjects/orders-value?permanent=true", "").coded(404, 40405)
	c.do("DELETE /subjects/orders-value/versions/1?permanent=true", "").coded(404, 40407)
	c.do("DELETE /subjects/orders-value", "").is(200, `[1]`)
	c.do("DELETE /subjects/orders-value", "").coded(404, 40404)
	c.do("DELETE /subjects/orders-value/versions/1", "").coded(404, 40406)
	c.do("GET /subjects", "").is(200, `["refunds-value"]`)
	c.do("GET /subjects?deletedOnly=true", "").is(200, `["orders-value"]`)
	c.do("GET /subjects/orders-value/versions/1?deleted=true", "").is(200, `{"id": 1}`)
	c.do("POST /subjects/orders-value/versions", order).is(200, `{"id": 1, "version": 2}`)
	c.do("DELETE /subjects/orders-value/versions/1?permanent=true", "").is(200, `1`)
	c.do("GET /subjects/orders-value/versions?deleted=true", "").is(200, `[2]`)
}

func TestRegistryHasSettingsAndModes(t *testing.T) {
	c := serve(t, httpapi.Options{})
	c.do("GET /config/s", "").coded(404, 40408)
	c.do("GET /config/s?defaultToGlobal=true", "").is(200, `{"compatibilityLevel": "BACKWARD"}`)
	c.do("PUT /config/s", `{"compatibility": "SIDEWAYS"}`).coded(422, 42203)
	c.do("PUT /config/s", `{"compatibility": "BACKWARD_TRANSITIVE"}`).is(200, `{"compatibility": "BACKWARD_TRANSITIVE"}`)
	c.do("POST /subjects/s/versions", avroRecord(``)).is(200, `{}`)
	c.do("POST /subjects/s/versions", avroRecord(`{"name":"a","type":"int","default":0}`)).is(200, `{}`)
	third := avroRecord(`{"name":"a","type":"int"}`)
	c.do("POST /compatibility/subjects/s/versions/latest", third).is(200, `{"is_compatible": true}`)
	c.do("POST /compatibility/subjects/s/versions?verbose=true", third).is(200, `{"is_compatible": false}`).get("messages.0")
	c.do("POST /subjects/s/versions", third).coded(409, 409)
	c.do("DELETE /config/s", "").is(200, `{"compatibilityLevel": "BACKWARD_TRANSITIVE"}`)

	c.do("PUT /mode", `{"mode": "READONLY"}`).is(200, `{"mode": "READONLY"}`)
	c.do("POST /subjects/s/versions", third).coded(422, 42205)
	c.do("DELETE /subjects/s", "").coded(422, 42205)
	c.do("PUT /mode/s", `{"mode": "IMPORT"}`).coded(422, 42205)
	c.do("PUT /mode/old", `{"mode": "IMPORT"}`).is(200, `{}`)
	c.do("POST /subjects/old/versions", `{"schema": "\"int\"", "id": 1}`).coded(422, 42205)
	c.do("POST /subjects/old/versions", `{"schema": "\"int\"", "id": 100, "version": 7}`).is(200, `{"id": 100, "version": 7}`)
	c.do("PUT /mode", `{"mode": "READWRITE"}`).is(200, `{}`)
	c.do("POST /subjects/s/versions", third).is(200, `{"id": 101, "version": 3}`)
}

func TestRoleReadsWhatItsTopicsSchemasReferTo(t *testing.T) {
	s := serveSecured(t)
	const order = `{"schemaType": "PROTOBUF", "schema": "import 'a/m.proto'; message O { optional M m = 1; }", "references": [{"name": "a/m.proto", "subject": "a/m.proto", "version": -1}]}`
	s.do("POST /subjects/mine-value/versions", order, s.admin).coded(422, 42201)
	s.do("POST /subjects/a%2Fm.proto/versions", `{"schemaType": "PROTOBUF", "schema": "message M {}"}`, s.admin).is(200, `{}`)
	s.do("GET /subjects/a%2Fm.proto/versions/1", "", s.limited).coded(403, 40301)
	s.do("POST /subjects/mine-value/versions", order, s.limited).coded(403, 40301)
	id := s.do("POST /subjects/mine-value/versions", order, s.admin).is(200, `{"references": [{"version": 1}]}`).get("id")

	s.do("POST /subjects/mine-value/versions", order, s.limited).is(200, `{"id": `+id+`}`)
	s.do("GET /subjects/a%2Fm.proto/versions/1?format=serialized", "", s.limited).is(200, `{"schema": "CgdkZWZhdWx0IgMKAU0="}`)
	s.do("GET /subjects/a%2Fm.proto/versions/1/referencedby", "", s.admin).is(200, `[`+id+`]`)
	s.do("DELETE /subjects/a%2Fm.proto", "", s.admin).coded(422, 42206)
	s.do("GET /subjects", "").coded(401, 40101)
}
