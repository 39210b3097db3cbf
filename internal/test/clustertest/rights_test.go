package clustertest

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/fanlog/fanlog/api"
)

// guardedCalls can each be made again with the same answer.
var guardedCalls = []webCall{
	{http.MethodGet, "/whoami", nil},
	{http.MethodGet, "/users", nil},
	{http.MethodPost, "/publish/orders/probe", nil},
	{http.MethodPost, "/publish/elsewhere", nil},
	{http.MethodPost, "/ns/eu/publish/probe", nil},
	{http.MethodGet, "/topics/orders/partitions/0/messages", nil},
	{http.MethodGet, "/topics/longer/partitions/0/messages", nil},
	{http.MethodGet, "/queues/billing/messages", nil},
	{http.MethodGet, "/queues/audit/messages", nil},
	{http.MethodPut, "/queues/own-plain", object{"filters": []string{"orders/never"}}},
	{http.MethodPut, "/queues/own-small", object{"filters": []string{"orders/never"}, "max_messages": 1}},
	{http.MethodPost, "/groups/team-a/offsets/reset", object{"topics": []string{"orders"}, "to": "earliest"}},
	{http.MethodPost, "/groups/other/offsets/reset", object{"topics": []string{"orders"}, "to": "earliest"}},
}

var guardedFilters = []string{"orders/never", "commands/never", "$share/team-a/orders/never", "$share/other/orders/never", "$share/other/commands/never"}

// rights lists what each login may do, by trying it.
func (c *cluster) rights(logins []login) listing {
	found := listing{}
	for _, who := range logins {
		calls, filters := guardedCalls, guardedFilters
		if errors.Is(c.requestAs(who, 0, http.MethodGet, "/whoami", nil, nil), api.ErrUnauthenticated) {
			calls, filters = calls[:1], filters[:1] // or it would be turned away for too many failures
		}
		for _, r := range calls {
			found[fmt.Sprint(who, " ", r.method, " ", r.path)] = c.verdict(c.send(who, r))
		}
		for _, filter := range filters {
			options := keptSession(who, "probe-"+who.user).SetCleanSession(true)
			found[fmt.Sprint(who, " SUBSCRIBE ", filter)] = c.verdict(c.visit(options, func(m *mqttClient) error {
				if err := m.subscribe(filter, 0); err != nil {
					return err
				}
				return finish(m.Unsubscribe(filter))
			}))
		}
		for _, name := range []string{"own-plain", "own-small"} { // for the next to create
			must(c.t, unless(c.admin.DeleteQueue(c.t.Context(), name, api.DeleteQueueOptions{}), api.ErrNotFound))
		}
	}
	return found
}

func (c *cluster) verdict(err error) string {
	switch {
	case errors.Is(err, api.ErrForbidden):
		return "forbidden"
	case errors.Is(err, api.ErrUnauthenticated), errors.Is(err, packets.ErrorRefusedBadUsernameOrPassword):
		return "not logged in"
	}
	must(c.t, err)
	return "allowed"
}
