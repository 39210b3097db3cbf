package httpapi

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// adminRoutes returns a route for each administrative call that has one, unless Confluent's
// registry has the same, which then answers for both.
func adminRoutes() (routes []route) {
	for _, declaration := range admin.All() {
		spec := declaration.Describe()
		if spec.Route == "" || slices.ContainsFunc(confluentRoutes, func(r route) bool { return r.id == spec.ID }) {
			continue
		}
		r := bareRoute(spec.Route, spec.ID, spec.Summary, spec.In, spec.Out)
		r.global, r.local = spec.Is(admin.Global), spec.Is(admin.Local)
		switch {
		case spec.Is(admin.Creates):
			r.statuses = []int{http.StatusCreated}
		case spec.Is(admin.MayCreate):
			r.statuses = append(r.statuses, http.StatusCreated)
		}
		r.serve = func(c *call) error { return c.administer(declaration, spec) }
		routes = append(routes, r)
	}
	return routes
}

func (c *call) administer(declaration admin.Declaration, spec admin.Spec) error {
	request := admin.Request{
		Ctx: c.ctx, Broker: c.broker, Host: c.door.broker, Number: number, DescribeRole: describeRole,
		OnlyCreate: spec.Is(admin.MayCreate) && c.r.Header.Get("If-None-Match") == "*",
		IfMatch:    c.r.Header.Get("If-Match"),
	}
	for _, segment := range c.route.segments {
		if strings.HasPrefix(segment, "{") {
			request.Names = append(request.Names, c.param(strings.Trim(segment, "{.}")))
		}
	}
	if spec.Is(admin.Secret) {
		c.w.Header().Set("Cache-Control", "no-store")
	}
	request.Ctx = broker.TellMissedNodes(c.ctx, func(nodes []string) { c.w.Header().Set("Fanlog-Missed-Nodes", strings.Join(nodes, ",")) })
	out, err := declaration.AnswerHTTP(&request, c.decode)
	switch {
	case request.OnlyCreate && errors.Is(err, api.ErrExists), request.IfMatch != "" && errors.Is(err, api.ErrConfigMismatch):
		return statusError{err, http.StatusPreconditionFailed}
	case err != nil:
		return err
	case request.Created:
		c.status = http.StatusCreated
	case request.Tag != "":
		c.w.Header().Set("ETag", request.Tag)
	}
	return c.answer("application/json", out)
}

func describeRole(role api.Role) (api.Role, error) {
	compiled, err := access.CompileRole(role.Name, role.RoleConfig)
	if err != nil {
		return role, err
	}
	return compiled.Describe(), nil
}

func backup(c *call, _ nothing) (string, error) {
	if err := c.who.Administer("take a backup"); err != nil {
		return "", err
	}
	ctx, cancel := c.untilDrained()
	defer cancel()
	backup, err := c.door.broker.BeginBackup(ctx)
	if err != nil {
		return "", err
	}
	defer backup.Close()
	header := c.w.Header()
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Length", strconv.FormatInt(backup.Size(), 10))
	header.Set("Content-Disposition", `attachment; filename="fanlog.backup"`)
	header.Set("Cache-Control", "no-store")
	if err := backup.Send(ctx, c); err != nil {
		// The status has gone out, so only a body that is cut short can tell.
		c.door.Logger.Warn("a backup was cut short", "client", c.r.RemoteAddr, "error", err)
		_ = c.control.Flush() // or a client that has been sent little would see no answer at all
		panic(http.ErrAbortHandler)
	}
	return "", nil
}
