package frozen

import (
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
)

func (s *story) addExpiringToken() {
	ok(s.Accounts().CreateUsers(ctx, api.UserConfig{Name: "visitor", Role: api.AdminRole, Password: "for the first day"}))
	ok(s.core.Shard().Do(ctx, &machine.DeletePasswordOp{User: "visitor"}))
	must(s.Accounts().IssueToken(ctx, "visitor", api.TokenOptions{Label: "a day", ExpiresIn: 24 * time.Hour}))
}

func (i *interview) listAudit() {
	for _, e := range must(i.core.Namespace("").Accounts().Audit(ctx, api.AuditOptions{Limit: api.MaxPull})).Events {
		i.note(e, "audit")
	}
}
