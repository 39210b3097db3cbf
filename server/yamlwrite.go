package server

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

// FormatDefinitions writes an export as a configuration file, which [ParseDefinitions] reads back.
// Only the placeholders of secrets are variables in it.
func FormatDefinitions(d api.Definitions) ([]byte, error) {
	document, err := json.Marshal(jsonform.From[jsonform.Definitions](d))
	if err != nil {
		return nil, err
	}
	tokens := json.NewDecoder(bytes.NewReader(document))
	tokens.UseNumber()
	root, err := nextNode(tokens, "")
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(root); err != nil {
		return nil, err
	}
	err = encoder.Close()
	return text.Bytes(), err
}

// nextNode turns a value of JSON into YAML, and keeps the order of its keys. Path has those above it, each after a dot.
func nextNode(tokens *json.Decoder, path string) (*yaml.Node, error) {
	token, err := tokens.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case json.Delim:
		return nextCollection(tokens, path, token == '{')
	case string:
		return textNode(token, secretPath.MatchString(path)), nil
	case json.Number:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: wordNumber(token, path)}, nil
	case bool:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.FormatBool(token)}, nil
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}, nil
}

func nextCollection(tokens *json.Decoder, path string, isMapping bool) (*yaml.Node, error) {
	node := &yaml.Node{Kind: yaml.SequenceNode}
	for tokens.More() {
		inner := path
		if isMapping {
			key, err := tokens.Token()
			if err != nil {
				return nil, err
			}
			inner, node.Content = path+"."+key.(string), append(node.Content, textNode(key.(string), false))
		}
		value, err := nextNode(tokens, inner)
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, value)
	}
	if isMapping {
		node.Kind = yaml.MappingNode
	} else if !slices.ContainsFunc(node.Content, func(item *yaml.Node) bool { return item.Kind != yaml.ScalarNode }) {
		node.Style = yaml.FlowStyle
	}
	_, err := tokens.Token() // the closing bracket
	return node, err
}

var (
	// secretPath goes by the place and not the text, or whoever may set any text could be sent another's secret.
	secretPath = regexp.MustCompile(`^\.(users\.password$|queues\.push\.(secret$|headers\.))`)
	plainText  = regexp.MustCompile(`^\w[\w./-]*$`)
	// oldBool is what the tools of YAML 1.1 take for true or false.
	oldBool = regexp.MustCompile(`^(?i:y|n|yes|no|on|off)$`)
	// plainLines survive in a literal block, and when an editor trims the ends of lines.
	plainLines = regexp.MustCompile(`^[!-~]([ -~]*[!-~])?(\n+[ -~]*[!-~])+\n?$`)
)

func textNode(text string, isVariable bool) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text, Style: yaml.DoubleQuotedStyle}
	if !isVariable {
		node.Value = strings.ReplaceAll(text, "${", "$${")
	}
	switch {
	case oldBool.MatchString(text):
	case plainText.MatchString(text):
		node.Style = 0 // the encoder still quotes what would pass for a number
	case plainLines.MatchString(text):
		node.Style = yaml.LiteralStyle
	case strings.Contains(text, `"`) && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }):
		node.Style = yaml.SingleQuotedStyle
	}
	return node
}

// wordNumber gives a size its unit.
func wordNumber(number json.Number, path string) string {
	list, name, _ := strings.Cut(strings.TrimPrefix(path, "."), ".")
	queue, topic := setting.Queue.Find(name), setting.Topic.Find(name)
	isSize := strings.HasSuffix(path, ".quotas.stored_bytes") || (list == "queues" && queue != nil && queue.Type == setting.Size) || (list == "topics" && topic != nil && topic.Type == setting.Size)
	if n, err := number.Int64(); isSize && err == nil && n > 0 {
		return jsonform.Size(n).String()
	}
	return number.String()
}
