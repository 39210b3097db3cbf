package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/fanlog/fanlog/internal/base/pemfile"
	"github.com/fanlog/fanlog/internal/cli/remote"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func addLoginFlags(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.String("token", "", "log in with this `token`; better, set FANLOG_TOKEN, which other users cannot see")
	flags.StringP("user", "u", "", "log in with this user `name`, or FANLOG_USER; the password comes from FANLOG_PASSWORD or a prompt")
	flags.String("ca", "", "trust the authorities in this PEM `file`; or set FANLOG_CA")
	flags.String("cert", "", "log in with the certificate in this PEM `file`; or set FANLOG_CERT")
	flags.String("cert-key", "", "the PEM `file` of the certificate's key, if it is in a separate file; or set FANLOG_CERT_KEY")
}

// login gives a client the credentials of the flags, or else of the variables.
func login(cmd *cobra.Command, client *remote.Client) error {
	flags, names := cmd.Flags(), []string{"ca", "cert", "cert-key"}
	// These two are one setting, so either flag beats both variables.
	if !flags.Changed("token") && !flags.Changed("user") {
		names = append(names, "token", "user")
	}
	if err := cmp.Or(readVariables(flags, names...), notBoth(cmd, "token", "user"), useTLS(cmd, client)); err != nil {
		return err
	}
	if flags.Changed("token") {
		return client.UseToken(cmd.Flag("token").Value.String())
	}
	user := cmd.Flag("user").Value.String()
	password, err := secretVariable("FANLOG_PASSWORD")
	switch {
	case !flags.Changed("user"):
		return nil
	case err != nil:
		return fmt.Errorf("FANLOG_PASSWORD: %w", err)
	case password != "":
	case !canAsk():
		return usagef("--user needs a password: set FANLOG_PASSWORD, or use a token")
	default:
		password, err = askSecret(cmd.Context(), "Password of "+user)
	}
	client.UsePassword(user, password)
	return err
}

func useTLS(cmd *cobra.Command, client *remote.Client) (err error) {
	ca, cert, key := cmd.Flag("ca").Value.String(), cmd.Flag("cert").Value.String(), cmd.Flag("cert-key").Value.String()
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	switch {
	case cert == "" && key != "":
		return usagef("--cert-key is the key of --cert: give that too")
	case ca == "" && cert == "":
		return nil
	case cert != "":
		pair, err := pemfile.KeyPair(cert, cmp.Or(key, cert))
		if err != nil {
			return fmt.Errorf("--cert and --cert-key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if ca != "" {
		config.RootCAs, err = pemfile.Authorities(ca)
		if err != nil {
			return fmt.Errorf("--ca: %w", err)
		}
	}
	return client.UseTLS(config)
}

func canAsk() bool { return isTerminal(os.Stdin) && isTerminal(os.Stderr) }

// askSecret reads a line from the terminal without showing it.
func askSecret(ctx context.Context, prompt string) (string, error) {
	terminal := int(os.Stdin.Fd())
	before, err := term.GetState(terminal)
	if err != nil {
		return "", err
	}
	fmt.Fprintf(os.Stderr, "%s: ", escape(prompt))
	defer fmt.Fprintln(os.Stderr)
	var secret []byte
	read := make(chan error, 1)
	go func() {
		var err error
		secret, err = term.ReadPassword(terminal)
		read <- err
	}()
	select {
	case err := <-read:
		return string(secret), err
	case <-ctx.Done():
		return "", errors.Join(ctx.Err(), term.Restore(terminal, before))
	}
}

func whoamiCommand() *cobra.Command {
	return command("whoami", `Show the user and role that you are logged in with.

  fanlog whoami --user ana`, func(s *session, _ []string) error {
		return show(s, admin.WhoAmI.HTTP(none), func(t *table, user jsonform.User) {
			t.say("%s, with role %s", cmp.Or(user.Name, "not logged in"), user.Role)
		})
	})
}
