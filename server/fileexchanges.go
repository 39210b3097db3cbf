package server

import (
	"go.yaml.in/yaml/v3"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

type fileExchanges []Exchange

type exchangeEntry struct {
	identity
	jsonform.ExchangeConfig
	Bindings []jsonform.Binding `json:"bindings"`
}

func (l *fileExchanges) readNode(node *yaml.Node) error {
	return eachDeclared(node, func(e *exchangeEntry) *identity { return &e.identity }, func(e exchangeEntry, line int) error {
		x := Exchange{Namespace: e.Namespace, Name: e.Name, Config: api.ExchangeConfig(e.ExchangeConfig), line: line}
		for _, b := range e.Bindings {
			x.Bindings = append(x.Bindings, api.Binding(b))
		}
		*l = append(*l, x)
		return nil
	})
}
