package frozen

import (
	"time"

	"github.com/fanlog/fanlog/api"
)

func (s *story) addExpiringToken() {
	ok(s.Accounts().CreateUsers(ctx, api.UserConfig{Name: "visitor", Role: api.AdminRole}))
	must(s.Accounts().IssueToken(ctx, "visitor", api.TokenOptions{Label: "a day", ExpiresIn: 24 * time.Hour}))
}

func (i *interview) listAudit() {
	for _, e := range must(i.core.Namespace("").Accounts().Audit(ctx, api.AuditOptions{Limit: api.MaxPull})).Events {
		i.note(e, "audit")
	}
}
