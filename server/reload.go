package server

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/declare"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// Check tells why a server would refuse a config, whatever its data folder holds and whichever ports are free.
// It opens no door, and changes nothing.
func Check(ctx context.Context, config Config) error {
	config.Logger = slog.New(slog.DiscardHandler)
	if err := check(ctx, config); err != nil {
		return err
	}
	if config.Memory {
		if err := rehearse(ctx, config); err != nil {
			return err
		}
	}
	if config.inCluster() {
		if _, _, err := planNode(config); err != nil {
			return err
		}
	}
	if _, err := loadCertificates(config); err != nil {
		return err
	}
	_, err := new(config.brokerOptions()).Check()
	return err
}

// Reload applies what has changed in a config's declarations, as a start would. A config that is refused changes
// nothing. The other settings, such as doors, limits and defaults, stay as they are: it logs those that differ.
func (s *Server) Reload(ctx context.Context, config Config) error {
	if config.emptyFile {
		return errEmptyFile
	}
	if err := Check(ctx, config); err != nil {
		return err
	}
	stale := differingKeys(&s.given, &config)
	// A default that the running broker does not have could not be gone back to.
	config.Node, config.TopicDefaults, config.QueueDefaults = s.given.Node, s.given.TopicDefaults, s.given.QueueDefaults
	report, err := s.declare(ctx, config.declaration())
	if err != nil {
		return err
	}
	logReport(s.logger, report)
	for _, key := range stale {
		s.logger.Warn("a setting has changed, and waits for a restart", "setting", key)
	}
	s.logger.Info("the configuration is reloaded", "changes", len(report.Changes))
	return nil
}

func (s *Server) declare(ctx context.Context, d declare.Declaration) (declare.Report, error) {
	if s.node == nil {
		return s.broker.Declare(ctx, d)
	}
	answer, err := s.node.sendDeclaration(ctx, d)
	switch {
	case err != nil:
		return answer.Report, fmt.Errorf("the leader has not applied it, so reload again: %w", err)
	case answer.Refusal != "":
		return answer.Report, api.ErrInvalid.Withf("%s", answer.Refusal)
	}
	return answer.Report, nil
}

// differingKeys names those of the file that only a start reads, and that differ between two configs.
func differingKeys(a, b *Config) (keys []string) {
	declared := jsonform.Fields(reflect.TypeFor[jsonform.Definitions]())
	differs := func(field string) bool {
		x, y := reflect.ValueOf(a).Elem().FieldByName(field), reflect.ValueOf(b).Elem().FieldByName(field)
		return x.IsValid() && !reflect.DeepEqual(x.Interface(), y.Interface())
	}
	for field := range reflect.TypeFor[file]().Fields() {
		key := field.Tag.Get("json")
		if differs(field.Name) && !slices.ContainsFunc(declared, func(d reflect.StructField) bool { return d.Name == key }) {
			keys = append(keys, key)
		}
	}
	if slices.ContainsFunc([]string{"TopicDefaults", "QueueDefaults", "SessionDefaults"}, differs) {
		keys = append(keys, "defaults")
	}
	return keys
}
