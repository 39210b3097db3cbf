package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// passwordFlags are the ways to give a user a password. Without any, it is asked for.
type passwordFlags struct {
	stdin      bool
	text, hash string
}

func (p *passwordFlags) add(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&p.stdin, "password-stdin", false, "read the password from stdin")
	cmd.Flags().StringVar(&p.text, "password", "", "the password as `text`, which other users of this machine can see")
	cmd.Flags().StringVar(&p.hash, "password-hash", "", "an Argon2id or bcrypt `hash` of the password")
}

// chosen refuses more than one way, among these and one other flag.
func (*passwordFlags) chosen(cmd *cobra.Command, other string) (flag string, err error) {
	for _, name := range []string{"password-stdin", "password", "password-hash", other} {
		switch f := cmd.Flag(name); {
		case !f.Changed || (f.Value.Type() == "bool" && f.Value.String() == "false"):
		case flag != "":
			return "", notBoth(cmd, flag, name)
		case f.Value.String() == "":
			return "", usagef("--%s is empty: give one, or leave the flag out", name)
		default:
			flag = name
		}
	}
	return flag, nil
}

func (p *passwordFlags) read(ctx context.Context, user *jsonform.UserConfig) (err error) {
	user.Password, user.PasswordHash = p.text, p.hash
	if p.text == "" && p.hash == "" {
		user.Password, err = newPassword(ctx, p.stdin)
	}
	if err == nil && !utf8.ValidString(user.Password) {
		err = errors.New("the password is not UTF-8: check the encoding of your terminal or file")
	}
	return err
}

func newPassword(ctx context.Context, fromStdin bool) (password string, err error) {
	switch {
	case fromStdin && !isTerminal(os.Stdin):
		err = eachLine(interruptible(ctx, os.Stdin), func(number int, line []byte) error {
			if password != "" {
				return fmt.Errorf("stdin has more text on line %d: give the password alone", number)
			}
			password = string(line)
			return nil
		})
	case !canAsk():
		return "", usagef("there is no terminal to ask for the password: pipe it in, with --password-stdin")
	default:
		var again string
		password, err = askSecret(ctx, "New password")
		if err == nil {
			again, err = askSecret(ctx, "Once more")
		}
		if err == nil && again != password {
			err = errors.New("the two passwords differ: nothing was changed")
		}
	}
	if err == nil && password == "" {
		err = errors.New("the password is empty: give one")
	}
	return password, err
}

func userHashCommand() *cobra.Command {
	return &cobra.Command{
		Use: "hash", Short: "Print the hash of a password, for password_hash in a file", Args: arguments,
		Long:    "Print the hash of a password, which is asked for or read from stdin. It needs no broker.",
		Example: "  fanlog user hash",
		RunE: func(cmd *cobra.Command, _ []string) error {
			out, err := newOutput(cmd, os.Stdout)
			if err != nil {
				return err
			}
			password, err := newPassword(cmd.Context(), true)
			if err != nil {
				return err
			}
			if len(password) > access.MaxPasswordBytes {
				return fmt.Errorf("the password is past the limit of %d bytes: shorten it", access.MaxPasswordBytes)
			}
			hash := string(access.HashPassword(password))
			return out.say(jsonform.UserConfig{PasswordHash: hash}, "%s", hash)
		},
	}
}
