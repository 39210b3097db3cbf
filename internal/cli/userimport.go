package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// userImport holds the flags of "fanlog user import".
type userImport struct {
	role                               string
	update, tokens, noPassword, dryRun bool
}

// imported is what became of one user.
type imported struct {
	Name  string `json:"name"`
	Role  string `json:"role,omitempty"`
	Token string `json:"token,omitempty"`
}

func userImportCommand() *cobra.Command {
	var i userImport
	cmd := command("import [FILE]", `Create all the users of a file or stdin, or none.

The file is CSV with the columns name, role, and password or password_hash; or
JSON with those fields, as a list or one user a line. Each password takes the
broker a moment to hash, so for a large fleet use --tokens or certificates.

  fanlog user import staff.csv
  fanlog user import devices.csv --role device --tokens -o json`, func(s *session, args []string) error {
		input, err := open(s.ctx, strings.Join(args, ""))
		if err != nil {
			return err
		}
		defer input.Close()
		listed, err := readUsers(input)
		if err != nil {
			return fmt.Errorf("%s: %w", cmp.Or(strings.Join(args, ""), "stdin"), err)
		}
		users, err := i.check(listed)
		if err != nil {
			return err
		}
		return i.run(s, users)
	})
	aText.flag(cmd, &i.role, "role", "the role of the users for which the file names none")
	cmd.Flags().BoolVar(&i.update, "update", false, "change the users that exist, instead of refusing the file")
	cmd.Flags().BoolVar(&i.tokens, "tokens", false, "make a token for each user, and print them")
	cmd.Flags().BoolVar(&i.noPassword, "no-password", false, "accept users without a password, which log in by certificate")
	cmd.Flags().BoolVar(&i.dryRun, "dry-run", false, "only show how the file is read")
	return cmd
}

func (i *userImport) check(listed []listedUser) (users []jsonform.UserConfig, err error) {
	places := map[string]string{}
	for _, u := range listed {
		u.Role = cmp.Or(u.Role, i.role)
		err = access.CheckUser(api.UserConfig(u.UserConfig))
		switch {
		case err != nil:
		case places[u.Name] != "":
			err = fmt.Errorf("user %q is also at %s: keep one", u.Name, places[u.Name])
		case u.Role == "" && !i.update:
			err = fmt.Errorf("user %q has no role: give it one, or pass --role", u.Name)
		case u.Password+u.PasswordHash == "" && !i.update && !i.tokens && !i.noPassword:
			err = fmt.Errorf("user %q has no password: give it one, or pass --tokens or --no-password", u.Name)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", u.place, err)
		}
		places[u.Name], users = u.place, append(users, u.UserConfig)
	}
	return users, nil
}

func (i *userImport) run(s *session, users []jsonform.UserConfig) (err error) {
	request := admin.PostUsers.HTTP(jsonform.NewUsers{Users: users})
	if i.update {
		request = admin.SetUsers.HTTP(jsonform.UserBatch{Users: users})
	}
	if !i.dryRun {
		if _, err := call(s, request); err != nil {
			return err
		}
	}
	var done []imported
	for _, u := range users {
		var token jsonform.Token
		if i.tokens && !i.dryRun {
			token, err = call(s, admin.IssueToken.HTTP(jsonform.NewToken{Label: "imported"}, u.Name))
			if err != nil {
				// Those that were made are still printed, since nothing else can show them.
				err = fmt.Errorf("all users were stored, but those from %q on have no token: %w", u.Name, err)
				break
			}
		}
		done = append(done, imported{u.Name, u.Role, token.Secret})
	}
	document := struct {
		Users []imported `json:"users"`
	}{jsonform.List(done)}
	return cmp.Or(s.show(document, func(t *table) {
		if !i.tokens && !i.dryRun {
			t.row(fmt.Sprintf("users imported: %d", len(done)))
			return
		}
		t.row("NAME", "ROLE", "TOKEN")
		for _, u := range done {
			t.row(u.Name, u.Role, u.Token)
		}
	}), err)
}
