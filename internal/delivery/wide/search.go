package wide

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/cause"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

// Whatever goes through a queue's messages takes its slices one after another. Its cursor
// is the index of the one that it is in, a dot, and that slice's own cursor.

func (q Queue) parseCursor(cursor string) (index int, own string, _ error) {
	if cursor == "" {
		return 0, "", nil
	}
	number, own, found := strings.Cut(cursor, ".")
	index, err := strconv.Atoi(number)
	if !found || err != nil || index < 0 || index >= q.in.Width {
		return 0, "", api.ErrInvalid.Withf("cursor %.64q is not one that this queue has given: pass the last one unchanged, or leave it out", cursor)
	}
	return index, own, nil
}

// cursorAfter is empty at the end of the last slice.
func (q Queue) cursorAfter(index int, own string) string {
	if own == "" {
		index++
	}
	if index == q.in.Width {
		return ""
	}
	return fmt.Sprintf("%d.%s", index, own)
}

// Browse implements [api.Queue].
func (q Queue) Browse(ctx context.Context, o api.BrowseOptions) (page api.BrowsePage, err error) {
	const defaultLimit, fullBytes = 100, 1 << 20
	index, cursor, err := q.parseCursor(o.Cursor)
	limit, bytes := cmp.Or(o.Limit, defaultLimit), 0
	for ; err == nil; index, cursor = index+1, "" {
		o.Cursor, o.Limit = cursor, limit-len(page.Messages)
		own, err := q.at(index).Browse(ctx, o)
		if err != nil && !lags(index, err) {
			return api.BrowsePage{}, q.in.blame(index, err)
		}
		page.Messages, page.Extras = append(page.Messages, own.Messages...), append(page.Extras, own.Extras...)
		page.Skipped, page.NextCursor = page.Skipped+own.Skipped, q.cursorAfter(index, own.NextCursor)
		for i := range own.Messages {
			bytes += len(own.Messages[i].Value)
		}
		if own.NextCursor != "" || page.NextCursor == "" || len(page.Messages) == limit || bytes >= fullBytes {
			break
		}
	}
	return page, err
}

// sweep runs a call in each slice, and adds up what they count. With a progress, it stops
// where a slice does. The call gets those of the ids that are the slice's. One whose target is
// full does not keep the others from their turns, and is where the progress stays.
func (q Queue) sweep(ctx context.Context, ids []api.ID, progress *api.Progress, call func(in api.Queue, ids []api.ID, progress *api.Progress) (int64, error)) (count int64, err error) {
	var own *api.Progress
	index := 0
	if progress != nil {
		own = &api.Progress{Examined: progress.Examined}
		index, own.Cursor, err = q.parseCursor(progress.Cursor)
	}
	if err == nil && len(ids) == 0 && (progress == nil || progress.Cursor == "") {
		if _, away := q.Info(ctx); api.IsTransient(away) { // rather than stop halfway
			return 0, away
		}
	}
	var full error
	for ; err == nil && index < q.in.Width; index++ {
		chosen := ids
		if len(ids) <= api.MaxPull { // or else the first slice refuses them
			chosen = slices.DeleteFunc(slices.Clone(ids), func(id api.ID) bool { return slice.OfID(id, q.in.Width) != index })
		}
		if len(ids) == 0 || len(chosen) > 0 {
			acted, err := call(q.at(index), chosen, own)
			count += acted
			switch {
			case errors.Is(err, api.ErrQueueFull):
				full = cmp.Or(full, cause.Tag(err, api.ErrQueueFull.Withf("in %s, which has a share of each limit: %v", q.in.describe(index), err)))
				if own != nil {
					own.Cursor = ""
				}
			case err != nil && !lags(index, err):
				return count, q.in.blame(index, err)
			}
		}
		if progress != nil && full == nil {
			*progress = api.Progress{Cursor: q.cursorAfter(index, own.Cursor), Examined: own.Examined}
		}
		if progress != nil && own.Cursor != "" {
			break
		}
	}
	return count, cmp.Or(err, full)
}

// Retry implements [api.Queue].
func (q Queue) Retry(ctx context.Context, o api.RetryOptions) (int64, error) {
	return q.sweep(ctx, o.IDs, o.Progress, func(in api.Queue, ids []api.ID, progress *api.Progress) (int64, error) {
		o.IDs, o.Progress = ids, progress
		return in.Retry(ctx, o)
	})
}

// Move implements [api.Queue]. Each message stays in its slice.
func (q Queue) Move(ctx context.Context, o api.MoveOptions) (int64, error) {
	return q.sweep(ctx, o.IDs, o.Progress, func(in api.Queue, ids []api.ID, progress *api.Progress) (int64, error) {
		o.IDs, o.Progress = ids, progress
		return in.Move(ctx, o)
	})
}

// Replay implements [api.Queue].
func (q Queue) Replay(ctx context.Context, o api.ReplayOptions) (int64, error) {
	return q.sweep(ctx, nil, nil, func(in api.Queue, _ []api.ID, _ *api.Progress) (int64, error) { return in.Replay(ctx, o) })
}

// Purge implements [api.Queue].
func (q Queue) Purge(ctx context.Context, o api.PurgeOptions) (int64, error) {
	if o.AtMost != nil && *o.AtMost >= 0 && !o.DryRun {
		rehearsal := o
		rehearsal.DryRun = true
		if o.Progress != nil {
			rehearsal.Progress = new(*o.Progress)
		}
		found, err := q.Purge(ctx, rehearsal)
		if err != nil {
			return 0, err
		}
		if found > *o.AtMost {
			return 0, api.ErrNotEmpty.Withf("the purge would remove %s of queue %q, and at_most is %d: look at them, or raise at_most", plural.Count(found, "message"), q.Name(), *o.AtMost)
		}
	}
	return q.sweep(ctx, o.IDs, o.Progress, func(in api.Queue, ids []api.ID, progress *api.Progress) (int64, error) {
		o.IDs, o.Progress = ids, progress
		count, err := in.Purge(ctx, o)
		if o.AtMost != nil && !o.DryRun {
			o.AtMost = new(*o.AtMost - count)
		}
		return count, err
	})
}
