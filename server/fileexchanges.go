package server

import (
	"go.yaml.in/yaml/v3"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

type fileExchanges []Exchange

func (l *fileExchanges) readNode(node *yaml.Node) error {
	type entry struct {
		identity
		jsonform.ExchangeConfig
		Bindings []jsonform.Binding `json:"bindings"`
	}
	return eachDeclared(node, func(e *entry) *identity { return &e.identity }, func(e entry, line int) error {
		x := Exchange{Namespace: e.Namespace, Name: e.Name, Config: api.ExchangeConfig(e.ExchangeConfig), line: line}
		for _, b := range e.Bindings {
			x.Bindings = append(x.Bindings, api.Binding(b))
		}
		*l = append(*l, x)
		return nil
	})
}
