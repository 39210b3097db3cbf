package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/registry"
)

func schemaCommand() *cobra.Command {
	return family("schema", "Manage schemas, whose subjects are topics",
		schemaRegisterCommand(), schemaCheckCommand(), schemaListCommand(), schemaShowCommand(), schemaConfigCommand(), schemaDeleteCommand())
}

// sourceFlags holds what a schema has beside its text.
type sourceFlags struct {
	kind       string
	references []string
}

func (f *sourceFlags) add(cmd *cobra.Command) {
	oneOf("json", "avro", "protobuf").add(cmd, "type", "the schema's type (by default avro for a .avsc file, protobuf for a .proto, and else json)", func(kind string) { f.kind = kind })
	aText.list(cmd, &f.references, "reference", "NAME=SUBJECT or NAME=SUBJECT@VERSION: another schema, which this one calls NAME")
}

var referenceForm = regexp.MustCompile(`^([^=]+)=(.+?)(?:@([0-9]{1,9}))?$`)

// read reads the file that follows the subject, or else stdin.
func (f *sourceFlags) read(s *session, args []string) (jsonform.NewSchema, error) {
	byEnding := map[string]string{".avsc": "avro", ".proto": "protobuf"}[strings.ToLower(filepath.Ext(strings.Join(args[1:], "")))]
	source := jsonform.NewSchema{Type: api.SchemaType(strings.ToUpper(cmp.Or(f.kind, byEnding)))}
	for _, text := range f.references {
		parts := referenceForm.FindStringSubmatch(text)
		if parts == nil {
			return source, usagef("--reference cannot be %q: write NAME=SUBJECT or NAME=SUBJECT@VERSION", text)
		}
		version, _ := strconv.Atoi(parts[3]) // 0 if there is none
		source.References = append(source.References, jsonform.SchemaReference{Name: parts[1], Subject: parts[2], Version: cmp.Or(version, api.Latest)})
	}
	input, err := open(s.ctx, strings.Join(args[1:], ""))
	if err != nil {
		return jsonform.NewSchema{}, err
	}
	defer input.Close()
	text, err := readText(input)
	// One that is not JSON stays as it is, so that the refusal has the right line.
	if trimmed := strings.TrimSpace(text); json.Valid([]byte(trimmed)) {
		text = trimmed
	}
	source.Schema = jsonform.SchemaText(text)
	return source, err
}

// versionOf words a version for a path, where none means the latest.
func versionOf(version int) string { return valueOr(&version, "latest") }

var aVersion = kind[int]{name: "n", parse: func(text string) (int, error) {
	if text == "latest" {
		return 0, nil
	}
	return parsePositive(text)
}}

func schemaRegisterCommand() *cobra.Command {
	var flags sourceFlags
	cmd := command("register SUBJECT [FILE]", `Add a version of a subject's schema, from a file or stdin.

A subject is a topic, and covers the topics under it. One named orders-value
also covers orders. Publishes are checked only once "fanlog schema config" has
turned that on.

  fanlog schema register orders order.schema.json
  fanlog schema register orders-value order.proto --reference money.proto=money
  fanlog schema config orders --validate`, func(s *session, args []string) error {
		body, err := flags.read(s, args)
		if err != nil {
			return err
		}
		return show(s, admin.PostSchema.HTTP(body, args[0]), func(t *table, schema jsonform.Schema) {
			t.say("registered as version %d of subject %q, with id %d", schema.Version, schema.Subject, schema.ID)
		})
	})
	flags.add(cmd)
	return cmd
}

func schemaCheckCommand() *cobra.Command {
	var version int
	var flags sourceFlags
	cmd := command("check SUBJECT [FILE]", `Check that a schema is compatible, without registering it. Fail if it is not.

  fanlog schema check orders order.schema.json`, func(s *session, args []string) error {
		body, err := flags.read(s, args)
		if err != nil {
			return err
		}
		check, err := call(s, admin.CheckSource.HTTP(body, args[0], versionOf(version)))
		if err != nil {
			return err
		}
		if check.IsCompatible || s.format == formatJSON {
			err = s.say(check, "the schema is compatible")
		}
		if !check.IsCompatible {
			return fmt.Errorf("the schema is not compatible: %s", strings.Join(check.Messages, "; "))
		}
		return err
	})
	aVersion.flag(cmd, &version, "version", "the version to compare with (default latest)")
	flags.add(cmd)
	return cmd
}

