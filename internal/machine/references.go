package machine

import (
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/machine/table/retained"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// References calls visit once for each pin in the logs that saved state holds.
func References(saved state.Reader, visit func(source record.Source, offset record.Offset, count int)) error {
	if err := queue.References(saved, visit); err != nil {
		return err
	}
	return retained.References(saved, visit)
}

// TallyReferences is [References] with one visit for the pins that several queues share, in no order.
func TallyReferences(saved state.Reader, visit func(source record.Source, offset record.Offset, count, times int)) error {
	if err := queue.TallyReferences(saved, visit); err != nil {
		return err
	}
	return retained.References(saved, func(source record.Source, offset record.Offset, count int) { visit(source, offset, count, 1) })
}
