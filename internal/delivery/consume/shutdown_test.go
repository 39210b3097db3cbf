//go:build unix

package consume_test

import (
	"context"
	"os/exec"
	"testing"

	"github.com/fanlog/fanlog/internal/delivery/consume"
)

func TestOnlyAChildSignalledAtAShutdownIsCutShort(t *testing.T) {
	stopped, stop := context.WithCancel(t.Context())
	stop()
	for script, want := range map[string]bool{"kill -TERM $$": true, "exit 130": true, "exit 1": false} {
		err := exec.CommandContext(t.Context(), "sh", "-c", script).Run()
		if consume.CutShort(stopped, err) != want || consume.CutShort(t.Context(), err) {
			t.Errorf("%q, which ends with %v, is misjudged", script, err)
		}
	}
}
