package fanlog

import (
	"context"
	"io"
	"time"

	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/shard/repair"
)

// CheckOptions say how to [Check].
type CheckOptions struct {
	// Repair mends what is damaged. Without it nothing is changed.
	Repair bool
	// Progress, if set, hears how many of the folder's bytes have been read.
	Progress func(done, total int64)
}

// CheckReport is what [Check] has found and done.
type CheckReport struct {
	// Damage, Notes and Repairs are sentences. A note needs no repair.
	Damage, Notes, Repairs []string
	// SetAside is the folder in which a repair has put the bad bytes.
	SetAside string
	// These count what was found sound.
	JournalEntries, Queues, Messages int64
}

// RestoreReport describes the folder that [Restore] has made.
type RestoreReport struct {
	// AsOf is the time of the last change that it holds.
	AsOf time.Time
	// Queues counts its queues, all of which are paused.
	Queues int
}

// Check verifies every checksum and cross-reference of a data folder that no
// broker has open, as "fanlog check" does. Damage that it is not told to repair
// is an [ErrDamaged], which the report spells out.
func Check(ctx context.Context, dir string, options CheckOptions) (CheckReport, error) {
	r, err := repair.Check(ctx, dir, repair.Options{Repair: options.Repair, Progress: options.Progress})
	return CheckReport{
		Damage: r.Damage, Notes: r.Notes, Repairs: r.Repairs, SetAside: r.SetAside,
		JournalEntries: r.Entries, Queues: r.Queues, Messages: r.Messages,
	}, err
}

// Backup writes all of a running broker, with everything that it has acknowledged
// so far. The broker is one that [Open] or [OpenMemory] has returned, and goes on
// serving however slow the writer is. After an error, what was written is of no use.
func Backup(ctx context.Context, b Broker, to io.Writer) error {
	e, ok := b.(embedded)
	if !ok {
		return ErrInvalid.Withf(`only the broker that Open has returned can be backed up in this way: for a server, use "fanlog backup" or GET /backup`)
	}
	return e.core.Backup(ctx, to)
}

// Restore makes a new or empty folder the data folder that a backup holds, with
// its queues paused. It verifies the file first, and a failure leaves nothing behind.
func Restore(ctx context.Context, file, dir string) (RestoreReport, error) {
	r, err := datadir.Restore(ctx, file, dir, nil)
	return RestoreReport{AsOf: r.AsOf, Queues: r.Queues}, err
}
