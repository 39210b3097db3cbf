package server

import (
	"crypto/rand"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fanlog/fanlog/internal/base/expand"
)

// Variables are expanded once the file is parsed, so that no value is ever read as YAML.
// Meanwhile their braces are hidden, or they would end a mapping such as {password: ${P}}.

// hideBraces returns the text to parse, and what puts the braces back in its values.
func hideBraces(text string) (hidden string, restore *strings.Replacer) {
	opening, closing := rand.Text(), rand.Text()
	return expand.Reference.ReplaceAllString(text, "$$"+opening+"${1}"+closing), strings.NewReplacer(opening, "{", closing, "}")
}

// expandNodes expands the keys and values under a node.
func expandNodes(node *yaml.Node, restore *strings.Replacer) error {
	for _, child := range node.Content {
		if err := expandNodes(child, restore); err != nil {
			return err
		}
	}
	if node.Kind != yaml.ScalarNode {
		return nil
	}
	value, err := expand.Variables(restore.Replace(node.Value))
	if value != node.Value {
		node.Value, node.Style = value, node.Style|yaml.DoubleQuotedStyle
	}
	return atLine(node, err)
}

// unexpandedPasswords returns, by user, the passwords that are written with a variable.
func unexpandedPasswords(data []byte) (passwords map[string]string) {
	var plain struct {
		Users []struct{ Name, Password string }
	}
	// A file that needs its variables to be read at all was never read without them.
	if text, err := toUTF8(data); err != nil || yaml.Unmarshal([]byte(text), &plain) != nil {
		return nil
	}
	for _, user := range plain.Users {
		if !strings.Contains(user.Password, "${") {
			continue
		}
		if passwords == nil {
			passwords = map[string]string{}
		}
		passwords[user.Name] = user.Password
	}
	return passwords
}

// filePath is a path that may start with ~.
type filePath string

func (p *filePath) UnmarshalText(text []byte) error {
	path, err := expand.Home(string(text))
	*p = filePath(path)
	return err
}

// dataPath is a filePath for which a bare ~ is refused: as YAML's null it would mean ./data.
type dataPath filePath

func (p *dataPath) UnmarshalText(text []byte) error { return (*filePath)(p).UnmarshalText(text) }
