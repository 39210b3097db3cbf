package declare

import (
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
)

var (
	placeholderText = regexp.MustCompile(`^\$\{(PASSWORD|PUSH_SECRET|PUSH_HEADER)_\w+\}$`)
	plainName       = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)
	notInVariable   = regexp.MustCompile(`[^A-Za-z0-9]+`)
)

// placeholder names the variable for a secret. A name that could be taken for another adds a checksum.
func placeholder(what string, names ...string) string {
	var parts []string
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == "" }) {
		part := strings.ToUpper(notInVariable.ReplaceAllString(name, "_"))
		if !plainName.MatchString(name) {
			part += fmt.Sprintf("_x%08x", crc32.ChecksumIEEE([]byte(name)))
		}
		parts = append(parts, part)
	}
	return "${" + what + "_" + strings.Join(parts, "__") + "}"
}

// hidePush puts placeholders in place of a push's secrets.
func hidePush(push api.Push, namespace, queue string) api.Push {
	if push.Secret != "" {
		push.Secret = placeholder("PUSH_SECRET", namespace, queue)
	}
	push.Headers = maps.Clone(push.Headers)
	for name := range push.Headers {
		push.Headers[name] = placeholder("PUSH_HEADER", namespace, queue, strings.ToLower(name))
	}
	return push
}

// refusePlaceholders keeps the text of an export from becoming a secret that anyone can guess.
func refusePlaceholders(secrets ...string) error {
	if i := slices.IndexFunc(secrets, placeholderText.MatchString); i >= 0 {
		return api.ErrInvalid.Withf("%s stands for a secret: put that in its place, or leave the setting out", secrets[i])
	}
	return nil
}

// fingerprint stands for schemas in what is remembered.
func fingerprint(versions []api.VersionDefinition) string {
	return fmt.Sprintf(`"%x"`, sha256.Sum256(fmt.Appendf(nil, "%#v", versions)))
}