func schemaListCommand() *cobra.Command {
	return command("list [SUBJECT]", `List the subjects, or the versions of one.

  fanlog schema list
  fanlog schema list orders -o json`, func(s *session, args []string) error {
		if len(args) == 1 {
			return show(s, admin.ListVersions.HTTP(none, args[0]), func(t *table, versions []int) { t.row(joinNumbers(versions)) })
		}
		subjects, err := call(s, admin.ListSubjects.HTTP(none))
		if err != nil {
			return err
		}
		return s.showEach(subjects, subjects, func(subject string) ([]any, error) {
			versions, err := call(s, admin.ListVersions.HTTP(none, subject))
			return []any{subject, joinNumbers(versions)}, err
		}, "SUBJECT", "VERSIONS")
	})
}

func joinNumbers(numbers []int) string { return strings.Trim(fmt.Sprint(numbers), "[]") }

func schemaShowCommand() *cobra.Command {
	var version, id int
	cmd := command("show [SUBJECT]", `Print a schema.

  fanlog schema show orders
  fanlog schema show orders --version 2
  fanlog schema show --id 7 -o json`, func(s *session, args []string) error {
		if (id == 0) == (len(args) == 0) {
			return usagef("say which schema, with either a subject or --id")
		}
		if err := notBoth(s.cmd, "id", "version"); err != nil {
			return err
		}
		request := admin.ShowSchema.HTTP(none, strconv.Itoa(id))
		if id == 0 {
			request = admin.ShowVersion.HTTP(none, args[0], versionOf(version))
		}
		schema, err := call(s, request)
		switch {
		case err != nil:
			return err
		case s.format == formatJSON:
			return s.json(schema)
		}
		return s.value(escapeJSON([]byte(strings.TrimSuffix(schema.Schema, "\n") + "\n")))
	})
	aVersion.flag(cmd, &version, "version", "the version (default latest)")
	aPositive.flag(cmd, &id, "id", "the schema's id, in place of a subject")
	return cmd
}

func schemaConfigCommand() *cobra.Command {
	var change jsonform.SchemaConfig
	var validate bool
	cmd := command("config [SUBJECT]", `Show or change a subject's settings, or the defaults for all subjects.

Backward asks that old values fit a new schema, forward that new values fit the
old one, and full asks both. Those ending in _transitive ask it of every version.

  fanlog schema config orders
  fanlog schema config orders --validate --compatibility full
  fanlog schema config orders --validate=false`, func(s *session, args []string) error {
		if s.cmd.Flags().Changed("validate") {
			change.Validate = &validate
		}
		read, alter := admin.ShowSchemaConfig, admin.AlterSchemaConfig
		if len(args) == 0 {
			read, alter = admin.ShowSchemaDefaults, admin.AlterSchemaDefaults
		}
		request := alter.HTTP(change, args...)
		if isZero(change) {
			request = read.HTTP(none, args...)
		}
		return show(s, request, func(t *table, config jsonform.SchemaConfig) {
			t.row("compatibility", strings.ToLower(config.Compatibility))
			t.row("validate", valueOr(config.Validate, "false"))
		})
	})
	oneOf(registry.Compatibilities...).
		add(cmd, "compatibility", "how a new version must be compatible", func(mode api.Compatibility) { change.Compatibility = string(mode) })
	cmd.Flags().BoolVar(&validate, "validate", false, "refuse a publish whose value does not fit the latest version")
	return cmd
}

func schemaDeleteCommand() *cobra.Command {
	var version int
	cmd := command("delete SUBJECT", `Delete one version of a subject, or the whole subject after asking.

  fanlog schema delete orders --version 1
  fanlog schema delete orders --yes`, func(s *session, args []string) error {
		if s.cmd.Flags().Changed("version") {
			return show(s, admin.DeleteAndNameVersion.HTTP(none, args[0], versionOf(version)), func(t *table, deleted int) {
				t.say("deleted version %d of subject %q", deleted, args[0])
			})
		}
		if err := s.confirm("deleting subject %q discards all of its versions", args[0]); err != nil {
			return err
		}
		return show(s, admin.DeleteSubject.HTTP(none, args[0]), func(t *table, deleted []int) {
			t.say("deleted subject %q, with %s", args[0], plural.Count(len(deleted), "version"))
		})
	})
	aVersion.flag(cmd, &version, "version", "only this version, or latest")
	return confirming(cmd)
}
