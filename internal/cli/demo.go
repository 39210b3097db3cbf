package cli

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/fanlog/fanlog/internal/cli/demo"
	"github.com/fanlog/fanlog/server"
)

// serveDemo runs a server with a shop's traffic.
func serveDemo(ctx context.Context, config server.Config) error {
	s, err := server.Start(ctx, config)
	if err != nil {
		return err
	}
	shop, err := demo.Open(context.WithoutCancel(ctx), s.Broker())
	if err != nil && ctx.Err() == nil {
		return errors.Join(err, s.Close())
	}
	trading, closeShop := context.WithCancel(ctx)
	var traffic sync.WaitGroup
	if err == nil {
		traffic.Go(func() {
			shop.Run(trading, func(err error) { config.Logger.Warn("a part of the demo has stopped", "error", err) })
		})
		config.Logger.Info("the demo shop is open", "console", cmp.Or(consoleURL(s, config), server.Off))
	}
	err = s.Wait()
	closeShop()
	traffic.Wait()
	return err
}

func consoleURL(s *server.Server, config server.Config) string {
	switch {
	case s.HTTPAddr() == "":
		return ""
	case config.TLSCert != "":
		return "https://" + s.HTTPAddr()
	}
	return "http://" + s.HTTPAddr()
}
