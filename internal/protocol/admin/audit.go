package admin

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// Audit is the call that reads the audit trail.
var Audit = declare[jsonform.AuditOptions, jsonform.AuditPage]("readAudit", "List administrative changes and refused logins",
	"GET /audit", "FL.AUDIT [options]",
	func(r *Request, options api.AuditOptions) (api.AuditPage, error) {
		return r.accounts().Audit(r.Ctx, options)
	}, Global)
