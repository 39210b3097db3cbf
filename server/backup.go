package server

import (
	"context"
	"io"
)

// Backup writes all that the broker has acknowledged so far, in every namespace,
// for "fanlog restore" to read. The server goes on however slow the writer is.
func (s *Server) Backup(ctx context.Context, to io.Writer) (err error) {
	b := s.broker
	if s.node != nil {
		// A read proves that the node which this one follows has not been replaced.
		if _, err := s.Broker().Namespaces(ctx); err != nil {
			return err
		}
		b, err = s.node.CatchUp(ctx)
		if err != nil {
			return err
		}
	}
	return b.Shard().Backup(ctx, to)
}
