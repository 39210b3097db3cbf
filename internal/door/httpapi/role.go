package httpapi

import (
	"errors"
	"net/http"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/access"
	"github.com/fanlog/fanlog/internal/jsonform"
)

var roleRoutes = []route{
	newRoute("GET /roles", "listRoles", "List the roles", listRoles, global),
	newRoute("POST /roles", "createRole", "Create a role", createRole, global, answers(http.StatusCreated)),
	newRoute("GET /roles/{role}", "showRole", "Describe a role", getRole, global),
	newRoute("PUT /roles/{role}", "putRole", "Create or replace a role", putRole, global, answers(http.StatusOK, http.StatusCreated)),
	newRoute("DELETE /roles/{role}", "deleteRole", "Delete a role that no user has", deleteRole, global),
}

func listRoles(c *call, page jsonform.Page) (jsonform.RoleList, error) {
	roles, next, err := listPage(c, page, c.broker.Accounts().Roles, func(r api.Role) string { return r.Name })
	list := jsonform.FromRoleList(roles)
	list.NextCursor = next
	return list, err
}

func getRole(c *call, _ nothing) (jsonform.Role, error) {
	role, err := c.broker.Accounts().Role(c.ctx, c.param("role"))
	return jsonform.FromRole(role), err
}

func createRole(c *call, in jsonform.Role) (jsonform.Role, error) {
	if _, err := c.broker.Accounts().Role(c.ctx, in.Name); err == nil {
		return in, api.ErrExists.Withf("role %q already exists: alter it, or choose another name", in.Name)
	}
	return storeRole(c, in)
}

// roleSettings may have the name too, so that what a GET gives can be put back.
type roleSettings struct {
	Name string `json:"name,omitempty"`
	jsonform.RoleConfig
}

func putRole(c *call, in roleSettings) (jsonform.Role, error) {
	role := jsonform.Role{Name: c.param("role"), RoleConfig: in.RoleConfig}
	if in.Name != "" && in.Name != role.Name {
		return role, api.ErrInvalid.Withf("name %.256q differs from the one in the path: a role cannot be renamed, so leave it out", in.Name)
	}
	if _, err := getRole(c, nothing{}); errors.Is(err, api.ErrNotFound) {
		c.status = http.StatusCreated
	}
	return storeRole(c, role)
}

// storeRole works out its answer if the change has taken the caller's own rights.
func storeRole(c *call, in jsonform.Role) (jsonform.Role, error) {
	if err := c.broker.Accounts().SetRole(c.ctx, in.Name, in.RoleConfig.API()); err != nil {
		return in, err
	}
	if stored, err := c.broker.Accounts().Role(c.ctx, in.Name); err == nil {
		return jsonform.FromRole(stored), nil
	}
	role, err := access.CompileRole(in.Name, in.RoleConfig.API())
	if err != nil {
		return in, err
	}
	return jsonform.FromRole(role.Describe()), nil
}

func deleteRole(c *call, _ nothing) (nothing, error) {
	return nothing{}, c.broker.Accounts().DeleteRole(c.ctx, c.param("role"))
}
