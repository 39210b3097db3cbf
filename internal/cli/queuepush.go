package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// showPushStatus adds nothing for a queue that does not push.
func showPushStatus(t *table, s *jsonform.PushStatus) {
	if s == nil {
		return
	}
	t.row()
	t.row("endpoint", fmt.Sprintf("%s since %s", s.State, s.Since.Format(time.RFC3339)))
	t.row("requests", fmt.Sprintf("%d delivered, %d failed", s.Delivered, s.Failed))
	for _, a := range s.Answers {
		t.row(a.At.Format(time.RFC3339), a.Message, cmp.Or(a.Error, strconv.Itoa(a.Status)))
	}
}
