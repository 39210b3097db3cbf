package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func userCommand() *cobra.Command {
	tokens := family("token", "Make and revoke tokens: secrets that log in as a user", tokenCreateCommand(), tokenRevokeCommand())
	return family("user", "Manage who may log in",
		userCreateCommand(), userImportCommand(), userListCommand(), userShowCommand(), userAlterCommand(), userDeleteCommand(),
		tokens, userHashCommand())
}

func userCreateCommand() *cobra.Command {
	var user jsonform.UserConfig
	var password passwordFlags
	cmd := command("create USER", `Create a user, and ask for its password.

Once there is a user, every client must log in. So the first must be an admin.

  fanlog user create ana --role admin
  fanlog user create billing --role worker --password-stdin
  fanlog user create d1 --role device --no-password`, func(s *session, args []string) error {
		way, err := password.chosen(s.cmd, "no-password")
		user.Name = args[0]
		if err == nil && user.Role == "" {
			err = usagef(`--role is missing: give "admin", or one from "fanlog role list"`)
		}
		if err == nil {
			err = checkText(user.Name)
		}
		if err == nil && way != "no-password" {
			err = password.read(s.ctx, &user)
		}
		if err == nil {
			_, err = call(s, admin.PostUsers.HTTP(jsonform.NewUsers{UserConfig: user}))
		}
		if err != nil {
			return err
		}
		created := jsonform.User{Name: user.Name, Role: user.Role, HasPassword: way != "no-password", Tokens: []jsonform.Token{}}
		return s.say(created, "created user %q, with role %q", user.Name, user.Role)
	})
	aText.flag(cmd, &user.Role, "role", "the user's role")
	password.add(cmd)
	cmd.Flags().Bool("no-password", false, "let it log in by token or certificate only")
	return cmd
}

func userAlterCommand() *cobra.Command {
	var change jsonform.UserConfig
	var password passwordFlags
	cmd := command("alter USER", `Change a user's role or password. The change also applies to open connections.

  fanlog user alter ana --ask-password
  fanlog user alter d1 --role retired`, func(s *session, args []string) error {
		way, err := password.chosen(s.cmd, "ask-password")
		switch {
		case err != nil:
		case way != "":
			err = password.read(s.ctx, &change)
		case change.Role == "":
			err = usagef("there is nothing to change: give --role, --ask-password or --password-stdin")
		}
		if err != nil {
			return err
		}
		return say(s, admin.PatchUser.HTTP(change, args[0]), "changed user %q", args[0])
	})
	aText.flag(cmd, &change.Role, "role", "its new role")
	password.add(cmd)
	cmd.Flags().Bool("ask-password", false, "ask for a new password")
	return cmd
}

func userTable(t *table, users ...jsonform.User) {
	t.row("NAME", "ROLE", "PASSWORD", "TOKENS")
	for _, u := range users {
		t.row(u.Name, u.Role, map[bool]string{true: "yes", false: "no"}[u.HasPassword], len(u.Tokens))
	}
}

func userListCommand() *cobra.Command {
	return command("list [PREFIX]", `List the users.

  fanlog user list`, func(s *session, args []string) error {
		return showAll(s, admin.ListUsers.HTTP, args, func(t *table, list jsonform.UserList) { userTable(t, list.Users...) })
	})
}

func userShowCommand() *cobra.Command {
	return command("show USER", `Show a user, and the ids of its tokens.

  fanlog user show ana`, func(s *session, args []string) error {
		return show(s, admin.ShowUser.HTTP(none, args[0]), func(t *table, user jsonform.User) {
			userTable(t, user)
			if len(user.Tokens) > 0 {
				t.row()
				t.row("TOKEN", "LABEL", "CREATED", "EXPIRES")
			}
			for _, token := range user.Tokens {
				expires := "never"
				if !token.Expires.IsZero() {
					expires = token.Expires.Format(time.RFC3339)
				}
				t.row(token.ID, token.Label, token.Created.Format(time.RFC3339), expires)
			}
		})
	})
}

func userDeleteCommand() *cobra.Command {
	return deleteCommand("user", "its password and tokens, and ends its connections", `Delete a user and end its connections, after asking.

  fanlog user delete d1 --yes`, admin.DeleteUser.HTTP)
}

func tokenCreateCommand() *cobra.Command {
	var options jsonform.NewToken
	cmd := command("create USER", `Make a token and print it, which is the only time that it is shown.

  fanlog user token create billing --label deploy
  fanlog user token create ana --expires-in 8h`, func(s *session, args []string) error {
		return show(s, admin.IssueToken.HTTP(options, args[0]), func(t *table, token jsonform.Token) { t.row(token.Secret) })
	})
	aText.flag(cmd, &options.Label, "label", "what it is for")
	aDuration.flag(cmd, &options.ExpiresIn, "expires-in", "how long it lasts, if not for ever")
	return cmd
}

func tokenRevokeCommand() *cobra.Command {
	return command("revoke USER ID", `Revoke a token, and end the connections that use it.

"fanlog user show" lists the ids.

  fanlog user token revoke billing 3f9c01d27ab4`, func(s *session, args []string) error {
		return say(s, admin.RevokeToken.HTTP(none, args[0], args[1]), "revoked the token of user %q", args[0])
	})
}
