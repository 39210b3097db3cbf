package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// pull holds the flags of "fanlog pull".
type pull struct {
	options  jsonform.PullOptions
	complete bool
}

func pullCommand() *cobra.Command {
	var p pull
	cmd := command("pull QUEUE", `Print a queue's next messages, and put them back unless told to complete them.

A message that is put back keeps its place and its attempts. One is completed
only after it has been printed. A queue with nothing to give is no error.

  fanlog pull billing
  fanlog pull billing --complete --limit 100 --wait 10s -o json
  fanlog pull images --complete -o raw > cat.png`, p.run)
	cmd.Annotations = printsValues
	cmd.Flags().BoolVar(&p.complete, "complete", false, "complete the messages once they are printed")
	aPositive.flag(cmd, &p.options.Limit, "limit", "the most messages to take (default 1)")
	aDuration.flag(cmd, &p.options.Wait, "wait,w", "how long to wait for the first one")
	aText.flag(cmd, &p.options.Filter, "filter", "set an endpoint's filter first; asks if that discards a backlog")
	return confirming(cmd)
}

func (p *pull) run(s *session, args []string) error {
	if p.options.Filter != "" {
		if err := s.confirmQueueChange(args[0], jsonform.QueueConfig{Filters: []string{p.options.Filter}}); err != nil {
			return err
		}
	}
	queue := s.client.Queue(args[0])
	p.options.Consumer = "pull-" + strings.ToLower(rand.Text()[:10])
	deliveries, err := p.take(s, queue)
	settling := context.WithoutCancel(s.ctx)
	// Leaving frees an exclusive queue at once. Should it fail, a lease's time does the same.
	defer func() { _ = queue.Leave(settling, p.options.Consumer) }()
	if err != nil {
		return err
	}
	printErr := p.print(s, deliveries)
	if len(deliveries) == 0 {
		noteNothingPulled(s, queue)
		return printErr
	}
	receipts := make([]api.Receipt, len(deliveries))
	for i, d := range deliveries {
		receipts[i] = d.Receipt
	}
	if p.complete && printErr == nil {
		if err := s.acrossFailover(settling, func() error { return queue.Complete(settling, receipts...) }); err != nil {
			return fmt.Errorf("what was printed may be delivered again: %w", err)
		}
		return nil
	}
	released := s.acrossFailover(settling, func() error { return queue.Release(settling, receipts...) })
	if err := cmp.Or(printErr, released); err != nil {
		return err
	}
	if s.format == formatText {
		note("put %s back: pass --complete to finish what you pull", plural.Count(len(deliveries), "message"))
	}
	return nil
}

// take goes on waiting after a failover. What a pull whose answer was lost had
// leased comes back when its lease runs out.
func (p *pull) take(s *session, queue api.Queue) (deliveries []api.Delivery, _ error) {
	options := p.options.API()
	end := time.Now().Add(options.Wait)
	err := s.acrossFailover(s.ctx, func() (err error) {
		deliveries, err = queue.Pull(s.ctx, options)
		options.Wait = max(time.Until(end), 0)
		return err
	})
	return deliveries, err
}

func (p *pull) print(s *session, deliveries []api.Delivery) error {
	switch {
	case s.format == formatJSON:
		return s.json(jsonform.FromDeliveries(deliveries))
	case s.format == formatRaw && p.options.Limit <= 1 && len(deliveries) == 1:
		return s.value(deliveries[0].Value)
	}
	for _, d := range deliveries {
		if err := s.message(jsonform.FromRecord(d.Record)); err != nil {
			return err
		}
	}
	return nil
}

func noteNothingPulled(s *session, queue api.Queue) {
	if s.format == formatJSON {
		return
	}
	info, err := queue.Info(s.ctx)
	switch {
	case info.Paused:
		note(`queue %q is paused: resume it with "fanlog queue resume"`, queue.Name())
	case err == nil && info.Counts.Unfinished() == 0:
		note("queue %q is empty", queue.Name())
	default:
		note(`queue %q has nothing to give now: "fanlog queue peek" shows what it holds`, queue.Name())
	}
}
