package admin

import (
	"errors"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// The calls on roles.
var (
	ListRoles = declareList[jsonform.RoleList]("listRoles", "List the roles",
		"GET /roles", "FL.ROLE.LIST [page]",
		func(r *Request, page api.Page) ([]api.Role, error) { return r.accounts().Roles(r.Ctx, page) },
		func(role api.Role) string { return role.Name }, Global)

	ShowRole = declare[Nothing, jsonform.Role]("showRole", "Describe a role",
		"GET /roles/{role}", "FL.ROLE.INFO role", showRole, Global)

	SetRole = declareRESP[jsonform.RoleConfig, Nothing]("FL.ROLE.SET role settings",
		func(r *Request, config api.RoleConfig) (Nothing, error) {
			return done(setRole(r, r.name(), config))
		}, Global)

	PostRole = declareHTTP[jsonform.Role, jsonform.Role]("createRole", "Create a role", "POST /roles", postRole, Global, Creates)

	PutRole = declareHTTP[jsonform.RoleSettings, jsonform.Role]("putRole", "Create or replace a role",
		"PUT /roles/{role}", putRole, Global, MayCreate)

	CheckAccess = declare[jsonform.AccessQuery, jsonform.AccessReport]("checkAccess", "Tell what a role may do, without doing it",
		"POST /access", "FL.ACCESS query",
		func(r *Request, query api.AccessQuery) (api.AccessReport, error) {
			return r.accounts().CheckAccess(r.Ctx, query)
		}, Global, Repeatable)

	DeleteRole = declare[Nothing, Nothing]("deleteRole", "Delete a role that no user has",
		"DELETE /roles/{role}", "FL.ROLE.DELETE role",
		func(r *Request, _ Nothing) (Nothing, error) { return done(r.accounts().DeleteRole(r.Ctx, r.name())) }, Global)
)

func showRole(r *Request, _ Nothing) (api.Role, error) {
	role, err := r.accounts().Role(r.Ctx, r.name())
	r.Tag = tagOf(jsonform.From[jsonform.RoleConfig](role.RoleConfig))
	return role, err
}

func setRole(r *Request, name string, config api.RoleConfig) error {
	return replace(r, "role", name, showRole, func() error { return r.accounts().SetRole(r.Ctx, name, config) })
}

func postRole(r *Request, role api.Role) (api.Role, error) {
	if _, err := r.accounts().Role(r.Ctx, role.Name); err == nil {
		return role, api.ErrExists.Withf("role %q already exists: alter it, or choose another name", role.Name)
	}
	return storeRole(r, role)
}

func putRole(r *Request, role api.Role) (api.Role, error) {
	if role.Name != "" && role.Name != r.name() {
		return role, api.ErrInvalid.Withf("name %.256q differs from the one in the path: a role cannot be renamed, so leave it out", role.Name)
	}
	role.Name = r.name()
	_, err := r.accounts().Role(r.Ctx, role.Name)
	r.Created = errors.Is(err, api.ErrNotFound)
	return storeRole(r, role)
}

// storeRole works out its answer if the change has taken the caller's own rights.
func storeRole(r *Request, role api.Role) (api.Role, error) {
	if err := setRole(r, role.Name, role.RoleConfig); err != nil {
		return role, err
	}
	if stored, err := r.accounts().Role(r.Ctx, role.Name); err == nil {
		return stored, nil
	}
	return r.DescribeRole(role)
}
