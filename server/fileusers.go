package server

import (
	"cmp"

	"go.yaml.in/yaml/v3"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/expand"
	"github.com/fanlog/fanlog/internal/machine/table/accounts"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/access"
)

type fileRoles map[string]api.RoleConfig

func (m *fileRoles) readNode(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return faultAt(node, `expected each role's name with its settings, as in "ops: {admin: true}"`)
	}
	pairs, err := pairsOf(node, 0)
	if err != nil {
		return err
	}
	*m = fileRoles{}
	for _, p := range pairs {
		var form jsonform.RoleConfig
		if err := decodeNode(p.value, &form); err != nil {
			return err
		}
		config, err := jsonform.API[api.RoleConfig](form)
		if err == nil {
			_, err = access.CompileRole(p.key.Value, config)
		}
		if err := cmp.Or(err, accounts.CheckReserved(p.key.Value, config.Admin)); err != nil {
			return atLine(p.key, err)
		}
		(*m)[p.key.Value] = config
	}
	return nil
}

type fileUsers []api.UserConfig

func (l *fileUsers) readNode(list *yaml.Node) error {
	if list.Kind != yaml.SequenceNode {
		return faultAt(list, `expected a list: start each entry with "- ", as in "- {name: ana, role: admin, password: ...}"`)
	}
	lines := map[string]int{}
	for _, node := range list.Content {
		user, err := readUser(resolve(node))
		if err != nil {
			return err
		}
		if line, ok := lines[user.Name]; ok {
			return faultAt(node, "%.200q is already declared on line %d: keep one", user.Name, line)
		}
		lines[user.Name], *l = node.Line, append(*l, user)
	}
	return nil
}

// readUser quotes none of an entry that is malformed, since YAML may have taken
// any part of it from a password.
func readUser(node *yaml.Node) (api.UserConfig, error) {
	var form jsonform.UserConfig
	if decodeNode(node, &form) != nil {
		return api.UserConfig{}, faultAt(node, "a user has the keys name, role, and password or password_hash, each once: check their spelling, and put quotes around a password or a hash")
	}
	for i := 0; i+1 < len(node.Content); i += 2 {
		if value := resolve(node.Content[i+1]); isNull(value) || value.Value == "" {
			return api.UserConfig{}, faultAt(node.Content[i], "this value is empty: put quotes around it if it starts with # or &, or leave its key out")
		}
	}
	if expand.LacksBraces(form.Password) {
		return api.UserConfig{}, faultAt(node, "this password names a variable without braces: write ${NAME}, or give password_hash if that text is the password")
	}
	if form.Role == "" {
		return api.UserConfig{}, faultAt(node, "this user has no role: give one, such as %q", api.AdminRole)
	}
	return api.UserConfig(form), atLine(node, access.CheckUser(api.UserConfig(form)))
}
