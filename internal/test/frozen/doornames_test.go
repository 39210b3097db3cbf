package frozen

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/fanlog/fanlog/fanlogtest"
	"github.com/fanlog/fanlog/server"
)

// respNames lists each command with its arguments.
func respNames(t *testing.T) (lines []string) {
	c := redis.NewClient(&redis.Options{Addr: fanlogtest.NewServer(t, server.Config{}).RESPAddr()})
	defer c.Close()
	for _, docs := range must(c.Do(t.Context(), "COMMAND", "DOCS").Result()).(map[any]any) {
		lines = append(lines, docs.(map[any]any)["summary"].(string))
	}
	return lines
}

// httpNames lists the routes of the OpenAPI document, and the fields of its schemas.
func httpNames(t *testing.T) (lines []string) {
	response := must(http.Get("http://" + fanlogtest.NewServer(t, server.Config{}).HTTPAddr() + "/openapi.json")) //nolint:bodyclose // must hides it
	defer response.Body.Close()
	var document struct {
		Paths      map[string]map[string]operation
		Components struct{ Schemas map[string]*schema }
	}
	ok(json.NewDecoder(response.Body).Decode(&document))

	for route, methods := range document.Paths {
		for method, op := range methods {
			head := route + " " + strings.ToUpper(method)
			lines = append(lines, head+" is "+op.OperationID)
			if !strings.HasPrefix(route, "/ns/{namespace}/") {
				lines = append(lines, op.describe(head)...)
			}
		}
	}
	for name, s := range document.Components.Schemas {
		for field, of := range s.Properties {
			lines = append(lines, fmt.Sprintf("%s.%s %v", name, field, of))
		}
	}
	return lines
}

type operation struct {
	OperationID string
	Parameters  []struct {
		Name, In string
		Schema   *schema
	}
	RequestBody body
	Responses   map[string]body
}

type body struct {
	Content map[string]struct{ Schema *schema }
}

func (op operation) describe(head string) (lines []string) {
	for _, p := range op.Parameters {
		if p.In != "path" {
			lines = append(lines, fmt.Sprintf("%s %s %s %v", head, p.In, p.Name, p.Schema))
		}
	}
	for mediaType, content := range op.RequestBody.Content {
		lines = append(lines, fmt.Sprintf("%s takes %s %v", head, mediaType, content.Schema))
	}
	delete(op.Responses, "default") // always a Problem
	for status, response := range op.Responses {
		for mediaType, content := range response.Content {
			lines = append(lines, fmt.Sprintf("%s answers %s %s %v", head, status, mediaType, content.Schema))
		}
	}
	return lines
}

type schema struct {
	Ref                  string `json:"$ref"`
	Type                 any    // a name, or a list of them
	Items                *schema
	AnyOf                []*schema
	Properties           map[string]*schema
	AdditionalProperties json.RawMessage
}

func (s *schema) String() string {
	var values schema
	switch {
	case s.Ref != "":
		return path.Base(s.Ref)
	case s.Items != nil:
		return "list of " + s.Items.String()
	case s.AnyOf != nil:
		return fmt.Sprint("one of ", s.AnyOf)
	case json.Unmarshal(s.AdditionalProperties, &values) == nil:
		return "map of " + values.String()
	case s.Type == nil:
		return "anything"
	}
	return fmt.Sprint(s.Type)
}
