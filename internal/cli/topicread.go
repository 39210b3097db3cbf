package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/cli/remote"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

const (
	readPage = 1000
	readWait = 20 * time.Second
	// growthCheck is how often a follower looks for new partitions.
	growthCheck = 2 * time.Second
)

// errEnough ends a read that has reached its limit.
var errEnough = errors.New("the limit is reached")

// read holds the flags and the progress of "fanlog topic read".
type read struct {
	query     jsonform.ReadQuery
	partition *int
	follow    bool
	limit     int

	s       *session
	topic   string
	printed struct {
		sync.Mutex
		count int
	}
}

func topicReadCommand() *cobra.Command {
	var r read
	cmd := command("read TOPIC [FILTER...]", `Print the messages that a topic has stored.

Each partition comes in order; there is no order between partitions. Reading
changes nothing: to go on where you stopped, use "fanlog group consume".

  fanlog topic read orders
  fanlog topic read orders --partition 2 --offset 1500 --limit 10
  fanlog topic read orders 'orders/eu/#' --since 15m --follow
  fanlog topic read orders --offset latest --follow -o json`, r.run)
	cmd.Annotations = printsValues
	addSelectionFlags(cmd, &r.query.Selection)
	aNumber.setting(cmd, &r.partition, "partition,p", "only this partition")
	anOffset.setting(cmd, &r.query.Offset, "offset", "where to start: a number, earliest (default) or latest")
	aMoment.flag(cmd, &r.query.Since, "since", "start at a time, or a duration ago")
	cmd.Flags().BoolVarP(&r.follow, "follow", "f", false, "wait for new messages at the end")
	aNumber.flag(cmd, &r.limit, "limit", "exit after so many messages")
	return cmd
}

func (r *read) run(s *session, args []string) error {
	if err := notBoth(s.cmd, "offset", "since"); err != nil {
		return err
	}
	r.s, r.topic = s, args[0]
	r.query.Filters, r.query.Since = args[1:], jsonform.FromTime(r.query.Since.Time())
	info, err := s.topic(r.topic)
	if err != nil {
		return err
	}
	first, end := 0, len(info.PartitionOffsets)
	switch {
	case r.partition != nil && *r.partition >= end:
		return fmt.Errorf("topic %q has no partition %d: choose from 0 to %d", r.topic, *r.partition, end-1)
	case r.partition != nil:
		first, end = *r.partition, *r.partition+1
	case r.query.Offset != nil && *r.query.Offset > 0 && end > 1:
		return usagef("each of the %d partitions has its own offsets: choose one with --partition", end)
	}
	if r.follow {
		err = s.unlessStopped(r.followAll(info, first, end))
	} else {
		for p := first; p < end && err == nil; p++ {
			err = r.readPartition(s.ctx, info, p)
		}
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// followAll reads partitions side by side, and those that the topic gains.
func (r *read) followAll(info jsonform.TopicInfo, next, end int) error {
	ctx, stop := context.WithCancelCause(r.s.ctx)
	var readers sync.WaitGroup
	defer readers.Wait()
	defer stop(nil)
	note("following topic %q", r.topic)
	for {
		for ; next < end; next++ {
			p := next
			readers.Go(func() { stop(r.readPartition(ctx, info, p)) })
		}
		if !backoff.Sleep(ctx, growthCheck) {
			return context.Cause(ctx)
		}
		// The readers meet any fault too, and judge it.
		if now, err := r.s.topic(r.topic); err == nil && r.partition == nil {
			end = len(now.PartitionOffsets)
		}
	}
}

// readPartition reads up to the end that info has, or on and on to follow.
func (r *read) readPartition(ctx context.Context, info jsonform.TopicInfo, partition int) error {
	stored, known := info.PartitionOffsets[partition]
	query := r.query
	query.Limit = min(cmp.Or(r.limit, readPage), readPage)
	switch {
	case !known: // it has appeared since, so all of it is new
		query.Offset = nil
	case r.query.Offset != nil && *r.query.Offset == api.Latest:
		query.Offset = new(jsonform.Offset(stored.Latest))
	}
	if r.follow {
		query.Wait = jsonform.Duration(readWait)
	}
	pause := backoff.ForCalls()
	for {
		request := remote.Get(query, "topics", r.topic, "partitions", strconv.Itoa(partition), "messages").Waiting(readWait)
		page, err := remote.Call[jsonform.ReadPage](ctx, r.s.client, request)
		if r.follow && errors.Is(err, api.ErrUnavailable) && pause.Wait(ctx) {
			continue
		}
		if err := cmp.Or(err, r.print(page.Messages)); err != nil {
			return err
		}
		if !r.follow && page.NextOffset >= stored.Latest {
			return nil
		}
		pause.Reset()
		query.Since, query.Offset = jsonform.Moment{}, new(jsonform.Offset(page.NextOffset))
	}
}

func (r *read) print(messages []jsonform.Record) error {
	r.printed.Lock()
	defer r.printed.Unlock()
	if r.limit > 0 {
		messages = messages[:min(len(messages), r.limit-r.printed.count)]
	}
	for _, m := range messages {
		if err := r.s.message(m); err != nil {
			return err
		}
	}
	r.printed.count += len(messages)
	if r.limit > 0 && r.printed.count == r.limit {
		return errEnough
	}
	return nil
}
