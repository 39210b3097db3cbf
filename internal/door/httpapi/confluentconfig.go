package httpapi

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/registry"
)

// registryConfig also has those of Confluent's settings that would change what a subject means, to refuse them.
type registryConfig struct {
	jsonform.SchemaConfig
	Alias              string                     `json:"alias,omitempty"`
	CompatibilityGroup string                     `json:"compatibilityGroup,omitempty"`
	DefaultRuleSet     map[string]json.RawMessage `json:"defaultRuleSet,omitempty"`
	OverrideRuleSet    map[string]json.RawMessage `json:"overrideRuleSet,omitempty"`
}

// refusesInherited reports whether a subject without a setting of its own is to be refused.
func (c registryCall) refusesInherited(own bool) bool {
	return c.subject != "" && !own && !c.query.DefaultToGlobal
}

func showConfig(c registryCall, _ nothing) (jsonform.SchemaConfig, error) {
	settings, err := c.registry.Settings(c.ctx, c.subject)
	if err == nil && c.refusesInherited(settings.OwnConfig) {
		err = registry.NoSubjectConfig.For(api.ErrNotFound.Withf("subject %.256q has no settings of its own: set defaultToGlobal=true for those in force", c.subject))
	}
	return jsonform.FromSchemaConfig(settings.SchemaConfig), err
}

func setConfig(c registryCall, in registryConfig) (jsonform.SchemaConfig, error) {
	if in.Alias != "" || in.CompatibilityGroup != "" || !isBlank(in.DefaultRuleSet) || !isBlank(in.OverrideRuleSet) {
		return jsonform.SchemaConfig{}, registry.BadCompatibility.For(api.ErrInvalid.Withf("fanlog's registry has no aliases, compatibility groups or rules: leave them out"))
	}
	settings, err := c.registry.Settings(c.ctx, c.subject)
	if err := cmp.Or(err, in.Apply(&settings.SchemaConfig)); err != nil {
		return jsonform.SchemaConfig{}, err
	}
	return jsonform.FromSchemaConfig(settings.SchemaConfig), c.registry.SetConfig(c.ctx, c.subject, settings.SchemaConfig)
}

// resetConfig answers with the settings that have gone.
func resetConfig(c registryCall, _ nothing) (jsonform.SchemaConfig, error) {
	settings, err := c.registry.Settings(c.ctx, c.subject)
	if err == nil {
		err = c.registry.ResetConfig(c.ctx, c.subject)
	}
	return jsonform.FromSchemaConfig(settings.SchemaConfig), err
}

type registryMode struct {
	Mode registry.Mode `json:"mode" enum:"READWRITE,READONLY,READONLY_OVERRIDE,IMPORT"`
}

func showMode(c registryCall, _ nothing) (registryMode, error) {
	settings, err := c.registry.Settings(c.ctx, c.subject)
	if err == nil && c.refusesInherited(settings.OwnMode) {
		err = registry.NoSubjectMode.For(api.ErrNotFound.Withf("subject %.256q has no mode of its own: set defaultToGlobal=true for that in force", c.subject))
	}
	return registryMode{settings.Mode}, err
}

func setMode(c registryCall, in registryMode) (registryMode, error) {
	if in.Mode == "" {
		return in, registry.BadMode.For(api.ErrInvalid.Withf(`mode is missing: send {"mode": "READWRITE"}`))
	}
	in.Mode = registry.Mode(strings.ToUpper(string(in.Mode)))
	return in, c.registry.SetMode(c.ctx, c.subject, in.Mode, c.query.Force)
}

// resetMode answers with the mode that has gone.
func resetMode(c registryCall, _ nothing) (registryMode, error) {
	settings, err := c.registry.Settings(c.ctx, c.subject)
	if err == nil {
		err = c.registry.SetMode(c.ctx, c.subject, "", false)
	}
	return registryMode{settings.Mode}, err
}
