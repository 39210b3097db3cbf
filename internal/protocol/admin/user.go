package admin

import (
	"cmp"
	"errors"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// The calls on users and their tokens.
var (
	WhoAmI = declare[Nothing, jsonform.User]("whoAmI", "Describe the caller",
		"GET /whoami", "FL.WHOAMI",
		func(r *Request, _ Nothing) (api.User, error) { return r.accounts().WhoAmI(r.Ctx) }, Global)

	ListUsers = declareList[jsonform.UserList]("listUsers", "List the users",
		"GET /users", "FL.USER.LIST [page]",
		func(r *Request, page api.Page) ([]api.User, error) { return r.accounts().Users(r.Ctx, page) },
		func(user api.User) string { return user.Name }, Global)

	CreateUsers = declareRESP[jsonform.UserBatch, Nothing]("FL.USER.CREATE users",
		func(r *Request, users []api.UserConfig) (Nothing, error) {
			return done(r.accounts().CreateUsers(r.Ctx, users...))
		}, Global, Slow)

	PostUsers = declareHTTP[jsonform.NewUsers, jsonform.UserCount]("createUsers", "Create a user, or several at once",
		"POST /users", postUsers, Global, Slow, Creates)

	SetUsers = declare[jsonform.UserBatch, jsonform.UserCount]("setUsers", "Create or change several users at once",
		"PUT /users", "FL.USER.SET users",
		func(r *Request, users []api.UserConfig) (Nothing, error) {
			return done(r.accounts().SetUsers(r.Ctx, users...))
		}, Global, Slow).thenOverHTTP(countUsers)

	ShowUser = declare[Nothing, jsonform.User]("showUser", "Describe a user",
		"GET /users/{user}", "FL.USER.INFO user",
		func(r *Request, _ Nothing) (api.User, error) { return r.accounts().User(r.Ctx, r.name()) }, Global)

	PutUser = declareHTTP[jsonform.UserConfig, jsonform.User]("putUser", "Create a user, or change what is given",
		"PUT /users/{user}", putUser, Global, MayCreate)

	PatchUser = declareHTTP[jsonform.UserConfig, jsonform.User]("alterUser", "Change a user's role or password",
		"PATCH /users/{user}", patchUser, Global)

	DeleteUser = declare[Nothing, Nothing]("deleteUser", "Delete a user and end its logins",
		"DELETE /users/{user}", "FL.USER.DELETE user",
		func(r *Request, _ Nothing) (Nothing, error) { return done(r.accounts().DeleteUser(r.Ctx, r.name())) }, Global)

	CreateToken = declareRESP[string, jsonform.Token]("FL.TOKEN.CREATE user [label]",
		func(r *Request, label string) (api.Token, error) {
			return r.accounts().CreateToken(r.Ctx, r.name(), label)
		},
		Global)

	IssueToken = declare[jsonform.NewToken, jsonform.Token]("createToken", "Make a token, which is shown this once",
		"POST /users/{user}/tokens", "FL.TOKEN.ISSUE user [options]",
		func(r *Request, options api.TokenOptions) (api.Token, error) {
			return r.accounts().IssueToken(r.Ctx, r.name(), options)
		},
		Global, Creates, Secret)

	RevokeToken = declare[Nothing, Nothing]("revokeToken", "Revoke a token and end its logins",
		"DELETE /users/{user}/tokens/{id}", "FL.TOKEN.REVOKE user id",
		func(r *Request, _ Nothing) (Nothing, error) {
			return done(r.accounts().RevokeToken(r.Ctx, r.name(), r.Names[1]))
		}, Global)
)

func countUsers(_ *Request, in jsonform.UserBatch) (jsonform.UserCount, error) {
	return jsonform.UserCount{Count: len(in.Users)}, nil
}

func postUsers(r *Request, in jsonform.NewUsers) (int, error) {
	if in.Users == nil {
		in.Users = []jsonform.UserConfig{in.UserConfig}
	} else if in.UserConfig != (jsonform.UserConfig{}) {
		return 0, api.ErrInvalid.Withf("both users and the fields of one user are given: keep one or the other")
	}
	users, err := jsonform.API[[]api.UserConfig](in.Users)
	if err != nil {
		return 0, err
	}
	return len(users), r.accounts().CreateUsers(r.Ctx, users...)
}

func putUser(r *Request, change api.UserConfig) (api.User, error) {
	before, err := r.accounts().User(r.Ctx, r.name())
	r.Created = errors.Is(err, api.ErrNotFound)
	if err != nil && !r.Created {
		return before, err
	}
	return storeUser(r, before, change)
}

func patchUser(r *Request, change api.UserConfig) (api.User, error) {
	before, err := r.accounts().User(r.Ctx, r.name())
	if err != nil {
		return before, err
	}
	return storeUser(r, before, change)
}

// storeUser works out its answer, since the change may end the caller's own login.
func storeUser(r *Request, user api.User, change api.UserConfig) (api.User, error) {
	if change.Name != "" && change.Name != r.name() {
		return user, api.ErrInvalid.Withf("name %.256q differs from the one in the path: a user cannot be renamed, so leave it out", change.Name)
	}
	user.Name, change.Name = r.name(), r.name()
	user.Role = cmp.Or(change.Role, user.Role)
	user.HasPassword = user.HasPassword || change.Password != "" || change.PasswordHash != ""
	return user, r.accounts().SetUsers(r.Ctx, change)
}

// The calls on clients' connections.
var (
	ListConnections = declareList[jsonform.ConnectionList]("listConnections", "List who is connected",
		"GET /connections", "FL.CONNECTION.LIST [page]",
		func(r *Request, page api.Page) ([]api.Connection, error) {
			return r.accounts().Connections(r.Ctx, page)
		},
		func(c api.Connection) string { return c.ID }, Global)

	CloseConnection = declare[Nothing, Nothing]("closeConnection", "Close a connection",
		"DELETE /connections/{id}", "FL.CONNECTION.CLOSE id",
		func(r *Request, _ Nothing) (Nothing, error) {
			return done(r.accounts().CloseConnection(r.Ctx, r.name()))
		}, Global)
)
