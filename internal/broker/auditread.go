package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

const (
	// auditStretch is how many events are read at a time, from the end of the log backwards.
	auditStretch = 256
	// maxAuditScanned and maxAuditBytes bound the events that one call looks at, and those that it returns.
	maxAuditScanned, maxAuditBytes = 1 << 14, 4 << 20
)

func (h accountsHandle) Audit(ctx context.Context, o api.AuditOptions) (page api.AuditPage, err error) {
	o.Limit, err = resolveLimit(o.Limit, defaultReadLimit)
	if err := cmp.Or(h.who.Administer("read the audit trail"), err); err != nil {
		return page, err
	}
	trail := h.b.Guard(h.who, api.SystemNamespace).topic(api.AuditTopic)
	ctx, err = trail.confirm(ctx)
	if err != nil {
		return page, err
	}
	left, err := auditRange(ctx, trail, o.Cursor)
	for last, bytes := left.Latest-maxAuditScanned, 0; err == nil && left.Latest > left.Earliest; {
		from := max(left.Earliest, left.Latest-auditStretch)
		var records []api.Record
		records, err = readStretch(ctx, trail, from, left.Latest)
		for _, r := range slices.Backward(records) {
			if len(page.Events) == o.Limit || r.Offset < last || bytes > maxAuditBytes {
				page.NextCursor = strconv.FormatInt(r.Offset+1, 10)
				return page, nil
			}
			var e jsonform.AuditEvent
			if err := json.Unmarshal(r.Value, &e); err != nil {
				return page, api.ErrDamaged.Withf(`the event at offset %d of the audit trail is unreadable (%v): run "fanlog check"`, r.Offset, err)
			}
			if r.Timestamp.Before(o.Since) { // which is when it arrived, perhaps from another shard
				return page, nil
			}
			if e.Time.Before(o.Since) || (o.User != "" && e.User != o.User) || (o.Action != "" && !strings.HasPrefix(e.Action+".", o.Action+".")) {
				continue
			}
			if err := budget.From(ctx).Need(ctx, 3*len(r.Value)); err != nil { // as an event, as its shape, and encoded
				return page, err
			}
			page.Events, bytes = append(page.Events, api.AuditEvent(e)), bytes+len(r.Value)
		}
		left.Latest = from
	}
	return page, err
}

// auditRange returns the offsets of the events that are older than a cursor.
func auditRange(ctx context.Context, trail topicHandle, cursor string) (api.OffsetRange, error) {
	end, err := strconv.ParseUint(cursor, 10, 63)
	if cursor != "" && err != nil {
		return api.OffsetRange{}, api.ErrInvalid.Withf("cursor %.64q is not one that this call has given: send next_cursor as it came", cursor)
	}
	p, err := trail.partition(ctx, 0)
	if errors.Is(err, api.ErrNotFound) { // until the first event
		return api.OffsetRange{}, nil
	} else if err != nil {
		return api.OffsetRange{}, err
	}
	valid := p.Range()
	if cursor != "" {
		valid.Latest = min(valid.Latest, int64(end))
	}
	return valid, nil
}

// readStretch returns the messages from one offset up to another, or none if retention has passed the first.
func readStretch(ctx context.Context, t topicHandle, from, to int64) (records []api.Record, _ error) {
	request := budget.From(ctx)
	defer request.ResetTo(request.Charged()) // a stretch is small, and its caller pays for what it keeps
	for from < to {
		page, err := t.read(ctx, api.ReadOptions{Offset: from, Limit: int(to - from)})
		if errors.Is(err, api.ErrOffsetOutOfRange) {
			return nil, nil
		}
		if err != nil || page.NextOffset <= from {
			return records, err
		}
		records, from = append(records, page.Messages...), page.NextOffset
	}
	return slices.DeleteFunc(records, func(r api.Record) bool { return r.Offset >= to }), nil
}
