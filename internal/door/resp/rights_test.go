package resp

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
)

func TestConsumeAddsOnlyTheCommandsThatPullSettleAndLook(t *testing.T) {
	added := strings.Fields(`CONSUMER.EXISTS CONSUMER.INFO CONSUMER.TOPICS.GET CONSUMER.CONCURRENCY.OK
		MSG.PULL MSG.COMPLETE MSG.FAIL MSG.COUNTS MSG.KEYS MSG.LIST.JSON FL.PULL FL.AWAIT FL.TIE FL.LEAVE FL.COMPLETE FL.FAIL FL.RELEASE FL.EXTEND
		FL.QUEUE.OPEN FL.QUEUE.ENSURE FL.QUEUE.INFO FL.QUEUE.BROWSE FL.QUEUE.TENANTS FL.QUEUE.ERRORS`)
	s := openSecured(t)
	must(t, s.api.Accounts().SetRole(t.Context(), "limited", api.RoleConfig{Consume: []string{"mine"}, Subscribe: api.Rule{Default: api.Allow}}))
	for _, line := range accessTable[owners] {
		name := strings.Fields(line)[0]
		isOnQueue := slices.ContainsFunc([]string{"CONSUMER.", "MSG.", "FL.QUEUE.", "FL.EXCHANGE.BIND"}, func(family string) bool { return strings.HasPrefix(name, family) })
		allowed := slices.Contains(added, name) && !strings.Contains(line, "PUBLISH")
		if !isOnQueue && !allowed {
			continue
		}
		if err := s.try(s.limited, line, "mine").Err(); errors.Is(err, api.ErrForbidden) == allowed {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestMonitorAddsOnlyTheStatusOfAllNamespacesAndOfTheCluster(t *testing.T) {
	s := openSecured(t)
	must(t, s.api.Accounts().SetRole(t.Context(), "limited", api.RoleConfig{Monitor: true}))
	for _, line := range slices.Concat(accessTable[owners], accessTable[admins]) {
		if err := s.try(s.limited, line, "mine").Err(); errors.Is(err, api.ErrForbidden) == (line == "FL.CLUSTER.STATUS" || strings.HasPrefix(line, "FL.HISTORY ")) {
			t.Errorf("%s: got %v", line, err)
		}
	}
	admitted(t, "monitor", s.try(s.limited, "FL.STATUS theirs", "mine"))
}
